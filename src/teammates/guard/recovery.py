"""What follows when a worker falls short: reminders, attempts and pauses."""

from typing import Literal, NamedTuple

from teammates.protocol import limits, states
from teammates.protocol.rows import MemberRow, Offer
from teammates.protocol.states import Ending, Failure, State


def after_run(offer: Offer, awaits: bool) -> Literal["reset", "keep", "remind", "unanswered"]:
    """What becomes of a request that the model has seen and left open. One that is kept is left to its timer."""
    if awaits:
        return "reset"
    if offer.updated:
        return "keep"
    return "unanswered" if offer.reminded else "remind"


class Penalty(NamedTuple):
    backoff: int  # seconds in which the member is given nothing
    costs_attempt: bool
    blocks: bool = False  # until its human sees to it


def after_failure(member: MemberRow, failure: Failure, starts_over: bool) -> Penalty:
    """What a failed model call costs. `starts_over` says that the harness meets an overflow with a new conversation."""
    if failure != "overflow":
        pause = limits.BACKOFF_SECONDS[min(member.failures, len(limits.BACKOFF_SECONDS) - 1)]
        return Penalty(pause, costs_attempt=failure == "other")
    if starts_over:
        return Penalty(0, costs_attempt=bool(member.overflowed))
    return Penalty(0, costs_attempt=False, blocks=True)


def survives_crash(offer: Offer) -> bool:
    """Whether the same member gets it again. A request from a label's queue goes back to its asker instead."""
    return offer.pool is None and offer.attempt < limits.ATTEMPTS


def next_attempt(offer: Offer, ending: Ending) -> int | None:
    """The attempt with which a request from a label's queue moves on after its worker's guard ended it, if it does."""
    if ending in ("dead", "timed_out"):
        return offer.attempt + 1 if offer.attempt < limits.ATTEMPTS else None
    return offer.attempt if ending in ("rejected", "failed", "canceled") else None


def asker_called_it_off(ending: State, final: bool) -> bool:
    return ending in states.CALLED_OFF and bool(final)
