"""From a send to the model request of each real harness, and how much of that is ours."""

import json
import subprocess
import time
from contextlib import closing

from common import median
from demo.model import DONE, Model
from demo.sandbox import Sandbox
from rig.agents import HEADLESS, INTERACTIVE, Agent, reply
from rig.network import leave_network
from rig.pi import AgentTeam
from teammates.host.assignment import Assignment
from teammates.system.processes import python

ROUNDS = 20
REST_SECONDS = 0.1  # for a harness to finish drawing, so that each round starts from idle


def run(report):
    leave_network()
    for route in INTERACTIVE + HEADLESS:
        with closing(Model()) as model, closing(Sandbox()) as sandbox, closing(AgentTeam(sandbox, model)) as agents:
            wake(report, agents, model, route)
    with closing(Sandbox()) as sandbox, closing(AgentTeam(sandbox, None)) as agents:
        host_alone(report, agents, sandbox)


def wake(report, agents, model, route):
    ana = agents.member("ana")
    Agent(agents, route)
    whole, ours = [], []
    for number in range(ROUNDS + 1):
        model.script("bo", reply(), DONE)
        last, start, clock = agents.team.last_event(), time.monotonic(), time.time()
        asked = ana.ask("bo", f"Question {number}?")
        whole.append((model.wait("bo", f"Question {number}?").at - start) * 1000)
        ours.append((agents.event("delivered", "bo", after=last).at - clock) * 1000)
        ana.wait(asked.id, 60)
        agents.becomes("bo", "idle")
        time.sleep(REST_SECONDS)
    report(f"{route}: send -> model request, median", median(whole[1:]), "ms")
    report(f"{route}: send -> its host takes the mail, median", median(ours[1:]), "ms", "under 5", median(ours[1:]) < 5)


def host_alone(report, agents, sandbox):
    """Our whole share: the process behind the plugins, with this one in the plugin's place."""
    ana = agents.member("ana")
    assignment = Assignment(str(sandbox.team_home), agents.name, "bo", str(sandbox.root), "claude", [])
    child = sandbox.spawn(
        python("teammates.host.plugin", str(assignment)), stdin=subprocess.PIPE, stdout=subprocess.PIPE
    )

    def tell(type, **fields):
        child.stdin.write(json.dumps({"type": type, **fields}).encode() + b"\n")
        child.stdin.flush()

    tell("join", session=None)
    tell("ready")
    child.stdout.readline()
    times = []
    for _ in range(5 * ROUNDS):
        start = time.monotonic()
        ana.tell("bo", "Wake up.", "decision")
        mail = json.loads(child.stdout.readline())
        times.append((time.monotonic() - start) * 1000)
        tell("seen", ids=mail["ids"])
        tell("run_ended")
        time.sleep(0.01)
    report(
        "send -> the framed text is in the harness's pipe, median", median(times), "ms", "under 5", median(times) < 5
    )
