"""This module shows a progress bar on standard error, but only on a terminal, and only once work has proved long."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TypeVar

T = TypeVar("T")
_QUIET_SECONDS = 0.3  # Work that is over sooner shows no bar.
_REDRAW_SECONDS = 0.1


@contextmanager
def bar(title: str, total: float | None, wanted: bool = True) -> Iterator[Callable[[float], None]]:
    """Gives a function to call with how much is done. With no total, the bar only shows that work goes on."""
    due = time.monotonic() + _QUIET_SECONDS if wanted and sys.stderr.isatty() else float("inf")
    shown = None

    def update(done: float) -> None:
        nonlocal due, shown
        if time.monotonic() < due:
            return
        if shown is None:
            from rich.console import Console
            from rich.progress import Progress

            shown = stack.enter_context(Progress(console=Console(stderr=True), transient=True, redirect_stdout=False))
            shown.add_task(title, total=total)
        shown.update(shown.task_ids[0], completed=done)
        due = time.monotonic() + _REDRAW_SECONDS

    with ExitStack() as stack:
        yield update


def counted(items: Iterable[T], update: Callable[[float], None]) -> Iterator[T]:
    """The same items, with the bar told how many have gone by."""
    for done, item in enumerate(items):
        update(done)
        yield item
