"""The dashboard's one widget: a list that draws only the rows in view, and keeps its cursor on the same item."""

from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

from rich.cells import cell_len, set_cell_size
from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.binding import Binding, BindingType
from textual.geometry import Region, Size
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.widget import Widget

_VARIABLES = {"good": "success", "busy": "primary", "warn": "warning", "bad": "error", "aside": "accent"}
_VARIABLES |= {"quiet": "secondary"}
_GAP = "  "


class Cell(NamedTuple):
    """Text is never read as markup. A column is as wide as its widest cell, up to `most`; 0 takes what is left."""

    text: str | Callable[[], str]  # a function for an age, which changes by itself
    tone: str = ""
    most: int = 0


class Row(NamedTuple):
    key: str
    cells: tuple[Cell, ...]
    item: Any = None  # what the keys act on


class Pane(ScrollView, can_focus=True):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("down,j", "move(1)", show=False),
        Binding("up,k", "move(-1)", show=False),
        Binding("pagedown", "move(10)", show=False),
        Binding("pageup", "move(-10)", show=False),
        Binding("home", "move(-1000000)", show=False),
        Binding("end", "move(1000000)", show=False),
    ]

    def __init__(self, id: str, empty: str = "") -> None:
        super().__init__(id=id)
        self.empty = empty
        self.rows: list[Row] = []
        self.cursor = 0
        self._widths: list[int] = []
        self._ages: list[str] = []

    @property
    def item(self) -> Any:
        return self.rows[self.cursor].item if self.rows else None

    def show(self, title: str, rows: list[Row], newest_first: bool = False) -> None:
        """In a list that is `newest_first`, a cursor at the top stays there, so the newest stays in view."""
        before = self.cursor
        if self.rows and self.screen.focused is self and (self.cursor or not newest_first):
            key = self.rows[self.cursor].key
            self.cursor = next((index for index, row in enumerate(rows) if row.key == key), self.cursor)
        self.cursor = max(0, min(self.cursor, len(rows) - 1))
        self.rows = rows
        if self.border_title != title:
            self.border_title = title
        self._widths = [
            max(cell.most if callable(cell.text) else min(cell.most, cell_len(cell.text)) for cell in column)
            for column in zip(*(row.cells for row in rows), strict=True)
        ]
        self.virtual_size = Size(0, max(1, len(rows)))
        if self.cursor != before:
            self.action_move(0)
        self.refresh()

    def tick(self) -> None:
        """Redraw if an age in view has moved on."""
        in_view = self.rows[self.scroll_offset.y :][: self.size.height]
        ages = [cell.text() for row in in_view for cell in row.cells if callable(cell.text)]
        if ages != self._ages:
            self._ages = ages
            self.refresh()

    def action_move(self, step: int) -> None:
        self.cursor = max(0, min(self.cursor + step, len(self.rows) - 1))
        self.scroll_to_region(Region(0, self.cursor, 1, 1), animate=False, immediate=True)
        self.refresh()
        self.refresh_bindings()

    async def on_click(self, event: events.Click) -> None:
        if offset := event.get_content_offset(self):
            self.action_move(offset.y + self.scroll_offset.y - self.cursor)
            if event.chain == 2:
                await self.run_action("screen.open")

    def render_line(self, y: int) -> Strip:
        index, width, base = y + self.scroll_offset.y, self.scrollable_content_region.width, self.rich_style
        if index >= len(self.rows):
            text = f" {self.empty}" if index == 0 else ""
            return Strip([Segment(text, base + self._style("quiet"))]).adjust_cell_length(width, base)
        chosen = self.has_focus and index == self.cursor
        if chosen:
            base += Style(bgcolor=self.app.current_theme.panel)
        segments = [Segment("▌" if chosen else " ", base + self._style("busy"))]
        rest = max(0, width - sum(size + len(_GAP) for size in self._widths))
        for cell, size in zip(self.rows[index].cells, self._widths, strict=True):
            text = cell.text().rjust(size) if callable(cell.text) else cell.text
            segments.append(Segment(_fit(text, size if cell.most else rest) + _GAP, base + self._style(cell.tone)))
        return Strip(segments).adjust_cell_length(width, base)

    def _style(self, tone: str) -> Style:
        return Style(color=colour_of(self, tone), bold=tone == "name")


def colour_of(widget: Widget, tone: str) -> str:
    return str(getattr(widget.app.current_theme, _VARIABLES.get(tone, "foreground")))


def _fit(text: str, width: int) -> str:
    return set_cell_size(text, width) if cell_len(text) <= width or not width else set_cell_size(text, width - 1) + "…"
