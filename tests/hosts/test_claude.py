"""Claude Code as people really set it up. `test_claude_ways.py` runs the conformance suite on such set-ups."""

import json
import os
import sys

import psutil
import pytest

from demo.model import Gate, call, error, say
from demo.sandbox import alive, until
from demo.script import WAIT_SECONDS
from rig import claude
from rig.agents import Agent, question_to_human, reply
from rig.person import typed

LONG = pytest.mark.long
NO_HARNESSES = {"PATH": f"{os.path.dirname(sys.executable)}:/usr/bin:/bin"}  # the doctor would start each


def managed(agents, route="claude", *args, policy=claude.ANY_POLICY):
    bo = Agent(agents, route, start=False)
    bo.wrapper = claude.with_policy(agents.sandbox, policy)
    bo.start(*args)
    return bo


def answers(agents, *last_words):
    """Have bo answer a question. Returns the first model call for it."""
    ana, before = agents.member("ana"), len(agents.model.requests("bo"))
    body = "All 12 tests pass on main."
    agents.model.script("bo", reply(body), *last_words)
    assert ana.wait(ana.ask("bo", "Do the tests pass?").id, WAIT_SECONDS).body == body
    agents.model.wait("bo", count=before + 1 + len(last_words))
    agents.becomes("bo", "idle")
    return agents.model.requests("bo")[before]


# Under the guard that comes with managed settings


def test_under_a_policy_it_has_its_brief_replies_and_pauses_at_a_provider_s_error(agents, model):
    managed(agents, "claude-headless")
    assert "You are bo on local" in answers(agents).system
    model.script("bo", error(429, "slow down"))
    asked = agents.member("cy").ask("bo", "Again?")
    assert "slow down" in agents.becomes("bo", "blocked").why
    assert agents.team.show(asked.id).receipts["bo"][:3] == ("queued", 1, 1)


@LONG
def test_under_a_policy_words_that_repeat_a_refused_call_hang_nothing(agents, model):
    bo = managed(agents, "claude-headless")
    said = "I may not run touch refused here."
    model.script("bo", bo.shell("touch refused"), reply(said), say(said) + call("team_reply", body="I was refused."))
    ana = agents.member("ana")
    asked = ana.ask("bo", "Make a file.")
    typed(agents.sandbox, "reply", question_to_human(agents).id, "no")
    assert ana.wait(asked.id, WAIT_SECONDS).body == "I was refused."
    assert "reword it" in model.wait("bo", count=3).last_result
    agents.becomes("bo", "idle")


@LONG
@pytest.mark.parametrize("ends", ["between runs", "during a run"])
def test_under_a_policy_a_task_stays_open_for_as_long_as_its_job_runs(agents, model, ends):
    bo, ana = managed(agents), agents.member("ana")
    os.mkfifo(bo.folder / "result")
    (bo.folder / "suite.sh").write_text("cat result")
    hold = Gate(call("team_roster"))
    model.script("bo", call("Bash", command="sh suite.sh", run_in_background=True))
    model.script("bo", "I am waiting." if ends == "between runs" else hold)
    model.always("bo", "That is all.")
    task = ana.ask("bo", "Run the tests.", "task")
    model.wait("bo", count=2)
    if ends == "between runs":
        agents.becomes("bo", "waiting")
        assert (agents.state(task), len(model.requests("bo"))) == ("seen", 2)
    (bo.folder / "result").write_text("all passed")
    bo.terminal.wait_gone("1 shell")
    hold.release()
    model.wait("bo", lambda request: "<status>completed" in request.system + request.text)
    asked = ana.ask("bo", "Is it over?")
    agents.reaches(asked, "unanswered")  # which takes a reminder, and none comes while a job is thought to run


# The brief


def test_a_resumed_conversation_with_an_agent_file_gets_the_brief_the_persona_and_the_tools(agents):
    bo = Agent(agents, "claude-headless", start=False)
    (bo.folder / "persona.yaml").write_text("systemPrompt: Leave the billing folder alone.\n")
    resume = claude.begin_conversation(bo)
    bo.start(*resume, *claude.add_agent_file(bo.folder, "Read, mcp__team"), "--append-system-prompt", "Be terse.")
    request = answers(agents)
    assert "Mind the walnut." in request.text
    for text in ("You check code.", "Be terse.", "You are bo on local", "Leave the billing folder alone."):
        assert text in request.system


@LONG
@pytest.mark.parametrize(
    "words", [["--system-prompt", "You check code."], ["--permission-mode", "plan"], ["--permission-mode", "dontAsk"]]
)
def test_it_has_its_brief_and_replies_with_a_prompt_or_a_mode_of_the_user_s(agents, words):
    (agents.sandbox.folder("bo") / "persona.yaml").write_text("systemPrompt: Leave the billing folder alone.\n")
    Agent(agents, "claude", args=words)
    system = (answers(agents, "Done.") if "plan" in words else answers(agents)).system  # docs/claude.md says why
    assert ("You are bo on local" in system, "Leave the billing folder alone." in system) == (True, True)


# It is never idle and deaf


def with_tool_list(bo):
    return claude.add_agent_file(bo.folder, "Read, Bash")


def with_deny_rule(bo):
    return ["--disallowedTools=mcp__team"]


def with_server_named_team(bo):
    server = {"command": "team", "args": ["mcp", "--team", "other", "--as", "editor"]}
    return [f"--mcp-config={json.dumps({'mcpServers': {'team': server}})}"]


def with_hooks_off(bo):
    claude.add_settings(bo.agents.sandbox, disableAllHooks=True)
    return []


def under(policy):
    def prepare(bo):
        bo.wrapper = claude.with_policy(bo.agents.sandbox, policy)
        return []

    return prepare


ONLY_THEIR_MODS = {"pluginConfigs": {"cc-plugin-sec-default@builtin": {"options": {"allowManagedModsOnly": True}}}}
DEAF = {
    "Add mcp__team": with_tool_list,
    "disableAllHooks": with_hooks_off,
    "deny rule": with_deny_rule,
    "named `team`": with_server_named_team,
    "allowedMcpServers": under({"allowedMcpServers": []}),
    "allowManagedModsOnly": under(ONLY_THEIR_MODS),
    "deniedMcpServers": under({"deniedMcpServers": [{"serverName": "team"}]}),
    "--bare": lambda _: ["--bare"],
}


@pytest.mark.long_repeats
@pytest.mark.parametrize("cause", [*list(DEAF)[:2], *(pytest.param(it, marks=LONG) for it in list(DEAF)[2:])])
def test_without_its_tools_it_is_blocked_and_says_why(agents, model, cause):
    bo = Agent(agents, "claude", start=False)
    bo.start(*DEAF[cause](bo))
    assert cause in agents.becomes("bo", "blocked").why
    bo.terminal.wait("bo gets no mail")
    for view in ("roster", "doctor"):
        said = agents.sandbox.run(["team", view, "--team", agents.name], env=NO_HARNESSES).stdout
        assert cause in " ".join(said.split())
    asked = agents.member("ana").ask("bo", "Are you there?")
    bo.quit()
    until(lambda: agents.team.profile("bo").status == "offline", "bo to be offline")
    assert (agents.state(asked), model.requests("bo")) == ("queued", [])


@LONG
@pytest.mark.parametrize(
    ("cause", "options"), [("Add mcp__team", []), ("deny rule", ["--headless"]), ("disableAllHooks", [])]
)
def test_up_says_why_it_is_blocked(agents, sandbox, cause, options):
    bo = Agent(agents, "claude", start=False)
    (bo.folder / "persona.yaml").write_text(json.dumps({"harness": "claude", "args": DEAF[cause](bo)}))
    try:
        [member] = sandbox.team("up", bo.folder, "--team", agents.name, *options, env=bo.env)["members"]
    finally:
        sandbox.team("down", "--team", agents.name)
    assert member["advice"].startswith("bo is blocked: ") and cause in member["advice"]


@LONG
def test_where_only_managed_rules_count_each_of_its_tools_is_asked_about(agents, model):
    managed(agents, "claude-headless", policy={"allowManagedPermissionRulesOnly": True})
    model.script("bo", reply())
    asked = agents.member("ana").ask("bo", "Are you there?")
    question = question_to_human(agents)
    assert "team_reply" in question.body
    typed(agents.sandbox, "reply", question.id, "yes")
    agents.reaches(asked, "answered")
    agents.becomes("bo", "idle")


@LONG
def test_it_is_blocked_for_as_long_as_a_new_rule_takes_its_tools_away(agents, model, sandbox):
    def is_denied():
        """Claude Code gives no other sign that it has read its settings again."""
        number = len(model.requests("bo")) + 1
        model.script("bo", f"Answer {number}.")
        bo.prompt(f"Question {number}?")
        bo.terminal.wait(f"Answer {number}.")
        return "taken the team's tools away" in (agents.team.profile("bo").why or "")

    bo = Agent(agents, "claude")
    answers(agents)
    claude.add_settings(sandbox, permissions={"deny": ["mcp__team"]})
    until(is_denied, "the rule to be applied")
    bo.terminal.wait("bo gets no mail")
    claude.add_settings(sandbox, permissions={})
    until(lambda: not is_denied(), "the rule to be dropped")
    answers(agents)


# A cancel


def test_a_cancel_ends_the_command_that_is_under_way(agents, model):
    """Claude Code moves it to the background when its turn is aborted, where its end would wake the model."""
    ana, bo = agents.member("ana"), Agent(agents, "claude")
    (bo.folder / "long.sh").write_text("echo $$ > new; mv new pid; exec sleep 60")
    model.script("bo", bo.shell("sh long.sh"), "I have stopped.", reply())
    task = ana.ask("bo", "Build it.", "task")
    until((bo.folder / "pid").exists, "the command to begin")
    command = psutil.Process(int((bo.folder / "pid").read_text()))
    ana.cancel(task.id, "plans have changed")
    until(lambda: not alive(command), "the command to end")
    model.wait("bo", "plans have changed")
    agents.reaches(ana.ask("bo", "And now?"), "answered")
    agents.becomes("bo", "idle")
    assert len(model.requests("bo")) == 3
