"""How every request comes to an end: reminders, attempts, rests and timers."""

import re
from typing import Literal

from teammates.protocol import limits
from teammates.protocol.names import GUARD, HERE
from teammates.protocol.rows import Claim, Mate, Offer, Settings
from teammates.protocol.states import ACTIVE, POOLS, QUEUES, Ending

_PROVIDER_TROUBLE = (
    r"\b(401|402|429|529)\b|rate.?limit|too many requests|overloaded|quota|usage limit|credit|billing|exhausted"
    r"|unauthori[sz]ed|authenticat|api.?key|/login|log ?in\b|logged (in|out)|token.{0,20}expired"
)


def after_run(offer: Offer, awaits: bool) -> Literal["reset", "remind", "keep", "unanswered"]:
    """What becomes of a request that the model has seen and left open."""
    if awaits:
        return "reset"
    if not offer.reminded:
        return "remind"
    return "keep" if offer.updated else "unanswered"


def survives_crash(offer: Offer) -> bool:
    """Whether the same member gets it again. A request from a label's queue goes back to its asker instead."""
    return offer.pool is None and offer.attempt < limits.ATTEMPTS


def next_attempt(offer: Offer, ending: Ending) -> int | None:
    """The attempt with which a request from a label's queue moves on after its worker's guard ended it, if it does."""
    if ending in ("dead", "timed_out"):
        return offer.attempt + 1 if offer.attempt < limits.ATTEMPTS else None
    return offer.attempt if ending in ("rejected", "failed", "canceled") else None


def rest_for(mate: Mate, error: str) -> int | None:
    """Seconds to pause after a model error that trying again at once cannot cure."""
    if re.search(_PROVIDER_TROUBLE, error, re.IGNORECASE):
        return limits.PAUSE_SECONDS[min(mate.rests, len(limits.PAUSE_SECONDS) - 1)]
    return None


def first_due(offer: Offer) -> float | None:
    """The soonest that a timer of this machine could end the request. `timer` looks closer when that time comes."""
    if not offer.request or offer.lane == "done":
        tells_of_crash = offer.sender == GUARD and offer.kind == "update" and offer.lane == "run"
        return offer.since + limits.RETURN_SECONDS if tells_of_crash else None
    deadline = offer.deadline_at if offer.origin == HERE else None
    if offer.lane == "after" or (offer.lane == "away" and offer.progress != "sent"):
        return deadline
    idle = offer.since + (limits.QUIET_SECONDS if offer.lane in ACTIVE else limits.ABSENT_SECONDS)
    return min(idle, deadline or idle)


def timer(offer: Offer, worker: Mate | None, awaits: bool, paused: bool, now: float) -> tuple[float, str]:
    """When a request that is due really times out, and why."""
    deadline = offer.deadline_at if offer.origin == HERE else None
    if deadline and deadline <= now:
        return deadline, "its deadline passed"
    if offer.lane in ACTIVE and worker is not None and not (worker.human or worker.guest):
        busy = awaits or paused or (worker.seat is not None and worker.status in ("working", "blocked"))
        start = now if busy else max(offer.since, worker.ran_at, worker.status_at if worker.seat else 0)
        found = start + limits.QUIET_SECONDS, "nobody worked on it for 20 minutes"
    else:
        start = now if paused else offer.since
        if worker is not None and worker.auto == "on" and offer.lane in (*QUEUES, "next"):
            start = now if worker.seat else max(start, worker.last_seen)
        elif worker is not None and offer.lane in POOLS:  # any member with the label who is there
            start = now
        found = start + limits.ABSENT_SECONDS, "nobody was there to take it for 24 hours"
    return (deadline, "its deadline passed") if deadline and deadline <= found[0] else found


def timers_from(settings: Settings, now: float) -> float:
    """After a sleep the answers may be waiting on other machines, so timers hold until the link has caught up."""
    if settings.networked and now - settings.link_ticked_at > limits.SLEPT_SECONDS:
        return now + limits.CATCH_UP_SECONDS
    return min(settings.timers_from, now + limits.CATCH_UP_SECONDS)  # the clock may have been set back


def claim_expiry(claim: Claim, holder: Mate, now: float) -> float:
    active_at = now if holder.seat and holder.run else max(claim.created_at, holder.last_seen)
    return active_at + limits.CLAIM_SECONDS
