"""Handing mail to its recipient, and recording the proof that it arrived."""

from collections.abc import Iterable
from typing import NamedTuple

from teammates.engine import endings, inbound, moves
from teammates.engine.tx import Tx
from teammates.guard import addressing, lifecycle, scheduling
from teammates.protocol.messages import Message
from teammates.protocol.names import HERE
from teammates.protocol.rows import Machine, Mate, Offer
from teammates.protocol.states import ACTIVE, PENDING, QUEUES, RIDING, Lane, State
from teammates.store import messages

_RIDERS = 20  # more than can fit in one block
_LISTED = 20  # open requests; more than the news has room for


class Riders(NamedTuple):
    offers: list[Offer]  # the first few
    waiting: int  # how many there are in all


class News(NamedTuple):
    mates: list[Mate]
    owed: list[Message]
    awaited: list[Message]
    decisions: list[Message]


def next_for(tx: Tx, mate: Mate, notes: bool = False, at_rest: bool = False) -> Offer | None:
    """What should wake this member, or reach it at its next step, now."""
    shelf = tx.shelf(mate.key)
    if not shelf or mate.stopping or scheduling.obstacle(mate, tx.settings):
        return None
    lanes = scheduling.open_lanes(mate, scheduling.row_of(mate, tx.lanes(mate.key, ACTIVE), at_rest), shelf)
    heads = tx.lanes(mate.key, tuple(lanes), 1, "lane_caught_up" if tx.catching_up else "lane")
    if not heads and notes:
        heads = _caught_up(tx, tx.lanes(mate.key, RIDING, 1) + _digest(tx, mate, 1))
    heads = [offer for offer in heads if (offer.deadline_at or tx.now + 1) > tx.now]  # its timer is about to end it
    return min(heads, key=lambda offer: (offer.rank, offer.message)) if heads else None


def riders(tx: Tx, mate: Mate, new_run: bool) -> Riders:
    """What may ride along with a model call that happens anyway. Notes on the work in hand go before older ones."""
    lanes: tuple[Lane, ...] = RIDING if new_run else ("step",)
    shelf = tx.shelf(mate.key)
    digest = _digest(tx, mate, _RIDERS) if new_run else []
    waiting = sum(shelf.get(lane, 0) for lane in lanes)
    from_askers = [
        note
        for request in (tx.lanes(mate.key, ACTIVE) if waiting > 1 else ())
        for lane in lanes
        for note in tx.db.select(Offer, "notes_from", mate.key, lane, request.sender, request.message, _RIDERS)
    ]
    others = tx.lanes(mate.key, lanes, _RIDERS) + digest
    in_order = dict.fromkeys(it for part in (from_askers, others) for it in sorted(part, key=lambda it: it.message))
    return Riders(_caught_up(tx, list(in_order))[:_RIDERS], waiting + len(digest))


def _caught_up(tx: Tx, offers: list[Offer]) -> list[Offer]:
    """Without those whose machine may still have a cancel for them."""
    held = [it.id for it in tx.db.select(Machine, "machines") if it.held_until] if tx.catching_up else []
    return [offer for offer in offers if offer.origin not in held]


def _digest(tx: Tx, mate: Mate, limit: int) -> list[Offer]:
    return tx.lanes(mate.key, QUEUES, limit, "lane_unseen") if mate.auto == "digest" else []


def news(tx: Tx, me: Mate, delivered: Offer | None = None) -> News | None:
    """What has changed in the team since this member was last told. A script is told only the decisions."""
    if me.told == tx.settings.roster:
        return None
    found = News([], [], [], [])
    if me.hosted:
        changed = tx.db.select(Mate, "members_changed", me.told) if me.told > 0 else tx.roster()
        found.mates.extend(addressing.peers_of(me, changed))
    if me.hosted and me.told < 0:
        asked = dict.fromkeys(offer.id for offer in tx.db.select(Offer, "asked", me.key, _LISTED))
        found.owed.extend(tx.message(offer.id) for offer in tx.lanes(me.key, ACTIVE) if offer is not delivered)
        found.awaited.extend(map(tx.message, asked))
    for decision in messages.select(tx.db, "decisions") if me.told < 0 else ():
        is_delivered = delivered is not None and decision.id == delivered.id
        if not (is_delivered or scheduling.is_held(decision, tx.find_mate(decision.author), me)):
            found.decisions.append(decision)
    tx.change(me, told=tx.settings.roster)
    return found


def hand(tx: Tx, mate: Mate, offer: Offer, proven: bool) -> None:
    """Record that a message is on its way to the model, or, if `proven`, is there."""
    if offer.lane in QUEUES and mate.auto != "on":  # only shown: it keeps its place, and starts no reminder
        if proven:
            see(tx, offer)
        return
    if offer.request or offer.awaited_by:
        tx.change(mate, serving=offer.id if offer.request else (offer.awaited_by or "").partition(" ")[0])
    if not offer.request:
        moves.apply(tx, offer, "see" if proven else "hand")
        return
    state: State = "seen" if proven or offer.progress == "seen" else "delivered"
    moves.apply(tx, offer, "start", state=state, reminded=offer.lane == "remind", updated=False)
    for update in endings.early_updates(tx, offer):
        moves.apply(tx, update, "hasten")


def see(tx: Tx, offer: Offer) -> None:
    """Record proof, if the message has been let through. A request that was read out of turn keeps its place."""
    if offer.request and offer.lane in PENDING:
        moves.apply(tx, offer, "read")
    elif not offer.request and offer.lane in lifecycle.UNREAD:
        moves.apply(tx, offer, "see")


def confirm(tx: Tx, me: Mate, ids: Iterable[str]) -> None:
    for id in ids:
        if (message := tx.find_message(id)) and (offer := tx.offer_to(message, me.key)) and offer.machine == HERE:
            see(tx, offer)


def take_back(tx: Tx, mate: Mate, keep: frozenset[str] = frozenset()) -> None:
    """Queue again, at no attempt, whatever was handed over with no proof."""
    for offer in tx.lanes(mate.key, ("handed", "active")):
        if offer.progress == "delivered" and offer.id not in keep:
            inbound.requeue(tx, offer, "no proof that it reached the model")
            tx.change(mate, told=-1)  # news of the team may have been lost with it
