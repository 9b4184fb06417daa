"""A night in the life of a headless worker, on each real harness and with no permission that its user has given."""

import contextlib
import json
import re

import pytest

from demo.model import DONE, Gate, call
from demo.sandbox import alive, command_of, until
from rig.agents import EVERY_HEADLESS, HEADLESS, ON_ACP, Agent, question_to_human
from rig.ids import short
from rig.pi import AgentTeam
from rig.project import FILES, Project
from teammates import TeamError
from teammates.commands.persona import Persona
from teammates.harnesses import catalog
from teammates.host.assignment import Assignment
from teammates.system import process_trees

CHECKS = {"plain": "node check.js", "compound": "node check.js && node check.js *.txt"}


@pytest.fixture
def project(model):
    with contextlib.closing(Project(files=FILES | {"check.js": "console.log('checked', 6 * 7)"})) as project:
        project.tie("--check", CHECKS["plain"])
        yield project
        assert "Traceback" not in project.log()


@pytest.fixture
def agents(project, model):
    with contextlib.closing(AgentTeam(project.machine, model, "t")) as agents:
        yield agents


def newcomer(agents, route, **options):
    """The harness has never seen the folder, and asks about whatever it asks about by default."""
    bo = Agent(agents, route, start=False, **options)
    home = agents.sandbox.home
    if bo.harness == "claude":
        bo.args = []
        (home / ".claude.json").write_text("{}")
    if bo.harness == "codex":
        config = home / ".codex/config.toml"
        config.write_text(re.sub(r"projects\..*\n", "", config.read_text()))
    if bo.harness == "kimi":
        (home / ".kimi-code/config.toml").unlink()
    if bo.harness == "opencode":  # by default it asks about neither
        config = home / ".config/opencode/opencode.json"
        config.write_text(json.dumps(json.loads(config.read_text()) | {"permission": {"bash": "ask", "edit": "ask"}}))
    return bo


def work(agents, text, *steps):
    """Have bo do a task, and return its first and last model calls."""
    before = len(agents.model.requests("bo"))
    agents.team.pause()
    task = agents.member("ana").ask("bo", text, "task")
    agents.model.script("bo", *steps, call("team_reply", id=task.id, body="Done."), DONE)
    agents.team.pause(False)
    agents.reaches(task, "answered")
    agents.becomes("bo", "idle")
    requests = agents.model.requests("bo")
    return requests[before], requests[-1]


def tool_servers(bo):
    words = {"hand-over", "teammates.harnesses.codex.tools", "teammates.harnesses.acp.tools"}
    return [it for it in bo.process.children(recursive=True) if words & set(command_of(it))]


def resume_of(agents, bo):
    session = agents.team.engine.read(lambda tx: tx.member("bo").session)
    return catalog.harness_of(bo.harness).resume(session)


@pytest.mark.long_repeats
@pytest.mark.parametrize("route", EVERY_HEADLESS)
def test_it_works_unasked_in_a_conversation_for_each_subject_and_goes_on_after_a_stop(project, agents, model, route):
    bo = newcomer(agents, route, checkout=project.root)
    codex_config = agents.sandbox.home / ".codex/config.toml"
    settings = bo.harness == "codex" and codex_config.read_text()
    bo.start()

    _, last = work(
        agents, "Plant a tree.\n\nLet it be a tangerine.", bo.write(bo.folder / "new.txt"), bo.shell(CHECKS["plain"])
    )
    assert (project.landed("new.txt"), "checked 42" in last.text) == ("ours", True)
    project.tie("--check", CHECKS["compound"])
    first, last = work(agents, "Read new.txt again.", bo.shell(CHECKS["compound"]))
    assert ("tangerine" in first.text, last.text.count("checked 42")) == (True, 3)

    first, _ = work(agents, "Put a walnut beside b.txt.", bo.write(bo.folder / "walnut.txt"))
    assert "tangerine" not in first.text
    assert "You are bo on t" in first.system + first.text
    until(lambda: len(tool_servers(bo)) <= 1, "the tools of the old conversation to end")

    family = bo.process.children(recursive=True)
    last_event = agents.team.last_event()
    bo.process.terminate()
    assert bo.popen.wait(60) == 0
    assert agents.event("offline", "bo", after=last_event).detail == "stopped"
    until(lambda: not any(map(alive, family)), "the harness to end")

    if bo.route not in ON_ACP:
        bo.start(*resume_of(agents, bo))
        first, _ = work(agents, "Crack walnut.txt.", bo.write(bo.folder / "kernel.txt"))
        assert ("Put a walnut" in first.text, project.landed("kernel.txt")) == (True, "ours")
        assert (first.system + first.text).count("You are bo on t") == 1
        assert first.tool("team_leave") not in first.tools
        agents.team.remove("bo")
        assert bo.popen.wait(60) == 0
    assert "Asking the human" not in bo.output()
    assert "Traceback" not in bo.output()
    assert settings == (bo.harness == "codex" and codex_config.read_text())


@pytest.mark.long_repeats
@pytest.mark.parametrize(
    ("harness", "args"),
    [
        ("claude", None),
        ("codex", None),
        ("claude", ["--permission-mode", "manual"]),
        ("codex", ["-s", "read-only"]),
        ("gemini", ["--approval-mode", "default"]),
    ],
)
def test_an_edit_needs_the_human_if_there_is_no_worktree_or_the_user_says_so(project, agents, model, harness, args):
    bo = newcomer(agents, f"{harness}-headless", checkout=project.root if args else None)
    bo.start(*args or ())
    model.script("bo", bo.write(bo.folder / "new.txt"))
    agents.member("ana").ask("bo", "Write it.", "task")
    question = question_to_human(agents)
    assert (str(bo.folder / "new.txt") in question.body, (bo.folder / "new.txt").exists()) == (True, False)
    bo.process.terminate()
    assert (bo.popen.wait(60), agents.state(question)) == (0, "canceled")


def test_claude_code_cannot_enter_a_mode_or_a_worktree_in_which_its_work_would_be_lost(project, agents):
    bo = Agent(agents, "claude-headless", checkout=project.root, start=False)
    bo.args = ["--disallowedTools=WebFetch"]
    bo.start()
    apart = call("Agent", description="It", prompt="Errand.", subagent_type="general-purpose", isolation="worktree")
    work(agents, "Plant a tree.", call("EnterPlanMode"), call("EnterWorktree", name="side"), apart, bo.write("new.txt"))
    assert (project.landed("new.txt"), (project.root / ".claude").exists()) == ("ours", False)


@pytest.mark.parametrize("word", ["-w", "--worktree", "--worktree=side"])
def test_claude_code_s_own_worktree_is_refused_for_a_member_that_has_one(tmp_path, word):
    assignment = Assignment(str(tmp_path), "t", "bo", str(tmp_path), "claude", [], worktree=True)
    with pytest.raises(TeamError, match="has a worktree already"):
        catalog.harness_of("claude").interactive(assignment, Persona(), [word])


def test_a_resumed_claude_code_has_the_model_that_its_settings_name_now(project, agents):
    bo = newcomer(agents, "claude-headless", checkout=project.root)
    settings = agents.sandbox.home / ".claude/settings.json"
    settings.write_text(json.dumps({"model": "claude-opus-4-5"}))
    bo.start()
    work(agents, "Put a walnut beside b.txt.")
    process_trees.stop([bo.process])
    settings.write_text(json.dumps({"model": "claude-haiku-4-5"}))
    bo.start(*resume_of(agents, bo), "--settings", json.dumps({"permissions": {"allow": ["Bash(node -p:*)"]}}))
    _, last = work(agents, "Read b.txt.", bo.shell("node -p 1"))
    assert (last.model, "walnut" in last.text) == ("claude-haiku-4-5", True)
    assert not any(request.aside for request in agents.model.log)


@pytest.mark.long
def test_a_resumed_codex_has_the_model_and_the_permissions_that_it_is_given_now(project, agents):
    bo = newcomer(agents, "codex-headless", checkout=project.root)
    bo.start("-m", "mistyped", "--dangerously-bypass-approvals-and-sandbox")
    work(agents, "Put a walnut beside b.txt.")
    process_trees.stop([bo.process])
    added = agents.sandbox.folder("added")
    bo.start(*resume_of(agents, bo), "--add-dir", added)
    places = [bo.folder, added, project.root]
    first, _ = work(agents, "Read b.txt.", bo.shell("; ".join(f"echo ours > {place}/new.txt" for place in places)))
    assert (first.model, "walnut" in first.text) == ("gpt-6.3-astra", True)
    assert [project.landed("new.txt"), *((place / "new.txt").exists() for place in places[1:])] == ["ours", True, False]
    agents.model.script("bo", bo.shell("touch /nowhere"))
    agents.member("ana").ask("bo", "May you?")
    assert "touch /nowhere" in question_to_human(agents).body


@pytest.mark.long
def test_a_resumed_codex_still_edits_its_worktree_and_still_runs_our_hook(project, agents):
    bo = newcomer(agents, "codex-headless", checkout=project.root)
    bo.start()
    work(agents, "Plant a tree.", bo.write(bo.folder / "new.txt"))
    bo.quit()
    bo.start(*resume_of(agents, bo))
    _, last = work(agents, "Fence new.txt in.", bo.write(project.root / "x"), bo.write(bo.folder / "fence.txt"))
    assert ("Plant a tree." in last.text, project.landed("fence.txt")) == (True, "ours")
    assert "That file is outside your folder" in last.text


def test_codex_reaches_its_user_by_mail_since_it_has_no_screen(agents):
    Agent(agents, "codex-headless")
    first, _ = work(agents, "Plant a tree.", call("send_message_to_user_async", message="There is no soil."))
    assert [it.body for it in agents.member("human").inbox(kind="note")] == ["There is no soil."]
    assert not any("request_user_input" in tool for tool in first.tools)


@pytest.mark.long_repeats
@pytest.mark.parametrize("harness", ["claude", "codex"])
def test_the_question_of_a_worker_that_was_killed_is_withdrawn_when_it_is_back(agents, model, harness):
    bo = Agent(agents, f"{harness}-headless")
    again = Gate()
    model.script("bo", bo.shell("touch /nowhere"), again)
    agents.member("ana").ask("bo", "Touch it.", "task")
    question = question_to_human(agents)
    process_trees.kill([bo.process, *bo.process.children(recursive=True)])
    agents.becomes("bo", "offline")
    bo.start()
    assert (short(question.id) in again.wait().text, agents.state(question)) == (False, "canceled")


@pytest.mark.long_repeats
@pytest.mark.parametrize("harness", ["pi", "claude", "codex"])
def test_a_conversation_that_is_gone_fails_the_start_before_it_joins(agents, harness):
    bo = Agent(agents, f"{harness}-headless", start=False)
    gone = catalog.harness_of(harness).resume("01900000-0000-7000-8000-000000000000")
    argv = ["team", "run", harness, "--headless", "--team", "t", "--", *bo.args, *gone]
    done = agents.sandbox.run(argv, cwd=bo.folder, env=bo.env)
    assert (done.returncode, "Traceback" in done.stderr) == (1, False), done.stderr
    assert "01900000" in done.stdout + done.stderr
    assert "online" not in [event.event for event in agents.team.events()]


@pytest.mark.long_repeats
@pytest.mark.parametrize("harness", ["claude", "codex"])
def test_a_worker_that_loses_its_name_ends_cleanly(agents, harness):
    bo = Agent(agents, f"{harness}-headless")
    agents.team.remove("bo")
    assert bo.popen.wait(60) == 0


PI_MENUS = """
export default (pi) => pi.on("tool_call", async (_, ctx) => {
  const answers = [await ctx.ui.input("Password?"), await ctx.ui.select("Run it?", ["Always", "Allow once", "No"])];
  return { block: true, reason: `Chosen: ${answers}` };
});
"""


def test_a_yes_picks_the_narrow_choice_in_a_menu_of_pi_s_and_a_dialog_for_text_is_refused(agents, model):
    (menus := agents.sandbox.root / "menus.ts").write_text(PI_MENUS)
    bo = Agent(agents, "pi-headless", args=["-e", menus])
    model.script("bo", bo.shell("ls"), "Noted.")
    agents.member("ana").tell("bo", "Look around.", "decision")
    human = agents.member("human")
    human.as_typed().reply("yes", question_to_human(agents).id)
    assert model.wait("bo", count=2).last_result == "Chosen: ,Allow once"
    assert [it.body for it in human.inbox(kind="note")] == ["Refused, since nobody is here to answer: Password?"]


@pytest.mark.long_repeats
@pytest.mark.parametrize("route", HEADLESS)
def test_a_worker_that_is_stopped_as_its_model_thinks_costs_its_task_no_attempt(agents, model, route):
    thinking = Gate()
    model.script("bo", thinking)
    bo = Agent(agents, route)
    task = agents.member("ana").ask("bo", "Think hard.", "task")
    thinking.wait()
    process_trees.stop([bo.process])  # as `team down` does
    receipt = agents.team.show(task.id).receipts["bo"]
    assert (receipt.state in ("queued", "seen"), receipt.attempt) == (True, 1)  # a conversation may be resumed
    assert agents.team.profile("bo").has_crashed is False
    assert "error" not in [event.event for event in agents.team.events()]
