"""This module says how `team run` starts Pi, with a screen or without one."""

from teammates.commands.persona import Persona
from teammates.harnesses.entry import Launch
from teammates.harnesses.pi import HEADLESS
from teammates.harnesses.pi.setup import loader
from teammates.harnesses.unpacking import unpack
from teammates.host.assignment import Assignment
from teammates.host.joining import INSIDE
from teammates.system.processes import python


def with_extension(assignment: Assignment, persona: Persona, args: list[str]) -> Launch:
    """The extension applies the persona, and marks the agent's shell, by itself."""
    extension = unpack(assignment.home, {"teammates.ts": loader()}) + "/teammates.ts"
    return Launch(["pi", "-e", extension, *args], {INSIDE: None, "TEAM_LABELS": ",".join(assignment.labels) or None})


def headless(assignment: Assignment, persona: Persona, args: list[str]) -> Launch:
    argv, env = with_extension(assignment, persona, ["--mode", "rpc", *args])
    return Launch(python("teammates.harnesses.pi.headless", str(assignment), *argv), {**env, HEADLESS: "1"})


def resume(session: str) -> list[str]:
    return ["--session", session]
