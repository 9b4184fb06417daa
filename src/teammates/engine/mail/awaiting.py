"""This finds what an active request waits for.

The *parts* of a request are the sub-requests and clarifies that its worker has sent for it.
"""

from teammates.engine.members import roster
from teammates.engine.transaction import Tx
from teammates.protocol import limits
from teammates.protocol.kinds import CLOSING
from teammates.protocol.messages import Message
from teammates.protocol.rows import Offer
from teammates.protocol.states import ACTIVE, BEGUN, POOLS

_MOST_SEARCHED = 200  # offers, in one search for a deadlock


def awaits(tx: Tx, offer: Offer) -> bool:
    """Whether its worker has something to wait for, or is about to be woken with it."""
    return bool(replied_at(tx, offer)) or has_open_parts(tx, offer)


def replied_at(tx: Tx, offer: Offer) -> float:
    """When the last unread reply to one of its parts came; 0 if there is none."""
    return tx.db.value("awaited_reply_at", name_of(offer.id, offer.recipient)) or 0


def has_open_parts(tx: Tx, offer: Offer) -> bool:
    """Whether a part is under way, or is deferred by `--after` and can still start."""
    if tx.db.value("awaits", name_of(offer.id, offer.recipient)):
        return True
    return any(_can_start(tx, deferred, offer) for deferred in parts(tx, offer)[:_MOST_SEARCHED])


def awaits_only_people(tx: Tx, offer: Offer) -> bool:
    """Whether all that a request waits for has been asked of people, who may take hours."""
    recipients = [tx.find_member(part.recipient) for part in parts(tx, offer)]
    return bool(recipients) and all(member and member.human for member in recipients) and not replied_at(tx, offer)


def parts(tx: Tx, offer: Offer) -> list[Offer]:
    """A request's open parts."""
    return [part for part in tx.db.select(Offer, "awaited", name_of(offer.id, offer.recipient)) if part.request]


def name_of(id: str, worker: str) -> str:
    """A request in the hands of one worker, as the column `awaited_by` names it."""
    return f"{id} {worker}"


def request_in(name: str) -> str:
    """The id that `name_of` was given."""
    return name.partition(" ")[0]


def _can_start(tx: Tx, deferred: Offer, parent: Offer) -> bool:
    """Whether a deferred part can ever start, which it cannot if it waits, through any chain, for its own parent.

    A chain that cannot be followed to its end, as into another machine, gets the benefit of the doubt for a day.
    """
    seen = {deferred}
    todo = [deferred]
    in_doubt = False
    while todo and len(seen) < _MOST_SEARCHED:
        offer = todo.pop()
        if offer is parent:
            return False
        in_doubt |= offer.lane in ("away", *POOLS)
        found = [other for other in _in_the_way(tx, offer) if other not in seen]
        seen.update(found)
        todo += found
    if in_doubt or todo:
        return tx.clock().after(deferred.since, limits.ABSENT_SECONDS) > tx.now
    return True


def _in_the_way(tx: Tx, offer: Offer) -> list[Offer]:
    """The open requests that must end before this one can."""
    if offer.lane == "after":
        needed = [tx.message(id) for id in tx.db.column("needed_by", offer.id)]
        return [other for message in needed for other in tx.offers(message) if other.outcome is None]
    if offer.lane in BEGUN:
        return parts(tx, offer)
    if offer.lane == "task":  # the one queue that a waiting member does not take from
        return tx.lanes(offer.recipient, ACTIVE)
    if offer.lane == "pool":
        takers = roster.other_takers(tx, offer)
        return tx.lanes(takers[0].key, ACTIVE) if len(takers) == 1 else []
    return []


def request_ended_by(tx: Tx, offer: Offer) -> Message | None:
    """The recipient's own request, if this is an offer of the reply or notice that ends it."""
    if offer.kind not in (*CLOSING, "notice"):
        return None
    request = tx.find_message(tx.message(offer.id).re)
    return request if request and request.author == offer.recipient else None
