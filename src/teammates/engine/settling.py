"""Carrying a transaction's changes through to their consequences."""

from teammates.engine import dependencies, endings, inbound, members, outbound, stalls
from teammates.engine.tx import Tx
from teammates.guard import scheduling
from teammates.protocol.names import HERE
from teammates.protocol.records import Mail
from teammates.protocol.rows import Mate


def settle(tx: Tx) -> None:
    """Apply the records that this machine has posted to itself, release what waited, and bring statuses up to date."""
    while True:
        if tx.freed:
            endings.let_go(tx, tx.freed.popleft())
        elif tx.local:
            record = tx.local.popleft()
            if isinstance(record, Mail):
                inbound.on_mail(tx, HERE, record)
            else:
                endings.on_progress(tx, HERE, record)
        elif tx.ended:
            dependencies.follow(tx, tx.ended.popleft())
        elif tx.blocked:
            dependencies.review(tx, tx.blocked.popleft())
        elif tx.unstaffed:
            endings.end_rejected(tx, tx.unstaffed.popleft())
        elif tx.touched:
            key, announce = tx.touched.popitem()
            if mate := tx.find_mate(key):
                _refresh(tx, mate, announce)
        else:
            return


def _refresh(tx: Tx, mate: Mate, announce: bool) -> None:
    """Bring a member's status up to date, and give it work from its labels' queues if it is free."""
    stalls.review(tx, mate)
    if mate.machine == HERE:
        status, why, clear = scheduling.status(mate, tx.shelf(mate.key), tx.settings)
        if (status, why, clear) != (mate.status, mate.why, mate.clear):
            since = tx.before(mate, "status_at") if status == tx.before(mate, "status") else tx.now
            if status == "blocked" and mate.stalled_at:
                since = mate.stalled_at
            tx.change(mate, status=status, why=why, clear=clear, status_at=since)
            announce = True
        if announce:
            tx.restated[mate.key] = None
    if mate.clear and not mate.gone and members.is_online(tx, mate):
        outbound.serve(tx, mate)
