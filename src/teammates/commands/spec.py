"""What a row of the command table says."""

from importlib import import_module
from typing import Any, Literal, NamedTuple

Surface = Literal["cli", "slash", "tool"]
CLI: tuple[Surface, ...] = ("cli",)
SLASH: tuple[Surface, ...] = ("slash",)
TOOL: tuple[Surface, ...] = ("tool",)


class Arg(NamedTuple):
    """`name` is a positional argument; `--name` is an option. A tool's parameters are the same, without the dashes."""

    name: str
    help: str = ""
    type: Literal["word", "text", "count", "number", "flag", "list"] = "word"  # `text` needs no quotes in Pi
    optional: bool = False  # of a positional
    choices: tuple[str, ...] = ()
    metavar: str | None = None
    completes: Literal["member", "address", "pending", "asked", "held", "message", "kind", "file"] | None = None
    hidden: bool = False  # accepted, but not worth a model's context
    into: str | None = None  # the handler's parameter, if that is not the name

    @property
    def is_option(self) -> bool:
        return self.name.startswith("-")

    @property
    def key(self) -> str:
        return self.into or self.name.lstrip("-").replace("-", "_")


class Command(NamedTuple):
    name: str  # one word, or two as in `net start`
    summary: str
    handler: str  # `module:function`, under teammates.commands; it takes a Context and the arguments, by keyword
    args: tuple[Arg, ...] = ()
    example: str = ""
    surfaces: tuple[Surface, ...] = ("cli", "slash")
    everyday: bool = False

    def load(self) -> Any:
        module, _, function = self.handler.partition(":")
        return getattr(import_module(module if "." in module else f"teammates.commands.{module}"), function)


class Section(NamedTuple):
    title: str
    commands: tuple[Command, ...]
