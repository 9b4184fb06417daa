"""This module lines up rows of text in columns, for a command's output."""

from collections.abc import Sequence

from rich.cells import cell_len

from teammates.text.tones import TonedText, lines


def columns(rows: Sequence[Sequence[str]]) -> str:
    """Each column is as wide on a terminal as its widest cell. Cells keep their tones."""
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    return lines(*(_padded(row, widths) for row in rows))


def _padded(row: Sequence[str], widths: list[int]) -> str:
    parts = []
    for cell, width in zip(row, widths, strict=True):
        parts += [cell, " " * (width - cell_len(cell) + 2)]
    return TonedText(*parts[:-1])
