"""`team repo` ties a team to a repository of any kind, or says why it cannot, and leaves the user's checkout alone."""

import shutil

import pytest

from demo.sandbox import until
from landing.steps import begin, finish, land
from rig.project import CHECK, SOON, write
from teammates import TeamError


def refusal(project, *options, **more):
    done = project.machine.run(["team", "repo", *options], cwd=more.pop("cwd", project.root), **more)
    assert done.returncode != 0 and "Traceback" not in done.stderr, done
    return done.stderr


def land_one(project, files):
    return land(project.member("ana"), project.worker("bo"), files)


def state_of(project):
    """All of the user's files, and of git's own those that are the user's."""
    own = [project.root / ".git" / name for name in ("index", "HEAD", "config", "refs/heads/main", "logs/refs/stash")]
    paths = [path for path in project.root.rglob("*") if ".git" not in path.parts]
    return {path: path.read_bytes() for path in (*own, *paths) if path.is_file()}


# Which team and branch


def test_the_team_is_the_named_one_else_the_tied_one_else_the_only_one_else_a_new_one(project):
    def other_repository(name):
        project.git("clone", "-q", str(project.root), name, cwd=project.machine.root)
        return project.machine.root / name

    project.run("join", "--as", "ana")
    del project.machine.env["TEAM_CHANNEL"]
    try:
        assert project.tie()["team"] == "t"
        assert project.tie(cwd=other_repository("web"))["team"] == "web"
        assert project.tie(cwd=other_repository("more/web"))["team"] != "web"
        assert project.tie(cwd=other_repository(".my app,"))["team"] == "my-app"
        assert project.tie()["team"] == "t"
        assert project.tie("--team", "a b.lock", cwd=other_repository("api"))["branch"].startswith("team/a-b-lock-")
        assert "is tied to" in refusal(project, "--team", "web")
    finally:
        project.machine.env["TEAM_CHANNEL"] = "t"


@pytest.mark.parametrize("switch", [("-c", "feature"), ("--detach",)])
def test_the_teams_branch_begins_at_the_users_head(project, switch):
    project.git("switch", *switch)
    head = project.commit({"feature.txt": "f", "deep/er.txt": "e"})
    assert project.tie(cwd=project.root / "deep")["commit"] == head == project.tip


def test_work_lands_on_the_branch_that_is_given(project):
    project.branch = "night"
    project.tie("--branch", "night")
    land_one(project, {"new.txt": "new"})
    assert project.landed("new.txt") == "new"
    assert "stays on night" in project.tie("--branch", "day")["remarks"][0]


def test_a_branch_of_the_users_is_taken_as_it_is_and_only_moves_forward(project):
    project.git("switch", "-c", "develop")
    theirs = project.commit({"develop.txt": "d"})
    project.git("switch", "main")
    project.tie()
    assert project.tie("--branch", "develop")["commit"] == theirs
    project.git("merge", "--squash", "develop")
    project.git("commit", "-m", "Take it")
    project.tie()
    project.git("merge-base", "--is-ancestor", theirs, "develop")


# Refusals


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--branch", "main"], "is checked out in"),
        (["--branch=-x"], "cannot be the name"),
        (["--branch", "a..b"], "cannot be the name"),
        (["--branch", "main/x"], "cannot have the branch"),
        (["--branch", "team/t/member-bo"], "for the team's tasks"),
        (["--remote", "nowhere"], "has no remote"),
        (["--check", "echo broken; false"], "broken"),
        (["--check", "no-such-program"], "not found"),
        (["--check", "true", "--setup", "false"], "the setup exited with status 1"),
        (["--as", "bo"], "Only the human"),
    ],
)
def test_a_refusal_changes_nothing(project, options, words):
    before = state_of(project)
    assert words in refusal(project, *options)
    assert (state_of(project), project.branches()) == (before, ["main"])
    assert len(project.git("worktree", "list").splitlines()) == 1
    assert not (project.machine.team_home / "t").exists()
    project.tie()


def test_a_refusal_leaves_the_earlier_settings(tied):
    start = tied.tip
    tied.commit({"new.txt": "new"})
    refusal(tied, "--check", "false")
    assert (tied.tip, tied.tie()["check"]) == (start, CHECK)


def test_no_repository_and_no_commit_are_named(project):
    folder = project.machine.folder("empty")
    assert "git init" in refusal(project, cwd=folder)
    project.git("init", cwd=folder)
    assert "no commit yet" in refusal(project, cwd=folder)
    project.tie()


def test_commands_are_not_taken_from_a_worktree_or_from_the_check(tied, bo):
    assert "worktree of the team's" in refusal(tied, "--check", "true", cwd=bo.folder)
    for name in ("TEAM_CHECK", "TEAM_INSIDE", "TEAM_NAME"):
        assert "Only the human" in refusal(tied, "--check", "true", env={name: "bo"})
    assert tied.tie()["check"] == CHECK


def test_red_lets_only_the_mending_land_and_then_ends(project):
    project.commit({"b.txt": "BAD"})
    assert "--red" in refusal(project, "--check", CHECK)
    assert project.tie("--check", CHECK, "--red")["red"]
    ana, bo = project.member("ana"), project.worker("bo")
    task = begin(ana, bo)
    bo.answer(task, {"new.txt": "new"})
    bo.take(task)
    finish(ana, bo, task, {"b.txt": "good"})
    assert not project.tie()["red"]


def test_red_is_not_said_of_a_check_that_passes(project):
    tie = project.tie("--check", "true", "--red")
    assert (tie["red"], tie["remarks"]) == (False, [])


# The user's checkout


def test_landing_leaves_the_users_files_index_stash_and_settings(project):
    write(project.root, {"a.txt": "stashed"})
    project.git("stash")
    write(project.root, {"a.txt": "staged"})
    project.git("add", "a.txt")
    write(project.root, {"b.txt": "unstaged", "new.txt": "untracked"})
    before = state_of(project)
    assert "uncommitted changes" in project.tie("--check", CHECK)["remarks"][0]
    land_one(project, {"a.txt": "bo", "b.txt": None, "new.txt": "bo"})
    project.until_queue_ends()
    assert state_of(project) == before


def test_landing_waits_while_the_teams_branch_is_checked_out(tied, ana, bo):
    task = begin(ana, bo)
    tied.git("switch", tied.branch)
    bo.answer(task, {"new.txt": "new"})
    assert "is checked out in" in until(tied.told_human)[0]
    assert tied.git("status", "--porcelain") == ""
    tied.git("switch", "main")
    assert ana.wait(task.id, SOON).change.landed


def test_no_hook_signer_or_inherited_variable_reaches_our_git(project, monkeypatch):
    ran = project.machine.root / "ran"
    for name in ("sign", "pre-commit", "post-checkout", "reference-transaction", "post-index-change"):
        write(project.root, {f".git/hooks/{name}": f"#!/bin/sh\ntouch {ran}\nexit 1\n"})
        (project.root / ".git/hooks" / name).chmod(0o755)
    for name, value in {"commit.gpgSign": "true", "user.useConfigOnly": "true"}.items():
        project.git("config", name, value)
    project.git("config", "gpg.program", str(project.root / ".git/hooks/sign"))
    misleading = dict.fromkeys(["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY"], "/nowhere")
    for name, value in misleading.items():
        monkeypatch.setenv(name, value)
    assert "not signed" in project.tie("--check", "! env | grep ^GIT_", env=misleading)["remarks"][0]
    land_one(project, {"new.txt": "new"})
    assert not ran.exists()


def test_a_change_to_the_shared_settings_is_reported(tied, ana, bo):
    tied.git("config", "core.hooksPath", ".husky", cwd=bo.folder)
    land(ana, bo, {"new.txt": "new"})
    assert "core.hookspath" in until(tied.told_human)[0]


# Kinds of repository


@pytest.mark.long_repeats
@pytest.mark.parametrize(
    "kind",
    [
        "shallow",
        "linked",
        "linked to a bare one",
        "sparse",
        "submodule",
        pytest.param("oddly named", marks=pytest.mark.linux),
    ],
)
def test_work_lands_whatever_kind_of_checkout_the_user_has(project, kind):
    project.commit({"far/x.txt": "far\n"})
    origin, above = f"file://{project.root}", project.machine.root
    root = above / ("a [b]* 'é\udcff" if kind == "oddly named" else "other")
    if kind == "linked":
        project.git("worktree", "add", str(root))
    elif kind == "linked to a bare one":
        project.git("clone", "--bare", origin, "bare", cwd=above)
        project.git("worktree", "add", str(root), cwd=above / "bare")
    elif kind == "submodule":
        project.git("init", "outer", cwd=above)
        project.git("-c", "protocol.file.allow=always", "submodule", "add", origin, "inner", cwd=above / "outer")
        root = above / "outer/inner"
    else:
        project.git("clone", "--depth=1", origin, str(root))
    project.root = root
    if kind == "sparse":
        project.git("sparse-checkout", "set", "--sparse-index", "near")
    project.tie("--check", "test -f far/x.txt")
    ana, bo, cy = project.member("ana"), project.worker("bo"), project.worker("cy")
    task = begin(ana, bo)
    land(ana, cy, {"cy.txt": "cy"})
    write(bo.folder, {"far/x.txt": "bo\n"})
    assert project.git("status", "--porcelain", cwd=bo.folder) == "M far/x.txt"
    assert finish(ana, bo, task).files == ("far/x.txt",)
    assert project.git("status", "--porcelain") == ""


def test_line_ends_and_filters_are_as_the_user_has_set_them(project):
    project.git("config", "core.autocrlf", "true")
    for way in ("clean", "smudge"):
        project.git("config", f"filter.turn.{way}", "tr a-mn-z n-za-m")
    project.commit({".gitattributes": "*.big filter=turn -text\n", "old.big": "old"})
    project.tie("--check", "grep -q old old.big")
    bo = project.worker("bo")
    assert ((bo.folder / "b.txt").read_bytes(), bo.read("old.big")) == (b"bee\r\n", "old")
    assert land(project.member("ana"), bo, {"b.txt": "bee\r\nbo\r\n", "new.big": "new"}).file_count == 2
    assert (project.landed("b.txt"), project.landed("new.big")) == ("bee\nbo", "arj")


def test_a_file_that_was_committed_against_the_rules_is_no_edit(project):
    project.commit({"run.bat": "one\r\n"})
    write(project.root, {".gitattributes": "*.bat text eol=crlf\n"})
    project.git("add", ".gitattributes")
    project.git("commit", "-m", "Add rules")
    project.tie()
    bo = project.worker("bo")
    (bo.folder / "run.bat").touch()
    assert land(project.member("ana"), bo, {"new.txt": "new"}).files == ("new.txt",)


def test_a_repository_that_has_moved_is_tied_again_with_its_work(tied, ana, bo):
    task = begin(ana, bo)
    tied.root = tied.root.rename(tied.root.with_name("moved"))
    with pytest.raises(TeamError, match="If it has moved, run `team repo`"):
        bo.answer(task, {"new.txt": "new"})
    assert tied.tie(env={"TEAM_CHANNEL": ""})["team"] == "t"
    assert finish(ana, bo, task).files == ("new.txt",)
    assert len(tied.git("worktree", "list").splitlines()) == 3


def test_a_repository_that_was_replaced_gets_new_worktrees_and_the_old_files_stay(tied, ana, bo):
    write(bo.folder, {"mine.txt": "mine"})
    shutil.rmtree(tied.root / ".git")
    tied.git("init", "-b", "main")
    tied.commit({"b.txt": "again"})
    tied.tie()
    assert land(ana, bo, {"new.txt": "new"}).files == ("new.txt",)
    assert (bo.folder.with_name("bo.old") / "mine.txt").read_text() == "mine"
