"""What the asker's side and the worker's side tell each other, on one machine as between two.

Each fact has one writer. `Mail` and `Ended` come from the machine that accepted the message, `Progress` from the
recipient's. The rest go to every machine.
"""

from typing import NamedTuple

from teammates.protocol.messages import Message
from teammates.protocol.states import Ending, State, Status


class Target(NamedTuple):
    recipient: str
    offer: int = 1
    attempt: int = 1
    named: bool = True  # addressed by name, not as one of a group
    pool: str | None = None  # the label, if any free member may take it


class Mail(NamedTuple):
    message: Message
    targets: tuple[Target, ...]  # none, if it is only for the record


class Progress(NamedTuple):
    id: str
    recipient: str
    offer: int
    state: State
    position: int | None
    attempt: int
    reason: str | None


class Ended(NamedTuple):
    id: str
    recipient: str
    offer: int
    outcome: Ending
    reason: str | None
    reply: str | None


class Card(NamedTuple):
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
    clear: bool
    status_at: float
    last_seen: float


class Claimed(NamedTuple):
    id: str
    holder: str
    glob: str
    repository: str
    task: str | None
    created_at: float


class Released(NamedTuple):
    id: str


class Paused(NamedTuple):
    paused: bool


class Shared(NamedTuple):
    """The end-of-turn text of a member that shares it."""

    member: str
    text: str


class Chunk(NamedTuple):
    """Part of an attachment. In the outbox it has no data yet."""

    id: str
    place: int  # among the message's attachments
    name: str
    start: int
    data: str = ""  # base64


Record = Mail | Progress | Ended | Card | Claimed | Released | Paused | Shared | Chunk
