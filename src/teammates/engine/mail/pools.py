"""A pool holds the requests that wait for any free member with a label (`--any`).

A pool is kept on the asker's machine, which offers each request to one member at a time. A member who has the label,
and has not rejected the request, is a *taker*. A request that has broken one taker is left for those who have not
tried it, as the fault may be the worker's.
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
    for member in _free_members(tx, label):
        if serve(tx, member):
            return
    for member in tx.db.select(MemberRow, "members_stalled"):  # a stalled taker now holds work up, which must be told
        if label in member.groups:
            tx.recheck(member.key)


def serve_free_members(tx: Tx, labels: list[str]) -> None:
    """A taker has dropped out of these pools, so what was left for it may go to those who have tried it before."""
    for label in labels:
        for member in _free_members(tx, label) if tx.lane_sizes(label) else ():
            serve(tx, member)


def _free_members(tx: Tx, label: str) -> list[MemberRow]:
    tx.flush()  # who is free is looked up in the table
    available = tx.db.select(MemberRow, "members_available")
    free = [member for member in available if label in member.groups and roster.is_online(tx, member)]
    return sorted(free, key=lambda member: member.status != "idle")


def serve(tx: Tx, member: MemberRow) -> bool:
    """Offer a free member the best request in the pools of its labels. False if there is none for it."""
    if member.key in tx.to_recheck:  # it is served once its status is up to date
        return False
    best = _best_for(tx, member)
    if best is None or not _lives(tx, member):
        return False
    moves.apply(tx, best, "launch")
    if tx.settings.has_code:
        tx.db.run("set_under_way", best.id, True)
    tx.change(member, available=False)  # until its own machine says otherwise
    outbound.route(tx, tx.message(best.id), [outbound.target_of(best)._replace(recipient=member.key)])
    return True


def _lives(tx: Tx, member: MemberRow) -> bool:
    """False for a member who has crashed, while nobody has noticed."""
    return not member.seat or bells.is_alive(tx.db.root, member.seat)


def _best_for(tx: Tx, member: MemberRow) -> Offer | None:
    heads = []
    for label in member.groups:
        for lane in tx.lane_sizes(label):
            has_parent = lane == "subpool"
            if lane in POOLS and scheduling.takes_from_pool(member.status, member.available, has_parent):
                heads += _head(tx, label, lane, member)
    return min(heads, key=lambda offer: (offer.rank, offer.message), default=None)


def _head(tx: Tx, label: str, lane: Lane, member: MemberRow) -> list[Offer]:
    after = (0, 0)  # a rank and a message
    while True:
        if tx.settings.has_code:
            found = tx.db.select(Offer, "pool_head_for_code", label, lane, member.key, *after, member.worktree)
        else:
            found = tx.db.select(Offer, "pool_head", label, lane, member.key, *after)
        if not found or not _is_left_for_others(tx, found[0], member):
            return found
        after = found[0].rank, found[0].message


def _is_left_for_others(tx: Tx, offer: Offer, member: MemberRow) -> bool:
    if offer.offer == 1:
        return False
    broken = {old.recipient for old in tx.db.select(Offer, "offers", offer.message) if old.outcome == "dead"}
    if member.key not in broken:
        return False
    return any(other.key not in broken and is_next_in_line(tx, other) for other in roster.other_takers(tx, offer))


def is_next_in_line(tx: Tx, member: MemberRow) -> bool:
    """Whether a member is worth keeping a request for. One that waits is not, as it may be waiting for that request."""
    status, _ = roster.status_of(tx, member)
    return not member.gone and member.auto == "on" and status in ("idle", "working") and _has_moved_lately(tx, member)


def _has_moved_lately(tx: Tx, member: MemberRow) -> bool:
    status, since = roster.status_of(tx, member)
    moved_at = max(since, member.ran_at)
    if status == "idle" or tx.now - moved_at < limits.STALLED_SECONDS:
        return True
    return tx.clock().after(moved_at, limits.STALLED_SECONDS) > tx.now


def takes_work(tx: Tx, member: MemberRow) -> bool:
    """Whether a member will get to the pools of its labels by itself. One that has stood still for a week will not."""
    status, _ = roster.status_of(tx, member)
    is_free_or_busy = status in ("working", "waiting") or (status == "idle" and member.available)
    return bool(is_free_or_busy and _has_moved_lately(tx, member) and not scheduling.stall_of(member))


def staffed_at(tx: Tx, offer: Offer) -> float:
    """When another member could last have been expected to take this request. It is now, if one still can."""
    latest = 0.0
    for member in roster.other_takers(tx, offer):
        status, since = roster.status_of(tx, member)
        if scheduling.is_failing(member) and member.stalled_at:  # each new try of its model only looks like work
            since = member.stalled_at
        elif takes_work(tx, member):
            return tx.now
        elif status == "blocked" and (member.why or "").startswith(scheduling.OWN_CAP_REASON) and _lives(tx, member):
            since += limits.STALLED_SECONDS - limits.ABSENT_SECONDS  # the human has as long as for any blocked worker
        elif status == "unreachable" and member.status in ("offline", "blocked", "unknown"):
            since = member.status_at  # or a machine that comes and goes would keep the request waiting for ever
        latest = max(latest, min(since, tx.now - 1))
    return latest
