"""Bells: one FIFO for each waiting process.

The kernel closes a bell when its owner dies, and a FIFO with no reader cannot be opened for writing. So a bell is also
proof of life, and a *seat* is just a bell whose token stands in the member's row.
"""

import errno
import os
import select
from contextlib import suppress

_LONGEST_SLEEP = 86_400.0


class Bell:
    def __init__(self, root: str) -> None:
        self.token = f"{os.getpid()}-{os.urandom(4).hex()}"
        self._path = _path(root, self.token)
        os.mkfifo(self._path, 0o600)
        self._fd = os.open(self._path, os.O_RDWR | os.O_NONBLOCK)  # writable too, or it would report end of file
        self._poll = select.poll()
        self._poll.register(self._fd, select.POLLIN)

    def fileno(self) -> int:
        return self._fd

    def sleep(self, seconds: float) -> None:
        self._poll.poll(max(0.0, min(seconds, _LONGEST_SLEEP)) * 1000)

    def drain(self) -> None:
        """Call this before looking at the store. A ring that comes later then wakes the next sleep."""
        if self._poll.poll(0):
            os.read(self._fd, 1 << 16)

    def close(self) -> None:
        discard(self._path)
        os.close(self._fd)


def ring(root: str, token: str, sound: bytes = b".") -> bool:
    """Wake the bell's owner. False if it is dead, in which case the bell is cleared away."""
    path = _path(root, token)
    try:
        fd = os.open(path, os.O_WRONLY | os.O_NONBLOCK)
    except OSError as error:
        if error.errno not in (errno.ENXIO, errno.ENOENT):
            raise
        discard(path)
        return False
    try:
        if sound:
            os.write(fd, sound)
    except (BlockingIOError, BrokenPipeError):
        pass  # it is ringing already, or its owner has just gone
    finally:
        os.close(fd)
    return True


def is_alive(root: str, token: str) -> bool:
    return ring(root, token, b"")


def process_of(token: str) -> str:
    return token.partition("-")[0]


def discard(path: str) -> None:
    with suppress(FileNotFoundError):
        os.unlink(path)


def _path(root: str, token: str) -> str:
    return f"{root}/bells/{token}"
