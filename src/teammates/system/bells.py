"""Bells: one FIFO for each waiting process.

The kernel closes a bell when its owner dies, and a FIFO with no reader cannot be opened for writing. So a bell is also
proof of life, and a *seat* is just a bell whose name stands in the member's row.
"""

import errno
import os
import select
import stat
import time
from contextlib import suppress

from teammates.system.descriptors import Descriptor
from teammates.system.disk import give_to_owner

_LONGEST_SLEEP = 86_400.0
_INHERITED_SLEEP = 0.1
_ANYONE_RINGS = 0o622  # It is the mode of the bells' folder that keeps strangers out.
_DEAD = (errno.ENXIO, errno.ENOENT)


class Bell:
    def __init__(self, root: str) -> None:
        self._pid = os.getpid()
        self.name = f"{self._pid}-{os.urandom(4).hex()}"
        self._path = _path(root, self.name)
        os.mkfifo(self._path, 0o600)
        try:
            self._fifo = Descriptor(self._path, os.O_RDWR | os.O_NONBLOCK)  # Read-only, it would see end of file.
        except OSError:
            discard(self._path)
            raise
        with suppress(OSError):  # not every file system keeps modes
            os.fchmod(self._fifo.number, _ANYONE_RINGS)
        give_to_owner(self._path)
        self._poll = select.poll()
        self._poll.register(self._fifo.number, select.POLLIN)

    @property
    def inherited(self) -> bool:
        """True in a forked child. The bell is still the parent's, and this copy hears nothing."""
        return self._pid != os.getpid()

    def fileno(self) -> int:
        return self._fifo.number

    def sleep(self, seconds: float) -> None:
        if self.inherited:
            time.sleep(max(0.0, min(seconds, _INHERITED_SLEEP)))
        elif not self._fifo.closed:
            self._poll.poll(max(0.0, min(seconds, _LONGEST_SLEEP)) * 1000)

    async def sleep_in_event_loop(self, seconds: float) -> bool:
        """Returns whether it rang in that time."""
        import asyncio

        loop = asyncio.get_running_loop()
        woken = asyncio.Event()
        number = self._fifo.number
        loop.add_reader(number, woken.set)
        alarm = loop.call_later(min(seconds, _LONGEST_SLEEP), woken.set)
        try:
            await woken.wait()
        finally:
            alarm.cancel()
            loop.remove_reader(number)
        return self.is_rung()

    def is_rung(self) -> bool:
        """Whether it has rung since it was last drained."""
        return not self._fifo.closed and bool(self._poll.poll(0))

    def drain(self) -> None:
        """Call this before looking at the store. A ring that comes later then wakes the next sleep."""
        if self.is_rung():
            os.read(self._fifo.number, 1 << 16)

    def close(self) -> None:
        if not self.inherited:
            discard(self._path)
        self._fifo.close()


def ring(root: str, name: str, sound: bytes = b".") -> bool:
    """Wake the bell's owner. False if it is dead, in which case the bell is cleared away."""
    path = _path(root, name)
    alive = _ring(path, sound)
    if not alive:
        discard(path)
    return alive


def _ring(path: str, sound: bytes) -> bool:
    try:
        fd = os.open(path, os.O_WRONLY | os.O_NONBLOCK)
    except PermissionError:
        return True  # Nothing shows that it is dead, and its process id may belong to another container.
    except OSError as error:
        if error.errno not in _DEAD:
            raise
        return False
    try:
        if sound:
            os.write(fd, sound)
    except (BlockingIOError, BrokenPipeError):
        pass  # it is ringing already, or its owner has just gone
    finally:
        os.close(fd)
    return True


def is_alive(root: str, name: str) -> bool:
    return ring(root, name, b"")


def living(root: str) -> list[str]:
    """The names of all the bells that are alive. This needs no store, and clears nothing away."""
    names = os.listdir(f"{root}/bells") if os.path.isdir(f"{root}/bells") else []
    return [name for name in sorted(names) if _is_fifo(_path(root, name)) and _ring(_path(root, name), b"")]


def _is_fifo(path: str) -> bool:
    try:
        return stat.S_ISFIFO(os.lstat(path).st_mode)
    except FileNotFoundError:
        return False


def process_of(name: str) -> str:
    return name.partition("-")[0]


def discard(path: str) -> None:
    with suppress(OSError):  # one that is left behind is still dead
        os.unlink(path)


def _path(root: str, name: str) -> str:
    return f"{root}/bells/{name}"
