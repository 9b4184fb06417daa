"""Records about the team itself: its members, claims, decisions, pause, spending and repository.

Only a team of several machines sends them. `Inherited`, `Absent`, `Decided` and `Owned` go to one machine that needs
them, and the rest to all. As in `records.py`, a new field goes last, and has a default.
"""

from typing import NamedTuple

from teammates.protocol import limits
from teammates.protocol.messages import Message
from teammates.protocol.names import HERE, split
from teammates.protocol.orders import Order, OrderStep
from teammates.protocol.records import MailRecord
from teammates.protocol.rows import OUTRANKS_NONE, MemberRow
from teammates.protocol.states import Status

_LAST_TIME = 1 << 39  # a clock that is wildly wrong must not take the counter out of a record's range


def next_counter(last: int, now: float) -> int:
    """It is at least the time, so that if two machines that are cut off disagree, the later one wins."""
    return max(last + 1, min(int(now * 100), _LAST_TIME))


class Presence(NamedTuple):
    """All that other machines know of a member. Each field is that of `MemberRow`."""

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
    worktree: bool = False
    doing: str | None = None
    last_words: str | None = None
    asks_for: str | None = None
    told_cost_cap: float | None = None
    told_token_cap: int | None = None


class Inherited(NamedTuple):
    """Tells a machine which names it may take for good. It goes to a copy, or to a machine that missed a move."""

    vacant: tuple[tuple[str, int], ...]  # held by a machine that cannot be reached; each with its epoch
    taken: tuple[str, ...] | None = None  # held by any other; if given, every name that is not listed is free


class Claimed(NamedTuple):
    """A member has made a claim."""

    id: str
    holder: str
    glob: str
    repository: str
    task: str | None
    created_at: float


class Released(NamedTuple):
    """A claim has been released."""

    id: str


class Retired(NamedTuple):
    """Decisions that have been replaced, even if those that replaced them have been pruned."""

    ids: tuple[str, ...]


class Decided(NamedTuple):
    """Tells a new machine of a decision that some other machine accepted. Its files are left out."""

    message: Message


class Absent(NamedTuple):
    """Tells a new machine of another that cannot be reached, as that one was last known."""

    machine: str
    store: str
    name: str
    family: str
    presences: tuple[Presence, ...]
    claims: tuple[Claimed, ...]


class Paused(NamedTuple):
    """The team was paused or resumed. Of two such records, the one with the higher (counter, machine) holds."""

    paused: bool
    counter: int = 0
    machine: str = ""


class Capped(NamedTuple):
    """The caps on what the whole team may spend. The record with the highest (counter, machine) holds."""

    cost: float | None
    tokens: int | None
    counter: int
    machine: str


class Spending(NamedTuple):
    """All that one ledger has counted for a member. The figures only rise, so of two such records the higher holds."""

    task: str  # the request that it was spent on, or `IN_ALL`
    member: str
    ledger: str
    tokens: int
    cost: float
    is_new: bool = True  # false in what a machine is told of the time before it joined


class Tied(NamedTuple):
    """What all machines that land must agree on. The record with the highest (counter, machine) holds."""

    counter: int
    machine: str  # the family of the machine that tied the team; `HERE` in that machine's own store
    branch: str
    check: str | None  # it is only compared with a machine's own, and never run
    review: str | None
    has_remote: bool


class Owned(NamedTuple):
    """Tells a machine whether the sender belongs to its person."""

    is_yours: bool


class Shared(NamedTuple):
    """The text with which a run ended, from a member that shares it."""

    member: str
    text: str


Record = (
    MailRecord | Presence | Inherited | Claimed | Released | Retired | Decided | Absent | Paused | Tied | Shared
    | Capped | Spending | Owned | Order | OrderStep
)  # fmt: skip


def presence_of(member: MemberRow) -> Presence:
    private = split(member.private)
    presence = Presence._make(None if field in private else getattr(member, field) for field in Presence._fields)
    if member.machine != HERE:
        return presence
    cost_cap = member.cost_cap
    if cost_cap is not None and not 0 <= cost_cap <= limits.SPENDING:  # an old store may have any number
        cost_cap = None
    return presence._replace(told_cost_cap=cost_cap, told_token_cap=member.token_cap)


def former_presence_of(member: MemberRow) -> Presence:
    """What a machine says of a name that it once held. It changes nothing for one who knows of a later holder."""
    return presence_of(member)._replace(epoch=OUTRANKS_NONE, gone=True, available=False)
