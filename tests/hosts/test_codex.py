"""Codex as people set it up: with profiles, policies and hooks of their own, on strict providers, in other versions."""

import json
import re
from dataclasses import replace

import pytest

from demo.dialects import responses
from demo.errors import Malformed
from demo.model import DONE, Gate, call
from demo.sandbox import alive, command_of, harness, until
from rig.agents import Agent, reply
from teammates.harnesses.codex import arguments, ending, mail, settings
from teammates.host.adapter import Injection
from teammates.protocol.errors import Usage
from teammates.system import process_trees

network = pytest.mark.network
LONG = pytest.mark.long
BOTH = ["codex-headless", "codex"]
CALL = {"type": "function_call", "call_id": "1", "name": "look", "arguments": "{}"}
OUTPUT = {"type": "function_call_output", "call_id": "1", "output": "seen"}


def wrapped(sandbox, script):
    """The variables that put a shell script in front of Codex. It finds the real one in $codex."""
    path = sandbox.folder("bin") / "codex"
    path.write_text(f"#!/bin/sh\nexport codex={harness('codex')}\n{script}\n")
    path.chmod(0o755)
    return {"PATH": f"{path.parent}:{sandbox.env['PATH']}"}


def managed(sandbox, requirements):
    """The variables with which Codex, and no other process, finds an administrator's requirements in /etc."""
    (sandbox.folder("etc/codex") / "requirements.toml").write_text(requirements)
    mount = f"mount -t overlay overlay -o lowerdir={sandbox.root}/etc:/etc /etc"
    return wrapped(sandbox, f"""exec unshare --mount sh -c '{mount} && exec $codex "$@"' sh "$@" """)


def configure(sandbox, text):
    config = sandbox.home / ".codex/config.toml"
    config.write_text(f"{text}\n{config.read_text()}")


def add_hook(sandbox, bo, command):
    """A hook of the user's own for patches, which they have trusted."""
    hooks = [{"matcher": "apply_patch", "hooks": [{"type": "command", "command": command}]}]
    (sandbox.home / ".codex/hooks.json").write_text(json.dumps({"hooks": {"PreToolUse": hooks}}))
    listed = sandbox.run(["python", "-c", LIST_HOOKS], cwd=bo.folder).stdout
    [hook] = json.loads(listed)["data"][0]["hooks"]
    configure(sandbox, f'hooks.state."{hook["key"]}".trusted_hash = "{hook["currentHash"]}"')


def answer(agents, *steps):
    """Have bo take these steps and answer a question. Returns its last model call."""
    agents.model.script("bo", *steps, reply(), DONE)
    agents.reaches(agents.member("ana").ask("bo", "Are you there?"), "answered")
    agents.becomes("bo", "idle")
    return agents.model.requests("bo")[-1]


def shown(bo):
    return re.sub(r"\s+", " ", bo.terminal.raw_log.read_text(errors="replace") if bo.terminal else bo.output())


# Mail


@pytest.mark.parametrize(
    ("items", "reason"),
    [
        ([{"type": "function_call_output", "name": "mail", "output": "Hello"}], "no call_id"),
        ([OUTPUT], "No call awaits"),
        ([CALL, OUTPUT, OUTPUT], "No call awaits"),
        ([CALL], "has no output"),
        ([CALL, mail.message("developer", "Mind!"), OUTPUT], "stands between"),
    ],
)
def test_the_scripted_model_refuses_what_azure_or_deepseek_would(items, reason):
    with pytest.raises(Malformed, match=reason):
        responses.parse({"model": "m", "input": items})


QUESTION = Injection(1, [], "Which port?")


@pytest.fixture
def unread():
    """With a question that was sent during a step."""
    unread = mail.Unread()
    unread.add(QUESTION, in_turn=True)
    return unread


def test_mail_sent_during_a_step_is_read_in_the_next(unread):
    assert unread.model_acted() == []
    unread.step_ended()
    assert (unread.model_acted(), unread.turn_ended(is_complete=True)) == ([QUESTION], ([], []))


def test_the_end_of_an_earlier_step_proves_nothing_if_it_is_observed_late():
    unread = mail.Unread()
    unread.step_end_heard()
    unread.answer_heard()
    unread.add(QUESTION, in_turn=True)
    unread.step_ended()
    assert unread.model_acted() == []


def test_the_steps_of_a_compaction_prove_nothing(unread):
    unread.step_ended()
    assert (unread.compacted(), unread.model_acted()) == ([], [])


def test_mail_that_comes_after_the_last_step_needs_a_turn_and_a_note_does_not(unread):
    note = Injection(0, [], "The build is slow.")
    unread.add(note, in_turn=True)
    assert unread.turn_ended(is_complete=True) == ([note], [QUESTION])


def test_mail_that_an_interrupt_may_have_dropped_is_not_seen_and_starts_no_turn(unread):
    unread.step_ended()
    assert unread.turn_ended(is_complete=False) == ([], [])


@network
@pytest.mark.parametrize("route", ["codex-headless", pytest.param("codex", marks=LONG)])
def test_the_request_reaches_the_model_again_after_a_compaction_in_mid_run(agents, model, route):
    bo = Agent(agents, route, args=["-c", "model_auto_compact_token_limit=100000"])
    hold = Gate(replace(bo.shell("true"), input_tokens=150_000))
    model.script("bo", hold)
    task = agents.member("ana").ask("bo", "Plant a tree.\n\nLet it be a tangerine.", "task")
    hold.wait()

    def carry_on(request):
        if agents.state(task) == "answered" or "tangerine" not in request.text:
            return "That is all I know."
        return call("team_reply", id=task.id, body="Planted.")

    model.script("bo", "Some work was under way.")
    model.always("bo", carry_on)
    hold.release()
    agents.reaches(task, "answered")
    agents.event("compacted", "bo")
    request = model.wait("bo", lambda it: "Some work was under way." in it.text and "tangerine" in it.text)
    assert "You are bo on local" in request.system
    assert "You still owe a reply" in request.text


@network
@LONG
def test_mail_that_wakes_a_full_conversation_is_not_lost_in_its_compaction(agents, model):
    bo = Agent(agents, "codex-headless", args=["-c", "model_auto_compact_token_limit=100000"])
    ana = agents.member("ana")
    model.script("bo", replace(call("team_roster"), calls=[], text="Noted.", input_tokens=150_000))
    agents.reaches(ana.tell("bo", "Wake up.", priority="urgent"), "seen")
    agents.becomes("bo", "idle")
    model.script("bo", "Nothing much.")
    model.always("bo", "Noted.")
    ana.tell("bo", "The word is tangerine.", priority="urgent")
    model.wait("bo", lambda request: "Nothing much." in request.text and "tangerine" in request.text)
    assert "Traceback" not in bo.output()


# Ending a turn


def script(text, output="Script completed"):
    return [
        {"type": "custom_tool_call", "call_id": text, "name": "exec", "input": text},
        {"type": "custom_tool_call_output", "call_id": text, "output": [{"text": output}]},
    ]


MAIL = mail.as_item("Which port?")
REPLY = "await tools.mcp__team__team_reply({body: 'I have the tools. They work.'})"
PLAN_CALL, PLAN_OUTPUT = (item | {"call_id": "plan", "name": "update_plan"} for item in (CALL, OUTPUT))


@pytest.mark.parametrize(
    ("items", "ends"),
    [
        ([MAIL, CALL, OUTPUT], True),
        ([MAIL, *script("await tools.exec_command({})"), *script(REPLY)], True),
        ([MAIL, PLAN_CALL, mail.message("assistant", "So."), CALL, PLAN_OUTPUT, OUTPUT], False),
        ([MAIL, PLAN_CALL, CALL, OUTPUT], False),
        ([MAIL, CALL, OUTPUT, MAIL], False),
        ([MAIL, *script(f"{REPLY}; await tools.exec_command({{}})")], False),
        ([MAIL, *script(f"{REPLY}; await tools[name]()")], False),
        ([MAIL, *script(REPLY, "Script failed")], False),
        ([CALL, OUTPUT], False),
        ([MAIL, {"type": "new_kind_of_output"}], False),
    ],
)
def test_a_turn_is_ended_only_if_the_transcript_shows_that_the_model_has_nothing_to_read(tmp_path, items, ends):
    entries = [{"type": "session_meta"}, *({"type": "response_item", "payload": item} for item in items)]
    (transcript := tmp_path / "rollout.jsonl").write_text("\n".join(map(json.dumps, entries)))
    assert ending.step_ends_turn({CALL["call_id"]: "ends"}, str(transcript)) == ends


@network
@LONG
def test_a_codex_that_does_not_know_the_event_of_our_hook_calls_its_model_once_more(agents, sandbox, model):
    renamed = 'for word; do shift; set -- "$@" "$(printf %s "$word" | sed s/PreModelRequest/NotYetKnown/)"; done'
    bo = Agent(agents, "codex-headless", env=wrapped(sandbox, f'{renamed}; exec $codex "$@"'))
    assert "Closed" in answer(agents).last_result
    assert (len(model.requests("bo")), "our hook" in bo.output()) == (2, False)


# Arguments and profiles


def test_a_headless_codex_is_given_its_user_s_options_as_settings():
    words = ["resume", "ID", "-m", "small", "--sandbox=read-only", "-c", "a=1", "--search", "--add-dir=/data", "-pslow"]
    expected = ["a=1", 'web_search="live"', 'model="small"', 'sandbox_mode="read-only"']
    assert arguments.for_headless(words) == (([f"--config={it}" for it in expected], "slow", ["/data"]), "ID")


@pytest.mark.parametrize("words", [["--oss"], ["resume", "--last"], ["Hello"], ["-m"], ["--worktree"]])
def test_a_headless_codex_refuses_what_it_would_have_to_ignore(words):
    with pytest.raises(Usage, match=words[0]):
        arguments.for_headless(words)


@pytest.mark.parametrize("word", ["--worktree", "--remote=ws://there", "--cloud"])
def test_a_screen_refuses_what_would_take_codex_away_from_its_host(word):
    with pytest.raises(Usage, match="cannot be used on a team"):
        arguments.for_screen([word])


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ('model_providers.lab.experimental_bearer_token = "hunter2"', "others can see"),
        ('mcp_servers.db.env.PASSWORD = "hunter2"', "others can see"),
        ('[[hooks.Stop]]\nmatcher = "*"', "would not run the hooks"),
        ("model = ", "cannot be read"),
    ],
)
def test_a_profile_that_a_server_cannot_be_given_is_refused(tmp_path, monkeypatch, text, reason):
    monkeypatch.setenv("CODEX_HOME", str(tmp_path))
    (tmp_path / "mine.config.toml").write_text(text)
    with pytest.raises(Usage, match=reason) as refusal:
        settings.read_profile("mine")
    assert "hunter2" not in refusal.value.message


@network
@pytest.mark.parametrize("route", [pytest.param("codex-headless", marks=LONG), "codex"])
def test_a_profile_and_an_added_folder_apply_as_in_plain_codex(agents, sandbox, model, route):
    bo = Agent(agents, route, start=False)
    added, configured, other = (sandbox.folder(name) for name in ("added", "configured", "other"))
    (sandbox.home / ".codex/rules.md").write_text("Be exact.")
    (sandbox.folder("bo/.codex") / "config.toml").write_text('model_reasoning_effort = "high"')
    (sandbox.home / ".codex/careful.config.toml").write_text(f"""
developer_instructions = "Write in Latin."
model_instructions_file = "rules.md"
model_reasoning_effort = "low"
model_provider = "lab"
model_providers.lab = {{ name = "lab", base_url = "{model.url("bo")}/lab", env_key = "MOCK_KEY" }}
sandbox_workspace_write.writable_roots = ["{configured}"]
""")
    bo.start("--profile", "careful", "--add-dir", added)
    last = answer(agents, bo.shell("; ".join(f"echo > {place}/new" for place in (added, configured, other))))
    assert (last.path, last.body["reasoning"]["effort"]) == ("/lab/responses", "high")
    assert ("Write in Latin." in last.system, "Be exact." in last.system) == (True, True)
    assert [(place / "new").exists() for place in (added, configured, other)] == [True, True, False]


# Whether it is ready


def stays_blocked(agents, bo, cause):
    why = agents.becomes("bo", "blocked").why
    last_event = agents.team.last_event()
    asked = agents.member("ana").ask("bo", "Are you there?")
    bo.wait_for_host()
    assert cause in why
    assert (agents.state(asked), agents.team.profile("bo").status, alive(bo.process)) == ("queued", "blocked", True)
    assert "offline" not in [event.event for event in agents.team.events(last_event) if event.member == "bo"]


@network
@pytest.mark.parametrize("route", ["codex-headless", pytest.param("codex", marks=LONG)])
def test_a_codex_that_lacks_a_method_is_blocked_and_says_so(agents, sandbox, route):
    patch = "from teammates.harnesses.codex import api\napi.METHODS += ('turn/renamed',)\n"
    (sandbox.folder("patch") / "sitecustomize.py").write_text(patch)
    bo = Agent(agents, route, env={"PYTHONPATH": str(sandbox.root / "patch")}, start=False)
    bo.start(on_mcp=True)
    until(lambda: "has no `turn/renamed`" in shown(bo), lambda: f"the cause in:\n{bo.output()}")
    stays_blocked(agents, bo, "has no `turn/renamed`, so mail cannot reach it. Update both")


@network
@LONG
@pytest.mark.parametrize("route", BOTH)
def test_a_policy_that_forbids_our_tools_blocks_it(agents, sandbox, route):
    env = managed(sandbox, 'mcp_servers.docs.identity.command = "docs-server"')
    bo = Agent(agents, route, env=env, start=False)
    bo.start(on_mcp=True)
    until(lambda: "bo is blocked" in bo.output(), bo.output)
    stays_blocked(agents, bo, "Allow the MCP server `team`")


@network
@LONG
@pytest.mark.parametrize("route", BOTH)
def test_settings_that_keep_it_from_replying_block_it(agents, sandbox, route):
    bo = Agent(agents, route, start=False)
    configure(sandbox, 'mcp_servers.team = { command = "team", args = ["mcp"], enabled_tools = ["team_roster"] }')
    bo.start(on_mcp=True)
    until(lambda: "bo is blocked" in bo.output(), bo.output)
    stays_blocked(agents, bo, "Allow the MCP server `team` and its tools")


@network
@LONG
@pytest.mark.parametrize("route", BOTH)
def test_a_server_of_the_user_s_that_clashes_with_ours_is_named(agents, sandbox, route):
    bo = Agent(agents, route, start=False)
    configure(sandbox, f'mcp_servers.team.url = "{agents.model.url("bo")}/mcp"')
    options = ["--headless"] if route == "codex-headless" else []
    ended = sandbox.run(["team", "run", "codex", *options], cwd=bo.folder, env=bo.env)
    assert ("another name" in ended.stderr, "our hook" in ended.stdout + ended.stderr) == (True, False), ended


@network
@LONG
@pytest.mark.parametrize("route", BOTH)
def test_tools_that_have_died_are_started_again_and_else_it_is_blocked(agents, sandbox, route):
    def kill_tools():
        modules = {"teammates.harnesses.codex.tools", "teammates.harnesses.codex.standby"}
        servers = [it for it in bo.process.children(recursive=True) if modules & set(command_of(it)[3:4])]
        process_trees.kill(servers)
        until(lambda: not any(map(alive, servers)), "the tools to end")

    bo = Agent(agents, route)
    kill_tools()
    answer(agents)
    (bo.folder / "persona.yaml").write_text("name: [")  # the server reads this as it starts
    kill_tools()
    asked = agents.member("ana").ask("bo", "And now?")
    until(lambda: "Codex lacks its team tools" in (agents.team.profile("bo").why or ""), bo.output)
    assert (agents.team.profile("bo").status, agents.state(asked)) == ("blocked", "queued")


@network
@LONG
@pytest.mark.parametrize("route", BOTH)
def test_a_policy_that_forbids_our_hook_gives_a_warning(agents, sandbox, route):
    policy = 'allow_managed_hooks_only = true\nadditional_developer_instructions = "Mind the company."'
    bo = Agent(agents, route, env=managed(sandbox, policy))
    assert "Mind the company." in answer(agents).system
    assert "No edit is checked against claims." in shown(bo)


@network
@LONG
@pytest.mark.parametrize("route", BOTH)
def test_the_user_s_own_hook_runs_beside_ours(agents, sandbox, route):
    bo = Agent(agents, route, start=False)
    record = sandbox.root / "patches"
    add_hook(sandbox, bo, f"cat >> {record}")
    bo.start()
    agents.member("cy").claim(str(bo.folder / "held.py"))
    last = answer(agents, bo.write(bo.folder / "held.py"), bo.write(bo.folder / "free.py"))
    assert ("Do not edit" in last.text, "free.py" in record.read_text()) == (True, True)


LIST_HOOKS = """
import json
from teammates.harnesses.codex import api
print(json.dumps(api.ask([], {"hooks/list": {}})["hooks/list"]["result"]))
"""


@network
@LONG
@pytest.mark.parametrize(("route", "verb"), [("codex-headless", "resume"), ("codex", "resume"), ("codex", "fork")])
def test_a_conversation_from_outside_the_team_gets_the_brief_and_the_tools(agents, sandbox, model, route, verb):
    bo = Agent(agents, route, start=False)
    model.script("bo", "I will remember.")
    argv = ["codex", "exec", "--json", "--skip-git-repo-check", "The word is tangerine."]
    started = json.loads(sandbox.run(argv, cwd=bo.folder, env=bo.env).stdout.splitlines()[0])
    bo.start(verb, started["thread_id"])
    last = answer(agents)
    assert ("tangerine" in last.text, last.system.count("You are bo on local")) == (True, 1)


@pytest.mark.parametrize(
    ("words", "left"),
    [
        ("-c sandbox_mode=read-only -c a=1 resume ID", "--config=a=1 resume ID"),
        ("fork --last -p mine -s read-only", "fork --last -p mine"),
        ("-s read-only", None),
        ("-s read-only resume ID Go", None),
        ("-s read-only resume --last Go", None),
    ],
)
def test_a_screen_that_resumes_leaves_its_permissions_to_the_host_unless_a_prompt_would_come_first(words, left):
    permissions, rest = arguments.take_permissions(words.split())
    assert (len(permissions), rest) == (1 if left else 0, (left or words).split())


@network
@LONG
@pytest.mark.parametrize("words", ['--config=sandbox_mode="read-only" -a never', "-p careful"])
def test_chosen_permissions_hold_on_a_screen_that_resumes_and_in_its_next_conversation(agents, sandbox, model, words):
    bo = Agent(agents, "codex", start=False)
    (sandbox.home / ".codex/careful.config.toml").write_text('sandbox_mode = "read-only"\napproval_policy = "never"')
    configure(sandbox, 'sandbox_mode = "workspace-write"')
    model.script("bo", "Noted.")
    argv = ["codex", "exec", "--skip-git-repo-check", "--sandbox=danger-full-access", "--json", "Mind the walnut."]
    thread = json.loads(sandbox.run(argv, cwd=bo.folder, env=bo.env).stdout.splitlines()[0])["thread_id"]
    bo.start(*words.split(), "resume", thread)
    assert "Mind the walnut." in answer(agents, bo.write(bo.folder / "first.py")).text
    bo.command("/new")
    until(lambda: bo.log().count("has the team's tools") == 2, "the new conversation")
    assert "Mind the walnut." not in answer(agents, bo.write(bo.folder / "second.py")).text
    assert list(bo.folder.glob("*.py")) == []
