"""What the engine asks of the system: processes that it does not wait for, and how long the machine has slept."""

import sys
import time
from contextlib import suppress

from teammates.store.home import give_to_owner

# On Linux it is the time of day, which also shows the sleep of a virtual machine's host, or a clock put forward.
_RUNS_IN_SLEEP = time.CLOCK_REALTIME if sys.platform == "linux" else time.CLOCK_MONOTONIC


def detach(argv: list[str], root: str, stdin: str = "", folder: str | None = None) -> None:
    """Run a program in a session of its own, as nobody's child. What it prints goes to the team's `log`."""
    import subprocess
    import tempfile

    # It follows a commit, so a full disk here must not make a send look lost.
    with suppress(OSError), tempfile.TemporaryFile() as given, open(f"{root}/log", "ab") as log:
        give_to_owner(log.name)
        given.write(stdin.encode())
        given.seek(0)
        in_background = ["/bin/sh", "-c", 'exec 3<&0; "$@" <&3 3<&- &', "sh", *argv]
        subprocess.run(in_background, stdin=given, stdout=log, stderr=log, cwd=folder, start_new_session=True)


def start_link(root: str) -> None:
    detach([sys.executable, "-P", "-m", "teammates.net", root], root, folder="/")


def seconds_suspended() -> float:
    """A number that rises by as much as this machine sleeps: the gap between a clock that runs and one that stops."""
    return time.clock_gettime(_RUNS_IN_SLEEP) - time.monotonic()


def boot() -> str:
    """Which boot this is, since that number means nothing across two. macOS's begins anew from 0, and needs none."""
    with suppress(OSError), open("/proc/sys/kernel/random/boot_id") as file:
        return file.read().strip()
    return ""
