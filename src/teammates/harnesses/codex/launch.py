import json
import os
import shlex
import subprocess
import tempfile
import time
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from teammates.commands.persona import Persona
from teammates.harnesses.catalog import Harness, Launch, team_mcp
from teammates.host.seat import Seat
from teammates.protocol.errors import TeamError
from teammates.system.processes import python

_START_SECONDS = 60
_RESTARTING = 'n=0; until "$@" || [ $((n += 1)) -ge 20 ]; do sleep 1; done'


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{_toml(key)}={_toml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(_toml, value)) + "]"
    return json.dumps(value, ensure_ascii=False)


def _set(key: str, value: Any) -> list[str]:
    return ["-c", f"{key}={_toml(value)}"]


def _model(persona: Persona) -> list[str]:
    effort = "none" if persona.thinking_level == "off" else persona.thinking_level
    chosen = {"model": persona.model, "model_reasoning_effort": effort}
    return [word for key, value in chosen.items() if value for word in _set(key, value)]


def _tools(argv: list[str]) -> list[str]:
    return _set("mcp_servers.team", {"command": argv[0], "args": argv[1:], "default_tools_approval_mode": "approve"})


def _edit_hook(seat: Seat) -> list[str]:
    """Our hook, trusted for this launch alone. Codex trusts a hook by a hash, which only Codex can tell us."""
    command = shlex.join(python("teammates.harnesses.codex.hook", str(seat)))
    hook = _set("hooks.PreToolUse", [{"matcher": "apply_patch", "hooks": [{"type": "command", "command": command}]}])
    hello = {"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "teammates", "version": "1"}}}
    calls = (hello, {"method": "initialized"}, {"id": 2, "method": "hooks/list", "params": {"cwds": [seat.folder]}})
    pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(["codex", "app-server", *hook], **pipes) as probe:
        assert probe.stdin and probe.stdout
        os.write(probe.stdin.fileno(), "".join(json.dumps(call) + "\n" for call in calls).encode())
        answer: dict[str, Any] = next((it for it in map(json.loads, probe.stdout) if it.get("id") == 2), {})
        probe.terminate()
    found = [it for folder in answer.get("result", {}).get("data", []) for it in folder["hooks"]]
    trust = {it["key"]: {"trusted_hash": it["currentHash"]} for it in found if it.get("command") == command}
    return hook + _set("hooks.state", trust) if trust else []


def with_server(seat: Seat, persona: Persona, args: list[str]) -> Launch:
    # A terminal UI that is attached to a server passes on only some of these, so the server gets them too.
    parser = ArgumentParser("codex", add_help=False, allow_abbrev=False)
    for flags in (["--config", "-c"], ["--enable"], ["--disable"]):
        parser.add_argument(*flags, action="append", default=[])
    given = [f"--{name}={it}" for name, values in vars(parser.parse_known_args(args)[0]).items() for it in values]
    hook = _edit_hook(seat)
    folder = Path(tempfile.mkdtemp(prefix="team-"))  # private, and short enough for a socket's path
    (folder / "seated").touch()
    settings = _model(persona) + _tools(python("teammates.harnesses.mcp", str(seat), f"--while={folder}/seated"))
    settings += _set("mcp_servers.team.omit_tools_from", ["deferred"]) + hook + given
    remote, log = f"unix://{folder}/socket", Path(seat.home, seat.team, "log")
    with log.open("ab") as file:
        apart: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": file, "stderr": file, "start_new_session": True}
        server = subprocess.Popen(["codex", "app-server", "--listen", remote, *settings], **apart)
        # This process becomes the terminal UI. However that ends, the bridge sees it, and ends the server.
        bridge = python("teammates.harnesses.codex.bridge", str(seat), str(folder), str(server.pid), str(os.getpid()))
        subprocess.Popen(["/bin/sh", "-c", _RESTARTING, "sh", *bridge], **apart)
    deadline = time.monotonic() + _START_SECONDS
    while not (folder / "socket").exists():
        if server.poll() is not None or time.monotonic() > deadline:
            raise TeamError(
                "no_server", f"`codex app-server` did not start: {log.read_text('utf-8', 'replace')[-500:]}"
            )
        time.sleep(0.02)
    return Launch(["codex", "--remote", remote, *_model(persona), *args])


def with_mcp(seat: Seat, persona: Persona, args: list[str]) -> Launch:
    return Launch(["codex", *_model(persona), *_tools(team_mcp(seat)), *args])


HARNESS = Harness("codex", "0.177.4", "npm install -g @openai/codex", with_server, fallback=with_mcp)
