"""What reaches a model, and when. One request is active at a time; `ADMITS` says which may be let in early."""

from collections.abc import Mapping

from teammates.guard.addressing import is_peer
from teammates.protocol import limits
from teammates.protocol.drafts import Draft
from teammates.protocol.kinds import CLOSING, WORK
from teammates.protocol.messages import Message
from teammates.protocol.names import HERE, split
from teammates.protocol.rows import Mate, Offer, Settings
from teammates.protocol.states import ACTIVE, QUEUES, Lane, Status

Shelf = Mapping[Lane, int]  # how many messages a member has in each lane that is not empty

_PAUSED = "the team is paused; `team resume` starts it"
ADMITS: dict[str, tuple[Lane, ...]] = {
    "idle": QUEUES,
    "working": ("urgent", "question"),  # for its human, or on nothing that is still open
    "on a request": ("urgent",),
    "waiting": ("urgent", "question", "subtask"),  # so members that ask each other cannot deadlock
}


def obstacle(mate: Mate, settings: Settings) -> str | None:
    """Why nothing at all may be delivered to this member."""
    paused = _PAUSED if settings.paused and not mate.human else None
    return own_obstacle(mate) or paused


def own_obstacle(mate: Mate) -> str | None:
    """The same, apart from what stops the whole team."""
    if mate.blocked:
        return mate.blocked
    if mate.halted:
        return "stopped by its human, until they type again"
    if mate.full:
        return "its context is full; compact it, or begin a new conversation"
    if mate.resting_until:
        return f"paused after a model error: {mate.trouble}"
    if mate.cost_cap is not None and mate.cost >= mate.cost_cap:
        return f"has spent its budget of {mate.cost_cap:g}; `team budget` raises it"
    return None


def stall_of(mate: Mate) -> str | None:
    """Why a member that is there does no work, apart from a pause. Of another machine's, only its card tells."""
    if mate.machine == HERE:
        return own_obstacle(mate) if mate.seat else None
    return mate.why if mate.status == "blocked" and mate.why != _PAUSED and not mate.gone else None


def status(mate: Mate, shelf: Shelf, settings: Settings) -> tuple[Status, str | None, bool]:
    """A member's status, the reason for it, and whether a new request would be next in line."""
    active = "active" in shelf or "remind" in shelf
    if mate.seat is None:
        # `team recv` gives the seat back while its caller works. Of a person, nothing is known.
        return "working" if mate.run and active else "unknown" if mate.human else "offline", None, False
    if why := obstacle(mate, settings):
        return "blocked", why, False
    if mate.run:
        return "working", None, False
    clear = mate.auto == "on" and "remind" not in shelf and not any(lane in shelf for lane in ADMITS[_rest(active)])
    if not mate.wakes and not active:
        return "unknown", "cannot be woken; it reads its mail when it asks for it", False
    if mate.auto != "on" and not active:
        return "unknown", f"auto is {mate.auto}, so requests do not wake it", False
    return _rest(active), None, clear and bool(mate.labels)


def _rest(active: bool) -> Status:
    return "waiting" if active else "idle"


def row_of(mate: Mate, active: list[Offer], at_rest: bool = False) -> str:
    """The member's row in `ADMITS`, given its active requests. `at_rest` disregards its run."""
    if at_rest or not mate.run:
        return _rest(bool(active))
    if mate.run == "human":
        active = [offer for offer in active if offer.since >= mate.ran_at]
    return "on a request" if active else "working"


def open_lanes(mate: Mate, row: str, shelf: Shelf) -> list[Lane]:
    """The lanes from which the next delivery may come. Of several, the best request goes."""
    if "next" in shelf:
        return ["next"]
    if "remind" in shelf:
        return ["remind"]
    return [lane for lane in ADMITS[row] if lane in shelf] if mate.auto == "on" else []


def queue_of(message: Message) -> Lane:
    if message.priority == "urgent":
        return "urgent"
    return "question" if message.kind == "question" else "subtask" if message.parent else "task"


def lane_of(message: Message, named: bool, request: Message | None, offer: Offer | None, to_asker: bool) -> Lane:
    """Where a message waits for its recipient. If it is a reply, `request` and its `offer` are what it is about."""
    kind = message.kind
    if kind in WORK:
        return queue_of(message)
    if kind == "fyi" or (to_asker and request is not None and request.by_human):
        return "card"
    if offer is not None and kind in CLOSING and (offer.replaced or offer.outcome in ("canceled", "superseded")):
        return "run"  # nobody is waiting for it any more
    if offer is not None and kind == "update" and not to_asker and not offer.ended:
        return "next" if offer.lane in ACTIVE else "early"
    if kind in ("note", "update") and message.priority != "urgent":
        return "step" if named and kind == "note" else "run"
    return "next"


def is_held(message: Message, sender: Mate | None, recipient: Mate) -> bool:
    """Mail from a stranger waits for a human. A reply was asked for, so only `peer remove` holds it."""
    if sender is None or sender is recipient:
        return False
    return sender.key in split(recipient.removed) if message.re else not is_peer(recipient, sender)


def is_too_busy(mate: Mate, lane: Lane, row: str, shelf: Shelf) -> bool:
    """Whether a member with `when_busy: reject` turns this request down."""
    if mate.status not in ("idle", "working", "waiting"):
        return False
    if row == "idle" and mate.auto == "on" and any(queue in shelf for queue in QUEUES):
        row = "on a request"  # it is about to be
    return row in ("on a request", "waiting") and lane not in ADMITS[row]


def takes_from_pool(status: Status, clear: bool, has_parent: bool) -> bool:
    return clear and (status == "idle" or has_parent)


def wakes(message: Message | Draft, from_asker: bool = False) -> bool:
    """Whether this message is worth a model call of its own."""
    if message.kind in ("note", "update"):
        return message.priority == "urgent" or from_asker
    return message.kind != "fyi"


def spends_a_wake(message: Message, sender: Mate, from_asker: bool) -> bool:
    """Whether the loop brake counts this message: a model's, from a run that no human started."""
    unattended = sender.hosted and sender.run != "human" and not message.by_human
    return unattended and message.kind not in CLOSING and wakes(message, from_asker)


def wake_budget(settings: Settings) -> int:
    return limits.WAKES if settings.wakes is None else settings.wakes
