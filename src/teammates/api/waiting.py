"""Waiting without polling: look at the store, then sleep until the bell rings or a timer is due."""

import _thread
import time
from collections.abc import Callable, Iterator
from typing import Generic, TypeVar

from teammates.api.team import Team
from teammates.engine.members import seats
from teammates.engine.transaction import Tx
from teammates.protocol import limits
from teammates.system import bells
from teammates.system.bells import Bell
from teammates.system.lock import Locked

T = TypeVar("T")
FOREVER = float("inf")
UNTIL_RUNG = -FOREVER  # as a time to sleep: this process is at work on what is awaited, so not even a time-out counts


class Waits:
    """The waits of one member, in any number of threads. Closing ends them all."""

    def __init__(self, team: Team) -> None:
        self.team = team
        self.closed = False
        self.under_way: dict[Bell, tuple[int, _thread.LockType]] = {}  # its thread, and a lock that it holds meanwhile
        self.spare_bells: list[Bell] = []
        self._checked_at = -FOREVER

    def borrow_bell(self) -> Bell:
        """A bell for a wait that needs no seat. Put it in `spare_bells` afterwards."""
        bell = self.spare_bells.pop() if self.spare_bells else None
        return bell if bell and not bell.inherited else self.team.new_bell()

    def check_for_crashes(self, tx: Tx, asker: str) -> None:
        """A death rings no bell, so a process that depends on others must look now and then."""
        if time.monotonic() - self._checked_at >= limits.CRASH_CHECK_SECONDS:
            self._checked_at = time.monotonic()
            seats.check_all(tx, asker)

    def seconds_to_sleep(self, tx: Tx, asker: str) -> float:
        """Until the next timer, or the next check for crashes."""
        until_due = tx.due - tx.now
        if not seats.is_awaiting(tx, asker):
            return until_due
        return min(until_due, self._checked_at + limits.CRASH_CHECK_SECONDS - time.monotonic())

    def close(self) -> None:
        """Wake each wait, and let those of other threads leave before their bells are closed."""
        self.closed = True
        for bell, (thread, lock) in list(self.under_way.items()):
            if bell.inherited:
                continue
            bells.ring(self.team.root, bell.name)
            if thread != _thread.get_ident() and lock.acquire(timeout=limits.LOCK_SECONDS):
                lock.release()


class Wait(Generic[T]):
    """One wait. `look` returns what is awaited, if it is there, and how long to sleep if it is not."""

    def __init__(
        self, waits: Waits, bell: Bell, timeout: float | None, look: Callable[[Tx], tuple[T | None, float]]
    ) -> None:
        self._waits = waits
        self._bell = bell
        self._look = look
        self._end = FOREVER if timeout is None else time.monotonic() + timeout
        self._found: T | None = None

    def block(self) -> T | None:
        with self:
            for seconds in self._sleeps():
                self._bell.sleep(seconds)
        return self._found

    async def in_event_loop(self) -> T | None:
        with self:
            for seconds in self._sleeps():
                await self._bell.sleep_in_event_loop(seconds)
        return self._found

    def __enter__(self) -> None:
        self._lock = _thread.allocate_lock()
        self._lock.acquire()
        self._waits.under_way[self._bell] = _thread.get_ident(), self._lock

    def __exit__(self, *_: object) -> None:
        self._waits.under_way.pop(self._bell, None)
        self._lock.release()

    def _sleeps(self) -> Iterator[float]:
        """Look until the wait is over, and between looks say how long to sleep."""
        while True:
            self._bell.drain()
            if self._waits.closed:
                return
            lock_seconds = min(max(self._end - time.monotonic(), 1), limits.LOCK_SECONDS)
            try:
                with self._waits.team.engine.within(lock_seconds) as tx:
                    self._found, seconds = self._look(tx)
            except Locked:
                seconds = 0  # a receiver keeps trying
            if seconds == UNTIL_RUNG:
                yield FOREVER
                continue
            left = self._end - time.monotonic()
            if self._found is not None or left <= 0:
                return
            yield min(seconds, left)
