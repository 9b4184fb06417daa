"""The dashboard's first screen has a pane each for needs, members, requests, messages, claims and machines."""

from collections.abc import Sized
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container, Vertical
from textual.content import Content
from textual.widgets import Static

from teammates.protocol.messages import Message
from teammates.text.escaping import line
from teammates.ui.dashboard import keys
from teammates.ui.dashboard.acting import TeamScreen
from teammates.ui.dashboard.board import MESSAGES, NEEDS, TASKS
from teammates.ui.dashboard.choices import Choice
from teammates.ui.dashboard.detail import Detail
from teammates.ui.dashboard.dialogs import Notice, Question
from teammates.ui.dashboard.footer import Footer
from teammates.ui.dashboard.panes import Pane, Table, colour_of
from teammates.ui.dashboard.shared import Dashboard

_SMALL_TEAM = 10  # More members than this get a column of their own on a wide screen.
_FEW_ROWS = 16
_MARKED_AT_ONCE = 1_000
_MEMBERS_SHARE = 0.35  # of the screen's height, as in top.tcss
_KEYS_OF_ROWS = ",".join({key.key: None for key in (*keys.ON_ROWS, keys.OPEN)})


class Overview(TeamScreen):
    BINDINGS: ClassVar[list[BindingType]] = [
        *keys.bindings([*keys.ON_ROWS, keys.BACK, keys.OPEN, *keys.ON_TEAM, keys.NEXT_PANE, keys.SEARCH]),
        Binding("shift+tab", "app.focus_previous", show=False, priority=True),
        Binding(_KEYS_OF_ROWS, "explain_loss", show=False, priority=True),
    ]

    def __init__(self, dashboard: Dashboard) -> None:
        super().__init__(dashboard)
        self._searched_words = ""  # While there are any, what they found takes the place of the latest messages.
        self._found: list[Message] = []

    def compose(self) -> ComposeResult:
        clock = self.dashboard.team.now
        yield Static(id="title")
        yield Static(id="problem", markup=False)
        yield Pane("needs", clock, "Nothing needs you.")
        with Container(id="columns"):
            with Container(id="left"):
                yield Pane("members", clock, "Nobody has joined.")
                yield Vertical(Pane("claims", clock), Pane("machines", clock), id="extras")
            with Vertical(id="right"):
                yield Pane("tasks", clock, "No requests yet.")
                yield Pane("messages", clock, "No messages.")
        yield Footer()

    def on_mount(self) -> None:
        self.paint()
        for pane in self.query(Pane):
            self.set_interval(1, pane.tick)

    def pane(self, id: str) -> Pane:
        return self.get_widget_by_id(id, Pane)

    def on_resize(self) -> None:
        self.paint()

    def chosen(self) -> Choice | None:
        return self.focused.choice if isinstance(self.focused, Pane) else None

    async def action_explain_loss(self) -> None:
        """The text that follows such a key must not be taken for more keys."""
        notice = Notice("Nothing was done", "The row that you had chosen has gone.")
        await self.app.push_screen(notice, lambda _: self.step_on())

    def step_on(self) -> None:
        for pane in self.query(Pane):
            pane.regain_cursor()

    def paint(self) -> None:
        board = self.dashboard.board
        self._paint_title()
        self._paint_problem()
        self.pane("needs").show(f"Needs you · {_count(board.needs, NEEDS)}", board.need_table())
        self.pane("needs").set_class(bool(board.needs), "not-empty")
        self.pane("members").show(f"Members · {len(board.roster):,}", board.member_table(self._has_room_for_words()))
        self.pane("tasks").show(f"Tasks · {_count(board.open_tasks, TASKS)} open", board.task_table())
        self._paint_messages()
        self._paint_extra("claims", board.claim_table())
        self._paint_extra("machines", board.machine_table())
        has_few_rows = self.app.size.height < _FEW_ROWS
        has_extras = self.pane("claims").display or self.pane("machines").display
        self.get_widget_by_id("extras").display = has_extras and not has_few_rows
        self.set_class(len(board.roster) > _SMALL_TEAM, "large-team")
        self.set_class(has_few_rows, "few-rows")
        self.query_one(Footer).follow(self)

    def _has_room_for_words(self) -> bool:
        roster = self.dashboard.board.roster
        lines = len(roster) + sum(bool(member.last_words) for member in roster)
        return len(roster) <= _SMALL_TEAM and lines + 2 <= max(8, self.app.size.height * _MEMBERS_SHARE)

    def _paint_title(self) -> None:
        counts = [(f"   {count}", colour_of(self, count.tone)) for count in self.dashboard.board.status_counts()]
        busy = colour_of(self, "warn")
        under_way = [(f"   {doing} {line(name)}…", busy) for name, doing in self.dashboard.under_way.items()]
        content = Content.assemble((self.dashboard.team.name, "bold"), *under_way, *counts)
        title = self.get_widget_by_id("title", Static)
        if not (isinstance(title.content, Content) and content.is_same(title.content)):
            title.update(content, layout=False)

    def _paint_problem(self) -> None:
        banner = self.get_widget_by_id("problem", Static)
        if self.dashboard.problem or banner.display:
            banner.update(self.dashboard.problem)
            banner.display = bool(self.dashboard.problem)

    def _paint_messages(self) -> None:
        board = self.dashboard.board
        pane = self.pane("messages")
        if self._searched_words:
            pane.show(f"Search · {len(self._found)} found", board.message_table(self._found, self._searched_words))
        else:
            pane.show("Messages · newest first", board.message_table(board.messages))

    def _paint_extra(self, id: str, table: Table) -> None:
        """Such a pane is hidden while it has no rows."""
        self.pane(id).show(f"{id.title()} · {len(table.rows):,}", table)
        self.pane(id).display = bool(table.rows)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        match action:
            case "open":
                return self.chosen() is not None
            case "explain_loss":
                return isinstance(self.focused, Pane) and self.focused.is_lost
            case "back":
                return bool(self._searched_words)
            case "mark_read":
                return self.dashboard.board.unread > 0
            case "dismiss_all":
                return bool(self.dashboard.board.needs)
            case "resume":
                return self.dashboard.board.is_paused
        return super().check_action(action, parameters)

    def action_open(self) -> None:
        if chosen := self.chosen():
            self.app.push_screen(Detail(self.dashboard, chosen))

    def action_mark_read(self) -> None:
        self.dashboard.attempt("Your mail is marked as read.", "inbox", "--mark-read", f"--limit={_MARKED_AT_ONCE}")

    def action_resume(self) -> None:
        self.dashboard.attempt("Resumed.", "resume")

    async def action_dismiss_all(self) -> None:
        needs = self.dashboard.board.needs
        await self.ask_to_dismiss(needs, f"Dismiss all that is listed ({len(needs)})?")

    async def action_search(self) -> None:
        await self.app.push_screen(Question("Search all messages", self._search))

    def _search(self, words: str) -> None:
        self._found = self.dashboard.team.search(words, limit=MESSAGES)
        self._searched_words = words
        self._show_messages_from_top()
        self.set_focus(self.pane("messages"))

    def action_back(self) -> None:
        self._searched_words = ""
        self._show_messages_from_top()

    def _show_messages_from_top(self) -> None:
        self.paint()
        self.pane("messages").action_move(-MESSAGES)


def _count(items: Sized, most: int) -> str:
    """No more than `most` were read, so if there are that many, there may be more."""
    return f"{len(items)}+" if len(items) >= most else str(len(items))
