"""This module says how `team run` starts Codex: on a private app-server, or with MCP alone if it is too old."""

import os
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

from teammates.commands.persona import Persona
from teammates.harnesses.codex import api, ending, settings, trust
from teammates.harnesses.codex.settings import setting
from teammates.harnesses.entry import Launch, mcp_command
from teammates.host.assignment import Assignment
from teammates.host.shell import warn
from teammates.protocol.errors import TeamError
from teammates.system import disk
from teammates.system.processes import python, restarting
from teammates.system.tether import Tether

_START_SECONDS = 60


def _model(persona: Persona) -> list[str]:
    effort = "none" if persona.thinking_level == "off" else persona.thinking_level
    chosen = {"model": persona.model, "model_reasoning_effort": effort}
    return [word for key, value in chosen.items() if value for word in setting(key, value)]


def _tools(argv: list[str]) -> list[str]:
    return setting("mcp_servers.team", settings.team_server(argv))


def _edit_hook(command: str) -> list[str]:
    return setting("hooks.PreToolUse", [{"matcher": "apply_patch", "hooks": [{"type": "command", "command": command}]}])


def _prepare(assignment: Assignment, users_settings: list[str]) -> tuple[list[str], dict[str, Any] | None]:
    """The settings for our hook, and Codex's own configuration for the member's folder.

    With a screen it is the terminal UI that opens threads, so these must be known before its server starts. This is
    also our last chance to write on that screen.
    """
    hook = _edit_hook(trust.hook_command(assignment))
    tools = _tools(["team"])  # nothing starts them here, but the user's settings may clash with them
    probes: dict[str, api.Json] = {method: {} for method in api.METHODS}
    answers = api.ask([*users_settings, *hook, *tools], trust.questions(assignment) | probes)
    lacking = next((method for method in api.METHODS if api.is_unknown(method, answers[method])), None)
    state = trust.hook_state(assignment, answers["hooks/list"].get("result", {}))
    if lacking:
        warn(f"{assignment.name} will be blocked: {api.why_unfit(lacking)}")
    elif "error" in answers["config/read"]:
        warn(f"Codex cannot read its settings: {api.refusal(answers['config/read']['error']['message'])}")
    elif answers["hooks/list"] and not state:
        warn(trust.NO_HOOK)
    config = answers["config/read"].get("result", {}).get("config")
    return hook + setting("hooks.state", state) if state else [], config


def _tools_beside_host(argv: list[str]) -> list[str]:
    return _tools(argv) + setting("mcp_servers.team.omit_tools_from", ["deferred"])


def standby(assignment: Assignment, verb: str) -> list[str]:
    return python("teammates.harnesses.codex.standby", verb, f"{assignment.attachments_folder}-tools", str(assignment))


def resume(session: str) -> list[str]:
    return ["resume", session]


def headless(assignment: Assignment, persona: Persona, args: list[str]) -> Launch:
    from teammates.harnesses.codex import arguments  # imported late, since the catalog loads this module

    given, resumed = arguments.for_headless(args)
    before, after = settings.of_user(given)
    tools = _tools_beside_host(standby(assignment, "hand-over"))
    no_questions = setting("tools.experimental_request_user_input.enabled", False)  # they would go to a screen only
    hooks = _edit_hook(trust.hook_command(assignment)) + setting("hooks.PreModelRequest", [{"hooks": [ending.HOOK]}])
    ours = [*_model(persona), *tools, *hooks, *no_questions]
    server = ["codex", "app-server", *before, *ours, *after]
    return Launch(python("teammates.harnesses.codex.headless", str(assignment), resumed or "", *server))


def notes_folder(assignment: Assignment, socket_folder: Path) -> Path:
    """The host's files are not beside its socket, since macOS deletes temporary files that are unread for 3 days."""
    return Path(assignment.home, assignment.team, "codex", socket_folder.name)


def with_server(assignment: Assignment, persona: Persona, args: list[str]) -> Launch:
    from teammates.harnesses.codex import arguments  # imported late, since the catalog loads this module

    # A terminal UI that is attached to a server passes on only some of the user's settings, so the server gets all.
    given, words = arguments.for_screen(args)
    permissions, words = arguments.take_permissions(words)
    before, after = settings.of_user(given._replace(settings=given.settings + permissions))
    hook, config = _prepare(assignment, before + after)
    if assignment.worktree:
        trust.check_may_edit(assignment.folder, config, args)
    folder = Path(tempfile.mkdtemp(prefix="team-"))  # private, and short enough for a socket's path
    notes = notes_folder(assignment, folder)
    disk.write(notes / "seated", b"", durable=False)
    if arguments.resumes_with_permissions(words, before + permissions):
        (notes / "permissions").touch()
    tools = _tools_beside_host(python("teammates.harnesses.codex.tools", str(assignment), f"{notes}/seated"))
    remote = f"unix://{folder}/socket"
    server = ["codex", "app-server", "--listen", remote, *before, *_model(persona), *tools, *hook, *after]
    _start_server_and_host(server, assignment, folder)
    return Launch(["codex", "--remote", remote, *_model(persona), *words])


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
    warn("Its model may also miss the brief and the persona's prompt, and no edit is checked against claims.")
    return Launch(["codex", *_model(persona), *_tools(mcp_command(assignment)), *args])
