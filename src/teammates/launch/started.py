"""This module finds the processes that `team up` has started.

All of them inherit a mark in their environment, so there is no list that could go stale. A member's also have its name.
"""

import os
import time
from collections import defaultdict
from contextlib import suppress

import psutil

from teammates.launch.start import KEEPER
from teammates.system import ancestors, marks
from teammates.system.processes import HARNESS_OF, STARTED_BY_UP

_NAME = "TEAM_NAME"
_KILL_SECONDS = 3


def environment(root: str, name: str | None = None) -> dict[str, str]:
    """The caller's, marked. With no name it is for what belongs to the whole team."""
    env = {variable: value for variable, value in os.environ.items() if variable not in (_NAME, HARNESS_OF)}
    env[STARTED_BY_UP] = os.path.realpath(root)
    return env | {_NAME: name} if name else env


def by_member(root: str) -> defaultdict[str | None, list[psutil.Process]]:
    """Under None are those of no member, such as the tmux server. The caller is left out."""
    found = defaultdict(list)
    for process in marks.marked(STARTED_BY_UP, os.path.realpath(root)):
        variables = ancestors.variables_of(process.pid)
        if variables and process.pid != os.getpid():
            found[variables.get(_NAME)].append(process)
    return found


def is_keeper(process: psutil.Process) -> bool:
    return KEEPER in ancestors.command_of(process.pid)[:4]


def kept(root: str) -> set[str]:
    """The members that have a keeper."""
    return {name for name, processes in by_member(root).items() if name and any(map(is_keeper, processes))}


def kill_leftovers(root: str, name: str) -> None:
    """Kill what a dead worker has left, and wait until it has gone. It may hold the seat, or still edit the folder."""
    deadline = time.monotonic() + _KILL_SECONDS
    while (leftovers := by_member(root)[name]) and time.monotonic() < deadline:
        for process in leftovers:
            with suppress(psutil.Error):
                process.kill()
        time.sleep(0.02)  # they are not our children, so nothing tells us when they end
