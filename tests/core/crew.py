"""One machine's team in this process, on a clock that a test turns."""

import os

from teammates import Member, Team
from teammates.engine import machines, streams
from teammates.member.agent import Agent

MINUTE, HOUR = 60, 3600


class Crew:
    def __init__(self, home, now=1_900_000_000.0):
        self.home, self.now = home, now
        self._teams = []
        self.team = self.open()

    def open(self):
        self._teams.append(Team("t", self.home, create=True, clock=lambda: self.now))
        return self._teams[-1]

    def member(self, name, **options):
        return Member(name, self.open(), **options)

    def human(self):
        return self.member("human")

    def agent(self, name, session=None, takeover=False, labels=None, when_busy=None, about=None, folder="."):
        agent = Agent(name, self.open(), folder)
        wishes = {"about": about, "labels": labels, "when_busy": when_busy, "takeover": takeover}
        try:
            agent.sit("test", wakes=True, session=session, numbered=False, **wishes)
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
    deliveries = agent.look(steers=True).deliveries
    agent.confirm(id for delivery in deliveries for id in delivery.ids)
    return deliveries


def ids(deliveries):
    return [delivery.message.id for delivery in deliveries]


class Wire:
    """Two machines, joined by nothing but the records that a test chooses to carry."""

    def __init__(self, one, other):
        self.crews = {"a": one, "b": other}
        self.in_flight = []  # (from, to, lane, records)
        stores = {}
        for id, crew in self.crews.items():
            with crew.team.engine as tx:
                streams.attach_link(tx, id, f"{os.getpid()}-none")
                stores[id] = tx.settings.store
        for here, there in ("ab", "ba"):
            with self.crews[here].team.engine as tx:
                machines.meet(tx, there, stores[there], there)
                machines.set_reachable(tx, there, True)
                machines.caught_up(tx, there)
        self.flush()

    def pick_up(self, source, lane=0, most_bytes=1 << 22):
        target = "b" if source == "a" else "a"
        with self.crews[source].team.engine as tx:
            records = streams.outgoing(tx, target, lane, 0, most_bytes)
        if records:
            self.in_flight.append((source, target, lane, records))
        return bool(records)

    def drop_off(self, index=-1, ack=True):
        source, target, lane, records = self.in_flight[index]
        with self.crews[target].team.engine as tx:
            cursor = streams.receive(tx, source, lane, records)
        tags = {number: tag for number, _, tag, _ in records}
        if ack and cursor in tags:
            with self.crews[source].team.engine as tx:
                streams.acked(tx, target, lane, cursor, tags[cursor])

    def flush(self, lanes=(0, 1)):
        for _ in range(1000):
            carried = [self.drop_off() for source in "ab" for lane in lanes if self.pick_up(source, lane)]
            if not carried:
                return
        raise AssertionError("the machines never stop talking")
