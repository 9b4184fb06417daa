"""`team setup codex` adds one table to Codex's config.toml, which names our MCP server.

Codex has no folder from which it loads a server, and even a plugin needs a line there. The rest of the file keeps its
bytes. Codex drops comments when it rewrites its servers, so the table is known to be ours by its command.
"""

import contextlib
import os
import re
import shutil
import stat
import tomllib
from pathlib import Path

from teammates.commands.context import Output
from teammates.harnesses.codex import settings
from teammates.harnesses.codex.api import Json
from teammates.protocol.errors import Refused
from teammates.system import disk
from teammates.system.processes import python
from teammates.text.escaping import visible

_MODULE = "teammates.harnesses.codex.plain_tools"
_HEADER = "[mcp_servers.team]"
# The table or one inside it, from the two line ends that we put before it to the end of its last value.
_TABLE = re.compile(
    r"(\r?\n){0,2}(^|(?<=\ufeff))[ \t]*\[ *mcp_servers\.[\"']?team[\"']?(\.[^\r\n]*)? *\][^\r\n]*"
    r"((\s*\n[ \t]*#[^\r\n]*)*\s*\n[ \t]*[^\s\[#][^\r\n]*)*",
    re.MULTILINE,
)
_FOR_NOTIFYING = ("DBUS_SESSION_BUS_ADDRESS", "DISPLAY", "WAYLAND_DISPLAY", "XDG_RUNTIME_DIR")
_NEXT = "Start Codex as usual, and tell its model:  Join the team TEAM as NAME."


def _path() -> Path:
    return settings.home() / "config.toml"


def _wanted(installed: Json) -> Json:
    """Our table, with all that the user has added to the installed one, which may be a limit on its tools."""
    ours = settings.team_server(python(_MODULE))
    wanted = ours | installed | {key: ours[key] for key in ("command", "args", "enabled")}
    passed_on = ["CODEX_HOME", "TEAM_HOME", "TEAM_INSIDE", "TEAM_NOTIFY", *_FOR_NOTIFYING]
    for key, needed in {"omit_tools_from": ["deferred"], "env_vars": passed_on}.items():
        listed = installed[key] if isinstance(installed.get(key), list) else []
        wanted[key] = listed + [item for item in needed if item not in listed]
    return wanted


def _read() -> str | None:
    try:
        return _path().read_bytes().decode("utf-8", "surrogateescape")
    except FileNotFoundError:
        return None


def _parse(text: str | None) -> tuple[Json | None, Json]:
    """The server `team`, and all the other settings."""
    config = tomllib.loads((text or "").removeprefix("\ufeff"))
    servers = config.pop("mcp_servers", {})
    if not isinstance(servers, dict) or not isinstance(servers.get("team", {}), dict):
        raise ValueError("mcp_servers must hold tables")
    return servers.pop("team", None), config | {"mcp_servers": servers}


def _installed(text: str | None) -> Json | None:
    try:
        return _parse(text)[0]
    except ValueError as error:
        raise Refused("bad_value", visible(f"{_path()} cannot be read, so it was left as it is: {error}")) from None


def _is_ours(server: Json | None) -> bool:
    return server is not None and _MODULE in str(server.get("args"))


def _is_current(server: Json) -> bool:
    """Codex leaves out `enabled = true` when it rewrites the table."""
    return _wanted(server) == {"enabled": True} | server


def status() -> tuple[bool | None, str]:
    """Whether Codex runs this installation of teammates (None: it runs none), and that in words."""
    server = _installed(_read())
    if not (server and _is_ours(server)):
        return None, "the MCP server is not set up; `team setup codex` does that"
    if not _is_current(server):
        return False, f"the MCP server `team` in {_path()} is not as this installation sets it; run `team setup codex`"
    return True, f"the MCP server is set up in {_path()}"


def change(remove: bool) -> Output:
    path = _path()
    old = _read()
    server = _installed(old)
    if server is not None and not _is_ours(server):
        problem = f"{path} has an MCP server `team` that `team setup` did not write, so it was left as it is."
        raise Refused("not_ours", f"{problem} Take it out first, with: codex mcp remove team")
    if remove and server:
        _replace(old, _without_table(old), None)
        text = f"Removed {_HEADER} from {path}. An open conversation may keep the tools until it ends."
    elif remove:
        text = f"There is nothing of ours in {path}."
    elif server and _is_current(server):
        text = f"Already set up: {path}\n{_NEXT}"
    else:
        wanted = _wanted(server or {})
        _replace(old, _with_table(_without_table(old) if server else old, wanted), wanted)
        text = f"Added {_HEADER} to {path}\n{_NEXT}"
    return Output({"harness": "codex", "path": str(path), "installed": not remove}, visible(text))


def _with_table(text: str | None, server: Json) -> str:
    """The file ends as it did, with a line end or without. One that we make begins with the table."""
    lines = [_HEADER, "# Written by `team setup codex`. `team setup codex --remove` takes it out."]
    lines += [f"{key} = {settings.as_toml(value)}" for key, value in server.items()]
    if text is None:
        return "\n".join([*lines, ""])
    line_end = "\r\n" if "\r\n" in text else "\n"
    body = text.removesuffix(line_end)
    return line_end.join([body, "", *lines]) + text[len(body) :]


def _without_table(text: str | None) -> str | None:
    """None if we have made the file, and it holds nothing else."""
    rest = _TABLE.sub("", text or "")
    return None if (text or "").startswith(_HEADER) and not rest.strip() else rest


def _replace(old: str | None, new: str | None, server: Json | None) -> None:
    """Only if the new text has this server, and means the same in all else."""
    is_right = False
    with contextlib.suppress(ValueError):
        is_right = _parse(new) == (server, _parse(old)[1])
    if not is_right:
        problem = f"{_path()} lists its MCP servers in a form that we cannot edit, so it was left as it is."
        raise Refused("bad_value", f"{problem} Give each a table of its own, such as [mcp_servers.docs].")
    path = _path().resolve()  # a link into the user's dotfiles stays a link
    if old is not None and not (path.stat().st_mode & stat.S_IWUSR and os.access(path, os.W_OK)):
        raise Refused("bad_value", visible(f"{path} is read-only, so it was left as it is. Make it writable first."))
    if new is None and not _path().is_symlink():
        path.unlink()
        if not os.environ.get("CODEX_HOME"):  # Codex does not start without a folder that is named there
            with contextlib.suppress(OSError):  # it goes only if nothing else is in it
                settings.home().rmdir()
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    with disk.replacing(path) as draft:
        Path(draft).write_bytes((new or "").encode("utf-8", "surrogateescape"))
        if old is not None:
            shutil.copymode(path, draft)
