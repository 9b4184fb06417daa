"""This module waits for the end of a process, and ends processes together with their descendants."""

import contextlib
import os
import select
import signal
import sys
import time
from collections.abc import Iterable

import psutil

from teammates.system import ancestors

_GRACE_SECONDS = 3
_POLL_SECONDS = 1


def is_running(process: psutil.Process) -> bool:
    """A zombie is not. `psutil.wait_procs` would wait for one, and in a container nobody may collect it."""
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


async def end_of(pid: int) -> None:
    """Wait for a process that need not be our child. Where the system can tell us of its end, this does not poll."""
    import asyncio  # slow to import, and only a caller that has it already gets here

    try:
        if sys.platform == "linux":
            notifier = os.pidfd_open(pid)
        else:
            notifier = select.kqueue()
            notifier.control([select.kevent(pid, select.KQ_FILTER_PROC, fflags=select.KQ_NOTE_EXIT)], 0)
    except ProcessLookupError:
        return
    except (AttributeError, OSError):  # Python was built without the call, or the kernel does not allow it
        with contextlib.suppress(psutil.NoSuchProcess):
            process = psutil.Process(pid)
            while is_running(process):
                await asyncio.sleep(_POLL_SECONDS)
        return
    event_loop = asyncio.get_running_loop()
    ended = asyncio.Event()
    event_loop.add_reader(notifier, ended.set)
    await ended.wait()
    event_loop.remove_reader(notifier)


def is_ours(process: psutil.Process) -> bool:
    """Whether it was started by `processes.python`. Any module counts, since an older version may have started it."""
    return any(word.startswith("teammates.") for word in ancestors.command_of(process.pid)[:4])


def stop(processes: Iterable[psutil.Process]) -> None:
    """Ask these and their descendants to end, and kill those that do not. The caller is spared."""
    everyone = _with_descendants(processes)
    ours = [process for process in everyone if is_ours(process)]
    others = [process for process in everyone if process not in ours]
    # A host that saw its harness end before it was itself asked to stop would take that for a crash.
    _send(signal.SIGTERM, ours + others)
    _wait_for(everyone)
    # A host gives its seat back only once its harness has gone, so hosts are killed last.
    _send(signal.SIGKILL, others)
    _wait_for(everyone)
    _send(signal.SIGKILL, ours)
    _wait_for(everyone)


def kill(processes: Iterable[psutil.Process]) -> None:
    """End these and their descendants at once."""
    _send(signal.SIGKILL, _with_descendants(processes))


def kill_other_groups_under(pid: int) -> None:
    """Kill the process groups that this process's descendants have made. A tether kills its own group afterwards."""
    own_group = os.getpgid(pid)
    for process in psutil.Process(pid).children(recursive=True):
        with contextlib.suppress(ProcessLookupError, PermissionError):
            group = os.getpgid(process.pid)
            if group != own_group:
                os.killpg(group, signal.SIGKILL)


def _with_descendants(processes: Iterable[psutil.Process]) -> list[psutil.Process]:
    """Those that were given come first, in their order."""
    found = dict.fromkeys(processes)
    for process in list(found):
        with contextlib.suppress(psutil.NoSuchProcess):
            found |= dict.fromkeys(process.children(recursive=True))
    return [process for process in found if process.pid != os.getpid()]


def _send(number: signal.Signals, processes: list[psutil.Process]) -> None:
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess, psutil.AccessDenied):
            process.send_signal(number)


def _wait_for(processes: list[psutil.Process]) -> None:
    deadline = time.monotonic() + _GRACE_SECONDS
    while any(map(is_running, processes)) and time.monotonic() < deadline:
        time.sleep(0.02)  # they are not our children, so nothing tells us when they end


if __name__ == "__main__":  # as a tether runs it
    kill_other_groups_under(int(sys.argv[1]))
