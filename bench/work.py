"""The work queue, claims and search."""

import multiprocessing
import os
import random
import subprocess
import tempfile
import time

from common import big_store, median, prose, timed
from teammates import Member, Team

SPAWN = multiprocessing.get_context("spawn")
WORKERS, TASKS = 20, 10_000


def worker(home, name, barrier):
    with Member(name, "t", labels=["qa"], home=home) as me:
        barrier.wait()
        barrier.wait()
        while True:
            me.reply("done", me.recv().message.id)


def drain(home, by_name):
    """Tasks a second, from a full queue to the last answer."""
    barrier = SPAWN.Barrier(WORKERS + 1)
    workers = [SPAWN.Process(target=worker, args=(home, f"w{n}", barrier), daemon=True) for n in range(WORKERS)]
    for process in workers:
        process.start()
    barrier.wait()
    with Member("lead", "t", home=home) as lead:
        for number in range(TASKS):
            lead.ask(f"w{number % WORKERS}" if by_name else "@qa", prose(100), "task", any=not by_name)
        barrier.wait()
        start = time.perf_counter()
        assert len({lead.recv(60).message.re for _ in range(TASKS)}) == TASKS
        elapsed = time.perf_counter() - start
    for process in workers:
        process.kill()
    return TASKS / elapsed


def claim_checks(folder):
    subprocess.run(["git", "init", "-q", folder], check=True)
    os.chdir(folder)
    shapes = ["src/part{}/**", "src/shared/file{}.py", "tests/test_{}_*.py", "**/fixture{}.json"]
    with Member("ana", "t", home=f"{folder}/home") as ana, Member("bo", ana.team) as bo:
        ana.claim(*(shapes[number % 4].format(number) for number in range(1000)))
        paths = [shapes[n % 4].replace("**", "deep/er").replace("*", "x").format(n) for n in range(2000)]
        return timed(lambda: bo.check_edit(random.choice(paths)), 1000)


def run(report):
    with tempfile.TemporaryDirectory() as folder:
        named, pooled = drain(f"{folder}/named", True), drain(f"{folder}/pooled", False)
        report("20 workers drain 10,000 tasks sent by name", named, "tasks/s")
        report("… sent to a label's queue", pooled, "tasks/s")
        report("… the queue's share of that rate", pooled / named, "x", "at least 0.5x", pooled / named >= 0.5)
        check = median(claim_checks(f"{folder}/repo"))
        report("a claim check among 1,000 claims", check, "ms", "under 1 ms", check < 1)
    home, name = big_store(1_000_000)
    with Team(name, home) as team, Member("new", team):
        for words in ("w15000x", "w300x w20x", "parser", "the", "the test", "pars*", "absent"):
            for who, reader in (("the human", None), ("a model", "m7"), ("a newcomer", "new")):
                took = median(timed(lambda words=words, reader=reader: team.search(words, reader=reader), 5))
                report(f"{who} searches a million messages for {words!r}", took, "ms", "under 50 ms", took < 50)
