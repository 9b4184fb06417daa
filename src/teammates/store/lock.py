"""The team's write lock. It is an flock, so writers queue in the kernel and no death can leave it held."""

import _thread
import fcntl
import os
import signal
import time

from teammates.protocol.errors import TeamError

_SUSPEND = {signal.SIGTSTP}
_SPIN_SECONDS = 0.0001  # about one commit: a receiver is rung just before the sender lets go


class Locked(TeamError):
    """Another process has held the lock for too long."""


class Lock:
    def __init__(self, path: str) -> None:
        self.path = path
        self._fd, self._pid = os.open(path, os.O_RDWR | os.O_CREAT, 0o600), os.getpid()
        self._inode = os.fstat(self._fd).st_ino

    def _reopen(self) -> None:
        left, self._fd, self._pid = self._fd, os.open(self.path, os.O_RDWR), os.getpid()
        os.close(left)

    def acquire(self, seconds: float) -> None:
        """Take the lock. Until it is released, Ctrl-Z waits: a stopped holder would stop the whole team."""
        if self._pid != os.getpid():  # after a fork, the open file and its lock would be shared with the parent
            self._reopen()
        self._mask = signal.pthread_sigmask(signal.SIG_BLOCK, _SUSPEND)
        try:
            if not (self._spin() or self._queue(seconds)):
                holder = os.pread(self._fd, 10, 0).decode().strip()
                hint = f"If it is stopped, resume it (kill -CONT {holder}) or end it"
                raise Locked("locked", f"Process {holder} has held {self.path} for over {seconds:.0f} s. {hint}.")
            os.pwrite(self._fd, b"%-10d" % self._pid, 0)
        except BaseException:
            self.release()
            raise

    def _spin(self) -> bool:
        end = time.monotonic() + _SPIN_SECONDS
        while True:
            try:
                fcntl.flock(self._fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
                return True
            except BlockingIOError:
                if time.monotonic() > end:
                    return False
                os.sched_yield()

    def _queue(self, seconds: float) -> bool:
        """flock has no time-out, and a library may not use signals to give it one. So a thread stands in the queue."""
        fd, taken = os.dup(self._fd), _thread.allocate_lock()

        def stand() -> None:
            try:
                fcntl.flock(fd, fcntl.LOCK_EX)
            finally:
                os.close(fd)
                taken.release()

        taken.acquire()
        _thread.start_new_thread(stand, ())
        served = False
        try:
            served = taken.acquire(timeout=seconds)
        finally:
            if not served:  # leave the open file to the thread: when its turn comes, its close lets the lock go
                self._reopen()
        return served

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
