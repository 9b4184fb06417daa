"""What an active request waits for: the sub-requests and clarifies that its worker has sent, and their replies."""

from teammates.engine.transaction import Tx
from teammates.protocol import limits
from teammates.protocol.rows import Offer
from teammates.protocol.states import ACTIVE, POOLS

_LOOKED_AT = 200  # offers, in one search for a circle


def name_of(id: str, worker: str) -> str:
    """A request in the hands of one worker, as the column `awaited_by` names it."""
    return f"{id} {worker}"


def parts(tx: Tx, offer: Offer) -> list[Offer]:
    """The open requests that were sent for this one."""
    return [it for it in tx.db.select(Offer, "awaited", name_of(offer.id, offer.recipient)) if it.request]


def awaits(tx: Tx, offer: Offer) -> bool:
    """Whether its worker has something to wait for, or is about to be woken with it."""
    return bool(replied_at(tx, offer)) or has_open_parts(tx, offer)


def replied_at(tx: Tx, offer: Offer) -> float:
    """When the last unread reply to one of its parts came; 0 if there is none."""
    return tx.db.value("awaited_reply_at", name_of(offer.id, offer.recipient)) or 0


def has_open_parts(tx: Tx, offer: Offer) -> bool:
    if tx.db.value("awaits", name_of(offer.id, offer.recipient)):
        return True
    return any(_can_go_on_without(tx, blocked, offer) for blocked in parts(tx, offer)[:_LOOKED_AT])


def _can_go_on_without(tx: Tx, blocked: Offer, above: Offer) -> bool:
    """Whether a part that comes `--after` other requests can ever start while the request above it is open.

    Where the chain leaves our sight, as into another machine, it gets the benefit of the doubt for a day.
    """
    seen, todo, in_doubt = {blocked}, [blocked], False
    while todo and len(seen) < _LOOKED_AT:
        offer = todo.pop()
        if offer is above:
            return False
        in_doubt |= offer.lane in ("away", *POOLS)
        found = [it for it in _in_the_way(tx, offer) if it not in seen]
        seen.update(found)
        todo += found
    return not (in_doubt or todo) or tx.clock().after(blocked.since, limits.ABSENT_SECONDS) > tx.now


def _in_the_way(tx: Tx, offer: Offer) -> list[Offer]:
    """The open requests that must end before this one can."""
    if offer.lane == "after":
        needed = [tx.message(id) for id in tx.db.column("needed_by", offer.id)]
        return [it for message in needed for it in tx.offers(message) if it.outcome is None]
    if offer.lane in ACTIVE:
        return parts(tx, offer)
    if offer.lane == "task":  # the one queue that a waiting member does not take from
        return tx.lanes(offer.recipient, ACTIVE)
    if offer.lane == "pool":
        takers = [member for member in tx.roster() if offer.pool in member.groups and member.key != offer.sender]
        return tx.lanes(takers[0].key, ACTIVE) if len(takers) == 1 else []
    return []
