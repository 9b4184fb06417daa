"""Ending processes for good."""

import contextlib
import os
import time
from collections.abc import Iterable

import psutil

_GRACE_SECONDS = 3


def is_running(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def stop(processes: Iterable[psutil.Process]) -> None:
    """Ask these and their descendants to end, and kill those that do not. The caller is spared."""
    family = set(processes)
    for process in list(family):
        with contextlib.suppress(psutil.NoSuchProcess):
            family.update(process.children(recursive=True))
    left = [process for process in family if process.pid != os.getpid()]
    for end in (psutil.Process.terminate, psutil.Process.kill):
        for process in left:
            with contextlib.suppress(psutil.NoSuchProcess, psutil.AccessDenied):
                end(process)
        deadline = time.monotonic() + _GRACE_SECONDS
        while (left := [*filter(is_running, left)]) and time.monotonic() < deadline:
            time.sleep(0.02)  # they are not our children, so nothing tells us
