"""Each mode on loopback: latency, throughput, how soon 25 machines agree and a dead one shows, and the link's size.

Then, on separate networks, what forwarding adds to a question.
"""

import multiprocessing
import subprocess
import time

from common import median, percentile, prose
from demo.sandbox import until
from rig.machines import Cluster, Network
from rig.network import leave_network
from teammates import Member
from teammates.net.settings import MODES

BODY = prose(100)
PINGS = 200
BURST = 4000
MACHINES = 25


def receive(home, pipe):
    with Member("bo", "forex", home=home) as bo:
        for _ in range(PINGS):
            bo.recv(notes=True)
            pipe.send(time.perf_counter())


def latencies(here, there, ana):
    spawn = multiprocessing.get_context("spawn")
    ours, theirs = spawn.Pipe()
    receiver = spawn.Process(target=receive, args=(there.team_home, theirs))
    receiver.start()
    until(lambda: here.roster().get("bo") == "idle")
    found = []
    for _ in range(PINGS):
        time.sleep(0.01)  # The last message's receipts have come back, and everyone is asleep.
        start = time.perf_counter()
        ana.tell("bo", BODY)
        found.append((ours.recv() - start) * 1000)
    receiver.join()
    return found


def rate(ana):
    """From the first send until the sender has the receipt that the last is on the other machine's disk."""
    start = time.perf_counter()
    for _ in range(BURST):
        last = ana.tell("bo", BODY)
    while ana.show(last.id).receipts["bo"].state == "sent":
        time.sleep(0.005)
    return BURST / (time.perf_counter() - start)


def between_two(report, mode, here, there):
    ana = here.member("ana")
    found = latencies(here, there, ana)
    report(f"{mode}: send to a receiver on another machine, median", median(found), "ms", "< 3", median(found) < 3)
    report(f"{mode}: the same, p99", percentile(found, 99), "ms")
    got = rate(ana)
    report(f"{mode}: messages a second to another machine", got, "/s", ">= 2,000", got >= 2000)


def among_many(report, mode, cluster, here, there):
    rest = [cluster.machine() for _ in range(MACHINES - 2)]
    names = ["ana", "bo", *(machine.member(f"m{number}").name for number, machine in enumerate(rest))]
    for at in range(0, len(rest), 2):  # Two at a time: starting Python is most of the work.
        start, argv = time.perf_counter(), ["team", "join", "--invite", cluster.invite]
        for process in [it.spawn(argv, stdout=subprocess.DEVNULL) for it in rest[at : at + 2]]:
            assert process.wait() == 0
    for machine in (here, there, *rest):
        machine.knows(*names)
    took = time.perf_counter() - start
    report(f"{mode}: {MACHINES} machines agree on the roster, from the last `team join`", took, "s", "< 5", took < 5)

    link = here.link()
    link.cpu_percent()
    start = time.perf_counter()
    rest[0].kill_link()
    until(lambda: all(it.roster()["m0"] == "unreachable" for it in (here, there, rest[-1])))
    took = time.perf_counter() - start
    report(f"{mode}: a dead machine is shown", took, "s", "< 12", took < 12)
    report(f"{mode}: an idle link among {MACHINES}", link.cpu_percent(), "% of a core")
    size = sum(it.memory_info().rss for it in (link, *link.children())) / 2**20
    report(f"{mode}: its memory, with any sidecar", size, "MiB", "< 80", size < 80)


def answer(home):
    with Member("bo", "forex", home=home) as bo:
        for _ in range(PINGS):
            bo.recv()
            bo.reply(BODY)


def round_trips(here, there, ana):
    answerer = multiprocessing.get_context("spawn").Process(target=answer, args=(there.team_home,))
    answerer.start()
    until(lambda: here.roster().get("bo") == "idle")
    found = []
    for _ in range(PINGS):
        time.sleep(0.01)
        start = time.perf_counter()
        ana.wait(ana.ask("bo", BODY).id)
        found.append((time.perf_counter() - start) * 1000)
    answerer.join()
    return found


def forwarding(report):
    """The same two machines, first when neither can be dialed, and then when both can."""
    with Network() as network, Cluster("mesh", network) as cluster:
        cluster.add(1)
        here, there = cluster.machine(), cluster.machine()
        for machine in (here, there):
            machine.refuse_callers()
            cluster.join(machine)
        ana = here.member("ana")
        forwarded = median(round_trips(here, there, ana))
        for machine in (here, there):
            machine.heal()
        until(lambda: not any(it["via"] for it in here.team("net", "status")["machines"]))
        direct = median(round_trips(here, there, ana))
    report("mesh: a question and its answer, directly, median", direct, "ms")
    report("mesh: the same, through a forwarder", forwarded, "ms")
    report("mesh: forwarded, as a multiple of direct", forwarded / direct, "x")


def run(report):
    leave_network()
    for mode in MODES:
        with Cluster(mode) as cluster:
            pair = cluster.add(2)
            between_two(report, mode, *pair)
            among_many(report, mode, cluster, *pair)
    forwarding(report)
