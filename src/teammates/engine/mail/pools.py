"""A pool holds the requests that wait for any free member with a label (`--any`).

A pool is kept on the asker's machine, which offers each request to one member at a time. A member who has the label,
and has not rejected the request, is a *taker*.
"""

from teammates.engine import moves
from teammates.engine.mail import outbound
from teammates.engine.members import roster
from teammates.engine.transaction import Tx
from teammates.guard import scheduling
from teammates.protocol import limits
from teammates.protocol.rows import MemberRow, Offer
from teammates.protocol.states import POOLS, Lane
from teammates.system import bells


def find_worker(tx: Tx, label: str) -> None:
    """A request has come into a label's pool. Offer it to the member who has been free longest, idle ones first."""
    tx.flush()  # who is free is looked up in the table
    available = tx.db.select(MemberRow, "members_available")
    free = [member for member in available if label in member.groups and roster.is_online(tx, member)]
    for member in sorted(free, key=lambda member: member.status != "idle"):
        if serve(tx, member):
            return
    for member in tx.db.select(MemberRow, "members_stalled"):  # a stalled taker now holds work up, which must be told
        if label in member.groups:
            tx.recheck(member.key)


def serve(tx: Tx, member: MemberRow) -> bool:
    """Offer a free member the best request in the pools of its labels. False if there is none for it."""
    if member.key in tx.to_recheck:  # it is served once its status is up to date
        return False
    best = _best_for(tx, member)
    if best is None or (member.seat and not bells.is_alive(tx.db.root, member.seat)):
        return False
    moves.apply(tx, best, "launch")
    if tx.settings.has_code:
        tx.db.run("set_under_way", best.id, True)
    tx.change(member, available=False)  # until its own machine says otherwise
    outbound.route(tx, tx.message(best.id), [outbound.target_of(best)._replace(recipient=member.key)])
    return True


def _best_for(tx: Tx, member: MemberRow) -> Offer | None:
    heads = []
    for label in member.groups:
        for lane in tx.lane_sizes(label):
            has_parent = lane == "subpool"
            if lane in POOLS and scheduling.takes_from_pool(member.status, member.available, has_parent):
                heads += _head(tx, label, lane, member)
    return min(heads, key=lambda offer: (offer.rank, offer.message), default=None)


def _head(tx: Tx, label: str, lane: Lane, member: MemberRow) -> list[Offer]:
    if tx.settings.has_code:
        return tx.db.select(Offer, "pool_head_for_code", label, lane, member.key, member.worktree)
    return tx.db.select(Offer, "pool_head", label, lane, member.key)


def takes_work(tx: Tx, member: MemberRow) -> bool:
    """Whether a member will get to the pools of its labels by itself. One that has stood still for a week will not."""
    status, since = roster.status_of(tx, member)
    is_free_or_busy = status in ("working", "waiting") or (status == "idle" and member.available)
    has_moved_lately = status == "idle" or tx.clock().after(max(since, member.ran_at), limits.STALLED_SECONDS) > tx.now
    return bool(is_free_or_busy and has_moved_lately and not scheduling.stall_of(member))


def staffed_at(tx: Tx, offer: Offer) -> float:
    """When another member could last have been expected to take this request. It is now, if one still can."""
    latest = 0.0
    for member in roster.other_takers(tx, offer):
        if takes_work(tx, member):
            return tx.now
        status, since = roster.status_of(tx, member)
        if status == "unreachable" and member.status in ("offline", "blocked", "unknown"):
            since = member.status_at  # or a machine that comes and goes would keep the request waiting for ever
        latest = max(latest, min(since, tx.now - 1))
    return latest
