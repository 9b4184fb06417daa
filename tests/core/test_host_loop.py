"""The host loop, the model's tools and `/team`, with the pipe that JavaScript uses."""

import json
import os
import subprocess
from contextlib import ExitStack
from types import SimpleNamespace
from unittest.mock import patch

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from commands.typed import parse_line
from rig.ids import short
from teammates import Member, Refused, TeamError, cli
from teammates.commands import parsing
from teammates.commands.handlers import handler_of
from teammates.commands.table import commands
from teammates.host.jobs import mark_of
from teammates.host.joining import JoinAs
from teammates.host.loop import HostLoop
from teammates.host.pipe import PipeHost
from teammates.protocol.team_records import presence_of
from teammates.protocol.times import moment
from teammates.store.database import Database
from teammates.system.processes import HARNESS_OF
from teammates.text.glimpses import ToolCall

SEEDED = settings(
    max_examples=300, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)


class Recorder:
    """The far end of an adapter: what the loop asked a harness to do."""

    harness, wakes, injects_while_running, is_headless = "test", True, True, False

    def __init__(self):
        self.injected, self.told, self.stops = [], [], 0
        self.inject, self.tell_human = self.injected.append, self.told.append

    def stop_run(self):
        self.stops += 1

    def seat_changed(self):
        pass


def slash(loop, line, **chosen):
    """Run a line as it is typed after `/team`, with the arguments that were `chosen` from a menu."""
    call = parse_line(line)
    if chosen:
        call.arguments.update(chosen)
    return loop.run_command(call)


@pytest.fixture
def host(tmp_path):
    loops = []

    def host(name="bo", **env):
        (folder := tmp_path / "work").mkdir(exist_ok=True)
        loops.append(HostLoop(Recorder(), str(folder), {**os.environ, **env}))
        if name:
            loops[-1].join(JoinAs("t", name))
            loops[-1].ready()
        return loops[-1]

    yield host
    for loop in loops:
        loop.close()


@pytest.fixture
def ana():
    with Member("ana", "t") as ana:
        yield ana


def test_brief_and_tools_fit_their_budget_with_a_large_team(host):
    for number in range(50):
        Member(f"teammate-{number}", "t", about="x" * 1000, labels=["web"]).close()
    loop = host("a-long-name-for-an-agent")
    offered = loop.tools()
    assert (
        len(loop.brief()) + len(json.dumps(offered, separators=(",", ":"))) < 2400 + 250
    )  # of which so many are names
    assert "teammate-0 @web" in offered[0]["description"]
    assert [tool["name"] for tool in host(None).tools()] == ["team_join"]


def test_nothing_is_delivered_before_the_tools_are_ready_and_then_in_one_text(host, ana):
    loop = host()
    loop.ready(False)
    sent = [ana.tell("bo", "x", "decision").id for _ in range(2)]
    loop.pump()
    assert loop.adapter.injected == []
    loop.ready()
    loop.pump()
    assert [it.ids for it in loop.adapter.injected] == [sent]


def test_an_injection_still_on_its_way_at_the_end_of_a_run_is_not_sent_twice(host, ana):
    loop = host()
    loop.run_started(by_human=True)
    ana.ask("bo", "x")
    loop.pump()
    loop.run_ended(received=0)
    loop.pump()
    assert len(loop.adapter.injected) == 1


def test_our_own_stop_is_not_taken_for_the_humans_esc(host, ana):
    loop = host()
    task = ana.ask("bo", "x", "task")
    loop.pump()
    ana.cancel(task.id)
    loop.pump(), loop.pump()
    loop.run_ended("aborted")
    loop.pump()
    assert loop.adapter.stops == 1 and "canceled" in loop.adapter.injected[-1].text


def test_who_may_take_a_name_over(host):
    first = host()
    for env in ({"TEAM_NO_TAKEOVER": "1"}, {name: value for name, value in first.environment().items() if value}):
        with pytest.raises(Refused):
            host(**env)
    outsider = host(None)
    outsider.run_started(by_human=True)
    assert "being received by" in outsider.call_tool("team_join", {"team": "t", "name": "bo"})[0]
    host()
    first.pump()
    assert first.agent is None and "taken over" in first.adapter.told[0]


def test_a_join_that_is_refused_keeps_the_present_seat(host):
    host("ana")
    loop = host()
    with pytest.raises(Refused):
        loop.join(JoinAs("t", "ana", may_take_over=False))
    assert loop.agent.status().me.status == "idle" and loop.agent.name == "bo"


def test_team_join_connects_nothing_and_never_repeats_a_token(host):
    loop = host(None)
    loop.run_started(by_human=True)
    text, failed, _ = loop.call_tool("team_join", {"team": "t", "url": "nats://h:1", "token": "SECRET"})
    assert failed and loop.agent is None and "SECRET" not in text and "/team join t --url" in loop.adapter.told[0]


def test_the_tools(host, ana, tmp_path):
    loop = host()

    def call(name, failed=False, **arguments):
        text, error, _ = loop.call_tool(f"team_{name}", arguments)
        assert error == failed, text
        return text

    long = ana.ask("bo", "START" + "x" * 16000 + "FINISH")
    assert short(long.id) in call("inbox") and "FINISH" in call("inbox", id=long.id, offset=16000)
    assert short(long.id) in call("search", query="START*") and "ana" in call("roster")
    assert "outside your working folder" in call("reply", True, body="x", attach=["../home/t/team.db"])
    (tmp_path / "work/link").symlink_to(tmp_path / "home/t/team.db")
    call("reply", True, body="x", attach=["link"])
    (tmp_path / "work/mine").write_text("x")
    call("send", kind="task_done", body="done", attach=["mine"])
    assert ana.wait(long.id, 0).attachments[0].name == "mine"
    assert "will wake you" in call("send", to="ana", kind="task", body="x") and "queued" in call("info")
    assert "Canceled" in call("send", to="ana", kind="task_cancel", body="")
    assert "qa" in call("label", add=["qa"]) and "a.py" in call("claim", globs=["a.py"])
    call("inbox", True, id=ana.tell("human", "private").id)
    call("leave")
    assert "not on a team" in call("roster", True)


def test_slash_text_needs_no_quotes_and_replies_to_it_wake_nobody(host, ana):
    loop = host()
    sent = slash(loop, """ask ana --priority high What's "this"  --for?""").value
    assert (sent.body, sent.priority) == ("""What's "this"  --for?""", "high")
    assert slash(loop, "tell ana it's done").value.body == "it's done"
    ana.reply("an answer")
    loop.pump()
    assert loop.adapter.injected == []
    first, _ = ana.ask("bo", "1"), ana.ask("bo", "2")
    with pytest.raises(Refused) as caught:
        slash(loop, "reply that's it")
    assert slash(loop, "reply that's it", **{caught.value.argument: caught.value.choices[0]}).value.re == first.id
    with pytest.raises(Refused, match="Did you mean ana"):
        slash(loop, "ask anna why?")


@pytest.mark.parametrize(
    "line",
    [
        "ask zed why?",
        "tell zed it's done",
        "ask --knd task ana why?",
        "reply --knd update soon",
        "reply {id:.5} done",
        "reply {id}0 done",
        "reply {id:.15}O done",
        "reply {id}: done",
        "reply id={id} done",
        "reply {end}",
        "reply 3f2a done",
        "reply 0123456789abcdef done",
    ],
)
def test_a_slip_after_slash_team_is_refused_and_sends_nothing(host, ana, line):
    loop = host()
    id = ana.ask("bo", "Done?").id
    with pytest.raises(Refused):
        slash(loop, line.format(id=id, end=short(id)))
    assert len(ana.team.history()) == 1


@pytest.mark.parametrize(
    "text", ["It's 8080", "8080", "added a face", "e2e passes", "2027-01-02", "-- 3f2a is the hash"]
)
def test_a_reply_needs_no_id(host, ana, text):
    loop = host()
    asked = ana.ask("bo", "Well?")
    sent = slash(loop, f"reply {text}").value
    assert (sent.re, sent.body) == (asked.id, text.removeprefix("-- "))


def test_a_model_may_join_only_in_a_run_that_its_human_started(host):
    def joins(loop):
        return not loop.call_tool("team_join", {"team": "t", "name": "cy"})[1]

    loop, nested = host(None), host(None, TEAM_INSIDE="bo")
    loop.run_started(by_human=True)
    loop.run_ended()
    loop.run_started(by_human=False)
    assert not joins(loop)
    nested.run_started(by_human=True)  # its prompt came from the model that started it
    assert not joins(nested)
    loop.run_started(by_human=True)
    assert joins(loop)


words = st.one_of(
    st.text(max_size=12), st.sampled_from(["ana", "*", "@x", "--", "-", '"', "--kind", "--limit", "--id", "9"])
)
values = st.recursive(st.one_of(st.none(), st.booleans(), st.integers(), st.floats(), words), st.lists, max_leaves=3)
LOCAL_MODULES = [f"teammates.commands.{name}" for name in ("sending", "reading", "work", "peers")]
LOCAL = [
    name for name, row in commands("slash").items() if handler_of(row) and handler_of(row).__module__ in LOCAL_MODULES
]


def test_any_slash_line_or_tool_call_gives_a_result_or_a_refusal(host, ana):
    loop, results = host(), []

    @SEEDED
    @given(command=st.sampled_from(LOCAL), rest=st.lists(words, max_size=5), data=st.data())
    def fuzz(command, rest, data):
        try:
            results.append(slash(loop, " ".join([command, *rest])))
        except Refused as error:
            assert error.message
        tool = data.draw(
            st.sampled_from([it for it in commands("tool").values() if it.name not in ("team_leave", "team_wait")])
        )
        fields = st.sampled_from([arg.name.lstrip("-") for arg in tool.args] or ["x"])
        assert loop.call_tool(tool.name, data.draw(st.dictionaries(fields, values)))[0]

    fuzz()
    assert results


@SEEDED
@given(
    argv=st.lists(words, max_size=6),
    command=st.sampled_from(list(commands("cli"))),
    time=st.text("0123456789.smhd-T:Z "),
)
def test_any_arguments_or_time_parse_or_are_bad_usage(argv, command, time):
    for parse in (lambda: parsing.parse([*command.split(), *argv]), lambda: moment(time, 0)):
        try:
            assert parse() is not None
        except TeamError as error:
            assert error.status == 2


def test_no_line_on_the_pipe_ends_the_host(capsys, tmp_path):
    host = PipeHost("test", str(tmp_path))
    types = st.sampled_from(["seen", "run_ended", "run_failed", "tool", "usage", "check_edit", "blocked", "close", ""])
    fields = st.dictionaries(st.sampled_from(["ids", "text", "name", "cost", "why", "path"]), values)
    objects = st.builds(lambda type, rest: json.dumps({**rest, "type": type}).encode(), types, fields)
    host.loop.join(JoinAs("t", "bo"))
    SEEDED(given(line=st.one_of(st.binary(), objects))(lambda line: host.handle(line) or host.send_what_is_due()))()
    capsys.readouterr()
    host.handle(b'{"type": "tool", "call": 7, "name": "team_label", "arguments": {}}')
    assert json.loads(capsys.readouterr().out)["value"] == {
        "text": "Your labels: none",
        "failed": False,
        "sequel": "goes_on",
    }
    host.loop.close()


# What it is doing


def bash(command):
    return ToolCall("bash", {"command": command})


@pytest.fixture
def later(monkeypatch):
    """Turn the hosts' clock, and pump one."""
    clock = SimpleNamespace(now=1.0, monotonic=lambda: clock.now)
    for module in ("loop", "seat", "glimpses"):
        monkeypatch.setattr(f"teammates.host.{module}.time", clock)

    def later(loop, seconds):
        clock.now += seconds
        loop.pump()

    return later


def test_a_thousand_tool_calls_cost_one_transaction_a_second_and_the_last_one_arrives(later, host, ana):
    bo = host()
    bo.run_started(by_human=True)
    later(bo, 0)
    with patch.object(Database, "begin", autospec=True, side_effect=Database.begin) as begin:
        for number in range(1000):
            bo.tool_ended(str(number - 1))
            bo.said(f"Step {number}.")
            bo.tool_started(str(number), bash(f"make {number}"))
            later(bo, 0.005)
        assert (begin.call_count, bo.timeout() <= 1) == (5, True)
        later(bo, 1)
        assert (begin.call_count, bo.timeout() > 3600) == (6, True)
    profile = ana.team.profile("bo")
    assert (profile.doing, profile.last_words) == ("bash: make 999", "Step 999.")


def test_of_several_calls_the_newest_that_is_under_way_is_shown(later, host, ana):
    bo = host()
    bo.run_started(by_human=True)
    shown = []
    for report in (
        lambda: bo.tool_started("1", bash("slow")),
        lambda: bo.tool_started("2", bash("quick")),
        lambda: bo.tool_ended("2"),
        lambda: bo.run_ended("aborted"),
        lambda: bo.run_started(by_human=True),
        lambda: bo.tool_started("1", bash("slow")),
    ):
        report()
        later(bo, 1)
        shown.append(ana.team.profile("bo").doing)
    assert shown == ["bash: slow", "bash: quick", "bash: slow", None, None, "bash: slow"]


@pytest.mark.parametrize(
    ("is_headless", "starters", "told"),
    [
        (False, ["mail"], ("bash: ls", "bash: ls", None)),
        (False, ["human"], (None, None, None)),
        (False, ["mail", "human"], (None, None, None)),
        (False, ["a background job", "mail"], (None, None, None)),
        (True, ["a background job"], ("bash: ls", "bash: ls", "Let me look.")),
    ],
)
def test_other_machines_are_told_only_of_work_for_the_team(later, host, ana, is_headless, starters, told):
    bo = host()
    bo.adapter.is_headless = is_headless
    for starter in starters:
        if starter == "mail":
            ana.ask("bo", "Are you there?")
        else:
            bo.run_started(by_human=starter == "human")
        later(bo, 0)
    bo.said("Let me look.")
    bo.tool_started("1", bash("ls"))
    bo.blocked("waiting for its human", bash("ls"))
    later(bo, 1)
    presence = ana.team.engine.read(lambda tx: presence_of(tx.member("bo")))
    assert (presence.doing, presence.asks_for, presence.last_words) == told
    assert ana.team.profile("bo").last_words == "Let me look."


def test_no_model_is_shown_what_a_teammate_does_says_or_asks_for(later, host, monkeypatch, capsys):
    bo, cy = host(), host("cy")
    bo.run_started(by_human=True)
    bo.said("Your diary is long.")
    bo.tool_started("1", bash("rm diary"))
    bo.blocked("waiting for its human", bash("rm diary"))
    later(bo, 1)
    assert cli.run(["roster", "--json", "--team", "t"]) == 0
    assert capsys.readouterr().out.count("diary") == 4
    monkeypatch.setenv("TEAM_INSIDE", "cy")
    read = [cy.call_tool("team_roster", {})[0]]
    read.append(cy.call_tool("team_send", {"to": "bo", "kind": "question", "body": "Well?"})[0])
    for command in ("roster", "discover", "peers"):
        assert cli.run([command, "--json", "--team", "t", "--as", "cy"]) == 0
        read.append(capsys.readouterr().out)
    assert [("waiting for its human" in text, "diary" in text) for text in read] == [(True, False)] * 5


def test_a_wait_ends_no_run_of_an_agent_that_mail_cannot_wake(host, ana):
    loop = host()
    asking = {"to": "ana", "kind": "question", "body": "Well?", "wait": True}
    assert loop.call_tool("team_send", asking).sequel == "ends"
    loop.ready(False)  # as `pi -p` always is
    assert loop.call_tool("team_send", asking).sequel == "goes_on"


def test_a_run_that_ends_at_a_tools_call_shares_its_last_prose(host):
    loop = host()
    loop.agent.share(True)
    for words in ("The tests pass.", ""):
        loop.run_started(by_human=False)
        loop.said(words)
        loop.run_ended()
    loop.record()
    assert [event.detail for event in loop.agent.team.events() if event.event == "shared"] == ["The tests pass."]


def start_job(ana, cleanup):
    env = os.environ | {HARNESS_OF: mark_of(ana.team.home, "t", "bo")}
    job = cleanup.enter_context(subprocess.Popen(["sleep", "60"], env=env, start_new_session=True))
    cleanup.callback(job.kill)
    return job


@pytest.mark.parametrize("canceled", [0, 1], ids=["the first", "the urgent one"])
def test_a_cancel_ends_only_the_job_that_began_while_the_run_served_that_request(host, ana, monkeypatch, canceled):
    monkeypatch.setattr(Recorder, "is_headless", True)
    loop = host()
    tasks, jobs = [], []
    with ExitStack() as cleanup:
        for priority in ("normal", "urgent"):
            tasks.append(ana.ask("bo", "Build it", "task", priority=priority))
            loop.seen([id for injection in loop.step(new_run=False) for id in injection.ids])
            loop.pump()
            jobs.append(start_job(ana, cleanup))
        ana.cancel(tasks[canceled].id)
        loop.pump()
        loop.run_ended("aborted")
        loop.pump()
        jobs[canceled].wait(30)
        assert jobs[1 - canceled].poll() is None


def test_a_job_that_begins_after_an_interruption_is_the_tasks(host, ana, monkeypatch):
    monkeypatch.setattr(Recorder, "is_headless", True)
    monkeypatch.setattr(Recorder, "stop_jobs", lambda _: loop.jobs_stopped(), raising=False)
    loop = host()
    task = ana.ask("bo", "Build it", "task")
    loop.seen(loop.step(new_run=False)[0].ids)
    urgent = ana.ask("bo", "This first", "task", priority="urgent")
    loop.seen(loop.step(new_run=False)[0].ids)
    loop.pump()
    with ExitStack() as cleanup:
        rejected = start_job(ana, cleanup)
        loop.call_tool("team_reply", {"id": urgent.id, "kind": "reject", "body": "No"})
        loop.pump()
        wanted = start_job(ana, cleanup)
        loop.run_ended(background=True)
        loop.pump()
        rejected.wait(30)
        assert wanted.poll() is None
        ana.cancel(task.id)
        loop.pump()
        wanted.wait(30)


def test_a_question_that_interrupts_a_task_costs_what_was_spent_until_its_answer(host, ana):
    loop = host()
    requests = []
    for kind, priority in (("task", "normal"), ("question", "urgent")):
        requests.append(ana.ask("bo", "Well?", kind, priority=priority))
        loop.seen(loop.step(new_run=False)[0].ids)
        loop.pump()
    for request, tokens in zip(reversed(requests), (100, 50_000), strict=True):
        loop.usage(tokens, None)
        loop.call_tool("team_reply", {"id": request.id, "body": "Done"})
    assert [ana.show(request.id).spent.tokens for request in requests] == [50_000, 100]


def test_a_run_that_its_humans_job_may_have_begun_serves_no_request(host, ana):
    loop = host()
    task = ana.ask("bo", "Build it", "task")
    loop.seen(loop.step(new_run=False)[0].ids)
    loop.run_ended(background=True)
    for by_human in (True, False):
        loop.run_started(by_human)
        loop.run_ended(text="For my user alone", background=True)
    loop.run_started(by_human=False)
    loop.usage(5000, None)
    loop.record()
    assert ana.show(task.id).spent is None
    ana.cancel(task.id)
    loop.pump()
    assert loop.adapter.stops == 0


def test_a_run_of_its_humans_that_has_left_no_job_does_not_hide_a_tasks_job_from_a_cancel(host, ana):
    loop = host()
    loop.run_started(by_human=True)
    loop.run_ended()
    task = ana.ask("bo", "Build it", "task")
    loop.seen(loop.step(new_run=False)[0].ids)
    loop.run_ended(background=True)
    loop.run_started(by_human=False)
    loop.usage(5000, None)
    loop.record()
    ana.cancel(task.id)
    loop.pump()
    assert (loop.adapter.stops, ana.show(task.id).spent.tokens) == (1, 5000)


def test_no_asker_is_given_the_words_of_a_run_that_a_job_of_unknown_origin_has_begun(host, ana):
    loop = host()
    task = ana.ask("bo", "Build it", "task")
    loop.seen(loop.step(new_run=False)[0].ids)
    loop.run_ended(text="I will begin soon")
    loop.run_started(by_human=False)
    loop.run_ended(text="For my user alone")
    loop.seen(loop.step(new_run=False)[0].ids)
    loop.run_ended()
    loop.record()
    assert "I will begin soon" in ana.wait(task.id, 0).body
