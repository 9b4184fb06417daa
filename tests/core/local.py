"""One machine's team in this process, on a clock that a test turns."""

import json
import os
import select
import subprocess
from contextlib import contextmanager
from itertools import permutations
from unittest.mock import patch

from teammates import Member, Team
from teammates.api.agent import Agent
from teammates.engine.machines import meeting, reaching, removing, streams
from teammates.engine.queries import invariants

MINUTE, HOUR, DAY = 60, 3600, 86_400


class LocalTeam:
    def __init__(self, home, now=1_900_000_000.0):
        self.home, self.now = home, now
        self._teams, self._engine_settings = [], {}
        self.team = self.open()

    def open(self):
        self._teams.append(Team("t", self.home, create=True, clock=lambda: self.now))
        self.set_engines()
        return self._teams[-1]

    def set_engines(self, **settings):
        """Set attributes of every engine of this machine, now and to come."""
        self._engine_settings |= settings
        for team in self._teams:
            vars(team.engine).update(self._engine_settings)

    def member(self, name, **options):
        return Member(name, self.open(), **options)

    def human(self):
        return self.member("human")

    def agent(
        self, name, session=None, takeover=False, labels=None, when_busy=None, about=None, folder=".", harness="test"
    ):
        agent = Agent(name, self.open(), folder)
        wishes = {"about": about, "labels": labels, "when_busy": when_busy, "takeover": takeover}
        try:
            agent.take_seat(harness, wakes=True, session=session, numbered=False, **wishes)
        except BaseException:
            agent.team.close()
            raise
        return agent

    def state(self, message, name=None):
        receipts = self.team.show(message.id).receipts
        (receipt,) = [receipts[name]] if name else receipts.values()
        return receipt.state

    def status(self, name):
        return self.team.profile(name).status

    def close(self):
        for team in self._teams:
            team.close()


def crash(member):
    """Lose the seat without giving it back, as a killed process does."""
    member.team.close()


def deliver(agent):
    """Hand an agent what is due and confirm it, as a harness does. Returns the deliveries."""
    deliveries = agent.take_mail(injects_while_running=True).deliveries
    agent.mark_seen(id for delivery in deliveries for id in delivery.ids)
    return deliveries


def ids(deliveries):
    return [delivery.message.id for delivery in deliveries]


def woken_with(script):
    """The bodies of all that wakes a script now."""
    return [delivery.message.body for delivery in iter(lambda: script.recv(0), None)]


def unread(member):
    return [message.body for message in member.inbox()]


def costs_and_caps(local):
    return {name: (it["cost"], it["cap"]) for name, it in local.team.budget()["members"].items()}


def was_rung(agent):
    """Whether its bell has rung since this was last asked."""
    rung = bool(select.select([agent.bell], [], [], 0)[0])
    agent.bell.drain()
    return rung


def logged(local, event):
    return [it.detail for it in local.team.events() if it.event == event]


def breaches(local):
    return [breach.problem for breach in local.team.engine.read(invariants.check)]


@contextmanager
def synced(local):
    """A transaction that must be on the disk when it ends."""
    with local.team.engine:
        pass  # upkeep has a transaction of its own
    with patch.object(local.team.engine.db, "sync", wraps=local.team.engine.db.sync) as sync:
        with local.team.engine as tx:
            yield tx
        assert sync.call_count == 1


class Wire:
    """Machines joined by nothing but the records that a test chooses to carry. They are `a`, `b` and so on."""

    def __init__(self, *machines):
        self.machines = {}
        self.in_flight = []  # (from, to, stream_kind, records)
        self._joined = set()  # (from, to)
        for local in machines:
            self.attach(local)
        self.join(*self.machines)

    @classmethod
    @contextmanager
    def of(cls, folder, count):
        """New machines. Each store must be sound when the test has done with it."""
        wire = cls(*(LocalTeam(folder / f"machine-{number}") for number in range(count)))
        try:
            yield wire
            assert [problem for local in wire.machines.values() for problem in breaches(local)] == []
        finally:
            for local in wire.machines.values():
                local.close()

    def __getattr__(self, id):
        return self.machines[id]

    def attach(self, local, family="", id=None):
        """Start a machine's link, which reaches nobody yet. Returns its id."""
        id = id or chr(ord("a") + len(self.machines))
        self.machines[id] = local
        self._joined = {pair for pair in self._joined if id not in pair}
        local.set_engines(starts_link=False)
        with local.team.engine as tx:
            streams.register_link(tx, id, f"{os.getpid()}-none", family)
        return id

    def add(self):
        """A newcomer, which meets nobody yet."""
        return self.attach(LocalTeam(self.a.home.with_name(f"machine-{len(self.machines)}"), self.a.now))

    def back_up(self, id):
        """A copy of a machine's folder as it is now, for `start_copy`."""
        home = self.machines[id].home
        copy = home.with_name(f"{home.name}-{os.urandom(4).hex()}")
        subprocess.run(["cp", "-a", home, copy], check=True)
        return copy

    def start_copy(self, home, family):
        return self.machines[self.attach(LocalTeam(home, self.a.now), family)]

    def reach(self, here, there):
        """One machine hears from another, and has yet to catch up with it."""
        other = self.machines[there].team.engine.read(streams.settings)
        with self.machines[here].team.engine as tx:
            meeting.meet(tx, there, other.store, there, other.family)
            reaching.set_reachable(tx, there, True)
        self._joined.add((there, here))

    def join(self, *ids, stream_kinds=(0, 1)):
        """These machines reach each other, and catch up."""
        pairs = list(permutations(ids, 2))
        for here, there in pairs:
            self.reach(here, there)
        self.flush(stream_kinds)
        for here, there in pairs:
            with self.machines[here].team.engine as tx:
                reaching.caught_up(tx, there)
        self.flush(stream_kinds)

    def part(self, id, *others):
        """A machine loses these others, or all."""
        for other in others or self.machines.keys() - {id}:
            for here, there in ((id, other), (other, id)):
                self._joined.discard((here, there))
                with self.machines[here].team.engine as tx:
                    reaching.set_reachable(tx, there, False)

    def remove(self, id, *on):
        for here in on:
            self._joined -= {(here, id), (id, here)}
            with synced(self.machines[here]) as tx:
                removing.remove(tx, id)

    def move(self, name, id="c"):
        """A machine takes a name over, and all who can hear of that do."""
        member = self.machines[id].member(name, join=False)
        member.join(takeover=True)
        self.flush()
        return member

    def later(self, seconds, stream_kinds=(0, 1)):
        """Turn every clock, let the timers fire, and carry what follows."""
        for local in self.machines.values():
            local.now += seconds
            with local.team.engine:
                pass
        self.flush(stream_kinds)

    def waiting(self, source, target, stream_kind=0):
        """The records that one machine has for another, each as its type's name and its fields."""
        with self.machines[source].team.engine as tx:
            return [tuple(json.loads(it[3])[1]) for it in streams.outgoing(tx, target, stream_kind, 0, 1 << 30)]

    def post(self, source, target, *records):
        """Carry records that the test has made."""
        with self.machines[source].team.engine as tx:
            for record in records:
                tx.post(target, record)
        self.flush()

    def pick_up(self, source, stream_kind=0, most_bytes=1 << 22, target=None):
        target = target or ("b" if source == "a" else "a")
        with self.machines[source].team.engine as tx:
            records = streams.outgoing(tx, target, stream_kind, 0, most_bytes)
        if records:
            self.in_flight.append((source, target, stream_kind, records))
        return bool(records)

    def drop_off(self, index=-1, ack=True):
        source, target, stream_kind, records = self.in_flight[index]
        with self.machines[target].team.engine as tx:
            cursor = streams.receive(tx, source, stream_kind, records)
        tags = {number: tag for number, _, tag, _ in records}
        if ack and cursor in tags:
            with self.machines[source].team.engine as tx:
                streams.acked(tx, target, stream_kind, cursor, tags[cursor])

    def carry(self, source, target, stream_kind=0, most_bytes=1 << 22):
        """One batch, even between machines that are apart, as a broker does. False if there was none."""
        if found := self.pick_up(source, stream_kind, most_bytes, target):
            self.drop_off()
        return found

    def flush(self, stream_kinds=(0, 1)):
        for _ in range(100):
            if not sum(self.carry(*pair, stream_kind) for pair in sorted(self._joined) for stream_kind in stream_kinds):
                return
        raise AssertionError("the machines never stop talking")
