"""This screen of the dashboard shows one row in full."""

from typing import ClassVar

from rich.console import Group
from rich.panel import Panel
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import VerticalScroll
from textual.content import Content
from textual.widgets import Static

from teammates.protocol.errors import TeamError
from teammates.protocol.messages import Message
from teammates.protocol.times import span
from teammates.protocol.views import Profile
from teammates.text import people, tones, views
from teammates.text.escaping import line, visible
from teammates.text.views import MessageView
from teammates.ui.dashboard import keys
from teammates.ui.dashboard.acting import TeamScreen
from teammates.ui.dashboard.board import TASKS
from teammates.ui.dashboard.choices import Choice
from teammates.ui.dashboard.footer import Footer
from teammates.ui.dashboard.panes import colour_of
from teammates.ui.dashboard.shared import Dashboard

# A thread that is opened shows this much of each body, and this many replies. `team export --task` has them all.
_BODY_CHARS = 10_000
_REPLIES = 50


class Detail(TeamScreen):
    """A request with its replies, a member with its requests, or a need with its cure."""

    BINDINGS: ClassVar[list[BindingType]] = keys.bindings([*keys.ON_ROWS, keys.BACK, keys.NEW_TASK])

    def __init__(self, dashboard: Dashboard, choice: Choice) -> None:
        super().__init__(dashboard)
        self._opened = choice
        self._now: Choice | None = choice  # The same things as they stand now, which decides the keys that apply.

    def compose(self) -> ComposeResult:
        yield VerticalScroll(Static(id="detail"), id="text")
        yield Footer()

    def on_mount(self) -> None:
        self.paint()

    def chosen(self) -> Choice | None:
        return self._now

    def action_back(self) -> None:
        self.dismiss()

    def paint(self) -> None:
        try:
            if self.dashboard.problem:
                self._show("Problem", Text(self.dashboard.problem))
                return
            self._now = now = self._afresh()
            if now.message:
                self._show_thread(now.message)
            elif self._opened.member:
                self._show_member(self.dashboard.team.profile(self._opened.member.name))
            elif now.need:
                advice = f"{now.need.what}\n\nWhat to do: {visible(now.need.cure('team'))}"
                self._show(now.need.kind, Text(self.dashboard.team.shortened(advice)))
            else:
                self._show("Need", Text("This no longer needs you."))
        except TeamError as error:  # It was pruned or removed meanwhile.
            self._now = None
            self._show("Problem", Text(visible(error.message)))

    def _afresh(self) -> Choice:
        board = self.dashboard.board
        opened = self._opened
        message = self.dashboard.team.show(opened.message.id) if opened.message else None
        need = opened.need if opened.need and board.still_listed([opened.need]) else None
        return board.choice(message, opened.member.name if opened.member else "", need)

    def _show(self, title: str, content: Text | Group) -> None:
        self.get_widget_by_id("text").border_title = Content(title)
        self.get_widget_by_id("detail", Static).update(content)
        self.refresh_bindings()

    def _show_member(self, member: Profile) -> None:
        team = self.dashboard.team
        text = Text(f"{people.member(member._replace(why=None, doing=None, last_words=None), team.now())}\n")
        tasks = people.task_tree(team.tasks(member.name, TASKS, ended=0), team.now())
        sections = {
            "Why": member.why,
            "Doing now": member.doing,
            "Last words": member.last_words,
            "Open requests": team.shortened(tasks) or "None.",
        }
        for title, said in sections.items():
            if said:
                text.append(f"\n{title}\n", f"bold {colour_of(self, 'busy')}")
                text.append(f"{visible(said)}\n")
        self._show(member.name, text)

    def _show_thread(self, message: Message) -> None:
        request, *replies = self.dashboard.team.thread(message.id)
        shown = [request, *replies[-_REPLIES:]]
        title = f"Thread {line(message.thread, 200)}"
        if len(replies) > _REPLIES:
            title += f" · {len(shown)} of {len(replies) + 1}"
        self._show(title, Group(*map(self._boxed, shown)))

    def _boxed(self, message: Message) -> Panel:
        shortened = self.dashboard.team.shortened
        view = MessageView(message)
        quiet = colour_of(self, "quiet")
        title = Text.assemble(
            (message.kind, "bold"),
            (f"  {view.parties}", f"bold {colour_of(self, 'plain')}"),
            (f"  {span(self.dashboard.team.now() - message.created_at)} ago · {shortened(message.id)}", quiet),
        )
        body = views.titled_text(message)
        rows = [Text(shortened(views.as_written(message, visible(body[:_BODY_CHARS]))))]
        if len(body) > _BODY_CHARS:
            rows.append(Text(f"… `team show {shortened(message.id)}` has the rest."))
        receipts = [
            Text(
                f"{name} {shortened(tones.one_line(views.receipt_text(receipt), 300))}",
                colour_of(self, tones.tone_of(receipt.state)),
            )
            for name, receipt in message.receipts.items()
        ]
        if receipts:
            rows.append(Text("  ").join(receipts))
        rows += [
            Text(f"{name}: {shortened(tones.one_line(value, 300))}", quiet) for name, value in views.details(message)
        ]
        text = Text("\n").join(rows)
        return Panel(text, title=title, title_align="left", border_style=colour_of(self, view.kind.tone))
