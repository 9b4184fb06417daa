"""This module says how `team run` starts Claude Code: with the mod, or with MCP alone if it is too old for mods."""

import json
import re
from pathlib import Path

from teammates.commands.persona import Persona
from teammates.harnesses.entry import Launch, host_command, mcp_command
from teammates.harnesses.unpacking import unpack
from teammates.host.assignment import Assignment
from teammates.protocol.errors import Usage
from teammates.system.processes import python

_PACKAGE = Path(__file__).parents[2]
_PRINT_MODE = ["--print", "--input-format=stream-json", "--output-format=stream-json", "--verbose"]
_CHOOSES_MODE = ("--permission-mode", "--dangerously-skip-permissions")
_PLAIN_COMMAND = r"[\w ./=:@+-]+"  # with nothing that an allow rule would read as a pattern, or as its own end


def _command(persona: Persona, ours: list[str], args: list[str]) -> list[str]:
    effort = "low" if persona.thinking_level in ("off", "minimal") else persona.thinking_level
    chosen = [f"--{name}={value}" for name, value in {"model": persona.model, "effort": effort}.items() if value]
    return ["claude", *chosen, *ours, *args]


def _plugin(assignment: Assignment) -> str:
    """Claude Code writes into a plugin's folder, so it gets a copy. The mod's relative imports must hold there too."""
    files = {
        ".claude-plugin/plugin.json": json.dumps({"name": "team", "description": "Makes this agent a teammate."}),
        "hooks/hooks.json": json.dumps({"modules": ["./claude/mod.js"]}),
        **{f"hooks/claude/{path.name}": path.read_text("utf-8") for path in sorted(Path(__file__).parent.glob("*.js"))},
        "host/pipe.js": (_PACKAGE / "host/pipe.js").read_text("utf-8"),
        "host/runs.js": (_PACKAGE / "host/runs.js").read_text("utf-8"),
    }
    return f"--plugin-dir={unpack(assignment.home, files)}"


def resume(session: str) -> list[str]:
    return ["--resume", session]


def with_mod(assignment: Assignment, persona: Persona, args: list[str]) -> Launch:
    command = _command(persona, [_plugin(assignment), *_keep_in_worktree(assignment, args)], args)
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
    command = _command(persona, [_plugin(assignment), *_PRINT_MODE, *_permissions(assignment, args)], args)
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
    program, *rest = mcp_command(assignment)
    servers = {"mcpServers": {"team": {"command": program, "args": rest, "alwaysLoad": True}}}
    ours = [f"--mcp-config={json.dumps(servers)}", "--allowedTools=mcp__team", *_keep_in_worktree(assignment, args)]
    return Launch(_command(persona, ours, args))
