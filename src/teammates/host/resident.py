"""The host loop under asyncio, for an adapter that speaks to its harness from Python."""

import asyncio
import contextlib
import signal
from collections.abc import Awaitable, Callable

from teammates.host.adapter import Injection
from teammates.host.loop import HostLoop
from teammates.host.seat import Seat

Job = Callable[[], Awaitable[object]]


class Resident:
    """Jobs run one at a time, in order, and the loop is pumped whenever none is left."""

    wakes = True
    steers = False

    def __init__(self, seat: Seat) -> None:
        self.harness = seat.harness
        self.seat = seat
        self.loop = HostLoop(self, seat.folder, seat.env)
        self._jobs: list[Job] = []
        self._stirred = asyncio.Event()
        self._lost = False

    async def deliver(self, injection: Injection) -> None:
        raise NotImplementedError

    async def interrupt(self) -> None:
        raise NotImplementedError

    def inject(self, injection: Injection) -> None:
        self.later(lambda: self.deliver(injection))

    def stop_run(self) -> None:
        self.later(self.interrupt)

    def seat_changed(self) -> None:
        self._lost = self.loop.agent is None
        self.stir()

    def tell_human(self, text: str) -> None:
        print(f"team: {text}", flush=True)

    def later(self, job: Job) -> None:
        self._jobs.append(job)
        self.stir()

    def stir(self) -> None:
        """Call this after reporting a fact from outside a job."""
        self._stirred.set()

    async def serve(self) -> None:
        """Returns when a seat that was held is lost."""
        events = asyncio.get_running_loop()
        while not self._lost:
            while self._jobs:
                await self._jobs.pop(0)()
            if not self._lost:
                self._stirred.clear()
            self.loop.pump()
            bell = self.loop.fileno()
            if bell is not None:
                events.add_reader(bell, self.stir)
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(self.loop.timeout()):
                    await self._stirred.wait()
            if bell is not None:
                events.remove_reader(bell)

    async def until_first(self, *work: Awaitable[object]) -> bool:
        """Run these until one ends, raising what it raises. True if a signal asked us to stop, which is no crash."""
        asked = asyncio.Event()
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, asked.set)
        tasks = [asyncio.ensure_future(it) for it in (asked.wait(), *work)]
        done, pending = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        for task in pending:
            task.cancel()
        errors = [error for task in done if (error := task.exception())]
        if asked.is_set():
            self.loop.close()
        elif errors:
            raise errors[0]
        return asked.is_set()

    def abandon(self) -> None:
        """Let go of the seat without giving it back, so that the team sees the harness's crash at once."""
        self.loop.record()
        if self.loop.agent:
            self.loop.agent.team.close()
