"""An asker's name wanders among four machines, in seeded random histories. It must learn of the ending exactly once."""

import random

import pytest

from core.local import DAY, HOUR, Wire

STEPS = ("part", "part", "move", "move", "join", "carry", "carry", "flush", "wait", "prune", "read")
SEEDS = [seed if seed < 10 else pytest.param(seed, marks=pytest.mark.long) for seed in range(300)]


class Asker:
    def __init__(self, wire):
        self.wire = wire
        self.machine = "a"
        self.member = wire.a.member("ana")
        self.endings = []

    def move(self, machine):
        if machine != self.machine:
            self.wire.carry(self.machine, machine)
            self.machine = machine
            self.member = self.wire.machines[machine].member("ana", join=False)
            self.member.join(takeover=True)

    def read(self):
        bodies = [delivery.message.body for delivery in iter(lambda: self.member.recv(0), None)]
        self.endings += [body for body in bodies if "cannot be reached" not in body]
        self.wire.flush()


def take_a_step(dice, wire, asker):
    here, there = dice.sample("abcd", 2)
    match dice.choice(STEPS):
        case "part" | "join" | "carry" as step:
            getattr(wire, step)(here, there)
        case "move":
            asker.move(here)
        case "read":
            asker.read()
        case "prune":
            list(wire.machines[here].team.prune(wire.a.now + 1, True))
        case "wait":
            wire.later(HOUR)
        case "flush":
            wire.flush()


@pytest.mark.parametrize("seed", SEEDS)
def test_it_learns_once_even_if_the_workers_machine_is_lost(tmp_path, seed):
    dice = random.Random(seed)
    with Wire.of(tmp_path, 4) as wire:
        asker, bo = Asker(wire), wire.b.member("bo")
        wire.flush()
        request = asker.member.ask("bo", "x")
        wire.flush()
        for _ in range(dice.randint(0, 5)):
            take_a_step(dice, wire, asker)
        bo.reply("y", request.id) if dice.random() < 0.7 else bo.resolve(request.id, "no")
        for _ in range(dice.randint(1, 5)):
            take_a_step(dice, wire, asker)

        if asker.machine != "b" and dice.random() < 0.6:
            wire.carry("b", "a"), wire.part("b"), wire.join(*"acd")
        else:
            wire.join(*"abcd")
        wire.later(DAY), wire.later(DAY), asker.read()
        assert len(asker.endings) == 1
        wire.join(*"abcd"), wire.later(DAY), asker.read()
        assert len(asker.endings) == 1
