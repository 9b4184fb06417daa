"""`team setup opencode` installs the plugin in OpenCode."""

import json
import os
from pathlib import Path

from teammates.commands import tools
from teammates.commands.context import Output
from teammates.harnesses.loader import Loader, mark_of
from teammates.system.processes import python

_LOADER = """\
import {{ existsSync }} from "node:fs";

const adapter = {adapter};
const settings = {settings};

export async function Team(input) {{
  return existsSync(adapter) ? (await import(adapter)).plainHooks(input, settings) : {{}};
}}
"""
_NEXT = "Start OpenCode as usual, and tell its model:  Join the team TEAM as NAME."


def _loader() -> Loader:
    """It describes every tool, since OpenCode asks for them only once, and no process of ours runs before a join."""
    settings = {"argv": python("teammates.harnesses.opencode.host"), "tools": tools.every_definition()}
    adapter = str(Path(__file__).with_name("adapter.js"))
    text = mark_of("opencode") + _LOADER.format(adapter=json.dumps(adapter), settings=json.dumps(settings))
    path = Path(os.environ.get("XDG_CONFIG_HOME") or "~/.config").expanduser() / "opencode/plugins/teammates.js"
    return Loader("opencode", "plugin", path, text, _NEXT, "A running OpenCode keeps it until it ends.")


def status() -> tuple[bool | None, str]:
    return _loader().status()


def change(remove: bool) -> Output:
    return _loader().change(remove)
