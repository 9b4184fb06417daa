"""A tone says what a colour means. This module decides which tone a word has, and keeps tones as text is joined."""

from collections.abc import Iterable
from typing import Literal, Self

from teammates.protocol.kinds import WORK
from teammates.text.escaping import line

Tone = Literal["plain", "strong", "good", "busy", "warn", "bad", "aside", "quiet", "faint"]

# The states of receipts, the statuses of members, the log's other events, and the kinds of need.
_WORDS: dict[Tone, tuple[str, ...]] = {
    "good": ("answered", "resolved", "landed", "idle", "join", "online"),
    "busy": ("delivered", "seen", "checking", "in_review", "proposed", "working", "send", "reply"),
    "warn": ("queued", "sent", "held", "blocked", "waiting", "remind", "halt", "notice", "late", "paused", "changes"),
    "bad": (
        *("failed", "rejected", "dead", "timed_out", "unanswered", "unreachable", "error"),
        *("stuck", "halted", "fault"),
    ),
    "aside": ("asks", "review", "unchanged", "permission", "urgent"),
}
_KINDS: dict[Tone, tuple[str, ...]] = {
    "good": ("answer", "approve"),
    "busy": WORK,
    "warn": ("clarify", "notice", "changes"),
    "bad": ("reject", "fail"),
    "aside": ("decision",),
}
_TONE_OF_WORD = {word: tone for tone, words in _WORDS.items() for word in words}
_TONE_OF_KIND = {kind: tone for tone, kinds in _KINDS.items() for kind in kinds}


def tone_of(word: str) -> Tone:
    """The tone of a state, a status, an event or a kind of need."""
    return _TONE_OF_WORD.get(word, "quiet")


def tone_of_kind(kind: str) -> Tone:
    """The tone of a kind of message."""
    return _TONE_OF_KIND.get(kind, "quiet")


# Text that has tones. Both classes are strings, so code that has no use for tones need not know of them.


class Cell(str):
    """A piece of text in one tone."""

    tone: Tone

    def __new__(cls, text: str, tone: Tone = "plain") -> Self:
        cell = str.__new__(cls, text)
        cell.tone = tone
        return cell


class TonedText(str):
    """Text that remembers its parts, so that the cells among them keep their tones. An f-string would lose them."""

    parts: tuple[str, ...]

    def __new__(cls, *parts: str) -> Self:
        text = str.__new__(cls, "".join(parts))
        text.parts = parts
        return text


def joined(separator: str, parts: Iterable[str | None]) -> TonedText:
    """Like `str.join`, but it keeps the tones and leaves out the empty parts."""
    kept: list[str] = []
    for part in parts:
        if part:
            kept += (separator, part)
    return TonedText(*kept[1:])


def lines(*parts: str | None) -> TonedText:
    """The parts that are not empty, each on a line of its own."""
    return joined("\n", parts)


def one_line(text: str, most: int) -> str:
    """Like `escaping.line`, but it keeps the tones, and any mark that the text is someone else's."""
    if len(text) <= most and text.isprintable():
        return text
    if isinstance(text, Cell):
        return Cell(line(text, most), text.tone)
    if not isinstance(text, TonedText):
        return type(text)(line(text, most))
    kept = []
    for part in text.parts:
        kept.append(one_line(part, most))
        most -= len(part)
        if most < 0:
            break
    return TonedText(*kept)


def word_cell(word: str) -> Cell:
    """A state, a status, an event or a kind of need, in its tone."""
    return Cell(word, tone_of(word))


def id_cell(id: str) -> Cell:
    return Cell(id, "aside")
