"""With a screen, Codex's host is the app-server's second client, beside the terminal UI.

Approval requests reach it too, and it leaves them for the UI to answer. The host's private folder holds the server's
`socket`. Its notes are the file `seated` while the member has its seat, and an empty file for each thread that has been
given the brief.
"""

import asyncio
import contextlib
import json
import shutil
import sys
from functools import partial
from pathlib import Path

import psutil
from websockets.asyncio.client import unix_connect
from websockets.exceptions import ConnectionClosed

from teammates.harnesses.codex import calls
from teammates.harnesses.codex.api import Declined
from teammates.harnesses.codex.bridge import Bridge
from teammates.harnesses.codex.start import notes_folder
from teammates.host.assignment import Assignment
from teammates.host.headless import Json, until_first
from teammates.protocol.errors import TeamError
from teammates.system import process_trees
from teammates.text.escaping import visible
from teammates.text.glimpses import ToolCall

# A new thread announces itself. One that the human resumes shows only by a report on its goal.
_OPENED = ("thread/started", "thread/goal/cleared", "thread/goal/updated")


class CodexHost(Bridge):
    def __init__(self, assignment: Assignment, folder: Path) -> None:
        super().__init__(assignment)
        self.folder = folder
        self.notes = notes_folder(assignment, folder)
        self._flags: list[str] = []  # what the thread waits for, such as `waitingOnApproval`
        self._requests: dict[object, Json] = {}  # those that the UI has yet to answer, by id

    async def run(self) -> None:
        while not (self.folder / "socket").exists():
            await asyncio.sleep(0.02)
        async with unix_connect(f"{self.folder}/socket", compression=None, max_size=None, ping_interval=None) as socket:
            self._socket = socket
            self.add_job(self._begin)
            await asyncio.gather(self.listen(), self._serve_while_seated())

    async def _serve_while_seated(self) -> None:
        try:
            if (self.notes / "seated").exists():
                await self.serve()
        except TeamError as error:
            self.tell_human(error.message)
        (self.notes / "seated").unlink(missing_ok=True)

    async def read(self) -> Json:
        return dict(json.loads(await self._socket.recv()))

    async def write(self, message: Json) -> None:
        await self._socket.send(json.dumps(message))

    def on_message(self, method: str, message: Json) -> None:
        if not (self.notes / "seated").exists():
            return
        if method in (*_OPENED, "thread/status/changed"):
            self.add_job(partial(self._observe_screen, method, message["params"]))
        elif "id" in message or method == "serverRequest/resolved":
            self.add_job(partial(self._observe_request, message))
        super().on_message(method, message)

    async def _observe_screen(self, method: str, event: Json) -> None:
        thread = event.get("threadId") or event["thread"]["id"]
        if method in _OPENED and thread != self.thread:
            await self._follow(thread)
        elif method not in _OPENED and thread == self.thread:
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

    async def _begin(self) -> None:
        await self.initialize()
        for thread in sorted((await self.call("thread/loaded/list"))["data"])[::-1]:  # the newest first
            if self.thread is None:
                await self._follow(thread)

    async def _follow(self, id: str) -> None:
        """Move the seat to the conversation on the screen."""
        if self.unfit and self.thread is None:  # it is Codex that is unfit, and not one conversation
            return
        try:
            thread = (await self.call("thread/read", threadId=id))["thread"]
        except Declined:
            return
        if thread["ephemeral"] or thread["parentThreadId"]:
            return
        self._flags = []
        self._requests.clear()
        await self.move_to(id)
        await self._subscribe(id)
        if why := await self.lack_of_tools(id):
            self.block(why)
        else:
            self.loop.ready()
            self.tell_human(visible(f"{self.assignment.name} has the team's tools."))

    async def _subscribe(self, id: str) -> None:
        briefed = self.notes / id  # a file, since the thread may outlast this process
        if not briefed.exists():
            await self.brief()  # also gives a new thread the history without which it cannot be subscribed to
            briefed.touch()
        found = await self.call("thread/resume", threadId=id, excludeTurns=True)
        if found["thread"]["status"]["type"] == "active":
            turn = (await self.call("thread/turns/list", threadId=id, limit=1))["data"][0]
            self.turn = turn["id"]
            self.loop.run_started(by_human=any(item["type"] == "userMessage" for item in turn["items"]))


async def main(assignment: Assignment, folder: Path, server: int, screen: int) -> None:
    """Runs until the terminal UI or the server ends. Any other failure is ours, and this is started again."""
    host = CodexHost(assignment, folder)
    servers = [process for process in psutil.process_iter() if process.pid == server]
    with contextlib.suppress(ConnectionClosed, ConnectionRefusedError):
        if await until_first(host.run(), process_trees.end_of(screen)):
            host.loop.close()
    if host.turn is None:  # to vanish in the middle of a run is a crash
        host.loop.close()
    host.abandon_seat()
    process_trees.stop(servers)
    shutil.rmtree(folder, ignore_errors=True)
    shutil.rmtree(host.notes, ignore_errors=True)


if __name__ == "__main__":
    asyncio.run(main(Assignment.parse(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]), int(sys.argv[4])))
