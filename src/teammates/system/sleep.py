"""How long this machine has been asleep."""

import sys
import time
from contextlib import suppress

# A clock that runs on during sleep. On Linux, the time of day also shows when a virtual machine was suspended.
_RUNS_IN_SLEEP = time.CLOCK_REALTIME if sys.platform == "linux" else time.CLOCK_MONOTONIC


def seconds_suspended() -> float:
    """A number that rises by as much as this machine sleeps: the gap between a clock that runs and one that stops."""
    return time.clock_gettime(_RUNS_IN_SLEEP) - time.monotonic()


def boot() -> str:
    """The id of this boot, since `seconds_suspended` cannot be compared across boots. macOS needs none."""
    with suppress(OSError), open("/proc/sys/kernel/random/boot_id") as file:
        return file.read().strip()
    return ""
