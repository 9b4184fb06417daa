"""OpenCode as people really set it up."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from demo import harnesses
from demo.model import DONE, Gate, call, error
from demo.sandbox import command_of, harness, until
from hosts.test_agent_files import FILES, with_file
from rig.agents import PROMPTS, Agent, reply
from rig.tmux import Terminal
from teammates.harnesses.entry import Assignment, Persona
from teammates.harnesses.opencode import probes, start
from teammates.protocol.errors import Refused

CONFIG = "OPENCODE_CONFIG_CONTENT"
CHECKER = "---\ndescription: Checks\nmode: primary\npermission:\n  '*': deny\n  read: allow\n---\nYou check code.\n"


def launch(home, *args, persona=None):
    assignment = Assignment(str(home), "local", "bo", str(home), "opencode", [])
    return start.with_plugin(assignment, persona or Persona(), list(args))


def deny_everything(sandbox):
    """The variables with which OpenCode has an administrator's settings."""
    (sandbox.folder("managed") / "opencode.json").write_text(json.dumps({"permission": {"*": "deny", "read": "allow"}}))
    return {"OPENCODE_TEST_MANAGED_CONFIG_DIR": str(sandbox.root / "managed")}


def refusal_of_headless(agents, bo, *options):
    argv = ["team", "run", "opencode", "--headless", "--team", agents.name, *options]
    done = agents.sandbox.run(argv, cwd=bo.folder, env=bo.env)
    assert (done.returncode > 0, [member for member in agents.team.roster() if not member.human]) == (True, [])
    assert not list(agents.sandbox.home.glob(".local/state/opencode/locks/*"))
    return done.stderr


def test_the_user_s_own_settings_may_have_comments_and_trailing_commas(tmp_path, monkeypatch):
    monkeypatch.setenv(CONFIG, '{ // "mine"\n "plugin": ["file:///*a*/,].js", /* é */ ], "username": "\\" // é", }')
    text = launch(tmp_path).env[CONFIG]
    config = json.loads(text)
    assert (config["plugin"][0], len(config["plugin"]), config["username"]) == ("file:///*a*/,].js", 2, '" // é')
    assert "é" in text


@pytest.mark.parametrize(
    ("env", "args", "cause"),
    [
        ({CONFIG: '{"model": }'}, [], "is not JSON"),
        ({CONFIG: "[]"}, [], "must be a JSON object"),
        ({CONFIG: '{"plugin": "mine"}'}, [], "wrong type"),
        ({"OPENCODE_PURE": "true"}, [], "loads no plugin"),
        ({}, ["--pure"], "loads no plugin"),
    ],
)
def test_it_is_not_started_where_the_plugin_could_not_load(tmp_path, monkeypatch, env, args, cause):
    for name, value in env.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(Refused, match=cause):
        launch(tmp_path, *args)


def test_an_old_one_is_given_the_brief_in_a_file(agents, sandbox, capsys):
    agents.member("bo").close()
    assignment = Assignment(str(sandbox.team_home), agents.name, "bo", str(sandbox.root), "opencode", [])
    [path] = json.loads(start.with_mcp(assignment, Persona(system_prompt="Be fussy."), []).env[CONFIG])["instructions"]
    assert [text in Path(path).read_text() for text in ("You are bo on local", "team_wait", "Be fussy.")] == [True] * 3
    assert "claims" in capsys.readouterr().err


@pytest.mark.long
def test_an_agent_that_hides_the_tools_is_blocked_until_its_human_prompts_another(agents, sandbox, model):
    (sandbox.folder("bo/.opencode/agent") / "checker.md").write_text(CHECKER)
    agents.member("bo").close()
    asked = agents.member("ana").ask("bo", "Check the parser.", "review")
    bo = Agent(agents, "opencode", args=["--agent", "checker"])
    assert '"checker" hide the team_* tools' in agents.becomes("bo", "blocked").why
    bo.terminal.wait("The team's mail waits")
    assert (agents.state(asked), model.requests("bo")) == ("queued", [])
    model.script("bo", "Hello.", reply(), DONE)
    bo.terminal.press("Tab")
    bo.terminal.wait("Plan ·")
    bo.prompt("Hello?")
    agents.reaches(asked, "answered")


@pytest.mark.long
def test_an_administrator_s_denial_is_not_overridden(agents, sandbox):
    Agent(agents, "opencode", env=deny_everything(sandbox))
    assert '"build" hide the team_* tools' in agents.becomes("bo", "blocked").why


@pytest.mark.long
def test_nor_is_it_for_a_member_from_an_agent_file(agents, sandbox):
    bo = with_file(agents, "opencode", env=deny_everything(sandbox))
    refusal = refusal_of_headless(agents, bo, "--persona", sandbox.home / FILES["opencode"][0])
    assert "in OpenCode's settings hide the team's tools" in refusal
    bo.start()
    assert "in OpenCode's settings hide the team_* tools" in agents.becomes("bo", "blocked").why


@pytest.mark.long
def test_no_other_model_takes_the_place_of_the_persona_s_until_its_human_prompts_one(agents, sandbox, model):
    (sandbox.folder("bo") / "persona.yaml").write_text("provider: nowhere\nmodel: big\n")
    bo = Agent(agents, "opencode", start=False)
    assert "nowhere/big, which OpenCode does not know" in refusal_of_headless(agents, bo)
    agents.member("bo").close()
    asked = agents.member("ana").ask("bo", "Are you there?")
    bo.env[CONFIG] = '{"enabled_providers": ["mock"]}'  # so that the screen falls back on the scripted model
    bo.start()
    assert '"nowhere/big", which OpenCode does not know' in agents.becomes("bo", "blocked").why
    bo.terminal.wait("The team's mail waits")
    assert (agents.state(asked), model.requests("bo")) == ("queued", [])
    model.script("bo", "Hello.", reply(), DONE)
    bo.prompt("Hello?")
    agents.reaches(asked, "answered")


def test_a_provider_with_no_model_is_said_not_to_apply(tmp_path, capsys):
    launch(tmp_path, persona=Persona(provider="mine"))
    assert "provider is not applied" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("everyone", "agent", "is_hidden"),
    [
        (None, None, False),
        ({"*": "deny", "read": "allow"}, None, True),
        ({"*": "deny", "team_*": "allow"}, {"bash": "deny"}, False),
        ({"team_*": "allow"}, {"*": {"*": "deny"}}, True),
        ({"*": {"*": "deny", "src/*": "allow"}}, None, False),
    ],
)
def test_the_last_rule_for_the_tools_decides(everyone, agent, is_hidden):
    assert probes.hides_tools(everyone, agent) == is_hidden


@pytest.mark.long
def test_a_headless_one_whose_agent_hides_the_tools_is_not_started(agents, sandbox):
    (sandbox.folder("bo/.opencode/agent") / "checker.md").write_text(CHECKER)
    bo = Agent(agents, "opencode", env={CONFIG: '{"default_agent": "checker"}'}, start=False)
    assert "agent checker hide the team's tools" in refusal_of_headless(agents, bo)


@pytest.mark.long
def test_its_retries_are_shown_and_a_run_that_mail_started_does_not_retry_for_long(agents, model):
    model.always("bo", error(429, "Slow down"))
    Agent(agents, "opencode")
    asked = agents.member("ana").ask("bo", "Are you there?")
    until(lambda: agents.team.profile("bo").doing == "retrying its model call: Slow down", "the retry to be shown")
    assert agents.becomes("bo", "blocked").why == "paused after a model error: Slow down"
    model.script("bo", reply(), DONE)
    agents.reaches(asked, "answered")
    assert "attempt=" not in model.wait("bo", lambda request: request.last_result).text


# Each plays an OpenCode whose interface for plugins has changed, since there is no such release to run.
CHANGES = {
    "it was never called": "",
    "TypeError": "await Team({ client: {} });",
    "it has not taken the tools": "await Team({ client: { tool: { ids: async () => ({ data: ['read'] }) } } });",
    "it leaves the brief out": """
        const agents = async () => ({ data: [{ name: "build", permission: [] }] });
        const tool = { ids: async () => ({ data: ["team_reply"] }) };
        const hooks = await Team({ client: { tool, app: { agents }, session: { get: async () => ({}) } } });
        await hooks["chat.message"]({ sessionID: "s" }, { message: { agent: "build" }, parts: [{ text: "Hello" }] });
        await hooks["chat.params"]({ sessionID: "s", agent: "build" });
    """,
}
OPENCODE = """
const wait = setTimeout;
globalThis.setTimeout = (action, ms) => wait(action, ms === 20_000 ? 0 : ms);
const {{ Team }} = await import(JSON.parse(process.env.OPENCODE_CONFIG_CONTENT).plugin[0]);
{script}
process.stdin.resume();
"""


@pytest.mark.parametrize("cause", CHANGES)
def test_a_changed_interface_blocks_the_member_and_is_named(agents, sandbox, cause):
    agents.member("bo").close()
    script = sandbox.root / "opencode.mjs"
    script.write_text(OPENCODE.format(script=CHANGES[cause]))
    sandbox.spawn([harness("node"), script], env=launch(sandbox.team_home).env, stdin=subprocess.PIPE)
    assert f"does not fit this OpenCode ({cause}" in agents.becomes("bo", "blocked").why


@pytest.mark.parametrize("name", ["opencode", "pi"])
def test_removing_the_set_up_leaves_no_trace(sandbox, name):
    before = sorted(sandbox.home.rglob("*"))
    assert os.path.isfile(sandbox.team("setup", name)["path"])
    sandbox.team("setup", name, "--remove")
    assert sorted(sandbox.home.rglob("*")) == before


@pytest.mark.long
def test_after_the_set_up_one_that_was_started_plainly_joins_and_is_woken(agents, sandbox, model):
    def offered(request):
        return {name for name in request.tools if name.startswith("team_")}

    ana, folder = agents.member("ana"), sandbox.folder("bo")
    sandbox.team("setup", "opencode")
    env = harnesses.opencode(sandbox, model, "bo", folder) | {"TEAM_TOKEN": "secret", "TEAM_URL": "nats://bo:secret@"}
    terminal = Terminal(sandbox, ["opencode"], cwd=folder, env=env)
    terminal.wait(PROMPTS["opencode"])
    hold = Gate(call("team_join", team=agents.name, name="bo"))
    model.script("bo", hold, "I have joined.")
    terminal.paste("Join them.")
    terminal.wait("Join them.")
    terminal.press("Enter")
    outside = hold.wait()
    assert (offered(outside), "team_" in outside.system) == ({"team_join"}, False)
    assert not [child for child in terminal.process.children(True) if "teammates" in " ".join(command_of(child))]
    hold.release()
    terminal.wait("I have joined.")

    look = call("bash", command="echo $TEAM_NAME$TEAM_TOKEN$TEAM_URL", description="Look")
    model.script("bo", look, reply(), call("team_leave"), "Bye.")
    agents.reaches(ana.ask("bo", "Are you there?"), "answered")
    terminal.wait("Bye.")
    _, joined, woken, looked, _, left = model.requests("bo")
    assert offered(joined) == offered(woken) >= {"team_send", "team_reply", "team_claim"}
    assert not offered(woken) & {"team_join", "team_land"}
    assert ("You are bo on local" in woken.system, looked.last_result.strip()) == (True, "bo")
    assert (offered(left), "You are bo" in left.system) == ({"team_join"}, False)


# With it, the host hears of an aborted command's result just after the end of its run, as happens now and then anyway.
LATE_RESULT = """
import { readFileSync } from "node:fs";
export const Late = async () => {
  const { promise, resolve } = Promise.withResolvers();
  let isArmed = true;
  return {
    async event({ event }) {
      if (event.type !== "session.idle" || !isArmed) return;
      isArmed = false;
      const host = Number(readFileSync("host.pid", "utf8"));
      process.kill(host, "SIGSTOP");
      setTimeout(resolve, 20);
      setTimeout(() => process.kill(host, "SIGCONT"), 300);
    },
    "tool.execute.after": () => promise,
  };
};
"""


@pytest.mark.long
def test_a_command_that_outlasts_its_canceled_run_takes_no_mail(agents, sandbox, model):
    ana, bo = agents.member("ana"), Agent(agents, "opencode", start=False)
    (sandbox.root / "late.js").write_text(LATE_RESULT)
    bo.env[CONFIG] = json.dumps({"plugin": [(sandbox.root / "late.js").as_uri()]})
    bo.start()
    [host] = [it for it in bo.process.children(True) if "teammates.host.plugin" in command_of(it)]
    (bo.folder / "host.pid").write_text(str(host.pid))
    (bo.folder / "long.sh").write_text("touch began; sleep 60")
    model.script("bo", bo.shell("sh long.sh"), "I have stopped.")
    task = ana.ask("bo", "Build it.", "task")
    until((bo.folder / "began").exists, "the command to begin")
    ana.cancel(task.id, "plans have changed")
    assert model.wait("bo", count=2).text.count("plans have changed") == 1
    agents.becomes("bo", "idle")
