"""Our sentences are worded with whole ids. This module shortens them just before a person or a model reads them."""

import re
from collections.abc import Callable

from teammates.text.tones import Cell, TonedText

# But none in a path or the name of a branch. A search is quicker if the pattern starts with the id's first digit.
_WHOLE_ID = re.compile(r"[0-9a-f](?<![\w/-].)[0-9a-f]{15}(?![\w/-]|\.\w)")
_QUOTATION = re.compile(r'"[^"]*"')


class Verbatim(str):
    """Someone else's text, such as a body or a patch. As a part of a `TonedText`, it is left as it is."""


def verbatim_but_for(text: str, tasks: list[str]) -> str:
    """Someone else's text, in which we have put a heading over the result of each of these tasks."""
    if not tasks:
        return Verbatim(text)
    pieces = re.split(f"(Result of (?:{'|'.join(map(re.escape, tasks))}), from )", text)
    return TonedText(*[piece if index % 2 else Verbatim(piece) for index, piece in enumerate(pieces)])


def verbatim_where_quoted(text: str, body: str) -> str:
    """A text that shows the guard's `body`. Its own words are its first line, less what that has in quotation marks."""
    first_line, _, rest = body.partition("\n")
    quoted_ids = set(_WHOLE_ID.findall(" ".join([*_QUOTATION.findall(first_line), rest])))
    if not quoted_ids:
        return text
    pieces = re.split(f"({_WHOLE_ID.pattern})", text)
    return TonedText(*[Verbatim(piece) if piece in quoted_ids else piece for piece in pieces])


def has_ids(text: str) -> bool:
    return _WHOLE_ID.search(text) is not None


def shortened(text: str, short: Callable[[str], str]) -> str:
    """The text with each id in its `short` form. It keeps its tones."""
    if isinstance(text, TonedText):
        return TonedText(*_shortened_pieces(text, short))
    if isinstance(text, Verbatim) or not has_ids(text):
        return text
    replaced = _WHOLE_ID.sub(lambda found: short(found[0]), text)
    return Cell(replaced, text.tone) if isinstance(text, Cell) else replaced


def _shortened_pieces(text: TonedText, short: Callable[[str], str]) -> list[str]:
    pieces = []
    for part in text.parts:
        if len(part) < 16:
            pieces.append(part)
        elif isinstance(part, TonedText):
            pieces += _shortened_pieces(part, short)
        else:
            pieces.append(shortened(part, short))
    return pieces
