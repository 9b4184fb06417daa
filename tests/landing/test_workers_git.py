"""A worker is told to leave git alone. If it does not, its work still lands, or it is told why not."""

import pytest

from landing.steps import begin, finish, kept, land
from rig.project import write
from teammates import Refused


@pytest.fixture
def git(tied, bo):
    """Git as bo runs it. Each argument is one command."""

    def run(*commands, status=0):
        return [tied.git(*command.split(), cwd=bo.folder, status=status) for command in commands][-1]

    return run


COMMIT = ("add -A", "commit -qm Mine")


@pytest.mark.long_repeats
@pytest.mark.parametrize(
    "commands",
    [
        COMMIT,
        ("switch --detach", *COMMIT),
        ("switch -c mine", *COMMIT),
        ("checkout --orphan mine", *COMMIT),
        ("add -A", "commit --amend -qm Mine"),
        (*COMMIT, "reset --soft HEAD~2"),
        ("stash -u", "stash pop"),
        ("rm -rq --cached .",),
    ],
    ids=lambda commands: "+".join(commands),
)
def test_what_is_in_the_folder_lands_whatever_git_was_used_for(tied, ana, bo, git, commands):
    land(ana, bo, {"first.txt": "1"})
    task = begin(ana, bo)
    write(bo.folder, {"new.txt": "new"})
    git(*commands)
    before = tied.tip
    finish(ana, bo, task)
    assert tied.git("diff", "--name-status", before, tied.tip) == "A\tnew.txt"


def test_going_back_to_an_older_commit_undoes_no_landed_work(tied, ana, bo, git):
    land(ana, bo, {"first.txt": "1"})
    task = begin(ana, bo)
    git("reset --hard HEAD~1")
    assert finish(ana, bo, task, {"new.txt": "new"}).files == ("new.txt",)
    assert tied.landed("first.txt") == "1"


@pytest.mark.parametrize("more", [{}, {"other.txt": "other"}], ids=["alone", "beside an edit"])
@pytest.mark.parametrize(
    "commands",
    [("stash",), ("switch --detach", *COMMIT, "switch -"), (*COMMIT, "switch --detach HEAD~1")],
    ids=["stashed", "detached", "left on the branch"],
)
def test_work_outside_the_folder_is_kept_and_its_worker_told_once(tied, ana, bo, git, commands, more):
    task = begin(ana, bo)
    write(bo.folder, {"b.txt": "mine"})
    git(*commands)
    with pytest.raises(Refused, match=r"not in your folder\. It is kept on team/t/kept-"):
        bo.answer(task, more)
    assert kept(tied, "b.txt") == ["mine"]
    assert bo.answer(task).change.files == tuple(more)


def test_commits_that_were_reset_away_do_not_pass_for_no_change(tied, ana, bo, git):
    task = begin(ana, bo)
    write(bo.folder, {"b.txt": "mine"})
    git(*COMMIT, "reset --hard HEAD~1")
    with pytest.raises(Refused, match="kept on"):
        bo.answer(task)
    assert kept(tied, "b.txt") == ["mine"]


def test_a_commit_on_no_branch_is_kept_when_the_folder_moves_on(tied, ana, bo, git):
    task = begin(ana, bo)
    write(bo.folder, {"b.txt": "mine"})
    git("switch --detach", *COMMIT, "switch -")
    bo.answer(task, kind="reject")
    begin(ana, bo)
    assert kept(tied, "b.txt") == ["mine"]


@pytest.mark.long_repeats
@pytest.mark.parametrize("how", ["merge", "rebase"])
def test_a_worker_may_take_in_the_teams_branch_by_itself(tied, ana, bo, cy, git, how):
    task = begin(ana, bo)
    theirs = land(ana, cy, {"cy.txt": "cy"})
    write(bo.folder, {"bo.txt": "bo"})
    git(*COMMIT, f"{how} {tied.branch}")
    change = finish(ana, bo, task)
    assert (change.files, change.base) == (("bo.txt",), theirs.commit)


@pytest.fixture
def clash(ana, bo, cy, git):
    """A task of bo's, who has committed what conflicts with landed work."""
    task = begin(ana, bo)
    land(ana, cy, {"b.txt": "cy\n"})
    write(bo.folder, {"b.txt": "bo\n"})
    git(*COMMIT)
    return task


def test_markers_from_a_workers_own_merge_do_not_land(tied, bo, git, clash):
    git(f"merge {tied.branch}", status=1)
    git(*COMMIT)
    bo.answer(clash)
    assert "markers of a conflict are still in b.txt" in bo.take(clash).text


def test_half_a_rebase_is_not_proposed(tied, ana, bo, git, clash):
    git(f"rebase {tied.branch}", status=1)
    with pytest.raises(Refused, match="unfinished"):
        bo.answer(clash, {"b.txt": "cy\nbo\n"})
    git("add -A", "-c core.editor=true rebase --continue")
    assert finish(ana, bo, clash).returns == 0


def test_markers_do_not_land_under_another_name_even_with_no_check(tied, bo, clash):
    tied.tie("--check", "")
    bo.answer(clash)
    bo.take(clash)
    bo.answer(clash, {"moved.txt": bo.read("b.txt"), "b.txt": None})
    assert "markers of a conflict are still in moved.txt" in bo.take(clash).text


def test_a_file_that_only_shows_markers_lands(ana, bo):
    assert land(ana, bo, {"guide.md": "<<<<<<< HEAD\na\n=======\nb\n>>>>>>> other\n"}).returns == 0


def test_a_lock_that_a_workers_git_has_left_is_neither_needed_nor_deleted(tied, ana, bo, git):
    task = begin(ana, bo)
    lock = bo.folder / git("rev-parse --git-path index.lock")
    lock.touch()
    assert finish(ana, bo, task, {"new.txt": "new"}).files == ("new.txt",)
    assert lock.exists()


def test_a_nested_repository_returns_and_is_no_part_of_the_next_task(tied, ana, bo, git):
    task = begin(ana, bo)
    write(bo.folder, {"lib/code.txt": "theirs"})
    git("init -q lib")
    bo.answer(task)
    assert "another git repository, or a changed submodule: lib" in bo.take(task).text
    bo.answer(task, kind="reject")
    assert land(ana, bo, {"new.txt": "new"}).files == ("new.txt",)
    assert [path.read_text() for path in bo.folder.parent.rglob("code.txt")] == ["theirs"]
