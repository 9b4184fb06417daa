"""This module says which tool call one of Codex's items is."""

import contextlib
import shlex

from teammates.host.headless import Json
from teammates.text.glimpses import ToolCall


def call_of(item: Json) -> ToolCall | None:
    """None if the item is something else, such as a message."""
    match item["type"]:
        case "commandExecution":
            return of_command(item.get("command") or "")
        case "fileChange":
            return of_patch(item["changes"])
        case "mcpToolCall" | "dynamicToolCall":
            arguments = item.get("arguments")
            return ToolCall(item["tool"], arguments if isinstance(arguments, dict) else {})
        case "webSearch":
            return ToolCall("web_search", item)
    return None


def of_command(command: str) -> ToolCall:
    """Codex shows the model's command inside the one with which it starts a shell."""
    with contextlib.suppress(ValueError):
        match shlex.split(command):
            case [program, "-c" | "-lc", script] if program.rpartition("/")[2] in ("sh", "bash", "zsh"):
                command = script
    return ToolCall("shell", {"command": command})


def of_patch(changes: list[Json]) -> ToolCall:
    paths = [change["path"] for change in changes]
    more = f" and {len(paths) - 1} more" if len(paths) > 1 else ""
    return ToolCall("apply_patch", {"path": "".join(paths[:1]) + more})
