"""`team run`: what it passes to a harness, what it leaves alone, and what it says when it cannot start one."""

import contextlib
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from demo import harnesses, stories
from demo.model import DONE, Gate, call, say
from demo.sandbox import alive, command_of, harness, until
from demo.script import IfCalled
from rig.agents import HEADLESS, Agent, reply, shell

pytestmark = pytest.mark.network

OTHERS = ["claude", "codex", "opencode"]
CONFIG = {
    "claude": ".claude/settings.json",
    "codex": ".codex/config.toml",
    "opencode": ".config/opencode/opencode.json",
}
MODELS = {"claude": "claude-haiku-4-5", "codex": "scripted", "opencode": "m2"}
RESUME = {"claude": ["--continue"], "codex": ["resume", "--last"], "opencode": ["--continue"]}


def shadow(sandbox, name, script):
    """Put a shell script on the PATH in front of a harness."""
    path = sandbox.folder("bin") / name
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return {"PATH": f"{path.parent}:{sandbox.env['PATH']}"}


def test_a_pi_designer_a_claude_code_developer_and_a_codex_tester_build_the_forex_page(agents, sandbox, model):
    cast = {"designer": "pi", "developer": "claude", "tester": "codex"}
    prompt = stories.stage("forex", sandbox.root)
    stories.forex(model, lambda name, command: shell(cast[name], command))
    designer = Agent(agents, "pi", "designer")
    Agent(agents, "claude", "developer", ["--allowedTools=Bash"])
    Agent(agents, "codex", "tester")
    designer.prompt(prompt)
    designer.terminal.wait("pass / good to ship")
    for name in cast:
        agents.becomes(name, "idle")

    history = agents.team.history()
    assert [it.kind for it in history] == [
        "task",
        "clarify",
        "answer",
        "update",
        "review",
        "answer",
        "answer",
        "task",
        "answer",
    ]
    assert {receipt.state for it in history for receipt in it.receipts.values()} == {"answered", "seen"}
    assert "4 of 4 checks pass." in history[5].body
    assert "font-size: 2rem" in (sandbox.root / "developer/index.html").read_text()
    most = {"designer": 9, "developer": 11, "tester": 3}  # fewer if an answer comes before its asker's run has ended
    assert all(len(model.requests(name)) <= most[name] for name in cast)
    assert {it.name: it.harness for it in agents.team.roster() if not it.human} == cast
    first = model.requests("developer")[0]  # the tester joined after it
    assert "tester @qa" in first.tools["mcp__team__team_send"]["description"]
    # Codex reads its mail as untrusted context, and not as the user's words.
    items = model.requests("tester")[0].body["input"]
    [mail] = [item for item in items if history[4].body in json.dumps(item)]
    assert mail["content"][0]["text"].startswith("<external_team_mail>")


@pytest.mark.parametrize("name", OTHERS)
def test_the_persona_sets_the_model_and_a_resumed_conversation_gets_the_mail_that_waited(agents, sandbox, model, name):
    provider = "provider: mock\n" * (name == "opencode")
    (sandbox.folder("bo") / "persona.yaml").write_text(f"{provider}model: {MODELS[name]}\n")
    ana, bo = agents.member("ana", about="Knows her fruit"), Agent(agents, name, start=False)
    config = (sandbox.home / CONFIG[name]).read_bytes()
    bo.start(*["--agent", "plan"] * (name == "opencode"))
    model.script("bo", "I will remember.")
    bo.begin_run("The word is tangerine.")
    bo.terminal.wait("I will remember.")
    agents.becomes("bo", "idle")
    bo.quit()
    assert agents.team.profile("bo").status == "offline"
    assert "crashed" not in [event.detail for event in agents.team.events()]

    said = "I have said the word."  # in each step, since Codex's screen may come too late for the first
    model.script("bo", lambda request: say(said) + reply("tangerine")(request), IfCalled(said))
    asked = ana.ask("bo", "What is the word?")
    bo.start(*RESUME[name])
    agents.reaches(asked, "answered")
    bo.terminal.wait(said)
    agents.becomes("bo", "idle")
    first, woken, *_ = model.requests("bo")
    assert "Knows her fruit" in first.text
    assert "The word is tangerine." in woken.text
    assert "attempt=" not in woken.news
    assert first.model == woken.model == MODELS[name]
    assert name != "opencode" or "Plan mode" in woken.news
    now = (sandbox.home / CONFIG[name]).read_bytes()
    assert now.partition(b"\n[tui")[0] == config  # Codex notes there which tips it has shown
    assert [path.name for path in bo.folder.iterdir()] == ["persona.yaml"]
    assert not list(Path(sandbox.env["TMPDIR"]).glob("team-*"))[1:]  # the first run's socket is gone
    assert {path.name for path in Path(sandbox.env["TMPDIR"]).glob("team-*/*")} <= {"socket"}  # macOS would clear it
    assert len(list(Path(agents.team.root).glob("codex/*/seated"))) == (name == "codex")


@pytest.mark.long
def test_mail_that_waited_is_shown_by_an_opencode_that_has_no_conversation_yet(agents, model):
    agents.member("bo").close()
    asked = agents.member("ana").ask("bo", "Early bird?")
    model.script("bo", reply(), "I was up early.")
    bo = Agent(agents, "opencode")
    agents.reaches(asked, "answered")
    bo.terminal.wait("I was up early.")


def prompt_until_offered(agent, model, tool):
    """Claude Code and Codex take prompts while an MCP server starts. Only a request shows that they have its tools."""

    def is_offered():
        number = len(model.requests(agent.name)) + 1
        model.script(agent.name, f"Answer {number}.")
        agent.prompt(f"Question {number}?")
        agent.terminal.wait(f"Answer {number}.")
        request = model.wait(agent.name, count=number)
        return request.tool(tool) in request.tools

    until(is_offered, f"the model to be offered {tool}")


@pytest.mark.long_repeats
@pytest.mark.parametrize("name", OTHERS)
def test_an_old_harness_gets_the_tools_and_everyone_is_told_that_it_cannot_be_woken(agents, sandbox, model, name):
    old = shadow(sandbox, name, f'[ "$1" = --version ] && echo 0.1.0 || exec {harness(name)} "$@"')
    bo = Agent(agents, name, env=old, start=False)
    bo.start(*["--no-daemon", "-m", "scripted"] * (name == "codex"), on_mcp=True)
    until(lambda: f"{name} 0.1.0 is older than" in bo.terminal.raw_log.read_text(errors="replace"), "the warning")
    prompt_until_offered(bo, model, "team_wait")
    hold = Gate(call("team_wait"))
    model.script("bo", hold, call("team_reply", body="yes"), DONE)
    bo.prompt("Check the mail.")
    hold.wait()
    assert "bo cannot be woken" in sandbox.run(["team", "ask", "bo", "Anybody there?"]).stdout
    hold.release()
    agents.reaches(agents.team.history()[0], "answered")
    assert "Anybody there?" in model.wait("bo", "Anybody there?").last_result


@pytest.mark.long
def test_a_codex_whose_name_was_taken_over_can_no_longer_speak_for_it(agents, sandbox, model):
    old = Agent(agents, "codex", args=["-c", 'model="scripted"'])
    agents.member("ana")
    new = Agent(agents, "pi-headless")
    until(lambda: "was taken over" in old.output(), "the old holder to be told")
    model.script("bo", call("team_send", to="ana", kind="note", body="From a ghost."), "I could not.")
    old.prompt("Write to ana.")
    request = model.wait("bo", "no longer on the team")
    assert (request.model, agents.team.history()) == ("scripted", [])
    agents.team.remove("bo")
    until(lambda: not alive(new.process), "a worker with no seat to stop")


@pytest.mark.long_repeats
@pytest.mark.parametrize(
    ("route", "persona", "args", "wanted"),
    [
        ("claude", "claude-opus-5-6", ["--model", "claude-haiku-4-5"], "claude-haiku-4-5"),
        ("codex", "other", ["-m", "scripted"], "scripted"),
        ("gemini-headless", "gemini-2.5-pro", [], "gemini-2.5-pro"),
    ],
)
def test_a_run_that_mail_starts_uses_the_chosen_model(agents, sandbox, model, route, persona, args, wanted):
    (sandbox.folder("bo") / "persona.yaml").write_text(f"model: {persona}\n")
    Agent(agents, route, args=args)
    model.script("bo", "Noted.")
    agents.member("ana").tell("bo", "We will use tabs.", "decision")
    request = model.wait("bo")
    assert wanted in request.model + request.path


def test_any_agent_that_speaks_the_protocol_can_be_a_worker_and_stops_when_it_is_removed(agents, sandbox, model):
    env = harnesses.gemini(sandbox, model, "bo", sandbox.folder("bo"))
    harnesses.trust_in_gemini(sandbox, sandbox.folder("bo"))
    argv = ["team", "run", "acp", "--headless", "--team", "local", "--", "gemini", "--acp"]
    worker = sandbox.spawn(argv, cwd=sandbox.root / "bo", env=env)
    agents.event("online", "bo")  # named after its folder
    model.script("bo", reply("here"))
    model.always("bo", "Goodbye.")
    ana = agents.member("ana")
    assert ana.wait(ana.ask("bo", "Are you there?").id, 60).body == "here"
    agents.becomes("bo", "idle")
    agents.team.remove("bo")
    assert worker.wait(60) == 0
    assert [it.name for it in agents.team.roster()] == ["ana"]


@pytest.mark.parametrize("route", ["pi-headless", "gemini-headless"])
def test_a_worker_that_is_killed_outright_takes_its_agent_with_it(agents, model, route):
    bo, hold = Agent(agents, route), Gate()
    model.script("bo", hold)
    agents.member("ana").ask("bo", "Think hard.")
    hold.wait()
    family = bo.process.children(recursive=True)
    bo.process.kill()
    until(lambda: not any(map(alive, family)), lambda: f"{[command_of(it) for it in family if alive(it)]} to end")
    assert agents.team.profile("bo").status == "offline"


@pytest.mark.long_repeats
@pytest.mark.parametrize("route", HEADLESS)
def test_a_worker_that_is_killed_outright_ends_the_shell_command_that_it_was_running(agents, model, route):
    bo = Agent(agents, route)
    (bo.folder / "long.sh").write_text("sleep 600 & wait")
    model.script("bo", bo.shell("sh long.sh"))
    model.always("bo", "Done.")
    agents.member("ana").ask("bo", "Run it.")

    def family_once_it_sleeps():
        family = bo.process.children(recursive=True)
        return ["sleep", "600"] in map(command_of, family) and family

    family = until(family_once_it_sleeps, "the command to start")
    bo.process.kill()
    until(lambda: not any(map(alive, family)), lambda: f"{[command_of(it) for it in family if alive(it)]} to end")


@pytest.mark.long_repeats
@pytest.mark.parametrize("is_busy", [False, True], ids=["idle", "in a run"])
def test_ctrl_c_stops_a_worker_on_acp_with_no_traceback_and_is_no_crash(agents, model, is_busy):
    bo = Agent(agents, "gemini-headless")
    joined = agents.event("online", "bo")
    if is_busy:
        thinking = Gate()
        model.script("bo", thinking)
        agents.member("ana").ask("bo", "Think hard.")
        thinking.wait()
    family = bo.process.children(recursive=True)
    bo.process.send_signal(signal.SIGINT)  # the agent has a session of its own, so a terminal signals only the host
    assert bo.process.wait(60) == 0
    assert "Traceback" not in bo.output()
    assert agents.event("offline", "bo", after=joined.number).detail == "stopped"
    until(lambda: not any(map(alive, family)), "the agent to end")


def test_ctrl_c_stops_a_worker_on_acp_that_is_still_loading_with_no_traceback(sandbox):
    """The import of the protocol's library is held up until the signal comes."""
    loading = sandbox.root / "loading"
    os.mkfifo(loading)
    (sandbox.folder("site") / "acp.py").write_text(f"open({str(loading)!r}).read()")
    argv = ["team", "run", "acp", "--headless", "--", "cat"]
    worker = sandbox.spawn(
        argv,
        env={"PYTHONPATH": str(sandbox.root / "site")},
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # tests in a background job would ignore it
    )
    with loading.open("w"):
        worker.send_signal(signal.SIGINT)
        assert worker.communicate(timeout=60) == (None, b"")
    assert worker.returncode == -signal.SIGINT


def test_a_codex_that_is_killed_together_with_its_host_leaves_no_server(agents):
    bo = Agent(agents, "codex")
    descendants = bo.process.children(recursive=True)
    commands = {process: command_of(process) for process in descendants}
    servers = [process for process, words in commands.items() if "app-server" in words]
    hosts = [process for process, words in commands.items() if "teammates.harnesses.codex.host" in words]
    screens = [process for process, words in commands.items() if "--remote" in words]
    assert servers
    for process in (*hosts, bo.process, *screens):  # the shell that would restart the host comes first
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()
    until(lambda: not any(map(alive, servers)), "the server to end")


@pytest.mark.long
def test_a_logged_out_worker_says_so(sandbox):
    done = sandbox.run(["team", "run", "gemini", "--headless"], cwd=sandbox.folder("bo"))
    assert done.returncode == 1
    assert "gemini would not start" in done.stderr
    assert "log in" in done.stderr
    assert sandbox.team("roster") == []


def test_a_headless_pi_that_ends_before_it_has_joined_leaves_no_member(sandbox):
    broken = shadow(sandbox, "pi", '[ "$1" = --version ] && echo 9.0.0')
    assert sandbox.run(["team", "run", "pi", "--headless"], env=broken).returncode == 1
    assert sandbox.team("roster") == []


def test_a_logged_out_claude_code_is_paused_and_the_roster_says_why(agents, model):
    Agent(agents, "claude", env={"ANTHROPIC_AUTH_TOKEN": ""})
    asked = agents.member("ana").ask("bo", "Anybody there?")
    assert "/login" in agents.becomes("bo", "blocked").why
    assert (agents.state(asked), model.log) == ("queued", [])


@pytest.mark.parametrize(
    ("words", "status", "said"),
    [
        (["claude"], 1, "claude is not installed, or not on the PATH. Run: npm install"),
        (["cloud"], 2, "There are: acp, claude, codebuddy, codex, copilot, gemini, kimi, opencode, pi, qwen, vibe."),
        (["../pi"], 2, "is not a harness"),
        (["tester.md"], 3, "Cannot read tester.md"),
        (["gemini"], 2, "only with --headless"),
        (["acp", "--headless"], 2, "-- COMMAND"),
        (["acp", "--headless", "--", "nothing-here"], 1, "nothing-here is not installed"),
    ],
)
def test_what_cannot_be_started_is_named_with_the_fix_and_changes_nothing(sandbox, words, status, said):
    done = sandbox.run([sys.executable, "-m", "teammates", "run", *words], env={"PATH": str(sandbox.folder("empty"))})
    assert (done.returncode, said in done.stderr) == (status, True), done.stderr
    assert not sandbox.team_home.exists()


def test_a_broken_harness_persona_or_name_is_refused_before_anything_starts(sandbox):
    def refusal(*words, env=None):
        return sandbox.team("run", "claude", *words, status=1 if env and "PATH" in env else 3, env=env)["error"][
            "message"
        ]

    assert "cannot load" in refusal(env=shadow(sandbox, "claude", "echo cannot load >&2; exit 1"))
    assert "started by bo" in refusal(env={"TEAM_NAME": "bo", "TEAM_INSIDE": "bo"})
    assert "a person's name" in refusal("--as", "human")
    (sandbox.root / "persona.yaml").write_text("name: bo\nlabels: [qa\n")
    assert "persona.yaml, line" in refusal()
