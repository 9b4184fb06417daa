"""The team's write lock. It is an flock, so no death can leave it held."""

import fcntl
import os
import signal
import time

from teammates.protocol.errors import TeamError

_SUSPEND = {signal.SIGTSTP}
_SPIN_SECONDS = 0.0003  # about one transaction: a receiver is rung just before the sender lets go


class Locked(TeamError):
    """Another process has held the lock for too long."""


class Lock:
    def __init__(self, path: str) -> None:
        self.path = path
        self._fd = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
        self._inode = os.fstat(self._fd).st_ino
        self._pid = b"%-10d" % os.getpid()

    def acquire(self, seconds: float) -> None:
        """Take the lock. Until it is released, Ctrl-Z waits: a stopped holder would stop the whole team."""
        start = time.monotonic()
        while not self._try():
            # flock has no time-out, and a library may not use signals to give it one. So retry, ever more slowly.
            waited = time.monotonic() - start
            if waited > seconds:
                holder = os.pread(self._fd, 10, 0).decode().strip()
                hint = f"If it is stopped, resume it (kill -CONT {holder}) or end it"
                raise Locked("locked", f"Process {holder} has held {self.path} for over {seconds:.0f} s. {hint}.")
            if waited < _SPIN_SECONDS:
                os.sched_yield()
            else:
                time.sleep(min(waited / 4, 0.02))

    def _try(self) -> bool:
        self._mask = signal.pthread_sigmask(signal.SIG_BLOCK, _SUSPEND)
        try:
            fcntl.flock(self._fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
            os.pwrite(self._fd, self._pid, 0)
        except BlockingIOError:
            signal.pthread_sigmask(signal.SIG_SETMASK, self._mask)
            return False
        except BaseException:
            self.release()
            raise
        return True

    def release(self) -> None:
        fcntl.flock(self._fd, fcntl.LOCK_UN)
        signal.pthread_sigmask(signal.SIG_SETMASK, self._mask)

    def is_in_place(self) -> bool:
        """False once the team's folder has been deleted or archived."""
        try:
            return os.stat(self.path).st_ino == self._inode
        except FileNotFoundError:
            return False

    def close(self) -> None:
        os.close(self._fd)
