"""A member's runs and its seat: what follows when a run starts, ends, fails or is lost with its process."""

from teammates.engine import awaiting, delivering, endings, inbound, members, moves
from teammates.engine.tx import Tx
from teammates.guard import recovery
from teammates.protocol import limits
from teammates.protocol.errors import Refused
from teammates.protocol.messages import quote
from teammates.protocol.names import HERE
from teammates.protocol.rows import Mate, Offer
from teammates.protocol.states import ACTIVE, QUEUES, Failure
from teammates.store import bells


def start(tx: Tx, mate: Mate, by_human: bool) -> None:
    if by_human:
        tx.change(mate, halted=False, full=False, resting_until=None)
    if by_human or not mate.run:
        tx.change(mate, run="human" if by_human else "team", ran_at=tx.now)
        tx.touch(mate.key)
        members.seen_now(tx, mate)
        if mate.harness:
            tx.log("run", mate.key, None, mate.run)


def _stop(tx: Tx, mate: Mate) -> None:
    if mate.run:
        tx.change(mate, run=None, ran_at=tx.now, serving=None, stopping=False)
        tx.touch(mate.key)
        members.seen_now(tx, mate)


def end(tx: Tx, mate: Mate, in_flight: frozenset[str] = frozenset(), background: bool = False) -> None:
    """A run has ended well.

    `in_flight` were handed over too late for it, and start the next. `background` says that a job of its goes on.
    """
    if mate.run and (mate.rests or mate.overflowed):
        tx.change(mate, rests=0, trouble=None, overflowed=False)
    _stop(tx, mate)
    delivering.take_back(tx, mate, in_flight)
    for offer in tx.lanes(mate.key, ("active",)):
        if offer.id in in_flight or mate.human:  # people take their time
            continue
        if background:
            tx.db.update(offer, updated=True)
        match recovery.after_run(offer, awaiting.awaits(tx, offer)):
            case "reset":
                tx.db.update(offer, reminded=False, updated=False)
            case "remind":
                moves.apply(tx, offer, "remind", why="the run ended with no reply")
            case "unanswered":
                endings.give_up(tx, offer, "unanswered", f"{mate.name} stopped twice without answering")
    if in_flight:
        start(tx, mate, by_human=False)


def abort(tx: Tx, mate: Mate) -> None:
    """The human has stopped the run."""
    _stop(tx, mate)
    delivering.take_back(tx, mate)
    tx.change(mate, halted=True)
    tx.touch(mate.key)
    tx.log("halt", mate.key, None, "its human stopped the run")


def fail(tx: Tx, mate: Mate, error: str, woken_by: list[Offer], failure: Failure, starts_over: bool) -> None:
    """The model could not finish the run. Whatever it had not dealt with comes again, here or to another member."""
    _stop(tx, mate)
    error = " ".join(error.split())[:200] or failure
    tx.log("error", mate.key, None, error)
    setback = recovery.after_failure(mate, failure, starts_over)
    tx.change(mate, overflowed=failure == "overflow", full=setback.blocks)
    tx.touch(mate.key)
    if setback.pause:
        tx.change(mate, resting_until=tx.now + setback.pause, rests=mate.rests + 1, trouble=error)
        tx.due = min(tx.due, tx.now + setback.pause)
        _end_if_held_too_long(tx, mate, setback.pause)
    for offer in woken_by:  # an answer that the model never got to act on
        if not offer.request and offer.state == "seen" and offer.machine == HERE:
            moves.apply(tx, offer, "reopen")
    unfinished = [offer for offer in tx.lanes(mate.key, ("handed", *ACTIVE)) if not awaiting.awaits(tx, offer)]
    for offer in unfinished:
        if setback.costs_attempt:
            _count_attempt(tx, offer, f"had a model error ({quote(error)})")
        else:  # one from a label's queue moves on from there, as its worker is now blocked
            inbound.requeue(tx, offer, f"its model call failed ({failure})")
    delivering.take_back(tx, mate)


def _end_if_held_too_long(tx: Tx, mate: Mate, pause: int) -> None:
    """Failures that cost no attempt cannot hold a request past 24 hours. Each is the last chance to see to that."""
    clock, next_try = tx.clock(), tx.now + pause
    if mate.stalled_at is None or clock.after(mate.stalled_at, limits.ABSENT_SECONDS) > next_try:
        return
    reason = f"the model of {mate.name} failed for 24 hours ({quote(mate.trouble or '')})"
    for offer in tx.lanes(mate.key, (*ACTIVE, *QUEUES, "next"), query="lane_requests"):
        if clock.after(tx.message(offer.id).created_at, limits.ABSENT_SECONDS) <= next_try:
            endings.give_up(tx, offer, "timed_out", reason, final=True)


def _count_attempt(tx: Tx, offer: Offer, reason: str) -> None:
    if offer.lane == "done":  # it ended with an earlier one
        return
    if not recovery.survives_crash(offer):
        endings.give_up(tx, offer, "dead", f"{tx.name(offer.recipient)} {reason}, on attempt {offer.attempt}")
        return
    inbound.requeue(tx, offer, reason, attempt=offer.attempt + 1, reason=reason)
    if offer.request and offer.origin == HERE:
        endings.tell_of_crash(tx, offer, reason)


def forget(tx: Tx, mate: Mate, why: str) -> None:
    """The model's context is gone, through no fault: its open requests come again."""
    _stop(tx, mate)
    tx.change(mate, told=-1, halted=False, full=False)
    tx.touch(mate.key)
    for offer in tx.lanes(mate.key, ("handed", *ACTIVE)):
        inbound.requeue(tx, offer, why)


# Seats


def take_seat(tx: Tx, mate: Mate, token: str, takeover: bool = False) -> None:
    check_seat(tx, mate)
    if mate.seat:
        if not takeover:
            holder = f"process {bells.process_of(mate.seat)} ({mate.harness or 'a script'})"
            raise Refused("seat_taken", f"The mail of {mate.name} is being received by {holder}. Use another name.")
        tx.log("takeover", mate.key)
        tx.rung.add(mate.key)
        forget(tx, mate, "another process took the name over")
    tx.change(mate, seat=token, last_seen=tx.now, blocked=None)
    tx.db.run("listen", mate.key, token)
    tx.touch(mate.key)


def give_back(tx: Tx, mate: Mate, working: bool = False) -> None:
    """A clean stop. With `working` the run goes on, as it does for the caller of `team recv`."""
    delivering.take_back(tx, mate)
    if not working:
        _stop(tx, mate)
    _vacate(tx, mate)
    if mate.harness:
        tx.log("offline", mate.key, None, "stopped")


def check_seat(tx: Tx, mate: Mate) -> None:
    """Notice a seat that was lost without being given back."""
    if mate.seat and not bells.is_alive(tx.db.root, mate.seat):
        tx.log("offline", mate.key, None, "crashed")
        _stop(tx, mate)
        tx.change(mate, told=-1)
        for offer in tx.lanes(mate.key, ("handed", *ACTIVE)):
            _count_attempt(tx, offer, "crashed")
        _vacate(tx, mate)


def check_seats(tx: Tx, asker: str | None = None) -> None:
    """Check every seat, or those that `asker` is waiting on."""
    for key, seat in tx.db.run("seats_awaited", asker) if asker else tx.db.run("seats"):
        if not bells.is_alive(tx.db.root, seat):
            check_seat(tx, tx.mate(key))


def _vacate(tx: Tx, mate: Mate) -> None:
    tx.db.run("unlisten", mate.seat)
    tx.change(mate, seat=None, blocked=None, halted=False, full=False, last_seen=tx.now)
    tx.touch(mate.key)
    endings.pass_on_unbegun(tx, mate, f"{mate.name} went offline")


def listen(tx: Tx, topic: str, bell: str) -> None:
    """Have a bell rung for a member's news, or for every change."""
    tx.db.run("listen", topic, bell)


def is_awaiting(tx: Tx, asker: str) -> bool:
    """Whether a member depends on other processes, whose death would ring no bell."""
    return bool(tx.settings.networked or tx.db.value("has_asked", asker))


def close_for_archive(tx: Tx) -> None:
    """Refuse while a member or the link is live. Whoever only watches is woken, and will find the team gone."""
    live = [mate.name for mate in tx.roster() if mate.seat and bells.is_alive(tx.db.root, mate.seat)]
    if tx.settings.link and bells.is_alive(tx.db.root, tx.settings.link):
        live.append("the link (`team net stop`)")
    if live:
        raise Refused("team_live", f"{tx.db.name} cannot start anew while these are live: {', '.join(live)}.")
    for token in tx.db.column("bells"):
        bells.ring(tx.db.root, token)
