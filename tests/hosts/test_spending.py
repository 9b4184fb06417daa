"""A cap and a limit stop a real harness in the middle of its run."""

import time

import pytest

from demo.model import Gate, call
from rig.agents import Agent
from teammates import Team


@pytest.mark.long_repeats
@pytest.mark.parametrize("route", ["claude", "codex", "pi-headless"])  # these report their usage at each step
def test_a_cap_stops_the_run_and_the_task_comes_again_when_it_is_lifted(agents, model, route):
    model.script("bo", call("team_roster"), Gate(), Gate())  # the run may be stopped before its second call, or in it
    ana = agents.member("ana")
    Agent(agents, route)
    agents.team.budget(member="bo", tokens=1)
    task = ana.ask("bo", "Rewrite everything.", "task")
    agents.event("capped", "bo")
    agents.reaches(task, "queued")
    assert agents.team.show(task.id).spent.tokens > 0
    agents.team.budget(member="bo", tokens=-1)
    agents.reaches(task, "seen")


def test_a_limit_stops_the_run_and_the_model_is_told(agents, model):
    model.script("bo", Gate(), "I have stopped.")
    ana = agents.member("ana")
    Agent(agents, "claude")
    task = ana.ask("bo", "Rewrite everything.", "task", limit="1h")
    model.wait("bo", count=1)
    agents.reaches(task, "seen")
    with Team(agents.team.name, agents.team.home, clock=lambda: time.time() + 3601) as later:
        assert later.show(task.id).receipts["bo"].state == "timed_out"
    model.wait("bo", lambda request: "passed its limit of 1h" in request.text)
