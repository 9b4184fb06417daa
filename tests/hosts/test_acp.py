"""Agents on ACP: each one's way of asking and reporting, and what happens while one has no tools."""

import asyncio
import json
import os
import subprocess
import sys
import tomllib

import pytest
from acp import schema

from demo import harnesses
from demo.model import DONE, Gate, Reply, call, error, say
from demo.sandbox import until
from rig.agents import EVERY_HEADLESS, HEADLESS, ON_ACP, Agent, abilities_of, reply
from teammates import Member, Team, TeamError
from teammates.api.agent import Agent as HostedMember
from teammates.commands.persona import Persona
from teammates.git.differences import is_harness_setting
from teammates.harnesses import catalog
from teammates.harnesses.acp import calls, choices, kimi, reports
from teammates.harnesses.acp.grants import Grants
from teammates.harnesses.acp.quirks import quirks_of
from teammates.harnesses.built_in import HARNESSES
from teammates.harnesses.qwen import start as qwen
from teammates.host.assignment import Assignment
from teammates.host.permissions import Permissions
from teammates.system import process_trees

NEW = [route for route in EVERY_HEADLESS if route not in HEADLESS]
FULL_TOKENS = 990_000
SUMMARY = Reply("<summary><state_snapshot>Nothing much.</state_snapshot></summary>", input_tokens=FULL_TOKENS)


def forms(server, tool):
    """The updates with which each agent comes to ask about a server's tool. The last is the request itself."""
    name = f"mcp__{server}__{tool}"
    return {
        "opencode": [{"title": f"{server}_{tool}", "kind": "other"}],
        "gemini": [{"title": "{}", "kind": "other", "field_meta": {"gemini-cli": {"mcp": {"server_name": server}}}}],
        "kimi": [{"title": name, "kind": "other"}, {"title": name}],
        "qwen": [{"title": "{}", "kind": "other", "field_meta": {"toolName": name}}],
        "copilot": [{"title": f"{server}-{tool}", "kind": "other"}, {"title": tool, "kind": "other"}],
        "vibe": [{"title": tool, "field_meta": {"tool_name": f"mcp_{server}.{tool}"}}, {}],
        "codebuddy": [{"title": name, "kind": "other"}, {"field_meta": {"codebuddy.ai/toolName": name}}],
        "claude": [{"title": f"{server}: {tool}", "field_meta": {"claudeCode": {"mcpServer": {"name": server}}}}],
        "codex": [
            {"raw_input": {"server": server, "tool": tool}, "field_meta": {"is_mcp_tool_call": True}},
            {"kind": "execute", "field_meta": {"other": 1}},
        ],
    }


def merged(updates):
    whole = {"tool_call_id": "1"}
    for update in updates:
        calls.merge(whole, update)
    return whole


@pytest.mark.parametrize("agent", forms("", ""))
@pytest.mark.parametrize("server", ["team", "other", "teams", "my-team", "my_team"])
def test_our_tool_is_known_in_each_agent_s_form_and_no_other_server_s_passes_for_it(agent, server):
    assert calls.is_ours(merged(forms(server, "team_reply")[agent]), ["team_reply"]) == (server == "team")


@pytest.mark.parametrize(
    "updates",
    [
        [{"title": "mcp__team__team_reply", "kind": "execute"}, {"title": "mcp__team__team_reply"}],
        [{"title": "mcp__team__team_reply", "field_meta": {"toolName": "web_fetch"}}],
        [{"title": "team-team_reply", "raw_input": {"description": "team-team_reply"}}, {"title": "team_reply"}],
        [
            {"title": "team-team_reply", "raw_input": {"description": "team-team_reply"}},
            {"title": "team_reply", "raw_input": {}},
        ],
        [{"title": "team_reply", "kind": "other"}],
        [{"kind": "other", "raw_input": {"server": "team", "tool": "team_reply"}}],
        [{"field_meta": {"gemini-cli": "team", "claudeCode": None}}],
        [{}],
    ],
)
def test_what_a_model_can_write_does_not_make_a_call_ours(updates):
    assert not calls.is_ours(merged(updates), ["team_reply"])


def test_the_human_is_shown_a_command_that_came_only_as_the_call_s_content():
    def content(text):
        return [{"type": "content", "content": {"type": "text", "text": text}}]

    start = {"title": "Bash", "kind": "execute", "status": "pending", "content": content('{"command": "rm')}
    rest = {"status": "in_progress", "content": content('{"command": "rm -r build"}')}
    whole = merged([start, rest, {"content": content("Requesting approval")}])
    assert calls.describe_call(whole) == ("a tool of the kind execute", "rm -r build")


def test_a_worker_may_read_its_own_attachments_and_nothing_beside_them(tmp_path):
    assignment = Assignment(str(tmp_path), "t", "bo", str(tmp_path), "acp", [])
    grants = Grants(assignment, Permissions(assignment), [])
    own = assignment.attachments_folder

    def may_read(path):
        return grants.cover({"kind": "read", "raw_input": {"path": path}})

    assert [may_read(path) for path in (f"{own}/a", f"{own}/../../team.db", f"{own}-tools/a")] == [True, False, False]


def quirks(agent):
    return quirks_of(schema.InitializeResponse(protocol_version=1, agent_info={"name": agent, "version": "1"}))


def result(**fields):
    return {"result": {"stopReason": "end_turn", **fields}}


def update(**fields):
    return {"params": {"update": fields}}


@pytest.mark.parametrize(
    ("agent", "messages", "spent"),
    [
        ("any", [result(_meta={"quota": {"token_count": {"input_tokens": 7, "output_tokens": 3}}})] * 2, [10, 10]),
        ("any", [result(usage={"totalTokens": 10}), result(usage={"inputTokens": 20, "outputTokens": 5})], [10, 25]),
        ("Copilot", [result(usage={"totalTokens": total}) for total in (10, 25, 25, 4)], [10, 15, None, 4]),
        ("any", [update(_meta={"usage": {"totalTokens": 10}}), result(usage={"totalTokens": 10})], [10, None]),
        ("any", [result(usage={"totalTokens": "9"}), result(usage=[]), {"result": None}, update(used=9)], [None] * 4),
    ],
)
def test_tokens_are_counted_once_in_each_form(agent, messages, spent):
    meter = reports.Meter(quirks(agent))
    assert [meter.read(message)[0] for message in messages] == spent


def test_a_cost_is_a_running_total():
    meter = reports.Meter(quirks("any"))
    assert [meter.read(update(cost={"amount": amount}))[1] for amount in (0.5, 0.5, 2)] == [0.5, None, 1.5]


def test_only_an_agent_that_is_known_to_do_so_is_taken_to_report_an_error_as_prose():
    copilot, other = (reports.Trouble(quirks(agent)) for agent in ("Copilot", "any"))
    assert (copilot.take_remark("I got Error: HTTP 401"), copilot.error) == (False, None)
    assert (copilot.take_remark("Error: HTTP 401"), copilot.error) == (True, ("HTTP 401", "login"))
    assert (other.take_remark("Error: HTTP 401"), other.error) == (False, None)


def test_a_run_of_kimi_code_s_has_failed_if_it_ends_while_the_model_is_due():
    trouble = reports.Trouble(quirks("Kimi Code CLI"))
    assert trouble.error[1] == "outage"
    assert (trouble.take_remark("Compacting conversation context…"), trouble.error[1]) == (True, "overflow")
    assert (trouble.take_remark("Compaction completed.\n- Messages"), trouble.error[1]) == (True, "outage")
    trouble.note_answer()
    assert trouble.error is None


GUESS, FULL = ("No answer.", "outage"), ("It is full.", "overflow")


def provider_error(status, text):
    return {"code": "provider.api_error", "message": text, "details": {"statusCode": status}}


@pytest.mark.parametrize(
    ("guess", "ending", "found"),
    [
        (GUESS, {"time": 5000, "error": provider_error(402, "Pay.")}, ("Pay.", "credit")),
        (GUESS, {"time": 5000, "error": provider_error(400, "Bad.")}, ("Bad.", "other")),
        (GUESS, {"time": 5000, "error": {"code": "model.not_found", "message": "No."}}, ("No.", "model")),
        (FULL, {"time": 5000, "error": provider_error(402, "Pay.")}, ("Pay.", "credit")),
        (FULL, {"time": 5000, "error": provider_error(400, "Bad.")}, FULL),
        (GUESS, {"time": 4999, "error": provider_error(402, "An earlier run's.")}, GUESS),
        (GUESS, {"time": 5000}, GUESS),
        (GUESS, {"time": 5000, "error": "in another form"}, GUESS),
        (GUESS, None, GUESS),
    ],
)
def test_kimi_code_s_error_is_read_from_its_record_if_that_has_it(tmp_path, monkeypatch, guess, ending, found):
    monkeypatch.setenv("KIMI_CODE_HOME", str(tmp_path))
    monkeypatch.setattr(kimi, "_LOOK_SECONDS", 0)
    if ending:
        record = tmp_path / "sessions/wd/s1/agents/main/wire.jsonl"
        record.parent.mkdir(parents=True)
        record.write_text(json.dumps({"type": "turn.ended", **ending}, separators=(",", ":")) + "\n{}\n")
    assert asyncio.run(kimi.explain(guess, "s1", began_at=5)) == found


def test_a_persona_s_model_that_a_session_does_not_offer_is_refused():
    models = [{"value": "lab/m2", "name": "m2"}]
    fields = {
        "type": "select",
        "id": "llm",
        "name": "Model",
        "category": "model",
        "currentValue": "",
        "options": models,
    }
    options = [schema.SessionConfigOptionSelect.model_validate(fields)]
    for model in ("m2", "lab/m2"):
        assert list(choices.changes(options, quirks("any"), model)) == [("llm", "lab/m2")]
    with pytest.raises(TeamError, match="m3 is not among its harness's: m2"):
        list(choices.changes(options, quirks("any"), "m3"))


@pytest.mark.parametrize("entry", [it for it in HARNESSES if it.program], ids=lambda it: it.name)
def test_the_guard_warns_of_each_cap_that_the_catalog_says_cannot_hold_a_harness(tmp_path, entry):
    with Team("t", str(tmp_path / "home"), create=True) as team:
        options = {"session": "1", "about": None, "labels": None, "when_busy": None}
        HostedMember("bo", team, str(tmp_path)).take_seat(
            entry.name, wakes=True, takeover=False, numbered=False, **options
        )
        is_held = [not team.budget(**cap)["warnings"] for cap in ({"cost": 5}, {"tokens": 500})]
    assert is_held == [entry.abilities.reports_cost, entry.abilities.reports_tokens]


@pytest.mark.parametrize("name", [f"{it.name}-headless" for it in HARNESSES if not it.interactive])
def test_a_worker_is_not_started_with_a_screen(name):
    with pytest.raises(TeamError, match="only with --headless"):
        catalog.start_of(name.removesuffix("-headless"), headless=False)


@pytest.mark.parametrize("folder", [".qwen", ".kimi-code", ".vibe", ".codebuddy", ".github/hooks", ".github/copilot"])
def test_each_worker_s_settings_land_only_with_approval(folder):
    assert (is_harness_setting(f"{folder}/a.json"), is_harness_setting(f"{folder}s/a.json")) == (True, False)


def test_our_defaults_for_qwen_code_never_take_the_place_of_an_administrator_s(tmp_path, monkeypatch):
    assignment = Assignment(str(tmp_path), "t", "bo", str(tmp_path), "qwen", [])
    monkeypatch.setenv("QWEN_CODE_SYSTEM_SETTINGS_PATH", str(tmp_path / "settings.json"))
    assert list(qwen.headless(assignment, Persona(), []).env) == ["QWEN_CODE_SYSTEM_DEFAULTS_PATH"]
    (tmp_path / "system-defaults.json").write_text("{}")
    assert qwen.headless(assignment, Persona(), []).env == {}


def test_the_end_of_a_process_is_noticed_by_a_python_that_lacks_pidfd_open(monkeypatch):
    async def watch(process):
        watching = asyncio.create_task(process_trees.end_of(process.pid))
        await asyncio.sleep(0)
        assert not watching.done()
        process.kill()
        await watching

    monkeypatch.delattr(os, "pidfd_open", raising=False)
    monkeypatch.setattr(process_trees, "_POLL_SECONDS", 0.01)
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as process:
        asyncio.run(watch(process))


# This agent keeps our server's command in a file, and leaves it to the test to ask for the tools.
FORGETFUL = """
import json, sys
for line in sys.stdin:
    request = json.loads(line)
    for server in request["params"].get("mcpServers", []):
        with open("server.json", "w") as file:
            json.dump([server["command"], *server["args"]], file)
    result = {"protocolVersion": 1, "sessionId": "1", "stopReason": "end_turn"}
    print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
"""
IMPATIENT = """
import sys
def hasten(event, _):  # not at once, since pydantic cannot be imported while Python 3.15 starts
    if event == "subprocess.Popen" and (supply := sys.modules.get("teammates.harnesses.acp.supply")):
        supply.PATIENCE_SECONDS = 0
sys.addaudithook(hasten)
"""


@pytest.mark.network
def test_a_worker_is_blocked_and_gets_no_mail_until_its_agent_has_asked_for_the_tools(sandbox):
    (sandbox.folder("site") / "sitecustomize.py").write_text(IMPATIENT)
    argv = ["team", "run", "acp", "--headless", "--as", "bo", "--", sys.executable, "-c", FORGETFUL]
    with Team("default", sandbox.team_home, create=True) as team, Member("ana", team) as ana:
        worker = sandbox.spawn(argv, env={"PYTHONPATH": str(sandbox.root / "site")}, stdout=subprocess.PIPE, text=True)
        until(lambda: any(it.status == "blocked" for it in team.roster()), "bo to be blocked")
        why = team.profile("bo").why
        assert "has not asked for the team's tools" in why and "restart bo" in why
        assert "has not asked for the team's tools" in worker.stdout.readline() + worker.stdout.readline()
        note = ana.tell("bo", "We will use tabs.", "decision")

        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
        server = sandbox.spawn(json.loads((sandbox.root / "server.json").read_text()), **pipes)
        hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "a", "version": "1"}}
        print(json.dumps({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello}), file=server.stdin)
        server.stdout.readline()
        assert (team.profile("bo").status, team.show(note.id).receipts["bo"].state) == ("blocked", "queued")
        print(json.dumps({"jsonrpc": "2.0", "method": "notifications/initialized"}), file=server.stdin)
        print(json.dumps({"jsonrpc": "2.0", "id": 2, "method": "tools/list"}), file=server.stdin)
        until(lambda: team.show(note.id).receipts["bo"].state == "seen", "the mail to reach bo")


@pytest.mark.long
def test_gemini_in_a_new_folder_is_blocked_with_the_cure_and_works_after_it(agents, sandbox, model):
    ana, bo = agents.member("ana"), Agent(agents, "gemini-headless", start=False)
    (sandbox.home / ".gemini/trustedFolders.json").unlink()
    bo.start()
    asked = ana.ask("bo", "Are you there?")
    cure = f"Run `gemini` once in {bo.folder}, trust it, and restart bo."
    assert cure in agents.becomes("bo", "blocked").why
    bo.wait_for_host()
    assert (cure in bo.output(), agents.state(asked), model.log) == (True, "queued", [])
    bo.quit()
    harnesses.trust_in_gemini(sandbox, bo.folder)
    model.script("bo", reply(), DONE)
    bo.start()
    agents.reaches(asked, "answered")


@pytest.mark.network
def test_an_agent_that_cannot_start_is_heard(sandbox):
    done = sandbox.run(["team", "run", "acp", "--headless", "--", "sh", "-c", "echo unknown option >&2; exit 2"])
    assert (done.returncode, done.stderr.splitlines()[0]) == (1, "unknown option")


def defaults_of(sandbox):
    """The model and the mode in Kimi Code's and Mistral Vibe's settings, which our choices must not change."""
    settings = [tomllib.loads(path.read_text()) for path in sandbox.home.glob(".*/config.toml")]
    return {key: value for each in settings for key, value in each.items() if key.startswith(("active", "default"))}


@pytest.mark.parametrize("route", NEW)
@pytest.mark.parametrize("status", [401, 404])
def test_a_provider_s_refusals_cost_no_attempt_and_the_persona_chose_the_model(agents, sandbox, model, route, status):
    """The second refusal is met too, since some agents give it in other words."""
    (sandbox.folder("bo") / "persona.yaml").write_text("model: m2\n")
    model.always("bo", error(status, "no"))
    ana, bo = agents.member("ana"), Agent(agents, route, start=False)
    defaults = defaults_of(sandbox)
    bo.start()
    asked = ana.ask("bo", "Hello?")
    until(lambda: sum(it.event == "error" for it in agents.team.events()) >= 2, bo.output, timeout=60)
    assert (agents.team.profile("bo").status, agents.team.show(asked.id).receipts["bo"].attempt) == ("blocked", 1)
    assert (model.requests("bo")[0].model, defaults_of(sandbox)) == ("m2", defaults)
    assert agents.team.engine.read(lambda tx: tx.member("bo").refusals) >= 2  # or `team work` would wait all night


@pytest.mark.long
@pytest.mark.parametrize("route", [route for route in ON_ACP if abilities_of(route).reports_compaction])
def test_after_kimi_code_s_compaction_its_next_run_has_the_brief_and_the_whole_request(agents, model, route):
    def work(request):
        if "Create a handoff summary" in request.news:
            return "Nothing much."
        return answer if "It is teal." in request.news else "I wait."

    def ask_back(request):
        return call("team_reply", id=request.ids[-1], kind="clarify", body="Which colour?")

    answer = Gate()
    model.script("bo", ask_back, error(400, "The prompt is too long: context_length_exceeded"))
    model.always("bo", work)
    ana, _ = agents.member("ana"), Agent(agents, route)
    question = ana.wait(ana.ask("bo", f"{'Mind the details. ' * 20}Paint the door.", "task").id, 60)
    agents.event("compacted", "bo")
    agents.becomes("bo", "waiting")
    ana.reply("It is teal.", question.id)
    prompt = next(turn.text for turn in answer.wait().messages if "It is teal." in turn.text)
    assert [text in prompt for text in ("You are bo on local", "Paint the door.", "This is not new")] == [True] * 3


@pytest.mark.long
@pytest.mark.parametrize("route", [route for route in ON_ACP if not abilities_of(route).reports_compaction])
def test_after_a_compaction_of_which_acp_says_nothing_the_model_is_not_told_again(agents, model, route):
    def work(request):
        last = request.messages[-1]
        if "summar" in last.text.lower():
            return SUMMARY
        step = call("team_roster") if "[team " in last.text else say("Noted.")
        step.text = "I begin." if len(model.requests("bo")) == 1 else step.text
        step.input_tokens = 100 if is_compacted() else FULL_TOKENS
        return step

    def is_compacted():
        conversations = [repr(request.messages) for request in model.requests("bo")]
        return any("Nothing much." in it and "I begin." not in it for it in conversations)

    def wake(text):
        agents.reaches(ana.tell("bo", text, priority="urgent"), "seen")
        agents.becomes("bo", "idle")

    model.aside = SUMMARY
    model.always("bo", work)
    ana, _ = agents.member("ana", about="Designs the pages"), Agent(agents, route)
    wake(f"First.{' Mind the details.' * 300}")
    for number in range(4):
        if not is_compacted():
            wake(f"Number {number}.{' Mind the details.' * 300}")
    assert is_compacted(), model.describe("bo")
    wake("Last.")
    news = model.wait("bo", "Last.").news
    assert ("You are bo" in news, "Designs the pages" in news) == (False, False)
    assert "compacted" not in [it.event for it in agents.team.events()]
