"""A dialog asks the person something, over the screen that they were on. It is about one thing, whatever moves."""

from collections.abc import Callable, Iterator
from typing import ClassVar

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.content import Content
from textual.screen import ModalScreen
from textual.suggester import SuggestFromList
from textual.widget import Widget
from textual.widgets import Input, Label, Static, TextArea

from teammates.protocol.errors import TeamError
from teammates.text.escaping import line, visible

_NEW_LINE = ("ctrl+j", "alt+enter", "shift+enter")


class Dialog(ModalScreen[None]):
    """A box with a title, some text to read, and fields. It stays open, with what was typed, while its action fails."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "close"),
        Binding("pageup", "turn_page(-1)", priority=True),
        Binding("pagedown", "turn_page(1)", priority=True),
    ]
    HINT = "Esc goes back"

    def __init__(self, heading: str, about: str = "") -> None:
        super().__init__()
        self._heading = line(heading, 200)
        self._about = VerticalScroll(Static(visible(about), markup=False), id="about", can_focus=False)
        self._about.display = bool(about)
        self._error = Static(id="error", markup=False)
        self._box = Vertical(id="box")
        self._is_closed = False

    def compose(self) -> ComposeResult:
        self._box.border_title = Content(self._heading)
        self._box.border_subtitle = self.HINT
        with self._box:
            yield self._about
            yield from self.fields()
            yield self._error

    def fields(self) -> Iterator[Widget]:
        yield from ()

    def on_mount(self) -> None:
        """Textual would give a field the focus only after the first keys had been lost."""
        fields = self.query("Input, TextArea")
        self.set_focus(fields.last() if fields else None)

    def close_after(self, action: Callable[[], object]) -> None:
        """Keys that were pressed twice in a hurry act once."""
        if self._is_closed:
            return
        try:
            action()
        except TeamError as error:
            self.show_error(error.message)
        else:
            self.action_close()

    def show_error(self, text: str) -> None:
        self._error.update(visible(text))
        self._error.display = True

    def action_close(self) -> None:
        if not self._is_closed:
            self._is_closed = True
            self.dismiss()

    def action_turn_page(self, direction: int) -> None:
        self.action_scroll(direction * max(1, self._about.size.height - 1))

    def action_scroll(self, lines: int) -> None:
        self._about.scroll_relative(y=lines, animate=False, immediate=True)


class Notice(Dialog):
    """It swallows whatever else is typed, which was meant for something that is no longer there."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("enter", "close")]


class Question(Dialog):
    """One line of input."""

    HINT = "Enter confirms · Esc goes back"

    def __init__(self, heading: str, submit: Callable[[str], object], about: str = "", placeholder: str = "") -> None:
        super().__init__(heading, about)
        self._submit = submit
        self._placeholder = placeholder

    def fields(self) -> Iterator[Widget]:
        yield Input(placeholder=self._placeholder, compact=True)

    def on_input_submitted(self, event: Input.Submitted) -> None:
        self.close_after(lambda: self._submit(event.value))


def confirmation(heading: str, about: str, action: Callable[[], object]) -> Question:
    def submit(typed: str) -> None:
        if typed.strip().lower() in ("", "y", "yes"):
            action()

    return Question(heading, submit, about, "yes")


class _Editor(TextArea):
    def __init__(self, placeholder: str, send: Callable[[], object]) -> None:
        super().__init__(compact=True, highlight_cursor_line=False, placeholder=placeholder)
        self.cursor_blink = False
        self._send = send

    def on_key(self, event: events.Key) -> None:
        """As bindings, these would not keep their place among keys that come in a burst."""
        if event.key == "enter":
            self._send()
        elif event.key in _NEW_LINE:
            self.insert("\n", maintain_selection_offset=False)
        else:
            return
        event.stop()
        event.prevent_default()

    def on_paste(self, event: events.Paste) -> None:
        """This comes before the text is inserted. A terminal ends pasted lines as if Enter had been pressed."""
        event.text = visible(event.text.replace("\r\n", "\n").replace("\r", "\n"))


class Letter(Dialog):
    """Text of any number of lines."""

    HINT = "Enter sends · Ctrl-J adds a line · Esc goes back"

    def __init__(self, heading: str, send: Callable[[str], object], about: str = "", placeholder: str = "") -> None:
        super().__init__(heading, about)
        self._send = send
        self._editor = _Editor(placeholder, self._submit)

    def fields(self) -> Iterator[Widget]:
        yield self._editor

    def _submit(self) -> None:
        self.close_after(lambda: self._send(self._editor.text))


class NewTask(Letter):
    """A letter with an address, which is at first the first of the `addresses`."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("tab,shift+tab", "app.focus_next", priority=True)]
    HINT = "Enter sends · Tab to the address · Ctrl-J adds a line · Esc goes back"

    def __init__(self, addresses: list[str], send: Callable[[str, str], object]) -> None:
        super().__init__(
            "Give a task", lambda text: send(self._to.value.strip(), text), placeholder="What is to be done"
        )
        suggester = SuggestFromList(addresses, case_sensitive=False)
        self._to = Input(addresses[0] if addresses else "", suggester=suggester, compact=True, id="to")
        self._others = ", ".join(addresses[1:])

    def fields(self) -> Iterator[Widget]:
        others = Static(line(f"or {self._others}", 300) if self._others else "", id="others", markup=False)
        yield Horizontal(Label("To "), self._to, others, id="address")
        yield from super().fields()

    def on_input_submitted(self) -> None:
        if self._editor.text:
            self._editor.call_later(self._submit)  # after any keys that it has yet to take
        else:
            self._editor.focus()


class Permission(Dialog):
    """A worker's request for a permission. It can be allowed only once its end has been on the screen."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("y", "allow"),
        Binding("n", "refuse"),
        Binding("down,j", "scroll(1)"),
        Binding("up,k", "scroll(-1)"),
        Binding("space", "turn_page(1)"),
    ]
    HINT = "y allows it once · n refuses · Esc goes back"
    _UNREAD_HINT = "Space shows more, and y comes at the end · n refuses · Esc goes back"

    def __init__(self, heading: str, request: str, allow: Callable[[], object], refuse: Callable[[], object]) -> None:
        super().__init__(heading, request)
        self._allow = allow
        self._refuse = refuse
        self._is_read = False

    def on_mount(self) -> None:
        self._box.border_subtitle = self._UNREAD_HINT
        self.watch(self._about, "scroll_y", self._look_again)
        self.screen_layout_refresh_signal.subscribe(self, lambda _: self._look_again())

    def _look_again(self) -> None:
        self.call_after_refresh(self._note_if_read)

    def _note_if_read(self) -> None:
        about = self._about
        if about.size.height and about.scroll_y >= about.max_scroll_y and not self._is_read:
            self._is_read = True
            self._box.border_subtitle = self.HINT

    def action_allow(self) -> None:
        if self._is_read:
            self.close_after(self._allow)

    def action_refuse(self) -> None:
        self.close_after(self._refuse)
