"""When a timer fires, and what it does.

Timers are lazy. A row's `due` is only the soonest that one could fire, so activity never has to rewrite it. When that
time comes, `alarm` looks closer, and gives either what is to happen now or a later time.
"""

from typing import Literal, NamedTuple

from teammates.guard.clock import Clock
from teammates.protocol import limits
from teammates.protocol.rows import Claim, MemberRow, Offer
from teammates.protocol.states import ACTIVE, POOLS, QUEUES


class Situation(NamedTuple):
    """What a request's timer depends on, beyond its own row."""

    worker: MemberRow | None = None
    awaits: bool = False  # an open sub-request or clarify
    replied_at: float = 0  # when the last unread reply to one of those came
    unreachable_since: float | None = None  # of the worker's machine
    acknowledged_since: float = 0  # from when that machine can be expected to have taken it in
    staffed_at: float = 0  # when someone else could last have taken it from its label's queue


class Alarm(NamedTuple):
    at: float
    action: Literal["expire", "time_out", "remind", "unanswered", "warn", "move_on", "settle", "doubt", "bury"]
    why: str = ""


_ABSENT = "nobody was there to take it for 24 hours"
_QUIET = "nobody worked on it for 20 minutes"


def alarm(offer: Offer, situation: Situation, clock: Clock) -> Alarm:
    """What happens next to an offer, if nothing else does."""
    if offer.lane == "done":  # the asker's machine has not said how it ended, and may never
        return Alarm(clock.after(offer.since, limits.ABSENT_SECONDS), "settle")
    if offer.lane == "posted":  # it waits for an absent machine for ever, but one that is there must take it in
        start = max(offer.since, situation.acknowledged_since) if situation.unreachable_since is None else clock.now
        at = clock.after(start, limits.ABSENT_SECONDS)
        return Alarm(at, "bury", "its recipient's machine did not take it in") if offer.warned else Alarm(at, "doubt")
    if offer.lane == "away":
        found = _away(offer, situation, clock)
    elif offer.lane in POOLS:
        found = Alarm(clock.after(max(offer.since, situation.staffed_at), limits.ABSENT_SECONDS), "time_out", _ABSENT)
    else:
        found = _here(offer, situation, clock)
    deadline = offer.deadline_at
    if deadline and (offer.lane == "after" or deadline <= max(found.at, clock.now)):
        return Alarm(deadline, "expire", "its deadline passed")
    return found


def _away(offer: Offer, situation: Situation, clock: Clock) -> Alarm:
    has_arrived = offer.progress != "sent"
    latest = clock.now if has_arrived else offer.since + limits.ABSENT_SECONDS  # its machine may come and go for ever
    if situation.unreachable_since is None:  # once it has arrived, the worker's machine keeps the time
        start = clock.now if has_arrived else max(offer.since, min(situation.acknowledged_since, latest))
        return Alarm(clock.after(start, limits.ABSENT_SECONDS), "time_out", _ABSENT)
    start = max(offer.since, min(situation.unreachable_since, latest))
    end = Alarm(clock.after(start, limits.ABSENT_SECONDS), "time_out", "its worker was unreachable for 24 hours")
    if offer.pool and situation.staffed_at >= clock.now:
        end = Alarm(clock.after(start, limits.MOVE_ON_SECONDS), "move_on", "its worker was unreachable for 10 minutes")
    if end.at > clock.now and not offer.warned:
        return Alarm(clock.after(start, limits.RETURN_SECONDS), "warn")
    if offer.pool and end.at > clock.now:  # look again, as someone who can take it may come
        return end._replace(at=min(end.at, clock.now + limits.RETURN_SECONDS))
    return end


def _here(offer: Offer, situation: Situation, clock: Clock) -> Alarm:
    worker = situation.worker
    is_active, is_in_line = offer.lane in ACTIVE, offer.lane in (*QUEUES, "next")
    if worker is None or not (is_active or is_in_line) or (is_active and (worker.human or worker.guest)):
        return Alarm(clock.after(offer.since, limits.ABSENT_SECONDS), "time_out", _ABSENT)
    found = _active(offer, worker, situation, clock) if is_active else _in_line(offer, worker, clock)
    limit = clock.after(max(offer.since, worker.ran_at), limits.STALLED_SECONDS)
    return found if found.at <= limit else Alarm(limit, "time_out", "its worker began and ended no run for 7 days")


def _active(offer: Offer, worker: MemberRow, situation: Situation, clock: Clock) -> Alarm:
    if situation.awaits or (worker.seat and worker.status in ("working", "blocked")):
        start = clock.now
    else:
        start = max(offer.since, situation.replied_at, worker.ran_at, worker.status_at if worker.seat else 0)
    at = clock.after(start, limits.QUIET_SECONDS)
    if worker.seat is None or offer.lane == "remind":
        return Alarm(at, "time_out", _QUIET)
    if offer.reminded:
        return Alarm(at, "unanswered", "its worker was reminded, and then said nothing for 20 minutes")
    return Alarm(at, "remind", _QUIET)


def _in_line(offer: Offer, worker: MemberRow, clock: Clock) -> Alarm:
    start = offer.since
    if worker.auto == "on":
        start = clock.now if worker.seat and worker.wakes else max(start, worker.last_seen)
    return Alarm(clock.after(start, limits.ABSENT_SECONDS), "time_out", _ABSENT)


def claim_expiry(claim: Claim, holder: MemberRow, clock: Clock) -> float:
    active_at = clock.now if holder.seat and holder.run else max(claim.created_at, holder.last_seen)
    return clock.after(active_at, limits.CLAIM_SECONDS)
