"""Our sentences are worded with whole ids. This module shortens them just before a person or a model reads them."""

import re
from collections.abc import Callable

from teammates.text.tones import Cell, TonedText

_WHOLE_ID = re.compile(r"(?<![\w/-])[0-9a-f]{16}(?![\w/-]|\.\w)")  # but none in a path or the name of a branch


class Verbatim(str):
    """Someone else's text, such as a body or a patch. As a part of a `TonedText`, it is left as it is."""


def verbatim_but_for(text: str, tasks: list[str]) -> str:
    """Someone else's text, in which we have put a heading over the result of each of these tasks."""
    if not tasks:
        return Verbatim(text)
    pieces = re.split(f"(Result of (?:{'|'.join(map(re.escape, tasks))}), from )", text)
    return TonedText(*[piece if index % 2 else Verbatim(piece) for index, piece in enumerate(pieces)])


def has_ids(text: str) -> bool:
    return _WHOLE_ID.search(text) is not None


def shortened(text: str, short: Callable[[str], str]) -> str:
    """The text with each id in its `short` form. It keeps its tones."""
    if len(text) < 16 or isinstance(text, Verbatim):
        return text
    if isinstance(text, TonedText):
        return TonedText(*[shortened(part, short) for part in text.parts])
    replaced = _WHOLE_ID.sub(lambda found: short(found[0]), text)
    return Cell(replaced, text.tone) if isinstance(text, Cell) else replaced
