"""A `Problem` is anything that keeps a machine off its team's network."""

from typing import Literal

from teammates.protocol.errors import TeamError

Code = Literal[
    "bad_option",
    "bad_invite",
    "bad_settings",
    "wrong_token",
    "other_version",
    "unreachable",
    "cannot_listen",
    "no_network",
    "missing_program",
    "broker_refused",
    "link_failed",
]
_EXIT_STATUS = {"bad_option": 2, "bad_invite": 2, "wrong_token": 3, "other_version": 3, "broker_refused": 3}


class Problem(TeamError):
    """A cause that the user can do something about, in words that say what."""

    code: Code

    def __init__(self, code: Code, message: str) -> None:
        super().__init__(code, message)
        self.status = _EXIT_STATUS.get(code, 1)


class Unreachable(Problem):
    """An address at which no link or broker answers."""

    def __init__(self, what: str, cause: str) -> None:
        super().__init__("unreachable", f"{what} is unreachable: {cause}")
        self.cause = cause
