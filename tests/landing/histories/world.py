"""A team with worktrees on one machine or two, and the accidents that befall its workers and queues."""

import contextlib
import random

from landing.accidents import Killed, killed_at
from landing.histories.ledger import Ledger, checkout_of, leave_unfinished_work
from landing.stepped import pair, stepped
from rig.project import CHECK, FILES
from teammates import Refused
from teammates.git.folder import Folder

SHARED = "shared.txt"  # lines that are added to it conflict
LABELS = ("dev", "review")


class NothingToDo(Exception):
    """A step has found nothing to act on."""


class World:
    def __init__(self, seed, projects, pair=None):
        self.dice = random.Random(seed)
        self.projects, self.pair = projects, pair
        self.first = projects[0]
        self.ledger = Ledger()
        self.story = []
        self.homes = {"bo": self.first, "cy": self.first, "di": projects[-1]}
        self.running = set()  # the workers who have been handed something, and have not asked for more
        self.has_faults = False
        self.is_disturbed = False  # the queue has had a reason to say that nothing can land
        self.was_parted = False
        self.is_parted = False
        self.flake = self.first.machine.root / "flake"  # the next check fails, and deletes it
        self.outage = self.first.machine.root / "outage"  # every check fails
        self.settings = {
            "check": f"! rm {self.flake} 2>/dev/null && test ! -e {self.outage} && {CHECK}",
            "review": self.pick(None, None, "@review", "human", "cy"),
            "remote": "origin" if pair else None,
        }
        for project in projects:
            leave_unfinished_work(project)
            self.ledger.checkouts[project] = checkout_of(project)
            project.tie(**self.settings)
            self.carry()
        self.ana = self.first.member("ana")
        self.workers = {name: project.worker(name, LABELS) for name, project in self.homes.items()}
        self.carry()

    # Choosing

    def pick(self, *choices):
        if not choices:
            raise NothingToDo
        return self.dice.choice(choices)

    def chance(self, share):
        return self.dice.random() < share

    def worker(self):
        """Mostly one that is in a run."""
        busy = [it for it in self.workers.values() if it.name in self.running]
        return self.pick(*(busy if busy and self.chance(0.8) else self.workers.values()))

    def task(self):
        """One that waits for a queue, or one of the last few that were sent; and the machine that has accepted it."""
        tasks = self.ledger.tasks
        waiting = [it.task for project in self.projects for it in project.code.waiting() if it.task in tasks]
        id = self.pick(*(waiting if waiting and self.chance(0.7) else list(tasks)[-4:]))
        return tasks[id].team.show(id), tasks[id]

    # Looking

    def holds(self, worker):
        """What a worker's folder is for, and the id of that request."""
        state = Folder(self.homes[worker.name].code.branches(), worker.name).state
        return state.purpose, state.request

    def open_task_of(self, worker):
        """The task that is in a worker's folder, if it still waits for the worker."""
        purpose, request = self.holds(worker)
        return next((it for it in worker.member.pending() if it.id == request and purpose == "task"), None)

    # Acting

    def carry(self):
        if self.pair:
            self.pair.wire.flush()

    def later(self, seconds):
        for project in self.projects:
            project.later(seconds)

    def restart(self, worker):
        worker.crash()
        self.running.discard(worker.name)
        self.workers[worker.name] = self.homes[worker.name].worker(worker.name, LABELS)

    @contextlib.contextmanager
    def mortal(self, restart, share, points):
        """What is done in here may be killed at any of its first `points`."""
        if not (self.has_faults and self.chance(share)):
            yield
            return
        point = self.dice.randrange(points)
        try:
            with killed_at(point):
                yield
        except Killed:
            self.story.append(f"  killed at {point}")
            restart()
            raise NothingToDo from None

    def as_worker(self, worker):
        return self.mortal(lambda: self.restart(worker), share=0.2, points=30)

    def attempt(self, step, *values):
        """True unless it was refused, or killed."""
        self.story.append(" ".join([step.__name__, *(getattr(it, "name", "") for it in values)]))
        try:
            step(self, *values)
        except NothingToDo:
            return False
        except Refused as refusal:
            assert refusal.code != "bad_move", refusal
            self.story.append(f"  refused: {refusal}")
            return False
        return True


@contextlib.contextmanager
def world_of(seed, machines):
    files = FILES | {SHARED: "first\n"}
    if machines == 1:
        with stepped(files) as project:
            yield World(seed, [project])
    else:
        with pair(files) as both:
            yield World(seed, [both.a, both.b], both)
