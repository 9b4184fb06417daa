"""This times the work on requests that have a limit (`--limit`), on their worker's machine."""

from teammates.engine.mail import awaiting, endings
from teammates.engine.transaction import Tx
from teammates.guard import alarms
from teammates.guard.clock import time_left
from teammates.protocol.rows import MemberRow, Offer
from teammates.protocol.states import ACTIVE


def reconsider(tx: Tx, worker: MemberRow) -> None:
    """Start or stop counting for each of a worker's active requests. `moves.py` stops it for one that moves on."""
    for offer in _timed(tx, worker):
        counts = not tx.settings.is_stopped and alarms.counts_as_work(worker, awaiting.awaits_only_people(tx, offer))
        if counts and offer.working_since is None:
            tx.db.update(offer, working_since=tx.now)
            tx.hasten_timer(offer, tx.now + time_left(offer))
            tx.to_ring.add(worker.key)  # its host must now mind this timer
        elif not counts:
            _add_up(tx, offer)
            tx.db.update(offer, working_since=None)


def note_model_call(tx: Tx, worker: MemberRow) -> None:
    """A model call has succeeded, so the time until now was work, whatever follows."""
    for offer in _timed(tx, worker):
        _add_up(tx, offer)


def excuse(tx: Tx, worker: MemberRow) -> None:
    """The time since the last model call that succeeded was lost to an outage, and does not count."""
    for offer in _timed(tx, worker):
        tx.db.update(offer, working_since=None)


def end_overrun(tx: Tx, offer: Offer, reason: str) -> None:
    """Stop the run as a cancel does. No other member gets the request, as it would have no time left."""
    if tx.settings.has_code:
        from teammates.engine.code import changes

        if change := changes.find(tx, offer.id):
            reason += f". Its work is on the branch {change.branch}"
    endings.stop_worker(tx, offer, "timed_out", reason, stops_run=True)
    endings.give_up(tx, offer, "timed_out", reason, final=True)


def _timed(tx: Tx, worker: MemberRow) -> list[Offer]:
    return [offer for offer in tx.lanes(worker.key, ACTIVE) if offer.time_limit]


def _add_up(tx: Tx, offer: Offer) -> None:
    if offer.working_since is not None:
        tx.db.update(offer, worked=offer.worked + tx.clock().since(offer.working_since), working_since=tx.now)
