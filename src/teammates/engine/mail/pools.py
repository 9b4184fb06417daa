"""Pools: the requests that wait for any free member with a label (`--any`)."""

from teammates.engine.members import roster
from teammates.engine.transaction import Tx
from teammates.guard import scheduling
from teammates.protocol.rows import MemberRow, Offer


def other_takers(tx: Tx, offer: Offer) -> list[MemberRow]:
    """Who else has the label of this request's queue, and has not rejected it."""
    earlier = tx.db.select(Offer, "offers", offer.message)
    out = {offer.sender, offer.recipient, *(it.recipient for it in earlier if it.outcome == "rejected")}
    return [member for member in tx.roster() if offer.pool in member.groups and member.key not in out]


def takes_work(tx: Tx, member: MemberRow) -> bool:
    """Whether a member will get to the queues of its labels by itself."""
    status, _ = roster.status_of(tx, member)
    return status in ("working", "waiting", "idle") and not scheduling.stall_of(member)
