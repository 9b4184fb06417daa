"""What Codex must trust: our hook, and the repository.

On an app-server it never asks. It skips a hook that is new to it, and is read-only in a repository that is.
"""

import os
import re
import shlex
from collections.abc import Callable
from typing import Any

from teammates.host.assignment import Assignment
from teammates.protocol.errors import Refused
from teammates.store import git
from teammates.system.processes import python

NO_HOOK = (
    "Codex does not run our hook, by its settings or its administrator's policy. No edit is checked against claims."
)
_SANDBOX_SETTINGS = ("sandbox_mode", "default_permissions")
_CHOOSES_SANDBOX = re.compile(
    r"^(-[sp]|--(sandbox|profile|full-auto|yolo|dangerously))|sandbox_mode|_permissions|trust_"
)


def questions(assignment: Assignment) -> dict[str, dict[str, Any]]:
    """The methods, with their parameters, whose results the functions here need."""
    return {"hooks/list": {"cwds": [assignment.folder]}, "config/read": {"cwd": assignment.folder}}


def hook_command(assignment: Assignment) -> str:
    return shlex.join(python("teammates.harnesses.codex.hook", str(assignment)))


def hook_state(assignment: Assignment, listed: dict[str, Any]) -> dict[str, Any]:
    """The setting that trusts our hook for edits."""
    command = hook_command(assignment)
    return state_of(listed, lambda hook: hook.get("command") == command)


def state_of(listed: dict[str, Any], is_ours: Callable[[dict[str, Any]], bool]) -> dict[str, Any]:
    """Codex trusts a hook by a hash, which only its list of hooks has."""
    hooks = [hook for folder in listed.get("data", []) for hook in folder["hooks"]]
    return {hook["key"]: {"trusted_hash": hook["currentHash"]} for hook in hooks if is_ours(hook)}


def unknown_repository(worktree: str, config: dict[str, Any] | None, args: list[str]) -> str | None:
    """The worktree's repository, if the user has neither decided on it nor chosen a sandbox. `config` is Codex's."""
    checkout = git.checkout_of(worktree)
    if config is None or checkout is None:
        return None
    repository = os.path.dirname(checkout.common)  # Codex trusts a worktree if it trusts this
    decided = {os.path.realpath(folder) for folder in config.get("projects") or ()}
    is_chosen = any(map(config.get, _SANDBOX_SETTINGS)) or any(map(_CHOOSES_SANDBOX.search, args))
    if is_chosen or decided & {repository, os.path.realpath(worktree)}:
        return None
    return repository


def check_may_edit(worktree: str, config: dict[str, Any] | None, args: list[str]) -> None:
    """Refuse to start a worker that could not edit, unless its user has chosen its sandbox."""
    repository = unknown_repository(worktree, config, args)
    if repository is None:
        return
    advice = f"Run `codex` once in {repository} and trust it, or give Codex the arguments `--sandbox workspace-write`."
    raise Refused("untrusted", f"Codex does not trust this repository yet, so it could not edit its worktree. {advice}")
