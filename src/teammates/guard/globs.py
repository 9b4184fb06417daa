"""These rules say whether two globs can name the same file, even one that does not exist yet.

Case and Unicode's forms make no difference, since on macOS they make none, and any machine of a team may be a Mac.
"""

import re
from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase
from unicodedata import normalize

from teammates.protocol import limits
from teammates.protocol.errors import Refused
from teammates.protocol.names import key_of

_ALTERNATIVES = (
    r"(\{[^{}]*,[^{}]*\}"  # {a,b}
    r"|(?<=[^/])\[[^\[\]/]{1,10}\]"  # [ab] after the start of a name
    r"|\[[^\[\]/]{1,10}\](?!/))"  # [ab] anywhere but at the end of a folder's name
)


def forms(glob: str) -> list[str]:
    """The globs without `{a,b}` and `[ab]` that together mean the same as this one.

    Brackets may also be part of a name. Around a whole folder's name, as in `app/[id]/page.tsx`, they are only that.
    """
    if len(re.findall(r"\*+|\?", glob)) > limits.GLOB_WILDCARDS:
        raise Refused("limit", f"{glob[:100]!r} has more than {limits.GLOB_WILDCARDS} wildcards. Claim a folder.")
    found = [""]
    for index, part in enumerate(re.split(_ALTERNATIVES, glob)):
        if index % 2 == 0:  # the plain text between two sets of alternatives
            choices = [part]
        elif part[0] == "{":
            choices = part[1:-1].split(",")
        else:
            choices = [part, *_letters_in(part)]
        found = [start + choice for start in found for choice in choices]
        if len(found) > limits.GLOB_FORMS:
            raise Refused("limit", f"{glob[:100]!r} has more than {limits.GLOB_FORMS} alternatives. Use * instead.")
    return list(dict.fromkeys(found))


def _letters_in(brackets: str) -> list[str]:
    """Those of ASCII that the brackets stand for, and any others that they name."""
    composed = normalize("NFC", brackets)
    letters = [*map(chr, range(32, 127)), *composed]
    return [letter for letter in dict.fromkeys(letters) if letter not in "/*?" and fnmatchcase(letter, composed)]


def ends(glob: str) -> tuple[str, str]:
    """The text before the first wildcard and after the last, as it is compared. Globs that overlap agree on both."""
    parts = re.split(r"/?\*\*/?|[*?]", key_of(glob))
    return parts[0], parts[-1]


def _lowered(text: str) -> str:
    """In lower case, with one letter for each."""
    return "".join(letter.lower()[0] for letter in text)


class Comparer:
    """Compares globs, and refuses to go on once that has cost more than one claim or check may."""

    def __init__(self) -> None:
        self._steps_left = limits.GLOB_STEPS

    def spend(self, steps: int) -> None:
        self._steps_left -= steps
        if self._steps_left < 0:
            raise Refused("limit", "These globs take too long to compare with the team's claims. Use simpler ones.")

    def overlap(self, one: str, other: str) -> bool:
        if self._paths_meet(key_of(one), key_of(other)):
            return True
        # Folding makes two letters of some, such as ß, for which one `?` must still stand.
        return not (one + other).isascii() and self._paths_meet(_lowered(one), _lowered(other))

    def _paths_meet(self, one: str, other: str) -> bool:
        return self._meet(one.split("/"), other.split("/"), "**", self._names_meet)

    def _names_meet(self, one: str, other: str) -> bool:
        return one == other or self._meet(one, other, "*", lambda left, right: left == right or "?" in (left, right))

    def _meet(self, one: Sequence[str], other: Sequence[str], star: str, same: Callable[[str, str], bool]) -> bool:
        """Whether some sequence matches both patterns, where `star` matches any run of items."""
        todo = [(0, 0)]  # pairs of how far each pattern has been matched
        seen = set(todo)
        while todo:
            self.spend(1)
            i, j = todo.pop()
            left = one[i] if i < len(one) else None
            right = other[j] if j < len(other) else None
            if left is None and right is None:
                return True
            steps = []
            if star in (left, right):  # the star ends, or takes the other side's item
                steps = [(min(i + 1, len(one)), j), (i, min(j + 1, len(other)))]
            elif left is not None and right is not None and same(left, right):
                steps = [(i + 1, j + 1)]
            todo += [step for step in steps if step not in seen]
            seen.update(steps)
        return False
