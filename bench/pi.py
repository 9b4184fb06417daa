"""Real Pi against a model that answers at once: delivery from one agent to another, start-up, and idle cost."""

import time
from contextlib import closing

from common import median, percentile
from demo.model import Model, call
from demo.pi import PiRpc, command
from demo.sandbox import Sandbox
from demo.stories import reply
from rig.network import leave_network
from rig.pi import AgentTeam, host_process

ROUNDS = 40
STARTS = 9
IDLE_SECONDS = 5


def run(report):
    leave_network()
    with closing(Model()) as model, closing(Sandbox()) as sandbox, closing(AgentTeam(sandbox, model)) as agents:
        exchange(report, agents, model)
        start_up(report, agents, sandbox, model)


def exchange(report, agents, model):
    ana, bo = agents.rpc("ana"), agents.rpc("bo")
    asked = []

    def ask(_):
        asked.append(time.monotonic())
        return call("team_send", to="bo", kind="question", body="Do the tests pass?", wait=True)

    def asker(request):
        return ask(request) if "Ask bo" in request.news else "Noted."

    model.always("ana", asker)
    for number in range(1, ROUNDS + 1):
        model.script("bo", reply("Yes"))
        ana.prompt("Ask bo")
        bo.settled(number)
        agents.reaches(agents.team.history(1)[0], "seen")
        agents.becomes("ana", "idle")
    times = [(request.at - start) * 1000 for start, request in zip(asked, model.requests("bo"), strict=True)]
    name = "one model calls team_send -> the other's model request"
    report(f"{name}, median", median(times), "ms", "under 25", median(times) < 25)
    report(f"{name}, p90", percentile(times, 90), "ms")

    python = host_process(bo)
    time.sleep(1)  # for the last redraw
    before = python.num_ctx_switches().voluntary
    time.sleep(IDLE_SECONDS)
    wakes = python.num_ctx_switches().voluntary - before
    report(f"wake-ups of an idle agent's Python process in {IDLE_SECONDS} s", wakes, "", "0", wakes == 0)
    size = python.memory_info().rss / 2**20
    report("its memory", size, "MiB", "under 35", size < 35)
    for pi in (ana, bo):
        pi.quit()


def start_up(report, agents, sandbox, model):
    """Pi takes input before it has joined, but its first model call waits for that. So both moments are timed."""
    model.always("cy", "Hello.")
    loader = sandbox.home / ".pi/agent/extensions/teammates.ts"
    ours = loader.rename(sandbox.root / "ours.ts")
    ways = {"bare": [], "member": ["-e", ours, "--team-channel", agents.name]}
    ready, called = {way: [] for way in ways}, {way: [] for way in ways}
    for _ in range(STARTS):
        for way, args in ways.items():
            argv, start = command(sandbox, model, "cy", *args), time.monotonic()
            pi = PiRpc(sandbox, argv, cwd=sandbox.folder("cy"))
            pi.send("get_state")
            ready[way].append(time.monotonic() - start)
            pi.prompt("Hello")
            pi.settled()
            called[way].append(model.log[-1].at - start)
            pi.quit()
    for moment, times in (("takes input", ready), ("first calls its model", called)):
        slower = (median(times["member"]) / median(times["bare"]) - 1) * 100
        report(f"Pi with no extension {moment} after", median(times["bare"]) * 1000, "ms")
        report("  a Pi that joins a team is later by", slower, "%", "under 25", slower < 25)
