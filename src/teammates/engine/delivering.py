"""Handing mail to its recipient, and recording the proof that it arrived."""

from typing import NamedTuple

from teammates.engine import endings, inbound
from teammates.engine.tx import Tx
from teammates.guard import scheduling
from teammates.protocol.rows import Mate, Offer
from teammates.protocol.states import ACTIVE, HELD, QUEUES, RIDING, Lane, State

_RIDERS = 20  # more than can fit in one block


class Riders(NamedTuple):
    offers: list[Offer]  # the oldest few
    waiting: int  # how many there are in all


def next_for(tx: Tx, mate: Mate, notes: bool = False) -> Offer | None:
    """What should wake this member, or reach it at its next step, now."""
    shelf = tx.shelf(mate.key)
    if not shelf or mate.stopping or scheduling.obstacle(mate, tx.settings):
        return None
    lanes = scheduling.open_lanes(mate, scheduling.row_of(mate, tx.lanes(mate.key, ACTIVE)), shelf)
    heads = tx.lanes(mate.key, tuple(lanes), 1)
    if not heads and notes:
        heads = tx.lanes(mate.key, RIDING, 1) + _digest(tx, mate, 1)
    return min(heads, key=lambda offer: (offer.rank, offer.message)) if heads else None


def riders(tx: Tx, mate: Mate, new_run: bool) -> Riders:
    """What may ride along with a model call that happens anyway."""
    lanes: tuple[Lane, ...] = RIDING if new_run else ("step",)
    offers = tx.lanes(mate.key, lanes, _RIDERS)
    waiting = sum(tx.shelf(mate.key).get(lane, 0) for lane in lanes)
    digest = _digest(tx, mate, _RIDERS) if new_run else []
    return Riders(sorted(offers + digest, key=lambda offer: offer.message)[:_RIDERS], waiting + len(digest))


def _digest(tx: Tx, mate: Mate, limit: int) -> list[Offer]:
    return tx.lanes(mate.key, QUEUES, limit, "lane_unseen") if mate.auto == "digest" else []


def hand(tx: Tx, mate: Mate, offer: Offer, proven: bool) -> None:
    """Record that a message is on its way to the model, or, if `proven`, is there."""
    if offer.lane in QUEUES and mate.auto != "on":  # only shown: it keeps its place, and starts no reminder
        if proven:
            see(tx, offer)
        return
    if offer.request or offer.awaited_by:
        tx.change(mate, serving=offer.id if offer.request else (offer.awaited_by or "").partition(" ")[0])
    lane = "active" if offer.request else "done" if proven else "handed"
    state: State = "seen" if proven or offer.progress == "seen" else "delivered"
    seen_at = offer.seen_at or (tx.now if proven else None)
    if offer.lane == "remind":
        tx.move(offer, lane=lane, reminded=True, updated=False)
    else:
        endings.advance(tx, offer, state, lane=lane, seen_at=seen_at)
    for update in endings.early_updates(tx, offer) if offer.request else ():
        tx.move(update, lane="next")


def see(tx: Tx, offer: Offer) -> None:
    """Record proof. A request that was read out of turn keeps its place in the queue."""
    if offer.lane == "done" or offer.lane in HELD or offer.machine:
        return
    lane = "done" if not offer.request else "active" if offer.lane == "next" else offer.lane
    endings.advance(tx, offer, "seen", lane=lane, seen_at=offer.seen_at or tx.now)


def unproven(tx: Tx, mate: Mate) -> list[Offer]:
    return [offer for offer in tx.lanes(mate.key, ("handed", "active")) if offer.progress == "delivered"]


def take_back(tx: Tx, mate: Mate, keep: frozenset[str] = frozenset()) -> None:
    """Queue again, at no attempt, whatever was handed over with no proof."""
    for offer in unproven(tx, mate):
        if offer.id not in keep:
            inbound.requeue(tx, offer, "no proof that it reached the model")
            tx.change(mate, told=-1)  # news of the team may have been lost with it
