"""A subagent is no member. What it spends is counted, and it ends with the work that it was for."""

import re
import time
from contextlib import closing

import pytest

from demo.model import Gate, call
from demo.sandbox import until
from hosts.wrens import wrens as wrens
from rig.agents import EVERY_HEADLESS, INTERACTIVE, PROMPTS, Agent, abilities_of
from rig.tmux import Terminal
from teammates import Member, Team
from teammates.api.agent import Agent as HostedMember
from teammates.commands import parsing
from teammates.commands.context import Context
from teammates.commands.run import run
from teammates.commands.spec import Call
from teammates.harnesses.claude import plugin
from teammates.host.subagents import Subagents
from teammates.protocol.errors import TeamError

STEP_TOKENS = 10_000
QUIET_SECONDS = 1.5  # a subagent that runs makes several calls in each second
ERRAND = {"description": "An errand", "prompt": "Errand."}
IN_VIBE = 'async function main() { return await tools.agents.spawn({name: "errand", message: "Errand."}); }'
GEMINI_RULES = """rule = [  # on ACP it starts no subagent without a rule, and passes on none of a subagent's questions
    { toolName = "generalist", decision = "allow", priority = 100 },
    { toolName = "*", mcpName = "team", decision = "allow", priority = 100 },
    { toolName = "run_shell_command", commandPrefix = "team", decision = "allow", priority = 100 },
]"""
SPAWNS = {
    "claude": call("Agent", **ERRAND, subagent_type="general-purpose", run_in_background=True),
    "codex": call("spawn_agent", task_name="errand", message="Errand.", fork_turns="none"),
    "opencode": call("task", **ERRAND, subagent_type="general"),
    "gemini": call("invoke_agent", agent_name="generalist", prompt="Errand."),
    "copilot": call("task", **ERRAND, name="errand", agent_type="general-purpose"),
    "qwen": call("agent", **ERRAND, subagent_type="general-purpose", run_in_background=False),
    "kimi": call("Agent", **ERRAND),
    "vibe": call("run_typescript", code=IN_VIBE),
    "codebuddy": call("Agent", **ERRAND, subagent_type="general-purpose"),
}
WITH_SUBAGENTS = [route for route in INTERACTIVE + EVERY_HEADLESS if abilities_of(route).bars_subagents is not None]


@pytest.mark.long
@pytest.mark.parametrize("route", WITH_SUBAGENTS)
def test_a_subagent_speaks_as_its_member_only_where_the_catalog_says(agents, model, route):
    def play(request):
        if "Delegate this." not in request.text:
            return errand.pop(0) if errand else "Done."
        if own_steps:
            return own_steps.pop(0)
        return Gate()  # or its member's run would end, and some harnesses would stop the subagent

    def is_over():
        for question in human.pending():
            human.as_typed().reply("yes", question.id)
        return end.arrived.is_set()

    ana, human, end = agents.member("ana"), agents.member("human"), Gate()
    bo = Agent(agents, route, start=False)
    for profile in (".bash_profile", ".bashrc"):  # a login shell forgets the PATH that it was given
        (agents.sandbox.home / profile).write_text(f"export PATH={agents.sandbox.env['PATH']}")
    if bo.harness == "gemini":
        (agents.sandbox.home / ".gemini/policies/subagent.toml").write_text(GEMINI_RULES)
    bo.start(
        *{"claude": ["--allowedTools=Bash(team:*)"], "codex": ["--sandbox=danger-full-access"]}.get(bo.harness, [])
    )
    (bo.folder / "say.sh").write_text('team tell ana "$1"; team join --about "$1"')
    own_steps = [bo.shell("sh say.sh member"), SPAWNS[bo.harness]]
    by_tool = call("team_send", to="ana", kind="note", body="tool")
    errand = [by_tool, *map(bo.shell, ["team tell ana command", "sh say.sh script", "team pending"]), end]
    model.always("bo", play)
    ana.tell("bo", "Delegate this.", "decision")
    until(is_over, lambda: model.describe("bo")[-3000:])
    can = bo.can
    is_barred = {"tool": can.bars_subagents, "command": can.bars_subagent_commands, "script": can.bars_subagent_scripts}
    heard = {message.body for message in agents.team.history() if message.sender == "bo"}
    assert {way: way not in heard for way in is_barred} == is_barred, end.request.text[-1500:]
    assert end.request.text.count("Only the main agent is on the team") >= sum(is_barred.values())
    assert "Nothing is pending for bo" in end.request.text
    assert ("member" in heard, agents.team.profile("bo").about) == (True, "member" if is_barred["script"] else "script")


@pytest.mark.parametrize(
    ("variables", "is_refused"),
    [
        ({"TEAM_SUBAGENT_OF": "bo"}, True),
        ({"TEAM_SUBAGENT_OF": "cy"}, False),
        ({"CODEX_THREAD_ID": "2", "CODEX_SESSION_ID": "1"}, True),
        ({"CODEX_THREAD_ID": "1", "CODEX_SESSION_ID": "1"}, False),
        ({"CODEX_THREAD_ID": "1"}, False),
        ({"CODEX_THREAD_ID": "1", "CODEX_SESSION_ID": ""}, False),
    ],
)
def test_a_command_is_refused_in_a_shell_that_is_known_to_be_a_subagent_s(sandbox, variables, is_refused):
    env = {"TEAM_NAME": "bo", "TEAM_INSIDE": "bo"} | variables
    done = sandbox.run(["team", "join", "--about", "Runs one errand"], env=env)
    assert (done.returncode, "Only the main agent" in done.stderr) == (3 if is_refused else 0, is_refused)


def test_a_subagent_may_read_and_claude_code_s_mod_knows_each_command_that_it_may_not_run(tmp_path, monkeypatch):
    def is_refused(line):
        command, arguments = parsing.parse(line.split())
        own = {arg.key: arguments[arg.key] for arg in command.args}
        try:
            run(Call(command, own), Context("cli", "t", "bo", home=str(tmp_path)))
        except TeamError as error:
            return error.code == "subagent"
        return False

    with closing(Team("t", str(tmp_path), create=True)) as team, Member("bo", team), Member("ana", team) as ana:
        id = ana.ask("bo", "Why?").id
    monkeypatch.setenv("TEAM_SUBAGENT_OF", "bo")
    reading = [f"show {id}", "inbox", "pending", "tasks --mine", "search why", "status", "peers", "discover", "budget"]
    reading += ["label list", "watch list", "auto"]
    acting = ["ask ana x", "tell ana x", "reply x", f"resolve {id} x", f"cancel {id}", f"retry {id}", f"wait {id}"]
    acting += ["recv", "join", "leave", "label add x", "auto off", "attach ana", "detach ana", "peer add ana"]
    acting += ["share on", "watch add ana", "land", "claim x", "release"]
    assert list(filter(is_refused, [*reading, *acting, "inbox --mark-read"])) == [*acting, "inbox --mark-read"]
    listed = re.search(r"ACTING = (.*?);", plugin.files()["hooks/claude/shell.js"], re.DOTALL)[1]
    assert set(re.findall(r"\w+", listed)) == {"plan", *(line.split()[0] for line in acting)}


@pytest.mark.long_repeats
def test_a_member_that_a_subagent_has_started_is_no_subagent(wrens):
    wrens.up("bo", "--headless", env={"TEAM_SUBAGENT_OF": "bo", "CODEX_THREAD_ID": "2", "CODEX_SESSION_ID": "1"})
    assert wrens.value("bo", "os.system('team tell lead hello')") == "0"


@pytest.mark.long
@pytest.mark.parametrize("harness", ["claude", "opencode"])
def test_an_agent_that_joins_from_inside_is_no_subagent_whoever_has_started_it(agents, model, harness):
    ana, bo = agents.member("ana"), Agent(agents, harness, start=False)
    agents.sandbox.team("setup", harness)
    (bo.folder / "say.sh").write_text("team tell ana hello")
    env = bo.env | {"CODEX_THREAD_ID": "2", "CODEX_SESSION_ID": "1"}
    bo.terminal = Terminal(agents.sandbox, [harness, *bo.args], cwd=bo.folder, env=env)
    bo.terminal.wait(PROMPTS[harness])
    joining = [] if harness == "claude" else [call("team_join", team="local", name="bo")]
    model.script("bo", *joining, bo.shell("sh say.sh"), end := Gate())
    bo.prompt("/team-join local bo" if harness == "claude" else "Join the team.")
    end.wait()
    assert [message.body for message in ana.inbox()] == ["hello"]


@pytest.mark.long_repeats
@pytest.mark.parametrize(
    ("route", "stop"),
    [("claude-headless", "cap"), ("claude", "cancel"), ("codex-headless", "cap"), ("codex", "cancel")],
)
def test_a_subagent_that_never_ends_is_counted_and_is_stopped_by_a_cancel_or_a_cap(agents, model, route, stop):
    called_at = []

    def play(request):
        if "Delegate this." in request.text:
            return own_steps.pop(0) if own_steps else "I wait for it."
        called_at.append(time.monotonic())
        step = bo.shell("ls")
        step.input_tokens = STEP_TOKENS
        return step

    ana = agents.member("ana")
    bo = Agent(agents, route)
    model.always("bo", play)
    agents.team.pause()
    task = ana.ask("bo", "Delegate this.", "task")
    own_steps = [SPAWNS[bo.harness], call("team_reply", id=task.id, kind="update", body="It runs.")]
    agents.team.pause(False)
    agents.when(lambda: (spent := agents.team.show(task.id).spent) and spent.tokens > 3 * STEP_TOKENS, "its tokens")
    if stop == "cap":
        agents.team.budget(member="bo", tokens=1)
    else:
        ana.cancel(task.id)
    until(lambda: time.monotonic() - called_at[-1] > QUIET_SECONDS, "the subagent to stop")
    assert agents.team.show(task.id).spent.tokens < (len(called_at) + 1) * STEP_TOKENS


@pytest.mark.parametrize(("kind", "goes_on"), [("update", True), ("answer", True), ("fail", False)])
def test_a_subagent_works_for_the_request_that_it_began_with_unless_a_person_started_it(tmp_path, kind, goes_on):
    with closing(Team("t", str(tmp_path / "home"), create=True)) as team:
        bo = HostedMember("bo", team, str(tmp_path))
        options = {"session": "1", "about": None, "labels": None, "when_busy": None}
        bo.take_seat("test", wakes=True, takeover=False, numbered=False, **options)
        ana, subagents = Member("ana", team), Subagents()

        def take(text):
            task = ana.ask("bo", text, "task")
            bo.mark_seen(id for delivery in bo.take_mail(True).deliveries for id in delivery.ids)
            return task

        task = take("Watch the logs.")
        assert subagents.may_go_on(bo, "ours", in_human_run=False)
        assert subagents.may_go_on(bo, "theirs", in_human_run=True)
        bo.reply("So far, so good.", task.id, kind)
        bo.run_ended()
        take("Do something else.")
        assert subagents.may_go_on(bo, "ours", in_human_run=True) == goes_on

        bo.usage(10, None)
        team.budget(tokens=1, member="bo")
        assert [subagents.may_go_on(bo, run, in_human_run=False) for run in ("ours", "theirs")] == [False, True]
