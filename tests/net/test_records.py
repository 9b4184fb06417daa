"""A member machine may send any record at all. None may stop the stream, or leave the store unreadable."""

import contextlib
import json
import os
import random

import pytest

from core.histories.catalog import CATALOG, NothingToDo, Turn
from core.histories.world import small_world
from net.simulation import history
from teammates import Refused
from teammates.engine.machines import streams

TRAFFIC = ["ask", "tell", "ask_anyone", "ask_with_a_deadline", "attach_a_file", "deliver", "deliver", "answer"]
TRAFFIC += ["turn_down", "report_progress", "ask_back", "cancel_a_request", "end_a_run", "take_a_name_over", "claim"]
JUNK = [None, True, -1, 0, 1, 2**39, 2**70, 1e308, "", " ", "\x00", "\ud800", "../x", "@pool", "*", "x" * 300, [], {}]
JUNK += [
    "human",
    "guard",
    "note",
    "decision",
    "clarify",
    "answer",
    "notice",
    "held",
    "dead",
    "delivered",
    "unreachable",
]


def places(value):
    """Each (list, index) in a tree of lists."""
    for index, item in enumerate(value):
        yield value, index
        if isinstance(item, list):
            yield from places(item)


@pytest.mark.parametrize("seed", range(int(os.environ.get("SEEDS", 6))))
def test_real_records_with_changed_fields_are_applied_or_dropped(seed, monkeypatch):
    rng, receive, seen = random.Random(seed), streams.receive, []

    def note(tx, machine, stream_kind, records):
        seen.extend((tx.settings.machine, machine, data) for *_, data in records)
        return receive(tx, machine, stream_kind, records)

    with small_world(seed, strict=False) as world:
        monkeypatch.setattr(streams, "receive", note)
        for name, choices in history(seed, TRAFFIC, steps=60):
            world.step(name, choices)
        values = [item[index] for *_, data in seen for item, index in places(json.loads(data))]
        for recipient, sender, data in rng.choices(seen, k=400):
            record = json.loads(data)
            if record[1][0] == "Mail" and rng.random() < 0.8:
                message = record[1][1][0]
                fresh = rng.randbytes(8).hex()
                message[:] = [fresh if it == message[0] else it for it in message]
            for item, index in rng.sample(list(places(record)), rng.choice([1, 1, 2])):
                alike = [it for it in values if type(it) is type(item[index])]
                item[index] = json.loads(json.dumps(rng.choice(rng.choice([JUNK, alike or JUNK]))))
            machine = next(it for it in world.machines if it.id == recipient)
            with machine.team.engine as tx:
                for number, tag in tx.db.run("cursor", sender, 0):
                    assert receive(tx, sender, 0, [(number + 1, tag, tag, json.dumps(record).encode())]) == number + 1
            with contextlib.suppress(Refused, NothingToDo):
                CATALOG[rng.choice(["deliver", "answer", "ask_back", "end_a_run"])].play(Turn(world, machine, rng))
        assert 50 < sum(it.event == "dropped" for machine in world.machines for it in machine.team.events()) < 350
        for machine in world.machines:
            assert json.dumps([it.to_json() for it in (*machine.team.messages(), *machine.team.roster())])
