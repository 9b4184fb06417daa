"""The screens of `team top` share one `Dashboard`, which has the team as last read and acts on it as the human."""

from collections.abc import Callable

from textual.app import App

from teammates.api.member import Member
from teammates.api.team import Team
from teammates.commands import parsing
from teammates.commands.context import Context, Handler
from teammates.commands.run import run
from teammates.commands.spec import Command
from teammates.protocol.errors import TeamError
from teammates.protocol.messages import Message
from teammates.protocol.names import HUMAN
from teammates.text.escaping import line, visible
from teammates.ui.dashboard.board import Board
from teammates.ui.dashboard.processes import Processes


class Dashboard:
    def __init__(
        self, team: Team, app: App[None], repaint: Callable[[], object], after_command: Callable[[], object]
    ) -> None:
        self.team = team
        self.processes = Processes(team)
        self.board = Board(team)
        self.problem = ""  # Why the team could not be read the last time, if it could not.
        self.under_way: dict[str, str] = {}  # For each member that a slow command is about, such as `stopping`.
        self._app = app
        self._repaint = repaint
        self._after_command = after_command

    def reload(self) -> None:
        self.board = Board(self.team)
        self.problem = ""

    def check_lock(self) -> None:
        """If a stopped process has the team's lock, say so rather than freeze."""
        with self.team.transaction(1):
            pass

    def command(self, done: str, *words: str) -> None:
        """Run a quick command as the human, and say `done`. These are `/team`'s, so `-` is text like any other."""
        self.check_lock()
        human = Member(HUMAN, self.team, join=False, hints=True)
        human.folder = ""  # The folder that the dashboard runs in is not where any work is.
        context = Context("slash", member=human, typed=True)
        sent = run(parsing.parse(list(words), "slash"), context, [_handler_of]).value
        hints = [line(hint, 500) for hint in sent.hints] if isinstance(sent, Message) else []
        if isinstance(sent, Message) and sent.late:
            done, hints = "Too late.", ["The request had ended before your reply was sent."]
        self.say("\n".join([done, *hints]), seconds=8 if hints else 2)
        self._after_command()

    def attempt(self, done: str, *words: str) -> None:
        """The same, for a key that opens no dialog in which to show what went wrong."""
        try:
            self.command(done, *words)
        except TeamError as error:
            self.complain(error)

    def begin(self, name: str, doing: str, *words: str) -> None:
        """Start a slow command about a member, and say what it has printed once it ends."""

        async def see_through() -> None:
            try:
                printed = await self.processes.output_of(*words)
                self.say("\n".join(row for row in printed.split("\n") if name in row))  # the rest is for a shell
            except TeamError as error:
                self.complain(error)
            del self.under_way[name]
            self._repaint()

        self.under_way[name] = doing
        self._repaint()
        self._app.run_worker(see_through())

    def say(self, text: str, seconds: float = 8) -> None:
        self._app.notify(visible(text), markup=False, timeout=seconds)

    def complain(self, error: TeamError) -> None:
        self._app.notify(visible(error.message), severity="error", markup=False, timeout=15)


def _handler_of(command: Command) -> Handler | None:
    """Of the commands that the dashboard runs itself, only this one has its handler in this layer."""
    if command.name != "dismiss":
        return None
    from teammates.ui.dismissing import dismiss

    return dismiss
