"""This module reads `team.yaml`, in which the user keeps a repository's settings and the members for `team up`."""

import os
import re
from typing import NamedTuple

import yaml

from teammates.commands import given_persona, persona_file
from teammates.commands import persona as personas
from teammates.commands.persona import Persona
from teammates.commands.yaml_file import Reader, YamlFile, is_empty, text_of, texts_of
from teammates.protocol import limits, times
from teammates.protocol.errors import Refused
from teammates.protocol.names import checked, split
from teammates.repo.settings import Settings

FILE = "team.yaml"
_YES = ("true", "yes", "on")
_PERSONA_FILES = (*given_persona.AGENT_FILES, ".yaml", ".yml")
_NO = ("false", "no", "off", "none")
_OTHER_WORDS = {"test": "check", "install": "setup", "reviewer": "review", "environment": "env", "agents": "members"}


class TeamFile(NamedTuple):
    settings: Settings
    members: list[Persona]  # one for each member, so an entry comes as often as its `count` says
    hints: list[str]


def in_checkout(root: str) -> TeamFile:
    """The checkout's file, or an empty one if it has none."""
    path = os.path.join(root, FILE)
    if os.path.lexists(path):
        return _Reading(path).read()
    misnamed = os.path.join(root, "team.yml")
    hints = [f"{misnamed} is ignored. Did you mean {FILE}?"] if os.path.exists(misnamed) else []
    return TeamFile(Settings(), [], hints)


class _Reading:
    def __init__(self, path: str) -> None:
        self._file = YamlFile(path, "bad_team_file", hints_at_all=True)

    def read(self) -> TeamFile:
        readers: dict[str, Reader] = {
            "check": _command,
            "red": _flag,
            "setup": _command,
            "copy": _patterns,
            "review": _name_or_none,
            "branch": text_of,
            "remote": _name_or_none,
            "env": self._variables,
            "timeout": _seconds,
            "members": self._members,
        }
        values = self._file.read(readers, _OTHER_WORDS)
        members = values.pop("members", None) or []
        values["check_seconds"] = values.pop("timeout", None)
        return TeamFile(Settings(**values), members, self._file.hints)

    def _variables(self, key: str, node: yaml.Node) -> dict[str, str]:
        if isinstance(node, yaml.MappingNode):
            lines = [(f"{name}={text_of(name, value)}", at) for name, at, value in self._file.entries(node)]
        else:
            lines = [(text, node) for text in texts_of(key, node)]
        variables = {}
        for text, at in lines:
            name, equals, value = text.partition("=")
            with self._file.at(at):
                if not (equals and name.isidentifier()):
                    raise Refused("bad_value", f"each of {key} must be `NAME: value`, not {text[:50]!r}")
                if name in variables:
                    raise Refused("bad_value", f"{name} is given twice")
            if re.search(r"\$[{A-Z]|^~", value):
                self._file.hint(at, f"{name} is set to exactly this text. Neither $ nor ~ is expanded.")
            variables[name] = value
        return variables

    def _members(self, key: str, node: yaml.Node) -> list[Persona]:
        if isinstance(node, yaml.MappingNode):
            return self._members_by_name(node)
        members = []
        for entry in node.value if isinstance(node, yaml.SequenceNode) else [node]:
            with self._file.at(entry):
                members += self._members_by_name(entry) if _is_by_name(entry) else self._members_of(entry)
        return members

    def _members_by_name(self, node: yaml.Node) -> list[Persona]:
        members = []
        names = set()
        for name, name_node, entry in self._file.entries(node):
            with self._file.at(name_node):
                if name in names:
                    raise Refused("bad_value", f"{name} is given twice")
                if name in _MEMBER_READERS:
                    raise Refused("bad_value", f"{name} is a key of a member. Begin each member with `- `")
                names.add(name)
                members += self._members_named(name, entry)
        return members

    def _members_named(self, name: str, entry: yaml.Node) -> list[Persona]:
        if isinstance(entry, yaml.ScalarNode) and re.match(r"\d+(@|$)", entry.value):  # `claude:2`, with a space
            return personas.of_shorthand(f"{name}:{entry.value}")
        members = [Persona()] if is_empty(entry) else self._members_of(entry)
        has_own_name = isinstance(entry, yaml.MappingNode) and any(key.value == "name" for key, _ in entry.value)
        return [member._replace(name=(has_own_name and member.name) or checked(name)) for member in members]

    def _members_of(self, entry: yaml.Node) -> list[Persona]:
        if not isinstance(entry, yaml.MappingNode):
            text = text_of("a member with no keys", entry)
            words = [text] if os.path.isfile(self._beside(text)) else re.split(r"[\s,]+", text)
            return [member for word in filter(None, words) for member in self._members_of_word(word)]
        values = self._file.values(entry, _MEMBER_READERS, persona_file.OTHER_WORDS)
        count = values.pop("count", None)
        path = values.pop("persona", None)
        base = self._persona_in(path) if path else Persona()
        fields = persona_file.fields_of(values)
        if base.written_for and ("model" in fields or fields.get("harness", base.harness) != base.written_for):
            base = base._replace(model=None, args=())  # which hold the file's own choice of a model
        if "args" in fields:
            fields["args"] = base.args + fields["args"]
        if base.written_for and not base.has_limits and "harness" in fields:
            base = base._replace(written_for=None)
        return [base._replace(**fields)] * (1 if count is None else count)

    def _members_of_word(self, word: str) -> list[Persona]:
        return [self._persona_in(word)] if word.lower().endswith(_PERSONA_FILES) else personas.of_shorthand(word)

    def _persona_in(self, path: str) -> Persona:
        return given_persona.named_after_file(self._beside(path))

    def _beside(self, path: str) -> str:
        return os.path.join(os.path.dirname(self._file.path), os.path.expanduser(path))


_MEMBER_READERS: dict[str, Reader] = persona_file.READERS | {
    "count": lambda key, node: personas.count_of(text_of(key, node)),
    "persona": text_of,
}


def _is_by_name(entry: yaml.Node) -> bool:
    """Whether an item of the list is like `- ana: {…}`, and so has none of a member's own keys."""
    return isinstance(entry, yaml.MappingNode) and not any(str(key.value) in _MEMBER_READERS for key, _ in entry.value)


def _command(key: str, node: yaml.Node) -> str:
    if isinstance(node, yaml.SequenceNode) and not node.flow_style:
        raise Refused("bad_value", f"{key} must be one command. Join several with &&")
    text = text_of(key, node, limits.ABOUT_CHARS)
    return f"set -e\n{text}" if "\n" in text else text  # or only the last line could fail


def _flag(key: str, node: yaml.Node) -> bool:
    text = text_of(key, node)
    if text.lower() not in (*_YES, *_NO):
        raise Refused("bad_value", f"{key} must be true or false, not {text[:50]!r}")
    return text.lower() in _YES


def _patterns(key: str, node: yaml.Node) -> tuple[str, ...]:
    """A text may hold several, with commas or new lines between them."""
    texts = texts_of(key, node)
    if isinstance(node, yaml.ScalarNode):
        texts = split(texts[0].replace("\n", ","))
    return tuple(filter(None, texts))


def _name_or_none(key: str, node: yaml.Node) -> str:
    text = text_of(key, node)
    if text.lower() in _YES:
        example = "@review, human or a member's name" if key == "review" else "origin"
        raise Refused("bad_value", f"{key} must be a name such as {example}, not {text!r}")
    return "" if text.lower() in _NO else text


def _seconds(key: str, node: yaml.Node) -> float:
    """A bare number is refused, since some would mean seconds and some minutes."""
    text = text_of(key, node)
    has_units = re.fullmatch(r"(\d{1,6}(\.\d+)? ?[smh] ?)+", text, re.IGNORECASE)
    seconds = times.moment(text, now=0) if has_units else 0
    if not seconds:
        raise Refused("bad_value", f"{key} must be a time such as 90s, 45m or 2h, not {text[:50]!r}")
    return seconds
