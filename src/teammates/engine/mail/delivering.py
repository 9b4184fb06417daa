"""Handing mail to its recipient, and recording the proof that it arrived."""

from collections.abc import Iterable

from teammates.engine import moves
from teammates.engine.mail import endings, inbound
from teammates.engine.transaction import Tx
from teammates.guard import lifecycle, scheduling
from teammates.protocol.names import HERE
from teammates.protocol.rows import KNOWS_NOTHING, MemberRow, Offer
from teammates.protocol.states import ACTIVE, PENDING, QUEUES, RIDING, State


def next_for(tx: Tx, member: MemberRow, notes: bool = False, between_runs: bool = False) -> Offer | None:
    """What should wake this member, or reach it at its next step, now."""
    sizes = tx.lane_sizes(member.key)
    if not sizes or member.stopping or scheduling.obstacle(member, tx.settings):
        return None
    lanes = scheduling.open_lanes(
        member, scheduling.activity_of(member, tx.lanes(member.key, ACTIVE), between_runs), sizes
    )
    heads = tx.lanes(member.key, tuple(lanes), 1, "lane_caught_up" if tx.catching_up else "lane")
    if not heads and notes:
        heads = caught_up(tx, tx.lanes(member.key, RIDING, 1) + digest(tx, member, 1))
    if not heads:
        return None
    heads = [offer for offer in heads if (offer.deadline_at or tx.now + 1) > tx.now]  # its timer is about to end it
    return min(heads, key=lambda offer: (offer.rank, offer.message)) if heads else None


def caught_up(tx: Tx, offers: list[Offer]) -> list[Offer]:
    """Without those whose machine may still have a cancel for them."""
    held = [it.id for it in tx.machines() if it.catch_up_until] if tx.catching_up else []
    return [offer for offer in offers if offer.origin not in held]


def digest(tx: Tx, member: MemberRow, limit: int) -> list[Offer]:
    return tx.lanes(member.key, QUEUES, limit, "lane_unseen") if member.auto == "digest" else []


def hand(tx: Tx, member: MemberRow, offer: Offer, seen: bool) -> None:
    """Record that a message is on its way to the model, or, if `seen`, is there."""
    if offer.lane in QUEUES and member.auto != "on":  # only shown: it keeps its place, and starts no reminder
        if seen:
            see(tx, offer)
        return
    if offer.request or offer.awaited_by:
        tx.change(member, serving=offer.id if offer.request else (offer.awaited_by or "").partition(" ")[0])
    if not offer.request:
        moves.apply(tx, offer, "see" if seen else "hand")
        return
    state: State = "seen" if seen or offer.progress == "seen" else "delivered"
    moves.apply(tx, offer, "start", state=state, reminded=offer.lane == "remind", updated=False)
    for update in endings.early_updates(tx, offer):
        moves.apply(tx, update, "hasten")


def see(tx: Tx, offer: Offer) -> None:
    """Record proof, if the message has been let through. A request that was read out of turn keeps its place."""
    if offer.request and offer.lane in PENDING:
        moves.apply(tx, offer, "read")
    elif not offer.request and offer.lane in lifecycle.UNREAD:
        moves.apply(tx, offer, "see")


def mark_seen(tx: Tx, me: MemberRow, ids: Iterable[str]) -> None:
    for id in ids:
        if (message := tx.find_message(id)) and (offer := tx.offer_to(message, me.key)) and offer.machine == HERE:
            see(tx, offer)


def take_back(tx: Tx, member: MemberRow, keep: frozenset[str] = frozenset()) -> None:
    """Queue again, at no attempt, whatever was handed over with no proof."""
    for offer in tx.lanes(member.key, ("handed", "active")):
        if offer.progress == "delivered" and offer.id not in keep:
            inbound.requeue(tx, offer, "no proof that it reached the model")
            tx.change(member, roster_told=KNOWS_NOTHING)  # news of the team may have been lost with it
