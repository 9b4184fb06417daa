"""The catalog finds a harness by its name, and checks that it is installed.

Its entries are in `built_in.py`, and in other packages. Searching those takes tens of milliseconds, so `outside.py` is
imported only when the built-in entries are not enough.
"""

import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from typing import NamedTuple

from teammates.harnesses import built_in
from teammates.harnesses.entry import Harness, Start
from teammates.protocol.errors import TeamError, Usage
from teammates.text.escaping import line

_VERSION_SECONDS = 60
_BUILT_IN = {harness.name: harness for harness in built_in.HARNESSES}


class Installed(NamedTuple):
    """What was found of a harness on this machine."""

    name: str
    version: str | None
    cause: str | None = None  # why it may not work, if anything is wrong
    cure: str | None = None  # the command that mends that

    @property
    def problem(self) -> str | None:
        """The cause and the cure as one message."""
        return f"{self.cause} Run: {self.cure}" if self.cure else self.cause


def is_known(name: str) -> bool:
    if name in _BUILT_IN:
        return True
    from teammates.harnesses import outside

    return name in outside.names()


def harness_of(name: str) -> Harness:
    if name in _BUILT_IN:
        return _BUILT_IN[name]
    from teammates.harnesses import outside

    outside_names = outside.names()
    if name in outside_names:
        return outside.load(name)
    names = sorted({*_BUILT_IN, *outside_names})
    problem = f"{line(name)!r} is not a harness. There are: {', '.join(names)}."
    raise Usage("unknown_harness", " ".join([problem, *outside.unreadable()]), names)


def start_of(name: str, headless: bool, args: Sequence[str] = ()) -> Start:
    """The function that starts a harness, or a refusal that says what is lacking."""
    harness = harness_of(name)
    start = harness.headless if headless else harness.interactive
    if start is None:
        raise Usage("no_route", f"{name} can be a member only {'without' if headless else 'with'} --headless.")
    if harness.program and not shutil.which(harness.program):
        raise TeamError("missing_harness", str(inspect(name).problem))
    if not harness.program and not args:
        raise Usage("usage", f"Give the agent's own command: team run {name} --headless -- COMMAND ARGS")
    if not harness.program and not shutil.which(args[0]):
        raise TeamError("missing_harness", f"{line(args[0])} is not installed, or not on the PATH.")
    return start


def inspect(name: str) -> Installed:
    harness = harness_of(name)
    if harness.program is None:
        return Installed(name, None)
    path = shutil.which(harness.program)
    if not path:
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
        update = harness.update(os.path.realpath(path)) if harness.update else harness.install
        return Installed(name, version, cause, update)
    if why := harness.probe and harness.probe(version):
        return Installed(name, version, f"{name} {version} does not suit this teammates: {why}. Update both.")
    return Installed(name, version)


def installed() -> list[Installed]:
    """How each harness's program stands, and what is wrong with each outside entry that cannot be used.

    A built-in harness that can only be a worker is left out if it is not installed, since few people have them all.
    """
    from teammates.harnesses import outside

    found = [
        inspect(name)
        for name, harness in sorted(_BUILT_IN.items())
        if harness.program and (harness.interactive or shutil.which(harness.program))
    ]
    for name in sorted(outside.names()):
        try:
            harness = outside.load(name)
        except TeamError as error:
            found.append(Installed(name, None, error.message))
        else:
            if harness.program:
                found.append(inspect(name))
    found += [Installed("harnesses", None, problem) for problem in outside.unreadable()]
    return found
