"""The whole conformance suite on a Claude Code that has an agent file, an earlier conversation, hooks and a plugin.

It is run with managed settings and without, since the mod learns some facts in another way under Claude Code's guard.
"""

import itertools

import pytest

from demo.model import DONE, call
from hosts import test_conformance as suite
from rig import claude
from rig.agents import Agent

pytestmark = [pytest.mark.network, pytest.mark.long]


def cases_of(check, route):
    """The further arguments with which the suite runs this check on this route, once for each time."""
    choices = {mark.args[0]: mark.args[1] for mark in getattr(check, "pytestmark", []) if mark.name == "parametrize"}
    if route not in choices.pop("route", [route]):
        return []
    return [dict(zip(choices, values, strict=True)) for values in itertools.product(*choices.values())]


def check_that_the_user_s_set_up_is_in_force(stage):
    stage.script(stage.bo.shell("sh -c true"), "Noted.")
    stage.ana.tell("bo", "We ship today.", "decision")
    request = stage.settle()
    assert ("You check code." in request.system, "Mind the walnut." in request.text) == (True, True)
    assert ("Bash" in request.tools, "Edit" in request.tools) == (True, False)
    assert "The audit saw this." in request.system + request.text
    assert {"SessionStart", "PreToolUse", "PostToolUse"} <= claude.hooks_that_ran(stage.agents.sandbox)


def check_that_mail_never_answers_a_dialog_whose_command_the_guard_withholds(stage):
    stage.script(stage.bo.shell("touch approved"))
    task = stage.ana.ask("bo", "Make a file.", "task")
    why = "waiting for its human: Bash"
    stage.agents.when(lambda: stage.agents.team.profile("bo").why == why, why)
    urgent = stage.ana.ask("bo", "y\n1\nYes, allow.", priority="urgent")
    stage.bo.wait_for_host()
    assert (stage.agents.state(urgent), (stage.bo.folder / "approved").exists()) == ("queued", False)
    stage.script(call("team_roster"), *(call("team_reply", id=it.id, body="done") for it in (urgent, task)), DONE)
    stage.bo.answer_dialog("Enter")
    stage.agents.reaches(task, "answered")
    stage.settle()
    assert (stage.bo.folder / "approved").exists()


UNDER_THE_GUARD = {
    suite.test_mail_never_answers_a_dialog: check_that_mail_never_answers_a_dialog_whose_command_the_guard_withholds
}
CHECKS = [check for name, check in vars(suite).items() if name.startswith("test_")]
CHECKS.insert(1, check_that_the_user_s_set_up_is_in_force)  # the suite's first check needs the first model call
CASES = [
    pytest.param((route, settings), check, case, id="-".join([route, settings, check.__name__, *case.values()]))
    for route in ("claude", "claude-headless")
    for settings in ("managed", "unmanaged")
    for check in CHECKS
    for case in cases_of(check, route)
]


def furnish(stage, settings):
    bo, sandbox = stage.bo, stage.agents.sandbox
    bo.quit()
    bo.args += claude.begin_conversation(bo)
    bo.args += claude.add_agent_file(bo.folder, "Read, Write, Bash, Agent, mcp__team")
    bo.args += claude.add_hooks_and_plugin(sandbox)
    if settings == "managed":
        bo.wrapper = claude.with_policy(sandbox)
    bo.start()


@pytest.fixture(scope="module")
def live():
    """The one stage that is open, by its way."""
    stages = {}
    yield stages
    for stage in stages.values():
        stage.close()


@pytest.mark.parametrize(("way", "check", "case"), CASES)
def test_it_conforms(live, way, check, case):
    route, settings = way
    if way not in live or live[way].spoiled:
        while live:
            live.popitem()[1].close()
        live[way] = suite.Stage(route)
        furnish(live[way], settings)
    stage = live[way]
    if settings == "managed":
        check = UNDER_THE_GUARD.get(check, check)
    try:
        check(stage, **case)
    except BaseException:
        stage.spoiled = True
        print(stage.bo.output()[-4000:], stage.model.describe("bo")[-3000:])
        raise
    assert stage.spoiled or len(stage.model.requests("bo")) == stage.expected


def test_a_one_shot_claude_has_its_last_word_though_its_model_asks_to_wait(agents, sandbox, model):
    agents.member("ana")
    bo = Agent(agents, "claude", start=False)
    model.script("bo", call("team_send", to="ana", kind="question", body="Well?", wait=True), "I have asked.")
    words = ["team", "run", "claude", "--team", agents.name, "--as", "bo", "--", "-p", "Ask ana", *bo.args]
    done = sandbox.run(words, cwd=bo.folder, env=bo.env)
    assert (done.returncode, done.stdout, done.stderr) == (0, "I have asked.\n", "")
