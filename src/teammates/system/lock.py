"""The team's write lock. It is an flock, so writers queue in the kernel and no death can leave it held."""

import _signal as signal  # type: ignore[import-not-found]  # `signal` would turn each mask into enums, which is slow
import _thread
import fcntl
import os
import time
from contextlib import suppress

from teammates.protocol.errors import Curable, TeamError
from teammates.system.descriptors import Descriptor
from teammates.system.disk import give_to_owner

_SUSPEND = {signal.SIGTSTP}
_AT_ONCE = fcntl.LOCK_EX | fcntl.LOCK_NB
_SPIN_SECONDS = 0.0002  # about one commit: a receiver is rung just before the sender lets go


class Locked(Curable):
    """Another process has held the lock for too long. `holder` is its id, if the lock's file says that."""

    def __init__(self, path: str, holder: int | None, seconds: float) -> None:
        who = "Another process" if holder is None else f"Process {holder}"
        how = "" if holder is None else f" (kill -CONT {holder})"
        cause = f"{who} has held {path} for over {seconds:.0f} s"
        super().__init__("locked", cause, f"If it is stopped, resume it{how} or end it")
        self.path = path
        self.holder = holder
        self.seconds = seconds

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return type(self), (self.path, self.holder, self.seconds)


class Lock:
    def __init__(self, path: str) -> None:
        self.path = path
        self._file = Descriptor(path, os.O_RDWR | os.O_CREAT)
        self._held = self._file  # the open file that has the lock: this one, or a `_Waiter`'s
        self._status = os.fstat(self._file.number)
        self._pid = os.getpid()
        give_to_owner(path)

    def acquire(self, seconds: float) -> None:
        """Take the lock. Until it is released, Ctrl-Z waits: a stopped holder would stop the whole team."""
        if self._pid != os.getpid():
            self._file = self._held = self._open_again()
            self._pid = os.getpid()
        if self._file.closed:
            raise TeamError("closed", f"This connection to {os.path.dirname(self.path)} has been closed.")
        self._mask = signal.pthread_sigmask(signal.SIG_BLOCK, _SUSPEND)
        try:
            if not (self._try() or self._spin() or self._queue(seconds)):
                raise self._locked(seconds)
            self._sign()
        except BaseException:
            self.release()
            raise

    def _sign(self) -> None:
        """Say in the file which process holds the lock, for whoever gives up waiting."""
        try:  # noqa: SIM105 (`suppress` is slow for something done in every transaction)
            os.pwrite(self._file.number, b"%-10d" % self._pid, 0)
        except OSError:
            pass  # the disk may be full, and making room needs the lock

    def _open_again(self) -> Descriptor:
        with suppress(FileNotFoundError):
            file = Descriptor(self.path, os.O_RDWR)
            if os.path.samestat(os.fstat(file.number), self._status):
                return file
            file.close()
        folder = os.path.dirname(self.path)
        raise TeamError("team_gone", f"The team's folder {folder} was deleted or archived. Join again.")

    def _locked(self, seconds: float) -> Locked:
        holder = os.pread(self._file.number, 10, 0).strip()
        return Locked(self.path, int(holder) if holder.isdigit() else None, seconds)

    def _try(self) -> bool:
        try:
            fcntl.flock(self._file.number, _AT_ONCE)
        except BlockingIOError:
            return False
        return True

    def _spin(self) -> bool:
        end = time.monotonic() + _SPIN_SECONDS
        while time.monotonic() < end:
            os.sched_yield()
            if self._try():
                return True
        return False

    def _queue(self, seconds: float) -> bool:
        waiter = _Waiter.take_over(self._status) or _Waiter(self._open_again(), self._status)
        try:
            waiter.turn.acquire(timeout=seconds)
        finally:
            served = waiter.leave()
            if served:
                self._held = waiter.file
        if waiter.failure:
            raise waiter.failure
        return served

    def release(self) -> None:
        held, self._held = self._held, self._file
        if not held.closed:
            fcntl.flock(held.number, fcntl.LOCK_UN)
        if held is not self._file:
            held.close()
        signal.pthread_sigmask(signal.SIG_SETMASK, self._mask)

    def is_in_place(self) -> bool:
        """False once the team's folder has been deleted or archived."""
        try:
            return os.path.samestat(os.stat(self.path), self._status)
        except FileNotFoundError:
            return False

    def close(self) -> None:
        self._held.close()
        self._file.close()


def is_held(path: str) -> bool:
    """Whether some process has an flock on this file."""
    try:
        with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except (FileNotFoundError, NotADirectoryError):
        pass
    return False


class _Waiter:
    """A thread that waits for the flock, since flock has no time-out and a library may not use signals for one.

    Nothing can call that thread back. So a waiter that is given up is kept, and the next try takes it over.
    """

    def __init__(self, file: Descriptor, status: os.stat_result) -> None:
        self.file = file
        self.failure: OSError | None = None
        self.turn = _thread.allocate_lock()  # released once the thread has the flock
        self._status = status
        self._served = False
        self.turn.acquire()
        try:
            _thread.start_new_thread(self._wait, ())
        except RuntimeError:
            file.close()
            raise

    @staticmethod
    def take_over(status: os.stat_result) -> "_Waiter | None":
        with _changing:
            for waiter in _given_up:
                if os.path.samestat(waiter._status, status):
                    _given_up.remove(waiter)
                    return waiter
        return None

    def leave(self) -> bool:
        """Stop waiting. True if the turn has come, and the lock is now the caller's."""
        with _changing:
            if not self._served:
                _given_up.append(self)
            return self._served

    def _wait(self) -> None:
        try:
            fcntl.flock(self.file.number, fcntl.LOCK_EX)
        except OSError as error:
            self.failure = error
        with _changing:
            self._served = True
            if self in _given_up:
                _given_up.remove(self)
                self.file.close()
        self.turn.release()


_given_up: list[_Waiter] = []
_changing = _thread.allocate_lock()


def _forget_waiters() -> None:
    """Threads do not come along into a forked child, so it has no waiters."""
    global _changing
    _changing = _thread.allocate_lock()
    _given_up.clear()


os.register_at_fork(after_in_child=_forget_waiters)
