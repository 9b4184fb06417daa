"""Handing mail to its recipient, and recording the proof that it arrived."""

from collections.abc import Iterable
from typing import NamedTuple

from teammates.engine import moves
from teammates.engine.mail import endings, inbound
from teammates.engine.transaction import Tx
from teammates.guard import addressing, lifecycle, scheduling
from teammates.protocol.messages import Message
from teammates.protocol.names import HERE
from teammates.protocol.rows import KNOWS_NO_PEERS, KNOWS_NOTHING, MemberRow, Offer
from teammates.protocol.states import ACTIVE, PENDING, QUEUES, RIDING, Lane, State
from teammates.store import messages

_RIDERS = 20  # more than can fit in one block
_LISTED = 20  # open requests; more than the news has room for


class Riders(NamedTuple):
    offers: list[Offer]  # the first few
    waiting: int  # how many there are in all


class News(NamedTuple):
    members: list[MemberRow]
    owed: list[Message]
    awaited: list[Message]
    decisions: list[Message]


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
        heads = _caught_up(tx, tx.lanes(member.key, RIDING, 1) + _digest(tx, member, 1))
    heads = [offer for offer in heads if (offer.deadline_at or tx.now + 1) > tx.now]  # its timer is about to end it
    return min(heads, key=lambda offer: (offer.rank, offer.message)) if heads else None


def riders(tx: Tx, member: MemberRow, new_run: bool) -> Riders:
    """What may ride along with a model call that happens anyway. Notes on the work in hand go before older ones."""
    lanes: tuple[Lane, ...] = RIDING if new_run else ("step",)
    sizes = tx.lane_sizes(member.key)
    digest = _digest(tx, member, _RIDERS) if new_run else []
    waiting = sum(sizes.get(lane, 0) for lane in lanes)
    from_askers = [
        note
        for request in (tx.lanes(member.key, ACTIVE) if waiting > 1 else ())
        for lane in lanes
        for note in tx.db.select(Offer, "notes_from", member.key, lane, request.sender, request.message, _RIDERS)
    ]
    others = tx.lanes(member.key, lanes, _RIDERS) + digest
    in_order = dict.fromkeys(it for part in (from_askers, others) for it in sorted(part, key=lambda it: it.message))
    return Riders(_caught_up(tx, list(in_order))[:_RIDERS], waiting + len(digest))


def _caught_up(tx: Tx, offers: list[Offer]) -> list[Offer]:
    """Without those whose machine may still have a cancel for them."""
    held = [it.id for it in tx.machines() if it.catch_up_until] if tx.catching_up else []
    return [offer for offer in offers if offer.origin not in held]


def _digest(tx: Tx, member: MemberRow, limit: int) -> list[Offer]:
    return tx.lanes(member.key, QUEUES, limit, "lane_unseen") if member.auto == "digest" else []


def news(tx: Tx, me: MemberRow, delivered: Offer | None = None) -> News | None:
    """What has changed in the team since this member was last told. A script is told only the decisions."""
    if me.roster_told == tx.settings.roster:
        return None
    found = News([], [], [], [])
    if me.hosted:
        changed = (
            tx.db.select(MemberRow, "members_changed", me.roster_told)
            if me.roster_told > KNOWS_NO_PEERS
            else tx.roster()
        )
        found.members.extend(addressing.peers_of(me, changed))
    if me.hosted and me.roster_told == KNOWS_NOTHING:
        asked = dict.fromkeys(offer.id for offer in tx.db.select(Offer, "asked", me.key, _LISTED))
        found.owed.extend(tx.message(offer.id) for offer in tx.lanes(me.key, ACTIVE) if offer is not delivered)
        found.awaited.extend(map(tx.message, asked))
    for decision in messages.select(tx.db, "decisions") if me.roster_told == KNOWS_NOTHING else ():
        is_delivered = delivered is not None and decision.id == delivered.id
        if not (is_delivered or scheduling.is_held(decision, tx.find_member(decision.author), me)):
            found.decisions.append(decision)
    tx.change(me, roster_told=tx.settings.roster)
    return found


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
