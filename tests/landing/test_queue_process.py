"""The landing queue is a process that runs only while it is needed, outside any sandbox, and may be killed."""

import os
import subprocess

import pytest

from demo.sandbox import until
from landing.stepped import propose, small_team
from rig.project import CHECK, SOON
from teammates.repo import batches, process


def test_the_queue_runs_only_while_there_are_proposals(tied, ana, bo):
    for name in ("first", "second"):
        task = ana.ask("bo", "Add", "task")
        bo.take(task)
        assert tied.queue_processes() == []
        bo.answer(task, {f"{name}.txt": name})
        assert ana.wait(task.id, SOON).change.landed
        tied.until_queue_ends()


@pytest.mark.parametrize("variable", ["CODEX_SANDBOX", "SANDBOX_RUNTIME"])
def test_a_sandbox_starts_no_queue_and_the_next_process_outside_does(tied, ana, bo, monkeypatch, variable):
    task = ana.ask("bo", "Add", "task")
    with monkeypatch.context() as sandbox:
        sandbox.setenv(variable, "1")
        bo.do(task, {"new.txt": "new"})
        assert (ana.show(task.id).receipts["bo"].state, tied.queue_processes()) == ("checking", [])
    assert ana.wait(task.id, SOON).change.landed


def test_a_queue_that_gets_sigkill_during_a_check_is_followed_by_one_that_lands_the_work_once(project):
    begun, hold = project.machine.root / "begun", project.machine.root / "hold"
    project.tie("--check", f"if rm {hold}; then touch {begun}; sleep 600; fi; {CHECK}")
    hold.touch()
    ana, bo = project.member("ana"), project.worker("bo")
    task = ana.ask("bo", "Add", "task")
    bo.do(task, {"new.txt": "new"})
    until(begun.exists, "the check to begin")
    (queue,) = [it for it in project.queue_processes() if os.path.basename(it.cmdline()[0]) != "sh"]
    queue.kill()
    change = ana.wait(task.id, SOON).change
    assert (change.commit, change.returns) == (project.tip, 0)
    assert project.git("rev-list", "--count", f"main..{project.branch}") == "1"


def test_the_human_is_told_of_a_queue_that_fails_for_no_known_reason(monkeypatch):
    with small_team() as shop:
        propose(shop, {"new.txt": "new"})
        monkeypatch.setattr(batches, "build", lambda *_: 1 / 0)
        monkeypatch.setattr(process, "Team", lambda *_: shop.open())
        for _ in range(2):
            with pytest.raises(ZeroDivisionError):
                process.main(shop.team.root)
        (notice,) = shop.told_human()
        assert "the landing queue has failed, with ZeroDivisionError" in notice


def test_team_repo_says_that_it_waits_for_a_check_and_what_has_landed_meanwhile(project):
    begun, go = project.machine.root / "begun", project.machine.root / "go"
    project.tie("--check", f"test ! -e slow || {{ touch {begun}; until test -e {go}; do sleep 0.05; done; }}")
    ana, bo = project.member("ana"), project.worker("bo")
    task = ana.ask("bo", "Do it", "task")
    bo.do(task, {"slow": "slow"})
    until(begun.exists, "the check to begin")
    later = ana.ask("bo", "Then this", "task")
    bo.do(later, {"later.txt": "later"})
    words = ["team", "repo", "--review", "human"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(words, cwd=project.root, env=project.machine.env, text=True, **pipes) as tying:
        warning = tying.stderr.readline()
        go.touch()
        assert "Waiting for the landing queue" in warning
        assert f"the work of {task.id} landed under the earlier settings" in tying.stdout.read()
    project.reaches(later, "in_review")
