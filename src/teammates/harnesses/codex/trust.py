"""A Codex on an app-server never asks whether to trust a repository. In one that it has not seen, it is read-only."""

import os
import re
from typing import Any

from teammates.protocol.errors import Refused
from teammates.store import git

_SANDBOX_SETTINGS = ("sandbox_mode", "default_permissions")
_CHOOSES_SANDBOX = re.compile(
    r"^(-[sp]|--(sandbox|profile|full-auto|yolo|dangerously))|sandbox_mode|_permissions|trust_"
)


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
