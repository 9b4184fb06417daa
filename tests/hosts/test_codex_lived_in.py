"""The conformance suite on a Codex that goes on with a conversation, under a policy, among all that its user added."""

import json
import sys

import pytest

from hosts import test_conformance as suite
from hosts import test_lived_in
from hosts.test_codex import add_hook, configure, managed

pytestmark = [pytest.mark.network, pytest.mark.long]

WITH_A_SCREEN = [
    suite.test_a_question_reaches_a_run_of_the_human_s_and_a_task_waits,
    suite.test_esc_loses_nothing_and_holds_mail_until_the_human_types,
    suite.test_mail_never_answers_a_dialog,
]
ANYWHERE = [check for check in test_lived_in.CHECKS if check not in WITH_A_SCREEN]
REQUIREMENTS = f"""
additional_developer_instructions = "Mind the company."
allowed_sandbox_modes = ["read-only", "workspace-write"]
mcp_servers.team.identity.command = "{sys.executable}"
mcp_servers.mine.identity.command = "{sys.executable}"
"""
PROFILE = 'developer_instructions = "Rule of the house."\nmodel_verbosity = "high"'
SERVER = """
from mcp.server.mcpserver import MCPServer
server = MCPServer("mine")
server.add_tool(lambda: "Mine.", name="mine", description="Mine.")
server.run()
"""


@pytest.fixture(scope="module", params=["codex", "codex-headless"])
def stage(request):
    with suite.Stage(request.param) as stage:
        sandbox, bo = stage.agents.sandbox, stage.bo
        bo.quit()
        (sandbox.home / ".codex/house.config.toml").write_text(PROFILE)
        stage.script("I will remember.")
        argv = ["codex", "exec", "--profile=house", "--json", "The word is tangerine."]
        said = sandbox.run(argv, cwd=bo.folder, env=bo.env).stdout
        add_hook(sandbox, bo, f"cat >> {sandbox.root}/patches")
        server = f'command = "{sys.executable}", args = ["-c", {json.dumps(SERVER)}], omit_tools_from = ["deferred"]'
        configure(sandbox, f"mcp_servers.mine = {{ {server}, required = true }}")
        sandbox.team("setup", "codex")
        bo.env |= managed(sandbox, REQUIREMENTS)
        bo.start("resume", json.loads(said.splitlines()[0])["thread_id"], "--profile", "house")
        yield stage


def test_the_model_has_what_its_user_gave_it_beside_what_we_give(stage):
    stage.script(stage.bo.write(stage.bo.folder / "first.py"), "Noted.")
    stage.ana.tell("bo", "We ship today.", "decision")
    request = stage.settle()
    wanted = ["You are bo on local", "Rule of the house.", "Mind the company.", "The word is tangerine."]
    assert [text for text in wanted if text not in request.system + request.text] == []
    assert [request.tool(name) in request.tools for name in ("mine", "team_reply", "team_join")] == [True, True, False]
    assert request.body["text"]["verbosity"] == "high"
    assert "first.py" in (stage.agents.sandbox.root / "patches").read_text()


@pytest.mark.parametrize("check", ANYWHERE, ids=lambda check: check.__name__)
def test_it_conforms(stage, check):
    check(stage)


@pytest.mark.parametrize("stage", ["codex"], indirect=True)
@pytest.mark.parametrize("check", WITH_A_SCREEN, ids=lambda check: check.__name__)
def test_it_conforms_on_its_screen(stage, check):
    check(stage)
