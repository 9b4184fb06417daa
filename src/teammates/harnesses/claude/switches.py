"""This module finds the flags and settings that keep Claude Code from loading any mod, which it does without a word."""

import json
import os
import sys
from pathlib import Path
from typing import Any

from teammates.harnesses.claude import options

_MANAGED = Path("/Library/Application Support/ClaudeCode" if sys.platform == "darwin" else "/etc/claude-code")
_GUARD = "cc-plugin-sec-default@builtin"
_FLAGS = {"--bare": "CLAUDE_CODE_SIMPLE", "--safe-mode": "CLAUDE_CODE_SAFE_MODE"}  # with the variable that each sets


def config_folder() -> Path:
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or "~/.claude").expanduser()


def why_mods_are_off(folder: str, args: list[str]) -> str | None:
    """The cause and the cure, short enough for a member's status. None if there is no cause that can be seen."""
    for flag, variable in _FLAGS.items():
        if flag in args:
            return f"{flag} keeps Claude Code from loading the team's mod. Start it without that"
        if os.environ.get(variable, "").lower() in ("1", "true", "yes", "on"):
            return f"{variable} keeps Claude Code from loading the team's mod. Start it without that variable"
    policy = _policy()
    if key := _ban_in(policy):
        return f"{key} in the managed settings keeps out the team's mod. Ask your administrator, or use `team mcp`"
    for source, settings in [("the managed settings", policy), *_own_settings(Path(folder), args)]:
        if settings.get("disableAllHooks") is True:
            return f"disableAllHooks in {source} keeps out the team's mod. Remove it and start again, or use `team mcp`"
        if settings.get("disableAllHooks") is False:
            break
    return None


def _policy() -> dict[str, Any]:
    paths = [_MANAGED / "managed-settings.json", *sorted(_MANAGED.glob("managed-settings.d/*.json"))]
    return {key: value for path in paths for key, value in _read(path).items()}


def _ban_in(policy: dict[str, Any]) -> str | None:
    for key in ("disableAllHooks", "allowManagedHooksOnly"):
        if policy.get(key) is True:
            return key
    try:
        is_on = policy["pluginConfigs"][_GUARD]["options"]["allowManagedModsOnly"] is not False
    except (KeyError, TypeError):
        return None
    return "allowManagedModsOnly" if is_on else None


def _own_settings(folder: Path, args: list[str]) -> list[tuple[str, dict[str, Any]]]:
    """Those that this start will read, by the names under which a person knows them. The first overrules the rest."""
    files = {
        "local": (".claude/settings.local.json", folder / ".claude/settings.local.json"),
        "project": (".claude/settings.json", folder / ".claude/settings.json"),
        "user": ("your own settings.json", config_folder() / "settings.json"),
    }
    chosen, _ = options.take(args, "--setting-sources")
    if "--restricted" in args:
        chosen = ""
    found = [(name, _read(path)) for source, (name, path) in files.items() if chosen is None or source in chosen]
    given, _ = options.take(args, "--settings")
    if given:
        found.insert(0, ("--settings", _parse(given) if given.lstrip().startswith("{") else _read(folder / given)))
    return found


def _read(path: Path) -> dict[str, Any]:
    try:
        return _parse(path.read_text("utf-8-sig", "replace"))
    except OSError:
        return {}


def _parse(text: str) -> dict[str, Any]:
    """Claude Code too leaves out settings that it cannot read."""
    try:
        settings = json.loads(text)
    except ValueError:
        return {}
    return settings if isinstance(settings, dict) else {}
