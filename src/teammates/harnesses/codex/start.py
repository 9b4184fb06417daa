"""This module says how `team run` starts Codex: on a private app-server, or with MCP alone if it is too old."""

import json
import os
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

from teammates.commands.persona import Persona
from teammates.harnesses.codex import trust
from teammates.harnesses.entry import Launch, mcp_command
from teammates.host.assignment import Assignment
from teammates.protocol.errors import TeamError
from teammates.system.processes import python, restarting
from teammates.system.tether import Tether

_START_SECONDS = 60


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


def _edit_hook(command: str) -> list[str]:
    return _set("hooks.PreToolUse", [{"matcher": "apply_patch", "hooks": [{"type": "command", "command": command}]}])


def _ask_server(settings: list[str], calls: dict[str, Any]) -> dict[str, Any]:
    """Call these methods of a short-lived app-server. Returns the result of each, which is empty if it has failed."""
    messages = [
        {"id": "start", "method": "initialize", "params": {"clientInfo": {"name": "teammates", "version": "1"}}},
        {"method": "initialized"},
        *({"id": method, "method": method, "params": params} for method, params in calls.items()),
    ]
    results: dict[str, Any] = {}
    argv = ["codex", "app-server", *settings]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        assert server.stdin and server.stdout
        os.write(server.stdin.fileno(), "".join(json.dumps(message) + "\n" for message in messages).encode())
        for answer in map(json.loads, server.stdout):
            if answer.get("id") in calls:
                results[answer["id"]] = answer.get("result", {})
            if len(results) == len(calls):
                break
        server.terminate()
    return {method: results.get(method, {}) for method in calls}


def _prepare(assignment: Assignment) -> tuple[list[str], dict[str, Any] | None]:
    """The settings for our hook, and Codex's own configuration for the member's folder.

    With a screen it is the terminal UI that opens threads, so these must be known before its server starts.
    """
    hook = _edit_hook(trust.hook_command(assignment))
    known = _ask_server(hook, trust.questions(assignment))
    state = trust.hook_state(assignment, known["hooks/list"])
    return hook + _set("hooks.state", state) if state else [], known["config/read"].get("config")


def _tools_beside_host(assignment: Assignment, *seat_file: str) -> list[str]:
    tools = _tools(python("teammates.harnesses.codex.tools", str(assignment), *seat_file))
    return tools + _set("mcp_servers.team.omit_tools_from", ["deferred"])


def resume(session: str) -> list[str]:
    return ["resume", session]


def headless(assignment: Assignment, persona: Persona, args: list[str]) -> Launch:
    from teammates.harnesses.codex import arguments  # imported late, since the catalog loads this module

    users_settings, resumed = arguments.for_headless(args)
    ours = [*_model(persona), *_tools_beside_host(assignment), *_edit_hook(trust.hook_command(assignment))]
    ours += _set("tools.experimental_request_user_input.enabled", False)  # its questions go to a screen, and no further
    server = ["codex", "app-server", *ours, *users_settings]
    return Launch(python("teammates.harnesses.codex.headless", str(assignment), resumed or "", *server))


def with_server(assignment: Assignment, persona: Persona, args: list[str]) -> Launch:
    from teammates.harnesses.codex import arguments  # imported late, since the catalog loads this module

    # A terminal UI that is attached to a server passes on only some of the user's settings, so the server gets all.
    users_settings, _ = arguments.settings_among(args)
    hook, config = _prepare(assignment)
    if assignment.worktree:
        trust.check_may_edit(assignment.folder, config, args)
    folder = Path(tempfile.mkdtemp(prefix="team-"))  # private, and short enough for a socket's path
    (folder / "seated").touch()
    tools = _tools_beside_host(assignment, f"{folder}/seated")
    remote = f"unix://{folder}/socket"
    server = ["codex", "app-server", "--listen", remote, *_model(persona), *tools, *hook, *users_settings]
    _start_server_and_host(server, assignment, folder)
    return Launch(["codex", "--remote", remote, *_model(persona), *args])


def _start_server_and_host(server_argv: list[str], assignment: Assignment, folder: Path) -> None:
    """This process is about to become the terminal UI. However that ends, the host sees it, and stops the server.

    The UI and the host also share the server's tether, which ends the server if both have gone without stopping it.
    """
    log = Path(assignment.home, assignment.team, "log")
    tether = Tether()
    shared = tether.share()
    with log.open("ab") as file:
        streams: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": file, "stderr": file}
        command = tether.command(server_argv, with_descendants=True)
        server = subprocess.Popen(command, **tether.options(), **streams)
        host = python("teammates.harnesses.codex.host", str(assignment), str(folder), str(server.pid), str(os.getpid()))
        # Codex has no plugin that could start a dead host again, so a shell does.
        subprocess.Popen(restarting(host), pass_fds=[shared], start_new_session=True, **streams)
    tether.close()
    deadline = time.monotonic() + _START_SECONDS
    while not (folder / "socket").exists():
        if server.poll() is not None or time.monotonic() > deadline:
            last_words = log.read_text("utf-8", "replace")[-500:]
            raise TeamError("no_server", f"`codex app-server` did not start: {last_words}")
        time.sleep(0.02)


def with_mcp(assignment: Assignment, persona: Persona, args: list[str]) -> Launch:
    return Launch(["codex", *_model(persona), *_tools(mcp_command(assignment)), *args])
