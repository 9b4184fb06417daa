"""These rules say how timers count time, and how soon one could fire. `alarms.py` says what happens then."""

from typing import Literal, NamedTuple

from teammates.protocol import limits
from teammates.protocol.names import GUARD, HERE
from teammates.protocol.rows import Offer, Settings
from teammates.protocol.states import BEGUN, ENDINGS, PROPOSED

Chore = Literal["mend", "note_sleep", "catch_up", "lose_machines", "fire_timers"]  # the kinds of upkeep


class Clock(NamedTuple):
    """Time as timers count it. Only deadlines run while the machine sleeps, or the team is stopped or archived."""

    now: float
    paused: bool = False
    uncounted: tuple[tuple[float, float], ...] = ()  # when each sleep or pause ended, and how long it was

    def after(self, start: float, seconds: float) -> float:
        """The time at which `seconds` will have been counted since `start`."""
        if self.paused:
            return self.now + seconds
        return start + seconds + self._left_out(start)

    def since(self, start: float) -> float:
        """The seconds that have been counted since `start`. A pause that has not ended is not left out."""
        return max(0, self.now - start - self._left_out(start))

    def _left_out(self, start: float) -> float:
        return sum(min(length, end - start) for end, length in self.uncounted if end > start)


def first_due(offer: Offer) -> float | None:
    """The soonest that the timer of an offer that has just moved could fire, or None if it needs no timer."""
    if offer.lane == "done":
        awaits_outcome = offer.origin != HERE and offer.outcome is None and offer.progress in ENDINGS
        return offer.since + limits.ABSENT_SECONDS if awaits_outcome else None
    if not offer.request:
        if offer.progress == "sent":
            return offer.since + limits.ABSENT_SECONDS
        tells_of_crash = offer.sender == GUARD and offer.kind == "update" and offer.lane == "run"
        return offer.since + limits.RETURN_SECONDS if tells_of_crash else None
    if offer.lane == "after":
        return offer.deadline_at
    if offer.lane == "landing":  # not even its deadline ends it now
        return offer.since + limits.RETURN_SECONDS
    if offer.lane == "away" or offer.lane in PROPOSED:
        soonest = offer.since + limits.RETURN_SECONDS
    else:
        soonest = offer.since + (limits.QUIET_SECONDS if offer.lane in BEGUN else limits.ABSENT_SECONDS)
    if offer.working_since is not None:
        soonest = min(soonest, offer.working_since + time_left(offer))
    return min(soonest, offer.deadline_at or soonest)


def time_left(offer: Offer) -> float:
    """The seconds of a request's limit that were left at `working_since`."""
    return (offer.time_limit or 0) - offer.worked


def has_been_away(settings: Settings, now: float) -> bool:
    """Whether the link has been asleep or down, and has not yet been given time to catch up."""
    silent_from = settings.link_ticked_at + limits.SLEPT_SECONDS
    return bool(settings.networked) and now > silent_from and settings.timers_from <= silent_from
