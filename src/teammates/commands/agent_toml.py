"""This module reads an agent file of Codex: a name, a description and instructions, among settings of Codex's own."""

import tomllib
from typing import Any

from teammates.commands.persona import Persona
from teammates.commands.yaml_file import advice_on_pasting
from teammates.protocol.errors import Refused
from teammates.protocol.names import checked

_NOT_APPLIED = ("mcp_servers", "model_providers")  # they may hold secrets, which a command line would show
_LIMITS_OF_SERVER = {"enabled", "enabled_tools", "disabled_tools", "tools", "default_tools_approval_mode"}


def read(text: str) -> Persona:
    try:
        settings = tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        advice = advice_on_pasting(text.encode()) or ""
        raise Refused("bad_value", f"it is not valid TOML: {error}. {advice}".strip()) from None
    name = _take(settings, "name")
    effort = (_take(settings, "model_reasoning_effort") or "").lower() or None
    if effort and not (effort.isascii() and effort.isalpha()):
        raise Refused("bad_value", f"model_reasoning_effort must be a word such as low or high, not {effort[:50]!r}")
    persona = Persona(
        name=name and checked(name),
        description=_take(settings, "description"),
        system_prompt=_take(settings, "developer_instructions"),
        model=_take(settings, "model"),
        thinking_level="off" if effort == "none" else effort,
        harness="codex",
        written_for="codex",
    )
    settings.pop("nickname_candidates", None)
    _check_limits(settings)
    hints = [f"{key} is not applied." for key in _NOT_APPLIED if settings.pop(key, None)]
    if settings.get("sandbox_mode") == "danger-full-access":
        del settings["sandbox_mode"]
        hints.append("sandbox_mode is not applied. To grant it, give `-- --sandbox danger-full-access`.")
    return persona._replace(settings=settings or None, hints=tuple(hints))


def _take(settings: dict[str, Any], key: str) -> str | None:
    value = settings.pop(key, "")
    if not isinstance(value, str):
        raise Refused("bad_value", f"{key} must be text, in quotes")
    return value.strip() or None


def _check_limits(settings: dict[str, Any]) -> None:
    servers = settings.get("mcp_servers")
    tables = [table for table in servers.values() if isinstance(table, dict)] if isinstance(servers, dict) else []
    limits_a_server = any(table.keys() & _LIMITS_OF_SERVER for table in tables)
    if limits_a_server or "hooks" in settings:
        problem = f"{'mcp_servers' if limits_a_server else 'hooks'} limits the agent, and cannot be applied to a member"
        raise Refused("bad_value", f"{problem}. Use a copy without it, and set it in Codex's own settings")
