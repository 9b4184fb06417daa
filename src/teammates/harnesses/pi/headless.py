"""This process drives Pi in RPC mode, with nobody at the screen.

The extension does all the team's work. This process prints what the model says, refuses dialogs, and begins a new
session when the extension says that the context is full.
"""

import json
import os
import signal
import subprocess
import sys
from contextlib import closing
from typing import Any

from teammates.harnesses.pi import HEADLESS
from teammates.host.assignment import Assignment
from teammates.host.tools import AgentTools, report_refusal
from teammates.text.escaping import visible

_DIALOGS = ("select", "confirm", "input", "editor")


class HeadlessPi:
    def __init__(self, assignment: Assignment, argv: list[str]) -> None:
        self._assignment = assignment
        self._has_joined = False
        env = os.environ | {HEADLESS: "1"}
        self._pi = subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=env)

    def run(self) -> int:
        """Follow Pi until it exits, and return the status with which this process should."""
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, lambda *_: self._pi.terminate())
        assert self._pi.stdout
        for line in self._pi.stdout:
            if line.startswith(b"{"):
                self._on_event(json.loads(line))
        if self._pi.wait() in (0, 128 + signal.SIGTERM):
            return 0
        if not self._has_joined:
            self._assignment.withdraw()
        return 1

    def _on_event(self, event: dict[str, Any]) -> None:
        if event["type"] == "extension_ui_request":
            self._on_ui_request(event)
        elif event.get("command") == "new_session" and (not event["success"] or event["data"]["cancelled"]):
            print("The context is full, and Pi would not begin a new conversation.", flush=True)
            self._pi.terminate()
        elif event["type"] == "message_end" and event["message"]["role"] == "assistant":
            _print_message(event["message"])

    def _on_ui_request(self, request: dict[str, Any]) -> None:
        method = request.get("method")
        if method in _DIALOGS:
            self._refuse_dialog(request)
        elif method == "notify":
            print(visible(request["message"]), flush=True)
        elif method == "setStatus" and request["statusKey"] == "team-overflow":
            self._send(type="new_session")
        elif method == "setStatus" and request["statusKey"] == "team":
            self._on_badge(request.get("statusText"))

    def _refuse_dialog(self, request: dict[str, Any]) -> None:
        with closing(AgentTools.beside_host(self._assignment)) as tools:
            report_refusal(tools.call, f"{request.get('title', '')} {request.get('message', '')}")
        self._send(type="extension_ui_response", id=request["id"], cancelled=True)

    def _on_badge(self, badge: str | None) -> None:
        """The extension clears its badge when the member has left, or its seat was taken over."""
        if badge:
            self._has_joined = True
        elif self._has_joined:
            self._pi.terminate()

    def _send(self, **command: object) -> None:
        assert self._pi.stdin
        self._pi.stdin.write(json.dumps(command).encode() + b"\n")
        self._pi.stdin.flush()


def _print_message(message: dict[str, Any]) -> None:
    said = [part["text"] for part in message["content"] if part["type"] == "text"]
    text = message.get("errorMessage") or "\n".join(said)
    if text:
        print(visible(text), flush=True)


if __name__ == "__main__":
    sys.exit(HeadlessPi(Assignment.parse(sys.argv[1]), sys.argv[2:]).run())
