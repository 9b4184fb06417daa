"""A mark is a variable that a process passes on to all that it starts, so that they can be found with no list."""

from contextlib import suppress

import psutil

from teammates.system import ancestors

_ROUNDS = 10  # a process may start another just before it is killed


def marked(name: str, value: str) -> list[psutil.Process]:
    found = []
    for pid in psutil.pids():
        if ancestors.variables_of(pid).get(name) == value:
            with suppress(psutil.Error):
                found.append(psutil.Process(pid))
    return found


def with_descendants(name: str, value: str) -> set[psutil.Process]:
    """Those that are marked, and their descendants, which may have been given other variables."""
    found = set(marked(name, value))
    pids = {process.pid for process in found}
    for process in list(found):
        with suppress(psutil.Error):
            if process.ppid() not in pids:
                found.update(process.children(recursive=True))
    return found


def kill(name: str, value: str) -> None:
    for _ in range(_ROUNDS):
        processes = marked(name, value)
        if not processes:
            return
        for process in processes:
            with suppress(psutil.Error):
                process.kill()
