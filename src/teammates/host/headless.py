"""This module runs a harness that has no screen, as the child of the process that `team run` has turned into.

That process ends with status 0 when it is asked to stop or its member loses the seat, and with 1 when the harness dies.
However it ends, the harness ends with it. What is particular to one harness is in that harness's driver.
"""

import asyncio
import contextlib
import json
import os
import re
import shutil
import signal
import subprocess
import sys
from asyncio.subprocess import Process
from collections import deque
from collections.abc import Awaitable, Callable, Coroutine, Hashable
from typing import Any

import psutil

from teammates.host.assignment import Assignment
from teammates.host.jobs import mark_of
from teammates.protocol import limits
from teammates.protocol.errors import TeamError
from teammates.system import process_trees
from teammates.system.processes import HARNESS_OF
from teammates.system.tether import Tether
from teammates.text.escaping import visible

Json = dict[str, Any]
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_STATUS_SECONDS = 2  # to learn the exit status of a harness that has been stopped
_LAST_ERROR_LINES = 10


def say(text: str) -> None:
    """Add to the worker's output, in one write."""
    if text.strip():
        print(visible(text) + "\n", end="", flush=True)


async def until_first(*work: Awaitable[object]) -> bool:
    """Run these until one ends, raising what it raises. True if a signal asked us to stop, which is no crash."""
    asked_to_stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, asked_to_stop.set)
    tasks = [asyncio.ensure_future(awaitable) for awaitable in (asked_to_stop.wait(), *work)]
    done, pending = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    for task in pending:
        task.cancel()
    if pending:
        await asyncio.wait(pending)
    errors = [task.exception() for task in done]
    if asked_to_stop.is_set():
        return True
    for error in errors:
        if error:
            raise error
    return False


async def _pass_on(errors: asyncio.StreamReader | None, take: Callable[[str], None]) -> None:
    while errors and (line := await errors.readline()):
        take(_COLOUR.sub("", line.decode(errors="replace").rstrip()))


def _show_error(text: str) -> None:
    """A harness's errors may quote the model, so they too are made safe for a terminal."""
    print(visible(text) + "\n", end="", file=sys.stderr, flush=True)


class Driver:
    """A subclass implements `drive`, and calls `note_joined` once the member has its seat."""

    assignment: Assignment
    child: Process
    has_joined = False
    shows_stderr = True  # or else only its last lines, after a crash
    _family: tuple[psutil.Process, ...] = ()  # noted early, since the harness's crash would orphan them

    async def drive(self) -> None:
        """Talk to `child`. Return when the seat is lost, and raise `ConnectionError` at the end of its output."""
        raise NotImplementedError

    async def let_go(self, has_crashed: bool) -> None:
        """The harness is about to be ended, if it has not ended by itself."""

    def note_joined(self) -> None:
        self.has_joined = True
        self._family = tuple(psutil.Process().children(recursive=True))
        say(f"team: {self.assignment.name} is on the team {self.assignment.team}.")

    def answer_later(self, request: Hashable, answering: Coroutine[None, None, None]) -> None:
        """Work out the answer to a request of the harness's, while `drive` goes on listening."""

        def on_done(task: asyncio.Task[None]) -> None:
            self._answering.pop(request, None)
            error = None if task.cancelled() else task.exception()
            if error and not self._fault.done():  # or the harness would wait for ever
                self._fault.set_exception(error)

        self._answering[request] = asyncio.create_task(answering)
        self._answering[request].add_done_callback(on_done)

    def drop_request(self, request: Hashable) -> None:
        """The harness no longer waits for this answer."""
        if request in self._answering:
            self._answering[request].cancel()

    # For a harness that speaks in lines of JSON

    def send(self, message: Json) -> None:
        assert self.child.stdin
        self.child.stdin.write(json.dumps(message).encode() + b"\n")

    async def receive(self) -> Json:
        """The next message. Any other line is passed on, since the user's own extensions may print."""
        assert self.child.stdout
        while line := await self.child.stdout.readline():
            with contextlib.suppress(ValueError):
                if line.startswith(b"{"):
                    return dict(json.loads(line))
            say(line.decode(errors="replace").rstrip())
        raise ConnectionError

    # Running

    def main(self, argv: list[str]) -> None:
        """Run the harness to its end. After a failure, say what it was and exit."""
        try:
            asyncio.run(self._supervise(argv))
        except (TeamError, OSError) as error:
            if not self.has_joined:
                self.assignment.withdraw()
            sys.exit(f"team: {visible(str(error))}")

    async def _supervise(self, argv: list[str]) -> None:
        if not shutil.which(argv[0]):
            raise TeamError("missing_harness", f"{argv[0]} is not installed, or not on the PATH.")
        self._answering: dict[Hashable, asyncio.Task[None]] = {}
        self._fault: asyncio.Future[None] = asyncio.Future()
        mark = mark_of(self.assignment.home, self.assignment.team, self.assignment.name)
        with contextlib.closing(Tether()) as tether:  # some harnesses outlive the end of their input
            self.child = await asyncio.create_subprocess_exec(
                *tether.command(argv, with_descendants=True),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                limit=limits.ATTACHMENT_BYTES,
                env=os.environ | {HARNESS_OF: mark},
                **tether.options(),
            )
            held: deque[str] = deque(maxlen=_LAST_ERROR_LINES)
            errors = asyncio.create_task(_pass_on(self.child.stderr, _show_error if self.shows_stderr else held.append))
            has_crashed = True
            try:
                with contextlib.suppress(ConnectionError):
                    await until_first(self.drive(), self._watch_child(), self._fault)
                    has_crashed = False
            finally:
                await self.let_go(has_crashed)
                await self._end_family(has_crashed)
                errors.cancel()
        status = self.child.returncode
        if has_crashed and held:
            _show_error("\n".join(held))
        if has_crashed and self.has_joined:
            raise TeamError("crashed", f"{argv[0]} has ended, with status {status}.")
        if has_crashed:
            raise TeamError("no_session", f"{argv[0]} ended before it had answered, with status {status}.")

    async def _watch_child(self) -> None:
        """An orphan may keep its output open after its end."""
        await process_trees.end_of(self.child.pid)
        raise ConnectionError

    async def _end_family(self, has_crashed: bool) -> None:
        if has_crashed:  # a host that was asked to stop would give its seat back, and the team would see no crash
            process_trees.kill(process for process in self._family if process.pid != self.child.pid)
        process_trees.stop([*self._family, *psutil.Process().children()])
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self.child.wait(), _STATUS_SECONDS)
