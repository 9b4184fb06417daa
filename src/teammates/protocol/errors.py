"""Every expected failure, with the exit status that it gives a command."""

from collections.abc import Iterable


class TeamError(Exception):
    """Something went wrong that the caller did not ask for: a full disk, a damaged store, a missing program."""

    status = 1

    def __init__(self, code: str, message: str, choices: Iterable[str] = (), argument: str | None = None) -> None:
        """`choices` are values that would have worked, and `argument` names the command's argument that takes one."""
        super().__init__(message)
        self.code = code
        self.message = message
        self.choices = list(choices)
        self.argument = argument

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return type(self), (self.code, self.message, self.choices, self.argument)


class Refused(TeamError):
    """The team's rules do not allow this. Nothing was changed."""

    status = 3


class Usage(Refused):
    """The call itself is malformed."""

    status = 2


class Evicted(Refused):
    """Another process has taken this member's name, or the member was removed. The holder must stop."""


class TimedOut(TeamError, TimeoutError):
    """Nothing came in time. Whatever was awaited is still open."""

    status = 4
