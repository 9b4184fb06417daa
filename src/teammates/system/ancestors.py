"""This module finds the processes that started this one, and reads any process's command and variables.

On Linux it reads /proc, as psutil is slow to import.
"""

import os
import sys
from collections.abc import Iterator
from typing import Any, NamedTuple

_DEEPEST = 200  # an id that is used again while we read could lead in a circle


class Process(NamedTuple):
    pid: int
    name: str
    parent: int


def of_this_process() -> Iterator[Process]:
    """The parent first."""
    pid = os.getppid()
    for _ in range(_DEEPEST):
        process = find(pid) if pid else None
        if process is None:
            return
        yield process
        pid = process.parent


def find(pid: int) -> Process | None:
    if sys.platform != "linux":
        known = _from_psutil(pid, "name", "ppid")
        return Process(pid, known["name"] or "", known["ppid"] or 0) if known else None
    name, _, rest = _read(pid, "stat").partition("(")[2].rpartition(")")
    return Process(pid, name, int(rest.split()[1])) if rest else None


def variables_of(pid: int) -> dict[str, str]:
    """Those that it was started with. They are empty if it has ended, is another user's, or is a part of macOS."""
    if sys.platform != "linux":
        return _from_psutil(pid, "environ").get("environ") or {}
    entries = (entry.partition("=") for entry in _read(pid, "environ").split("\0"))
    return {name: value for name, _, value in entries if name}


def command_of(pid: int) -> list[str]:
    if sys.platform != "linux":
        return _from_psutil(pid, "cmdline").get("cmdline") or []
    return _read(pid, "cmdline").removesuffix("\0").split("\0")


def _read(pid: int, what: str) -> str:
    try:
        with open(f"/proc/{pid}/{what}", "rb", buffering=0) as file:
            return os.fsdecode(file.read())
    except OSError:
        return ""


def _from_psutil(pid: int, *fields: str) -> dict[str, Any]:
    import psutil

    try:
        return psutil.Process(pid).as_dict(list(fields))
    except (psutil.Error, OSError, SystemError):  # On macOS, a process that will not be read may cause any of these.
        return {}
