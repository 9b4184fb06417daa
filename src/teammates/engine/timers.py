"""Timers. Nothing ticks: a transaction first applies those that are due, and waiters sleep until the next."""

from collections.abc import Callable
from typing import Any

from teammates.engine import faults, moves
from teammates.engine.machines import reaching, stranded
from teammates.engine.mail import awaiting, endings, pools, stalls
from teammates.engine.members import claims, roster, seats
from teammates.engine.settling import settle
from teammates.engine.transaction import Tx
from teammates.guard import alarms
from teammates.protocol import limits
from teammates.protocol.names import HERE
from teammates.protocol.rows import Claim, Machine, MemberRow, Offer
from teammates.protocol.states import ACTIVE, POOLS

_TRY_AGAIN_SECONDS = 3600  # a timer that has failed, and whose message could not even be ended
_NOT_HERE = (*POOLS, "away", "posted")  # no member of this machine has it
Identity = tuple[int, str, int]


def apply(tx: Tx) -> None:
    """Apply the timers that are due, or a batch of them."""
    reaching.end_overdue_catch_ups(tx)
    if tx.timers_must_wait():
        return
    for member in tx.db.select(MemberRow, "members_past_backoff", tx.now):
        tx.change(member, backoff_until=None)
        tx.recheck(member.key)
        tx.to_ring.add(member.key)
    stalled = tx.db.select(MemberRow, "members_to_warn_of", tx.now)
    for member in stalled:
        tx.change(member, warn_at=None)
    _each(tx, [member.key for member in stalled], lambda key: stalls.warn_askers(tx, tx.member(key)))
    _each(tx, tx.db.column("claims_due", tx.now, limits.BATCH), lambda id: claims.expire(tx, id), _drop_claim)
    _each(tx, tx.db.run("offers_due", tx.now, limits.BATCH), lambda it: _fire(tx, it), _bury)


def _each(tx: Tx, items: list[Any], act: Callable[[Any], None], cure: Callable[[Tx, Any], None] | None = None) -> None:
    def blame(item: Any, error: Exception) -> None:
        tx.log("fault", None, None, f"the timer of {item!a} failed: {faults.describe(error)}")
        if cure:
            cure(tx, item)
        faults.tell_human(tx, f"A timer failed, and was passed over: {faults.describe(error)}.")

    faults.each(tx, items, act, blame)


def _drop_claim(tx: Tx, id: str) -> None:
    if claim := tx.db.get(Claim, id):
        claims.release(tx, [claim], "its timer failed")


def _bury(tx: Tx, identity: Identity) -> None:
    """End a message whose timer has failed, as a dead letter, or failing that put its timer off."""

    def end() -> None:
        if (offer := tx.db.get(Offer, *identity)) and offer.origin == HERE:
            endings.end(tx, offer, "dead", "its timer failed")
        elif offer:
            endings.give_up(tx, offer, "dead", "its timer failed")

    faults.attempt(tx, end)
    if (offer := tx.db.get(Offer, *identity)) and offer.due is not None:
        tx.db.update(offer, due=tx.now + _TRY_AGAIN_SECONDS)


def _fire(tx: Tx, identity: Identity) -> None:
    offer = tx.db.get(Offer, *identity)
    worker = tx.find_member(offer.recipient) if offer and offer.machine == HERE else None
    for member in [worker] if worker else pools.other_takers(tx, offer) if offer and offer.pool else ():
        seats.check(tx, member)
    settle(tx)
    offer = tx.db.get(Offer, *identity)
    if offer is None or offer.due is None or offer.due > tx.now:  # a crash that has just been noticed has moved it
        return
    if offer.request or offer.lane in ("posted", "done"):
        _ring(tx, offer, alarms.alarm(offer, _situation(tx, offer, worker), tx.clock()))
    elif worker and worker.gone:
        endings.give_up(tx, offer, "failed", f"{worker.name} has left the team")
    elif offer.lane == "run" and tx.settings.paused:
        tx.db.update(offer, due=tx.now + limits.RETURN_SECONDS)
    elif offer.lane == "run" and _worker_stays_away(tx, offer):
        moves.apply(tx, offer, "hasten")
    else:
        tx.db.update(offer, due=None)


def _worker_stays_away(tx: Tx, update: Offer) -> bool:
    """News of a crash only rides along, unless the worker is not back: then the asker may want someone else."""
    request = tx.find_message(tx.message(update.id).re)
    if request is None or request.origin != HERE:  # its asker has moved here, where nothing more is known of it
        return False
    waiting = [offer for offer in tx.offers(request) if offer.state == "queued" and not offer.pool]
    return not all(roster.is_online(tx, tx.member(offer.recipient)) for offer in waiting)


def _situation(tx: Tx, offer: Offer, worker: MemberRow | None) -> alarms.Situation:
    if offer.lane in ACTIVE:
        return alarms.Situation(worker, awaiting.has_open_parts(tx, offer), awaiting.replied_at(tx, offer))
    if offer.lane in _NOT_HERE:
        machine = tx.db.get(Machine, offer.machine)
        is_on_its_way = offer.lane == "posted" and tx.db.value("has_backlog", offer.machine)
        return alarms.Situation(
            unreachable_since=roster.unreachable_since(tx, offer.machine),
            acknowledged_since=tx.now if is_on_its_way else machine.changed_at if machine else 0,
            staffed_at=pools.staffed_at(tx, offer) if offer.pool else 0,
        )
    return alarms.Situation(worker)


def _ring(tx: Tx, offer: Offer, alarm: alarms.Alarm) -> None:
    if alarm.at > tx.now:
        tx.db.update(offer, due=alarm.at)
        return
    match alarm.action:
        case "expire" | "time_out" if offer.origin == HERE and (alarm.action == "expire" or offer.lane in _NOT_HERE):
            endings.end(tx, offer, "timed_out", alarm.why)
        case "expire" | "time_out":
            endings.give_up(tx, offer, "timed_out", alarm.why, final=alarm.action == "expire")
        case "unanswered":
            endings.give_up(tx, offer, "unanswered", alarm.why)
        case "doubt":  # its receipt may be just about to come
            tx.db.update(offer, warned=True, due=tx.now + limits.RETURN_SECONDS)
        case "bury":
            endings.end(tx, offer, "dead", alarm.why)
        case "remind":
            moves.apply(tx, offer, "remind", why=alarm.why)
        case "warn":
            stalls.warn_asker(tx, offer, "cannot be reached")  # it stays due, and so gets its next time at once
        case "move_on":
            endings.offer_again(tx, offer, "timed_out", alarm.why, offer.attempt)
        case "settle":
            stranded.tell(tx, offer, at_last=True)
            # It may never hear where the name went. One that is away gets another chance to offer other mail again.
            owners = [it for it in moves.owners(tx, offer) if offer.request or roster.unreachable_since(tx, it) is None]
            moves.report(tx, offer, owners)
            moves.apply(tx, offer, "obey", state=offer.progress, untold=offer.request and not offer.reply)
