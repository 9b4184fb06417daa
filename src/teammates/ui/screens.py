"""The dashboard's screens, and what their keys do."""

from collections.abc import Callable, Sized
from typing import TYPE_CHECKING, ClassVar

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
from teammates.text import people
from teammates.text.escaping import line, visible
from teammates.text.models import whole_text
from teammates.ui import board
from teammates.ui.colour import TONES
from teammates.ui.export import facts
from teammates.ui.panes import Pane, colour_of

if TYPE_CHECKING:
    from teammates.ui.top import Top

_FEW = 10  # members; more get a column of their own on a wide screen
_BODY, _REPLIES = 10_000, 50  # characters of one body and messages of one thread; `team export --task` has them all


def _count(items: Sized, most: int) -> str:
    return f"{len(items)}+" if len(items) >= most else str(len(items))


class Prompt(ModalScreen[None]):
    """One line of input. It stays open, with what was typed, until `submit` succeeds."""

    BINDINGS: ClassVar[list[BindingType]] = [("escape", "dismiss")]

    def __init__(self, question: str, submit: Callable[[str], bool]) -> None:
        super().__init__()
        self.question, self.submit = question, submit

    def compose(self) -> ComposeResult:
        field = Input()
        field.border_title, field.border_subtitle = Content(self.question), "Enter confirms · Esc goes back"
        yield field

    def on_input_submitted(self, event: Input.Submitted) -> None:
        if self.submit(event.value):
            self.dismiss()


class View(Screen[None]):
    """The footer offers only the keys that apply to the chosen message or member."""

    app: "Top"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("r", "reply", "Reply"),
        Binding("a", "allow", "Allow"),
        Binding("y", "retry", "Retry"),
        Binding("c", "cancel", "Cancel"),
    ]

    def chosen(self) -> Message | Profile | None:
        raise NotImplementedError

    def paint(self) -> None:
        raise NotImplementedError

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        chosen = self.chosen()
        if action not in ("reply", "allow", "retry", "cancel"):
            return True
        if not isinstance(chosen, Message):
            return False
        states = {it.state for it in chosen.receipts.values()}
        return {
            "reply": any(it.human and it.local and people.is_open(chosen, it.name) for it in self.app.board.roster),
            "allow": "held" in states,
            "retry": not states.isdisjoint(RETRYABLE),
            "cancel": people.is_open(chosen) or "held" in states,
        }[action]

    def action_reply(self) -> None:
        it = self._message()
        question = f"Reply to {it.sender}: {people.preview(it, 200)}"
        self.app.push_screen(Prompt(question, lambda text: self.app.command("Replied.", "reply", "--", it.id, text)))

    def action_allow(self) -> None:
        self.app.command("Allowed.", "allow", self._message().id)

    def action_retry(self) -> None:
        self.app.command("Offered again.", "retry", self._message().id)

    def action_cancel(self) -> None:
        it = self._message()
        question = f"Cancel the {it.kind} {board.parties(it)}, {people.preview(it)}?"

        def confirm(typed: str) -> bool:
            return typed.strip().lower() not in ("", "y", "yes") or self.app.command("Canceled.", "cancel", it.id)

        self.app.push_screen(Prompt(question, confirm))

    def _message(self) -> Message:
        chosen = self.chosen()
        assert isinstance(chosen, Message)  # by `check_action`
        return chosen


class Overview(View):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "open", "Open"),
        Binding("m", "mark_read", "Mark read"),
        Binding("slash", "search", "Search"),
        Binding("escape", "feed", "Back to messages"),
        Binding("p", "resume", "Resume"),
        Binding("tab", "app.focus_next", "Pane"),
    ]
    words = ""  # of the search whose results stand in for the feed
    found: list[Message]
    _keys: object = None

    def compose(self) -> ComposeResult:
        yield Static(id="title")
        yield Static(id="problem", markup=False)
        yield Pane("needs", "Nothing needs you.")
        with Container(id="columns"):
            extras = Vertical(Pane("claims"), Pane("machines"), id="extras")
            yield Container(Pane("members", "Nobody has joined."), extras, id="left")
            yield Vertical(Pane("tasks", "No requests yet."), Pane("messages", "No messages."), id="right")
        yield Footer()

    def on_mount(self) -> None:
        self.paint()
        for pane in self.query(Pane):
            self.set_interval(1, pane.tick)

    def pane(self, id: str) -> Pane:
        return self.get_widget_by_id(id, Pane)

    def chosen(self) -> Message | Profile | None:
        return self.focused.item if isinstance(self.focused, Pane) else None

    def paint(self) -> None:
        seen = self.app.board
        counts = ((f"   {count} {status}", colour_of(self, TONES[status])) for status, count in seen.statuses())
        self.get_widget_by_id("title", Static).update(Content.assemble((seen.team.name, "bold"), *counts), layout=False)
        problem = self.get_widget_by_id("problem", Static)
        if self.app.problem or problem.display:
            problem.update(self.app.problem)
            problem.display = bool(self.app.problem)
        self.pane("needs").show(f"Needs you · {_count(seen.needs, board.NEEDS)}", seen.need_rows())
        self.pane("members").show(f"Members · {len(seen.roster):,}", seen.member_rows())
        self.pane("tasks").show(f"Tasks · {_count(seen.open, board.TASKS)} open", seen.task_rows())
        if self.words:
            self.pane("messages").show(f"Search · {len(self.found)} found", seen.message_rows(self.found, self.words))
        else:
            self.pane("messages").show("Messages · newest first", seen.message_rows(seen.messages), True)
        for id, rows in (("claims", seen.claim_rows()), ("machines", seen.machine_rows())):
            self.pane(id).show(f"{id.title()} · {len(rows):,}", rows)
            self.pane(id).display = bool(rows)
        self.get_widget_by_id("extras").display = self.pane("claims").display or self.pane("machines").display
        self.set_class(len(seen.roster) > _FEW, "crowd")
        self.pane("needs").set_class(bool(seen.needs), "some")
        if (keys := list(self.active_bindings.values())) != self._keys:  # the footer is slow to draw
            self._keys = keys
            self.refresh_bindings()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        kinds = {need.kind for need in self.app.board.needs}
        applies = {"open": self.chosen() is not None, "feed": bool(self.words), "mark_read": "unread" in kinds}
        applies |= {"resume": "paused" in kinds}
        return applies[action] if action in applies else super().check_action(action, parameters)

    def action_open(self) -> None:
        if chosen := self.chosen():
            self.app.push_screen(Detail(chosen))

    def action_mark_read(self) -> None:
        self.app.command("Your mail is marked as read.", "inbox", "--mark-read", f"--limit={board.NEEDS}")

    def action_resume(self) -> None:
        self.app.command("Resumed.", "resume")

    def action_search(self) -> None:
        def search(words: str) -> None:
            self.found, self.words = self.app.team.search(words, limit=board.MESSAGES), words
            self._restart_feed()
            self.set_focus(self.pane("messages"))

        self.app.push_screen(Prompt("Search all messages", lambda words: self.app.attempt(lambda: search(words))))

    def action_feed(self) -> None:
        self.words = ""
        self._restart_feed()

    def _restart_feed(self) -> None:
        self.paint()
        self.pane("messages").action_move(-board.MESSAGES)


class Detail(View):
    """A request with its replies, or a member with its requests."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "dismiss", "Back")]

    def __init__(self, item: Message | Profile) -> None:
        super().__init__()
        self.item = item

    def compose(self) -> ComposeResult:
        yield VerticalScroll(Static(id="detail"), id="text")
        yield Footer()

    def on_mount(self) -> None:
        self.paint()

    def chosen(self) -> Message | Profile:
        return self.item

    def paint(self) -> None:
        team, item = self.app.team, self.item
        text: Text | Group
        try:
            if self.app.problem:
                title, text = "Problem", Text(self.app.problem)
            elif isinstance(item, Message):
                thread, self.item = team.thread(item.id), team.show(item.id)
                shown = thread[:1] + thread[1:][-_REPLIES:]
                title = line(item.thread, 200) + f" · {len(shown)} of {len(thread)}" * (len(shown) < len(thread))
                text = Group(*map(self._card, shown))
            else:
                title, tasks = item.name, people.task_tree(team.tasks(item.name, board.TASKS, 0), team.now())
                text = Text(f"{people.member(team.profile(item.name), team.now())}\n\n{tasks or 'No open requests.'}")
        except TeamError as error:  # it was pruned or removed meanwhile
            title, text = "Problem", Text(visible(error.message))
        self.get_widget_by_id("text").border_title = Content(title)
        self.get_widget_by_id("detail", Static).update(text)
        self.refresh_bindings()

    def _card(self, it: Message) -> Panel:
        quiet, tone = colour_of(self, "quiet"), colour_of(self, board.KIND_TONES.get(it.kind, "quiet"))
        title = Text.assemble((it.kind, "bold"), (f"  {board.parties(it)}", f"bold {colour_of(self, '')}"))
        title.append(f"  {span(self.app.team.now() - it.created_at)} ago · {it.id}", quiet)
        body = f"{it.subject}\n" * bool(it.subject) + whole_text(it)
        text = Text(visible(body[:_BODY]) + f"\n… `team show {it.id}` has the rest." * (len(body) > _BODY) + "\n")
        for name, receipt in it.receipts.items():
            text.append(f"{name} {line(people.receipt(receipt), 300)}  ", colour_of(self, TONES[receipt.state]))
        text.append("  ".join(f"{name}: {line(value, 300)}" for name, value in facts(it)), quiet)
        return Panel(text, title=title, title_align="left", border_style=tone)
