"""This module reads the keys of a persona, from `persona.yaml` or from a member in `team.yaml`."""

import shlex
from typing import Any

import yaml

from teammates.commands.yaml_file import Reader, YamlFile, text_of, texts_of
from teammates.protocol import limits
from teammates.protocol.errors import Refused
from teammates.protocol.names import checked, labels_of, split

OTHER_WORDS = {"about": "description", "tags": "labels"}
_FIELDS = {"systemPrompt": "system_prompt", "thinkingLevel": "thinking_level"}  # the others are spelled as their keys
_LIMITS = ("tools", "disallowedTools", "permission", "permissionMode", "sandbox_mode")
_CHOICES = {
    "when_busy": ("queue", "reject"),
    "thinkingLevel": ("off", "minimal", "low", "medium", "high", "xhigh", "max"),
}


def read(path: str) -> tuple[dict[str, Any], list[str]]:
    """The fields of a `Persona` that the file sets, and hints about the keys that were ignored."""
    file = YamlFile(path, "bad_persona", hints_at_all=False)

    def ignore_limit(key: str, node: yaml.Node) -> None:
        file.hint(node, f"{key} limits nothing here. Use an agent file, or the harness's own options in `args`.")

    return fields_of(file.read(READERS | dict.fromkeys(_LIMITS, ignore_limit), OTHER_WORDS)), file.hints


def fields_of(values: dict[str, Any]) -> dict[str, Any]:
    """The values that are not empty, by their fields of `Persona`."""
    return {_FIELDS.get(key, key): value for key, value in values.items() if value not in (None, "")}


def _name(key: str, node: yaml.Node) -> str:
    text = text_of(key, node)
    return text and checked(text)


def _choice(key: str, node: yaml.Node) -> str:
    text = text_of(key, node)
    if text and text.lower() not in _CHOICES[key]:
        raise Refused("bad_value", f"{key} must be one of {', '.join(_CHOICES[key])}, not {text[:50]!r}")
    return text.lower()


def _args(key: str, node: yaml.Node) -> tuple[str, ...]:
    """A list has a word in each item. A text is split into words as a shell would, but nothing in it is expanded."""
    if isinstance(node, yaml.SequenceNode):
        return tuple(texts_of(key, node))
    try:
        return tuple(shlex.split(text_of(key, node)))
    except ValueError as error:
        raise Refused("bad_value", f"{key} cannot be split into words: {str(error).lower()}") from None


READERS: dict[str, Reader] = {
    "name": _name,
    "description": lambda key, node: text_of(key, node, limits.ABOUT_CHARS),
    "systemPrompt": text_of,
    "provider": text_of,
    "model": text_of,
    "thinkingLevel": _choice,
    "labels": lambda key, node: split(labels_of(texts_of(key, node))),
    "when_busy": _choice,
    "harness": lambda key, node: text_of(key, node).lower(),
    "args": _args,
}
