"""A team and an AMQ root, with the bridge run step by step in this process."""

import time

from amq.user import User
from teammates import Member
from teammates.api.team import Team
from teammates.bridges.amq.bridge import Bridge


class Scene:
    """`bo` is a member. `alice` uses AMQ, and is bo's peer."""

    def __init__(self, folder, root="mail"):
        self.home, self.root, self.later = folder / "teams", folder / root, 0
        self._opened = []
        self.bo = self.member("bo")
        self.alice = User(self.root, "alice")
        self.restart(cursor=0)
        self.bo.add_peer("alice")

    def clock(self):
        return time.time() + self.later

    def member(self, name, team="t"):
        self._opened.append(Member(name, team, home=self.home, clock=self.clock))
        return self._opened[-1]

    def restart(self, cursor=0, team="t"):
        """A new bridge, which knows only what is on disk. By default it replays the whole log."""
        self._opened.append(Team(team, self.home, clock=self.clock))
        self.bridge = Bridge(self._opened[-1], self.root, cursor)
        self.carry()

    def carry(self):
        self.bridge.sweep()
        self.bridge.work()

    def fetch(self, user=None):
        """What an AMQ user finds on draining."""
        self.carry()
        found = (user or self.alice).drain()
        self.carry()
        return found

    def next(self, member=None, **options):
        """The next message that wakes a member, if any."""
        self.carry()
        delivery = (member or self.bo).recv(timeout=0, **options)
        return delivery and delivery.message

    def state(self, message, name="alice"):
        self.carry()
        return self.bo.show(message.id).receipts[name].state

    def close(self):
        while self._opened:
            self._opened.pop().close()
