"""This is the host of a Codex that `team run` has started with a screen, on a private app-server.

The host's private folder holds the server's `socket`. Its notes are the file `seated` while the member has its seat,
and an empty file for each thread that has been given the brief. The note `permissions` says that only the server has
been told of those that the user has chosen, so that the host must give them to each thread.
"""

import asyncio
import contextlib
import shutil
import sys
from functools import partial
from pathlib import Path

import psutil
from websockets.exceptions import ConnectionClosed

from teammates.harnesses.codex.api import Declined
from teammates.harnesses.codex.attached import Attached
from teammates.harnesses.codex.start import notes_folder
from teammates.host.assignment import Assignment
from teammates.host.headless import Json, until_first
from teammates.protocol.errors import TeamError
from teammates.system import process_trees
from teammates.text.escaping import visible

# A new thread announces itself. One that the human resumes shows only by a report on its goal.
_OPENED = ("thread/started", "thread/goal/cleared", "thread/goal/updated")


class CodexHost(Attached):
    def __init__(self, assignment: Assignment, folder: Path) -> None:
        super().__init__(assignment)
        self.folder = folder
        self.notes = notes_folder(assignment, folder)
        self._permissions: Json = {}

    async def run(self) -> None:
        while not (self.folder / "socket").exists():
            await asyncio.sleep(0.02)
        async with self.connected_to(self.folder / "socket"):
            self.add_job(self._begin)
            await asyncio.gather(self.listen(), self._serve_while_seated())

    async def _serve_while_seated(self) -> None:
        try:
            if (self.notes / "seated").exists():
                await self.serve()
        except TeamError as error:
            self.tell_human(error.message)
        (self.notes / "seated").unlink(missing_ok=True)

    def on_message(self, method: str, message: Json) -> None:
        if not (self.notes / "seated").exists():
            return
        if method in _OPENED:
            self.add_job(partial(self._observe_opening, message["params"]))
        super().on_message(method, message)

    async def _observe_opening(self, event: Json) -> None:
        thread = event.get("threadId") or event["thread"]["id"]
        if thread != self.thread:
            await self._follow(thread)

    async def _begin(self) -> None:
        await self.initialize()
        if (self.notes / "permissions").exists():
            self._permissions = _permissions_in(await self.settings_of_new_thread({}))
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
        await self.move_to(id)
        await self._subscribe(id)
        if why := await self.lack_of_tools(id):
            self.block(why)
        else:
            self.loop.ready()
            self.tell_human(visible(f"{self.assignment.name} has the team's tools."))

    async def _subscribe(self, id: str) -> None:
        briefed = self.notes / id  # a file, since the thread may outlast this process
        is_new = not briefed.exists()
        if is_new and self._permissions:
            await self.call("thread/settings/update", threadId=id, **self._permissions)
        if is_new:
            await self.brief()  # also gives a new thread the history without which it cannot be subscribed to
            briefed.touch()
        if await self.subscribe():
            self.catch_up_with(await self.newest_turn())
            if is_new and self._permissions:  # the turn may have begun without them
                await self.interrupt()


def _permissions_in(settings: Json) -> Json:
    profile = settings["activePermissionProfile"]
    sandbox = {"permissions": profile["id"]} if profile else {"sandboxPolicy": settings["sandbox"]}
    return sandbox | {name: settings[name] for name in ("approvalPolicy", "approvalsReviewer")}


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
