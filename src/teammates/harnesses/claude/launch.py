"""Says how `team run` starts Claude Code: with the mod, or with MCP alone if it is too old for mods."""

import json
from pathlib import Path

from teammates.commands.persona import Persona
from teammates.harnesses.catalog import Harness, Launch, team_mcp, unpack
from teammates.host.seat import Seat
from teammates.system.processes import python

_PACKAGE = Path(__file__).parents[2]


def _command(persona: Persona, ours: list[str], args: list[str]) -> list[str]:
    effort = "low" if persona.thinking_level in ("off", "minimal") else persona.thinking_level
    chosen = [f"--{name}={value}" for name, value in {"model": persona.model, "effort": effort}.items() if value]
    return ["claude", *chosen, *ours, *args]


def with_mod(seat: Seat, persona: Persona, args: list[str]) -> Launch:
    # Claude Code writes into a plugin's folder, so it gets a copy. The mod's relative imports must hold there too.
    files = {
        ".claude-plugin/plugin.json": json.dumps({"name": "team", "description": "Makes this agent a teammate."}),
        "hooks/hooks.json": json.dumps({"modules": ["./claude/mod.js"]}),
        "hooks/claude/mod.js": (_PACKAGE / "harnesses/claude/mod.js").read_text("utf-8"),
        "host/pipe.js": (_PACKAGE / "host/pipe.js").read_text("utf-8"),
        "host/runs.js": (_PACKAGE / "host/runs.js").read_text("utf-8"),
    }
    host = json.dumps(python("teammates.host.plugin", str(seat)))
    return Launch(_command(persona, [f"--plugin-dir={unpack(seat, files)}"], args), {"TEAM_HOST": host})


def with_mcp(seat: Seat, persona: Persona, args: list[str]) -> Launch:
    program, *rest = team_mcp(seat)
    servers = {"mcpServers": {"team": {"command": program, "args": rest, "alwaysLoad": True}}}
    return Launch(_command(persona, [f"--mcp-config={json.dumps(servers)}", "--allowedTools=mcp__team"], args))


HARNESS = Harness("claude", "2.1.358", "npm install -g @anthropic-ai/claude-code", with_mod, fallback=with_mcp)
