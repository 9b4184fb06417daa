"""This module reads a YAML file as people write it, and says on which line a mistake is.

It gives the file's nodes, not its values: so each knows its line, and `name: no` or `model: 3.10` stay as typed.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from difflib import get_close_matches
from typing import Any

import yaml

from teammates.protocol import limits
from teammates.protocol.errors import Refused, TeamError
from teammates.protocol.messages import check_text

Reader = Callable[[str, yaml.Node], Any]  # turns a key's node into its value, or refuses it

_PASTED = {  # what comes along when text is copied from a page or a chat
    ":\u00a0".encode(): "A colon is followed by a no-break space; type an ordinary one",
    "=\u00a0".encode(): "An equals sign is followed by a no-break space; type an ordinary one",
    b"```": "Take out the ``` lines around the text",
}


class Loader(yaml.SafeLoader):
    """It takes `@review`, `*.pem` and `! grep TODO` as text. YAML refuses the first two, and drops the `!`."""

    def check_plain(self) -> bool:
        return bool(self.peek() == "@" or super().check_plain())

    def fetch_alias(self) -> None:
        if self.peek(1).isalnum():
            super().fetch_alias()
        else:
            self.fetch_plain()

    def fetch_tag(self) -> None:
        if self.peek(1) == "!":
            super().fetch_tag()
        else:
            self.fetch_plain()


class _Mistake(Refused):
    """A refusal that names its line already."""


class YamlFile:
    def __init__(self, path: str, code: str, hints_at_all: bool) -> None:
        """`code` is that of its refusals. Without `hints_at_all`, only a key that is nearly right gets a hint."""
        self.path = path
        self.hints: list[str] = []
        self._code = code
        self._hints_at_all = hints_at_all

    def read(self, readers: Mapping[str, Reader], other_words: Mapping[str, str]) -> dict[str, Any]:
        """The `values` of the whole file."""
        top = self._compose()
        return {} if top is None else self.values(top, readers, other_words)

    def values(self, node: yaml.Node, readers: Mapping[str, Reader], other_words: Mapping[str, str]) -> dict[str, Any]:
        """The value of each key that has a reader; None if it is empty. `other_words` are for hints at the keys."""
        values = {}
        for key, key_node, value_node in self.entries(node):
            if key not in readers:
                self._hint_at(key, key_node, {known.lower(): known for known in readers} | dict(other_words))
                continue
            with self.at(key_node):
                if key in values:
                    raise Refused(self._code, f"{key} is given twice")
                values[key] = None if is_empty(value_node) else readers[key](key, value_node)
        return values

    def entries(self, node: yaml.Node) -> Iterator[tuple[str, yaml.Node, yaml.Node]]:
        """Each key of a mapping, with its own node and its value's."""
        if not isinstance(node, yaml.MappingNode):
            raise self._mistake(node.start_mark.line, "it must be a list of `key: value` lines")
        for key_node, value_node in node.value:
            with self.at(key_node):
                key = text_of("a key", key_node)
            yield key, key_node, value_node

    @contextmanager
    def at(self, node: yaml.Node) -> Iterator[None]:
        """What is refused inside this is a mistake on the node's line."""
        try:
            yield
        except _Mistake:
            raise
        except TeamError as error:
            raise self._mistake(node.start_mark.line, error.message.rstrip(".")) from None

    def hint(self, node: yaml.Node, text: str) -> None:
        self.hints.append(f"{self.path}, line {node.start_mark.line + 1}: {text}")

    def _hint_at(self, key: str, node: yaml.Node, spellings: dict[str, str]) -> None:
        near = get_close_matches(key.lower()[:50], spellings, n=1, cutoff=0.7)
        if near:
            self.hint(node, f"{key[:50]!r} is ignored. Did you mean {spellings[near[0]]}?")
        elif self._hints_at_all:
            self.hint(node, f"{key[:50]!r} is ignored. The keys are {', '.join(dict.fromkeys(spellings.values()))}.")

    def _compose(self) -> yaml.Node | None:
        data = contents_of(self.path, self._code)
        try:
            documents = [node for node in yaml.compose_all(data, Loader) if not is_empty(node)]
        except yaml.MarkedYAMLError as error:
            mark = error.problem_mark or error.context_mark
            raise self._mistake(mark.line if mark else 0, _explain(error, data)) from None
        except yaml.reader.ReaderError as error:
            line = data[: error.position].count(b"\n")
            raise self._mistake(line, f"{error.reason}. Save it as plain UTF-8 text") from None
        except RecursionError:
            raise self._mistake(0, "it is nested too deeply") from None
        if len(documents) > 1:
            raise self._mistake(documents[1].start_mark.line, "a second document starts here; there may be only one")
        return documents[0] if documents else None

    def _mistake(self, line: int, problem: str) -> Refused:
        """`line` counts from 0, as YAML's marks do."""
        return _Mistake(self._code, f"{self.path}, line {line + 1}: {problem}.")


def contents_of(path: str, code: str) -> bytes:
    try:
        with open(path, "rb") as file:
            data = file.read(limits.PERSONA_BYTES + 1)
    except OSError as error:
        raise Refused(code, f"Cannot read {path}: {error.strerror}.") from None
    if len(data) > limits.PERSONA_BYTES:
        raise Refused("limit", f"{path} is over the limit of 1 MiB.")
    return data


def _explain(error: yaml.MarkedYAMLError, data: bytes) -> str:
    """YAML's own words for a mistake, with advice if its cause is a common one. YAML has no codes for these."""
    problem = str(error.problem)
    if error.context_mark:
        problem += f" ({error.context}, from line {error.context_mark.line + 1})"
    if advice := advice_on_pasting(data):
        return f"{problem}. {advice}"
    if "mapping values" in problem:
        return f"{problem}. Put quotes around a value that holds a colon"
    if "'\\t'" in problem:
        return f"{problem}. Use spaces, and no tabs"
    if "alias" in problem or "anchor" in problem:
        return f"{problem}. Put quotes around the whole value"
    return problem


def advice_on_pasting(data: bytes) -> str | None:
    return next((advice for sign, advice in _PASTED.items() if sign in data), None)


def is_empty(node: yaml.Node) -> bool:
    return node.tag.endswith(":null")


def text_of(key: str, node: yaml.Node, most_chars: int = limits.PERSONA_BYTES) -> str:
    if not isinstance(node, yaml.ScalarNode):
        raise Refused("bad_value", f"{key} must be text. Put quotes around text that starts with [ or {{")
    text: str = node.value.strip()
    check_text(text, key, most_chars)
    if "\0" in text:
        raise Refused("bad_value", f"{key} holds a NUL character")
    return text


def texts_of(key: str, node: yaml.Node) -> list[str]:
    """The items of a list. One text counts as a list of one."""
    items = node.value if isinstance(node, yaml.SequenceNode) else [node]
    return [text_of(f"each of {key}", item) for item in items]
