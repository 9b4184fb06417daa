"""The conformance suite on a Pi and an OpenCode that go on with a conversation, among all that their user has added."""

import json

import pytest

from hosts import test_conformance as suite

pytestmark = [pytest.mark.network, pytest.mark.long]

CHECKS = [
    suite.test_an_idle_agent_is_woken_and_knows_who_it_is,
    suite.test_mail_for_a_busy_agent_is_seen_only_once_it_is_in_the_context,
    suite.test_mail_that_comes_during_the_last_words_of_a_run_arrives_once,
    suite.test_a_closing_reply_and_a_wait_cost_only_the_calls_that_the_catalog_says,
    suite.test_an_answer_in_prose_gets_one_reminder,
    suite.test_a_cancel_stops_the_run_and_the_model_is_told,
    suite.test_its_own_attachments_can_be_read_without_a_dialog,
    suite.test_an_edit_of_a_claimed_file_is_stopped_and_a_claim_in_another_worktree_is_a_warning,
    suite.test_a_question_reaches_a_run_of_the_human_s_and_a_task_waits,
    suite.test_esc_loses_nothing_and_holds_mail_until_the_human_types,
    suite.test_mail_never_answers_a_dialog,
]
PI_EXTENSION = """
export default (pi) => {
  const parameters = { type: "object", properties: {} };
  pi.registerTool({ name: "mine", label: "mine", description: "Mine.", parameters, execute: () => ({ content: [] }) });
  pi.on("before_agent_start", (event) => ({ systemPrompt: `${event.systemPrompt}\\nRule of the house.` }));
  pi.on("context", ({ messages }) => ({ messages: [...messages] }));
};
"""
OPENCODE_PLUGIN = """
export const Mine = async () => ({
  tool: { mine: { description: "Mine.", args: {}, execute: async () => "" } },
  "experimental.chat.system.transform": async (_, { system }) => { system[0] += "\\nRule of the house."; },
});
"""
OPENCODE_AGENT = "---\ndescription: Checks\nmode: primary\npermission:\n  webfetch: deny\n---\nYou check code.\n"


def furnish_pi(stage):
    (stage.agents.sandbox.folder("home/.pi/agent/extensions") / "mine.ts").write_text(PI_EXTENSION)
    return []


def furnish_opencode(stage):
    sandbox = stage.agents.sandbox
    (sandbox.folder("home/.config/opencode/plugins") / "mine.js").write_text(OPENCODE_PLUGIN)
    (sandbox.folder("home/.config/opencode/agent") / "checker.md").write_text(OPENCODE_AGENT)
    (sandbox.folder("managed") / "opencode.json").write_text(json.dumps({"permission": {"todowrite": "deny"}}))
    stage.bo.env["OPENCODE_TEST_MANAGED_CONFIG_DIR"] = str(sandbox.root / "managed")
    stage.bo.env["OPENCODE_CONFIG_CONTENT"] = '{"share": "disabled", /* ours */ }'
    return ["--agent", "checker"]


FURNISHERS = {"pi": furnish_pi, "opencode": furnish_opencode}  # each returns the arguments that it needs


@pytest.fixture(scope="module", params=FURNISHERS)
def stage(request):
    with suite.Stage(request.param) as stage:
        stage.script("I will remember.")
        stage.bo.begin_run("The word is tangerine.")
        stage.settle()
        stage.bo.quit()
        stage.agents.sandbox.team("setup", request.param)
        stage.bo.start("--continue", *FURNISHERS[request.param](stage))
        yield stage


def test_the_model_has_what_its_user_gave_it_beside_what_we_give(stage):
    stage.script("Noted.")
    stage.ana.tell("bo", "We ship today.", "decision")
    request = stage.settle()
    assert ("You are bo on local" in request.system, "Rule of the house." in request.system) == (True, True)
    assert "The word is tangerine." in request.text
    assert {"mine", "team_reply", "team_join", "webfetch", "todowrite"} & request.tools.keys() == {"mine", "team_reply"}


@pytest.mark.parametrize("check", CHECKS, ids=lambda check: check.__name__)
def test_it_conforms(stage, check):
    check(stage)
