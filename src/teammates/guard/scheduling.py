"""These rules say what reaches a model, and when.

A member works on one request at a time. `ADMITS` says which other requests may reach it meanwhile.
"""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Literal

from teammates.guard.addressing import is_peer
from teammates.protocol import limits
from teammates.protocol.kinds import CLOSING, WORK
from teammates.protocol.messages import Message
from teammates.protocol.names import HERE, PERMISSION_THREAD, split
from teammates.protocol.rows import MemberRow, Offer, Settings
from teammates.protocol.states import ACTIVE, CALLED_OFF, CRASHED, QUEUES, UNTRUSTED, Lane, Status

if TYPE_CHECKING:
    from teammates.protocol.drafts import Draft

LaneSizes = Mapping[Lane, int]  # how many messages a member has in each lane that is not empty
Activity = Literal["idle", "working", "on a request", "waiting"]

# The queues from which a member is given a request, for each activity.
ADMITS: dict[Activity, tuple[Lane, ...]] = {
    "idle": QUEUES,
    "working": ("urgent", "question"),  # in a run for its human, or for nothing that is still open
    "on a request": ("urgent",),
    # Between runs, with a request open. It takes sub-requests, so that members who ask each other cannot deadlock.
    "waiting": ("urgent", "question", "subtask"),
}
PAUSE_REASON = "the team is paused; `team resume` starts it"
TEAM_CAP_REASON = "the team has spent its budget; `team budget` says how to go on"
ASKING_REASON = "has asked the human for a permission"
_NO_STALLS = (PAUSE_REASON, TEAM_CAP_REASON, ASKING_REASON)
# How these reasons begin. They are all that other machines know of a member's trouble.
OWN_CAP_REASON = "has spent its budget"
BACKOFF_REASON = "paused after a model error"
REFUSED_REASON = f"{BACKOFF_REASON} that needs its human"
FAILING_REASON = "its last model call failed"


# How a member stands


def obstacle(member: MemberRow, settings: Settings) -> str | None:
    """Why nothing at all may be delivered to this member."""
    if member.human or not settings.is_stopped:
        return own_obstacle(member)
    return own_obstacle(member) or (PAUSE_REASON if settings.paused else TEAM_CAP_REASON)


def own_obstacle(member: MemberRow) -> str | None:
    """Why nothing may be delivered to this member, leaving aside what stops the whole team."""
    if member.blocked:
        return member.blocked
    if member.halted:
        return "stopped by its human, until they type again"
    if member.context_full:
        return "its context is full; compact it, or begin a new conversation"
    if member.backoff_until:
        return f"{REFUSED_REASON if is_refused(member) else BACKOFF_REASON}: {member.last_error}"
    return own_cap(member)


def own_cap(member: MemberRow) -> str | None:
    """The reason to give if a member has reached a cap of its own."""
    if member.cost_cap is None and member.token_cap is None:
        return None
    from teammates.guard import caps

    return f"{OWN_CAP_REASON} {caps.describe(member)}" if caps.reached(member) else None


def needs_its_human(member: MemberRow, settings: Settings, is_kept: bool) -> bool:
    """Whether a member will do no more work until a person acts. One that `is_kept` is started again if it dies."""
    if settings.is_stopped or member.unready or own_cap(member) or member.auto != "on":
        return True
    if member.seat is None:
        return not is_kept
    is_at_dialog = member.blocked not in (None, ASKING_REASON)  # a headless worker's question ends by itself
    return is_at_dialog or bool(member.halted or member.context_full) or is_refused(member)


def is_refused(member: MemberRow) -> bool:
    """Whether its provider keeps refusing its account, login or model. Once or twice may be a passing fault."""
    return member.refusals >= limits.REFUSALS


def is_failing(member: MemberRow) -> bool:
    """Whether its model has failed, and no run has ended well since."""
    if member.machine == HERE:
        return bool(member.failures)
    return (member.why or "").startswith((FAILING_REASON, BACKOFF_REASON))


def stall_of(member: MemberRow) -> str | None:
    """Why a member can do no work, although it is there. What stops the whole team is not a stall.

    Nor is the wait for a permission, which is short, and of which the human knows from the question.
    """
    if member.machine == HERE:
        return (own_obstacle(member) if member.seat and member.blocked != ASKING_REASON else None) or member.unready
    # Of another machine's member, we know only the status that it broadcasts.
    is_stalled = member.status == "blocked" and member.why not in _NO_STALLS and not member.gone
    return member.why if is_stalled else None


def status(member: MemberRow, sizes: LaneSizes, settings: Settings) -> tuple[Status, str | None, bool]:
    """A member's status, the reason for it, and whether a request from a pool would be next in line."""
    has_active = "active" in sizes or "remind" in sizes
    if member.seat is None:
        if member.run and has_active:  # `team recv` gives the seat back while its caller works
            return "working", None, False
        if member.blocked in (CRASHED, UNTRUSTED) and not member.unready:
            return "offline", member.blocked, False
        return ("unknown" if member.human else "offline"), None, False
    if why := obstacle(member, settings):
        return "blocked", why, False
    doubt = f"{FAILING_REASON}: {member.last_error}" if member.failures else None
    if member.run:
        return "working", doubt, False
    if member.unready:
        return "blocked", member.unready, False
    if not member.wakes and not has_active:
        return "unknown", "cannot be woken; it reads its mail when it asks for it", False
    if member.auto != "on" and not has_active:
        return "unknown", f"auto is {member.auto}, so requests do not wake it", False
    activity: Literal["waiting", "idle"] = "waiting" if has_active else "idle"
    if not member.labels or member.auto != "on":
        return activity, doubt, False
    has_work_ahead = "remind" in sizes or any(lane in sizes for lane in ADMITS[activity])
    return activity, doubt, not has_work_ahead


def activity_of(member: MemberRow, active: list[Offer], between_runs: bool = False) -> Activity:
    """A member's activity, given its active requests. With `between_runs`, its run is taken to have ended."""
    if between_runs or not member.run:
        return "waiting" if active else "idle"
    if member.run == "human":  # such a run is on a request only if that was handed over during it
        active = [offer for offer in active if offer.since >= member.ran_at]
    return "on a request" if active else "working"


def open_lanes(member: MemberRow, activity: Activity, sizes: LaneSizes) -> list[Lane]:
    """The lanes from which the next delivery may come. Replies go first, then reminders, then requests."""
    if "next" in sizes:
        return ["next"]
    if "remind" in sizes:
        return ["remind"]
    return [lane for lane in ADMITS[activity] if lane in sizes] if member.auto == "on" else []


# Where a message waits


def lane_of(message: Message, named: bool, request: Message | None, offer: Offer | None, to_asker: bool) -> Lane:
    """Where a message waits for its recipient. If it is a reply, `request` and its `offer` are what it is about."""
    kind = message.kind
    if kind in WORK:
        return _queue_of(message)
    is_not_for_model = request is not None and (request.by_human or request.thread == PERMISSION_THREAD)
    if kind == "fyi" or (to_asker and is_not_for_model):
        return "card"
    if offer is not None and kind in CLOSING and (offer.replaced or offer.outcome in CALLED_OFF):
        return "run"  # nobody is waiting for it any more
    if offer is not None and kind == "update" and not to_asker and not offer.ended:
        return "next" if offer.lane in ACTIVE else "early"
    if kind in ("note", "update") and message.priority != "urgent":
        return "step" if named and kind == "note" else "run"
    return "next"


def _queue_of(message: Message) -> Lane:
    if message.priority == "urgent":
        return "urgent"
    if message.kind == "question":
        return "question"
    return "subtask" if message.parent else "task"


def is_held(message: Message, sender: MemberRow | None, recipient: MemberRow) -> bool:
    """Mail from a stranger waits for a human. A reply was asked for, so only `peer remove` holds it."""
    if sender is None or sender is recipient:
        return False
    if message.re:
        return sender.key in split(recipient.removed)
    return not is_peer(recipient, sender)


def is_too_busy(member: MemberRow, lane: Lane, activity: Activity, sizes: LaneSizes) -> bool:
    """Whether a member with `when_busy: reject` turns this request down."""
    if member.status not in ("idle", "working", "waiting"):
        return False
    if activity == "idle" and member.auto == "on" and any(queue in sizes for queue in QUEUES):
        activity = "on a request"  # it is about to start on one that is queued
    return activity in ("on a request", "waiting") and lane not in ADMITS[activity]


def takes_from_pool(status: Status, available: bool, has_parent: bool) -> bool:
    """An idle member takes any request from a pool, and a waiting one takes only a sub-request."""
    return available and (status == "idle" or has_parent)


# The loop brake


def wakes(message: "Message | Draft", from_asker: bool = False) -> bool:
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
