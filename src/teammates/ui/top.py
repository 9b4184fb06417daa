"""This is `team top`, the dashboard. It sleeps on the team's bell, and runs commands as the human."""

import asyncio
import os
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from typing import ClassVar

from textual.app import App
from textual.binding import Binding, BindingType
from textual.screen import Screen
from textual.theme import Theme

from teammates.api.member import Member
from teammates.api.team import Team
from teammates.commands import parsing
from teammates.commands.context import Context, Output
from teammates.commands.run import run
from teammates.protocol import limits
from teammates.protocol.errors import TeamError, Usage
from teammates.protocol.names import HUMAN
from teammates.text.escaping import visible
from teammates.ui.board import Board
from teammates.ui.screens import Overview, View

_REST_SECONDS = 0.04  # at least, between refreshes, so that in a flood the lock and the CPU are left to the team
_LONGEST_SLEEP_SECONDS = 86_400
# The positions are primary, secondary, warning, error, success, accent, foreground, background, surface and panel.
_DARK = "#6cb2ff #8b96a8 #e6b450 #ff7b80 #62c987 #c39bff #dbe1ea #11151c #1a202b #253044"
_LIGHT = "#1862c6 #626d7e #956200 #c62b35 #177a3d #7d46c9 #1c2330 #ffffff #eef0f4 #dce8fa"


def top(ctx: Context, light: bool) -> Output:
    if ctx.json or not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise Usage("no_terminal", "`team top` needs a terminal. `team report` gives the same as text or JSON.")
    ctx.team.check_exists()
    os.chdir("/")  # it runs for days, and the folder that it was started in may be deleted meanwhile
    app = Top(ctx.team, light)
    app.run()
    return Output(None, "", app.return_code or 0)


class Top(App[None]):
    CSS_PATH = "top.tcss"
    ENABLE_COMMAND_PALETTE = False
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (150, "-wide")]  # noqa: RUF012 (Textual's own type)
    VERTICAL_BREAKPOINTS = [(0, "-short"), (32, "-tall")]  # noqa: RUF012
    BINDINGS: ClassVar[list[BindingType]] = [Binding("t", "flip", "Theme"), Binding("q,ctrl+c", "quit", "Quit")]

    def __init__(self, team: Team, light: bool = False) -> None:
        super().__init__()
        self.team = team
        self.news = team.listen()
        self.board = Board(team)
        self.problem = ""
        for name, colours in (("light", _LIGHT), ("dark", _DARK)):
            self.register_theme(Theme(name, *colours.split(), dark=name == "dark"))  # type: ignore[misc, arg-type]
        self.theme = "light" if light else "dark"

    def get_default_screen(self) -> Screen[None]:
        return Overview()

    def on_mount(self) -> None:
        self.run_worker(self._follow())

    def action_flip(self) -> None:
        self.theme = "dark" if self.theme == "light" else "light"
        self._paint()

    async def _follow(self) -> None:
        """Refresh when the bell rings or a timer is due. While requests are open, also check for a worker's death."""
        loop = asyncio.get_running_loop()
        rung = asyncio.Event()
        while True:
            start = time.monotonic()
            sleep_seconds = self._refresh(changed=rung.is_set() or bool(self.problem))
            await asyncio.sleep(max(_REST_SECONDS, 2 * (time.monotonic() - start)))
            rung.clear()
            loop.add_reader(self.news, rung.set)
            try:
                with suppress(TimeoutError):
                    await asyncio.wait_for(rung.wait(), min(sleep_seconds, _LONGEST_SLEEP_SECONDS))
            finally:
                loop.remove_reader(self.news)

    def _refresh(self, changed: bool) -> float:
        """Returns how long to sleep. What a timer or a lost seat changes rings the bell, and is shown next time."""
        if changed:
            self.news.drain()
        try:
            with self.team.transaction(1):  # with a stopped process holding the lock, say so rather than freeze
                pass
            if changed:
                self.board = Board(self.team)
                self.problem = ""
                self._paint()
            else:
                self.team.roster()  # reading the roster finds any worker that has died
            if self.board.open:
                return min(self.team.until_due(), limits.CRASH_CHECK_SECONDS)
            return self.team.until_due()
        except TeamError as error:
            self.problem = visible(error.message)
            self._paint()
            return limits.CRASH_CHECK_SECONDS

    def _paint(self) -> None:
        for screen in self.screen_stack:
            if isinstance(screen, View):
                screen.paint()

    def attempt(self, action: Callable[[], object]) -> bool:
        """Do something, and show what went wrong if it fails. Returns whether it worked."""
        try:
            action()
        except TeamError as error:
            self.notify(visible(error.message), severity="error", markup=False)
            return False
        return True

    def command(self, done: str, *words: str) -> bool:
        """Run a command as the human, and say `done` or what went wrong."""
        worked = self.attempt(lambda: self._run_as_human(list(words)))
        if worked:
            self.notify(done, markup=False, timeout=2)
        return worked

    def _run_as_human(self, words: list[str]) -> None:
        """The dashboard has the commands of `/team`, whose text never stands for standard input."""
        human = Member(HUMAN, self.team, join=False)
        human.folder = ""  # where the dashboard runs is not where any work is
        run(parsing.parse(words, "slash"), Context("slash", member=human))
