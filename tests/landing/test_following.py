"""Later runs of `team repo` follow what the user has done with the team's work, and beside it."""

import pytest

from landing.steps import begin, finish, kept, land


@pytest.fixture
def landed(tied, ana, bo):
    """Two tasks have landed. This is the commit of the first."""
    first = land(ana, bo, {"a.txt": "one\nbo\nthree\n"}).commit
    land(ana, bo, {"second.txt": "2"})
    return first


def squash(project, revision, *options):
    project.git("merge", "--squash", revision)
    project.git("commit", *(options or ["-m", "The night's work"]))


def head_of(project):
    return project.git("rev-parse", "HEAD")


def test_nothing_moves_if_the_user_has_done_nothing(tied, landed):
    tip = tied.tip
    assert (tied.tie()["remarks"], tied.tip) == ([], tip)


def test_a_branch_with_no_work_follows_the_user_anywhere(tied):
    tied.git("commit", "--amend", "-m", "Said better")
    assert tied.tie()["commit"] == head_of(tied)


@pytest.mark.long_repeats
@pytest.mark.parametrize("then", ["nothing", "edited", "reverted"])
@pytest.mark.parametrize("how", ["merged", "squashed"])
def test_the_branch_begins_again_once_the_user_has_taken_all_of_it(tied, ana, bo, landed, how, then):
    bo.member.recv(0)
    task = begin(ana, bo)
    tied.commit({"user.txt": "mine"})
    if how == "merged":
        tied.git("merge", "--no-edit", tied.branch)
    else:
        squash(tied, tied.branch)
    if then == "edited":
        tied.commit({"a.txt": "one\nuser\nthree\n"})
    elif then == "reverted":
        tied.git("revert", "--no-edit", "-m1", "HEAD")
    assert tied.tie()["commit"] == head_of(tied)
    finish(ana, bo, task, {"third.txt": "3"})
    bo.member.recv(0)
    land(ana, bo, {"fourth.txt": "4"})
    assert tied.git("diff", "--name-only", "HEAD", tied.branch).split() == ["fourth.txt", "third.txt"]


@pytest.mark.long_repeats
@pytest.mark.parametrize("message", [["--no-edit"], ["-m", "Some of it"]], ids=["git's message", "their own"])
def test_a_squash_of_the_earlier_work_keeps_the_rest_and_the_users_revert(tied, landed, message):
    tied.commit({"user.txt": "mine"})
    squash(tied, landed, *message)
    tied.git("revert", "--no-edit", "HEAD")
    tied.tie()
    assert tied.git("diff", "--name-only", "HEAD", tied.branch) == "second.txt"


def test_what_a_squash_has_left_out_is_kept(tied, landed):
    tied.git("merge", "--squash", tied.branch)
    tied.git("rm", "-f", "second.txt")
    tied.git("commit", "--no-edit")
    assert "kept on" in tied.tie()["remarks"][0]
    assert (tied.tip, kept(tied, "second.txt")) == (head_of(tied), ["2"])


def test_a_commit_that_only_mentions_a_task_has_not_taken_its_work(tied, ana, bo):
    task = begin(ana, bo)
    finish(ana, bo, task, {"new.txt": "new"})
    tied.commit({"user.txt": "mine"}, f"Get ready for {task.id}")
    tied.tie()
    assert (tied.landed("new.txt"), tied.landed("user.txt")) == ("new", "mine")


def test_new_commits_are_merged_truly_and_reach_an_idle_worker(tied, bo, landed):
    tip, head = tied.tip, tied.commit({"user.txt": "mine"})
    tied.tie()
    assert tied.git("log", "-1", "--format=%P", tied.branch) == f"{tip} {head}"
    bo.member.recv(0)
    assert (bo.read("user.txt"), bo.read("second.txt")) == ("mine", "2")


@pytest.mark.long_repeats
@pytest.mark.parametrize(
    ("files", "words"),
    [({"a.txt": "one\nuser\nthree\n"}, "conflict with the team's work in a.txt"), ({"c.txt": "BAD"}, "not taken in")],
)
def test_commits_that_conflict_or_fail_go_to_the_user(tied, landed, files, words):
    tip = tied.tip
    tied.commit(files)
    assert words in tied.tie()["remarks"][0]
    assert words in tied.told_human()[0]
    assert tied.tip == tip
