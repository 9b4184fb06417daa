"""This module says how `team run` starts Claude Code: with the mod, or with MCP alone if it is too old for mods."""

import json
from pathlib import Path

from teammates.commands.persona import Persona
from teammates.harnesses.entry import Launch, host_command, mcp_command
from teammates.harnesses.unpacking import unpack
from teammates.host.assignment import Assignment

_PACKAGE = Path(__file__).parents[2]


def _command(persona: Persona, ours: list[str], args: list[str]) -> list[str]:
    effort = "low" if persona.thinking_level in ("off", "minimal") else persona.thinking_level
    chosen = [f"--{name}={value}" for name, value in {"model": persona.model, "effort": effort}.items() if value]
    return ["claude", *chosen, *ours, *args]


def with_mod(assignment: Assignment, persona: Persona, args: list[str]) -> Launch:
    # Claude Code writes into a plugin's folder, so it gets a copy. The mod's relative imports must hold there too.
    files = {
        ".claude-plugin/plugin.json": json.dumps({"name": "team", "description": "Makes this agent a teammate."}),
        "hooks/hooks.json": json.dumps({"modules": ["./claude/mod.js"]}),
        "hooks/claude/mod.js": (_PACKAGE / "harnesses/claude/mod.js").read_text("utf-8"),
        "host/pipe.js": (_PACKAGE / "host/pipe.js").read_text("utf-8"),
        "host/runs.js": (_PACKAGE / "host/runs.js").read_text("utf-8"),
    }
    host = json.dumps(host_command(assignment))
    return Launch(_command(persona, [f"--plugin-dir={unpack(assignment.home, files)}"], args), {"TEAM_HOST": host})


def with_mcp(assignment: Assignment, persona: Persona, args: list[str]) -> Launch:
    program, *rest = mcp_command(assignment)
    servers = {"mcpServers": {"team": {"command": program, "args": rest, "alwaysLoad": True}}}
    return Launch(_command(persona, [f"--mcp-config={json.dumps(servers)}", "--allowedTools=mcp__team"], args))
