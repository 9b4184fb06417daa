"""Mail at random moments to each real harness: every message reaches the model once, and every request is answered."""

import random
import time
from contextlib import closing

import pytest

from demo.model import call
from rig.agents import HEADLESS, INTERACTIVE, Agent
from rig.ids import short
from rig.pi import AgentTeam

pytestmark = pytest.mark.network

MESSAGES = 100


@pytest.mark.parametrize("route", INTERACTIVE + HEADLESS)
def test_nothing_is_lost_or_doubled(sandbox, model, route):
    rng, requests, closed = random.Random(route), set(), set()

    def work(request):
        time.sleep(rng.random() * 0.03)
        for id in request.ids:
            if id not in closed and agents.team.show(id).kind in ("question", "task"):
                closed.add(id)
                return call("team_reply", id=id, body="done")
        return "Done."

    with closing(AgentTeam(sandbox, model)) as agents:
        ana, sent = agents.member("ana"), []
        model.always("bo", work)
        Agent(agents, route)
        for number in range(MESSAGES):
            kind = rng.choice(["question", "task", "note", "decision"]) if number < MESSAGES - 1 else "task"
            sent.append(ana.send("bo", f"Number {number}.", kind, priority=rng.choice(["normal", "normal", "urgent"])))
            requests |= {sent[-1].id} if kind in ("question", "task") else set()
            time.sleep(rng.random() * 0.25)
        for message in sent:
            while message.id not in requests and agents.becomes("bo", "idle") and agents.state(message) != "seen":
                agents.reaches(ana.tell("bo", "Read your notes.", priority="urgent"), "seen")
            agents.reaches(message, "answered" if message.id in requests else "seen")
        agents.becomes("bo", "idle")
        last = model.requests("bo")[-1]
        assert {message.body: last.text.count(f"id={short(message.id)}") for message in sent} == {
            it.body: 1 for it in sent
        }
        assert all(request.news.strip() for request in model.requests("bo"))
