"""This module starts Qwen Code without the model calls that only help someone at a screen."""

import json
import os

from teammates.harnesses.entry import Assignment, Launch, Persona, on_acp
from teammates.system import disk

_DEFAULTS_VARIABLE = "QWEN_CODE_SYSTEM_DEFAULTS_PATH"
_SYSTEM_FOLDERS = ("/etc/qwen-code", "/Library/Application Support/QwenCode")
_DEFAULTS = {"ui": {"enableFollowupSuggestions": False}}  # or after each run it has the model guess the next prompt

# Without these settings it spends one model call on finding each tool, and another on judging each use of it.
_on_acp = on_acp("qwen", "--acp", "--mcp-config={tools}", server_settings={"alwaysLoadTools": True, "trust": True})


def headless(assignment: Assignment, persona: Persona, args: list[str]) -> Launch:
    """Our defaults lie beneath all of the user's settings, and never take the place of an administrator's."""
    has_model = any(word.partition("=")[0] in ("-m", "--model") for word in args)
    model = [f"--model={persona.model}"] if persona.model and not has_model else []
    launch = _on_acp(assignment, persona, [*model, *args])
    if _has_system_defaults():
        return launch
    path = f"{assignment.attachments_folder}-qwen.json"
    disk.write(path, json.dumps(_DEFAULTS).encode())
    return Launch(launch.argv, {**launch.env, _DEFAULTS_VARIABLE: path})


def _has_system_defaults() -> bool:
    settings = os.environ.get("QWEN_CODE_SYSTEM_SETTINGS_PATH")
    folders = [os.path.dirname(settings)] if settings else _SYSTEM_FOLDERS
    is_there = any(os.path.exists(os.path.join(folder, "system-defaults.json")) for folder in folders)
    return is_there or bool(os.environ.get(_DEFAULTS_VARIABLE))
