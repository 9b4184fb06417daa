"""The resident process behind Claude Code's and OpenCode's plugins, whose side of the pipe is `relay.js`.

An idle agent is sent its mail. A running one asks for it after each tool call, so nothing waits in the harness's own
queue, where Esc would drop it and a cancel could not reach it.
"""

import os
import signal
import sys
import threading
from pathlib import Path
from typing import Any

from teammates.hosts.relay import Relay
from teammates.hosts.seat import Seat
from teammates.protocol.errors import TeamError

_SIGNAL_SECONDS = 1


class Plugin(Relay):
    steers = False

    def __init__(self, seat: Seat) -> None:
        super().__init__(seat.folder, seat.env)
        self.harness = seat.harness
        self._seat = seat

    def on_join(self, session: str | None) -> None:
        self.loop.session = session
        self.loop.join(self._seat.wish)

    def on_step(self, by_human: bool) -> dict[str, Any] | None:
        """All that should join the model call that is about to be made, for a human's prompt or a tool's result."""
        if by_human:
            self.loop.run_started(by_human=True)
        pulled, riders = self.loop.pull(), self.loop.riders(new_run=by_human)
        mail = [it for it in (pulled, riders) if it]
        ids, text = [id for it in mail for id in it.ids], "\n\n".join(it.text for it in mail)
        return {"number": pulled.number if pulled else 0, "ids": ids, "text": text} if mail else None

    def on_attachments(self, ids: list[str]) -> list[str]:
        """The files attached to those of these messages that the member may read."""
        agent = self.loop.agent
        return [it.path for id in ids if agent and agent.may_read(id) for it in agent.show(id).attachments]

    def on_is_attachment(self, path: str) -> bool:
        try:
            return any(os.path.samefile(path, own) for own in self.on_attachments([Path(path).parts[-3]]))
        except (TeamError, OSError, IndexError, ValueError):
            return False


def main(seat: Seat) -> None:
    # On a clean exit Claude Code closes our input before its plugin can say so, and then signals. A crash sends none.
    asked = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: asked.set())
    plugin = Plugin(seat)
    with open(f"{seat.home}/{seat.team}/log", "a", buffering=1) as sys.stderr:
        plugin.serve()
        if plugin.loop.agent and asked.wait(_SIGNAL_SECONDS):
            plugin.loop.close()


if __name__ == "__main__":
    main(Seat.parse(sys.argv[1]))
