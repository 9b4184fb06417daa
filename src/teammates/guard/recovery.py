"""These rules say what follows when a worker does not answer: a reminder, a backoff or another attempt."""

from typing import Literal, NamedTuple

from teammates.protocol import limits
from teammates.protocol.rows import MemberRow, Offer
from teammates.protocol.states import CALLED_OFF, Ending, Failure, State

_REFUSALS: tuple[Failure, ...] = ("credit", "login", "model")  # waiting does not mend these
BLAMELESS: tuple[Failure, ...] = ("outage", "limit", *_REFUSALS)  # these are never the request's fault


def after_run(offer: Offer, awaits: bool) -> Literal["reset", "keep", "remind", "unanswered"]:
    """What becomes of a request that a run has seen and left open.

    If the worker `awaits` a reply of its own, earlier reminders are forgotten ("reset"). If it has sent an update, the
    request is left to its timer ("keep").
    """
    if awaits:
        return "reset"
    if offer.updated:
        return "keep"
    return "unanswered" if offer.reminded else "remind"


class Penalty(NamedTuple):
    backoff: int  # seconds in which the member is given nothing
    costs_attempt: bool
    blocks: bool = False  # the member is blocked until its human sees to it


def after_failure(member: MemberRow, failure: Failure, starts_over: bool) -> Penalty:
    """What a failed model call costs. `starts_over` says that the harness meets an overflow with a new conversation."""
    if failure != "overflow":
        # Refusals are counted by themselves, so that earlier failures do not put off telling the human.
        earlier = member.refusals if failure in _REFUSALS else member.failures
        backoff = limits.BACKOFF_SECONDS[min(earlier, len(limits.BACKOFF_SECONDS) - 1)]
        return Penalty(backoff, costs_attempt=failure not in BLAMELESS)
    if starts_over:
        return Penalty(0, costs_attempt=bool(member.overflowed))
    return Penalty(0, costs_attempt=False, blocks=True)


def refusals_after(member: MemberRow, failure: Failure) -> int:
    """How many times in a row its provider has now refused a member for its credit, its login or its model's name."""
    return member.refusals + 1 if failure in _REFUSALS else 0


def survives_crash(offer: Offer) -> bool:
    """Whether the same member gets a request again after a crash. One from a pool goes back to the pool instead."""
    return offer.pool is None and offer.attempt < limits.ATTEMPTS


def next_attempt(offer: Offer, ending: Ending) -> int | None:
    """The attempt with which a request goes back to its pool after this ending, or None if it does not go back."""
    if ending in ("dead", "timed_out"):
        return offer.attempt + 1 if offer.attempt < limits.ATTEMPTS else None
    return offer.attempt if ending in ("rejected", "failed", "canceled") else None


def asker_called_it_off(ending: State, final: bool) -> bool:
    """Whether an ending that the worker's side reports was the asker's own doing, so that it needs no notice."""
    return ending in CALLED_OFF and bool(final)
