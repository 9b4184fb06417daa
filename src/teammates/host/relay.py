"""The pipe between the host loop and a harness's JavaScript: one JSON object a line, each way.

The shim sends `{"type": NAME, …}`, and `on_NAME` is called with the other fields. If the object has a `call` number, it
gets `{"type": "result", "call": N, "value": …}` back, or the same with `error`. We send `inject`, `stop`, `seat` and
`notify`. The end of the shim's pipe without a `quit` is the harness's crash, and is left to look like one.
"""

import json
import os
import select
import sys
from collections.abc import Mapping
from typing import Any

from teammates.host.adapter import Injection
from teammates.host.failures import classify
from teammates.host.loop import HostLoop
from teammates.protocol import limits
from teammates.protocol.errors import TeamError
from teammates.protocol.states import Failure
from teammates.text.escaping import visible

_FACTS = ("ready", "run_started", "seen", "run_ended", "blocked", "compacted", "new_session", "usage")
_LINE_BYTES = 8 * limits.BODY_BYTES  # a body at its limit, escaped, and more


class Relay:
    """Subclass it to name the harness, and to add `on_…` handlers of its own."""

    harness: str
    wakes = True
    steers = True
    starts_over = False  # the shim meets an overflow with a new conversation, when it is sent `start_over`

    def __init__(self, folder: str, env: Mapping[str, str] = os.environ) -> None:
        self.loop = HostLoop(self, folder, env)
        self._running = True

    def send(self, type: str, **fields: Any) -> None:
        try:
            print(json.dumps({"type": type, **fields}), flush=True)
        except BrokenPipeError:
            self._running = False

    def inject(self, injection: Injection) -> None:
        self.send("inject", **self.mail(injection))

    def mail(self, injection: Injection) -> dict[str, Any]:
        """An injection as the shim gets it."""
        return {"number": injection.number, "ids": injection.ids, "text": injection.text}

    def stop_run(self) -> None:
        self.send("stop")

    def seat_changed(self) -> None:
        self.send("seat", **self.on_seat())

    def tell_human(self, text: str) -> None:
        self.send("notify", text=text)

    def on_seat(self) -> dict[str, Any]:
        loop = self.loop
        name = loop.agent.name if loop.agent else None
        return {"name": name, "brief": loop.brief(), "tools": loop.tools(), "environment": loop.environment()}

    def on_tool(self, name: str, arguments: dict[str, Any]) -> dict[str, Any]:
        text, failed = self.loop.call_tool(name, arguments)
        return {"text": text, "failed": failed}

    def on_edit(self, path: str) -> dict[str, str]:
        verdict, text = self.loop.check_edit(path)
        return {"verdict": verdict, "text": text}

    def on_run_failed(
        self,
        text: str,
        failure: Failure | None = None,
        status: int | None = None,
        retryable: bool = False,
        received: int | None = None,
    ) -> None:
        """The shim gives the `failure` if its harness has a name for it, and else whatever it has."""
        failure = failure or classify(text, status, retryable)
        starts_over = self.starts_over and failure == "overflow"
        self.loop.run_failed(text, failure, received, starts_over)
        if starts_over:
            self.loop.ready(False)
            self.send("start_over")

    def on_quit(self) -> None:
        self.loop.close()
        self._running = False

    def descriptors(self) -> list[int]:
        """What else should wake `after_events`."""
        return []

    def after_events(self) -> None:
        self.loop.pump()

    def handle(self, line: bytes) -> None:
        """One line from the shim. Nothing that it holds may end this process."""
        call = None
        try:
            fields = json.loads(line)
            name, call = fields.pop("type"), fields.pop("call", None)
            handler = (
                getattr(self.loop, name)
                if name in _FACTS and not hasattr(self, f"on_{name}")
                else getattr(self, f"on_{name}")
            )
            result = {"value": handler(**fields)}
        except TeamError as error:
            result = {"error": visible(error.message)}
        except OSError as error:
            result = {"error": visible(str(error))}
        except Exception as error:
            sys.excepthook(type(error), error, error.__traceback__)
            result = {"error": visible(f"teammates could not handle that: {error!r}"[:500])}
        if call is not None:
            self.send("result", call=call, **result)
        elif "error" in result:
            self.tell_human(result["error"])

    def serve(self) -> None:
        """Run until the shim quits or its pipe closes."""
        stdin, pending = sys.stdin.fileno(), b""
        while self._running:
            self.after_events()
            bell = self.loop.fileno()
            watched = [stdin, *self.descriptors(), *([] if bell is None else [bell])]
            if stdin in select.select(watched, [], [], self.loop.timeout())[0]:
                data = os.read(stdin, 1 << 20)
                if not data:
                    self.loop.record()
                    return
                *lines, pending = (pending[:_LINE_BYTES] + data).split(b"\n")
                for line in lines:
                    self.handle(line)
