"""This module runs the host loop under asyncio, for an adapter that speaks to its harness from Python."""

import asyncio
from collections.abc import Awaitable, Callable

from teammates.host.adapter import Injection
from teammates.host.assignment import Assignment
from teammates.host.headless import Driver
from teammates.host.loop import HostLoop

Job = Callable[[], Awaitable[object]]


class AsyncHost:
    """A subclass implements `deliver` and `interrupt`. Jobs run one at a time, and then the loop is pumped."""

    wakes = True
    injects_while_running = False
    is_headless = False

    def __init__(self, assignment: Assignment) -> None:
        self.harness = assignment.harness
        self.assignment = assignment
        self.loop = HostLoop(self, assignment.folder, assignment.env)
        self._jobs: list[Job] = []
        self._has_work = asyncio.Event()
        self._seat_is_lost = False

    async def deliver(self, injection: Injection) -> None:
        """Put this mail before the model."""
        raise NotImplementedError

    async def interrupt(self) -> None:
        """End the run that is under way."""
        raise NotImplementedError

    async def end_background_commands(self) -> None:
        """For a headless agent whose harness has a way to do that."""

    async def begin_conversation(self) -> None:
        """For a headless agent: begin a new conversation, and report `new_session` and `ready`."""
        raise NotImplementedError

    # What the host loop asks of its adapter

    def inject(self, injection: Injection) -> None:
        self.add_job(lambda: self.deliver(injection))

    def stop_run(self) -> None:
        self.add_job(self.interrupt)

    def stop_jobs(self) -> None:
        async def stop() -> None:
            await self.end_background_commands()
            self.loop.jobs_stopped()

        self.add_job(stop)

    def start_over(self) -> None:
        self.add_job(self.begin_conversation)

    def seat_changed(self) -> None:
        self._seat_is_lost = self.loop.agent is None
        self.pump_soon()

    def tell_human(self, text: str) -> None:
        print(f"team: {text}", flush=True)

    # Running

    def add_job(self, job: Job) -> None:
        self._jobs.append(job)
        self.pump_soon()

    def pump_soon(self) -> None:
        """Call this after reporting a fact from outside a job."""
        self._has_work.set()

    async def serve(self) -> None:
        """Run jobs and deliver mail, until a seat that was held is lost."""
        while not self._seat_is_lost:
            while self._jobs:
                await self._jobs.pop(0)()
            self._has_work.clear()
            self.loop.pump()
            if not self._seat_is_lost and not self._has_work.is_set():
                await self._sleep()

    async def _sleep(self) -> None:
        """Wait until there is work, the bell rings, or the loop's time-out has passed."""
        sleeps: list[asyncio.Task[object]] = [asyncio.create_task(self._has_work.wait())]
        seconds = self.loop.timeout()
        if self.loop.agent and seconds is not None:
            sleeps.append(asyncio.create_task(self.loop.agent.bell.sleep_in_event_loop(seconds)))
        try:
            await asyncio.wait(sleeps, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for sleep in sleeps:
                sleep.cancel()
            await asyncio.wait(sleeps)  # the bell must be let go before a job can close it

    def abandon_seat(self) -> None:
        """Let go of the seat without giving it back, so that the team sees the harness's crash at once."""
        self.loop.record()
        if self.loop.agent:
            self.loop.agent.team.close()


class HeadlessHost(AsyncHost, Driver):
    """A host that is also the parent of its harness."""

    is_headless = True

    async def let_go(self, has_crashed: bool) -> None:
        if has_crashed:
            self.abandon_seat()
        else:
            self.loop.close()
