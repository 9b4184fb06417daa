"""Whether two globs can name the same file."""

from fnmatch import fnmatchcase
from itertools import product

import pytest

from teammates.guard import globs
from teammates.protocol.errors import Refused

PATHS = [list(path) for size in range(1, 5) for path in product(["a", "b", "ab", "ba"], repeat=size)]
PARTS = ["a", "b", "ab", "*", "**", "a*", "*a", "?", "?b"]
PATTERNS = [list(pattern) for size in (1, 2) for pattern in product(PARTS, repeat=size)]


def matches(pattern, path):
    """A slow and plain way to match, against which the real one is checked. Both arguments are lists of parts."""
    if pattern[:1] == ["**"]:
        return any(matches(pattern[1:], path[skip:]) for skip in range(len(path) + 1))
    if not pattern or not path:
        return pattern == path
    return fnmatchcase(path[0], pattern[0]) and matches(pattern[1:], path[1:])


def test_globs_overlap_exactly_when_some_path_matches_both():
    matched = {"/".join(glob): {tuple(path) for path in PATHS if matches(glob, path)} for glob in PATTERNS}
    for one, other in product(matched, repeat=2):
        assert globs.Comparer().overlap(one, other) == bool(matched[one] & matched[other]), (one, other)


@pytest.mark.parametrize(
    ("one", "other", "overlap"),
    [("é.py", "É.py", True), ("ma?.py", "maß.py", True), ("é.py", "ü.py", False), ("docs/**", "src/é.py", False)],
)
def test_letters_beyond_ascii_are_compared_like_any_other(one, other, overlap):
    assert globs.Comparer().overlap(one, other) == overlap


def test_a_comparer_refuses_to_go_on_when_it_has_done_too_much():
    comparer = globs.Comparer()
    with pytest.raises(Refused, match="too long to compare"):
        for _ in range(1_000_000):
            comparer.overlap("**/a*b*c", "**/x*y*z")
