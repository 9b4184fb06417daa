"""Watching for the end of processes, and ending them for good."""

import asyncio
import contextlib
import os
import select
import signal
import sys
import time
from collections.abc import Iterable

import psutil

_GRACE_SECONDS = 3


def is_running(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


async def end_of(pid: int) -> None:
    """Wait, without polling, for a process that need not be our child."""
    try:
        if sys.platform == "linux":
            watch = os.pidfd_open(pid)
        else:
            watch = select.kqueue()
            watch.control([select.kevent(pid, select.KQ_FILTER_PROC, fflags=select.KQ_NOTE_EXIT)], 0)
    except ProcessLookupError:
        return
    events, ended = asyncio.get_running_loop(), asyncio.Event()
    events.add_reader(watch, ended.set)
    await ended.wait()
    events.remove_reader(watch)


def _is_ours(process: psutil.Process) -> bool:
    with contextlib.suppress(psutil.Error):
        return any(word.startswith("teammates.") for word in process.cmdline()[:4])
    return False


def stop(processes: Iterable[psutil.Process]) -> None:
    """Ask these and their descendants to end, and kill those that do not. The caller is spared."""
    family = set(processes)
    for process in list(family):
        with contextlib.suppress(psutil.NoSuchProcess):
            family.update(process.children(recursive=True))
    # Ours first: one that saw its harness go before it was asked to stop would take that for a crash.
    left = sorted((it for it in family if it.pid != os.getpid()), key=lambda it: not _is_ours(it))
    # They are also killed last, as they give the seat back only once their harness has gone.
    for number, spares_ours in ((signal.SIGTERM, False), (signal.SIGKILL, True), (signal.SIGKILL, False)):
        for process in [it for it in left if not (spares_ours and _is_ours(it))]:
            with contextlib.suppress(psutil.NoSuchProcess, psutil.AccessDenied):
                process.send_signal(number)
        deadline = time.monotonic() + _GRACE_SECONDS
        while (left := [*filter(is_running, left)]) and time.monotonic() < deadline:
            time.sleep(0.02)  # they are not our children, so nothing tells us
