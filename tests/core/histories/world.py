"""Machines in one process, on the real engine, store and link logic, with a network and a clock between them."""

import contextlib
import errno
import fcntl
import heapq
import itertools
import os
import random
import sys
import tempfile
from collections import Counter
from pathlib import Path
from unittest.mock import patch

from core.histories import inside, receiving
from core.histories.catalog import CATALOG, NothingToDo, Turn
from core.histories.machine import AGENTS, NAMES, Machine
from core.histories.witness import Broken, Witness
from teammates import Refused, TeamError

HEARTBEAT, CATCH_UP = 3, 16  # seconds
SCRATCH = "/dev/shm" if sys.platform == "linux" else "/private/tmp"


class World:
    def __init__(self, seed, folder, size, strict):
        """If `strict`, the first breach is raised. Otherwise they gather in `witness.breaches`."""
        self.random, self.folder = random.Random(seed), folder
        self.now = self.wire_time = 0.0
        self.stores = self.random.random() < 0.3
        self.loss = self.random.choice([0, 0, 0.1, 0.4])
        self.latency = self.random.choice([0, 0.2])
        self.in_transit, self.serial = [], itertools.count()
        self.story = []  # each call, for whoever reads a failure
        self.succeeded = Counter()  # entries of the catalog, and methods of the product
        self.timers_first = True
        self.witness = Witness(self, strict)
        self.file = folder / "words-of-file"
        self.file.write_bytes(self.random.randbytes(10_000))
        self.machines = [Machine(self, number, NAMES[number::size]) for number in range(size)]

    def begin(self):
        late = self.machines[-1] if len(self.machines) > 2 and self.random.random() < 0.15 else None
        for machine in self.machines:
            machine.boot()
        for machine in self.machines:
            if len(self.machines) > 1 and machine is not late:
                machine.start_link()
            machine.human.join()
            for name in machine.names:
                machine.start(name)
        self.tick(0)
        self.story[:] = [f"{machine} has {', '.join(machine.names)}" for machine in self.machines]

    @property
    def live(self):
        return [machine for machine in self.machines if not machine.dead]

    # Steps

    def step(self, name, seed):
        """Play one entry of the catalog on a machine that is awake, let a moment pass, and check everything."""
        dice = random.Random(seed)
        if not any(machine.running for machine in self.machines):
            self.skip(min(machine.asleep_until for machine in self.live) - self.now + 1)
        machine = dice.choice([machine for machine in self.machines if machine.running])
        self.timers_first = dice.random() < 0.8
        with self.trying(machine):
            CATALOG[name].play(Turn(self, machine, dice))
            self.succeeded[name] += 1
        self.witness.look(machine)
        self.tick(dice.choice([0, 0, 0.1, 0.3, 1]))
        self.witness.look()

    @contextlib.contextmanager
    def trying(self, machine):
        """A refusal is a fine outcome of a random act, and so is a full disk. Any other error is a fault."""
        try:
            yield
        except Broken:
            raise
        except (NothingToDo, Refused):
            pass
        except Exception as error:
            expected = isinstance(error, TeamError) and (machine.full or isinstance(error, TimeoutError))
            if not expected:
                self.witness.breach("exception", f"On {machine}: {error!r}.", error)

    def call(self, method, *values, **options):
        """Call a method of the product. If it refuses, it must have changed nothing."""
        owner = method.__self__
        machine = next(it for it in self.live if owner in (it.team, it.guests) or getattr(owner, "team", 0) is it.team)
        told = [machine, owner, method.__name__, values, options, "…"]
        self.story.append(told)
        before = None
        if self.timers_first:
            machine.team.until_due()
            before = inside.log_length(machine.team), inside.folders(machine.team)
        try:
            result = told[-1] = method(*values, **options)
        except Refused as refusal:
            told[-1] = f"refused: {refusal.code}"
            if before and before != (inside.log_length(machine.team), inside.folders(machine.team)):
                self.witness.breach("refusal_changes", f"{method.__name__} changed {machine}, and said: {refusal}")
            if refusal.code in ("taken_over", "name_taken") and owner is not machine.human:
                self._lose_name(machine, getattr(owner, "name", None), refusal.code)
            raise
        self.succeeded[method.__func__] += 1
        return result

    def _lose_name(self, machine, name, code):
        machine.kill(name)
        if code == "name_taken" and name in machine.names:
            machine.names.remove(name)

    def tell(self, text):
        self.story.append(text)

    # Time

    def tick(self, seconds, skipped=0):
        """Let links run for a few seconds, and the clocks for `skipped` more."""
        away = [(it, not it.running) for it in self.live if not (it.online if it.link else it.running)]
        for machine in self.live:
            slept = min(max(machine.asleep_until - self.now, 0), seconds + skipped)
            machine.slept += slept
            machine.awake += seconds + skipped - slept
            if machine.link:
                machine.uptime += min(seconds, seconds + skipped - slept)
        self.now += seconds + skipped
        self.wire_time += seconds
        for machine, was_asleep in away:
            if machine.online:
                self.witness.came_back(machine, knows=was_asleep)
        for machine in self.live:
            machine.step_link()
        while self.in_transit and self.in_transit[0][0] <= self.wire_time:
            self._land()
            for machine in self.live:
                machine.step_link()

    def skip(self, seconds):
        """A long time, at the cost of two heartbeats: links that could hear each other before still can."""
        self.tell(f"{seconds:.0f} s pass")
        self.tick(HEARTBEAT, max(0, seconds - CATCH_UP - HEARTBEAT))
        self.tick(HEARTBEAT, CATCH_UP - HEARTBEAT)
        for machine in self.live:
            if machine.running:
                with self.trying(machine):
                    machine.team.until_due()

    # The network loses, repeats and delays envelopes

    def carry(self, sender, id, envelope):
        recipient = next((machine for machine in self.live if machine.id == id), None)
        if recipient and sender.online and self.random.random() >= self.loss:
            for _ in range(1 + (self.random.random() < self.loss)):
                delay = self.random.expovariate(0.25) if self.random.random() < self.loss else self.latency
                packet = sender, recipient, id, sender.link.credential, envelope
                heapq.heappush(self.in_transit, (self.wire_time + delay, next(self.serial), packet))

    def _land(self):
        while self.in_transit and self.in_transit[0][0] <= self.wire_time:
            sender, recipient, id, credential, envelope = heapq.heappop(self.in_transit)[-1]
            if recipient.online and recipient.id == id and not sender.dead:
                recipient.arrive(sender, credential, envelope)
                if envelope.piece and self.witness.is_catching_up(recipient):
                    self._wake_agents(recipient)

    def _wake_agents(self, machine):
        """Real agents look as soon as their bell rings, and so between one batch of mail and the next."""
        machine.step_link()
        for name, agent in list(machine.processes.items()):
            if name in AGENTS and inside.is_rung(agent.bell):
                with self.trying(machine):
                    receiving.look(Turn(self, machine, self.random), agent)

    # The disks

    def sync(self, fd):
        """Stands in for the system's call, and so knows what a power cut would leave."""
        path = path_of(fd)
        machine = next((it for it in self.live if path.startswith(f"{it.home}/")), None)
        if machine is None:
            return
        if inside.is_log(path):
            machine.synced = os.fstat(fd).st_size
            return
        if machine.full:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def path_of(fd):
    if sys.platform == "linux":
        return os.readlink(f"/proc/self/fd/{fd}")
    return os.fsdecode(fcntl.fcntl(fd, fcntl.F_GETPATH, bytes(1024)).partition(b"\0")[0])


@contextlib.contextmanager
def small_world(seed, size=3, strict=True):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("TEAM_")}
    with contextlib.ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory(dir=SCRATCH))
        world = World(seed, Path(folder), size, strict)
        for change in (
            *inside.small_limits(),
            patch("os.environ", environment | {"LOGNAME": "user"}),
            patch("os.urandom", random.Random(seed).randbytes),
            patch("os.fdatasync", world.sync, create=True),
            patch("teammates.system.disk.fcntl", None),  # so that macOS, too, comes to that call
        ):
            stack.enter_context(change)
        try:
            world.begin()
            yield world
        finally:
            for machine in world.live:
                machine.team.close()
