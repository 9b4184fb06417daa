"""Reading `persona.yaml` as people write it."""

from difflib import get_close_matches

import yaml

from teammates.commands.persona import Persona
from teammates.protocol import limits
from teammates.protocol.errors import Refused
from teammates.protocol.messages import check_text
from teammates.protocol.names import checked, labels_of, split

_FIELDS = {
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
_PASTED = {  # what comes along when text is copied from a page or a chat
    ":\u00a0".encode(): "A colon is followed by a no-break space; type an ordinary one",
    b"```": "Take out the ``` lines around the text",
}
_CHOICES = {
    "when_busy": ("queue", "reject"),
    "thinkingLevel": ("off", "minimal", "low", "medium", "high", "xhigh", "max"),
}


def read(path: str) -> Persona:
    top = _compose(path)
    if top is None:
        return Persona()
    if not isinstance(top, yaml.MappingNode):
        raise _broken(path, top.start_mark.line, "it must be a list of `key: value` lines")
    found: dict[str, object] = {}
    hints = []
    for key_node, node in top.value:
        key, line = str(key_node.value).strip(), key_node.start_mark.line
        if key not in _FIELDS:
            spellings = {known.lower(): known for known in _FIELDS} | {"about": "description", "tags": "labels"}
            for near in get_close_matches(key.lower()[:50], spellings, 1, 0.7):
                hints.append(f"{path}, line {line + 1}: {key!r} is ignored. Did you mean {spellings[near]}?")
        elif _FIELDS[key] in found:
            raise _broken(path, line, f"{key} is given twice")
        else:
            try:
                found[_FIELDS[key]] = _value(key, node)
            except Refused as error:
                raise _broken(path, line, error.message.rstrip(".")) from None
    return Persona(**found, hints=tuple(hints))  # type: ignore[arg-type]


def _compose(path: str) -> yaml.Node | None:
    """The file's nodes, not its values: so each knows its line, and `name: no` or `model: 3.10` stay as typed."""
    try:
        with open(path, "rb") as file:
            data = file.read(limits.PERSONA_BYTES + 1)
        if len(data) > limits.PERSONA_BYTES:
            raise Refused("limit", f"{path} is over the limit of 1 MiB for a persona.")
        documents = [it for it in yaml.compose_all(data, yaml.SafeLoader) if not it.tag.endswith(":null")]
    except OSError as error:
        raise Refused("bad_persona", f"Cannot read {path}: {error.strerror}.") from None
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        start = f" ({error.context}, from line {error.context_mark.line + 1})" if error.context_mark else ""
        cure = ". Put quotes around a value that holds a colon" * ("mapping values" in str(error.problem))
        cure = next((f". {advice}" for sign, advice in _PASTED.items() if sign in data), cure)
        raise _broken(path, mark.line if mark else 0, f"{error.problem}{start}{cure}") from None
    except yaml.reader.ReaderError as error:
        line = data[: error.position].count(b"\n")
        raise _broken(path, line, f"{error.reason}. Save it as plain UTF-8 text") from None
    except RecursionError:
        raise _broken(path, 0, "it is nested too deeply") from None
    if len(documents) > 1:
        raise _broken(path, documents[1].start_mark.line, "a second document starts here; a persona is one")
    return documents[0] if documents else None


def _value(key: str, node: yaml.Node) -> str | list[str] | None:
    if node.tag.endswith(":null"):
        return None
    items = node.value if key == "labels" and isinstance(node, yaml.SequenceNode) else [node]
    if not all(isinstance(item, yaml.ScalarNode) for item in items):
        raise Refused("bad_persona", f"{key} must be {'a list of names' if key == 'labels' else 'text'}")
    texts = [item.value.strip() for item in items]
    if key == "labels":
        return split(labels_of(texts))
    text: str = texts[0]
    if key in _CHOICES and text and text.lower() not in _CHOICES[key]:
        raise Refused("bad_persona", f"{key} must be one of {', '.join(_CHOICES[key])}, not {text[:50]!r}")
    check_text(text, key, limits.ABOUT_CHARS if key == "description" else limits.PERSONA_BYTES)
    if key == "name" and text:
        checked(text)
    return (text.lower() if key in _CHOICES or key == "harness" else text) or None


def _broken(path: str, line: int, problem: str) -> Refused:
    return Refused("bad_persona", f"{path}, line {line + 1}: {problem}.")
