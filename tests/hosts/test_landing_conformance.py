"""Work lands from every real harness. Each is started once, in the user's checkout, with --worktree."""

import contextlib

import pytest

from demo.model import Gate, call
from demo.sandbox import until
from rig.agents import EVERY_HEADLESS, INTERACTIVE, Agent, question_to_human
from rig.ids import short
from rig.pi import AgentTeam
from rig.project import CHECK, FILES, SOON, Project, write

SCRIPTS = {
    "put.sh": 'echo "$2" > "$1"\n',
    "look.sh": 'echo "slot=$TEAM_SLOT in $PWD"; cat first.txt; env | grep -v ^_= | grep -c "$1"\n',
}


@pytest.fixture
def project(model):
    with contextlib.closing(Project(files=FILES | SCRIPTS)) as project:
        project.tie("--check", CHECK)
        yield project
        assert "Traceback" not in project.log()


@pytest.fixture
def agents(project, model):
    with contextlib.closing(AgentTeam(project.machine, model, "t")) as agents:
        yield agents


def answer(task):
    return call("team_reply", id=task.id, body="Done.")


def ask(agents, text, *steps):
    """Give bo a task. `answer` among the model's steps answers it."""
    agents.team.pause()
    task = agents.member("ana").ask("bo", text, "task")
    agents.model.script("bo", *(answer(task) if step is answer else step for step in steps))
    agents.team.pause(False)
    return task


@pytest.mark.parametrize("route", INTERACTIVE + EVERY_HEADLESS)
def test_work_comes_back_from_a_failed_check_and_lands_and_the_next_task_begins_on_it(project, agents, model, route):
    root = project.root
    write(root, {"persona.yaml": "systemPrompt: You are a fussy tester.\n"})
    misleading = {"GIT_DIR": f"{root}/.git", "OLDPWD": str(root), "PYTHONPATH": f"{root}/src"}
    misleading |= {"VIRTUAL_ENV": f"{root}/.venv", "PATH": f"{root}/.venv/bin:{project.machine.env['PATH']}"}
    bo = Agent(agents, route, env=misleading, checkout=root)
    assert agents.team.profile("bo").folder == str(bo.folder)

    closing = [answer] if bo.can.ends_runs else [answer, "Sent."]
    steps = [bo.shell("sh put.sh first.txt BAD"), *closing, bo.shell("sh put.sh first.txt good"), *closing]
    first = ask(agents, "Write the first file.", *steps)
    agents.reaches(first, "answered")
    assert "./first.txt" in model.wait("bo", "return 1 of 3").news
    assert (project.landed("first.txt"), agents.team.show(first.id).change.files) == ("good", ("first.txt",))
    request = model.requests("bo")[0]
    assert "You are a fussy tester." in request.system + request.text
    if bo.harness != "vibe":  # whose model looks the tools up
        assert [request.tool(name) in request.tools for name in ("team_land", "team_claim")] == [True, False]
    model.wait("bo", count=len(steps))

    if bo.harness == "kimi":  # from here on in its default mode, since in the rig's it asks about no edit
        agents.becomes("bo", "idle")
        bo.quit()
        (project.machine.home / ".kimi-code/config.toml").unlink()
        bo.start()
    branches = []

    def note_branch(_):
        branches.append(project.git("branch", "--show-current", cwd=bo.folder))
        return bo.shell(f"sh look.sh {root.name}")

    second = ask(agents, "Write the user's own file.", note_branch, bo.write(root / "stray.txt"), *closing)
    if bo.harness == "kimi":  # which now asks about each command
        agents.member("human").as_typed().reply("yes", question_to_human(agents).id)
    if not bo.can.stops_edits and bo.harness != "gemini":  # these ask about any other folder
        agents.member("human").reply("no", question_to_human(agents).id)
    agents.reaches(second, "answered")
    last = model.wait("bo", count=len(steps) + 2 + len(closing))
    assert branches == [f"team/t/task-{second.id}"]
    slot = "slot=2"  # the landing queue's worktree has the first
    seen = (
        model.requests("bo")[len(steps) + 1].last_result.replace("\r", "").replace("\\n", "\n")
    )  # Mistral Vibe gives it as JSON
    assert f"{slot} in {bo.folder}\ngood\n0" in seen
    assert not (root / "stray.txt").exists()
    if bo.can.stops_edits:  # the others have no hook, and go by their own rules
        assert "That file is outside your folder" in last.text
    assert agents.team.show(second.id).change.is_empty
    assert project.git("status", "--porcelain", cwd=bo.folder) == ""


def test_codex_lands_work_and_mends_a_conflict_though_its_sandbox_lets_git_write_nothing(project, agents, model):
    bo = Agent(agents, "codex", args=["--sandbox", "workspace-write"], checkout=project.root)
    cy = project.worker("cy")
    rival = agents.member("ana").ask("cy", "Change it too.", "task")
    cy.take(rival)

    def let_the_rival_land(_):
        cy.answer(rival, {"b.txt": "cy\n"})
        project.reaches(rival, "answered")
        return bo.shell("sh put.sh b.txt bo; git add b.txt")

    mend = bo.shell("cat b.txt; sh put.sh b.txt 'bo and cy'")
    task = ask(agents, "Change the file.", let_the_rival_land, answer, "Sent.", mend, answer, "Sent.")
    assert agents.member("ana").wait(task.id, SOON).change.returns == 1
    last = model.wait("bo", count=6)
    assert "Read-only file system" in model.requests("bo")[1].last_result
    assert "<<<<<<<" in last.text
    assert project.landed("b.txt") == "bo and cy"


def test_a_task_that_supersedes_another_shares_the_call_that_stops_it(project, agents, model):
    bo = Agent(agents, "pi-headless", checkout=project.root)
    model.always("bo", "Seen.")
    working = Gate()
    old = ask(agents, "The old task.", bo.shell("sh put.sh old.txt old"), working)
    working.wait()
    new = agents.member("ana").ask("bo", "The new task.", "task", supersedes=old.id)
    assert "Stop working on it" in model.wait("bo", f"[team task id={short(new.id)}").news
    assert project.landed("old.txt", f"team/t/task-{old.id}") == "old"
    assert not (bo.folder / "old.txt").exists()


def test_the_folder_of_a_stopped_agent_leaves_a_canceled_task_before_its_human_goes_on(project, agents, model):
    bo = Agent(agents, "pi", checkout=project.root)
    working = Gate()
    task = ask(agents, "The old task.", bo.shell("sh put.sh old.txt old"), working)
    working.wait()
    bo.interrupt()
    agents.when(lambda: agents.team.profile("bo").status == "blocked", "bo to be stopped")
    agents.member("ana").cancel(task.id)
    until(lambda: project.git("branch", "--show-current", cwd=bo.folder) == "team/t/member-bo", "the switch")
    assert project.landed("old.txt", f"team/t/task-{task.id}") == "old"


def test_the_half_done_work_of_a_member_that_reaches_its_cap_goes_on_with_another(project, agents, model):
    bo = Agent(agents, "pi-headless", checkout=project.root)
    agents.member("bo").label(add=["dev"])
    working = Gate()
    model.script("bo", bo.shell("sh put.sh half.txt half"), working)
    task = agents.member("ana").ask("@dev", "The long task.", "task", any=True)
    working.wait()
    cy = project.worker("cy")
    agents.team.budget(member="bo", tokens=1)
    cy.take(task)
    assert cy.read("half.txt") == "half\n"
