"""A team's landing queue is stopped when the team is deleted or archived. It may be killed at any step."""

import os
import time
from contextlib import suppress

import psutil

from teammates.git import names, running
from teammates.protocol.names import GUARD
from teammates.store import home as homes
from teammates.system import ancestors, process_trees

_GRACE_SECONDS = 5.0
_POLL_SECONDS = 0.02


def queue_of(root: str) -> list[psutil.Process]:
    """The shell that starts a team's queue again, and then the queue."""
    programs = {}
    for process in psutil.process_iter():
        match ancestors.command_of(process.pid):
            case [program, *_, "-m", "teammates.repo", served] if os.path.realpath(served) == os.path.realpath(root):
                programs[process] = program
    return sorted(programs, key=lambda process: programs[process] != "/bin/sh")


def stop(root: str, queue: list[psutil.Process]) -> None:
    """End these processes, with their check and their git. Git is first asked to, so that it clears its locks away."""
    if not queue:
        return
    family = list(queue)
    for process in queue:
        with suppress(psutil.Error):
            family += process.children(recursive=True)
    for process in family:
        with suppress(psutil.Error):
            process.terminate()
    running.end_leftovers(f"{homes.worktrees_of(root)}/{names.plain(GUARD)}")
    end = time.monotonic() + _GRACE_SECONDS
    while any(map(process_trees.is_running, family)) and time.monotonic() < end:
        time.sleep(_POLL_SECONDS)
    for process in family:
        with suppress(psutil.Error):
            process.kill()
