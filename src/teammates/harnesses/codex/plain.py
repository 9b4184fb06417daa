"""This is the host of a plainly started Codex, which is a client of the app-server that all such Codexes share.

That server does not say when a screen has gone. It closes a conversation that has had no subscriber for a minute.
So the host subscribes only during turns, and it also watches the screens' processes.
"""

import asyncio
import contextlib
import os
import sys
from functools import partial
from typing import Any

import psutil
from websockets.exceptions import WebSocketException

from teammates.commands.tools import ToolResult
from teammates.harnesses.codex import api, settings
from teammates.harnesses.codex.api import Changed, Declined
from teammates.harnesses.codex.attached import Attached
from teammates.host.adapter import Injection
from teammates.host.assignment import Assignment
from teammates.host.headless import Json
from teammates.host.joining import INSIDE
from teammates.store import home as homes
from teammates.system import disk, process_trees

_SOCKET = "app-server-control/app-server-control.sock"
NOT_JOINED = ToolResult("You are not on a team.", True)


class PlainHost(Attached):
    """It serves one thread, from a call of `team_join` until the seat is lost or has been refused."""

    def __init__(self, thread: str) -> None:
        super().__init__(Assignment(homes.home_of(None), "", "This Codex", os.getcwd(), "codex", []))
        if INSIDE in os.environ:
            self.loop.env[INSIDE] = os.environ[INSIDE]
        self.thread = thread
        self.loop.session = thread
        self._is_subscribed = False
        self._ended_turn: str | None = None
        self._for_human: list[str] = []  # we cannot write on the screen, so the model is asked to pass these on
        self._screens_have_gone: asyncio.Task[None] | None = None
        self.running = asyncio.create_task(self._run())

    async def _run(self) -> None:
        with contextlib.suppress(OSError, WebSocketException):
            async with self.connected_to(settings.home() / _SOCKET):
                tasks = [asyncio.create_task(self.listen()), asyncio.create_task(self.serve())]
                try:
                    await next(asyncio.as_completed(tasks))
                finally:
                    tasks += filter(None, [self._screens_have_gone])
                    for task in tasks:
                        task.cancel()
                    await asyncio.gather(*tasks, return_exceptions=True)
                    self.close()

    @property
    def is_over(self) -> bool:
        return self._seat_is_lost or self.running.done()

    def close(self) -> None:
        if self.turn is None:
            self.loop.close()
        else:  # to vanish in the middle of a run is a crash
            self.abandon_seat()

    def tell_human(self, text: str) -> None:
        self._for_human.append(text)
        print(f"team: {text}", file=sys.stderr, flush=True)

    # Tools

    async def mend_tools(self) -> None:
        """This very process serves them."""

    async def call_tool(self, name: str, arguments: dict[str, Any]) -> ToolResult:
        """As a job, since a tool may give up the seat."""
        if self.loop.agent is None and name != "team_join":  # at once, since a join tries a tool
            return self.with_notices(NOT_JOINED)
        answer: asyncio.Future[ToolResult] = asyncio.Future()

        async def run() -> None:
            if name == "team_join" and self.loop.agent is None:
                answer.set_result(await self._join_or_say_why(arguments))
            else:
                answer.set_result(self.loop.call_tool(name, arguments))
            self.seat_changed()  # with no seat, this ends the host

        self.add_job(run)
        either: list[asyncio.Future[Any]] = [answer, self.running]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        if not answer.done():
            self.running.result()
            return self._out_of_reach() if name == "team_join" else self.with_notices(NOT_JOINED)
        return self.with_notices(answer.result())

    def with_notices(self, result: ToolResult) -> ToolResult:
        """Adds what its human has yet to be told, such as why the seat was lost."""
        while self._for_human:
            result = ToolResult(f"{result.text}\nTell your user: {self._for_human.pop(0)}", result.failed)
        return result

    async def _join_or_say_why(self, arguments: dict[str, Any]) -> ToolResult:
        try:
            return await self._join(arguments)
        except Declined:
            self.loop.close()
            return self._out_of_reach()
        except (Changed, KeyError) as error:
            self.loop.close()
            return ToolResult(f"Not done. Tell your user that {api.why_unfit(error.args[0])}", True)

    async def _join(self, arguments: dict[str, Any]) -> ToolResult:
        await self.initialize()
        thread = (await self.call("thread/read", threadId=self.thread))["thread"]
        if thread["status"]["type"] == "notLoaded":
            return self._out_of_reach()
        if thread["parentThreadId"]:
            return ToolResult("Only the main agent can join a team. Report to it instead.", True)
        if why := await self.lack_of_tools(thread["id"]):
            return ToolResult(f"Not done. Tell your user: {why}", True)
        self.loop.folder = thread["cwd"]
        await self._watch()
        text, failed, _ = self.loop.call_tool("team_join", arguments)
        if failed:
            return ToolResult(text, True)
        text = text.removesuffix(self.loop.brief()).rstrip()
        await self.brief()  # with more authority than a tool's result has
        self.loop.ready()
        if screens := _screens_in(self.loop.folder):
            self._screens_have_gone = asyncio.create_task(self._stop_after(screens))
        return ToolResult(text, False)

    def _out_of_reach(self) -> ToolResult:
        problem = "This conversation is not on Codex's shared server, so mail could not wake you."
        return ToolResult(
            f"Not done. {problem} Tell your user to quit, and run here: team run codex -- fork {self.thread}", True
        )

    async def _stop_after(self, screens: list[int]) -> None:
        for pid in screens:
            await process_trees.end_of(pid)
        self.add_job(self._stop)

    async def _stop(self) -> None:
        """Nobody would see what mail makes it do."""
        if self.turn and not self.loop.human_run:
            await self.interrupt()
        self.loop.close()
        self._seat_is_lost = True

    # Subscribing

    async def _watch(self, has_missed_a_turn: bool = False) -> None:
        if self._is_subscribed:
            return
        self._is_subscribed = True
        if await self.subscribe():
            self.catch_up_with(await self.newest_turn())
        elif has_missed_a_turn:
            await self._replay(await self.newest_turn(itemsView="full"))
            self.add_job(self._unwatch)

    async def _replay(self, turn: Json) -> None:
        """It was over before we had subscribed."""
        if turn["id"] == self._ended_turn or turn["status"] == "inProgress":
            return
        self.catch_up_with(turn)
        for item in turn["items"]:
            await self._item_completed(item)
        await self._ended(turn)

    async def _unwatch(self) -> None:
        if self._is_subscribed and self.turn is None and not self._last_injection_of:
            self._is_subscribed = False
            await self.call("thread/unsubscribe", threadId=self.thread)

    def on_message(self, method: str, message: Json) -> None:
        event = message.get("params") or {}
        is_ours = event.get("threadId") == self.thread
        if is_ours and method == "thread/closed":
            self.add_job(self._stop)
        elif is_ours and method == "thread/status/changed" and event["status"]["type"] == "active":
            self.add_job(partial(self._watch, has_missed_a_turn=True))
        super().on_message(method, message)

    async def deliver(self, injection: Injection) -> None:
        await self._watch()
        await super().deliver(injection)
        self.add_job(self._unwatch)  # Codex may have declined it

    async def _ended(self, turn: Json) -> None:
        if turn["id"] != self._ended_turn:
            self._ended_turn = turn["id"]
            await super()._ended(turn)
        self.add_job(self._unwatch)

    async def _is_subagent(self, thread: str) -> bool:
        """The server also tells us of the subagents of other conversations, which are not ours to count or to stop."""
        ancestor: str | None = thread
        while ancestor and ancestor != self.thread:
            ancestor = await self.parent_of(ancestor)
        return ancestor is not None


def _screens_in(folder: str) -> list[int]:
    """The processes of the terminal UIs that were started there. One of them most likely shows the conversation."""
    found = []
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error, OSError, SystemError):  # macOS gives any of these
            is_screen = process.name() == "codex" and process.terminal() and "app-server" not in process.cmdline()
            if is_screen and disk.is_same(process.cwd(), folder):
                found.append(process.pid)
    return found
