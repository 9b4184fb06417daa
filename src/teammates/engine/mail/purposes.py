"""What a run is for. One that began for a request is over with the reply, and needs no model call to say so.

Any other run may owe its human a word: one that they began, one that the harness began by itself, and one that brings
the answer to a request which is not a part of another. Those end only when the model ends them.
"""

from teammates.engine.mail import awaiting, notices
from teammates.engine.transaction import Tx
from teammates.protocol.kinds import CLOSING
from teammates.protocol.rows import OPEN_ENDED, MemberRow, Offer
from teammates.protocol.states import ACTIVE, RIDING


def note_delivery(tx: Tx, member: MemberRow, offer: Offer) -> None:
    """A message is being handed to the member's model. The first that wakes it says what the run is for."""
    if offer.lane in RIDING:
        return
    request = _request_behind(tx, offer)
    if request:
        tx.change(member, run_for=member.run_for or request)
    elif notices.only_stops(tx, member, tx.message(offer.id)):
        return
    elif member.run_for is None or offer.kind in (*CLOSING, "notice"):
        tx.change(member, run_for=OPEN_ENDED)


def _request_behind(tx: Tx, offer: Offer) -> str | None:
    """The request to this member that a message is, or that it lets the member go on with."""
    if offer.request:
        return offer.id
    if offer.awaited_by:
        return awaiting.request_in(offer.awaited_by)
    return tx.message(offer.id).re if offer.kind == "update" else None


def is_served(tx: Tx, member: MemberRow, asked_back: str | None) -> bool:
    """Whether the run has nothing left to do. `asked_back` is a request to which the model has just sent a clarify."""
    if member.run != "team" or member.run_for in (None, OPEN_ENDED):
        return False
    for offer in tx.lanes(member.key, ACTIVE):
        is_of_this_run = offer.id == member.run_for and offer.id != asked_back
        if is_of_this_run or not awaiting.awaits(tx, offer):
            return False
    return True
