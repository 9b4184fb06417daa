"""Claims, the work queue and dependencies, between real Pi agents."""

import pytest

from demo.model import Hold, call
from demo.stories import reply


@pytest.fixture
def repo(sandbox):
    folder = sandbox.folder("repo")
    sandbox.folder("repo/api")
    for words in (
        ["init", "-q"],
        ["-c", "user.name=a", "-c", "user.email=", "commit", "-q", "--allow-empty", "-m", "a"],
    ):
        assert sandbox.run(["git", *words], cwd=folder).returncode == 0
    return folder


def test_of_two_who_claim_at_once_one_wins_and_the_other_learns_who(crew, model, repo):
    holds = {name: Hold(call("team_claim", globs=["api/**"])) for name in ("ana", "bo")}
    for name, hold in holds.items():
        model.script(name, hold, "Done.")
        crew.rpc(name, cwd=repo).prompt("Take the API")
        hold.wait()
    for hold in holds.values():
        hold.release()
    results = {name: model.wait(name, count=2).last_result for name in holds}
    (claim,) = crew.team.claims()
    assert results.pop(claim.holder).startswith("Claimed")
    (lost,) = results.values()
    assert lost.startswith("Not done")
    assert claim.holder in lost


def test_an_edit_of_a_held_file_is_stopped_however_its_path_is_spelled(crew, sandbox, model, repo):
    (repo / "api/old.py").write_text("old")
    (sandbox.home / "link").symlink_to(repo / "api")
    crew.member("ana")
    sandbox.team("claim", "api/**", "--as", "ana", cwd=repo)
    spellings = ["../api/new.py", "~/link/new.py", f"{repo}/api/new.py", f"file://{repo}/api/new.py"]
    edit = call("edit", path="../api/old.py", edits=[{"oldText": "old", "newText": "new"}])
    writes = [call("write", path=path, content="x") for path in (*spellings, "../free.py")]
    model.script("cy", edit, *writes, "Done.")
    cy = crew.rpc("cy", cwd=sandbox.folder("repo/web"))
    cy.prompt("Change the API")
    cy.settled()
    *stopped, free = (request.last_result for request in model.requests("cy")[1:])
    assert ["ana" in result for result in stopped] == [True] * 5
    assert "ana" not in free
    assert {path.name: path.read_text() for path in repo.rglob("*.py")} == {"old.py": "old", "free.py": "x"}


def test_in_another_worktree_the_edit_is_made_with_a_warning(crew, sandbox, model, repo):
    sandbox.run(["git", "worktree", "add", "../tree"], cwd=repo)
    crew.member("ana")
    sandbox.team("claim", "api/**", "--as", "ana", cwd=repo)
    model.script("cy", call("write", path="api/new.py", content="x"), "Done.")
    crew.rpc("cy", cwd=sandbox.root / "tree").prompt("Change the API")
    assert "ana" in model.wait("cy", count=2).last_result
    assert (sandbox.root / "tree/api/new.py").exists()


def test_a_task_whose_worker_dies_moves_on_and_its_dependant_is_woken_once(crew, model, ana):
    working = Hold()
    model.script("bo", working)
    model.script("di", reply("the schema is in db.sql"), "Done.")
    model.script("cy", reply("built"), "Done.")
    bo, cy = crew.rpc("bo", env={"TEAM_LABELS": "db"}), crew.rpc("cy")
    first = ana.ask("@db", "Design the schema", "task", any=True)
    second = ana.ask("cy", "Build on it", "task", after=[first.id])
    working.wait()
    bo.process.kill()
    crew.becomes("bo", "offline")
    assert (crew.state(second), model.requests("cy")) == ("blocked", [])
    crew.rpc("di", env={"TEAM_LABELS": "db"})
    assert ana.wait(first.id, 60).sender == "di"
    cy.settled()
    assert "the schema is in db.sql" in model.requests("cy")[0].news
    assert crew.state(second) == "answered"


def test_an_asker_is_told_when_its_worker_dies(crew, model):
    working = Hold()
    model.script("ana", call("team_send", to="bo", kind="task", body="Build it"), "Waiting.", "I will reassign it.")
    model.script("bo", working)
    ana, bo = crew.rpc("ana"), crew.rpc("bo")
    ana.prompt("Get it built")
    working.wait()
    ana.settled()
    bo.process.kill()
    ana.shows("bo has crashed")
    ana.prompt("How is it going?")
    assert "bo crashed" in model.wait("ana", count=3).news


@pytest.mark.parametrize(("kind", "state"), [("reject", "rejected"), ("fail", "failed")])
def test_only_an_answer_finishes_a_task(crew, model, ana, kind, state):
    model.script("bo", reply("On it, or not", kind=kind))
    model.always("bo", "That is done.")
    crew.rpc("bo")
    crew.member("cy")
    task = ana.ask("bo", "Build it", "task")
    dependant = ana.ask("cy", "Ship it", "task", after=[task.id])
    crew.reaches(task, state)
    assert ana.wait(dependant.id, 60).kind == "notice"


def test_an_update_keeps_a_task_open_and_brings_no_reminder(crew, model, ana):
    model.script("bo", reply("On it", kind="update"), "That is done.")
    bo = crew.rpc("bo")
    task = ana.ask("bo", "Build it", "task")
    bo.settled()
    crew.becomes("bo", "waiting")
    assert (crew.state(task), len(model.requests("bo"))) == ("seen", 2)
