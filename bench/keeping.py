"""`team work` beside each harness's own start, how soon a killed worker is back, and what an idle keeper costs."""

import subprocess
import time
from contextlib import closing

from common import median
from demo.model import Model
from demo.sandbox import until
from rig.network import leave_network
from rig.night import AGENT, Night

ROUNDS = 3
IDLE_SECONDS = 10
ALONE = {"pi": ["pi", "-p", "Hello"], "claude": ["claude", "-p", "Hello"], "codex": ["codex", "exec", "Hello"]}


def seconds_to_first_call(model, start):
    calls = len(model.requests(AGENT))
    began = time.monotonic()
    process = start()
    first = model.wait(AGENT, count=calls + 1)
    process.communicate()
    return first.at - began


def start_beside_own(report, harness):
    """The first night is on a new machine, so it includes tying the team, the check, the worktrees and our caches."""
    own, first, next_night = [], [], []
    for _ in range(ROUNDS):
        with closing(Model()) as model, closing(Night(model, 1)) as night:

            def alone(night=night):
                quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
                return night.machine.spawn(ALONE[harness], cwd=night.root, **quiet)

            model.script(AGENT, "Hello.", "Hello.")
            seconds_to_first_call(model, alone)  # its caches are now warm, as on a machine where it is in use
            own.append(seconds_to_first_call(model, alone))
            first.append(seconds_to_first_call(model, lambda night=night: night.start(harness)))
            night.backlog.write_text("- Do item 1\n- Do item 2\n")
            next_night.append(seconds_to_first_call(model, lambda night=night: night.start(harness)))
    report(f"{harness}: by itself, to its first model call", median(own), "s")
    for which, times in (("first", first), ("next", next_night)):
        more = median(times) - median(own)
        report(f"{harness}: the {which} `team work` takes longer than that by", more, "s", "at most 1 s", more <= 1)


def keeping(report, harness):
    with closing(Model()) as model, closing(Night(model, 0)) as night:
        night.run("up", harness, "--headless")
        team = night.open()
        last = team.last_event()
        began = time.monotonic()
        night.kill_worker(harness)
        until(lambda: any(event.event == "online" for event in team.events(last)), "the worker to be back")
        took = time.monotonic() - began
        report(f"{harness}: a killed worker is back in", took, "s", "at most 5 s", took <= 5)
        time.sleep(2)  # for what it prints as it starts
        keeper = night.keeper(harness)
        before = sum(keeper.num_ctx_switches())
        time.sleep(IDLE_SECONDS)
        wakes = sum(keeper.num_ctx_switches()) - before
        report(f"{harness}: its idle keeper's wake-ups in {IDLE_SECONDS} s", wakes, "", "none", wakes == 0)
        report(f"{harness}: its keeper's memory", keeper.memory_info().rss / 2**20, "MiB")


def run(report):
    leave_network()
    for harness in ALONE:
        start_beside_own(report, harness)
        keeping(report, harness)
