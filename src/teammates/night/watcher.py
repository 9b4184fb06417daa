"""Whoever began a night may not be watching. That must neither end it, nor cost them its report."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, suppress
from typing import Any

from teammates.api.team import Team
from teammates.system import disk


class _Screen(io.FileIO):
    def write(self, data: Any) -> int:
        try:
            return super().write(data) or len(data)
        except OSError:
            return len(data)


@contextmanager
def may_leave() -> Iterator[None]:
    """Progress that cannot be shown is dropped. A job in the background outlives its terminal, and gets no SIGHUP."""
    screen = io.BufferedWriter(_Screen(sys.stderr.fileno(), "w", closefd=False))
    text = io.TextIOWrapper(screen, "utf-8", "backslashreplace", line_buffering=True)
    with text, redirect_stderr(text):
        yield


def unreported_since(team: Team) -> float:
    """When the first run began whose report has not been printed. That is this one, unless another was cut short."""
    with suppress(FileNotFoundError, ValueError), open(_path(team.root)) as file:
        return float(file.read())
    now = team.now()
    disk.write(_path(team.root), str(now).encode(), durable=False)
    return now


def note_reported(root: str) -> None:
    with suppress(FileNotFoundError):
        os.remove(_path(root))


def _path(root: str) -> str:
    return f"{root}/work.since"
