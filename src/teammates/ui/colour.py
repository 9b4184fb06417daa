"""This module gives the tones of a command's text their colours on a terminal."""

from teammates.text.tones import Cell, Tone, TonedText

_ANSI_CODES: dict[Tone, int] = {
    "strong": 1,
    "quiet": 2,
    "faint": 2,
    "bad": 31,
    "good": 32,
    "warn": 33,
    "aside": 35,
    "busy": 36,
}


def paint(text: str) -> str:
    """Only cells are coloured, so nothing that a teammate writes can pass for a state, an id or a next step."""
    if isinstance(text, TonedText):
        return "".join(map(paint, text.parts))
    if isinstance(text, Cell) and text.tone in _ANSI_CODES:
        return f"\x1b[{_ANSI_CODES[text.tone]}m{text}\x1b[0m"
    return text
