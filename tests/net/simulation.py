"""Several machines in one process, on the real engine, store and link logic. One seed decides all that happens.

The network loses, repeats, delays and partitions. Links and members crash, machines sleep, and a power cut takes a
store back to its last sync. Then the faults stop, and everything must come right.
"""

import contextlib
import heapq
import itertools
import random
import select
import tempfile
from collections import Counter
from pathlib import Path
from unittest.mock import patch

from msgspec import msgpack

from teammates import Member, Refused
from teammates.engine import streams
from teammates.member.team import Team
from teammates.net import exchange
from teammates.net.frames import Card, Frame
from teammates.protocol import limits
from teammates.protocol.states import ENDINGS

ROVER = "rover"  # a name that the machines take from each other
ARRIVED = ("queued", "delivered", "seen", "answered")


class Machine:
    """Also the wire of its own link."""

    def __init__(self, world, number):
        self.world, self.random = world, world.random
        self.id, self.name = f"{number:032x}", f"member{number}"
        self.home = world.folder / self.id
        self.skew = self.random.uniform(-3600, 3600)
        self.stores = world.stores
        self.runs = itertools.count(1)
        self.asleep_until = self.cut_until = 0
        self.outcomes = {}
        self.boot()

    def boot(self):
        self.team = Team("forex", self.home, create=True, clock=lambda: 1e9 + self.skew + self.world.now)
        self.engine = self.team.engine
        self.engine.starts_link = False
        self.engine.db.pragma("wal_autocheckpoint=0")  # So the log only grows, and a sync is a length of it.
        self.wal = Path(self.team.root, "team.db-wal")
        self.engine.db.sync = self.sync
        self.members = {
            self.name: Member(self.name, self.team, labels=["pool"]),
            ROVER: Member(ROVER, self.team, join=False),
        }
        self.bell = self.team.new_bell()
        self.start_link()

    def sync(self):
        self.synced = self.wal.stat().st_size

    def start_link(self):
        with self.engine as tx:
            tx.db.update(tx.settings, networked=True)
            streams.attach_link(tx, self.id, self.bell.token)
            tx.durable = True
        self.born, self.due = self.world.now, 0
        self.link = exchange.Exchange(Card(self.id, self.name, tx.settings.store, next(self.runs)), self.engine, self)
        for other in self.world.machines:
            if other is not self:
                self.arrive(other.link.card, None)
                other.arrive(self.link.card, None)
                other.link.connected(self.id)

    def power_cut(self):
        database = self.wal.with_name("team.db")
        kept = database.read_bytes(), self.wal.read_bytes()[: self.synced]
        self.team.close()
        database.write_bytes(kept[0])
        self.wal.write_bytes(kept[1])
        self.outcomes = {key: state for key, state in self.outcomes.items() if state == "answered"}
        self.boot()

    def restart(self, name):
        """A member's process dies, as its bell shows, and another starts."""
        if bell := self.members[name]._bell:
            Path(self.team.root, "bells", bell.token).unlink(missing_ok=True)
        self.members[name] = Member(name, self.team, join=False)
        return self.members[name]

    def ready(self, machine):
        return True

    def send(self, machine, frame, lane):
        self.world.carry(self, machine, msgpack.decode(msgpack.encode(frame), type=Frame))

    def arrive(self, card, frame):
        self.link.received(card, frame, self.world.now - self.born)
        self.due = 0

    def step(self):
        """As the link does, it looks only when something has come, its bell has rung or its time is up."""
        if self.world.now >= self.asleep_until and (
            self.world.now >= self.due or select.select([self.bell], [], [], 0)[0]
        ):
            self.bell.drain()
            self.due = self.born + self.link.step(self.world.now - self.born)

    def has(self, id):
        with self.engine as tx:
            return tx.find_message(id) is not None


class World:
    def __init__(self, seed, folder):
        self.random, self.folder, self.now = random.Random(seed), folder, 0.0
        self.stores = self.random.random() < 0.3
        self.loss = self.random.choice([0, 0.1, 0.4])
        self.in_transit, self.serial = [], itertools.count()
        self.sent, self.read = [], set()
        self.file = folder / "file"
        self.file.write_bytes(self.random.randbytes(10_000))
        self.machines = []
        for number in range(3):
            self.machines.append(Machine(self, number))
        self.by_id = {machine.id: machine for machine in self.machines}

    def carry(self, sender, recipient, frame):
        if self.random.random() >= self.loss and self.now >= max(sender.cut_until, self.by_id[recipient].cut_until):
            for _ in range(1 + (self.random.random() < self.loss)):
                delay = self.random.expovariate(1) * (4 if self.random.random() < self.loss else 0)
                heapq.heappush(
                    self.in_transit, (self.now + delay, next(self.serial), recipient, sender.link.card, frame)
                )

    def pass_time(self, seconds):
        self.now += seconds
        for machine in self.machines:
            machine.step()
        while self.in_transit and self.in_transit[0][0] <= self.now:
            _, _, recipient, card, frame = heapq.heappop(self.in_transit)
            if self.now >= self.by_id[recipient].asleep_until:
                self.by_id[recipient].arrive(card, frame)
                self.by_id[recipient].step()

    def fault(self, machine):
        match self.random.choice(["link", "power", "power", "partition", "sleep", "member"]):
            case "link":
                machine.start_link()
            case "power":
                machine.power_cut()
            case "partition":
                machine.cut_until = self.now + self.random.uniform(1, 30)
            case "sleep":
                machine.asleep_until = self.now + self.random.uniform(1, 60)
            case "member":
                machine.restart(machine.name)

    def act(self, machine):
        pick = self.random.choice
        member = machine.members[pick([machine.name] * 3 + [ROVER])]
        if member.name == ROVER and self.random.random() < 0.2:
            member = machine.restart(ROVER)
            member.join(takeover=self.random.random() < 0.7)
        member.status()  # Refused unless the name is on this machine.
        to = pick([it.name for it in self.machines if it is not machine] + [ROVER])
        text = f"{len(self.sent)} " + "x" * pick([0, 10, 3000])
        attach = [self.file] * (self.random.random() < 0.1)
        mine = [message for sender, message in self.sent if sender is machine and message.kind == "task"]
        match pick(["tell", "tell", "ask", "ask", "any", "cancel", "work", "work", "work", "work"]):
            case "tell":
                self.sent.append((machine, member.tell(to, text, attach=attach)))
            case "ask":
                deadline = pick([None, None, 15])
                self.sent.append((machine, member.ask(to, text, "task", deadline=deadline, attach=attach)))
            case "any":
                self.sent.append((machine, member.ask("@pool", text, "task", any=True)))
            case "cancel" if mine and self.random.random() < 0.7:
                member.cancel(pick(mine).id)
            case "cancel" if member.name == ROVER:
                member.leave()
            case "work":
                self.work(member, pick(["answer", "answer", "reject", "update", "clarify", None]))

    def work(self, member, kind):
        if delivery := member.recv(0):
            self.read.update((id, member.name) for id in delivery.ids)
        for request in member.pending(1) if kind else ():
            self.read.add((request.id, member.name))
            member.reply("reply", request.id, kind)
        return delivery

    def check_safety(self, sample):
        for sender, sent in sample:
            for name, receipt in sender.team.show(sent.id).receipts.items():
                if receipt.state in ARRIVED and name != "@pool":
                    holders = [it for it in self.machines if name in (it.name, ROVER) and it.has(sent.id)]
                    assert holders, f"{sent.body[:5]} is {receipt.state}, but is not on the machine of {name}"
                assert receipt.state != "seen" or (sent.id, name) in self.read, f"{sent.body[:5]} was never read"
                before = sender.outcomes.get((sent.id, name))
                assert before in (None, receipt.state), f"{sent.body[:5]} closed as {before}, then {receipt.state}"
                if receipt.state in ENDINGS and sent.to != ("@pool",):
                    sender.outcomes[sent.id, name] = receipt.state

    def play(self, turns):
        for _ in range(turns):
            self.pass_time(self.random.choice([0, 0.1, 1]))
            machine = self.random.choice(self.machines)
            if self.random.random() < 0.08:
                self.fault(machine)
            elif self.now >= machine.asleep_until:
                with contextlib.suppress(Refused):
                    self.act(machine)
            self.check_safety(self.sent[-3:])

    def settle(self):
        """No more faults. Everyone answers all that comes, until a minute has passed with nothing to do."""
        self.loss, quiet = 0, 0
        for machine in self.machines:
            machine.asleep_until = machine.cut_until = 0
        for _ in range(400):
            self.pass_time(3)
            quiet += 1
            for machine in self.machines:
                for name, member in machine.members.items():
                    try:
                        while self.work(member, "answer"):
                            quiet = 0
                    except Refused:
                        machine.restart(name)
            if quiet == 8:
                return
        raise AssertionError("the team never comes to rest")

    def check_progress(self):
        for machine in self.machines:
            with machine.engine as tx:
                assert all(it.written == it.acked for it in streams.streams(tx)), f"a stream of {machine.name} is stuck"
            assert not (tasks := [it.id for it in machine.team.tasks(ended=0)]), f"{machine.name} has {tasks} open"
            assert not (bad := [it for it in machine.team.events() if it.event == "dropped"]), bad
            history = machine.team.history(None)
            for sender in self.machines:
                due = [
                    it.id
                    for by, it in self.sent
                    if by is sender and it.to == (machine.name,) and it.kind == "note" and it.sender == sender.name
                ]
                assert [it.id for it in history if it.id in due] == due, (
                    f"notes to {machine.name} are lost or out of order"
                )
            for attachment in (attachment for message in history for attachment in message.attachments):
                assert Path(attachment.path).read_bytes() == self.file.read_bytes()
        for sender, sent in self.sent:
            assert all(it.state != "sent" for it in sender.team.show(sent.id).receipts.values()), (
                f"{sent} never arrives"
            )
        holders = Counter(
            it.machine if not it.local else machine.name
            for machine in self.machines
            for it in machine.team.roster()
            if it.name == ROVER
        )
        assert len(holders) <= 1, f"the machines disagree on who holds a name: {holders}"


@contextlib.contextmanager
def small_world(seed):
    with (
        tempfile.TemporaryDirectory(dir="/dev/shm") as folder,
        patch.multiple(exchange, PIECE_BYTES_MAX=2000, BATCH_BYTES=1000),  # so that small mail splits and queues
        patch.multiple(limits, CHUNK_BYTES=4096, WATCH_SECONDS=0),
        patch("os.urandom", random.Random(seed).randbytes),
    ):
        world = World(seed, Path(folder))
        try:
            yield world
        finally:
            for machine in world.machines:
                machine.team.close()


def simulate(seed):
    with small_world(seed) as world:
        world.play(120)
        world.check_safety(world.sent)
        world.settle()
        world.check_safety(world.sent)
        world.check_progress()
    return world
