"""This module says how `team run` starts OpenCode: with the plugin, headless, or with MCP alone if it is too old."""

import json
import os
import re
from pathlib import Path
from typing import Any

from teammates.commands.persona import Persona
from teammates.harnesses.entry import Launch, host_command, mcp_command, on_acp
from teammates.harnesses.restricting import OPENCODE_AGENT, opencode_config
from teammates.host.assignment import Assignment
from teammates.host.shell import warn
from teammates.protocol.errors import Refused

_CONFIG = "OPENCODE_CONFIG_CONTENT"
_STRING = r'("(?:[^"\\]|\\.)*")'
_PURE = (
    "With --pure or OPENCODE_PURE, OpenCode loads no plugin, and so could get no mail. "
    "Leave that out, or start it with --headless."
)
_OLD = "Nor are its edits checked against claims, or its spending counted, and a cancel does not stop its run."


def _users_config() -> dict[str, Any]:
    """As OpenCode reads it, which is with comments and trailing commas allowed."""
    text = os.environ.get(_CONFIG, "").removeprefix("\ufeff")
    for extra in (r"//[^\n]*|/\*.*?\*/", r",(?=\s*[}\]])"):
        text = re.sub(f"{_STRING}|{extra}", lambda found: found[1] or " ", text, flags=re.DOTALL)
    try:
        config = json.loads(text.strip() or "{}")
    except ValueError as error:
        raise Refused("bad_config", f"{_CONFIG} is not JSON, so we cannot add to it: {error}.") from None
    if not isinstance(config, dict):
        raise Refused("bad_config", f"{_CONFIG} must be a JSON object.")
    return config


def _model_of(persona: Persona) -> str | None:
    return f"{persona.provider}/{persona.model}" if persona.provider and persona.model else persona.model


def _config(persona: Persona, **ours: Any) -> dict[str, str]:
    """OpenCode lays this variable over its files. The user may have set it too."""
    config = _users_config()
    if persona.model:
        config["model"] = _model_of(persona)
    elif persona.provider:
        warn("The persona's provider is not applied, since OpenCode needs a model with it.")
    config |= opencode_config(persona, config.get("agent", {}))
    for key, value in ours.items():
        theirs = config.get(key) or type(value)()
        if type(theirs) is not type(value):
            raise Refused("bad_config", f"{key} in {_CONFIG} has a value of the wrong type.")
        config[key] = theirs | value if isinstance(value, dict) else theirs + value
    return {_CONFIG: json.dumps(config, ensure_ascii=False)}  # OpenCode finds {file:PATH} before it reads any escapes


def _with_agent(persona: Persona, args: list[str]) -> list[str]:
    """Or a resumed conversation would go on with its last agent, and not within the agent file's limits."""
    is_chosen = any(word.partition("=")[0] == "--agent" for word in args)
    return ["--agent", OPENCODE_AGENT, *args] if persona.settings and not is_chosen else args


def with_plugin(assignment: Assignment, persona: Persona, args: list[str]) -> Launch:
    # These are imported late, since the catalog loads this module for every harness.
    from argparse import ArgumentParser

    from teammates.commands import tools

    if {"--pure", "--pure=true"} & {*args} or os.environ.get("OPENCODE_PURE", "").lower() in ("1", "true", "yes", "on"):
        raise Refused("no_plugin", _PURE)
    # These options reach only the terminal's half of OpenCode, and a run that mail starts must honour them too.
    parser = ArgumentParser("opencode", add_help=False, allow_abbrev=False)
    for flags in (["--model", "-m"], ["--session", "-s"], ["--agent"]):
        parser.add_argument(*flags)
    parser.add_argument("--continue", "-c", action="store_true", dest="latest")
    parser.set_defaults(model=_model_of(persona))
    args = _with_agent(persona, args)
    options, _ = parser.parse_known_args(args)
    settings = vars(options)  # `Settings` in `opencode.d.ts`
    settings["argv"] = host_command(assignment)
    settings["tools"] = tools.definitions(joined=True, wakes=True, teammates=[], worktree=assignment.worktree)
    plugin = Path(__file__).with_name("plugin.js").as_uri()
    return Launch(["opencode", *args], _config(persona, plugin=[plugin]) | {"TEAM_HOST": json.dumps(settings)})


def resume(session: str) -> list[str]:
    return ["--session", session]


def headless(assignment: Assignment, persona: Persona, args: list[str]) -> Launch:
    from teammates.harnesses.opencode import probes

    if args[:1] == ["--session"]:  # `opencode acp` has no such option, and begins a new conversation
        args = args[2:]
    launch = on_acp("opencode", "acp")(assignment, persona, args)
    env = _config(persona)
    probes.check_tools_are_offered(env)
    if model := _model_of(persona):
        probes.check_model_is_known(model, env)
    plugins = [Path(__file__).with_name(name).as_uri() for name in ("meter.js", "ending.js")]
    return Launch(launch.argv, _config(persona, plugin=plugins))


def with_mcp(assignment: Assignment, persona: Persona, args: list[str]) -> Launch:
    """The brief goes in a file, since old versions drop what an MCP server has to tell the model."""
    from teammates.harnesses.unpacking import unpack
    from teammates.host.tools import brief_of

    warn(_OLD)
    agent = assignment.open_without_seat()
    with agent.team:
        folder = unpack(assignment.home, {"brief.md": brief_of(agent, persona, wakes=False)})
    server = {"type": "local", "command": mcp_command(assignment)}
    env = _config(persona, mcp={"team": server}, instructions=[f"{folder}/brief.md"])
    return Launch(["opencode", *_with_agent(persona, args)], env)
