"""This module says how `team run` starts Claude Code: with the mod, or with MCP alone if it is too old for mods."""

import json
import os
import re
from pathlib import Path

from teammates.commands.persona import Persona
from teammates.harnesses.claude import options, plugin
from teammates.harnesses.claude.switches import why_mods_are_off
from teammates.harnesses.entry import Launch, host_command, mcp_command
from teammates.harnesses.unpacking import unpack
from teammates.host.assignment import Assignment
from teammates.host.shell import warn
from teammates.host.tools import brief_of
from teammates.protocol.errors import TeamError, Usage
from teammates.system.processes import detach, python
from teammates.text.escaping import line

_ALLOW_TOOLS = "--allowedTools=mcp__team"
_PRINT_MODE = ["--print", "--input-format=stream-json", "--output-format=stream-json", "--verbose"]
_CHOOSES_MODE = ("--permission-mode", "--dangerously-skip-permissions")
_PLAIN_COMMAND = r"[\w ./=:@+-]+"  # with nothing that an allow rule would read as a pattern, or as its own end


def _command(persona: Persona, ours: list[str], args: list[str]) -> list[str]:
    effort = "low" if persona.thinking_level in ("off", "minimal") else persona.thinking_level
    chosen = [f"--{name}={value}" for name, value in {"model": persona.model, "effort": effort}.items() if value]
    return ["claude", *chosen, *ours, *args]


def _as_member(assignment: Assignment, persona: Persona, ours: list[str], args: list[str]) -> list[str]:
    """The command with the mod, its tools and the brief.

    Appended text reaches the model under a policy, an agent file and --system-prompt. Left to itself, Claude Code would
    keep the system prompt and the tools with which a resumed conversation began.
    """
    users_text, args = _take_appended(args)
    _, args = options.take(args, "--system-prompt-snapshot")
    agent = assignment.open_without_seat()
    with agent.team:
        text = "\n\n".join(filter(None, [users_text, brief_of(agent, persona, wakes=True)]))
    words = [
        f"--plugin-dir={unpack(assignment.home, plugin.files())}",
        f"--append-system-prompt-file={unpack(assignment.home, {'brief.md': text}, '.briefs')}/brief.md",
        "--system-prompt-snapshot=off",
        _ALLOW_TOOLS,
    ]
    return _command(persona, [*words, *ours], args)


def _take_appended(args: list[str]) -> tuple[str | None, list[str]]:
    """What the user appends to the system prompt, and their other words. Claude Code takes only one such text."""
    text, args = options.take(args, "--append-system-prompt")
    path, args = options.take(args, "--append-system-prompt-file")
    if path is None:
        return text, args
    try:
        return "\n\n".join(filter(None, [text, Path(path).read_text("utf-8-sig", "replace")])), args
    except OSError as error:
        raise Usage(
            "usage", f"The --append-system-prompt-file {line(path)} cannot be read: {error.strerror}."
        ) from None


def resume(session: str) -> list[str]:
    return ["--resume", session]


def with_mod(assignment: Assignment, persona: Persona, args: list[str]) -> Launch:
    ours = _keep_in_worktree(assignment, args)
    if why := why_mods_are_off(assignment.folder, args):
        warn(f"{assignment.name} gets no mail: {why}.")
        stand_in = python("teammates.harnesses.claude.stand_in", str(assignment), str(os.getpid()), why)
        detach(stand_in, f"{assignment.home}/{assignment.team}/log")  # this process is about to become Claude Code
        return Launch(_command(persona, ours, args))
    command = _as_member(assignment, persona, ours, args)
    return Launch(command, {"TEAM_HOST": json.dumps(host_command(assignment))})


def _keep_in_worktree(assignment: Assignment, args: list[str]) -> list[str]:
    """Claude Code would make a worktree of its own inside the user's checkout, and no work done there would land."""
    if not assignment.worktree:
        return []
    if any(word.partition("=")[0] in ("--worktree", "-w") for word in args):
        problem = f"{assignment.name} has a worktree already, and no work in one of Claude Code's own would land."
        raise Usage("usage", f"{problem} Leave out the --worktree that comes after `--`.")
    return ["--disallowedTools=EnterWorktree,Agent(isolation:worktree)"]


def headless(assignment: Assignment, persona: Persona, args: list[str]) -> Launch:
    if why := why_mods_are_off(assignment.folder, args):
        raise TeamError("no_session", f"{assignment.name} could get no mail: {why}.")
    command = _as_member(assignment, persona, [*_PRINT_MODE, *_permissions(assignment, args)], args)
    host = json.dumps([*host_command(assignment), "--headless"])
    return Launch(python("teammates.harnesses.claude.headless", str(assignment), *command), {"TEAM_HOST": host})


def _permissions(assignment: Assignment, args: list[str]) -> list[str]:
    """Left to itself, Claude Code may have a model decide what is allowed, so the mode is always named."""
    from teammates.host.permissions import check_of  # imported late, since the catalog loads this module

    # It enters plan mode unasked but needs a yes to leave it, and until then can edit nothing, in any later task.
    words = ["--permission-prompt-tool=stdio", "--disallowedTools=EnterPlanMode", *_keep_in_worktree(assignment, args)]
    if not any(word.startswith(_CHOOSES_MODE) for word in args):
        words.append(f"--permission-mode={'acceptEdits' if assignment.worktree else 'manual'}")
    check = check_of(assignment)
    if check and re.fullmatch(_PLAIN_COMMAND, check):
        words.append(f"--allowedTools=Bash({check})")
    return words


def with_mcp(assignment: Assignment, persona: Persona, args: list[str]) -> Launch:
    warn("Nor are its edits checked against claims, its spending counted, or its runs stopped by a cancel.")
    program, *rest = mcp_command(assignment)
    servers = {"mcpServers": {"team": {"command": program, "args": rest, "alwaysLoad": True}}}
    ours = [f"--mcp-config={json.dumps(servers)}", _ALLOW_TOOLS, *_keep_in_worktree(assignment, args)]
    return Launch(_command(persona, ours, args))
