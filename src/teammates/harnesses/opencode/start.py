"""This module says how `team run` starts OpenCode: with the plugin, headless, or with MCP alone if it is too old."""

import json
import os
from pathlib import Path
from typing import Any

from teammates.commands.persona import Persona
from teammates.harnesses.entry import Launch, host_command, mcp_command, on_acp
from teammates.harnesses.restricting import OPENCODE_AGENT, opencode_config
from teammates.host.assignment import Assignment
from teammates.protocol.errors import Refused

_CONFIG = "OPENCODE_CONFIG_CONTENT"


def _config(persona: Persona, **ours: Any) -> dict[str, str]:
    """OpenCode lays this variable over its files. The user may have set it too."""
    try:
        config = dict(json.loads(os.environ.get(_CONFIG) or "{}"))
    except (ValueError, TypeError):
        raise Refused("bad_config", f"{_CONFIG} must be a plain JSON object, so that we can add to it.") from None
    if persona.model:
        config["model"] = f"{persona.provider}/{persona.model}" if persona.provider else persona.model
    config |= opencode_config(persona, config.get("agent", {}))
    for key, value in ours.items():
        if isinstance(value, dict):
            config[key] = config.get(key, {}) | value
        else:
            config[key] = config.get(key, []) + value
    return {_CONFIG: json.dumps(config)}


def with_plugin(assignment: Assignment, persona: Persona, args: list[str]) -> Launch:
    # These are imported late, since the catalog loads this module for every harness.
    from argparse import ArgumentParser

    from teammates.commands import tools

    # These options reach only the terminal's half of OpenCode, and a run that mail starts must honour them too.
    parser = ArgumentParser("opencode", add_help=False, allow_abbrev=False)
    for flags in (["--model", "-m"], ["--session", "-s"], ["--agent"]):
        parser.add_argument(*flags)
    parser.add_argument("--continue", "-c", action="store_true", dest="latest")
    if persona.settings:  # or a resumed conversation would go on with its last agent, and that one's rules
        parser.set_defaults(agent=OPENCODE_AGENT)
    options, _ = parser.parse_known_args(args)
    settings = vars(options)  # `Settings` in `opencode.d.ts`
    settings["argv"] = host_command(assignment)
    settings["tools"] = tools.definitions(joined=True, wakes=True, teammates=[], worktree=assignment.worktree)
    plugin = Path(__file__).with_name("plugin.js").as_uri()
    return Launch(["opencode", *args], _config(persona, plugin=[plugin]) | {"TEAM_HOST": json.dumps(settings)})


def resume(session: str) -> list[str]:
    return ["--session", session]


def headless(assignment: Assignment, persona: Persona, args: list[str]) -> Launch:
    if args[:1] == ["--session"]:  # `opencode acp` has no such option, and begins a new conversation
        args = args[2:]
    launch = on_acp("opencode", "acp")(assignment, persona, args)
    return Launch(launch.argv, _config(persona))


def with_mcp(assignment: Assignment, persona: Persona, args: list[str]) -> Launch:
    return Launch(
        ["opencode", *args], _config(persona, mcp={"team": {"type": "local", "command": mcp_command(assignment)}})
    )
