"""This measures the dashboard in a real terminal, and exports, on a million messages among 50 members."""

import os
import pty
import select
import subprocess
import time
from contextlib import contextmanager

import psutil

from common import big_store, median, percentile
from teammates import Member
from teammates.protocol.times import iso


def run(report):
    home, name = big_store(1_000_000)
    env = os.environ | {"TEAM_HOME": home, "TEAM_CHANNEL": name}
    with Member("m0", name, home=home) as sender, Member("m1", name, home=home) as reader:
        starts = []
        for _ in range(3):
            with dashboard(env) as (_, _, seconds):
                starts.append(seconds * 1000)
        report("team top: first screen", median(starts), "ms", "under 1,000", median(starts) < 1000)
        with dashboard(env) as (process, terminal, _):
            delays = [delay(sender, reader, terminal, f"ping{os.urandom(4).hex()}") for _ in range(30)]
            report("team top: send to screen, median", median(delays), "ms", "under 100", median(delays) < 100)
            report("team top: send to screen, 90th percentile", percentile(delays, 90), "ms")
            delays = [delay_of_need(sender, terminal, f"need{os.urandom(4).hex()}") for _ in range(10)]
            report("team top: a need shows, median", median(delays), "ms", "under 1,000", median(delays) < 1000)
            memory, before = process.memory_info().rss / 2**20, sum(process.cpu_times()[:2])
            report("team top: memory", memory, "MiB", "under 150", memory < 150)
            skim(terminal, 3)
            report("team top: CPU while only the ages change", (sum(process.cpu_times()[:2]) - before) / 0.03, "%")
        tenth = ["--since", iso(sender.team.history(1000)[0].created_at - 2.9 * 86_400)]
    for title, words in (
        ("export json, a tenth", ["export", "--format=json", *tenth]),
        ("export json, all", ["export", "--format=json"]),
        ("export html, a tenth", ["export", "--format=html", *tenth]),
    ):
        seconds, memory = cost(["team", *words], env)
        report(f"team {title}: time", seconds, "s")
        report(f"team {title}: peak memory", memory, "MiB", "under 150", memory < 150)


@contextmanager
def dashboard(env):
    terminal, inside = pty.openpty()
    start = time.perf_counter()
    env = env | {"TERM": "xterm-256color", "COLUMNS": "180", "LINES": "50"}
    process = psutil.Popen(["team", "top"], env=env, stdin=inside, stdout=inside, stderr=inside)
    os.close(inside)
    try:
        read_until(terminal, b"answered")
        yield process, terminal, time.perf_counter() - start
    finally:
        process.kill()
        process.wait()
        os.close(terminal)


def delay(sender, reader, terminal, text):
    skim(terminal, 0.23)
    start = time.perf_counter()
    message = sender.tell(reader.name, text)
    read_until(terminal, text.encode())
    took = time.perf_counter() - start
    reader.read(message.id)  # so that nothing stays unread in the cached store
    return took * 1000


def delay_of_need(sender, terminal, text):
    """A question is in three panes. Only "Needs you" puts it in quotation marks."""
    skim(terminal, 0.23)
    start = time.perf_counter()
    question = sender.ask("human", text)
    read_until(terminal, f'"{text}"'.encode())
    took = time.perf_counter() - start
    sender.cancel(question.id)
    Member("human", sender.team, join=False).inbox(mark_read=True)  # so that nothing stays open or unread
    return took * 1000


def read_until(terminal, wanted):
    seen = b""
    while wanted not in seen:
        assert select.select([terminal], [], [], 30)[0], f"no {wanted} after: {seen[-2000:]}"
        seen += os.read(terminal, 1 << 16)


def skim(terminal, seconds):
    end = time.monotonic() + seconds
    while (left := end - time.monotonic()) > 0:
        if select.select([terminal], [], [], left)[0]:
            os.read(terminal, 1 << 16)


def cost(argv, env):
    """Seconds, and the most memory in MiB."""
    start, most = time.perf_counter(), 0
    process = psutil.Popen(argv, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while process.poll() is None:
        most = max(most, process.memory_info().rss)
        time.sleep(0.02)
    assert process.returncode == 0, argv
    return time.perf_counter() - start, most / 2**20
