"""This hands mail to its recipient, and records the proof that it was seen."""

from collections.abc import Iterable

from teammates.engine import moves
from teammates.engine.mail import endings, inbound, notices, serving
from teammates.engine.transaction import ALL, Tx
from teammates.guard import lifecycle, permissions, scheduling
from teammates.guard.permissions import Actor
from teammates.protocol.names import HERE
from teammates.protocol.rows import KNOWS_NOTHING, MemberRow, Offer
from teammates.protocol.states import ACTIVE, INTERRUPTED, PENDING, QUEUES, RIDING, State


def next_for(tx: Tx, member: MemberRow, notes: bool = False, between_runs: bool = False) -> Offer | None:
    """The offer that should wake this member now, or reach it at its next step. With `notes`, a note will do."""
    sizes = tx.lane_sizes(member.key)
    if not sizes or member.stopping or scheduling.obstacle(member, tx.settings):
        return None
    activity = scheduling.activity_of(member, tx.lanes(member.key, ACTIVE), between_runs)
    if member.worktree:
        from teammates.engine.code import folders

        heads = folders.deliverable(tx, member, activity)
    else:
        lanes = scheduling.open_lanes(member, activity, sizes)
        heads = tx.lanes(member.key, tuple(lanes), 1, "lane_caught_up" if tx.catching_up else "lane")
    if not heads and notes:
        heads = caught_up(tx, tx.lanes(member.key, RIDING, 1) + digest(tx, member, 1))
    if not heads:
        return None
    # A request that is past its deadline is left for its timer to end.
    heads = [offer for offer in heads if not offer.deadline_at or offer.deadline_at > tx.now]
    return min(heads, key=lambda offer: (offer.rank, offer.message)) if heads else None


def count_due(tx: Tx, member: MemberRow) -> int:
    if scheduling.obstacle(member, tx.settings):
        return 0
    sizes = tx.lane_sizes(member.key)
    activity = scheduling.activity_of(member, tx.lanes(member.key, ACTIVE), between_runs=True)
    return sum(sizes[lane] for lane in scheduling.open_lanes(member, activity, sizes))


def pending(tx: Tx, me: MemberRow, limit: int = ALL) -> list[Offer]:
    """The open requests to a member, oldest first."""
    offers = sorted(tx.lanes(me.key, PENDING, limit, "lane_requests"), key=lambda offer: offer.message)
    return offers if limit < 0 else offers[:limit]


def hand(tx: Tx, member: MemberRow, offer: Offer, seen: bool) -> None:
    """Record that a message is on its way to the model, or, if `seen`, is there."""
    if offer.lane in QUEUES and member.auto != "on":  # it is only shown, so it stays queued and brings no reminder
        if seen:
            see(tx, offer)
        return
    if member.hosted:
        from teammates.engine.mail import purposes

        purposes.note_delivery(tx, member, offer)
    if member.worktree:
        from teammates.engine.code import folders

        folders.resume(tx, member, offer)
    if offer.lane not in RIDING:
        serving.take_up(tx, member, offer)
        if seen:
            serving.turn_to(tx, member, offer)
    if not offer.request:
        if seen:
            endings.mark_read(tx, offer)
        else:
            moves.apply(tx, offer, "hand")
        return
    state: State = "seen" if seen or offer.progress == "seen" else "delivered"
    if offer.reason == INTERRUPTED:  # so this reminder does not count
        moves.apply(tx, offer, "start", state=state, updated=False, reason=None)
    else:
        moves.apply(tx, offer, "start", state=state, reminded=offer.lane == "remind", updated=False)
    if offer.offer > 1 and offer.sender != member.key:
        _withdraw_stop_notices(tx, offer)
    for update in endings.unread_updates(tx, offer, ("early",)):
        moves.apply(tx, update, "hasten")


def put_off_if_outdated(tx: Tx, member: MemberRow, offer: Offer) -> bool:
    """A notice to stop a request wakes nobody if that has come again. It rides, in case the new try is called off."""
    if offer.kind != "notice" or offer.lane != "next":
        return False
    request = notices.request_stopped_by(tx, member, tx.message(offer.id))
    again = tx.offer_to(request, member.key) if request else None
    if again is None or again.lane not in QUEUES:
        return False
    moves.apply(tx, offer, "ride")
    return True


def _withdraw_stop_notices(tx: Tx, offer: Offer) -> None:
    """Those that `put_off_if_outdated` has kept, now that the request is handed over again."""
    for notice in tx.db.select(Offer, "open_replies", tx.message(offer.id).task, offer.id, "notice", offer.recipient):
        if notice.lane == "run" and notice.origin == HERE:
            endings.end(tx, notice, "canceled", "its request has come again")


def see(tx: Tx, offer: Offer) -> None:
    """Record that a message was seen, unless it is held. A request that was read out of turn keeps its place."""
    if offer.request and offer.lane in PENDING:
        moves.apply(tx, offer, "read")
    elif not offer.request and offer.lane in lifecycle.UNREAD:
        endings.mark_read(tx, offer)


def mark_seen(tx: Tx, me: MemberRow, ids: Iterable[str], by_human: bool = False) -> None:
    for id in ids:
        message = tx.find_message(id)
        offer = tx.offer_to(message, me.key) if message else None
        if offer and offer.machine == HERE and permissions.is_reader(Actor(me, by_human), offer):
            if offer.lane in ("handed", "active"):
                serving.turn_to(tx, me, offer)
            see(tx, offer)


def take_back(tx: Tx, member: MemberRow, keep: frozenset[str] = frozenset()) -> None:
    """Queue again whatever was handed over and not seen, except for the ids in `keep`. It costs no attempt."""
    for offer in tx.lanes(member.key, ("handed", "active")):
        if offer.progress == "delivered" and offer.id not in keep:
            inbound.requeue(tx, offer, "no proof that it reached the model")
            tx.change(member, roster_told=KNOWS_NOTHING)  # news of the team may have been lost with it


def caught_up(tx: Tx, offers: list[Offer]) -> list[Offer]:
    """Leave out the offers from a machine that we are catching up with, since it may have a cancel for them."""
    behind = [machine.id for machine in tx.machines() if machine.catch_up_until] if tx.catching_up else []
    return [offer for offer in offers if offer.origin not in behind]


def digest(tx: Tx, member: MemberRow, limit: int) -> list[Offer]:
    """The queued requests that a member with `auto: digest` has yet to be shown."""
    return tx.lanes(member.key, QUEUES, limit, "lane_unseen") if member.auto == "digest" else []
