"""These rules say when an offer's timer fires, and what it does then.

Timers are lazy. A row's `due` is only the soonest that its timer could fire, so the row need not be rewritten each time
that its worker does something. When that time comes, `alarm` gives either what is to happen now or a later time.
"""

from typing import Literal, NamedTuple

from teammates.guard.clock import Clock, time_left
from teammates.protocol import limits
from teammates.protocol.rows import Claim, MemberRow, Offer
from teammates.protocol.states import BEGUN, POOLS, PROPOSED, QUEUES
from teammates.protocol.times import in_words, span


class Situation(NamedTuple):
    """What a request's timer depends on, beyond its own row."""

    worker: MemberRow | None = None
    awaits: bool = False  # the worker waits for a sub-request or a clarify of its own
    replied_at: float = 0  # when the last unread reply to one of those came
    unreachable_since: float | None = None  # of the worker's machine
    acknowledged_since: float = 0  # from when that machine can be expected to have taken the message in
    staffed_at: float = 0  # when another member could last have taken the request from its pool, or reviewed it
    waiting_since: float = 0  # of a proposal, for the landing queue


Action = Literal[
    "expire",  # end it, as its deadline has passed
    "overrun",  # end it and stop its run, as the work has passed its limit
    "time_out",  # end it, as nothing has happened for too long
    "remind",  # deliver the request again
    "unanswered",  # end it, as the reminder did not help
    "warn",  # tell the asker that the worker cannot be reached
    "move_on",  # put it back in its pool
    "pass_on",  # the same, but at the cost of no attempt, as its worker was stopped on purpose
    "drop",  # end it, as its proposal has waited for too long
    "ask_human",  # for the review that no member is there to do
    "doubt",  # give another machine one last chance to confirm that the message has arrived
    "dead",  # make it a dead letter, as that machine has not
    "assume_outcome",  # stop waiting for the asker's machine to say how it ended
]


class Alarm(NamedTuple):
    at: float
    action: Action
    why: str = ""


def alarm(offer: Offer, situation: Situation, clock: Clock) -> Alarm:
    """What happens next to an offer, if nothing else does."""
    if offer.lane == "done":
        return Alarm(clock.after(offer.since, limits.ABSENT_SECONDS), "assume_outcome")
    if offer.lane == "posted":
        return _posted(offer, situation, clock)
    if offer.lane == "away":
        found = _away(offer, situation, clock)
    elif offer.lane == "landing":
        return _proposed(offer, situation, clock)
    elif offer.lane in PROPOSED:
        found = _proposed(offer, situation, clock)
    elif offer.lane in POOLS:
        found = _nobody_there(max(offer.since, situation.staffed_at), clock)
    else:
        found = _here(offer, situation, clock)
    if offer.working_since is not None:
        used_up_at = clock.after(offer.working_since, time_left(offer))
        if used_up_at <= max(found.at, clock.now):
            found = Alarm(used_up_at, "overrun", f"the work on it passed its limit of {span(offer.time_limit or 0)}")
    deadline = offer.deadline_at
    if deadline and (offer.lane == "after" or deadline <= max(found.at, clock.now)):
        return Alarm(deadline, "expire", "its deadline passed")
    return found


def _posted(offer: Offer, situation: Situation, clock: Clock) -> Alarm:
    """Mail that is not a request waits for an unreachable machine for ever, but a reachable one must take it in."""
    start = max(offer.since, situation.acknowledged_since) if situation.unreachable_since is None else clock.now
    at = clock.after(start, limits.ABSENT_SECONDS)
    return Alarm(at, "dead", "its recipient's machine did not take it in") if offer.warned else Alarm(at, "doubt")


def _away(offer: Offer, situation: Situation, clock: Clock) -> Alarm:
    """For a request whose worker is on another machine."""
    has_arrived = offer.progress != "sent"
    # Without this bound, a machine that comes and goes and never takes the request would restart the timer for ever.
    latest_start = clock.now if has_arrived else offer.since + limits.ABSENT_SECONDS
    if situation.unreachable_since is not None:
        start = max(offer.since, min(situation.unreachable_since, latest_start))
        return _unreachable(offer, situation, start, clock)
    if has_arrived:  # the worker's machine runs the timers
        return _look_again_later(clock)
    return _nobody_there(max(offer.since, min(situation.acknowledged_since, latest_start)), clock)


def _unreachable(offer: Offer, situation: Situation, start: float, clock: Clock) -> Alarm:
    """The asker is warned first. Then the request moves on, if another member can take it, or else times out."""
    if offer.pool and situation.staffed_at >= clock.now:
        end = _after(start, limits.MOVE_ON_SECONDS, clock, "move_on", "its worker was unreachable")
    else:
        end = _after(start, limits.ABSENT_SECONDS, clock, "time_out", "its worker was unreachable")
    if end.at <= clock.now:
        return end
    if not offer.warned:
        return Alarm(clock.after(start, limits.RETURN_SECONDS), "warn")
    if offer.pool:  # check again soon, as a member who can take it may come
        return _or_look_soon(end, clock)
    return end


def _proposed(offer: Offer, situation: Situation, clock: Clock) -> Alarm:
    """For a task whose answer has proposed a change. A review is a request with timers of its own."""
    if offer.lane == "in_review":
        since = max(offer.since, situation.staffed_at)
        return _after(since, limits.REVIEWER_SECONDS, clock, "ask_human", "no reviewer was there")
    if offer.lane == "landing":  # it may well have landed, so the next queue gets all the time that there is to look
        end = _after(offer.since, limits.STALLED_SECONDS, clock, "drop", "nobody could tell whether it had landed")
    else:
        end = _after(situation.waiting_since, limits.ABSENT_SECONDS, clock, "drop", "its change could not land")
    # Look again soon, since any transaction starts a landing queue that has died.
    return _or_look_soon(end, clock)


def _here(offer: Offer, situation: Situation, clock: Clock) -> Alarm:
    """For a request whose worker is on this machine."""
    worker = situation.worker
    if worker and offer.lane in BEGUN and not (worker.human or worker.guest):
        found = _active(offer, worker, situation, clock)
    elif worker and offer.lane in (*QUEUES, "next"):
        found = _queued(offer, worker, clock)
    else:
        return _nobody_there(offer.since, clock)
    last_run = max(offer.since, worker.ran_at)
    limit = _after(last_run, limits.STALLED_SECONDS, clock, "time_out", "its worker began and ended no run")
    return found if found.at <= limit.at else limit


def _active(offer: Offer, worker: MemberRow, situation: Situation, clock: Clock) -> Alarm:
    """A worker that falls quiet is reminded once, and then the request ends."""
    if situation.awaits or (worker.seat and worker.status in ("working", "blocked")):
        quiet_since = clock.now
    else:
        quiet_since = max(offer.since, situation.replied_at, worker.ran_at, worker.status_at if worker.seat else 0)
    if is_left_behind(offer, worker) and not situation.awaits:
        return _left_behind(quiet_since, situation, clock)
    reminder = _after(quiet_since, limits.QUIET_SECONDS, clock, "remind", "nobody worked on it")
    if worker.seat is None or offer.lane == "remind":
        return reminder._replace(action="time_out")
    if offer.reminded:
        why = "its worker was reminded, and then said nothing"
        return _after(quiet_since, limits.QUIET_SECONDS, clock, "unanswered", why)
    return reminder


def is_left_behind(offer: Offer, worker: MemberRow) -> bool:
    """Whether a begun request from a pool is with an agent that was stopped. A crash would have given it back.

    Only the work in a worktree can go along to another member.
    """
    is_stopped = bool(worker.harness) and worker.seat is None and not worker.run
    return is_stopped and bool(offer.pool and worker.worktree) and offer.lane in BEGUN


def _left_behind(since: float, situation: Situation, clock: Clock) -> Alarm:
    """While nobody else could take it, it stays with the worker whose conversation knows it."""
    if situation.staffed_at >= clock.now:
        return _after(since, limits.RETURN_SECONDS, clock, "pass_on", "its worker was stopped")
    end = _after(since, limits.ABSENT_SECONDS, clock, "pass_on", "its worker was stopped")
    return _or_look_soon(end, clock)  # a member who can take it may come


def _queued(offer: Offer, worker: MemberRow, clock: Clock) -> Alarm:
    """No time counts while the worker is there and will get to the request by itself."""
    if worker.auto != "on":
        return _nobody_there(offer.since, clock)
    if worker.seat and worker.wakes:
        return _look_again_later(clock)
    return _nobody_there(max(offer.since, worker.last_seen), clock)


def _nobody_there(since: float, clock: Clock) -> Alarm:
    return _after(since, limits.ABSENT_SECONDS, clock, "time_out", "nobody was there to take it")


def _look_again_later(clock: Clock) -> Alarm:
    """Somebody is there now, so the time-out is as far off as it can be."""
    return _nobody_there(clock.now, clock)


def _or_look_soon(end: Alarm, clock: Clock) -> Alarm:
    """An ending that is still far off is looked at again meanwhile."""
    return end._replace(at=min(end.at, clock.now + limits.RETURN_SECONDS))


def _after(start: float, seconds: int, clock: Clock, action: Action, why: str) -> Alarm:
    return Alarm(clock.after(start, seconds), action, f"{why} for {in_words(seconds)}")


def counts_as_work(worker: MemberRow, awaits_only_people: bool) -> bool:
    """Whether time counts towards the limit of a worker's active request. Waiting for a teammate does."""
    if worker.human or worker.status in ("offline", "blocked"):
        return False
    return not awaits_only_people or bool(worker.run and worker.hosted)


def claim_expiry(claim: Claim, holder: MemberRow, clock: Clock) -> float:
    """When a claim lapses if its holder does nothing more."""
    active_at = clock.now if holder.seat and holder.run else max(claim.created_at, holder.last_seen)
    return clock.after(active_at, limits.CLAIM_SECONDS)
