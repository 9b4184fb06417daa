"""These are the screens of `team top`, and what their keys do."""

from collections.abc import Callable, Sized
from typing import ClassVar

from rich.console import Group
from rich.panel import Panel
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container, Vertical, VerticalScroll
from textual.content import Content
from textual.screen import ModalScreen, Screen
from textual.widgets import Footer, Input, Static

from teammates.protocol.errors import TeamError
from teammates.protocol.messages import Message
from teammates.protocol.states import RETRYABLE
from teammates.protocol.times import span
from teammates.protocol.views import Profile
from teammates.text import people, views
from teammates.text.escaping import line, visible
from teammates.text.views import MessageView, Tone
from teammates.ui.board import MESSAGES, NEEDS, TASKS, message_table
from teammates.ui.dashboard import Dashboard
from teammates.ui.panes import Item, Pane, Table, colour_of

_SMALL_TEAM = 10  # More members than this get a column of their own on a wide screen.
# A thread that is opened shows this much of each body, and this many replies. `team export --task` has them all.
_BODY_CHARS = 10_000
_REPLIES = 50
_DIFF_CHARS = 100_000
_TONE_OF_DIFF_LINE: dict[str, Tone] = {"+": "good", "-": "bad", "@": "busy"}


class Prompt(ModalScreen[None]):
    """One line of input. It stays open, with what was typed, until `submit` succeeds."""

    BINDINGS: ClassVar[list[BindingType]] = [("escape", "dismiss")]

    def __init__(self, question: str, submit: Callable[[str], bool]) -> None:
        super().__init__()
        self.question = question
        self.submit = submit

    def compose(self) -> ComposeResult:
        field = Input()
        field.border_title = Content(self.question)
        field.border_subtitle = "Enter confirms · Esc goes back"
        yield field

    def on_input_submitted(self, event: Input.Submitted) -> None:
        if self.submit(event.value):
            self.dismiss()


class Diff(Screen[None]):
    """What `team diff` printed for a message."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "dismiss", "Back")]

    def __init__(self, message_id: str, printed: str) -> None:
        super().__init__()
        self.message_id = message_id
        self.printed = printed

    def compose(self) -> ComposeResult:
        text = Text()
        for row in self.printed[:_DIFF_CHARS].split("\n"):
            text.append(f"{row}\n", colour_of(self, _TONE_OF_DIFF_LINE.get(row[:1], "plain")))
        if len(self.printed) > _DIFF_CHARS:
            text.append(f"… `team diff {self.message_id}` has the rest.", colour_of(self, "warn"))
        yield VerticalScroll(Static(text), id="text")
        yield Footer()


class TeamScreen(Screen[None]):
    """A screen that shows the team. Its footer offers only the keys that apply to the chosen message or member."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("r", "reply", "Reply"),
        Binding("d", "diff", "Diff"),
        Binding("v", "approve", "Approve"),
        Binding("x", "ask_for_changes", "Changes"),
        Binding("a", "allow", "Allow"),
        Binding("y", "retry", "Retry"),
        Binding("c", "cancel", "Cancel"),
    ]

    def __init__(self, dashboard: Dashboard) -> None:
        super().__init__()
        self.dashboard = dashboard

    def chosen(self) -> Item | None:
        raise NotImplementedError

    def paint(self) -> None:
        raise NotImplementedError

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action not in ("reply", "diff", "approve", "ask_for_changes", "allow", "retry", "cancel"):
            return True
        message = self.chosen()
        if not isinstance(message, Message):
            return False
        match action:
            case "reply":
                return self._is_for_human(message) and not views.needs_verdict(message)
            case "diff":
                return message.change is not None or views.needs_verdict(message)
            case "approve" | "ask_for_changes":
                return self._is_for_human(message) and message.kind == "review"
            case "allow":
                return views.has_state(message, "held")
            case "retry":
                return views.has_state(message, *RETRYABLE)
            case _:
                return views.is_open(message) or views.has_state(message, "held")

    def _is_for_human(self, request: Message) -> bool:
        humans = [member.name for member in self.dashboard.board.roster if member.human and member.local]
        return any(views.is_open(request, name) for name in humans)

    def action_diff(self) -> None:
        def show() -> None:
            id = self._chosen_message().id
            self.app.push_screen(Diff(id, self.dashboard.output_of("diff", id).whole_text()))

        self.dashboard.attempt(show)

    def action_approve(self) -> None:
        review = self._chosen_message()

        def approve(text: str) -> bool:
            words = ("reply", "--kind=approve", "--", review.id, text.strip() or "Approved.")
            return self.dashboard.command("Approved.", *words)

        self.app.push_screen(Prompt(f"Approve {people.preview(review)}? You may add a remark", approve))

    def action_ask_for_changes(self) -> None:
        review = self._chosen_message()

        def send_back(text: str) -> bool:
            return self.dashboard.command("Sent back.", "reply", "--kind=changes", "--", review.id, text)

        self.app.push_screen(Prompt(f"What must change in {people.preview(review)}?", send_back))

    def action_reply(self) -> None:
        request = self._chosen_message()

        def reply(text: str) -> bool:
            return self.dashboard.command("Replied.", "reply", "--", request.id, text)

        self.app.push_screen(Prompt(f"Reply to {request.sender}: {people.preview(request, 200)}", reply))

    def action_allow(self) -> None:
        self.dashboard.command("Allowed.", "allow", self._chosen_message().id)

    def action_retry(self) -> None:
        self.dashboard.command("Offered again.", "retry", self._chosen_message().id)

    def action_cancel(self) -> None:
        message = self._chosen_message()
        question = f"Cancel the {message.kind} {MessageView(message).parties}, {people.preview(message)}?"

        def confirm(typed: str) -> bool:
            if typed.strip().lower() not in ("", "y", "yes"):
                return True  # The prompt closes, and nothing is done.
            return self.dashboard.command("Canceled.", "cancel", message.id)

        self.app.push_screen(Prompt(question, confirm))

    def _chosen_message(self) -> Message:
        chosen = self.chosen()
        assert isinstance(chosen, Message)  # Otherwise `check_action` would have switched the key off.
        return chosen


class Overview(TeamScreen):
    """The first screen, with a pane each for needs, members, requests, messages, claims and machines."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "open", "Open"),
        Binding("m", "mark_read", "Mark read"),
        Binding("slash", "search", "Search"),
        Binding("escape", "end_search", "Back to messages"),
        Binding("p", "resume", "Resume"),
        Binding("tab", "app.focus_next", "Pane"),
    ]

    def __init__(self, dashboard: Dashboard) -> None:
        super().__init__(dashboard)
        self._searched_words = ""  # While there are any, what they found takes the place of the latest messages.
        self._found: list[Message] = []
        self._footer_keys: object = None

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

    def chosen(self) -> Item | None:
        return self.focused.item if isinstance(self.focused, Pane) else None

    def paint(self) -> None:
        board = self.dashboard.board
        self._paint_title()
        self._paint_problem()
        self.pane("needs").show(f"Needs you · {_count(board.needs, NEEDS)}", board.need_table())
        self.pane("needs").set_class(bool(board.needs), "not-empty")
        self.pane("members").show(f"Members · {len(board.roster):,}", board.member_table())
        self.pane("tasks").show(f"Tasks · {_count(board.open_tasks, TASKS)} open", board.task_table())
        self._paint_messages()
        self._paint_extra("claims", board.claim_table())
        self._paint_extra("machines", board.machine_table())
        self.get_widget_by_id("extras").display = self.pane("claims").display or self.pane("machines").display
        self.set_class(len(board.roster) > _SMALL_TEAM, "large-team")
        self._paint_footer()

    def _paint_title(self) -> None:
        counts = [(f"   {count}", colour_of(self, count.tone)) for count in self.dashboard.board.status_counts()]
        content = Content.assemble((self.dashboard.team.name, "bold"), *counts)
        title = self.get_widget_by_id("title", Static)
        if not (isinstance(title.content, Content) and content.is_same(title.content)):
            title.update(content, layout=False)

    def _paint_problem(self) -> None:
        banner = self.get_widget_by_id("problem", Static)
        if self.dashboard.problem or banner.display:
            banner.update(self.dashboard.problem)
            banner.display = bool(self.dashboard.problem)

    def _paint_messages(self) -> None:
        pane = self.pane("messages")
        if self._searched_words:
            pane.show(f"Search · {len(self._found)} found", message_table(self._found, self._searched_words))
        else:
            pane.show("Messages · newest first", message_table(self.dashboard.board.messages), newest_first=True)

    def _paint_extra(self, id: str, table: Table) -> None:
        """Such a pane is hidden while it has no rows."""
        self.pane(id).show(f"{id.title()} · {len(table.rows):,}", table)
        self.pane(id).display = bool(table.rows)

    def _paint_footer(self) -> None:
        """The footer is slow to draw, so it is left alone while its keys are the same."""
        keys = list(self.active_bindings.values())
        if keys != self._footer_keys:
            self._footer_keys = keys
            self.refresh_bindings()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        match action:
            case "open":
                return self.chosen() is not None
            case "end_search":
                return bool(self._searched_words)
            case "mark_read":
                return self.dashboard.board.has_unread
            case "resume":
                return self._has_need("paused")
        return super().check_action(action, parameters)

    def _has_need(self, kind: str) -> bool:
        return any(need.kind == kind for need in self.dashboard.board.needs)

    def action_open(self) -> None:
        if chosen := self.chosen():
            self.app.push_screen(Detail(self.dashboard, chosen))

    def action_mark_read(self) -> None:
        self.dashboard.command("Your mail is marked as read.", "inbox", "--mark-read", f"--limit={NEEDS}")

    def action_resume(self) -> None:
        self.dashboard.command("Resumed.", "resume")

    def action_search(self) -> None:
        def submit(words: str) -> bool:
            return self.dashboard.attempt(lambda: self._search(words))

        self.app.push_screen(Prompt("Search all messages", submit))

    def _search(self, words: str) -> None:
        self._found = self.dashboard.team.search(words, limit=MESSAGES)
        self._searched_words = words
        self._show_messages_from_top()
        self.set_focus(self.pane("messages"))

    def action_end_search(self) -> None:
        self._searched_words = ""
        self._show_messages_from_top()

    def _show_messages_from_top(self) -> None:
        self.paint()
        self.pane("messages").action_move(-MESSAGES)


class Detail(TeamScreen):
    """A request with its replies, or a member with its requests."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "dismiss", "Back")]

    def __init__(self, dashboard: Dashboard, item: Item) -> None:
        super().__init__(dashboard)
        self.item = item

    def compose(self) -> ComposeResult:
        yield VerticalScroll(Static(id="detail"), id="text")
        yield Footer()

    def on_mount(self) -> None:
        self.paint()

    def chosen(self) -> Item:
        return self.item

    def paint(self) -> None:
        try:
            if self.dashboard.problem:
                self._show("Problem", Text(self.dashboard.problem))
            elif isinstance(self.item, Message):
                self._show_thread(self.item)
            else:
                self._show_member(self.item)
        except TeamError as error:  # It was pruned or removed meanwhile.
            self._show("Problem", Text(visible(error.message)))

    def _show(self, title: str, content: Text | Group) -> None:
        self.get_widget_by_id("text").border_title = Content(title)
        self.get_widget_by_id("detail", Static).update(content)
        self.refresh_bindings()

    def _show_member(self, member: Profile) -> None:
        team = self.dashboard.team
        tasks = people.task_tree(team.tasks(member.name, TASKS, ended=0), team.now())
        profile = people.member(team.profile(member.name), team.now())
        self._show(member.name, Text(f"{profile}\n\n{tasks or 'No open requests.'}"))

    def _show_thread(self, message: Message) -> None:
        request, *replies = self.dashboard.team.thread(message.id)
        self.item = self.dashboard.team.show(message.id)  # The keys that apply depend on its present receipts.
        shown = [request, *replies[-_REPLIES:]]
        title = line(message.thread, 200)
        if len(replies) > _REPLIES:
            title += f" · {len(shown)} of {len(replies) + 1}"
        self._show(title, Group(*map(self._boxed, shown)))

    def _boxed(self, message: Message) -> Panel:
        view = MessageView(message)
        quiet = colour_of(self, "quiet")
        title = Text.assemble(
            (message.kind, "bold"),
            (f"  {view.parties}", f"bold {colour_of(self, 'plain')}"),
            (f"  {span(self.dashboard.team.now() - message.created_at)} ago · {message.id}", quiet),
        )
        body = views.titled_text(message)
        text = Text(f"{visible(body[:_BODY_CHARS])}\n")
        if len(body) > _BODY_CHARS:
            text.append(f"… `team show {message.id}` has the rest.\n")
        for name, receipt in message.receipts.items():
            colour = colour_of(self, views.tone_of(receipt.state))
            text.append(f"{name} {line(views.receipt_text(receipt), 300)}  ", colour)
        text.append("  ".join(f"{name}: {line(value, 300)}" for name, value in views.details(message)), quiet)
        return Panel(text, title=title, title_align="left", border_style=colour_of(self, view.kind.tone))


def _count(items: Sized, most: int) -> str:
    """No more than `most` were read, so if there are that many, there may be more."""
    return f"{len(items)}+" if len(items) >= most else str(len(items))
