"""This module splits a Markdown file into the keys of its front matter and its body.

Harnesses accept front matter that YAML does not, such as a description with colons and no quotes, so this does too.
"""

import re
from collections.abc import Iterator

import yaml

from teammates.commands.yaml_file import Loader
from teammates.protocol.errors import Refused

_PARTS = re.compile(r"\s*---[ \t]*\n(.*?)^(?:---|\.\.\.)[ \t]*$(.*)", re.DOTALL | re.MULTILINE)
_KEY = re.compile(r"""^["']?(\w[\w-]*)["']?[^\S\n]*:""", re.MULTILINE)
_INDENTED_LIMIT = re.compile(r"^[^\S\n]+(\w*tools|permission\w*|hooks):", re.MULTILINE | re.IGNORECASE)
_TEXT = "tag:yaml.org,2002:str"

Entry = tuple[str, yaml.Node]


def split(text: str) -> tuple[list[Entry], str]:
    parts = _PARTS.match(text)
    if parts is None:
        raise Refused("bad_value", "it must begin with front matter: `key: value` lines between two lines of `---`")
    head, body = parts.groups()
    return _strict(head) or list(_one_by_one(head)), body.strip()


def _strict(text: str) -> list[Entry]:
    """Empty unless the text is a mapping in YAML."""
    try:
        top = yaml.compose(text, Loader)
    except (yaml.YAMLError, RecursionError):
        return []
    return [(str(key.value), value) for key, value in top.value] if isinstance(top, yaml.MappingNode) else []


def _one_by_one(head: str) -> Iterator[Entry]:
    """A key begins a line. Its value is YAML if it can be, and else is the text as it stands."""
    before, *pieces = _KEY.split(head)
    _check_no_limit_in(before)
    for key, value in zip(pieces[::2], pieces[1::2], strict=True):
        entries = _strict(f"{key}: {value}")
        if not entries:
            _check_no_limit_in(value)
        yield from entries or [(key, yaml.ScalarNode(_TEXT, value))]


def _check_no_limit_in(text: str) -> None:
    """It would be taken for prose, and so be lost."""
    if found := _INDENTED_LIMIT.search(text):
        raise Refused("bad_value", f"{found[1]} must stand at the start of its line")
