"""No process ticks for the timers. Each transaction first applies those that are due, and a waiter sleeps till then."""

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
from teammates.protocol.names import HERE, HUMAN
from teammates.protocol.rows import Claim, Machine, MemberRow, Offer
from teammates.protocol.states import BEGUN, POOLS, PROPOSED

_TRY_AGAIN_SECONDS = 3600  # for a timer that has failed, if its message could not even be ended
_NOT_HERE = (*POOLS, "away", "posted")  # the lanes of offers that no member of this machine has
OfferKey = tuple[int, str, int]  # an offer's primary key, which unlike its row stays valid after a fault
_OnFault = Callable[[Tx, Any], None]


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
    _each(tx, tx.db.run("offers_due", tx.now, limits.BATCH), lambda identity: _fire(tx, identity), _make_dead)


def _fire(tx: Tx, identity: OfferKey) -> None:
    """Act on an offer that is due. A crash rings no bell, so first check that those who could take it are alive."""
    offer = tx.db.get(Offer, *identity)
    worker = tx.find_member(offer.recipient) if offer and offer.machine == HERE else None
    if worker:
        seats.check(tx, worker)
    elif offer and offer.pool:
        for taker in roster.other_takers(tx, offer):
            seats.check(tx, taker)
        pools.serve_free_members(tx, [offer.pool])
    settle(tx)
    offer = tx.db.get(Offer, *identity)
    if offer is None or offer.due is None or offer.due > tx.now:  # a crash that has just been noticed has moved it
        return
    if offer.request or offer.lane in ("posted", "done"):
        _act_on(tx, offer, alarms.alarm(offer, _situation(tx, offer, worker), tx.clock()))
        return
    # The only other mail with a timer is the guard's update that tells an asker of a crash.
    if worker and worker.gone:
        endings.give_up(tx, offer, "failed", f"{worker.name} has left the team")
    elif offer.lane == "run" and tx.settings.is_stopped:
        tx.db.update(offer, due=tx.now + limits.RETURN_SECONDS)
    elif offer.lane == "run" and _worker_stays_away(tx, offer):
        moves.apply(tx, offer, "hasten")
    else:
        tx.db.update(offer, due=None)


def _worker_stays_away(tx: Tx, update: Offer) -> bool:
    """Whether a crashed worker is still not back. Then the asker is worth waking, as it may want someone else."""
    request = tx.find_message(tx.message(update.id).re)
    if request is None or request.origin != HERE:  # its asker has moved here, where nothing more is known of it
        return False
    waiting = [offer for offer in tx.offers(request) if offer.state == "queued" and not offer.pool]
    return not all(roster.is_online(tx, tx.member(offer.recipient)) for offer in waiting)


def _situation(tx: Tx, offer: Offer, worker: MemberRow | None) -> alarms.Situation:
    if offer.lane in PROPOSED:
        from teammates.engine.code import reviewing

        return reviewing.situation(tx, offer)
    if offer.lane in BEGUN:
        staffed_at = pools.staffed_at(tx, offer) if worker and alarms.is_left_behind(offer, worker) else 0
        awaits = awaiting.has_open_parts(tx, offer)
        return alarms.Situation(worker, awaits, awaiting.replied_at(tx, offer), staffed_at=staffed_at)
    if offer.lane not in _NOT_HERE:
        return alarms.Situation(worker)
    machine = tx.db.get(Machine, offer.machine)
    acknowledged_since = machine.changed_at if machine else 0
    if offer.lane == "posted" and tx.db.value("has_backlog", offer.machine):  # it may not even have left yet
        acknowledged_since = tx.now
    return alarms.Situation(
        unreachable_since=roster.unreachable_since(tx, offer.machine),
        acknowledged_since=acknowledged_since,
        staffed_at=pools.staffed_at(tx, offer) if offer.pool else 0,
    )


def _act_on(tx: Tx, offer: Offer, alarm: alarms.Alarm) -> None:
    """Do what an alarm says, or put the timer off if its time has not come."""
    if alarm.at > tx.now:
        tx.db.update(offer, due=alarm.at)
        return
    match alarm.action:
        case "expire" if offer.origin == HERE:
            endings.end(tx, offer, "timed_out", alarm.why)
        case "time_out" if offer.origin == HERE and offer.lane in _NOT_HERE:
            endings.end(tx, offer, "timed_out", alarm.why)
        case "expire" | "time_out":  # we are the worker's side; after a deadline, no other member may take it either
            if alarm.action == "expire":
                endings.stop_worker(tx, offer, "timed_out", alarm.why)
            endings.give_up(tx, offer, "timed_out", alarm.why, final=alarm.action == "expire")
        case "overrun":
            from teammates.engine.mail import timing

            timing.end_overrun(tx, offer, alarm.why)
        case "unanswered":
            endings.give_up_unanswered(tx, offer, alarm.why)
        case "drop":
            from teammates.engine.code import proposing

            proposing.drop(tx, offer, "timed_out", alarm.why)
        case "ask_human":
            from teammates.engine.code import reviewing

            reviewing.ask(tx, offer, HUMAN, f"You are asked, as {alarm.why}.")
        case "doubt":  # its receipt may be just about to come
            tx.db.update(offer, warned=True, due=tx.now + limits.RETURN_SECONDS)
        case "dead":
            endings.end(tx, offer, "dead", alarm.why)
        case "remind":
            moves.apply(tx, offer, "remind", why=alarm.why)
        case "warn":
            stalls.warn_of_absence(tx, offer)  # it stays due, and so gets its next time at once
        case "move_on":
            endings.offer_again(tx, offer, "timed_out", alarm.why, offer.attempt)
        case "pass_on":
            endings.give_up(tx, offer, "canceled", alarm.why)
        case "assume_outcome":
            _assume_outcome(tx, offer)


def _assume_outcome(tx: Tx, offer: Offer) -> None:
    """The asker's machine has not said for a day how an offer ended, so take our side's ending for the outcome."""
    stranded.tell(tx, offer, at_last=True)
    # Report once more, since that machine may never hear that the recipient has moved. For mail that is not a request,
    # an unreachable machine is left out, so that it can still offer the mail again when it is back.
    machines = moves.asking_machines(tx, offer)
    if not offer.request:
        machines = [machine for machine in machines if roster.unreachable_since(tx, machine) is None]
    moves.report(tx, offer, machines)
    moves.apply(tx, offer, "obey", state=offer.progress, untold=offer.request and not offer.reply)


def _each(tx: Tx, due: list[Any], act: Callable[[Any], None], on_fault: _OnFault | None = None) -> None:
    """Fire each timer. If one fails, `on_fault` sees to it that it does not fail again at once."""

    def blame(item: Any, error: Exception) -> None:
        tx.log("fault", None, None, f"the timer of {item!a} failed: {faults.describe(error)}")
        if on_fault:
            on_fault(tx, item)
        faults.tell_human(tx, f"A timer failed, and was passed over: {faults.describe(error)}.")

    faults.each(tx, due, act, blame)


def _drop_claim(tx: Tx, id: str) -> None:
    if claim := tx.db.get(Claim, id):
        claims.release(tx, [claim], "its timer failed")


def _make_dead(tx: Tx, identity: OfferKey) -> None:
    """End a message whose timer has failed, as a dead letter, or failing that put its timer off."""

    def end() -> None:
        offer = tx.db.get(Offer, *identity)
        if offer and offer.origin == HERE:
            endings.end(tx, offer, "dead", "its timer failed")
        elif offer:
            endings.give_up(tx, offer, "dead", "its timer failed")

    faults.isolate(tx, end)
    offer = tx.db.get(Offer, *identity)
    if offer and offer.due is not None:
        tx.db.update(offer, due=tx.now + _TRY_AGAIN_SECONDS)
