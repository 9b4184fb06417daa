"""Tying other processes to this one, so that they end with it, even if it is killed outright."""

import subprocess
from collections.abc import Iterable


def tether(pids: Iterable[int]) -> subprocess.Popen[bytes]:
    """Start a shell that kills these processes once its input closes, as it does however this process ends.

    A negative id stands for a process group. To kill them sooner, leave the result's `with` block; to let them go,
    `kill` the result.
    """
    argv = ["/bin/sh", "-c", 'read _; kill -s KILL -- "$@"', "sh", *map(str, pids)]
    return subprocess.Popen(argv, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL, start_new_session=True)
