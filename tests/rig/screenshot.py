"""Take the picture for the README, from real Pi in a real terminal."""

import sys
import time
from contextlib import closing

from demo import stories
from demo.model import Gate, Model
from demo.sandbox import Sandbox
from rig.network import leave_network
from rig.pi import AgentTeam


class Unhurried(Model):
    """Takes a moment over each step, as a real model does, so that cards and prose stand in their usual order."""

    def answer(self, request):
        time.sleep(1)
        return super().answer(request)


leave_network()
with (
    closing(Unhurried()) as model,
    closing(Sandbox()) as sandbox,
    closing(AgentTeam(sandbox, model, "forex")) as agents,
):
    prompt = stories.stage("forex", sandbox.home)
    testing = Gate()
    model.script("tester", testing)
    stories.forex(model)
    for name in ("developer", "tester"):
        agents.rpc(name, cwd=sandbox.home / name)
    designer = agents.tui("designer", cwd=sandbox.home / "designer", columns=96, rows=28)
    designer.prompt(prompt)
    testing.wait()
    agents.becomes("developer", "waiting")
    designer.press("C-t", "t")
    designer.wait("Tasks in")
    designer.picture(sys.argv[1])
