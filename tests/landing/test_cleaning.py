"""`prune`, `remove` and `delete` clear worktrees and landed branches, and lose no work."""

import shutil
import subprocess
from pathlib import Path

import pytest

from demo.sandbox import until
from rig.project import SOON, write

PRUNE = ("prune", "--older-than", "0s")
WORK = {"committed.txt": "committed", "a.txt": "edited", "new.txt": "new"}


def half_do(project, worker, task):
    """It leaves a commit, an edit and a new file."""
    worker.take(task)
    write(worker.folder, {"committed.txt": "committed"})
    project.git("add", "-A", cwd=worker.folder)
    project.git("commit", "-m", "Half", cwd=worker.folder)
    write(worker.folder, {"a.txt": "edited", "new.txt": "new"})


def work_on(project, branch):
    project.git("reflog", "expire", "--expire=now", "--all")
    project.git("gc", "--quiet", "--prune=now")
    return {name: project.landed(name, branch) for name in WORK}


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def land(project, ana, worker, files):
    task = ana.ask(worker.name, "Add it", "task")
    worker.do(task, files)
    assert ana.wait(task.id, SOON).change.landed
    return task


def findings(project, status=0):
    return project.run("doctor", status=status)["findings"]


@pytest.fixture
def running_in():
    started = []
    yield lambda folder: started.append(subprocess.Popen(["sleep", "600"], cwd=folder))
    for process in started:
        process.kill()
        process.wait()


@pytest.mark.long_repeats
@pytest.mark.parametrize("how", ["remove", "prune", "delete", "next task", "crash"])
def test_unlanded_work_ends_on_a_branch_and_other_folders_are_untouched(tied, ana, bo, running_in, how):
    cy = tied.worker("cy", labels=[])
    write(cy.folder, {"hers.txt": "hers"})
    running_in(cy.folder)
    cy.member.leave()
    users = tied.machine.root / "users"
    tied.git("worktree", "add", "-b", "feature", str(users))
    tied.git("branch", "team/t/mine")
    write(users, {"mine.txt": "mine"})
    before = files_in(cy.folder), files_in(users)
    task = ana.ask("@dev", "Try", "task", any=True)
    half_do(tied, bo, task)
    branch = f"team/t/task-{task.id}"
    if how == "remove":
        cleared = tied.run("remove", "bo")["cleared"]
    elif how == "prune":
        bo.member.leave()
        cleared = tied.run(*PRUNE, "--yes")["cleared"]
    elif how == "delete":
        bo.member.close(working=True)
        cleared = tied.run("delete", "t", "--yes")["cleared"]
    elif how == "next task":
        ana.cancel(task.id)
        second = ana.ask("bo", "Other", "task")
        until(lambda: bo.take().message.id == second.id, "the next task")
    else:
        bo.crash()
        tied.run("roster")
        tied.worker("di").take(task)
    if how in ("remove", "prune", "delete"):
        assert str(bo.folder) in cleared["worktrees"] and not bo.folder.exists()
        assert str(bo.folder) not in tied.git("worktree", "list")
    if how in ("prune", "delete"):
        assert "still running" in cleared["kept_worktrees"][str(cy.folder)]
    assert work_on(tied, branch) == WORK
    assert (files_in(cy.folder), files_in(users)) == before
    assert tied.git("branch", "--show-current", cwd=users) == "feature"
    assert "team/t/mine" in tied.branches()


@pytest.mark.parametrize("obstacle", ["branch in the way", "nested repository", "new repository"])
def test_a_folder_that_cannot_be_saved_stays_as_it_is(tied, ana, bo, obstacle):
    task = ana.ask("bo", "Try", "task")
    half_do(tied, bo, task)
    if obstacle == "branch in the way":
        tied.git("update-ref", "-d", f"refs/heads/team/t/task-{task.id}")
        tied.git("branch", f"team/t/task-{task.id}/mine")
    elif obstacle == "nested repository":
        tied.git("init", "-q", "inner", cwd=bo.folder)
    else:
        (bo.folder / ".git").unlink()
        tied.git("init", "-q", cwd=bo.folder)
    before = files_in(bo.folder)
    text = tied.machine.run(["team", "remove", "bo"]).stdout
    assert f"Kept the worktree {bo.folder}: " in text
    assert files_in(bo.folder) == before


def test_a_commit_that_its_worker_switched_away_from_is_kept(tied, ana, bo):
    bo.take(ana.ask("bo", "Try", "task"))
    tied.git("switch", "--detach", cwd=bo.folder)
    write(bo.folder, {"lost.txt": "lost"})
    tied.git("add", "-A", cwd=bo.folder)
    tied.git("commit", "-m", "Aside", cwd=bo.folder)
    tied.git("switch", "--detach", "main", cwd=bo.folder)
    (kept,) = tied.run("remove", "bo")["cleared"]["kept_branches"]
    assert tied.landed("lost.txt", kept) == "lost"


def test_folders_grow_with_members_and_not_with_tasks(tied, ana, bo, cy):
    di = tied.worker("di")
    for number in range(6):
        tasks = {worker: ana.ask(worker.name, "Add", "task") for worker in (bo, di)}
        for worker, task in tasks.items():
            worker.do(task, {f"{worker.name}{number}.txt": "text", "build/big": bytes(1_000_000)})
        assert all(ana.wait(task.id, SOON).change.landed for task in tasks.values())
    bo.member.recv(0), di.member.recv(0)
    write(cy.folder, {"hers.txt": "hers"})
    cy.member.leave()
    tied.until_queue_ends()
    found = findings(tied)
    assert any(it["text"] == f"bo has 1.0 MB in {bo.folder}" for it in found)
    assert any(str(cy.folder) in it["text"] and "prune" in it["fix"] for it in found if it["check"] == "leftovers")
    branches = tied.branches()
    dry = tied.run(*PRUNE)["cleared"]
    assert cy.folder.exists() and tied.branches() == branches
    assert tied.run(*PRUNE, "--yes")["cleared"] == dry
    assert sorted(path.name for path in bo.folder.parent.glob("[!.]*")) == ["bo", "di", "guard"]
    assert tied.branches() == ["main", "team/t/main", "team/t/member-bo", "team/t/member-cy", "team/t/member-di"]
    assert tied.landed("hers.txt", "team/t/member-cy") == "hers"


@pytest.mark.long_repeats
@pytest.mark.parametrize(("loss", "said"), [("folder", "is missing"), ("record", "git has forgotten")])
def test_a_folder_that_half_vanished_is_made_again_from_its_branch(tied, ana, bo, loss, said):
    task = ana.ask("bo", "Try", "task")
    bo.do(task, {"bad.txt": "BAD", "good.txt": "good"})
    tied.reaches(task, "queued")
    shutil.rmtree(bo.folder if loss == "folder" else tied.git("rev-parse", "--absolute-git-dir", cwd=bo.folder))
    assert any(said in it["text"] and "join --worktree" in it["fix"] for it in findings(tied) if it["fix"])
    bo.take(task)
    assert tied.git("branch", "--show-current", cwd=bo.folder) == f"team/t/task-{task.id}"
    bo.answer(task, {"bad.txt": None})
    assert ana.wait(task.id, SOON).change.files == ("good.txt",)


def test_prune_clears_a_landed_branch_even_after_its_task_was_pruned(tied, ana, bo):
    task = land(tied, ana, bo, {"a.txt": "first"})
    branch = f"team/t/task-{task.id}"
    proposed = tied.git("rev-parse", branch)
    land(tied, ana, bo, {"a.txt": "second"})
    bo.member.recv(0)
    tied.until_queue_ends()
    tied.run(*PRUNE, "--yes")
    tied.git("branch", branch, proposed)
    assert tied.run(*PRUNE, "--yes")["cleared"]["branches"] == [branch]


@pytest.mark.long_repeats
@pytest.mark.parametrize("is_merged", [False, True])
def test_delete_keeps_the_teams_branch_until_it_is_merged(tied, ana, bo, is_merged):
    land(tied, ana, bo, {"new.txt": "new"})
    bo.member.close()
    tied.until_queue_ends()
    if is_merged:
        tied.git("merge", tied.branch)
    dry = tied.run("delete", "t")["cleared"]
    assert bo.folder.exists()
    assert tied.run("delete", "t", "--yes")["cleared"] == dry
    assert tied.branches() == (["main"] if is_merged else ["main", tied.branch])
    assert not bo.folder.parent.exists() and len(tied.git("worktree", "list").splitlines()) == 1


@pytest.mark.parametrize("harm", ["moved repository", "damaged store"])
def test_delete_is_not_blocked_and_loses_no_work(tied, harm):
    folder = tied.run("join", "--as", "bo", "--worktree")["folder"]
    write(folder, WORK)
    if harm == "moved repository":
        tied.root = tied.root.rename(tied.root.with_name("moved"))
        assert any("moved or deleted" in it["text"] for it in findings(tied, status=1))
        assert "moved or deleted" in tied.run("report")["code"]["problem"]
    else:
        (tied.machine.team_home / "t/team.db").write_bytes(b"damaged" * 1000)
    cleared = tied.run("delete", "t", "--yes")["cleared"]
    assert tied.run("teams") == []
    if harm == "damaged store":
        assert work_on(tied, "team/t/member-bo") == WORK
    else:
        assert list(cleared["kept_worktrees"]) == [folder]
        assert (tied.machine.team_home / ".worktrees/t/bo/new.txt").read_text() == "new"
        assert any("belongs to no team" in it["text"] for it in findings(tied))


@pytest.mark.long_repeats
@pytest.mark.parametrize("how", ["delete", "new"])
def test_a_queue_in_the_middle_of_a_check_is_stopped(project, how):
    started, go = project.machine.root / "started", project.machine.root / "go"
    project.tie("--check", f"test ! -e new.txt || test -e {go} || {{ touch {started}; sleep 600; }}")
    ana, bo = project.member("ana"), project.worker("bo")
    task = ana.ask("bo", "Add", "task")
    bo.do(task, {"new.txt": "new"})
    until(started.exists, "the check to start")
    bo.member.close()
    if how == "delete":
        cleared = project.run("delete", "t", "--yes")["cleared"]
        assert (cleared["kept_worktrees"], list(cleared["kept_branches"])) == ({}, [f"team/t/task-{task.id}"])
        assert not project.queue_processes()
        return
    project.run("join", "--as", "cy", "--new")
    assert not project.queue_processes()
    assert str(bo.folder) in project.run(*PRUNE, "--yes")["cleared"]["worktrees"]
    go.touch()
    project.run("restore", project.run("teams")[-1]["name"])
    project.run("roster")
    assert project.reaches(task, "answered").change.landed


def test_a_restored_member_gets_its_own_task_back_in_a_folder_that_was_used_meanwhile(tied):
    def run_as_bo(*words):
        return tied.run("--as", "bo", *words)

    def begin(text):
        folder = run_as_bo("join", "--worktree")["folder"]
        tied.run("ask", "bo", text, "--kind", "task")
        task = run_as_bo("recv", "--timeout", str(SOON))["message"]["id"]
        write(folder, {f"{text}.txt": text})
        return folder, task

    folder, first = begin("first")
    run_as_bo("join", "--new")
    archive = tied.run("teams")[-1]["name"]
    tied.tie()
    begin("second")
    tied.run("restore", archive)
    assert run_as_bo("recv", "--timeout", str(SOON))["message"]["id"] == first
    assert tied.git("branch", "--show-current", cwd=folder) == f"team/t/task-{first}"


def test_reading_an_archive_leaves_nothing_beside_it(tied):
    tied.run("--as", "bo", "join", "--worktree")
    tied.run("ask", "bo", "Do it", "--kind", "task")
    tied.run("--as", "bo", "join", "--new")
    archive = Path(tied.run("teams")[-1]["root"])
    for command in ("repo", "report", "tasks"):
        tied.run("--team", archive.name, command, env={"TEAM_HOME": str(archive.parent)})
    assert list(archive.parent.iterdir()) == [archive]


def test_the_doctor_finds_a_teams_branch_that_is_checked_out_or_gone(tied):
    def faults():
        return [it["text"] for it in findings(tied, status=1) if it["level"] == "fault"]

    assert any(it["text"].startswith("git version") for it in findings(tied))
    tied.git("switch", tied.branch)
    assert faults() == [f"the team's branch {tied.branch} is checked out in {tied.root}, so nothing can land"]
    tied.git("switch", "main")
    tied.git("branch", "-D", tied.branch)
    assert faults() == [f"the team's branch {tied.branch} is gone"]
