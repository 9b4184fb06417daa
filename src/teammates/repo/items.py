"""An item is one entry of a plan. This file says what it holds, and when two texts are the same item's."""

import re
import unicodedata
from typing import NamedTuple

from teammates.protocol.errors import Refused

BOX = r"\[[^\S\n]*+([xX✓✔]?)[^\S\n]*+\](?![(\[])"  # `[x](address)` is a link
MARKER = r"(?:[-*+]|\d{1,9}[.)])"

_WORD_FOR_ITEM = r"(?:(?:item|task|step)s?\s*+)?+"
_RANGE = r"#?(\d{1,9}+)(?:\s*+(?:[-–]|\.\.|to|through)\s*+#?(\d{1,9}+))?+"
_BETWEEN = r"(?:[\s,;&+]|and)*+"
_AFTER = re.compile(rf"\(\s*+after[\s:]*+(?:{_WORD_FOR_ITEM}{_RANGE}{_BETWEEN})++\.?\s*+\)", re.IGNORECASE)
_CODE_OR_COMMENT = re.compile(r"(?<!`)(`{1,3}+)[^`]++\1|<!--[^<>]*?-->")
_LINE_START = re.compile(rf"^[ \t]*+{MARKER}[ \t]++(?:{BOX})?", re.MULTILINE)


class Item(NamedTuple):
    place: int  # in its file, from 1
    where: str  # how a message points to it, such as `line 12`
    text: str  # with all that is nested in it, and without its marker and box
    is_ticked: bool = False
    after: tuple[range, ...] = ()  # the places of the items that it comes after
    heading: str = ""  # the words of the nearest heading above it
    sections: tuple[str, ...] = ()  # all the headings that it is under, each with the text that opens it

    @property
    def is_wanted(self) -> bool:
        return bool(self.text) and not self.is_ticked

    @property
    def needs(self) -> list[int]:
        return sorted({place for places in self.after for place in places})


class Backlog(NamedTuple):
    """What a plan's file says."""

    items: list[Item]
    opening: str = ""
    hints: tuple[str, ...] = ()  # on what its writer may have meant otherwise


def after_in(text: str, hash_means_place: bool = True) -> tuple[range, ...]:
    """The places that each `(after 2, 4-6)` in a text names."""
    found = []
    for clause in _AFTER.finditer(_CODE_OR_COMMENT.sub("", text)):
        if hash_means_place or "#" not in clause[0]:
            for first, last in re.findall(_RANGE, clause[0], re.IGNORECASE):
                low, high = sorted((int(first), int(last or first)))
                found.append(range(low, high + 1))
    return tuple(dict.fromkeys(found))


def wording(text: str) -> str:
    """An item's words, without what changes when a list is ticked, numbered or wrapped again."""
    plain = _LINE_START.sub("", _AFTER.sub("", text))
    return " ".join(unicodedata.normalize("NFC", plain).split())


def title(text: str) -> str:
    """The wording of an item's first line."""
    return wording(text.partition("\n")[0])


def broken(where: str, problem: str) -> Refused:
    return Refused("bad_plan", f"The plan, {where}: {problem}. Nothing was sent.")
