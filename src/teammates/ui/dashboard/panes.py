"""A pane is a list in `team top`. It draws only the rows in view, and keeps its cursor on the same row.

If that row goes, the cursor is lost, and chooses nothing until the person has moved it or acted. So a key that was
meant for one row never acts on another.
"""

import time
from collections.abc import Callable
from functools import cache
from itertools import chain
from typing import ClassVar, NamedTuple

from rich.cells import cell_len, set_cell_size
from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.binding import Binding, BindingType
from textual.geometry import Region, Size
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.widget import Widget

from teammates.protocol.times import span
from teammates.text.tones import Cell, Tone
from teammates.ui.dashboard.choices import Choice

REST = None  # The width of the column that takes what the others leave.
_GAP = "  "
_EMPTY_SECONDS = 5  # Once a pane has been empty for so long, no key is meant for a row that it had.
_THEME_COLOURS: dict[Tone, str] = {
    "plain": "foreground",
    "strong": "foreground",
    "good": "success",
    "busy": "primary",
    "warn": "warning",
    "bad": "error",
    "aside": "accent",
    "quiet": "secondary",
    "faint": "secondary",
}


class Age(NamedTuple):
    """A length of time in a row. With no `until` it grows by itself."""

    since: float
    until: float | None = None

    def text(self, now: float) -> str:
        """A growing age drops its seconds after a minute, so that a quiet team's screen is seldom redrawn."""
        if self.until:
            return span(self.until - self.since)
        seconds = now - self.since
        return span(seconds if seconds < 60 else seconds // 60 * 60)


class Row(NamedTuple):
    key: str  # The cursor follows this when rows move.
    cells: tuple[Cell | Age, ...]
    choice: Choice | None = None
    is_sequel: bool = False  # It goes on from the row above. Its cells run together, and the cursor passes over it.


class Table(NamedTuple):
    """Each column is as wide as its widest cell, up to its entry in `widths`. Text is never read as markup."""

    widths: tuple[int | None, ...]
    rows: list[Row]


class Pane(ScrollView, can_focus=True):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("down,j", "move(1)", show=False, priority=True),
        Binding("up,k", "move(-1)", show=False, priority=True),
        Binding("pagedown", "move(10)", show=False, priority=True),
        Binding("pageup", "move(-10)", show=False, priority=True),
        Binding("home", "move(-1000000)", show=False, priority=True),
        Binding("end", "move(1000000)", show=False, priority=True),
    ]

    def __init__(self, id: str, clock: Callable[[], float], empty: str = "") -> None:
        """`empty` is what it says while it has no rows."""
        super().__init__(id=id)
        self._now = clock
        self._empty = empty
        self._rows: list[Row] = []
        self._cursor = 0
        self._had_focus = (
            False  # Whether it was the last to have the focus, which no pane has while the terminal lacks it.
        )
        self.is_lost = False
        self._emptied_at = 0.0
        self._widths: list[int | None] = []
        self._appearance: object = None  # The theme, the cells and their tones, as they were last drawn.
        self._ages: list[str] = []

    @property
    def choice(self) -> Choice | None:
        """What the cursor is on."""
        return self._rows[self._cursor].choice if self._rows and not self.is_lost else None

    def show(self, title: str, table: Table) -> None:
        if self.border_title != title:
            self.border_title = title
        before = (self._cursor, self.is_lost, bool(self._rows))
        self._follow_cursor(table.rows)
        self._rows = table.rows
        self._redraw_if_changed(table)
        if (self._cursor, self.is_lost, bool(self._rows)) != before:
            self._show_cursor()

    def _follow_cursor(self, rows: list[Row]) -> None:
        """A lost cursor waits at the next of the rows that the person has seen. In another pane it stays in place."""
        if self.screen.focused:
            self._had_focus = self.screen.focused is self
        if self._rows and not rows:
            self._emptied_at = time.monotonic()
        is_long_empty = not self._rows and time.monotonic() - self._emptied_at > _EMPTY_SECONDS
        if is_long_empty or not self._had_focus:
            self.is_lost = False
        if self._rows and self._had_focus:
            places = {row.key: index for index, row in enumerate(rows) if not row.is_sequel}
            self.is_lost |= self._rows[self._cursor].key not in places
            nearest_first = chain(self._rows[self._cursor :], reversed(self._rows[: self._cursor]))
            self._cursor = next((places[row.key] for row in nearest_first if row.key in places), 0)
            return
        cursor = max(0, min(self._cursor, len(rows) - 1))
        self._cursor = cursor - 1 if rows and rows[cursor].is_sequel else cursor

    def on_focus(self) -> None:
        self._had_focus = True

    def regain_cursor(self) -> None:
        """Let a lost cursor choose the row at which it waits."""
        if self.is_lost:
            self.is_lost = False
            self._show_cursor()

    def _redraw_if_changed(self, table: Table) -> None:
        """Drawing costs more than reading the team does, and most changes leave most panes as they were."""
        cells = [row.cells for row in table.rows]
        tones = [cell.tone for row in cells for cell in row if isinstance(cell, Cell)]
        appearance = (self.app.theme, cells, tones)
        if appearance == self._appearance:
            return
        self._appearance = appearance
        columns = zip(*(row.cells for row in table.rows if not row.is_sequel), strict=True)
        self._widths = [_width_of(column, most) for most, column in zip(table.widths, columns, strict=False)]
        self.virtual_size = Size(0, max(1, len(cells)))
        self.refresh()

    def tick(self) -> None:
        """Redraw if an age in view has moved on."""
        now = self._now()
        in_view = self._rows[self.scroll_offset.y :][: self.size.height]
        ages = [cell.text(now) for row in in_view for cell in row.cells if isinstance(cell, Age)]
        if ages != self._ages:
            self._ages = ages
            self.refresh()

    def action_move(self, step: int) -> None:
        """An arrow takes a lost cursor to the row at which it waits."""
        self._move_by(0 if self.is_lost and abs(step) == 1 else step)

    def _move_by(self, step: int) -> None:
        cursor = max(0, min(self._cursor + step, len(self._rows) - 1))
        if self._is_sequel(cursor):
            cursor += 1 if step == 1 and cursor + 1 < len(self._rows) else -1
        self._cursor = cursor
        self.is_lost = False
        self._show_cursor()

    def _show_cursor(self) -> None:
        height = 2 if self._is_sequel(self._cursor + 1) else 1
        self.scroll_to_region(Region(0, self._cursor, 1, height), animate=False, immediate=True)
        subtitle = "The chosen row has gone. ↓ chooses another" if self.is_lost and self._rows else None
        if self.border_subtitle != subtitle:
            self.border_subtitle = subtitle
        self.refresh()
        self.refresh_bindings()

    def _is_sequel(self, index: int) -> bool:
        return index < len(self._rows) and self._rows[index].is_sequel

    async def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        if offset:
            index = offset.y + self.scroll_offset.y
            self._move_by((index - 1 if self._is_sequel(index) else index) - self._cursor)
            if event.chain == 2:
                await self.run_action("screen.open")

    def render_line(self, y: int) -> Strip:
        index = y + self.scroll_offset.y
        width = self.scrollable_content_region.width
        base = self.rich_style
        if index >= len(self._rows):
            text = f" {self._empty}" if index == 0 else ""
            return Strip([Segment(text, base + self._style("quiet"))]).adjust_cell_length(width, base)
        row = self._rows[index]
        has_cursor = self.has_focus and self._cursor == (index - 1 if row.is_sequel else index)
        mark = "›" if has_cursor and not row.is_sequel else " "
        if has_cursor and not self.is_lost:
            mark = "▌"
            base += Style(bgcolor=self.app.current_theme.panel)
        segments = [Segment(mark, base + self._style("busy"))]
        if row.is_sequel:
            segments += self._run_together(row, width - 1, base)
            return Strip(segments).adjust_cell_length(width, base)
        rest = max(0, width - sum((size or 0) + len(_GAP) for size in self._widths))
        for cell, size in zip(row.cells, self._widths, strict=True):
            if size is None:
                size = rest
            if isinstance(cell, Age):
                cell = Cell(cell.text(self._now()).rjust(size), "faint")
            segments.append(Segment(_fit(cell, size) + _GAP, base + self._style(cell.tone)))
        return Strip(segments).adjust_cell_length(width, base)

    def _run_together(self, row: Row, width: int, base: Style) -> list[Segment]:
        segments = []
        for cell in row.cells:
            assert isinstance(cell, Cell)
            text = _fit(cell, min(width, cell_len(cell)))
            segments.append(Segment(text, base + self._style(cell.tone)))
            width -= cell_len(text)
        return segments

    def _style(self, tone: Tone) -> Style:
        return _style_of(colour_of(self, tone), bold=tone == "strong")


def colour_of(widget: Widget, tone: Tone) -> str:
    """The colour that a tone has in the present theme."""
    return str(getattr(widget.app.current_theme, _THEME_COLOURS[tone]))


@cache
def _style_of(colour: str, bold: bool) -> Style:
    return Style(color=colour, bold=bold)


def _width_of(column: tuple[Cell | Age, ...], most: int | None) -> int | None:
    if most is None:
        return REST
    return min(most, max(most if isinstance(cell, Age) else cell_len(cell) for cell in column))


def _fit(text: str, width: int) -> str:
    if cell_len(text) <= width or not width:
        return set_cell_size(text, width)
    return set_cell_size(text, width - 1) + "…"
