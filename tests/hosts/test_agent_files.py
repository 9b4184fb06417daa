"""The limits in an agent file hold on the real harness, and leave it the team's tools."""

import contextlib
import json
import sys

import pytest

from demo import harnesses
from demo.model import DONE
from demo.sandbox import until
from rig.agents import Agent, question_to_human, reply, shell
from rig.pi import AgentTeam
from rig.project import SOON, Project, write

LONG = pytest.mark.long
PROMPT = "You only ever read."
FILES = {
    "claude": (
        ".claude/agents/reader.md",
        f"---\ndescription: Reads: no more\ntools: Read, Grep, MultiEdit\n---\n{PROMPT}",
    ),
    "pi": (".pi/agents/reader.md", f"---\ndescription: Reads: no more\ntools: read, grep\n---\n{PROMPT}"),
    "opencode": (
        ".opencode/agents/reader.md",
        "---\ndescription: Reads: no more\ntools:\n  '*': false\n  read: true\n  write: false\n"
        f"permission:\n  grep: allow\n  edit:\n    '**/*': deny\n---\n{PROMPT}",
    ),
    "codex": (
        ".codex/agents/reader.toml",
        f'description = "Reads: no more"\nsandbox_mode = "read-only"\ndeveloper_instructions = "{PROMPT}"',
    ),
}


def with_file(agents, route, text=None, **options):
    bo = Agent(agents, route, start=False, **options)
    name, usual_text = FILES[bo.harness]
    path = agents.sandbox.home / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text or usual_text)
    bo._options += ["--persona", path]
    return bo


def give_claude_a_server(sandbox):
    """Any server will do as the user's own, so it is that of another team."""
    path = sandbox.home / ".claude.json"
    server = {"command": sys.executable, "args": ["-m", "teammates", "mcp", "--team=other", "--as=x"]}
    path.write_text(json.dumps(json.loads(path.read_text()) | {"mcpServers": {"mine": server | {"alwaysLoad": True}}}))


def let_codex_write(sandbox):
    config = sandbox.home / ".codex/config.toml"
    lines = [line for line in config.read_text().splitlines() if not line.startswith("sandbox_mode")]
    config.write_text("\n".join(['sandbox_mode = "workspace-write"', *lines]))


@pytest.fixture
def project(model):
    with contextlib.closing(Project()) as project:
        project.tie("--check", "true")
        yield project


@pytest.mark.parametrize(
    "route",
    [
        "claude-headless",
        *(
            pytest.param(route, marks=LONG)
            for route in ("claude", "pi", "pi-headless", "opencode", "opencode-headless")
        ),
    ],
)
def test_the_model_has_the_listed_tools_and_the_teams_and_no_other(agents, model, route):
    bo = with_file(agents, route)
    if bo.harness == "claude":
        give_claude_a_server(agents.sandbox)
    bo.start()
    model.script("bo", bo.shell("sh -c 'echo x > made.txt'"), reply(), DONE)
    agents.reaches(agents.member("ana").ask("bo", "Make a file."), "answered")
    first = model.requests("bo")[0]
    others = {name.lower() for name in first.tools if "team_" not in name or "mine" in name}
    assert others - {"deferredtoolplaceholder"} == {"read", "grep"}  # Claude Code's, which does nothing
    assert PROMPT in first.system
    assert (agents.team.profile("bo").about, (bo.folder / "made.txt").exists()) == ("Reads: no more", False)


@LONG
@pytest.mark.parametrize("route", ["codex", "codex-headless"])
def test_codex_stays_in_the_sandbox_of_its_file_whatever_its_own_settings(agents, model, route):
    bo = with_file(agents, route)
    let_codex_write(agents.sandbox)
    bo.start()
    model.script("bo", bo.shell("echo x > made.txt"), reply(), DONE)
    agents.reaches(agents.member("ana").ask("bo", "Make a file."), "answered")
    assert "Read-only" in model.requests("bo")[1].last_result
    assert PROMPT in json.dumps(model.requests("bo")[0].body)
    assert not (bo.folder / "made.txt").exists()


@LONG
def test_opencode_keeps_the_limits_in_a_conversation_that_began_without_them(agents, model):
    model.script("bo", "Hello.", reply(), DONE, "Still here.")
    earlier = Agent(agents, "opencode")
    earlier.prompt("Hi there.")
    earlier.terminal.wait("Hello.")
    earlier.quit()
    bo = with_file(agents, "opencode")
    bo.start("--continue")
    agents.reaches(agents.member("ana").ask("bo", "Make a file."), "answered")
    bo.terminal.wait("Done.")
    bo.prompt("And now?")
    bo.terminal.wait("Still here.")
    assert ["bash" in request.tools for request in model.requests("bo")] == [True, False, False, False]
    assert "Hi there." in model.requests("bo")[-1].text


@LONG
def test_a_codex_with_a_screen_that_is_restarted_stays_in_the_sandbox_of_its_file(project, model):
    machine = project.machine
    machine.env |= harnesses.codex(machine, model, "bo", project.root) | {"TMUX_TMPDIR": machine.env["TMPDIR"]}
    let_codex_write(machine)
    write(machine.root, {"reader.toml": FILES["codex"][1]})
    try:
        for words in (["up", "../reader.toml"], ["restart", "reader"]):
            assert project.run(*words)["members"][0]["state"] == "started"
            model.script("bo", shell("codex", "echo x > made.txt"), lambda request: reply(request.last_result)(request))
            model.script("bo", "Done.")
            lead = project.member("lead")
            assert "Read-only" in lead.wait(lead.ask("reader", "Make a file.").id, SOON).body
            until(lambda: project.open().profile("reader").status == "idle", "its run to end")
    finally:
        project.run("down")


@LONG
def test_a_worker_is_not_granted_an_edit_that_its_file_says_to_ask_for(project, model):
    with contextlib.closing(AgentTeam(project.machine, model, "t")) as agents:
        text = "---\ndescription: Asks\npermission:\n  edit: ask\n---\n"
        bo = with_file(agents, "opencode-headless", text, checkout=project.root)
        bo.start()
        model.script("bo", bo.write(bo.folder / "new.txt"), reply(), DONE)
        agents.member("ana").ask("bo", "Make a file.", "task")
        assert "new.txt" in question_to_human(agents).body
        assert not (bo.folder / "new.txt").exists()
