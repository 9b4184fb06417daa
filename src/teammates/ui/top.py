"""This is `team top`. It sleeps on the team's bell, and redraws its screens when the team changes."""

import asyncio
import math
import os
import sys
import time
from contextlib import suppress
from typing import ClassVar

from textual.app import App
from textual.binding import Binding, BindingType
from textual.screen import Screen
from textual.theme import Theme

from teammates.api.team import Team
from teammates.commands.context import Context, Output
from teammates.protocol import limits
from teammates.protocol.errors import TeamError, Usage
from teammates.system import bells
from teammates.text.escaping import visible
from teammates.ui.dashboard import keys
from teammates.ui.dashboard.acting import TeamScreen
from teammates.ui.dashboard.overview import Overview
from teammates.ui.dashboard.readers import Help
from teammates.ui.dashboard.shared import Dashboard

_REST_SECONDS = 0.04  # The least time between refreshes, so that in a flood the lock and the CPU are left to the team.
_GLIMPSE_SECONDS = 1.0  # The least time between refreshes for what members are doing, however many are busy.
_DARK = Theme(
    "dark",
    primary="#6cb2ff",
    secondary="#8b96a8",
    warning="#e6b450",
    error="#ff7b80",
    success="#62c987",
    accent="#c39bff",
    foreground="#dbe1ea",
    background="#11151c",
    surface="#1a202b",
    panel="#253044",
)
_LIGHT = Theme(
    "light",
    primary="#1862c6",
    secondary="#626d7e",
    warning="#956200",
    error="#c62b35",
    success="#177a3d",
    accent="#7d46c9",
    foreground="#1c2330",
    background="#ffffff",
    surface="#eef0f4",
    panel="#dce8fa",
    dark=False,
)


def top(ctx: Context, light: bool) -> Output:
    if ctx.json or not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise Usage("no_terminal", "`team top` needs a terminal. `team report` gives the same as text or JSON.")
    ctx.team.check_exists()
    os.chdir("/")  # It runs for days, and the folder that it was started in may be deleted meanwhile.
    app = Top(ctx.team, light)
    app.run()
    return Output(None, "", app.return_code or 0)


class Top(App[None]):
    CSS_PATH = "top.tcss"
    ENABLE_COMMAND_PALETTE = False
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (110, "-medium"), (150, "-wide")]  # noqa: RUF012 (Textual's own type)
    VERTICAL_BREAKPOINTS = [(0, "-short"), (32, "-tall")]  # noqa: RUF012
    BINDINGS: ClassVar[list[BindingType]] = [*keys.bindings(keys.EVERYWHERE), Binding("ctrl+c", "quit", show=False)]

    def __init__(self, team: Team, light: bool = False) -> None:
        super().__init__()
        self.team = team
        self._team_bell = team.listen()
        self._glimpse_bell = team.listen(glimpses=True)
        self.dashboard = Dashboard(team, self, self._paint, self._after_command)
        self.register_theme(_LIGHT)
        self.register_theme(_DARK)
        self.theme = "light" if light else "dark"

    def get_default_screen(self) -> Screen[None]:
        return Overview(self.dashboard)

    def on_mount(self) -> None:
        self.run_worker(self._follow())
        self.run_worker(self._follow_glimpses())

    def action_switch_theme(self) -> None:
        self.theme = "dark" if self.theme == "light" else "light"
        self._paint()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """In a dialog, the keys that apply everywhere else are text."""
        return not (self.screen.is_modal and action in (key.action for key in keys.EVERYWHERE))

    def action_help(self) -> None:
        if isinstance(self.screen, Help):
            self.pop_screen()
        else:
            self.push_screen(Help())

    async def _follow(self) -> None:
        """Refresh whenever the bell rings or it is time to."""
        was_rung = False
        while True:
            start = time.monotonic()
            sleep_seconds = self._refresh(changed=was_rung or bool(self.dashboard.problem))
            await asyncio.sleep(max(_REST_SECONDS, 2 * (time.monotonic() - start)))
            was_rung = await self._team_bell.sleep_in_event_loop(sleep_seconds)

    async def _follow_glimpses(self) -> None:
        """Every refresh drains this bell, so it is still rung only if nothing but a glimpse has changed since."""
        while True:
            await self._glimpse_bell.sleep_in_event_loop(math.inf)
            await asyncio.sleep(_GLIMPSE_SECONDS / 4)
            if self._glimpse_bell.is_rung():
                self._glimpse_bell.drain()
                bells.ring(self.team.root, self._team_bell.name)
                await asyncio.sleep(_GLIMPSE_SECONDS * 3 / 4)

    def _refresh(self, changed: bool) -> float:
        """Returns how long to sleep. What a timer or a lost seat changes rings the bell, and is shown next time."""
        if changed:
            self._team_bell.drain()
            self._glimpse_bell.drain()
        try:
            self.dashboard.check_lock()
            if changed:
                self.dashboard.reload()
                self._paint()
            else:
                self.team.roster()  # Reading the roster finds any worker that has died.
            if self.dashboard.board.open_tasks:  # A worker's death rings no bell, so it has to be checked for.
                return min(self.team.until_due(), limits.CRASH_CHECK_SECONDS)
            return self.team.until_due()
        except TeamError as error:
            self.dashboard.problem = visible(error.message)
            self._paint()
            return limits.CRASH_CHECK_SECONDS

    def _after_command(self) -> None:
        """The bell is left rung, so that `_follow` learns of any timer that the command has set."""
        with suppress(TeamError):  # `_follow` shows it
            self.dashboard.reload()
        self._paint()
        for screen in self._team_screens():
            screen.step_on()

    def _paint(self) -> None:
        for screen in self._team_screens():
            screen.paint()

    def _team_screens(self) -> list[TeamScreen]:
        return [screen for screen in self.screen_stack if isinstance(screen, TeamScreen) and screen.is_mounted]
