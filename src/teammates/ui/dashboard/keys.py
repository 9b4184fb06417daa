"""This is the table of the dashboard's keys, from which its bindings, its footer and its help are made."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from textual.binding import Binding, BindingType

from teammates.ui.dashboard.choices import Choice


class Key(NamedTuple):
    key: str  # as Textual names it
    action: str
    label: str  # for the footer
    help: str
    applies: Callable[[Choice], object] = lambda choice: True

    @property
    def shown(self) -> str:
        return _SHOWN.get(self.key, self.key)


_SHOWN = {"enter": "Enter", "escape": "Esc", "tab": "Tab", "slash": "/", "question_mark": "?"}

VERDICTS = (
    Key("v", "approve", "Approve", "Approve a change", Choice.can_judge),
    Key("x", "send_back", "Send back", "Send a change back", Choice.can_judge),
)
ON_MAIL = (
    Key("r", "reply", "Reply", "Reply to a request to you", Choice.can_reply),
    Key("a", "decide", "Allow or refuse", "Allow or refuse a permission", Choice.asks_permission),
    Key("a", "allow", "Allow", "Let held mail through", Choice.is_held),
    Key("s", "steer", "Steer", "Steer a running task", Choice.to_steer),
    Key("d", "diff", "Diff", "Read what a task has changed", Choice.has_diff),
    Key("l", "check_log", "Log", "Read what its check printed", Choice.has_check_log),
    *VERDICTS,
    Key("y", "retry", "Retry", "Retry what has failed", Choice.can_retry),
    Key("c", "cancel", "Cancel", "Cancel a request", Choice.can_cancel),
)
ON_MEMBERS = (
    Key("w", "write", "Write", "Write to it, and wake it", Choice.can_write),
    Key("o", "go_to", "Go to", "Go to its pane, or its log", Choice.can_go_to),
    Key("S", "stop", "Stop", "Stop it", Choice.can_stop),
    Key("R", "restart", "Restart", "Restart it", Choice.can_restart),
)
DISMISS = Key("z", "dismiss_need", "Dismiss", "Dismiss a need", lambda choice: choice.need)
OPEN = Key("enter", "open", "Open", "Open the row")
ON_ROWS = (*ON_MAIL, *ON_MEMBERS, DISMISS)

NEW_TASK = Key("n", "give_task", "New task", "Give a task")
ON_TEAM = (
    Key("p", "resume", "Resume", "Resume a paused team"),
    NEW_TASK,
    Key("m", "mark_read", "Mark read", "Mark your mail as read"),
    Key("Z", "dismiss_all", "", "Dismiss every need"),
)
NEXT_PANE = Key("tab", "app.focus_next", "Pane", "Go to the next pane")
SEARCH = Key("slash", "search", "Search", "Search the whole history")
BACK = Key("escape", "back", "Back", "Go back")
EVERYWHERE = (
    Key("t", "switch_theme", "", "Switch between dark and light"),
    Key("q", "quit", "Quit", "Quit"),
    Key("question_mark", "help", "Keys", "List the keys"),
)
_ARROWS = Key("↑ ↓", "move", "", "Choose a row, or scroll")  # Panes and pages bind these themselves.

SECTIONS = {
    "On a request or a need": (*ON_MAIL, DISMISS),
    "On a member": ON_MEMBERS,
    "The team": ON_TEAM,
    "Getting around": (_ARROWS, NEXT_PANE, OPEN, BACK, SEARCH, *EVERYWHERE),
}
# What a narrow footer can best do without comes last, but for the key that lists them all.
IN_FOOTER = [key.action for key in (BACK, *ON_ROWS, *ON_TEAM[:2], NEXT_PANE, OPEN, *ON_TEAM[2:], SEARCH, *EVERYWHERE)]


def bindings(keys: Iterable[Key]) -> list[BindingType]:
    """A key with no label is left out of the footer.

    All have priority, so that of keys that come in a burst, each has had its effect before the next is looked at.
    """
    return [Binding(it.key, it.action, it.label, bool(it.label), it.shown, priority=True) for it in keys]
