"""The screens of `team top` share one `Dashboard`, which has the team as last read and acts on it as the human."""

from collections.abc import Callable

from textual.app import App

from teammates.api.member import Member
from teammates.api.team import Team
from teammates.commands import parsing
from teammates.commands.context import Context, Output
from teammates.commands.run import run
from teammates.protocol.errors import TeamError
from teammates.protocol.names import HUMAN
from teammates.text.escaping import visible
from teammates.ui.dashboard.board import Board


class Dashboard:
    def __init__(self, team: Team, app: App[None]) -> None:
        self.team = team
        self.board = Board(team)
        self.problem = ""  # Why the team could not be read the last time, if it could not.
        self._app = app

    def reload(self) -> None:
        self.board = Board(self.team)
        self.problem = ""

    def attempt(self, action: Callable[[], object]) -> bool:
        """Do something, and show what went wrong if it fails. Returns whether it worked."""
        try:
            action()
        except TeamError as error:
            self._app.notify(visible(error.message), severity="error", markup=False)
            return False
        return True

    def command(self, done: str, *words: str) -> bool:
        """Run a command as the human, and say `done` or what went wrong. Returns whether it worked."""
        worked = self.attempt(lambda: self.output_of(*words))
        if worked:
            self._app.notify(done, markup=False, timeout=2)
        return worked

    def output_of(self, *words: str) -> Output:
        """The dashboard has the commands of `/team`, whose text never stands for standard input."""
        human = Member(HUMAN, self.team, join=False)
        human.folder = ""  # The folder that the dashboard runs in is not where any work is.
        return run(parsing.parse(list(words), "slash"), Context("slash", member=human, typed=True))
