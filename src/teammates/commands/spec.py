"""These types say what a row of the command table holds, and what a call of a command is."""

from typing import Any, Literal, NamedTuple

Surface = Literal["cli", "slash", "tool"]
CLI: tuple[Surface, ...] = ("cli",)
SLASH: tuple[Surface, ...] = ("slash",)
TOOL: tuple[Surface, ...] = ("tool",)

Completion = Literal[
    "member", "address", "pending", "asked", "held", "message", "kind", "file", "archive", "team or archive"
]


class Arg(NamedTuple):
    """`name` is a positional argument; `--name` is an option. A tool's parameters are the same, without the dashes."""

    name: str
    help: str = ""
    type: Literal["word", "text", "count", "number", "flag", "list"] = "word"  # `text` needs no quotes in Pi
    optional: bool = False  # of a positional argument
    choices: tuple[str, ...] = ()  # the only values that are accepted
    metavar: str | None = None  # what help calls its value
    completes: Completion | None = None  # what Tab offers for it
    kinds: tuple[str, ...] = ()  # the kinds that Tab offers, if not all; they are no `choices`, as a kind has aliases
    hidden: bool = False  # a tool accepts it, but it is not worth a place in a model's context
    into: str | None = None  # the handler's parameter, if that is not the name

    @property
    def is_option(self) -> bool:
        return self.name.startswith("-")

    @property
    def field(self) -> str:
        """Its name as a tool's parameter."""
        return self.name.lstrip("-").replace("-", "_")

    @property
    def key(self) -> str:
        """Its name as the handler's parameter."""
        return self.into or self.field


class Command(NamedTuple):
    """A row of the table. It names no code: a binding, such as `handlers.handler_of`, finds its handler."""

    name: str  # one word, or two as in `net start`
    summary: str
    args: tuple[Arg, ...] = ()
    example: str = ""
    surfaces: tuple[Surface, ...] = ("cli", "slash")

    # The rest say how `/team` treats the command.
    needs_seat: bool = False  # it means nothing in an agent that is not on a team
    sends: bool = False  # its output's value is the message that it sent, which is drawn as a card
    secret: str | None = None  # the field of its output's value that must not be saved with the conversation
    picks: tuple[str, ...] = ()  # the codes of the refusals whose choices are offered as a menu

    @property
    def positionals(self) -> list[Arg]:
        return [arg for arg in self.args if not arg.is_option]


class Section(NamedTuple):
    title: str
    commands: tuple[Command, ...]


class Call(NamedTuple):
    """A command with its arguments, named as the handler's parameters are."""

    command: Command
    arguments: dict[str, Any]


class Help(NamedTuple):
    """A request to explain one command, or with no command to list them."""

    command: Command | None = None
    short: bool = False  # the list explains only the everyday jobs, and names the other commands


def program_of(surface: Surface) -> str:
    """What a person types before a command's name."""
    return "team" if surface == "cli" else "/team"
