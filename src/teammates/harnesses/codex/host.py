"""Codex's host is the app-server's second client, beside the terminal UI.

Approval requests reach it too, and it leaves them for the UI to answer. Codex calls a session a thread, and a run a
turn. The host's private folder holds the server's `socket`, the file `seated` while the member has its seat, and an
empty file for each thread that has been given the brief.
"""

import asyncio
import contextlib
import itertools
import json
import shutil
import sys
from functools import partial
from pathlib import Path
from typing import Any

import psutil
from websockets.asyncio.client import unix_connect
from websockets.exceptions import ConnectionClosed

from teammates.harnesses.codex.errors import failure_of
from teammates.host.adapter import Injection
from teammates.host.assignment import Assignment
from teammates.host.async_host import AsyncHost
from teammates.host.failures import classify
from teammates.protocol.errors import TeamError
from teammates.system import process_trees
from teammates.text.escaping import visible

Json = dict[str, Any]
_MAIL = "team_mail"
_PIECE_BYTES = 8_000  # Codex cuts the middle out of a tool's output that is much longer
_TOOLS = ("commandExecution", "fileChange", "mcpToolCall")
# A new thread announces itself. One that the human resumes shows only by a report on its goal.
_OPENED = ("thread/started", "thread/goal/cleared", "thread/goal/updated")
_OBSERVED = (
    *_OPENED,
    "thread/status/changed",
    "thread/tokenUsage/updated",
    "turn/started",
    "turn/completed",
    "item/started",
    "item/completed",
)


class Declined(Exception):
    """The server answered a call with an error."""


class CodexHost(AsyncHost):
    injects_while_running = True

    def __init__(self, assignment: Assignment, folder: Path) -> None:
        super().__init__(assignment)
        self.folder = folder
        self.thread: str | None = None
        self.turn: str | None = None
        self._numbers = itertools.count()
        self._calls: dict[int, asyncio.Future[Json]] = {}
        self._unseen: dict[str, list[str]] = {}  # ids, by the output that ends their text
        self._stored: list[str] = []  # ids that wait in the conversation for its first turn
        self._last_injection_of: dict[str, int] = {}  # its number, for each turn that has taken one
        self._received = 0
        self._said = ""
        self._tokens = 0
        self._first_step = False

    async def run(self) -> None:
        while not (self.folder / "socket").exists():
            await asyncio.sleep(0.02)
        async with unix_connect(f"{self.folder}/socket", compression=None, max_size=None, ping_interval=None) as socket:
            self._socket = socket
            self.add_job(self._initialize)
            await asyncio.gather(self._listen(), self._serve_while_seated())

    async def _serve_while_seated(self) -> None:
        try:
            if (self.folder / "seated").exists():
                await self.serve()
        except TeamError as error:
            self.tell_human(error.message)
        (self.folder / "seated").unlink(missing_ok=True)

    async def _listen(self) -> None:
        while True:
            message = json.loads(await self._socket.recv())
            method = message.get("method")
            if method is None:
                self._calls.pop(message["id"]).set_result(message)
            elif method in _OBSERVED and (self.folder / "seated").exists():
                self.add_job(partial(self._observe, method, message["params"]))

    async def call(self, method: str, **params: Any) -> Json:
        number = next(self._numbers)
        answered = self._calls[number] = asyncio.get_running_loop().create_future()
        await self._socket.send(json.dumps({"id": number, "method": method, "params": params}))
        answer = await answered
        if "error" in answer:
            raise Declined(answer["error"]["message"])
        return dict(answer["result"])

    async def _initialize(self) -> None:
        about = {"name": "teammates", "version": "1"}
        await self.call("initialize", clientInfo=about, capabilities={"experimentalApi": True})
        await self._socket.send(json.dumps({"method": "initialized"}))
        for thread in sorted((await self.call("thread/loaded/list"))["data"])[::-1]:  # the newest first
            if self.thread is None:
                await self._follow(thread)

    async def _follow(self, id: str) -> None:
        """Move the seat to the conversation on the screen."""
        try:
            thread = (await self.call("thread/read", threadId=id))["thread"]
        except Declined:
            return
        if thread["ephemeral"] or thread["parentThreadId"]:
            return
        self.loop.ready(False)
        old = self.thread
        self.thread = id
        self.turn = None
        self._stored = []
        self._last_injection_of = {}
        self._unseen = {}
        if old:
            self.loop.new_session(id)
            self.loop.blocked(None)
            await self.call("thread/unsubscribe", threadId=old)
        else:
            self.loop.session = id
            self.loop.join(self.assignment.join_as)
        await self._subscribe(id)
        await self._wait_for_tools()

    async def _subscribe(self, id: str) -> None:
        briefed = self.folder / id  # a file, since the thread may outlast this process
        if not briefed.exists():
            await self._brief()  # also gives a new thread the history without which it cannot be subscribed to
            briefed.touch()
        found = await self.call("thread/resume", threadId=id, excludeTurns=True)
        if found["thread"]["status"]["type"] == "active":
            turn = (await self.call("thread/turns/list", threadId=id, limit=1))["data"][0]
            self.turn = turn["id"]
            self.loop.run_started(by_human=any(item["type"] == "userMessage" for item in turn["items"]))

    async def _wait_for_tools(self) -> None:
        """Codex starts a turn without the tools of a server that is still starting, but a call of one waits for it."""
        try:
            await self.call(
                "mcpServer/tool/call", threadId=self.thread, server="team", tool="team_roster", arguments={}
            )
        except Declined as error:
            self.loop.blocked(f"its team tools did not start: {error}")
        else:
            self.loop.ready()
            self.tell_human(visible(f"{self.assignment.name} has the team's tools."))

    async def _brief(self) -> None:
        """With news of the team, since the next run may be one that its human starts."""
        content = [{"type": "input_text", "text": self.loop.brief()}]
        items = [{"type": "message", "role": "developer", "content": content}]
        riders = self.loop.riders(new_run=True)
        if riders:
            items += map(_output, pieces(riders.text))
            self._stored += riders.ids
        await self.call("thread/inject_items", threadId=self.thread, items=items)

    async def deliver(self, injection: Injection) -> None:
        """As a tool's output, and not as the user's words. It joins the turn under way, or starts one."""
        *first, last = pieces(injection.text)
        try:
            if first:
                await self.call("thread/inject_items", threadId=self.thread, items=[*map(_output, first)])
            output = {"name": _MAIL, "output": last}
            turn = (await self.call("turn/start", threadId=self.thread, input=[], toolOutput=output))["turn"]["id"]
        except Declined as error:
            self._received = max(self._received, injection.number)
            if self.turn is None:
                self.loop.run_failed(str(error), classify(str(error)))
        else:
            self._unseen.setdefault(last, []).extend(injection.ids)
            self._last_injection_of[turn] = max(self._last_injection_of.get(turn, 0), injection.number)

    async def interrupt(self) -> None:
        turn = self.turn or next(iter(self._last_injection_of), "")  # its start may not have been reported yet
        with contextlib.suppress(Declined):  # the turn has just ended
            await self.call("turn/interrupt", threadId=self.thread, turnId=turn)

    async def _observe(self, method: str, event: Json) -> None:
        thread = event.get("threadId") or event["thread"]["id"]
        if thread != self.thread:
            if method in _OPENED:
                await self._follow(thread)
        elif method == "thread/status/changed":
            self.loop.blocked("waiting for its human: a dialog is open" if event["status"].get("activeFlags") else None)
        elif method == "turn/started":
            self.turn = event["turn"]["id"]
            self._said = ""
            self._first_step = False
            self.loop.run_started(by_human=False)
        elif method == "turn/completed":
            self._ended(event["turn"])
        elif method == "thread/tokenUsage/updated":
            usage = event["tokenUsage"]
            if self.turn and usage["total"]["totalTokens"] != self._tokens:
                self.loop.usage(usage["last"]["totalTokens"], None)
            self._tokens = usage["total"]["totalTokens"]
        elif method == "item/started":
            await self._item_started(event["item"])
        elif method == "item/completed":
            await self._item_completed(event["item"])

    async def _item_started(self, item: Json) -> None:
        if item["type"] == "userMessage":
            self._first_step = True
            self.loop.run_started(by_human=True)
        elif item["type"] in _TOOLS and self.turn:  # a model call will follow it, so notes can ride along
            riders = self.loop.riders(new_run=self._first_step)
            self._first_step = False
            if riders:
                await self.deliver(riders)

    async def _item_completed(self, item: Json) -> None:
        if self._stored:
            self.loop.seen(self._stored)
            self._stored = []
        if item["type"] == "functionCallOutput" and item["name"] == _MAIL:
            self.loop.seen(self._unseen.pop(str(item["output"]), []))
        elif item["type"] == "agentMessage":
            self._said = item["text"]
        elif item["type"] == "contextCompaction":
            self.loop.compacted()
            await self._brief()

    def _ended(self, turn: Json) -> None:
        self.turn = None
        self._received = max(self._received, self._last_injection_of.pop(turn["id"], 0))
        if not self._last_injection_of:
            self._unseen.clear()
        if turn["status"] == "failed":
            self.loop.run_failed(turn["error"]["message"], failure_of(turn["error"]), self._received)
        else:
            self.loop.run_ended("aborted" if turn["status"] == "interrupted" else "ok", self._said, self._received)


def _output(text: str) -> Json:
    return {"type": "function_call_output", "name": _MAIL, "output": text}


def pieces(text: str) -> list[str]:
    """Parts that Codex keeps whole. Only a teammate's line can be long enough to be cut, and its rest is quoted too."""
    found = [""]
    for line in text.splitlines(keepends=True):
        for start in range(0, len(line), _PIECE_BYTES // 4):
            part = line[start : start + _PIECE_BYTES // 4]
            if len((found[-1] + part).encode()) > _PIECE_BYTES:
                found.append("| " if start else "")
            found[-1] += part
    return found


async def main(assignment: Assignment, folder: Path, server: int, screen: int) -> None:
    """Runs until the terminal UI or the server ends. Any other failure is ours, and this is started again."""
    host = CodexHost(assignment, folder)
    servers = [process for process in psutil.process_iter() if process.pid == server]
    with contextlib.suppress(ConnectionClosed, ConnectionRefusedError):
        await host.until_first(host.run(), process_trees.end_of(screen))
    if host.turn is None:  # to vanish in the middle of a run is a crash
        host.loop.close()
    host.abandon_seat()
    process_trees.stop(servers)
    shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    asyncio.run(main(Assignment.parse(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]), int(sys.argv[4])))
