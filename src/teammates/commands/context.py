"""A handler carries out one command. This module defines what it is given, and what it gives back."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol

from teammates.api.team import Team
from teammates.commands import callers
from teammates.commands.spec import Command, Surface
from teammates.protocol import limits
from teammates.protocol.errors import Refused, TeamError, Usage
from teammates.protocol.names import HUMAN, key_of
from teammates.text import tones
from teammates.text.escaping import argument

if TYPE_CHECKING:
    from teammates.api.member import Member

SHOWN = 50  # items of a list in text, unless --limit says otherwise

# What a tool's call means for the model's run. With `goes_on` the model must read the result. With `may_end` it need
# not. With `ends`, the run needs no further model call, unless another call of the same step says `goes_on`.
Sequel = Literal["goes_on", "may_end", "ends"]


class Output(NamedTuple):
    value: Any  # for --json; a value with `to_json`, or a list of them, is converted; an iterator is streamed
    text: str | Iterable[str]  # lines that are yielded are printed as they come, with or without --json
    status: int = 0
    printed: Callable[[], object] = lambda: None  # called once it is on the screen
    sequel: Sequel = "goes_on"

    def whole_text(self) -> str:
        """The text in one piece and without its tones, for a surface that does not print line by line."""
        return str(self.text) if isinstance(self.text, str) else "\n".join(self.text)


Handler = Callable[..., Output]  # takes a Context, and the command's arguments by keyword
Binding = Callable[[Command], Handler | None]  # finds the handlers of one layer; None means another layer's command


class Host(Protocol):
    """What a handler may ask of the host of the agent in which its command was given."""

    def leave(self) -> None:
        """Take the agent off its team, and give up its seat."""


class Context:
    """Who runs a command, on which team, from where. Nothing is opened until it is asked for."""

    def __init__(
        self,
        surface: Surface,
        team: str | None = None,
        name: str | None = None,
        *,
        home: str | None = None,
        member: "Member | None" = None,
        host: Host | None = None,
        json: bool = False,
        typed: bool = False,
    ) -> None:
        self.surface = surface
        self.team_name = team
        self.name = name
        self.home = home
        self.caller = callers.Caller(home)
        self.json = json
        self.typed = typed  # whether a person has typed the command; a shell's is found out when it matters
        self.host = host  # None unless the command came from inside an agent
        self._member = member
        self._team = member.team if member else None
        self._borrowed = member is not None

    def open(self, create: bool = False) -> Team:
        """The team. Only a command that may start one asks to `create` it; to the rest, a missing team is empty."""
        if self._team is not None and create and not self._team.exists:
            self.close()
        if self._team is None:
            self._team = Team(self.team_name, self.home, create=create)
            if self.is_read_by_model:
                self._team.show_as_to_models()
        return self._team

    @property
    def team(self) -> Team:
        return self.open()

    @property
    def member(self) -> "Member":
        if not self._borrowed:
            self.caller.check_is_no_subagent_of(self.reader.name)
        return self.reader

    @property
    def reader(self) -> "Member":
        """The member, for a command that changes nothing. Its subagents may run those."""
        if self._member is None:
            from teammates.api.member import Member

            member = Member(self.name, self.team, join=False, hints=True)
            if self.caller.is_agent and self.is_person(member.name):
                raise callers.refusal(f"act as {member.name}")
            self._member = member
        return self._member

    @property
    def is_read_by_model(self) -> bool:
        """What is printed in an agent's shell is, and so is what a failing check prints."""
        return self.surface == "cli" and self.caller.is_agent

    def is_person(self, name: str) -> bool:
        return name == HUMAN or any(it.human and key_of(it.name) == key_of(name) for it in self.team.roster())

    @property
    def run(self) -> str:
        """How to start the next command, so that it means the same team and member."""
        if self.surface != "cli":
            return "/team"
        given = {"--team": self.team_name, "--as": self.name}
        return " ".join(["team", *(f"{flag} {argument(value)}" for flag, value in given.items() if value)])

    def limit(self, given: int | None) -> int | None:
        """How much of a list of open things to show. A program gets all of it."""
        if given is None and not self.json:
            return SHOWN
        return given

    def text(self, given: str) -> str:
        """A TEXT argument. From standard input it is taken byte for byte."""
        if not self._is_standard_input(given):
            return given
        data = _standard_input(limits.BODY_BYTES + 1)
        if len(data) > limits.BODY_BYTES:
            raise Refused("limit", "The body is over the limit of 1 MiB (1,048,576 bytes). Send it with --attach.")
        return data.decode(errors="surrogateescape")  # what is not UTF-8 is refused with the rest of the checks

    def author_of(self, given: str) -> "Member":
        """The member that sends a TEXT argument. It is a person's own word only if they typed it in the command."""
        is_typed = self.typed or (self.surface == "cli" and self.caller.has_typed)
        return self.member.as_typed() if is_typed and not self._is_standard_input(given) else self.member

    def _is_standard_input(self, given: str) -> bool:
        return given == "-" and self.surface == "cli"

    def shortened(self, text: str) -> str:
        """The text with short ids. They stay whole for a program, and if the command has left no team to ask."""
        if self.json or self._team is None:
            return text
        try:
            return self._team.shortened(text)
        except TeamError:
            return text

    def paths(self, given: Iterable[str]) -> list[str]:
        """In a shell, paths are relative to the working directory. In an agent, they are relative to its folder."""
        folder = "" if self.surface == "cli" else self.member.folder
        return [os.path.join(folder, os.path.expanduser(path)) for path in given]

    def close(self) -> None:
        """Close what this context opened. A member that it was given stays open."""
        if self._borrowed:
            return
        member, self._member = self._member, None
        team, self._team = self._team, None
        try:
            if member:
                member.close(working=True)
        finally:
            if team:
                team.close()


def _standard_input(most: int) -> bytes:
    if sys.__stdin__ is None:
        raise Usage("no_input", "`-` stands for standard input, which is closed.")
    try:
        with open(0, "rb", closefd=False) as stdin:
            return stdin.read(most)
    except OSError as error:
        raise Usage("no_input", f"`-` stands for standard input, which cannot be read: {error.strerror}.") from None


def plain(value: Any) -> Any:
    """An output's value as JSON's own types."""
    if isinstance(value, list | Iterator):
        return [plain(item) for item in value]
    return value.to_json() if hasattr(value, "to_json") else value


def listed(ctx: Context, items: list[Any], text: Callable[[], str], empty: str, limit: int | None = None) -> Output:
    """The output for a list. Its text says so if the list is empty, or was cut at `limit`."""
    if ctx.json:
        return Output(items, "")
    if not items:
        return Output(items, empty)
    if limit and len(items) >= limit:
        return Output(items, tones.lines(text(), f"At most {limit} are shown; --limit shows more."))
    return Output(items, text())
