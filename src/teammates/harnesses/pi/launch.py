"""Says how `team run` starts Pi, with a screen or without one."""

from teammates.commands.persona import Persona
from teammates.harnesses.catalog import Harness, Launch, unpack
from teammates.harnesses.pi.setup import loader
from teammates.host.loop import INSIDE
from teammates.host.seat import Seat
from teammates.system.processes import python


def interactive(seat: Seat, persona: Persona, args: list[str]) -> Launch:
    """The extension applies the persona, and marks the agent's shell, by itself."""
    extension = unpack(seat, {"teammates.ts": loader()}) + "/teammates.ts"
    return Launch(["pi", "-e", extension, *args], {INSIDE: None, "TEAM_LABELS": ",".join(seat.labels) or None})


def headless(seat: Seat, persona: Persona, args: list[str]) -> Launch:
    argv, env = interactive(seat, persona, ["--mode", "rpc", *args])
    return Launch(python("teammates.harnesses.pi.headless", str(seat), *argv), env)


HARNESS = Harness("pi", "1.11.0", "npm install -g @earendil-works/pi-coding-agent", interactive, headless)
