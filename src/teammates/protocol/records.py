"""What the asker's side and the worker's side tell each other, on one machine as between two.

Each fact has one writer. `Mail` and `Ended` come from the machine that accepted the message, `Progress` from the
recipient's. `Asked`, `Inherited`, `Absent` and `Decided` go to one machine that needs them, and the rest to all.

Records wait in stores through an upgrade, so a new field goes last, and has a default.
"""

from typing import Literal, NamedTuple

from teammates.protocol.messages import Message
from teammates.protocol.states import Ending, State, Status

# To each other machine there are two numbered streams, so that a file holds up no other mail.
MAIL_STREAM = 0
FILE_STREAM = 1  # of chunks alone


class Target(NamedTuple):
    recipient: str
    offer: int = 1
    attempt: int = 1
    named: bool = True  # addressed by name, not as one of a group
    pool: str | None = None  # the label, if any free member may take it


class Mail(NamedTuple):
    message: Message
    targets: tuple[Target, ...]  # none, if it is only for the record
    last_chunk: int = 0  # the number, in the stream of files, of the last chunk of its attachments


class Progress(NamedTuple):
    id: str
    recipient: str
    offer: int
    state: State
    position: int | None
    attempt: int
    reason: str | None
    final: bool = False  # the ending holds even for a request from a label's queue


class Ended(NamedTuple):
    id: str
    recipient: str
    offer: int
    outcome: Ending
    reason: str | None
    reply: str | None


class Asked(NamedTuple):
    """A copy of an open request, for the machine that its asker has moved to."""

    message: Message


class CallOff(NamedTuple):
    """From an asker who has moved: it cancels or supersedes a request that another machine accepted."""

    id: str
    ending: Literal["canceled", "superseded"]
    reason: str


class Inherited(NamedTuple):
    """Which names a machine may take for good: one that is a restored or cloned copy, or one that missed a move."""

    vacant: tuple[tuple[str, int], ...]  # held by a machine that cannot be reached; each with its epoch
    taken: tuple[str, ...] | None = None  # held by any other; if given, every name that is not listed is free


class Retired(NamedTuple):
    """Decisions that have been replaced, even if those that replaced them have been pruned."""

    ids: tuple[str, ...]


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


class Claimed(NamedTuple):
    id: str
    holder: str
    glob: str
    repository: str
    task: str | None
    created_at: float


class Absent(NamedTuple):
    """For a newcomer: another machine that cannot be reached, as it was last known."""

    machine: str
    store: str
    name: str
    family: str
    presences: tuple[Presence, ...]
    claims: tuple[Claimed, ...]


class Decided(NamedTuple):
    """For a newcomer: a decision that another machine accepted, without its files."""

    message: Message


class Released(NamedTuple):
    id: str


class Paused(NamedTuple):
    """Of two, the one with the higher (counter, machine) holds, in whichever order they come."""

    paused: bool
    counter: int = 0
    machine: str = ""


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
    size: int = 0  # of the whole file


Record = (
    Mail
    | Progress
    | Ended
    | Asked
    | CallOff
    | Inherited
    | Retired
    | Presence
    | Claimed
    | Absent
    | Decided
    | Released
    | Paused
    | Shared
    | Chunk
)
