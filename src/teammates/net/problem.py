"""What can keep a machine off its team's network."""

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
_STATUS = {"bad_option": 2, "bad_invite": 2, "wrong_token": 3, "other_version": 3, "broker_refused": 3}


class Problem(TeamError):
    """A cause that the user can do something about, in words that say what."""

    code: Code

    def __init__(self, code: Code, message: str) -> None:
        super().__init__(code, message)
        self.status = _STATUS.get(code, 1)
