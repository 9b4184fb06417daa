"""Telling an asker who has moved how its request ended, when the machine that should do so is unreachable."""

from teammates.engine.mail import notices
from teammates.engine.members import roster
from teammates.engine.transaction import Tx
from teammates.guard import recovery, scheduling
from teammates.protocol.kinds import CLOSING
from teammates.protocol.names import HERE
from teammates.protocol.rows import Offer

_QUOTED_CHARS = 200_000  # as many as are sure to fit in a body


def tell(tx: Tx, offer: Offer, at_last: bool = False) -> None:
    """Tell an asker who has moved how its request ended, if the machine that would do so is unreachable.

    The offer is a worker's share of that request; or else any other mail, unread when its recipient left here.
    `at_last`, that machine has had a day, and it no longer matters whether it can be reached.
    """
    awaits_outcome = offer.lane == "done" and offer.origin != HERE and (offer.untold or not offer.outcome)
    if not awaits_outcome or offer.reply or recovery.asker_called_it_off(offer.progress, offer.final):
        return
    if roster.unreachable_since(tx, offer.origin) is None and (offer.request or not at_last):
        return
    if not offer.request:
        _pass_on(tx, offer)
    elif offer.progress == "superseded" and not (at_last or offer.untold):
        return  # only its worker has moved, and that machine offers it again if it returns
    elif (asker := tx.find_member(offer.sender)) and asker.machine != offer.origin:
        tx.db.update(
            offer, reply=notices.tell_asker(tx, offer, offer.progress, offer.reason, deliver=True), untold=False
        )


def _pass_on(tx: Tx, offer: Offer) -> None:
    """No machine may send in another's name, so the guard quotes it."""
    unread, reader = tx.message(offer.id), tx.member(offer.recipient)
    if offer.progress != "superseded" or reader.machine == HERE or tx.offer_to(unread, reader.key) is not offer:
        return
    request = tx.find_message(unread.re)
    text = f"Before you moved, this {unread.kind} came from {unread.sender}:\n\n{unread.body[:_QUOTED_CHARS]}"
    if unread.kind in (*CLOSING, "notice") and request and request.author == reader.key:
        notice = notices.send(tx, reader, text, request)
    elif unread.kind == "note" and not scheduling.is_held(unread, tx.find_member(unread.author), reader):
        notice = notices.send(tx, reader, text, unread, kind="update", priority=unread.priority)
    else:
        return
    tx.db.update(offer, reply=notice and notice.id)
