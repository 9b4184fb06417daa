"""The list of all that may happen in a step. The modules that `__init__` imports fill it."""

from collections.abc import Callable
from typing import NamedTuple

from core.histories import inside
from core.histories.machine import AGENTS, GUEST, NAMES, SCRIPT
from teammates.protocol.kinds import REQUESTS

MINUTE, HOUR, DAY = 60, 3600, 86400
CATALOG = {}


class Entry(NamedTuple):
    play: Callable
    weight: int
    basic: bool  # without it, little else would have anything to work on
    machines: int  # how many it needs


def entry(weight=1, basic=False, machines=1):
    def add(play):
        assert play.__name__ not in CATALOG
        CATALOG[play.__name__] = Entry(play, weight, basic, machines)
        return play

    return add


def mix(dice, machines):
    """The entries of one history, each as often as its weight. A few that often meet find more than all at once."""
    share = dice.choice([0.15, 0.3, 0.6])
    fitting = {name: it for name, it in CATALOG.items() if it.machines <= machines}
    chosen = {name: it for name, it in fitting.items() if it.basic or dice.random() < share}
    return [name for name, it in chosen.items() for _ in range(it.weight * (1 if it.basic or share > 0.5 else 2))]


class NothingToDo(Exception):
    """An entry has found nothing to act on."""


class Turn:
    """What an entry chooses from."""

    def __init__(self, world, machine, dice):
        self.world, self.machine, self.dice = world, machine, dice
        self.team, self.witness, self.call = machine.team, world.witness, world.call

    def pick(self, *choices):
        if not choices:
            raise NothingToDo
        return self.dice.choice(choices)

    def chance(self, share):
        return self.dice.random() < share

    def agent(self):
        return self.machine.member(self.pick(*(name for name in self.machine.names if name in AGENTS)))

    def script(self):
        """One who receives by `recv`."""
        return self.machine.member(SCRIPT) if SCRIPT in self.machine.names and self.chance(0.8) else self.machine.human

    def member(self):
        if not self.machine.names or self.chance(0.1):
            return self.machine.human.as_typed() if self.chance(0.5) else self.machine.human
        member = self.machine.member(self.pick(*self.machine.names))
        return member.as_human().as_typed() if member.name in AGENTS and self.chance(0.05) else member

    def worker(self):
        """A member, and a request to it: mostly an open one, but it may have ended or be someone else's."""
        owed = [it for it in inside.rows(self.team, "open_requests") if it[2] in self.machine.names]
        if owed and self.chance(0.75):
            id, _, name, _ = self.pick(*owed)
            return self.machine.member(name), id
        return self.member(), self.request().id

    def name(self):
        return self.pick(*NAMES, *NAMES, "human", GUEST)

    def message(self, kinds=None):
        """One of the last few that members have sent and this machine has."""
        here = self.witness.stored[self.machine]
        sent = [it.message for it in self.witness.sent.values() if it.message.id in here]
        return self.pick(*[it for it in sent if kinds is None or it.kind in kinds][-6:])

    def request(self):
        return self.message(REQUESTS)

    def any_id(self):
        """Also of what the guard has written."""
        return self.pick(*list(self.witness.stored[self.machine])[-8:])

    def owner(self, message):
        """Mostly its sender, if that is here."""
        if message.sender in self.machine.names and self.chance(0.8):
            return self.machine.member(message.sender)
        return self.pick(self.machine.human, self.member())

    def words(self, member, what):
        """Text that the witness can trace to its writer."""
        return f"words-of-{member.name}-{what}"
