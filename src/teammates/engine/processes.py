"""What the engine asks of the system: processes that it does not wait for, and how long the machine has slept."""

import sys
import time
from contextlib import suppress

from teammates.store.home import give_to_owner

_RUNS_IN_SLEEP = getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)  # the second is macOS's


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
    """How long this machine has slept since its boot: one clock runs meanwhile, and the other stops."""
    return time.clock_gettime(_RUNS_IN_SLEEP) - time.monotonic()
