"""`team setup claude` installs the plugin in Claude Code, where it does nothing until `/team-join` is typed.

Claude Code loads a plugin that lies among the user's skills, so one folder is all that it takes, and no setting is
touched. A mod may import nothing from outside that folder, so it is a copy, which an upgrade leaves behind.
"""

import contextlib
import json
import os
import shutil
from pathlib import Path

from teammates.commands.context import Output
from teammates.harnesses.claude import plugin
from teammates.harnesses.claude.switches import config_folder, why_mods_are_off
from teammates.harnesses.unpacking import write_folder
from teammates.protocol.errors import Refused
from teammates.system.processes import python
from teammates.text.escaping import visible

_HOST_FILE = "host.json"  # by which the mod knows that it was set up, and we that the folder is ours
_HOST_MODULE = "teammates.harnesses.claude.host"
_NEXT = "In Claude Code:  /team-join TEAM NAME\nIn one that is already running, first:  /reload-plugins"
# The mod runs this command after a join, since only its prompt makes Claude Code show the model the new tools.
_INTRODUCTION = """---
description: Is run by /team-join
disable-model-invocation: true
---
Your user has had you join a team. Say so in one line, and do nothing else. Any mail will come by itself.
"""


def installed_path() -> Path:
    return config_folder() / "skills" / "team"


def _files() -> dict[str, str]:
    return plugin.files() | {_HOST_FILE: json.dumps(python(_HOST_MODULE)), "commands/joined.md": _INTRODUCTION}


def _installed(name: str) -> str:
    try:
        return (installed_path() / name).read_text("utf-8", "replace")
    except OSError:
        return ""


def _is_ours() -> bool:
    return _HOST_MODULE in _installed(_HOST_FILE)


def status() -> tuple[bool | None, str]:
    """Whether Claude Code loads this installation of teammates (None: it loads none), and that in words."""
    if not _is_ours():
        return None, "the plugin is not set up; `team setup claude` does that"
    if any(_installed(name) != text for name, text in _files().items()):
        return False, f"{installed_path()} is not from this installation; run `team setup claude`"
    return True, f"the plugin is set up in {installed_path()}"


def change(remove: bool) -> Output:
    path = installed_path()
    folder = path.resolve()  # it may be a link into the user's dotfiles
    present = os.path.lexists(path)
    if present and not _is_ours():
        raise Refused("not_ours", f"{path} was not written by teammates, so it was left as it is. Move it away first.")
    if remove and not present:
        text = f"There is nothing at {path}."
    elif remove:
        shutil.rmtree(folder)
        path.unlink(missing_ok=True)
        with contextlib.suppress(OSError):  # each goes only if nothing else is in it
            path.parent.rmdir()
            config_folder().rmdir()
        text = f"Removed {path}."
    elif status()[0]:
        text = f"Already set up: {path}\n{_NEXT}"
    else:
        if present:
            shutil.rmtree(folder)
        folder.parent.mkdir(parents=True, exist_ok=True)
        write_folder(folder, _files())
        text = f"Wrote {path}\n{_NEXT}"
    if not remove and (why := why_mods_are_off(".", [])):
        text += f"\nBut {why}."
    return Output({"harness": "claude", "path": str(path), "installed": not remove}, visible(text))
