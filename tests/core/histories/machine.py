"""One machine: its clock, disk, store, link and the processes of its members."""

import itertools

from msgspec import msgpack

from core.histories import inside
from teammates import Member, Team, TeamError
from teammates.api.agent import Agent
from teammates.api.guests import Guests
from teammates.net.envelopes import Credential, Envelope
from teammates.net.exchange import Exchange

AGENTS = ("ana", "bo", "cy", "di")
SCRIPT, GUEST, LABEL = "eve", "gus", "qa"
NAMES = (*AGENTS, SCRIPT)
LABELS = {"ana": [], "bo": [LABEL], "cy": [LABEL], "di": [LABEL], "eve": [LABEL]}
EPOCH = 1_900_000_000


class Machine:
    """Also the wire of its own link."""

    def __init__(self, world, number, names, runs=None):
        self.world, self.number, self.names = world, number, list(names)
        self.id, self.name = f"{number:032x}", f"m{number}"
        self.family = self.id
        self.original = None  # whose key it still uses, if it was restored from a snapshot
        self.home = world.folder / self.name
        self.stores = world.stores
        self.runs = runs or itertools.count(1)
        self.skew = world.random.uniform(-3600, 3600)
        self.clock_error = 0
        self.awake = 0.0  # seconds in all
        self.asleep_until = self.cut_until = 0
        self.dead = self.full = self.was_full = False
        self.removed = set()  # the machines that it no longer listens to
        self.removed_credentials = set()  # what those were called at the time
        self.link = None

    def __repr__(self):
        return self.name

    def clock(self):
        return EPOCH + self.skew + self.world.now + self.clock_error

    @property
    def running(self):
        return not self.dead and self.world.now >= self.asleep_until

    @property
    def online(self):
        return self.running and self.link is not None and self.world.now >= self.cut_until

    def talks_to(self, other):
        """Whether mail flows between the two when nothing is wrong."""
        apart = self.dead or other.dead or other in self.removed or self in other.removed
        return other is self or not apart

    def boot(self):
        self.slept, self.synced, self.full = 0.0, 0, False
        self.team = Team("forex", self.home, create=True, clock=self.clock)
        inside.prepare(self.team, lambda: EPOCH + self.slept)
        self.guests = Guests(self.team, "amq")
        self.start_the_human()
        self.processes = {}
        self.unconfirmed = {}  # what each process was handed, and has not confirmed
        self.bell = self.team.new_bell()
        if self.link:
            self.start_link()

    # Members

    def start_the_human(self):
        self._human = Member("human", self.team, join=False)
        self._human.folder = str(self.world.folder)

    @property
    def human(self):
        return self._human

    def start(self, name, takeover=False, session=None):
        call, folder = self.world.call, str(self.world.folder)
        if name == SCRIPT:
            member = Member(name, self.team, join=False)
            member.folder = folder
            call(member.join, labels=LABELS[name], takeover=takeover)
        else:
            member = Agent(name, self.team, folder)
            wishes = {"about": None, "labels": LABELS[name], "when_busy": "reject" if name == "di" else None}
            call(member.take_seat, "test", wakes=True, session=session, takeover=takeover, numbered=False, **wishes)
        if name not in self.names:
            self.names.append(name)
        self.processes[name], self.unconfirmed[name] = member, []
        return member

    def member(self, name):
        return self.processes.get(name) or self.start(name)

    def kill(self, name):
        if name in ("human", self._human.name):
            inside.kill(self.human)
            self.start_the_human()
        elif member := self.processes.pop(name, None):
            inside.kill(member)

    # The link

    def start_link(self):
        store = inside.register_link(self.team, self.id, self.bell, self.family)
        self.uptime = self.due = 0.0  # The link's clock, which stands still in sleep.
        self.link = Exchange(
            Credential(self.id, self.name, store, next(self.runs), self.family), self.team.engine, self
        )
        for other in self.world.live:
            if other is not self and other.link:
                self.arrive(other, other.link.credential, None)
                other.arrive(self, self.link.credential, None)
                other.link.connected(self.id)

    def reaches(self, other):
        """Whether its link believes that it does."""
        remote = self.link and self.link.remotes.get(other.id)
        return bool(remote and remote.reachable)

    def knows(self, other):
        return other.link is not None and (other.id, other.link.credential.store) in inside.rows(self.team, "machines")

    def ready(self, machine):
        return True

    def send(self, machine, envelope, stream_kind):
        self.world.carry(self, machine, msgpack.decode(msgpack.encode(envelope), type=Envelope))

    def arrive(self, sender, credential, envelope):
        if sender not in self.removed and (credential.machine, credential.store) not in self.removed_credentials:
            needs_step = self.link.received(credential, envelope, self.uptime)
            if needs_step or envelope.piece:
                self.due = 0

    def step_link(self):
        """As the link does, it looks only when something has come, its bell has rung or its time is up."""
        if not (self.link and self.running and (self.uptime >= self.due or inside.is_rung(self.bell))):
            return
        self.bell.drain()
        self.due = self.uptime + 1  # if the step fails
        try:
            self.due = self.link.step(self.uptime)
        except Exception as error:
            if not (self.full and isinstance(error, TeamError)):
                self.world.witness.breach("link_fails", f"The link of {self} fails with {error!r}.", error)
        if self.link.is_copy and not self.original:
            self.world.witness.breach("taken_for_a_copy", f"{self} takes itself for a copy.")
        elif self.link.is_copy:
            self.world.tell(f"{self} finds that it is a copy")
            if self.full:  # No link can start until there is room.
                self.world.tell(f"{self} has room again")
                self.full = False
                inside.limit_disk(self.team, full=False)
            self.original.id, self.id, self.original = self.id, f"{self.number:032x}", None
            self.link = None  # If its disk is full, it has no link until one is started again.
            with self.world.trying(self):
                self.start_link()
