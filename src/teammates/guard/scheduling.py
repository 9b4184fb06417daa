"""What reaches a model, and when. One request is active at a time; `ADMITS` says which may be let in early."""

from collections.abc import Mapping

from teammates.guard.addressing import is_peer
from teammates.protocol import limits
from teammates.protocol.drafts import Draft
from teammates.protocol.kinds import CLOSING, WORK
from teammates.protocol.messages import Message
from teammates.protocol.names import HERE, split
from teammates.protocol.rows import MemberRow, Offer, Settings
from teammates.protocol.states import ACTIVE, QUEUES, Lane, Status

LaneSizes = Mapping[Lane, int]  # how many messages a member has in each lane that is not empty

_PAUSED = "the team is paused; `team resume` starts it"
ADMITS: dict[str, tuple[Lane, ...]] = {
    "idle": QUEUES,
    "working": ("urgent", "question"),  # for its human, or on nothing that is still open
    "on a request": ("urgent",),
    "waiting": ("urgent", "question", "subtask"),  # so members that ask each other cannot deadlock
}


def obstacle(member: MemberRow, settings: Settings) -> str | None:
    """Why nothing at all may be delivered to this member."""
    paused = _PAUSED if settings.paused and not member.human else None
    return own_obstacle(member) or paused


def own_obstacle(member: MemberRow) -> str | None:
    """The same, apart from what stops the whole team."""
    if member.blocked:
        return member.blocked
    if member.halted:
        return "stopped by its human, until they type again"
    if member.context_full:
        return "its context is full; compact it, or begin a new conversation"
    if member.backoff_until:
        return f"paused after a model error: {member.last_error}"
    if member.cost_cap is not None and member.cost >= member.cost_cap:
        return f"has spent its budget of {member.cost_cap:g}; `team budget` raises it"
    return None


def stall_of(member: MemberRow) -> str | None:
    """Why a member that is there does no work, apart from a pause. Of another machine's, only its card tells."""
    if member.machine == HERE:
        return own_obstacle(member) if member.seat else None
    return member.why if member.status == "blocked" and member.why != _PAUSED and not member.gone else None


def status(member: MemberRow, sizes: LaneSizes, settings: Settings) -> tuple[Status, str | None, bool]:
    """A member's status, the reason for it, and whether a new request would be next in line."""
    active = "active" in sizes or "remind" in sizes
    if member.seat is None:
        # `team recv` gives the seat back while its caller works. Of a person, nothing is known.
        return "working" if member.run and active else "unknown" if member.human else "offline", None, False
    if why := obstacle(member, settings):
        return "blocked", why, False
    if member.run:
        return "working", None, False
    available = (
        member.auto == "on" and "remind" not in sizes and not any(lane in sizes for lane in ADMITS[_rest(active)])
    )
    if not member.wakes and not active:
        return "unknown", "cannot be woken; it reads its mail when it asks for it", False
    if member.auto != "on" and not active:
        return "unknown", f"auto is {member.auto}, so requests do not wake it", False
    return _rest(active), None, available and bool(member.labels)


def _rest(active: bool) -> Status:
    return "waiting" if active else "idle"


def activity_of(member: MemberRow, active: list[Offer], between_runs: bool = False) -> str:
    """The member's row in `ADMITS`, given its active requests. `between_runs` disregards its run."""
    if between_runs or not member.run:
        return _rest(bool(active))
    if member.run == "human":
        active = [offer for offer in active if offer.since >= member.ran_at]
    return "on a request" if active else "working"


def open_lanes(member: MemberRow, row: str, sizes: LaneSizes) -> list[Lane]:
    """The lanes from which the next delivery may come. Of several, the best request goes."""
    if "next" in sizes:
        return ["next"]
    if "remind" in sizes:
        return ["remind"]
    return [lane for lane in ADMITS[row] if lane in sizes] if member.auto == "on" else []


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


def is_held(message: Message, sender: MemberRow | None, recipient: MemberRow) -> bool:
    """Mail from a stranger waits for a human. A reply was asked for, so only `peer remove` holds it."""
    if sender is None or sender is recipient:
        return False
    return sender.key in split(recipient.removed) if message.re else not is_peer(recipient, sender)


def is_too_busy(member: MemberRow, lane: Lane, row: str, sizes: LaneSizes) -> bool:
    """Whether a member with `when_busy: reject` turns this request down."""
    if member.status not in ("idle", "working", "waiting"):
        return False
    if row == "idle" and member.auto == "on" and any(queue in sizes for queue in QUEUES):
        row = "on a request"  # it is about to be
    return row in ("on a request", "waiting") and lane not in ADMITS[row]


def takes_from_pool(status: Status, available: bool, has_parent: bool) -> bool:
    return available and (status == "idle" or has_parent)


def wakes(message: Message | Draft, from_asker: bool = False) -> bool:
    """Whether this message is worth a model call of its own."""
    if message.kind in ("note", "update"):
        return message.priority == "urgent" or from_asker
    return message.kind != "fyi"


def spends_a_wake(message: Message, sender: MemberRow, from_asker: bool) -> bool:
    """Whether the loop brake counts this message: a model's, from a run that no human started."""
    unattended = sender.hosted and sender.run != "human" and not message.by_human
    return unattended and message.kind not in CLOSING and wakes(message, from_asker)


def wake_budget(settings: Settings) -> int:
    return limits.WAKES if settings.wakes is None else settings.wakes
