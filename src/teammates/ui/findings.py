"""A finding is one line of what `team doctor` says."""

from typing import Literal, NamedTuple

Level = Literal["ok", "remark", "fault"]


class Finding(NamedTuple):
    level: Level
    check: str
    text: str
    fix: str | None = None
    team: str | None = None
