"""200 members, each in a process of its own. BENCH_MINUTES sets how long the 20 pairs talk (5 for the docs' figure)."""

import multiprocessing
import os
import random
import tempfile
import time

import psutil

from common import median, percentile, prose
from teammates import Member

FORK = multiprocessing.get_context("fork")
MEMBERS, PAIRS, ASKS_A_SECOND = 200, 20, 10
SECONDS = float(os.environ.get("BENCH_MINUTES", 0.5)) * 60


def member(home, number, results):
    with Member(f"m{number}", "t", home=home) as me:
        me.recv(0)
        results.put("ready")
        while True:
            message = me.recv().message
            if message.kind == "question":
                me.reply(str(time.perf_counter()), message.id)
            elif message.body == "talk":
                results.put(talk(me, f"m{number + PAIRS}"))
            else:
                arrived = time.perf_counter()
                me.recv(0.5)  # so that reporting takes no time from the others' arrival
                results.put(arrived)


def talk(me, partner):
    found, start = [], time.perf_counter() + random.random()
    for count in range(int(SECONDS * ASKS_A_SECOND)):
        time.sleep(max(0, start + count / ASKS_A_SECOND - time.perf_counter()))
        asked = time.perf_counter()
        answer = me.wait(me.ask(partner, prose(100)).id, 60)
        found.append(((float(answer.body) - asked) * 1000, (time.perf_counter() - asked) * 1000))
    return found


def footprint(processes, home):
    busy = [psutil.Process(process.pid) for process in processes[: 2 * PAIRS]]
    memory = median(it.memory_info().rss for it in busy) / 2**20
    return memory, max(it.num_fds() for it in busy), os.path.getsize(f"{home}/t/team.db-wal") / 2**20


def run(report):
    with tempfile.TemporaryDirectory() as home:
        results = FORK.Queue()
        processes = [FORK.Process(target=member, args=(home, n, results), daemon=True) for n in range(MEMBERS)]
        for process in processes:
            process.start()
            results.get(timeout=60)
        with Member("lead", "t", home=home) as lead:
            returns, lasts = [], []
            for _ in range(9):
                time.sleep(0.3)
                start = time.perf_counter()
                lead.tell("*", prose(100), "decision", yes=True)
                returns.append((time.perf_counter() - start) * 1000)
                lasts.append((max(results.get(timeout=60) for _ in processes) - start) * 1000)
            report(
                "a decision to 200 waiting members: the send returns",
                median(returns),
                "ms",
                "25 ms",
                median(returns) < 25,
            )
            report("a decision to 200 waiting members: the last arrives", median(lasts), "ms")
            lead.tell(",".join(f"m{n}" for n in range(PAIRS)), "talk", "decision", yes=True)
            time.sleep(SECONDS / 2)
            early = footprint(processes, home)
            arrivals, answers = zip(
                *(pair for _ in range(PAIRS) for pair in results.get(timeout=SECONDS + 60)), strict=True
            )
            late = footprint(processes, home)
        for process in processes:
            process.kill()
    p99 = percentile(arrivals, 99)
    report(f"20 pairs, 10 questions a second each, {SECONDS:.0f} s: arrival, median", median(arrivals), "ms")
    report("… arrival, p99", p99, "ms", "under 20 ms", p99 < 20)
    report("… question and answer, p99", percentile(answers, 99), "ms")
    for name, unit, before, after in zip(
        ("memory", "descriptors", "the WAL"), ("MiB", "", "MiB"), early, late, strict=True
    ):
        report(f"… {name} at the end (halfway: {before:.1f})", after, unit, "flat", after <= before * 1.1)
