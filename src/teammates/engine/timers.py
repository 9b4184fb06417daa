"""Timers. Nothing ticks: each transaction first applies those that are due, and waiters sleep until the next."""

from teammates.engine import claims, endings, members, runs
from teammates.engine.tx import Tx
from teammates.guard import recovery
from teammates.protocol.names import HERE
from teammates.protocol.rows import Mate, Offer


def tick(tx: Tx) -> None:
    """Note that the link is awake, and whether it has just been asleep."""
    tx.db.update(tx.settings, timers_from=recovery.timers_from(tx.settings, tx.now), link_ticked_at=tx.now)


def apply(tx: Tx) -> None:
    if tx.settings.networked:
        if recovery.timers_from(tx.settings, tx.now) != tx.settings.timers_from:
            tick(tx)
        if tx.settings.timers_from > tx.now:
            tx.due = tx.settings.timers_from
            return
    for mate in tx.db.select(Mate, "members_rested", tx.now):
        tx.change(mate, resting_until=None)
        tx.touch(mate.key)
        tx.rung.add(mate.key)
    for offer in tx.db.select(Offer, "offers_due", tx.now):
        if offer.due is not None and offer.due <= tx.now:  # an earlier one may have ended it
            (_fire if offer.request else _wake_if_stranded)(tx, offer)
    claims.expire(tx)
    tx.flush()
    tx.due = tx.db.run("opening")[0][-1]


def _wake_if_stranded(tx: Tx, update: Offer) -> None:
    """News of a crash only rides along, unless the worker stays away: then the asker may want someone else."""
    request = tx.find_message(tx.message(update.id).re)
    waiting = [
        tx.mate(it.recipient) for it in (tx.offers(request) if request else ()) if it.state == "queued" and not it.pool
    ]
    if all(members.is_online(tx, worker) for worker in waiting):
        tx.db.update(update, due=None)
    else:
        tx.move(update, lane="next")
        tx.rung.add(update.recipient)


def _fire(tx: Tx, offer: Offer) -> None:
    worker = tx.find_mate(offer.recipient)
    if worker:
        runs.check_seat(tx, worker)
    else:
        there = (mate for mate in tx.roster() if members.is_online(tx, mate))
        worker = next((mate for mate in there if offer.pool in mate.groups and mate.key != offer.sender), None)
    if offer.due is None:
        return
    at, why = recovery.timer(offer, worker, runs.awaits(tx, offer), tx.settings.paused, tx.now)
    if at > tx.now:
        tx.db.update(offer, due=at)
    elif offer.origin == HERE and (at == offer.deadline_at or offer.machine or offer.recipient == offer.pool):
        endings.end(tx, offer, "timed_out", why)
    else:
        endings.give_up(tx, offer, "timed_out", why)
