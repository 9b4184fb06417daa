"""Latency, throughput, idle cost and start-up, beside hcom in the same run.

hcom starts a process for each message, and our members are resident: the comparison is not like for like.
"""

import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import apsw
import psutil

from common import median, percentile, prose, timed
from demo.sandbox import harness, until
from rig.network import leave_network
from teammates import Member

BODY = prose(100)
SPAWN = multiprocessing.get_context("spawn")


class Hcom:
    def __init__(self, folder):
        (folder / "hcom/.tmp/flags").mkdir(parents=True)
        (folder / "hcom/.tmp/flags/update_check").touch()  # or it would look for updates
        self.database = str(folder / "hcom/hcom.db")
        self.env = {
            "HOME": str(folder),
            "HCOM_DIR": str(folder / "hcom"),
            "HCOM_RELAY_ENABLED": "0",
            "PATH": "/usr/bin",
        }
        for name in ("bob", *(f"ana{letter}" for letter in "abcdefgh")):
            self.start("start", "--as", name).communicate()

    def start(self, *words):
        return subprocess.Popen(
            [harness("hcom"), *words], env=self.env, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE
        )

    def send(self, sender="anaa"):
        process = self.start("send", "@bob", "--name", sender, "--", BODY)
        process.communicate()
        assert process.returncode == 0

    def latency(self):
        listener = self.start("listen", "--name", "bob", "--json", "--timeout", "10")
        with closing(apsw.Connection(self.database)) as db:
            db.set_busy_timeout(5000)
            until(lambda: db.execute("SELECT count(*) FROM notify_endpoints WHERE instance = 'bob'").get)
        time.sleep(0.01)
        start = time.perf_counter()
        sender = self.start("send", "@bob", "--name", "anaa", "--", BODY)
        assert BODY.encode() in listener.stdout.readline()
        elapsed = time.perf_counter() - start
        sender.communicate(), listener.communicate()
        return elapsed * 1000

    def rate(self, senders, count=400):
        start = time.perf_counter()
        with ThreadPoolExecutor(senders) as pool:
            list(
                pool.map(lambda n: [self.send("ana" + "abcdefgh"[n]) for _ in range(count // senders)], range(senders))
            )
        return count / (time.perf_counter() - start)


def receive(home, pipe):
    with Member("bo", "t", home=home) as bo:
        while True:
            bo.recv(timeout=0)
            pipe.send("waiting")
            message = bo.recv(notes=True).message
            pipe.send(time.perf_counter())
            pipe.recv()
            if message.kind == "question":
                bo.reply("ok", message.id)


def latencies(home, kind, count=1000):
    """From just before the send to the return of `recv` in another process, which was asleep."""
    here, there = SPAWN.Pipe()
    receiver = SPAWN.Process(target=receive, args=(home, there))
    receiver.start()
    found = []
    with Member("ana", "t", home=home) as ana:
        for _ in range(count):
            here.recv()
            time.sleep(0.002)
            start = time.perf_counter()
            ana.send("bo", BODY, kind)
            found.append((here.recv() - start) * 1000)
            here.send("go on")
    receiver.kill()
    return found


def bare_receiver(folder, pipe):
    db, bell = apsw.Connection(f"{folder}/bare.db"), os.open(f"{folder}/bell", os.O_RDWR)
    while os.read(bell, 1):
        db.execute("SELECT body FROM message ORDER BY rowid DESC LIMIT 1").fetchall()
        pipe.send(time.perf_counter())


def bare_latencies(folder, count=500):
    """The floor: one insert, one FIFO, one select."""
    db = apsw.Connection(f"{folder}/bare.db")
    db.execute("PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL; CREATE TABLE message (body)").fetchall()
    os.mkfifo(f"{folder}/bell")
    bell, (here, there) = os.open(f"{folder}/bell", os.O_RDWR), SPAWN.Pipe()
    receiver = SPAWN.Process(target=bare_receiver, args=(folder, there))
    receiver.start()
    found = []
    for _ in range(count):
        time.sleep(0.002)
        start = time.perf_counter()
        db.execute("INSERT INTO message VALUES (?)", (BODY,))
        os.write(bell, b".")
        found.append((here.recv() - start) * 1000)
    receiver.kill()
    return found


def send_many(home, name, count, barrier):
    with Member(name, "t", home=home) as me:
        barrier.wait()
        for _ in range(count):
            me.tell("bo", BODY)
        barrier.wait()


def rate(home, senders, count=8000):
    Member("bo", "t", home=home).close()
    barrier = SPAWN.Barrier(senders + 1)
    processes = [
        SPAWN.Process(target=send_many, args=(home, f"s{n}", count // senders, barrier)) for n in range(senders)
    ]
    for process in processes:
        process.start()
    barrier.wait()
    start = time.perf_counter()
    barrier.wait()
    elapsed = time.perf_counter() - start
    for process in processes:
        process.join()
    return count / elapsed


def idle(home, seconds=10):
    script = "from teammates import Member; bo = Member('bo', 't'); bo.recv(0); print(flush=True); bo.recv()"
    with subprocess.Popen([sys.executable, "-c", script], env={"TEAM_HOME": home}, stdout=subprocess.PIPE) as child:
        child.stdout.readline()
        time.sleep(0.5)
        process = psutil.Process(child.pid)
        before = sum(process.num_ctx_switches())
        time.sleep(seconds)
        found = sum(process.num_ctx_switches()) - before, process.memory_info().rss / 2**20
        child.kill()
    return found


def one_shots(home, hcom):
    def start(*argv):
        return lambda: subprocess.run(argv, env={"TEAM_HOME": home}, stdout=subprocess.DEVNULL, check=True)

    team = str(Path(sys.executable).with_name("team"))
    actions = start(sys.executable, "-c", "import apsw, json, argparse"), start(team, "tell", "bo", BODY), hcom.send
    return [median(times) for times in zip(*([timed(it, 1)[0] for it in actions] for _ in range(60)), strict=True)]


def run(report):
    def ratio(name, value, target):
        report(name, value, "x", f"at least {target}x", value >= target)

    with leave_network(), tempfile.TemporaryDirectory() as folder:
        hcom = Hcom(Path(folder))
        theirs, bare = [hcom.latency() for _ in range(200)], median(bare_latencies(folder))
        report("hcom: send to a waiting receiver, median", median(theirs), "ms")
        report("hcom: send to a waiting receiver, p99", percentile(theirs, 99), "ms")
        report("a bare insert and FIFO wake, median", bare, "ms")
        for kind in ("note", "question"):
            ours = latencies(f"{folder}/{kind}", kind)
            report(f"{kind}: send to a waiting receiver, median", median(ours), "ms")
            report(f"{kind}: send to a waiting receiver, p99", percentile(ours, 99), "ms")
            ratio(f"{kind}: faster than hcom at the median", median(theirs) / median(ours), 10)
            ratio(f"{kind}: faster than hcom at p99", percentile(theirs, 99) / percentile(ours, 99), 5)
            report(f"{kind}: slower than the bare insert and wake", median(ours) / bare, "x")
        for senders, target in ((1, 20), (8, 10)):
            theirs, ours = hcom.rate(senders), rate(f"{folder}/rate{senders}", senders)
            report(f"hcom: {senders} sending", theirs, "messages/s")
            report(f"{senders} sending, synced", ours, "messages/s")
            ratio(f"{senders} sending: times hcom", ours / theirs, target)
        wakes, memory = idle(f"{folder}/idle")
        report("an idle member: wake-ups in 10 s", wakes, "", "none", wakes == 0)
        report("an idle member: resident memory", memory, "MiB", "under 35", memory < 35)
        python, tell, native = one_shots(f"{folder}/idle", hcom)
        report("python -c 'import apsw, json, argparse'", python, "ms")
        report("hcom send, a native binary", native, "ms")
        report("team tell", tell, "ms")
        report("team tell, over that Python", tell / python, "x", "at most 2x", tell / python <= 2)
