"""Landing, in a repository of 5,000 files: our own time, and what batches save."""

import os
import random
import subprocess
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import psutil

from common import median, prose
from demo.sandbox import command_of
from teammates import Member

FILES = 5_000
ROUNDS = 15
SLOW_CHECK_SECONDS = 2


class Shop:
    """A repository, and a team that is tied to it."""

    def __init__(self, folder, stack):
        self.folder = Path(folder)
        self.root = self.folder / "shop"
        self.runs = self.folder / "runs"  # the check notes each tree here
        self.stack = stack
        self.count = 0
        os.environ["TEAM_HOME"] = str(self.folder / "teams")
        rng = random.Random(1)
        for number in range(FILES):
            path = self.root / self.file(number)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(prose(rng.choice([200, 2_000, 8_000]), rng))
        identity = ["-c", "user.name=user", "-c", "user.email=user@example.com", "-c", "commit.gpgSign=false"]
        for words in (["init", "-q"], ["add", "."], [*identity, "commit", "-qm", "Start"], ["gc", "-q"]):
            subprocess.run(["git", *words], cwd=self.root, check=True)
        self.set_check("true")
        self.asker = stack.enter_context(Member("ana", "shop"))

    @staticmethod
    def file(number):
        return f"part{number % 25}/module{number % 250}/file{number}.txt"

    def team(self, *words):
        subprocess.run(["team", *words], cwd=self.root, check=True, capture_output=True)

    def set_check(self, command):
        self.team("repo", "--check", command)
        self.runs.write_text("")

    def worker(self, name):
        member = self.stack.enter_context(Member(name, "shop", join=False))
        member.folder = member.join(worktree=True).folder
        return member

    def edit(self, worker, text="more"):
        """Change three files that no other task touches, and add one."""
        for _ in range(3):
            self.count += 1
            Path(worker.folder, self.file(self.count)).write_text(f"{text} {self.count}")
        Path(worker.folder, f"new{self.count}.txt").write_text(text)

    def begin(self, worker):
        task = self.asker.ask(worker.name, "Change some files", "task")
        assert worker.recv(60).message.id == task.id
        self.edit(worker)
        return task

    def landed(self, task):
        assert self.asker.wait(task.id, 120).change.landed

    def queues(self):
        root = self.asker.team.root
        return [it for it in psutil.process_iter() if command_of(it)[-2:] == ["teammates.repo", root]]

    def seconds_until_no_queue(self):
        start = time.perf_counter()
        while self.queues():
            time.sleep(0.05)
        return time.perf_counter() - start


def milliseconds(action):
    start = time.perf_counter()
    action()
    return (time.perf_counter() - start) * 1000


def reply_to_landed(shop, worker, reply, is_queue_running):
    """The check is `true`, so all of the time is ours."""
    times = []
    for _ in range(ROUNDS):
        task = shop.begin(worker)
        if not is_queue_running:
            shop.seconds_until_no_queue()
        times.append(milliseconds(lambda task=task: (reply(task), shop.landed(task))))
    return median(times)


def turn_to_delivery(shop, worker):
    """From the end of a run, which leaves one task's files in the folder, until the next task is delivered."""
    times = []
    task = shop.begin(worker)
    for _ in range(ROUNDS):
        worker.reply("Done", task.id)
        shop.landed(task)
        task = shop.asker.ask(worker.name, "Change some files", "task")
        times.append(milliseconds(lambda: worker.recv(60)))
        shop.edit(worker)
    worker.reply("Done", task.id)
    shop.landed(task)
    return median(times)


def twenty(shop, workers, together):
    """The seconds from the first reply until all have landed, and the number of checks."""
    shop.set_check(f"sleep {SLOW_CHECK_SECONDS}; echo >> {shop.runs}")
    tasks = [shop.begin(worker) for worker in workers]
    start = time.perf_counter()
    for worker, task in zip(workers, tasks, strict=True):
        worker.reply("Done", task.id)
        if not together:
            shop.landed(task)
    for task in tasks:
        shop.landed(task)
    return time.perf_counter() - start, len(shop.runs.read_text().splitlines())


def trees_to_find_the_bad_one(shop, workers, place):
    """A seventeenth proposal holds the check up, so that the sixteen wait for one batch."""
    gate = shop.folder / "gate"
    gate.touch()
    shop.set_check(f"git write-tree >> {shop.runs}; until [ -e {gate} ]; do sleep 0.05; done; [ ! -e bad ]")
    tasks = [shop.begin(worker) for worker in workers[:17]]
    Path(workers[1 + place].folder, "bad").touch()
    gate.unlink()
    for worker, task in zip(workers, tasks, strict=False):
        worker.reply("Done", task.id)
        while not shop.runs.read_text():
            time.sleep(0.01)
    gate.touch()
    bad = tasks.pop(1 + place)
    for task in tasks:
        shop.landed(task)
    assert workers[1 + place].recv(60).message.change.returns == 1
    workers[1 + place].reply("It cannot be done", bad.id, "fail")
    return len(set(shop.runs.read_text().split()[1:]))


def run(report):
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        shop = Shop(folder, stack)
        bo = shop.worker("bo")
        replies = {
            "Python": lambda task: bo.reply("Done", task.id),
            "the shell": lambda task: shop.team("reply", task.id, "Done", "--as", "bo"),
        }
        for route, reply in replies.items():
            for is_running, queue in ((True, "the queue running"), (False, "the queue to be started")):
                took = reply_to_landed(shop, bo, reply, is_running)
                report(f"a reply from {route} to landed, with {queue}", took, "ms", "under 150 ms", took < 150)
        took = turn_to_delivery(shop, bo)
        report("a task's turn to its delivery", took, "ms", "under 150 ms", took < 150)
        report("the queue ends, once idle, within", shop.seconds_until_no_queue(), "s")

        workers = [shop.worker(f"w{number}") for number in range(20)]
        batched, checks = twenty(shop, workers, together=True)
        singly, _ = twenty(shop, workers, together=False)
        report("20 proposals that arrive within one check take", checks, "checks", "at most 3", checks <= 3)
        report("… and land sooner than one at a time by", singly / batched, "x", "at least 6x", singly / batched >= 6)
        trees = max(trees_to_find_the_bad_one(shop, workers, place) for place in (0, 5, 10, 15))
        report("one bad proposal among 16 is found in, at worst", trees, "trees", "at most 10", trees <= 10)
        shop.seconds_until_no_queue()
