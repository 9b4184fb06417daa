"""Some failures of a model cost a request no attempt. So that they cannot hold it for ever, it ends after 24 hours."""

from teammates.engine.mail import pools
from teammates.engine.transaction import Tx
from teammates.guard import scheduling
from teammates.protocol import limits
from teammates.protocol.rows import MemberRow, Offer


def has_failed_too_long(tx: Tx, worker: MemberRow, by: float) -> bool:
    """Whether a worker's model will have been failing for all that time, `by` then."""
    return worker.stalled_at is not None and scheduling.is_failing(worker) and _is_over(tx, worker.stalled_at, by)


def has_held_too_long(tx: Tx, worker: MemberRow, offer: Offer, by: float) -> bool:
    """Whether this request will have waited for all that time too. It does not while another member can take it."""
    if not has_failed_too_long(tx, worker, by):
        return False
    sent_at = tx.message(offer.id).created_at
    return _is_over(tx, max(sent_at, pools.staffed_at(tx, offer)) if offer.pool else sent_at, by)


def _is_over(tx: Tx, since: float, by: float) -> bool:
    return tx.clock().after(since, limits.ABSENT_SECONDS) <= by
