"""This module says what we need of the API of Codex's app-server, and how to tell that something is missing."""

import contextlib
import json
import os
import subprocess
from typing import Any

from teammates.text.escaping import line

Json = dict[str, Any]
CLIENT = {"clientInfo": {"name": "teammates", "version": "1"}, "capabilities": {"experimentalApi": True}}
NOT_SERVED = -32601  # JSON-RPC's code for an unknown method
# Each needs a thread, so a call with no parameters does nothing but show whether the method exists.
METHODS = (
    *("thread/read", "thread/resume", "thread/unsubscribe", "thread/inject_items", "thread/turns/list"),
    *("turn/start", "turn/interrupt", "mcpServer/tool/call"),
)


class Declined(Exception):
    """The server answered a call with an error."""


class Changed(Exception):
    """The server does not know a method."""


def is_unknown(method: str, answer: Json) -> bool:
    error = answer.get("error", {})
    return error.get("code") == NOT_SERVED or f"unknown variant `{method}`" in error.get("message", "")


def why_unfit(lacking: str) -> str:
    return f"this version of Codex has no `{lacking}`, so mail cannot reach it. Update both Codex and teammates."


def refusal(error: Declined | str) -> str:
    """What the server has refused. It merges a server of the user's that is named `team` with ours."""
    cure = " Give your own MCP server `team` another name." if "`mcp_servers.team`" in str(error) else ""
    return f"{line(str(error), 300)}.{cure}"


def ask(settings: list[str], calls: dict[str, Json]) -> dict[str, Json]:
    """Call these methods of a short-lived app-server. Returns the answer to each, which is empty if there was none."""
    messages = [
        {"id": "start", "method": "initialize", "params": CLIENT},
        {"method": "initialized"},
        *({"id": method, "method": method, "params": params} for method, params in calls.items()),
    ]
    answers: dict[str, Json] = {}
    argv = ["codex", "app-server", *settings]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        assert server.stdin and server.stdout
        with contextlib.suppress(BrokenPipeError):
            os.write(server.stdin.fileno(), "".join(json.dumps(message) + "\n" for message in messages).encode())
        for answer in (json.loads(text) for text in server.stdout if text.startswith(b"{")):
            if answer.get("id") in calls:
                answers[answer["id"]] = answer
            if len(answers) == len(calls):
                break
        server.terminate()
    return {method: answers.get(method, {}) for method in calls}
