"""An agent on ACP asks its client about tool calls. This module says which of them a worker may make unasked."""

import os
import re

from teammates.git.differences import is_harness_setting
from teammates.harnesses.acp.calls import Call, arguments_of, paths_in
from teammates.host import worktrees
from teammates.host.assignment import Assignment
from teammates.host.permissions import Permissions

_CHOOSES_PERMISSIONS = re.compile(r"--[\w-]*(approval|permission|policy)")
# An agent that we do not know may keep its settings, and so its own permissions, in any hidden folder.
_HIDDEN = re.compile(r"(^|/)(\.[^/]+/|\.git$|\.env$)", re.IGNORECASE)
_FOLDER_ARGUMENTS = ("workdir", "cwd", "dir_path", "directory")
_TIME_ARGUMENTS = ("timeout", "timeout_seconds", "is_background")
# Any other might lift a sandbox. `commands` is Copilot CLI's own list of the command's parts.
_PLAIN_ARGUMENTS = {"command", "commands", "description", *_TIME_ARGUMENTS, *_FOLDER_ARGUMENTS}


class Grants:
    """A member with a worktree may edit it, and run the check there. Every member may read its attachments."""

    def __init__(self, assignment: Assignment, permissions: Permissions, command: list[str]) -> None:
        self._folder = assignment.folder
        self._attachments = assignment.attachments_folder
        self._permissions = permissions
        is_decided = assignment.persona().decides_what_is_asked or any(map(_CHOOSES_PERMISSIONS.match, command))
        self._may_edit = assignment.worktree and not is_decided

    def cover(self, call: Call) -> bool:
        paths = paths_in(call)
        if call.get("kind") == "read":
            return bool(paths) and all(map(self._is_attachment, paths))
        if call.get("kind") == "edit":
            return self._may_edit and bool(paths) and all(map(self._is_own_file, paths))
        return call.get("kind") == "execute" and self._is_check(call)

    def _is_check(self, call: Call) -> bool:
        arguments = arguments_of(call) or {"command": call.get("title")}  # Gemini CLI gives no more than that
        folders = [os.path.join(self._folder, str(arguments.get(name) or "")) for name in _FOLDER_ARGUMENTS]
        is_here = all(worktrees.is_in(folder, self._folder) for folder in folders)
        return is_here and arguments.keys() <= _PLAIN_ARGUMENTS and self._permissions.is_check(arguments.get("command"))

    def _is_attachment(self, path: str) -> bool:
        return worktrees.is_in(os.path.join(self._folder, path), self._attachments)

    def _is_own_file(self, path: str) -> bool:
        real = os.path.realpath(os.path.join(self._folder, path))
        inside = os.path.relpath(real, os.path.realpath(self._folder))
        return worktrees.is_in(real, self._folder) and not (_HIDDEN.search(inside) or is_harness_setting(inside))
