"""Settling carries a transaction's changes through to all their consequences."""

from teammates.engine.mail import dependencies, endings, inbound, pools, stalls
from teammates.engine.members import roster
from teammates.engine.transaction import Tx
from teammates.guard import scheduling
from teammates.protocol.names import HERE
from teammates.protocol.records import Mail
from teammates.protocol.rows import MemberRow


def settle(tx: Tx) -> None:
    """Work off the transaction's lists of things to follow up, until all are empty.

    Each step may add to any list. An earlier list always goes first, so statuses are worked out when all else is done.
    """
    while True:
        if tx.freed:
            endings.let_go(tx, tx.freed.popleft())
        elif tx.pooled:
            pools.find_worker(tx, tx.pooled.popleft())
        elif tx.local:
            record = tx.local.popleft()
            if isinstance(record, Mail):
                inbound.on_mail(tx, HERE, record)
            else:
                endings.on_progress(tx, HERE, record)
        elif tx.ended:
            _follow_ending(tx, tx.ended.popleft())
        elif tx.to_reconsider:
            dependencies.reconsider(tx, tx.to_reconsider.popleft())
        elif tx.unstaffed:
            label = tx.unstaffed.popleft()
            endings.end_rejected(tx, label)
            pools.serve_free_members(tx, [label])
        elif tx.to_recheck:
            key, broadcast = tx.to_recheck.popitem()
            if member := tx.find_member(key):
                _refresh(tx, member, broadcast)
        else:
            return


def _follow_ending(tx: Tx, id: str) -> None:
    dependencies.follow(tx, id)
    if tx.settings.has_code:
        from teammates.engine.code import aftermath

        aftermath.follow(tx, tx.message(id))


def _refresh(tx: Tx, member: MemberRow, broadcast: bool) -> None:
    """Bring a member's status up to date, and give it work from its labels' pools if it is free."""
    if member.hosted and (tx.settings.capped or scheduling.own_cap(member)):
        from teammates.engine.members import capping

        capping.enforce(tx, member)
    stalls.reconsider(tx, member)
    if member.machine == HERE:
        status, why, available = scheduling.status(member, tx.lane_sizes(member.key), tx.settings)
        if (status, why, available) != (member.status, member.why, member.available):
            if status == "blocked" and member.stalled_at:
                since = member.stalled_at
            elif status == tx.stored_value(member, "status"):  # it is as it was when this transaction began
                since = tx.stored_value(member, "status_at")
            else:
                since = tx.now
            tx.change(member, status=status, why=why, available=available, status_at=since)
            broadcast = True
        if broadcast:
            tx.presence_changed[member.key] = None
        if tx.settings.has_limits:
            from teammates.engine.mail import timing

            timing.reconsider(tx, member)
    if member.available and not member.gone and roster.is_online(tx, member):
        pools.serve(tx, member)
    if member.labels and not pools.is_next_in_line(tx, member):
        pools.serve_free_members(tx, member.groups)
