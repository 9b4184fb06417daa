"""Records about the team itself: its members, claims, decisions and pause. Only a team of several machines sends them.

`Inherited`, `Absent` and `Decided` go to one machine that needs them, and the rest to all. As in `records.py`, a new
field goes last, and has a default.
"""

from typing import NamedTuple

from teammates.protocol.messages import Message
from teammates.protocol.records import MailRecord
from teammates.protocol.rows import MemberRow
from teammates.protocol.states import Status


class Presence(NamedTuple):
    """All that other machines know of a member."""

    key: str
    name: str
    epoch: int
    about: str
    labels: str
    human: bool
    guest: bool
    gone: bool
    harness: str | None
    folder: str | None
    wakes: bool
    status: Status
    why: str | None
    available: bool
    status_at: float
    last_seen: float


class Inherited(NamedTuple):
    """Which names a machine may take for good: one that is a restored or cloned copy, or one that missed a move."""

    vacant: tuple[tuple[str, int], ...]  # held by a machine that cannot be reached; each with its epoch
    taken: tuple[str, ...] | None = None  # held by any other; if given, every name that is not listed is free


class Claimed(NamedTuple):
    id: str
    holder: str
    glob: str
    repository: str
    task: str | None
    created_at: float


class Released(NamedTuple):
    id: str


class Retired(NamedTuple):
    """Decisions that have been replaced, even if those that replaced them have been pruned."""

    ids: tuple[str, ...]


class Decided(NamedTuple):
    """For a newcomer: a decision that another machine accepted, without its files."""

    message: Message


class Absent(NamedTuple):
    """For a newcomer: another machine that cannot be reached, as it was last known."""

    machine: str
    store: str
    name: str
    family: str
    presences: tuple[Presence, ...]
    claims: tuple[Claimed, ...]


class Paused(NamedTuple):
    """Of two, the one with the higher (counter, machine) holds, in whichever order they come."""

    paused: bool
    counter: int = 0
    machine: str = ""


class Shared(NamedTuple):
    """The end-of-turn text of a member that shares it."""

    member: str
    text: str


Record = MailRecord | Presence | Inherited | Claimed | Released | Retired | Decided | Absent | Paused | Shared


def presence_of(member: MemberRow) -> Presence:
    return Presence(*(getattr(member, field) for field in Presence._fields))
