"""This module starts processes that outlive this one, and builds the commands for processes of our own."""

import os
import sys
from collections.abc import Sequence
from contextlib import suppress

from teammates.system.disk import give_to_owner

# All that `team up` starts has this mark, whose value is the team's folder. An earlier version may have set it.
STARTED_BY_UP = "TEAM_UP"
# A headless harness has this mark, and passes it on to its shell commands. Its value names the member.
HARNESS_OF = "TEAM_HARNESS_OF"
# A shell gives a background job /dev/null as its input, so the real input is passed to it on descriptor 3.
_IN_BACKGROUND = 'exec 3<&0; "$@" <&3 3<&- &'
_RESTARTING = 'failures=0; until "$@" || [ $((failures += 1)) -ge 20 ]; do sleep 1; done'


def python(module: str, *args: str) -> list[str]:
    """The command that runs one of our modules. -P keeps the working folder off the import path."""
    return [sys.executable, "-P", "-m", module, *args]


def is_sandboxed() -> bool:
    """Whether this process runs in the sandbox of Codex or Claude Code, as their variables say."""
    return any(name in os.environ for name in ("CODEX_SANDBOX", "CODEX_SANDBOX_NETWORK_DISABLED", "SANDBOX_RUNTIME"))


def notify_command() -> str | None:
    return os.environ.get("TEAM_NOTIFY")


def may_notify() -> bool:
    """In a sandbox the command could reach neither the desktop nor the network, and so the news would be lost."""
    return bool(notify_command()) and not is_sandboxed()


def restarting(argv: Sequence[str]) -> list[str]:
    """A command that runs this one, and starts it again a second after each failure. It gives up after twenty."""
    return ["/bin/sh", "-c", _RESTARTING, "sh", *argv]


def detach(argv: Sequence[str], log: str, stdin: str = "", folder: str | None = None) -> None:
    """Run a program in a session of its own, as nobody's child. What it prints is added to the file `log`.

    It serves the whole team, so it is not stopped with the worker that happened to start it.
    """
    import subprocess
    import tempfile

    # It follows a commit, so a full disk here must not make a send look lost.
    with suppress(OSError), tempfile.TemporaryFile() as given, open(log, "ab") as output:
        give_to_owner(log)
        given.write(stdin.encode())
        given.seek(0)
        command = ["/bin/sh", "-c", _IN_BACKGROUND, "sh", *argv]
        env = {name: value for name, value in os.environ.items() if name not in (STARTED_BY_UP, HARNESS_OF)}
        subprocess.run(command, stdin=given, stdout=output, stderr=output, cwd=folder, env=env, start_new_session=True)
