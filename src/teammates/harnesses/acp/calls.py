"""This module pieces a tool call together from an agent's updates, and says whether it calls a tool of ours.

The protocol has no names for tools, only kinds and titles. So each agent names them in a way of its own.
"""

import json
from collections.abc import Collection
from contextlib import suppress
from typing import Any

from teammates.text.glimpses import ToolCall

Call = dict[str, Any]  # the fields of the protocol's `ToolCallUpdate`, and what `merge` keeps of earlier ones

_NAME_KEYS = ("toolName", "tool_name", "codebuddy.ai/toolName")  # Qwen Code's, Mistral Vibe's and CodeBuddy's


def merge(call: Call, update: Call) -> None:
    """Some agents ask about a call by its id alone, after updates that have said what it is."""
    meta = call.get("field_meta", {}) | update.get("field_meta", {})
    call |= update | {"field_meta": meta}
    if "title" in update:
        call.setdefault("first_title", update["title"])
    if "description" in arguments_of(call):  # a later update may leave it out
        call["description"] = arguments_of(call)["description"]
    if "raw_input" not in call and update.get("status") in ("pending", "in_progress"):
        with suppress(LookupError, ValueError):  # Kimi Code gives the arguments only as the call's content
            call["written_input"] = json.loads(update["content"][0]["content"]["text"])


def is_ours(call: Call, tools: Collection[str]) -> bool:
    """What the agent itself says of the tool or its server decides. Only where it says nothing does a title count."""
    meta = call.get("field_meta", {})
    arguments = arguments_of(call)
    if meta.get("is_mcp_tool_call"):  # the adapter for Codex, which puts the model's arguments one level down
        return arguments.get("server") == "team" and arguments.get("tool") in tools
    server = _at(meta, "gemini-cli", "mcp", "server_name") or _at(meta, "claudeCode", "mcpServer", "name")
    if server:
        return bool(server == "team")
    name = next((meta[key] for key in _NAME_KEYS if key in meta), _at(meta, "claudeCode", "toolName"))
    if name:
        return any(name in (f"mcp__team__{tool}", f"mcp_team.{tool}") for tool in tools)
    return any(_is_titled_as(call, tool) for tool in tools)


def _is_titled_as(call: Call, tool: str) -> bool:
    """The model may have written a title: that of a shell command is the command, or its description."""
    title, first_title = call.get("title"), call.get("first_title")
    if call.get("kind", "other") != "other" or call.get("description") in (title, first_title):
        return False
    if title == tool:  # Copilot CLI names the server only before it asks
        return first_title == f"team-{tool}"
    return title in (f"team_{tool}", f"mcp__team__{tool}")  # OpenCode's and Kimi Code's


def _at(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def describe_call(call: Call) -> tuple[str, str]:
    """The tool, and what it is to do."""
    arguments = {name: value for name, value in arguments_of(call).items() if name != "description"}
    first = arguments.pop("command", None) or call.get("title") or call["tool_call_id"]
    rest = [f"{name}: {json.dumps(value, ensure_ascii=False)}" for name, value in arguments.items()]
    return f"a tool of the kind {call.get('kind', 'other')}", "\n".join([str(first), *paths_in(call), *rest])


def as_tool_call(call: Call) -> ToolCall:
    """Some agents give a command as the title alone."""
    kind = call.get("kind", "other")
    title = call.get("title", "")
    if kind == "other":
        return ToolCall(title or "a tool", arguments_of(call))
    path = None if kind == "execute" else next(iter(paths_in(call)), None)
    return ToolCall(kind, {"description": title, "path": path} | arguments_of(call))


def arguments_of(call: Call) -> dict[str, Any]:
    arguments = call.get("raw_input", call.get("written_input"))
    return arguments if isinstance(arguments, dict) else {}


def paths_in(call: Call) -> list[str]:
    parts = [*call.get("locations", ()), *call.get("content", ()), arguments_of(call)]
    return list(dict.fromkeys(part["path"] for part in parts if isinstance(part.get("path"), str)))
