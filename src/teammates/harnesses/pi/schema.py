"""What Pi's extension adds to the pipe's schema: the calls and pushes that follow its sessions and draw its screen."""

from typing import Literal, NotRequired, Protocol, TypedDict

from teammates.host.pipe_schema import Calls, Mail

Tone = Literal["text", "muted", "dim", "accent", "success", "warning", "error"]  # colours of Pi's theme
PanelName = Literal["roster", "log", "tasks"]


class Card(TypedDict):
    """A card, with all of its text escaped. A long `body` is cut short if the card `folds`. The card of a message has
    its `id`, the `short_id` that is shown, and the time `at` which it was sent, in seconds."""

    tone: Tone
    title: str
    body: str
    folds: bool
    hint: NotRequired[str]
    id: NotRequired[str]
    short_id: NotRequired[str]
    at: NotRequired[float]


class PiMail(Mail):
    """Mail as Pi gets it from `inject` and `step`. If Pi has a screen, there is a card for each message."""

    cards: NotRequired[list[Card]]


class ScreenUpdate(TypedDict):
    """The `badge` for the status line, new `cards`, and the present receipts of earlier cards, by message id."""

    badge: str
    cards: list[Card]
    receipts: dict[str, str]


class Table(TypedDict):
    """The contents of a panel. Each cell of a row is a tone and a text."""

    title: str
    rows: list[list[tuple[Tone, str]]]


class Choice(TypedDict):
    """A menu of `labels`. Run the command again, with the matching one of `values` chosen for `argument`."""

    title: str
    labels: list[str]
    values: list[str]
    argument: str


class CommandResult(TypedDict, total=False):
    """A `card` for the transcript, a choice to `pick` from first, a `secret` to show and not keep, or a `panel` to
    open. A null `panel` closes the open one."""

    card: Card
    pick: Choice
    secret: str
    panel: PanelName | None


class Completion(TypedDict):
    """One item of the completion menu. `value` replaces all that was typed after `/team`."""

    value: str
    label: str
    description: str


class PiCalls(Calls, Protocol):
    def open(self, folder: str, has_screen: bool, attended: bool, shown: list[str]) -> None:
        """Tell a new host where Pi is, before `join`. `attended` says that it reads a person's keys. `shown` holds the
        ids of the messages that already have a card in the transcript."""

    def switch(self, session: str, folder: str, known: list[str], shown: list[str]) -> None:
        """Pi has moved to another session or branch, whose model has read the messages that are `known`."""

    def refresh(self) -> ScreenUpdate | None:
        """Ask what has changed on the screen. The result is null outside a team."""

    def panel(self, name: PanelName) -> Table | None:
        """Ask for the contents of a panel. The result is null outside a team."""

    def command(self, line: str, chosen: dict[str, str], from_start: bool = ...) -> CommandResult:
        """Run what the person typed after `/team`, with the arguments that they have `chosen` from menus. `from_start`
        says that nobody typed it, as Pi was started with it."""

    def complete(self, prefix: str) -> list[Completion]:
        """Ask how what the person has typed after `/team` could go on."""


class Stale(TypedDict):
    """The screen is out of date. This is not sent again until Pi has called `refresh`."""

    type: Literal["stale"]


PUSHES = (Stale,)
