"""Open files whose closing means something: a lock is let go, or a bell's owner is seen to be dead.

That holds only if one process has them open, so a forked child closes its copies at once.
"""

import _thread
import fcntl
import os

_FIRST_FREE = 3  # If a standard stream is closed, we must not take its number, or stray output would come here.


class Descriptor:
    def __init__(self, path: str, flags: int) -> None:
        with _no_fork:
            self.number = os.open(path, flags | os.O_NOFOLLOW, 0o600)
            if self.number < _FIRST_FREE:
                standard = self.number
                self.number = fcntl.fcntl(standard, fcntl.F_DUPFD_CLOEXEC, _FIRST_FREE)
                os.close(standard)
            _open.add(self)

    @property
    def closed(self) -> bool:
        return self.number < 0

    def close(self) -> None:
        with _no_fork:
            number = self.number
            self.number = -1
            _open.discard(self)
            if number >= 0:
                os.close(number)


_open: set[Descriptor] = set()
_no_fork = _thread.RLock()


def _close_copies() -> None:
    for descriptor in list(_open):
        descriptor.close()
    _no_fork.release()


os.register_at_fork(before=_no_fork.acquire, after_in_parent=_no_fork.release, after_in_child=_close_copies)
