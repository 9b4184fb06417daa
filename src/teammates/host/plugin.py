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

from teammates.host.adapter import Injection
from teammates.host.relay import Relay
from teammates.host.seat import Seat
from teammates.protocol.errors import Refused, TeamError
from teammates.text.escaping import visible

_SIGNAL_SECONDS = 1


class Plugin(Relay):
    steers = False

    def __init__(self, seat: Seat) -> None:
        super().__init__(seat.folder, seat.env)
        self.harness = seat.harness
        self._seat = seat

    def on_join(self, session: str | None) -> None:
        self.loop.session = session
        try:
            self.loop.join(self._seat.wish)
        except Refused:
            raise
        except TeamError as error:  # a fault of the store may pass, and the shim starts a process that has ended again
            self.tell_human(visible(error.message))
            self._running = False

    def mail(self, injection: Injection) -> dict[str, Any]:
        files = [file.path for message in injection.messages for file in message.attachments]
        return super().mail(injection) | {"files": files}

    def on_step(self, by_human: bool) -> dict[str, Any] | None:
        """All that should join the model call that is about to be made, for a human's prompt or a tool's result."""
        if by_human:
            self.loop.run_started(by_human=True)
        parts = self.loop.step(new_run=by_human)
        if not parts:
            return None
        messages = [message for it in parts for message in it.messages]
        return self.mail(Injection(parts[0].number, messages, "\n\n".join(it.text for it in parts)))

    def on_is_attachment(self, path: str) -> bool:
        """Whether this file is attached to a message that the member may read."""
        agent = self.loop.agent
        try:
            id = Path(path).parts[-3]
            files = agent.show(id).attachments if agent and agent.may_read(id) else ()
            return any(os.path.samefile(path, file.path) for file in files)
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
