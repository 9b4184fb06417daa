"""Waiting without polling: look, then sleep until the bell rings or a timer is due."""

import time
from collections.abc import Callable, Iterator
from typing import Generic, TypeVar

from teammates.engine import runs
from teammates.engine.engine import Engine
from teammates.engine.tx import Tx
from teammates.protocol import limits
from teammates.store.bells import Bell
from teammates.store.lock import Locked

T = TypeVar("T")
FOREVER = float("inf")


class Watch:
    """Says how long a process may sleep. A death rings no bell, so one that depends on another process must look."""

    def __init__(self) -> None:
        self._looked_at = -FOREVER

    def check(self, tx: Tx, asker: str) -> None:
        if time.monotonic() - self._looked_at >= limits.WATCH_SECONDS:
            self._looked_at = time.monotonic()
            runs.check_seats(tx, asker)

    def nap(self, tx: Tx, asker: str) -> float:
        nap = tx.due - tx.now
        if runs.is_awaiting(tx, asker):
            return min(nap, self._looked_at + limits.WATCH_SECONDS - time.monotonic())
        return nap


class Wait(Generic[T]):
    """One wait. `look` returns what is awaited, if it is there, and how long to sleep if it is not."""

    def __init__(
        self,
        engine: Engine,
        bell: Bell,
        timeout: float | None,
        look: Callable[[Tx], tuple[T | None, float]],
        is_over: Callable[[], bool],
    ) -> None:
        self._engine, self._bell, self._look, self._is_over = engine, bell, look, is_over
        self._end = FOREVER if timeout is None else time.monotonic() + timeout
        self._found: T | None = None

    def _naps(self) -> Iterator[float]:
        while True:
            self._bell.drain()
            if self._is_over():
                return
            try:
                with self._engine.patient(min(max(self._end - time.monotonic(), 1), limits.LOCK_SECONDS)) as tx:
                    self._found, nap = self._look(tx)
            except Locked:
                nap = 0  # a receiver keeps trying
            left = self._end - time.monotonic()
            if self._found is not None or left <= 0:
                return
            yield min(nap, left)

    def block(self) -> T | None:
        for nap in self._naps():
            self._bell.sleep(nap)
        return self._found

    async def in_loop(self) -> T | None:
        import asyncio

        loop, woken = asyncio.get_running_loop(), asyncio.Event()
        loop.add_reader(self._bell, woken.set)
        try:
            for nap in self._naps():
                woken.clear()
                alarm = loop.call_later(nap, woken.set)
                try:
                    await woken.wait()
                finally:
                    alarm.cancel()
        finally:
            loop.remove_reader(self._bell)
        return self._found
