"""`team setup pi` installs the extension in Pi.

Pi loads every file in its `extensions` folder, so one small loader there is all that it takes, and no setting is
touched. The extension itself stays in this package, and is upgraded with it.
"""

import json
import os
import sys
from pathlib import Path

from teammates.commands.context import Output
from teammates.protocol.errors import Refused
from teammates.system import disk
from teammates.text.escaping import visible

_MARK = "// Written by `team setup pi`. `team setup pi --remove` deletes it.\n"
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
    return _MARK + _LOADER.format(extension=json.dumps(str(extension)), python=json.dumps(sys.executable))


def installed_path() -> Path:
    return Path(os.environ.get("PI_CODING_AGENT_DIR") or "~/.pi/agent").expanduser() / "extensions" / "teammates.ts"


def status() -> tuple[bool | None, str]:
    """Whether Pi loads this installation of teammates (None: it loads none), and that in words."""
    path = installed_path()
    if not path.is_file():
        return None, "the extension is not set up; `team setup pi` does that"
    if path.read_text("utf-8", "replace") != loader():
        return False, f"{path} is not from this installation; run `team setup pi`"
    return True, f"the extension is set up in {path}"


def change(remove: bool) -> Output:
    path = installed_path()
    present = os.path.lexists(path)
    if present and not (path.is_file() and path.read_text("utf-8", "replace").startswith(_MARK)):
        raise Refused("not_ours", f"{path} was not written by teammates, so it was left as it is. Move it away first.")
    if remove:
        path.unlink(missing_ok=True)
        text = f"Removed {path}. A running Pi drops it at /reload." if present else f"There is nothing at {path}."
    elif status()[0]:
        text = f"Already set up: {path}\n{_NEXT}"
    else:
        path.parent.mkdir(parents=True, exist_ok=True)
        with disk.replacing(path) as draft:  # a Pi that starts now must not read half a file
            Path(draft).write_text(loader(), "utf-8")
            os.chmod(draft, 0o644)  # it holds no secret, and an image may be built by one user and run by another
        text = f"Wrote {path}\n{_NEXT}"
    return Output({"harness": "pi", "path": str(path), "installed": not remove}, visible(text))
