"""Every expected failure, with the exit status that it gives a command."""

from collections.abc import Iterable


class TeamError(Exception):
    """The base of every expected failure. By itself it is one such as a full disk or a damaged store."""

    status = 1  # the exit status of a command that fails with it

    def __init__(self, code: str, message: str, choices: Iterable[str] = (), argument: str | None = None) -> None:
        super().__init__(message)
        self.code = code  # a fixed word for programs to test, such as `disk_full`
        self.message = message  # what went wrong and what to do, for a person
        self.choices = list(choices)  # values that would have worked
        self.argument = argument  # the name of the command's argument that takes one of those

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return type(self), (self.code, self.message, self.choices, self.argument)


class Curable(TeamError):
    """A failure whose cause and cure are also kept apart, for `team doctor`."""

    def __init__(self, code: str, cause: str, cure: str) -> None:
        super().__init__(code, f"{cause}. {cure}.")
        self.cause = cause
        self.cure = cure

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return type(self), (self.code, self.cause, self.cure)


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
