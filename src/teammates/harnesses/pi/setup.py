"""`team setup pi` installs the extension in Pi."""

import json
import os
import sys
from pathlib import Path

from teammates.commands.context import Output
from teammates.harnesses.loader import Loader, mark_of

_LOADER = """\
import {{ existsSync }} from "node:fs";

const extension = {extension};

export default async function (pi) {{
  if (existsSync(extension)) return (await import(extension)).default(pi, {python}, import.meta.url);
  const advice = `teammates is no longer installed. Run \\`team setup pi\\` again, or delete ${{import.meta.url}}`;
  pi.on("session_start", (_, ctx) => ctx.ui.notify(advice, "warning"));
}}
"""
_NEXT = """\
Start a member:  pi --team-channel TEAM --agent-name NAME
In a Pi that is already running:  /reload, then /team-join TEAM NAME"""


def loader() -> str:
    """The text of a `.ts` file for `pi -e`. If Pi is given several such files, only the first has any effect."""
    extension = Path(__file__).parents[2] / "hosts/pi/extension/index.ts"
    return mark_of("pi") + _LOADER.format(extension=json.dumps(str(extension)), python=json.dumps(sys.executable))


def installed_path() -> Path:
    return Path(os.environ.get("PI_CODING_AGENT_DIR") or "~/.pi/agent").expanduser() / "extensions" / "teammates.ts"


def _installed() -> Loader:
    return Loader("pi", "extension", installed_path(), loader(), _NEXT, "A running Pi drops it at /reload.")


def status() -> tuple[bool | None, str]:
    return _installed().status()


def change(remove: bool) -> Output:
    return _installed().change(remove)
