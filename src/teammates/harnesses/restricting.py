"""This module holds a member to the limits in its agent file, by its harness's own mechanism, or refuses to start it.

The team's tools are always left to it. The words that are made here go before the user's own, which therefore win.
"""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any

from teammates.commands.persona import Persona
from teammates.protocol.errors import Refused
from teammates.text.escaping import line

OPENCODE_AGENT = "teammate"
_OPENCODE_EDITS = ("write", "patch", "multiedit")  # they share the permission `edit`


def fitted(persona: Persona, harness: str) -> Persona:
    """The persona as this harness can take it. It is refused if a limit would be lost."""
    arguments(persona, harness)
    if persona.written_for not in (None, harness):
        model = persona.model or (persona.args and persona.args[-1])
        hints = [f"{persona.name}: the model {model} is {persona.written_for}'s, and is not applied."] if model else []
        return persona._replace(model=None, args=(), written_for=None, hints=(*persona.hints, *hints))
    if harness == "claude" and any(name.startswith("mcp__") for name in persona.tools or ()):
        hint = f"{persona.name} has a tool list, so it gets only the MCP servers that you give with `-- --mcp-config`."
        return persona._replace(hints=(*persona.hints, hint))
    return persona


def arguments(persona: Persona, harness: str) -> list[str]:
    if not persona.has_limits:
        return []
    if persona.written_for != harness:
        cure = f"Start it on {persona.written_for}, or use a copy without them"
        raise _refusal(persona, f"its limits are {persona.written_for}'s, which {harness} would not keep. {cure}")
    if harness not in _ARGUMENTS:
        raise _refusal(persona, f"we know no way to hold {harness} to its limits. Use a copy without them")
    return _ARGUMENTS[harness](persona)


def _refusal(persona: Persona, problem: str) -> Refused:
    return Refused("unkept_limit", line(f"{persona.name} is not started: {problem}.", 600))


def _settings(persona: Persona, *known: str) -> dict[str, Any]:
    settings = persona.settings or {}
    for key in settings.keys() - known:
        raise _refusal(persona, f"{persona.written_for} does not take `{key}` in that form")
    return settings


def _for_claude(persona: Persona) -> list[str]:
    mode = _settings(persona, "permissionMode").get("permissionMode")
    words = [f"--permission-mode={mode}"] if mode else []
    if persona.tools is not None:
        for name in persona.tools:
            if "(" in name:
                cure = f"List {name.partition('(')[0]} itself or leave it out, and put patterns in disallowedTools"
                raise _refusal(persona, f"Claude Code can be given only whole tools, and not {name}. {cure}")
        built_in = [name for name in persona.tools if not name.startswith("mcp__") and name != "default"]
        words += [f"--tools={','.join(built_in)}", "--strict-mcp-config"]  # the list does not reach MCP servers
    denied = [name for name in persona.disallowed_tools if name != "mcp__*"]  # that would take the team's too
    if len(denied) < len(persona.disallowed_tools):
        words.append("--strict-mcp-config")
    return words + [f"--disallowedTools={name}" for name in denied]


def _for_pi(persona: Persona) -> list[str]:
    from teammates.commands.table import commands  # imported late, since the catalog loads this module

    _settings(persona)
    for name in persona.disallowed_tools:
        if "(" in name or name[0].isupper():
            raise _refusal(persona, f"Pi has no tool {name} to deny. Its tools have names such as bash")
    words = []
    denied = list(persona.disallowed_tools)
    if persona.tools is not None:
        words += ["--tools", ",".join([*persona.tools, *commands("tool")])]
        if not any(name.startswith("mcp__") for name in persona.tools):
            denied.append("mcp__*")  # such a list would leave them all
    return [*words, "--exclude-tools", ",".join(denied)] if denied else words


def _for_codex(persona: Persona) -> list[str]:
    def flat(table: dict[str, Any], prefix: str) -> Iterator[str]:
        for key, value in table.items():
            items = value if isinstance(value, list) else [value]
            is_plain = isinstance(value, dict) or all(isinstance(item, str | int | float) for item in items)
            if not (is_plain and re.fullmatch(r"[\w-]+", key)):
                raise _refusal(persona, f"{prefix}{key} cannot be passed on. Move it to Codex's own settings")
            if isinstance(value, dict):
                yield from flat(value, f"{prefix}{key}.")
            else:
                yield f"--config={prefix}{key}={json.dumps(value, ensure_ascii=False)}"

    return list(flat(persona.settings or {}, ""))


def _for_opencode(persona: Persona) -> list[str]:
    """It has no options for this, and gets `opencode_config` instead."""
    _settings(persona, "tools", "permission")
    if persona.tools is not None or persona.disallowed_tools:
        raise _refusal(persona, "OpenCode takes no list of tools. Write lines such as `bash: false` under `tools`")
    return []


def opencode_config(persona: Persona, agents: dict[str, Any]) -> dict[str, Any]:
    """Adds to the user's `agents`. An agent's rules come after all others, and the last rule that fits is kept."""
    if not persona.settings:
        return {}
    switches = {
        "edit" if tool in _OPENCODE_EDITS else tool: "allow" if is_on else "deny"
        for tool, is_on in persona.settings.get("tools", {}).items()
    }
    # A rule for some of its uses would bring back a tool that has been switched off.
    last = {tool: rule for tool, rule in switches.items() if rule == "deny" and "*" not in tool} | {"team_*": "allow"}
    rules = switches | persona.settings.get("permission", {})
    agent = {"mode": "primary", "permission": {tool: rule for tool, rule in rules.items() if tool not in last} | last}
    return {"agent": agents | {OPENCODE_AGENT: agent}, "default_agent": OPENCODE_AGENT}


_ARGUMENTS: dict[str, Callable[[Persona], list[str]]] = {
    "claude": _for_claude,
    "codex": _for_codex,
    "opencode": _for_opencode,
    "pi": _for_pi,
}
