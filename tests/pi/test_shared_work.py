"""Claims, the work queue and dependencies, between real Pi agents."""

import pytest

from demo.model import Gate, call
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


def test_of_two_who_claim_at_once_one_wins_and_the_other_learns_who(agents, model, repo):
    holds = {name: Gate(call("team_claim", globs=["api/**"])) for name in ("ana", "bo")}
    for name, hold in holds.items():
        model.script(name, hold, "Done.")
        agents.rpc(name, cwd=repo).prompt("Take the API")
        hold.wait()
    for hold in holds.values():
        hold.release()
    results = {name: model.wait(name, count=2).last_result for name in holds}
    (claim,) = agents.team.claims()
    assert results.pop(claim.holder).startswith("Claimed")
    (lost,) = results.values()
    assert lost.startswith("Not done")
    assert claim.holder in lost


def test_an_edit_of_a_held_file_is_stopped_however_its_path_is_spelled(agents, sandbox, model, repo):
    (repo / "api/old.py").write_text("old")
    (sandbox.home / "link").symlink_to(repo / "api")
    agents.member("ana")
    sandbox.team("claim", "api/**", "--as", "ana", cwd=repo)
    spellings = ["../api/new.py", "~/link/new.py", f"{repo}/api/new.py", f"file://{repo}/api/new.py"]
    edit = call("edit", path="../api/old.py", edits=[{"oldText": "old", "newText": "new"}])
    writes = [call("write", path=path, content="x") for path in (*spellings, "../free.py")]
    model.script("cy", edit, *writes, "Done.")
    cy = agents.rpc("cy", cwd=sandbox.folder("repo/web"))
    cy.prompt("Change the API")
    cy.settled()
    *stopped, free = (request.last_result for request in model.requests("cy")[1:])
    assert ["ana" in result for result in stopped] == [True] * 5
    assert "ana" not in free
    assert {path.name: path.read_text() for path in repo.rglob("*.py")} == {"old.py": "old", "free.py": "x"}


def test_in_another_worktree_the_edit_is_made_with_a_warning(agents, sandbox, model, repo):
    sandbox.run(["git", "worktree", "add", "../tree"], cwd=repo)
    agents.member("ana")
    sandbox.team("claim", "api/**", "--as", "ana", cwd=repo)
    model.script("cy", call("write", path="api/new.py", content="x"), "Done.")
    agents.rpc("cy", cwd=sandbox.root / "tree").prompt("Change the API")
    assert "ana" in model.wait("cy", count=2).last_result
    assert (sandbox.root / "tree/api/new.py").exists()


def test_a_task_whose_worker_dies_moves_on_and_its_dependant_is_woken_once(agents, model, ana):
    working = Gate()
    model.script("bo", working)
    model.script("di", reply("the schema is in db.sql"))
    model.script("cy", reply("built"))
    bo, cy = agents.rpc("bo", env={"TEAM_LABELS": "db"}), agents.rpc("cy")
    first = ana.ask("@db", "Design the schema", "task", any=True)
    second = ana.ask("cy", "Build on it", "task", after=[first.id])
    working.wait()
    bo.process.kill()
    agents.becomes("bo", "offline")
    assert (agents.state(second), model.requests("cy")) == ("blocked", [])
    agents.rpc("di", env={"TEAM_LABELS": "db"})
    assert ana.wait(first.id, 60).sender == "di"
    cy.settled()
    assert "the schema is in db.sql" in model.requests("cy")[0].news
    assert agents.state(second) == "answered"


def test_an_asker_is_told_when_its_worker_dies(agents, model):
    working = Gate()
    model.script("ana", call("team_send", to="bo", kind="task", body="Build it"), "Waiting.", "I will reassign it.")
    model.script("bo", working)
    ana, bo = agents.rpc("ana"), agents.rpc("bo")
    ana.prompt("Get it built")
    working.wait()
    ana.settled()
    bo.process.kill()
    ana.shows("bo has crashed")
    ana.prompt("How is it going?")
    assert "bo crashed" in model.wait("ana", count=3).news


@pytest.mark.parametrize(("kind", "state"), [("reject", "rejected"), ("fail", "failed")])
def test_only_an_answer_finishes_a_task(agents, model, ana, kind, state):
    model.script("bo", reply("On it, or not", kind=kind))
    model.always("bo", "That is done.")
    agents.rpc("bo")
    agents.member("cy")
    task = ana.ask("bo", "Build it", "task")
    dependant = ana.ask("cy", "Ship it", "task", after=[task.id])
    agents.reaches(task, state)
    assert ana.wait(dependant.id, 60).kind == "notice"


def test_an_update_keeps_a_task_open_and_brings_no_reminder(agents, model, ana):
    model.script("bo", reply("On it", kind="update"), "That is done.")
    bo = agents.rpc("bo")
    task = ana.ask("bo", "Build it", "task")
    bo.settled()
    agents.becomes("bo", "waiting")
    assert (agents.state(task), len(model.requests("bo"))) == ("seen", 2)
