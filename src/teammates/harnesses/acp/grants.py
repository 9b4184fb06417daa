"""An agent on ACP asks its client about tool calls. This module says which of them a worker may make unasked."""

import json
import os
import re
from typing import Any

from teammates.host import worktrees
from teammates.host.assignment import Assignment
from teammates.host.permissions import Permissions
from teammates.text.glimpses import ToolCall

Call = dict[str, Any]  # the fields of the protocol's `ToolCallUpdate`

_CHOOSES_PERMISSIONS = re.compile(r"--[\w-]*(approval|permission|policy)")
# Agents keep their settings, and so their own permissions, in hidden folders and files such as these.
_SETTINGS = re.compile(r"(^|/)(\.[^/]+/|\.git$|\.env$|\.mcp\.json$|opencode\.jsonc?$)", re.IGNORECASE)
_FOLDER_ARGUMENTS = ("workdir", "cwd", "dir_path")
_PLAIN_ARGUMENTS = {"command", "description", "timeout", *_FOLDER_ARGUMENTS}  # any other might lift a sandbox


class Grants:
    """A member with a worktree may edit it, and run the check there. Any other has only what its harness allows."""

    def __init__(self, assignment: Assignment, permissions: Permissions, command: list[str]) -> None:
        self._folder = assignment.folder
        self._permissions = permissions
        is_decided = assignment.persona().decides_what_is_asked or any(map(_CHOOSES_PERMISSIONS.match, command))
        self._may_edit = assignment.worktree and not is_decided

    def cover(self, call: Call) -> bool:
        if call.get("kind") == "edit":
            paths = _paths_in(call)
            return self._may_edit and bool(paths) and all(map(self._is_own_file, paths))
        return call.get("kind") == "execute" and self._is_check(call)

    def _is_check(self, call: Call) -> bool:
        arguments = _arguments_of(call) or {"command": call.get("title")}  # Gemini CLI gives no more than that
        folders = [os.path.join(self._folder, str(arguments.get(name) or "")) for name in _FOLDER_ARGUMENTS]
        is_here = all(worktrees.is_in(folder, self._folder) for folder in folders)
        return is_here and arguments.keys() <= _PLAIN_ARGUMENTS and self._permissions.is_check(arguments.get("command"))

    def _is_own_file(self, path: str) -> bool:
        real = os.path.realpath(os.path.join(self._folder, path))
        inside = os.path.relpath(real, os.path.realpath(self._folder))
        return worktrees.is_in(real, self._folder) and not _SETTINGS.search(inside)


def describe_call(call: Call) -> tuple[str, str]:
    """The tool, and what it is to do."""
    arguments = {name: value for name, value in _arguments_of(call).items() if name != "description"}
    first = arguments.pop("command", None) or call.get("title") or call["tool_call_id"]
    rest = [f"{name}: {json.dumps(value, ensure_ascii=False)}" for name, value in arguments.items()]
    return f"a tool of the kind {call.get('kind', 'other')}", "\n".join([str(first), *_paths_in(call), *rest])


def as_tool_call(call: Call) -> ToolCall:
    """The protocol has no names for tools, only kinds and titles. Some agents give a command as the title alone."""
    kind = call.get("kind", "other")
    title = call.get("title", "")
    if kind == "other":
        return ToolCall(title or "a tool", _arguments_of(call))
    path = None if kind == "execute" else next(iter(_paths_in(call)), None)
    return ToolCall(kind, {"description": title, "path": path} | _arguments_of(call))


def _arguments_of(call: Call) -> dict[str, Any]:
    arguments = call.get("raw_input")
    return arguments if isinstance(arguments, dict) else {}


def _paths_in(call: Call) -> list[str]:
    parts = [*call.get("locations", ()), *call.get("content", ())]
    return list(dict.fromkeys(part["path"] for part in parts if "path" in part))
