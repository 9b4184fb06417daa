"""A subagent outlives the run that started it. What it spends is counted, and it ends with the work that it was for."""

import time
from contextlib import closing

import pytest

from demo.model import call
from demo.sandbox import until
from rig.agents import Agent
from teammates import Member, Team
from teammates.api.agent import Agent as HostedMember
from teammates.host.subagents import Subagents

STEP_TOKENS = 10_000
QUIET_SECONDS = 1.5  # a subagent that runs makes several calls in each second


def spawn(harness):
    if harness == "codex":
        return call("spawn_agent", task_name="errand", message="Errand.", fork_turns="none")
    return call(
        "Agent", description="errand", prompt="Errand.", subagent_type="general-purpose", run_in_background=True
    )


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
    own_steps = [spawn(bo.harness), call("team_reply", id=task.id, kind="update", body="It runs.")]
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
