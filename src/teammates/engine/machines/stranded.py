"""Standing in for an unreachable machine, so that a member who has moved is not left waiting.

When an offer ends here, it is for the machine that accepted the message (its origin) to do what follows: to tell a
request's asker, or to offer unread mail again where its recipient is now. While the origin cannot be reached, and the
member who should hear is on another machine, this machine tells that member instead. It does so once: the offer's
`reply` then names the notice.
"""

from teammates.engine.mail import awaiting, notices, outbound
from teammates.engine.members import roster
from teammates.engine.transaction import Tx
from teammates.guard import recovery, scheduling
from teammates.protocol.names import GUARD, HERE
from teammates.protocol.rows import MemberRow, Offer
from teammates.protocol.states import MOVED, TOLD_ALREADY


def tell(tx: Tx, offer: Offer, at_last: bool = False) -> None:
    """Stand in for the offer's origin, if that is called for. It is safe to call this for any offer, at any time.

    `at_last` says that we have stopped waiting for the origin, because it has had a day or is being removed.
    """
    if not _is_left_to_origin(offer):
        return
    is_unreachable = roster.unreachable_since(tx, offer.origin) is not None
    if offer.request and is_unreachable:
        _tell_asker(tx, offer, at_last)
    elif not offer.request and (is_unreachable or at_last):
        _pass_on(tx, offer)


def _is_left_to_origin(offer: Offer) -> bool:
    """Whether the offer has ended here, and nothing shows that the member who should hear of that has heard."""
    has_ended_here = offer.lane == "done" and offer.origin != HERE
    origin_has_acted = offer.outcome and not offer.untold
    if not has_ended_here or origin_has_acted:
        return False
    return not offer.reply and not recovery.asker_called_it_off(offer.progress, offer.final)


def _tell_asker(tx: Tx, offer: Offer, at_last: bool) -> None:
    still_awaits_origin = not (at_last or offer.untold)
    if offer.progress == "superseded" and still_awaits_origin:
        return  # The worker has only moved, and the origin will offer the request again if it returns.
    asker = tx.find_member(offer.sender)
    if asker is None or (asker.gone and offer.untold):
        return
    if asker.machine != offer.origin:
        notice = notices.tell_asker(tx, offer, offer.state, offer.reason, deliver=True)
        tx.db.update(offer, reply=notice, untold=False)


def _pass_on(tx: Tx, offer: Offer) -> None:
    """Send unread mail after a recipient who has moved. The guard quotes it, as we may not send in another's name."""
    unread = tx.message(offer.id)
    reader = tx.member(offer.recipient)
    request = awaiting.request_ended_by(tx, offer)
    has_moved_away = reader.machine != HERE and offer.reason != TOLD_ALREADY
    has_moved_back = request and offer.reason == MOVED  # Only of an ending would we have heard that it was read.
    if offer.progress != "superseded" or not (has_moved_away or has_moved_back):
        return
    if tx.offer_to(unread, reader.key) is not offer:
        return
    text = notices.quotation_of(unread)
    if notices.is_quotation(unread):  # Its original may have been dropped in its favour.
        same = {field: getattr(unread, field) for field in ("kind", "re", "offer", "priority")}
        notice = notices.send(tx, reader, unread.body, unread, **same)
    elif request:
        notice = notices.send(tx, reader, text, request, offer=unread.offer)
    elif unread.kind == "note" and not scheduling.is_held(unread, tx.find_member(unread.author), reader):
        notice = notices.send(tx, reader, text, unread, kind="update", priority=unread.priority)
    else:
        return
    tx.db.update(offer, reply=notice.id if notice else None)


def share_what_was_read(tx: Tx, member: MemberRow) -> None:
    """A member has moved again. Its new machine must know what we have told it, or would deliver the original too."""
    for machine in tx.machines() if member.machine != HERE else ():
        if machine.reachable:
            continue
        for offer in tx.db.select(Offer, "stood_in_for", machine.id):
            notice = tx.find_message(offer.reply)
            told = tx.offer_to(notice, member.key) if notice and notice.author == GUARD else None
            if notice and told and told.progress == "seen" and told.machine != member.machine:
                outbound.post(tx, member.machine, notice, (outbound.target_of(told)._replace(is_read=True),))
