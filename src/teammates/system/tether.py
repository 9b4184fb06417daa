"""A tether ends other processes when this one ends, even if this one is killed outright.

It is a pipe to which nothing is ever written. A tethered program runs in a process group of its own, beside a shell
that waits for the pipe to close and then kills the group. The kernel closes the pipe however its holder ends. The shell
starts before the program does, so there is no moment at which the program runs untied.
"""

import os
import shlex
from collections.abc import Sequence
from typing import Any

from teammates.system.processes import python

# Some shells can redirect only the descriptors 0 to 9, so the pipe is named by its path.
_SCRIPT = '(read _ </dev/fd/{number}; {before_kill} kill -s KILL 0) >/dev/null 2>&1 & exec "$@"'
# The program is stopped at once, since its descendants can be found only while it lives.
_KILL_DESCENDANTS = "kill -s STOP $$ && {command} $$;"


class Tether:
    """Start a program with `Popen(tether.command(argv), **tether.options())`, or with asyncio's equivalent."""

    def __init__(self) -> None:
        reading, writing = os.pipe()
        self._far_end = os.fdopen(reading, "rb", buffering=0)
        self._our_end = os.fdopen(writing, "wb", buffering=0)

    def command(self, argv: Sequence[str], with_descendants: bool = False) -> list[str]:
        """The shell turns into the program, so the process that is started is the program's own.

        `with_descendants` also ends those that have left its group, as the shell commands of a harness do.
        """
        before_kill = ""
        if with_descendants:
            before_kill = _KILL_DESCENDANTS.format(command=shlex.join(python("teammates.system.process_trees")))
        script = _SCRIPT.format(number=self._far_end.fileno(), before_kill=before_kill)
        return ["/bin/sh", "-c", script, "sh", *argv]

    def options(self) -> dict[str, Any]:
        """`command` must be started with these, or the group that is killed would be ours."""
        return {"pass_fds": [self._far_end.fileno()], "start_new_session": True}

    def share(self) -> int:
        """A descriptor that survives `exec`, and can be passed to a child. The programs live while any copy is open."""
        number = os.dup(self._our_end.fileno())
        os.set_inheritable(number, True)
        return number

    def close(self) -> None:
        """End the tethered programs now, unless the tether was shared."""
        self._our_end.close()
        self._far_end.close()
