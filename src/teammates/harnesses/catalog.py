"""What the launcher knows of a harness. Each describes itself in `hosts/<name>/launch.py`, as `HARNESS`."""

import hashlib
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from teammates.commands.persona import Persona
from teammates.host.seat import Seat
from teammates.protocol.errors import TeamError, Usage
from teammates.system.processes import python
from teammates.text.escaping import line

_VERSION_SECONDS = 60


class Launch(NamedTuple):
    """The program that the launcher turns into."""

    argv: list[str]
    env: Mapping[str, str | None] = {}  # None takes a variable away


Route = Callable[[Seat, Persona, list[str]], Launch]  # the list is the user's own arguments


class Harness(NamedTuple):
    program: str | None  # none if the user's arguments name it
    oldest: str = ""  # the oldest version on which the routes are known to work
    install: str = ""  # the command that installs or updates it
    interactive: Route | None = None
    headless: Route | None = None
    fallback: Route | None = None  # for an older version: our tools by plain MCP, and no waking


class Installed(NamedTuple):
    """What was found of a harness on this machine."""

    name: str
    version: str | None
    cause: str | None = None  # why it may not work, if anything is wrong
    cure: str | None = None  # the command that mends that

    @property
    def problem(self) -> str | None:
        """The cause and the cure as one message."""
        return self.cause and f"{self.cause} Run: {self.cure}"


def names() -> list[str]:
    return sorted(path.parent.name for path in Path(__file__).parent.glob("*/launch.py"))


def harness_of(name: str) -> Harness:
    if name not in names():
        raise Usage("unknown_harness", f"{line(name)!r} is not a harness. There are: {', '.join(names())}.", names())
    harness: Harness = import_module(f"teammates.harnesses.{name}.launch").HARNESS
    return harness


def route_of(name: str, headless: bool, args: Sequence[str] = ()) -> Route:
    """The way to start a harness, or a refusal that says what is lacking."""
    harness = harness_of(name)
    route = harness.headless if headless else harness.interactive
    if route is None:
        raise Usage("no_route", f"{name} can be a member only {'without' if headless else 'with'} --headless.")
    if harness.program and not shutil.which(harness.program):
        raise TeamError("missing_harness", str(inspect(name).problem))
    if not harness.program and not args:
        raise Usage("usage", f"Give the agent's own command: team run {name} --headless -- COMMAND ARGS")
    if not harness.program and not shutil.which(args[0]):
        raise TeamError("missing_harness", f"{line(args[0])} is not installed, or not on the PATH.")
    return route


def inspect(name: str) -> Installed:
    harness = harness_of(name)
    if harness.program is None:
        return Installed(name, None)
    if not shutil.which(harness.program):
        return Installed(name, None, f"{name} is not installed, or not on the PATH.", harness.install)
    try:
        argv = [harness.program, "--version"]
        said = subprocess.run(argv, input="", capture_output=True, errors="replace", timeout=_VERSION_SECONDS)
    except (OSError, subprocess.TimeoutExpired) as error:
        return Installed(name, None, f"{name} does not start ({error}).", harness.install)
    found = re.search(r"\d+\.\d+\.\d+", said.stdout + said.stderr)
    if found is None or said.returncode:
        return Installed(name, None, f"`{name} --version` failed: {line(said.stderr, 200)}", harness.install)
    version = found[0]
    if [*map(int, version.split("."))] < [*map(int, harness.oldest.split("."))]:
        cause = f"{name} {version} is older than {harness.oldest}, the oldest known to work."
        return Installed(name, version, cause, harness.install)
    return Installed(name, version)


def installed() -> list[Installed]:
    return [inspect(name) for name in names() if harness_of(name).program]


def team_mcp(seat: Seat) -> list[str]:
    return python("teammates", "mcp", f"--home={seat.home}", f"--team={seat.team}", f"--as={seat.name}")


def unpack(seat: Seat, files: Mapping[str, str]) -> str:
    """A folder with these files in it, for a harness to load. It never changes, so that no running agent reloads."""
    folder = Path(seat.home, ".plugins", hashlib.sha256(repr(files).encode()).hexdigest()[:16])
    if not folder.exists():
        folder.parent.mkdir(0o700, exist_ok=True)
        draft = tempfile.mkdtemp(dir=folder.parent)
        for name, text in files.items():
            Path(draft, name).parent.mkdir(exist_ok=True)
            Path(draft, name).write_text(text, "utf-8")
        try:
            os.rename(draft, folder)
        except OSError:  # another launcher was quicker
            shutil.rmtree(draft)
    return str(folder)
