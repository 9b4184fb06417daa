"""How long this machine has been asleep."""

import sys
import time
from contextlib import suppress

# On Linux it is the time of day, which also shows the sleep of a virtual machine's host, or a clock put forward.
_RUNS_IN_SLEEP = time.CLOCK_REALTIME if sys.platform == "linux" else time.CLOCK_MONOTONIC


def seconds_suspended() -> float:
    """A number that rises by as much as this machine sleeps: the gap between a clock that runs and one that stops."""
    return time.clock_gettime(_RUNS_IN_SLEEP) - time.monotonic()


def boot() -> str:
    """Which boot this is, since that number means nothing across two. macOS's begins anew from 0, and needs none."""
    with suppress(OSError), open("/proc/sys/kernel/random/boot_id") as file:
        return file.read().strip()
    return ""
