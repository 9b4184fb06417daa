"""With a screen, Codex's host is one more client of an app-server's socket, beside the terminal UI.

Approval requests reach it too, and it leaves them for the UI to answer.
"""

import contextlib
import json
from collections.abc import AsyncIterator
from functools import partial
from pathlib import Path

from websockets.asyncio.client import unix_connect

from teammates.harnesses.codex import calls
from teammates.harnesses.codex.bridge import Bridge
from teammates.host.assignment import Assignment
from teammates.host.headless import Json
from teammates.text.glimpses import ToolCall


class Attached(Bridge):
    def __init__(self, assignment: Assignment) -> None:
        super().__init__(assignment)
        self._flags: list[str] = []  # what the thread waits for, such as `waitingOnApproval`
        self._requests: dict[object, Json] = {}  # those that the UI has yet to answer, by id

    @contextlib.asynccontextmanager
    async def connected_to(self, socket: Path) -> AsyncIterator[None]:
        path = str(socket.resolve())  # a link's own path may be too long for a socket
        async with unix_connect(path, compression=None, max_size=None, ping_interval=None) as self._socket:
            yield

    async def read(self) -> Json:
        return dict(json.loads(await self._socket.recv()))

    async def write(self, message: Json) -> None:
        await self._socket.send(json.dumps(message))

    def on_message(self, method: str, message: Json) -> None:
        if method == "thread/status/changed":
            self.add_job(partial(self._observe_status, message["params"]))
        elif "id" in message or method == "serverRequest/resolved":
            self.add_job(partial(self._observe_request, message))
        super().on_message(method, message)

    async def move_to(self, id: str) -> None:
        self._flags = []
        self._requests.clear()
        await super().move_to(id)

    async def subscribe(self) -> bool:
        """Ask for the thread's events. Returns whether a turn is under way."""
        found = await self.call("thread/resume", threadId=self.thread, excludeTurns=True)
        return bool(found["thread"]["status"]["type"] == "active")

    async def newest_turn(self, **options: str) -> Json:
        return dict((await self.call("thread/turns/list", threadId=self.thread, limit=1, **options))["data"][0])

    def catch_up_with(self, turn: Json) -> None:
        """It began before we had subscribed."""
        self.turn = turn["id"]
        self.loop.run_started(by_human=any(item["type"] == "userMessage" for item in turn["items"]))

    # Dialogs

    async def _observe_status(self, event: Json) -> None:
        if event["threadId"] != self.thread:
            return
        self._flags = event["status"].get("activeFlags", [])
        if not self._flags:
            self._requests.clear()
        self._report_dialog()

    async def _observe_request(self, message: Json) -> None:
        request = message.get("params") or {}
        if request.get("threadId") != self.thread:
            return
        if "id" in message:
            self._requests[message["id"]] = request
        else:
            self._requests.pop(request["requestId"], None)
        if self._flags and self._requests:
            self._report_dialog()

    def _report_dialog(self) -> None:
        """The status may come before its request, which is then most likely about the newest call."""
        request = next(iter(self._requests.values()), {})
        if request.get("command"):
            call: ToolCall | None = calls.of_command(request["command"])
        elif request:
            call = self.tool_calls.get(request.get("itemId", ""))
        else:
            call = next(reversed(self.tool_calls.values()), None) if "waitingOnApproval" in self._flags else None
        title = request.get("message") or " ".join(asked["question"] for asked in request.get("questions", ()))
        if not self.unfit:
            self.loop.blocked("waiting for its human" if self._flags else None, call, title)
