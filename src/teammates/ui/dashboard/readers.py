"""These screens show a long text: a diff, a check's log, a worker's log, and the list of keys."""

import json
from collections import deque
from collections.abc import Awaitable, Callable
from datetime import datetime
from typing import ClassVar

from rich.table import Table
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Container, VerticalScroll
from textual.content import Content
from textual.screen import Screen
from textual.widgets import Static

from teammates.protocol.errors import TeamError
from teammates.text.escaping import line, visible
from teammates.text.tones import Tone
from teammates.ui.dashboard import keys
from teammates.ui.dashboard.footer import Footer
from teammates.ui.dashboard.panes import colour_of
from teammates.ui.dashboard.processes import Processes

Action = Callable[[], Awaitable[None]]
_CHARS = 100_000
_LOG_LINES = 500
_LOG_LINE_CHARS = 2_000
_GATHER_SECONDS = 0.2  # A log's lines come in bursts, of which only the end need be drawn.
_TONE_OF_DIFF_LINE: dict[str, Tone] = {"+": "good", "-": "bad", "@": "busy"}


class Reader(Screen[None]):
    BINDINGS: ClassVar[list[BindingType]] = keys.bindings([keys.BACK])

    def action_back(self) -> None:
        self.dismiss()


class _Printed(Reader):
    """What a command prints."""

    def __init__(self, processes: Processes, heading: str, *words: str) -> None:
        super().__init__()
        self._processes = processes
        self._words = words
        self._text = Static("Reading…")
        self.page = VerticalScroll(self._text, id="text")
        self.page.border_title = Content(heading)

    def compose(self) -> ComposeResult:
        yield self.page
        yield Footer()

    def on_mount(self) -> None:
        self.run_worker(self._read())

    async def _read(self) -> None:
        try:
            self._text.update(self.drawn(visible(await self._processes.output_of(*self._words))))
        except TeamError as error:
            self._text.update(Text(visible(error.message), colour_of(self, "bad")))

    def drawn(self, printed: str) -> Text:
        raise NotImplementedError

    def left_out(self) -> Text:
        return Text(f"… `team {' '.join(self._words)}` has the rest.\n", colour_of(self, "warn"))


class Diff(_Printed):
    def __init__(self, processes: Processes, id: str) -> None:
        super().__init__(processes, "What it has changed", "diff", id)

    def drawn(self, printed: str) -> Text:
        text = Text()
        for row in printed[:_CHARS].split("\n"):
            if row.startswith("diff --git "):
                text.append(f"\n{row}\n", f"bold {colour_of(self, 'aside')}")
            else:
                text.append(f"{row}\n", colour_of(self, _TONE_OF_DIFF_LINE.get(row[:1], "plain")))
        return text + self.left_out() if len(printed) > _CHARS else text


class DiffToJudge(Diff):
    """The verdict can be given where the change is read."""

    BINDINGS: ClassVar[list[BindingType]] = keys.bindings(keys.VERDICTS)

    def __init__(self, processes: Processes, id: str, approve: Action, send_back: Action) -> None:
        super().__init__(processes, id)
        self._approve = approve
        self._send_back = send_back

    async def action_approve(self) -> None:
        self.dismiss()
        await self._approve()

    async def action_send_back(self) -> None:
        self.dismiss()
        await self._send_back()


class CheckLog(_Printed):
    def __init__(self, processes: Processes, id: str) -> None:
        super().__init__(processes, "What its last check printed", "diff", id, "--log")

    def drawn(self, printed: str) -> Text:
        """A check says at its end how it went."""
        if printed.count("\n") >= self.page.size.height:
            self.page.anchor()
        return Text.assemble(self.left_out() if len(printed) > _CHARS else "", printed[-_CHARS:])


class WorkerLog(Reader):
    """The end of `team logs --follow`."""

    def __init__(self, processes: Processes, name: str) -> None:
        super().__init__()
        self._processes = processes
        self._name_of_member = name
        from textual.widgets import RichLog  # slow to import

        self._page = RichLog(max_lines=4 * _LOG_LINES, min_width=20, wrap=True, id="text")
        self._page.border_title = Content(f"The log of {line(name)}, which is headless")
        self._entries: deque[bytes] = deque(maxlen=_LOG_LINES)
        self._undrawn: deque[bytes] = deque(maxlen=_LOG_LINES)

    def compose(self) -> ComposeResult:
        yield self._page
        yield Footer()

    def on_mount(self) -> None:
        self.run_worker(self._follow())

    async def _follow(self) -> None:
        try:
            async with self._processes.following("logs", "--follow", "--json", "--", self._name_of_member) as output:
                async for entry in output:
                    if not self._undrawn:
                        self.set_timer(_GATHER_SECONDS, self._draw)
                    self._entries.append(entry)
                    self._undrawn.append(entry)
        except TeamError as error:
            self._page.write(Text(visible(error.message), colour_of(self, "bad")))

    def on_resize(self) -> None:
        """Its lines were wrapped for the old width."""
        if self._entries:
            self._page.clear()
            self._undrawn = self._entries.copy()
            self.set_timer(_GATHER_SECONDS, self._draw)

    def _draw(self) -> None:
        """Whoever has scrolled back is left there."""
        if not self._undrawn:
            return
        rows = Table.grid("time", "text", padding=(0, 2))
        rows.columns[0].no_wrap = True
        rows.columns[1].overflow = "fold"
        while self._undrawn:
            rows.add_row(*self._cells_of(self._undrawn.popleft()))
        self._page.write(rows, scroll_end=self._page.is_vertical_scroll_end)

    def _cells_of(self, printed: bytes) -> tuple[Text, Text]:
        try:
            entry = json.loads(printed)
        except ValueError:  # such as a warning of Python's
            entry = {"text": printed.decode(errors="replace").rstrip(), "output": True}
        when = f"{datetime.fromisoformat(entry['at']).astimezone():%H:%M:%S}" if entry.get("at") else " " * 8
        text = line(entry["error"]["message"] if "error" in entry else entry["text"], _LOG_LINE_CHARS)
        tone: Tone = "plain" if entry.get("output") else "busy"
        return Text(when, colour_of(self, "quiet")), Text(text, colour_of(self, tone))


class Help(Reader):
    def compose(self) -> ComposeResult:
        sections = [Static(_listed(title, section)) for title, section in keys.SECTIONS.items()]
        columns = Container(Container(*sections[:2]), Container(*sections[2:]), id="keys")
        page = VerticalScroll(columns, id="text")
        page.border_title = "Keys"
        yield page
        yield Footer()


def _listed(title: str, section: tuple[keys.Key, ...]) -> Content:
    width = max(len(key.shown) for key in section)
    rows = [Content.assemble((key.shown.ljust(width), "bold $accent"), f"  {key.help}\n") for key in section]
    return Content.assemble((f"{title}\n", "bold"), *rows)
