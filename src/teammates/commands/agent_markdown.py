"""This module reads an agent file of Claude Code, OpenCode or Pi: Markdown with front matter."""

import re
from typing import Any

import yaml

from teammates.commands import front_matter
from teammates.commands.persona import Persona
from teammates.commands.persona_file import READERS
from teammates.commands.yaml_file import is_empty, text_of, texts_of
from teammates.protocol.errors import Refused

Keys = dict[str, yaml.Node]

# Each key by its spellings, in lower case and without `-` or `_`.
_KEYS = {
    **{key: key for key in ("name", "description", "model", "mode", "harness", "labels", "tools", "permission")},
    **dict.fromkeys(("thinking", "thinkinglevel", "effort"), "thinkingLevel"),
    **dict.fromkeys(("disallowedtools", "excludetools", "denytools"), "disallowedTools"),
    "allowedtools": "tools",
    "permissions": "permission",
    "permissionmode": "permissionMode",
    "whenbusy": "when_busy",
}
_MAY_BE_A_LIMIT = re.compile(
    r"tool|permission|approval|sandbox|hook|readonly|deny|allow|^<<$"
)  # the last merges keys in
_NOT_APPLIED = ("mcpservers", "skills", "memory", "maxturns", "steps", "maxsteps", "temperature", "extensions")
_STRICT_MODES = ("default", "manual", "plan", "dontAsk")
_LAX_MODES = ("acceptEdits", "auto", "bypassPermissions")
_ALL_TOOLS = ("*", "all", "all tools")
_TOOL = re.compile(r"[^\s,(]+(?:\([^)]*\)?)?")  # a pattern in brackets may hold commas and spaces
_ACTIONS = ("allow", "ask", "deny")


def read(text: str, harness_by_place: str | None) -> Persona:
    entries, body = front_matter.split(text)
    keys, hints = _known(entries)
    written_for = harness_by_place or _harness_by_content(keys)

    def value(key: str) -> Any:
        return READERS[key](key, keys[key]) or None if key in keys else None

    model = value("model")
    persona = Persona(
        name=value("name"),
        description=text_of("description", keys["description"]) if "description" in keys else None,
        system_prompt=body or None,
        model=None if model == "inherit" else model,
        thinking_level=value("thinkingLevel"),
        labels=value("labels"),
        when_busy=value("when_busy"),
        harness=value("harness") or written_for,
        hints=tuple(hints),
        written_for=written_for,
    )
    if written_for == "pi" and persona.model:  # only its option takes a pattern, such as `sonnet:high`
        persona = persona._replace(model=None, args=("--model", persona.model))
    return _with_limits(persona, keys)


def _known(entries: list[front_matter.Entry]) -> tuple[Keys, list[str]]:
    """The keys that have a meaning here, and hints about others that would have changed what the agent does."""
    keys: Keys = {}
    hints = []
    for typed, node in entries:
        plain = re.sub("[-_]", "", typed.lower())
        if is_empty(node) and _KEYS.get(plain) != "tools":
            continue
        if is_empty(node):
            hints.append(f"{typed} is empty, so it has only the team's tools. Leave the line out to give it all.")
        if plain in _KEYS:
            if _KEYS[plain] in keys:
                raise Refused("bad_value", f"{_KEYS[plain]} is given twice")
            keys[_KEYS[plain]] = node
        elif _MAY_BE_A_LIMIT.search(plain):
            problem = f"{typed[:50]!r} may limit the agent, and cannot be applied to a member"
            raise Refused("bad_value", f"{problem}. Use a copy without it, and set it in the harness itself")
        elif plain in _NOT_APPLIED:
            hints.append(f"{typed} is not applied.")
    return keys, hints


def _harness_by_content(keys: Keys) -> str:
    tools = keys.get("tools", keys.get("disallowedTools"))
    mode = text_of("mode", keys["mode"]) if "mode" in keys else None
    model = text_of("model", keys["model"]) if "model" in keys else ""
    if "permission" in keys or isinstance(tools, yaml.MappingNode) or mode in ("primary", "subagent", "all"):
        return "opencode"
    if "permissionMode" in keys:
        return "claude"
    if names := [name for name in _names("tools", tools) or () if not name.startswith("mcp__")]:
        return "claude" if any(name[0].isupper() for name in names) else "pi"
    if "harness" in keys:
        return text_of("harness", keys["harness"]).lower()
    if "/" in model:
        return "pi" if "name" in keys else "opencode"  # which names an agent after its file
    return "claude"


def _with_limits(persona: Persona, keys: Keys) -> Persona:
    settings: dict[str, Any] = {}
    tools = keys.get("tools")
    if isinstance(tools, yaml.MappingNode):
        settings["tools"] = {name: _one_of(name, on, ("true", "false")) == "true" for name, on in _pairs(tools)}
        tools = None
    if "permission" in keys:
        settings["permission"] = _permissions(keys["permission"])
    if "permissionMode" in keys:
        mode = _one_of("permissionMode", keys["permissionMode"], _STRICT_MODES + _LAX_MODES)
        if mode in _STRICT_MODES:
            settings["permissionMode"] = mode
        else:
            hint = f"permissionMode {mode} is not applied. To grant it, give `-- --permission-mode {mode}`."
            persona = persona._replace(hints=(*persona.hints, hint))
    denied = _names("disallowedTools", keys.get("disallowedTools"))
    if denied is None and "disallowedTools" in keys:
        return persona._replace(tools=(), settings=settings or None)
    return persona._replace(tools=_names("tools", tools), disallowed_tools=denied or (), settings=settings or None)


def _names(key: str, node: yaml.Node | None) -> tuple[str, ...] | None:
    """None stands for all tools."""
    if node is None:
        return None
    if is_empty(node):
        return ()
    text = ",".join(texts_of(key, node))
    if text.lower() in _ALL_TOOLS:
        return None
    names = () if text.lower() == "none" else tuple(_TOOL.findall(text))
    for name in names:
        if not re.fullmatch(r"[\w*][\w*.:/-]*(\(.*\))?", name):
            raise Refused("bad_value", f"{key} must be names with commas between them, and {name[:50]!r} is none")
    return names


def _permissions(node: yaml.Node) -> dict[str, Any]:
    """OpenCode's rules: for each tool an action, or an action for each pattern."""
    if isinstance(node, yaml.ScalarNode):
        return {"*": _one_of("permission", node, _ACTIONS)}
    if not isinstance(node, yaml.MappingNode):
        raise Refused("bad_value", "permission must be `TOOL: ACTION` lines, such as `edit: deny`, and not a list")
    rules: dict[str, Any] = {}
    for tool, rule in _pairs(node):
        if isinstance(rule, yaml.MappingNode):
            rules[tool] = {pattern: _one_of(pattern, action, _ACTIONS) for pattern, action in _pairs(rule)}
        else:
            rules[tool] = _one_of(tool, rule, _ACTIONS)
    return rules


def _pairs(node: yaml.MappingNode) -> list[front_matter.Entry]:
    return [(text_of("a key", key), value) for key, value in node.value]


def _one_of(key: str, node: yaml.Node, choices: tuple[str, ...]) -> str:
    text = text_of(key[:50], node)
    for choice in choices:
        if text.lower() == choice.lower():
            return choice
    raise Refused("bad_value", f"{key[:50]} must be one of {', '.join(choices)}, not {text[:50]!r}")
