"""`kill -9` at random, 1,000 times, of senders, receivers and hosts: nothing accepted is lost, nothing closes twice."""

import json
import os
import random
import sys
import time
from collections import Counter
from subprocess import DEVNULL

from demo.sandbox import until
from teammates import Member, Team
from teammates.protocol.kinds import CLOSING

KILLS = int(os.environ.get("SOAK_KILLS", 1000))
# Each process appends what it was promised, or has read, to a file: one write a line, so a kill cuts none.
SENDER = """
import itertools, json, os, random, sys, time, teammates
log, name = os.open(sys.argv[1], os.O_WRONLY | os.O_APPEND | os.O_CREAT), sys.argv[2]
done = sum(1 for line in open(sys.argv[1]) if json.loads(line)[:2] == ["accepted", name])
with teammates.Member(name, "t") as me:
    for number in itertools.count(done):  # the send that a kill cut short is repeated under the same key
        to = ["script", "host", "@pool"][number % 3]
        kind = "decision" if number % 10 == 0 and to != "@pool" else "task"
        sent = me.send(to, f"{name} {number}", kind, id=str(number), any=to == "@pool")
        os.write(log, json.dumps(["accepted", name, sent.id]).encode() + b"\\n")
        time.sleep(random.expovariate(50))
"""
SCRIPT = """
import json, os, sys, teammates
log = os.open(sys.argv[1], os.O_WRONLY | os.O_APPEND | os.O_CREAT)
with teammates.Member(sys.argv[2], "t", labels=["pool"]) as me:
    while delivery := me.recv(mark_seen=False):
        os.write(log, json.dumps(["read", me.name, delivery.message.id]).encode() + b"\\n")
        me.mark_seen(delivery.ids)
        if delivery.message.kind == "task":
            me.reply(delivery.message.body, delivery.message.id)
"""
HOST = """
import json, os, select, sys
from teammates.host.joining import JoinAs
from teammates.host.loop import HostLoop
log, injected = os.open(sys.argv[1], os.O_WRONLY | os.O_APPEND | os.O_CREAT), []
class Harness:
    harness, wakes, injects_while_running, is_headless, inject = "soak", True, False, False, injected.append
    stop_run = seat_changed = tell_human = lambda *_: None
loop = HostLoop(Harness(), ".")
loop.join(JoinAs("t", sys.argv[2], labels=["pool"]))
loop.ready()
while True:
    loop.pump()
    if not injected:
        select.select([loop.fileno()], [], [], loop.timeout())
        continue
    ids = injected.pop().ids
    os.write(log, "".join(json.dumps(["read", sys.argv[2], id]) + "\\n" for id in ids).encode())
    loop.seen(ids)
    for request in loop.agent.status().active:
        loop.call_tool("team_reply", {"id": request.id, "body": request.body})
    loop.run_ended()
"""
PROGRAMS = {"ana": SENDER, "bo": SENDER, "script": SCRIPT, "spare": SCRIPT, "host": HOST}


def test_a_thousand_kills(sandbox):
    log, rng = sandbox.root / "log", random.Random(1)
    for name in PROGRAMS:
        Member(name, "t", home=sandbox.team_home).close()

    def start(name):
        return sandbox.spawn([sys.executable, "-c", PROGRAMS[name], log, name], stdout=DEVNULL)

    running = {name: start(name) for name in PROGRAMS}
    for _ in range(KILLS):
        time.sleep(rng.uniform(0, 0.25))  # the moment of a kill is the random input
        name = rng.choice(list(PROGRAMS))
        assert running[name].poll() is None, f"{name} ended by itself"
        running[name].kill()
        running[name].wait()
        running[name] = start(name)
    for name in ("ana", "bo"):
        running[name].kill()
        running[name].wait()

    with Team("t", sandbox.team_home) as team, Member("human", team) as human:

        def is_drained():
            human.retry()
            mail = [team.profile(name).queued for name in PROGRAMS]
            return not team.tasks(limit=1, ended=0) and not any(mail) and not Member("host", team, join=False).inbox()

        until(is_drained, "the queues to drain", timeout=300)
        messages = {message.id: message for message in team.messages()}
        assert team.engine.db.pragma("integrity_check") == [("ok",)]
    lines = [json.loads(line) for line in log.read_text().splitlines()]
    accepted, read = ({id for what, _, id in lines if what == wanted} for wanted in ("accepted", "read"))
    sent = [message for message in messages.values() if message.sender in ("ana", "bo")]
    closings = Counter(it.re for it in messages.values() if it.kind in CLOSING and not it.late)
    assert accepted <= messages.keys() and {it.id for it in sent} <= read
    assert len({it.body for it in sent}) == len(sent)
    for task in (it for it in sent if it.kind == "task"):
        (receipt,) = task.receipts.values()
        assert (receipt.state, closings[task.id], messages[receipt.reply].body) == ("answered", 1, task.body)
    print(f"\n{KILLS} kills; {len(accepted)} messages accepted, all read; {len(closings)} tasks, each closed once")
