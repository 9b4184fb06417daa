"""What can keep a machine off its team's network."""

from typing import Literal

Code = Literal[
    "bad_option",
    "bad_invite",
    "bad_settings",
    "wrong_token",
    "other_version",
    "unreachable",
    "cannot_listen",
    "missing_program",
    "broker_refused",
    "link_failed",
]


class Problem(Exception):
    """A cause that the user can do something about, in words that say what."""

    def __init__(self, code: Code, message: str) -> None:
        super().__init__(message)
        self.code = code
