"""This module keeps the bridge's own files, which are in the team's folder."""

import fcntl
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from teammates.bridges.amq import mailboxes
from teammates.system.lock import Lock, Locked

LOCK = "amq.lock"  # The bridge keeps it locked while it lives, and writes its pid in it.


class Place(msgspec.Struct):
    root: str
    cursor: int  # how far in the team's log the bridge has come
    team: str = ""  # the path of the team's folder, by which its members' mailboxes were marked
    earlier_roots: list[str] = []

    def moved_to(self, root: str, cursor: int) -> "Place":
        """`cursor` is where to begin if that root is another."""
        if root == self.root:
            return self
        earlier = [other for other in (*self.earlier_roots, self.root) if other != root]
        return Place(root, cursor, self.team, earlier)


class Status(msgspec.Struct):
    """It is there from the bridge's start until `team amq stop`, so one without a process means a death."""

    inode: int  # of the folder that the bridge watches
    problem: str = ""  # why work is left undone, or why the bridge has ended


class Folder:
    def __init__(self, team: str) -> None:
        self._place = Path(team, "amq.json")
        self._status = Path(team, "amq.status")
        self._step = Path(team, "amq.step")  # is there while the bridge works, and is as old as its current step
        self._starting = Path(team, "amq.starting")

    @contextmanager
    def turn_to_start(self) -> Iterator[None]:
        with open(self._starting, "w") as turn:
            fcntl.flock(turn, fcntl.LOCK_EX)
            yield

    def place(self) -> Place | None:
        return mailboxes.read(self._place, Place)

    def save_place(self, place: Place) -> None:
        mailboxes.write(self._place, msgspec.json.encode(place))

    def status(self) -> Status | None:
        return mailboxes.read(self._status, Status)

    def save_status(self, status: Status) -> None:
        mailboxes.write(self._status, msgspec.json.encode(status))

    def forget_status(self) -> None:
        self._status.unlink(missing_ok=True)

    def begin_step(self) -> None:
        with suppress(OSError):  # a full disk must not stop the work that is still possible
            self._step.touch(0o600)

    def end_steps(self) -> None:
        self._step.unlink(missing_ok=True)

    def seconds_in_step(self) -> float | None:
        """None if the bridge has nothing to do."""
        try:
            return time.time() - self._step.stat().st_mtime
        except FileNotFoundError:
            return None


def bridge_of(team: str, wait_seconds: float = 0) -> int | None:
    """The pid of the team's bridge, if it is still running after `wait_seconds` seconds."""
    path = Path(team, LOCK)
    if not path.exists():
        return None
    lock = Lock(str(path))
    try:
        lock.acquire(wait_seconds)
        lock.release()
    except Locked:
        return int(path.read_text())
    finally:
        lock.close()
    return None
