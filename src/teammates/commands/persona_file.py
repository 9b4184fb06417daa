"""This module reads `persona.yaml` as people write it, and says on which line a mistake is."""

from difflib import get_close_matches
from typing import Any

import yaml

from teammates.protocol import limits
from teammates.protocol.errors import Refused
from teammates.protocol.messages import check_text
from teammates.protocol.names import checked, labels_of, split

_FIELDS = {  # each key of the file, with its field of `Persona`
    "name": "name",
    "description": "description",
    "systemPrompt": "system_prompt",
    "provider": "provider",
    "model": "model",
    "thinkingLevel": "thinking_level",
    "labels": "labels",
    "when_busy": "when_busy",
    "harness": "harness",
}
_SPELLINGS = {key.lower(): key for key in _FIELDS} | {"about": "description", "tags": "labels"}
_PASTED = {  # what comes along when text is copied from a page or a chat
    ":\u00a0".encode(): "A colon is followed by a no-break space; type an ordinary one",
    b"```": "Take out the ``` lines around the text",
}
_CHOICES = {
    "when_busy": ("queue", "reject"),
    "thinkingLevel": ("off", "minimal", "low", "medium", "high", "xhigh", "max"),
}


def read(path: str) -> tuple[dict[str, Any], list[str]]:
    """The fields of a `Persona` that the file sets, and hints about the keys that were ignored."""
    fields: dict[str, Any] = {}
    hints: list[str] = []
    top = _compose(path)
    if top is None:
        return fields, hints
    if not isinstance(top, yaml.MappingNode):
        raise _broken(path, top.start_mark.line, "it must be a list of `key: value` lines")
    for key_node, node in top.value:
        key = str(key_node.value).strip()
        line = key_node.start_mark.line
        if key not in _FIELDS:
            for near in get_close_matches(key.lower()[:50], _SPELLINGS, n=1, cutoff=0.7):
                hints.append(f"{path}, line {line + 1}: {key!r} is ignored. Did you mean {_SPELLINGS[near]}?")
            continue
        if _FIELDS[key] in fields:
            raise _broken(path, line, f"{key} is given twice")
        try:
            fields[_FIELDS[key]] = _value(key, node)
        except Refused as error:
            raise _broken(path, line, error.message.rstrip(".")) from None
    return fields, hints


def _compose(path: str) -> yaml.Node | None:
    """The file's nodes, not its values: so each knows its line, and `name: no` or `model: 3.10` stay as typed."""
    data = _contents(path)
    try:
        documents = [node for node in yaml.compose_all(data, yaml.SafeLoader) if not _is_empty(node)]
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        raise _broken(path, mark.line if mark else 0, _explain(error, data)) from None
    except yaml.reader.ReaderError as error:
        line = data[: error.position].count(b"\n")
        raise _broken(path, line, f"{error.reason}. Save it as plain UTF-8 text") from None
    except RecursionError:
        raise _broken(path, 0, "it is nested too deeply") from None
    if len(documents) > 1:
        raise _broken(path, documents[1].start_mark.line, "a second document starts here; a persona is one")
    return documents[0] if documents else None


def _contents(path: str) -> bytes:
    try:
        with open(path, "rb") as file:
            data = file.read(limits.PERSONA_BYTES + 1)
    except OSError as error:
        raise Refused("bad_persona", f"Cannot read {path}: {error.strerror}.") from None
    if len(data) > limits.PERSONA_BYTES:
        raise Refused("limit", f"{path} is over the limit of 1 MiB for a persona.")
    return data


def _explain(error: yaml.MarkedYAMLError, data: bytes) -> str:
    """YAML's own words for a mistake, with advice if its cause is a common one."""
    problem = str(error.problem)
    if error.context_mark:
        problem += f" ({error.context}, from line {error.context_mark.line + 1})"
    for sign, advice in _PASTED.items():
        if sign in data:
            return f"{problem}. {advice}"
    if "mapping values" in str(error.problem):  # YAML has no code for this mistake
        return f"{problem}. Put quotes around a value that holds a colon"
    return problem


def _is_empty(node: yaml.Node) -> bool:
    return node.tag.endswith(":null")


def _value(key: str, node: yaml.Node) -> str | list[str] | None:
    if _is_empty(node):
        return None
    if key == "labels":
        return _labels(node)
    return _text(key, node) or None


def _labels(node: yaml.Node) -> list[str]:
    items = node.value if isinstance(node, yaml.SequenceNode) else [node]
    if not all(isinstance(item, yaml.ScalarNode) for item in items):
        raise Refused("bad_persona", "labels must be a list of names")
    return split(labels_of([item.value.strip() for item in items]))


def _text(key: str, node: yaml.Node) -> str:
    if not isinstance(node, yaml.ScalarNode):
        raise Refused("bad_persona", f"{key} must be text")
    text: str = node.value.strip()
    if key in _CHOICES and text and text.lower() not in _CHOICES[key]:
        raise Refused("bad_persona", f"{key} must be one of {', '.join(_CHOICES[key])}, not {text[:50]!r}")
    check_text(text, key, limits.ABOUT_CHARS if key == "description" else limits.PERSONA_BYTES)
    if key == "name" and text:
        checked(text)
    return text.lower() if key in _CHOICES or key == "harness" else text


def _broken(path: str, line: int, problem: str) -> Refused:
    """`line` counts from 0, as YAML's marks do."""
    return Refused("bad_persona", f"{path}, line {line + 1}: {problem}.")
