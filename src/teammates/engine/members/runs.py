"""A member's runs: what follows when one starts, ends, fails or is lost with its process."""

from teammates.engine import moves
from teammates.engine.mail import awaiting, delivering, endings, failing, inbound, notices, serving
from teammates.engine.members import roster
from teammates.engine.transaction import Tx
from teammates.guard import recovery
from teammates.protocol import limits
from teammates.protocol.kinds import ON_FILES
from teammates.protocol.messages import quote
from teammates.protocol.names import HERE
from teammates.protocol.rows import KNOWS_NOTHING, MemberRow, Offer
from teammates.protocol.states import ACTIVE, BEGUN, INTERRUPTED, POOLS, QUEUES, Failure
from teammates.protocol.times import in_words


def start(tx: Tx, member: MemberRow, by_human: bool) -> None:
    if by_human:
        tx.change(member, halted=False, context_full=False, backoff_until=None, prompted=bool(member.worktree))
    if by_human or not member.run:
        tx.change(member, run="human" if by_human else "team", ran_at=tx.now)
        tx.recheck(member.key)
        roster.seen_now(tx, member)
        if member.harness:
            tx.log("run", member.key, None, member.run)


def stop(tx: Tx, member: MemberRow) -> None:
    if member.run:
        tx.recheck(member.key, broadcast=member.doing is not None)
        tx.change(member, run=None, ran_at=tx.now, served=serving.in_hand(tx, member), serving=None)
        if member.run_for or member.stopping or member.cut_short or member.doing is not None:
            tx.change(member, run_for=None, stopping=False, cut_short=False, doing=None)
        roster.seen_now(tx, member)
        if tx.settings.machine and (member.tokens or member.cost):
            from teammates.engine.members import spending

            spending.share(tx, member)


def note_last_words(tx: Tx, member: MemberRow, text: str) -> None:
    """Keep them with the request that the run was for. What a model says to its own human is not for an asker."""
    for offer in tx.lanes(member.key, ACTIVE) if member.run == "team" else ():
        if offer.id == serving.in_hand(tx, member):
            is_whole = len(text) <= limits.LAST_WORDS_CHARS
            tx.db.update(offer, last_words=text if is_whole else f"{text[: limits.LAST_WORDS_CHARS]}…")


def end(tx: Tx, member: MemberRow, in_flight: frozenset[str] = frozenset(), background: bool = False) -> None:
    """Deal with a run that has ended without an error.

    `in_flight` are the ids that were handed over too late for this run, and so start the next. `background` says that a
    job which the model started is still running.
    """
    if member.run and (member.failures or member.overflowed):
        tx.change(member, failures=0, refusals=0, last_error=None, overflowed=False)
    was_cut_short = member.cut_short
    interrupted = serving.interrupted(tx, member) if member.stopping else []
    was_for = member.run_for
    stop(tx, member)
    delivering.take_back(tx, member, in_flight)
    if was_cut_short:
        from teammates.engine.members import capping

        capping.after_stop(tx, member, in_flight)
    for offer in tx.lanes(member.key, ("active", "suspended")):
        if offer.id in in_flight or member.human:  # A person is never reminded.
            continue
        if background:
            tx.db.update(offer, updated=True)
        match recovery.after_run(offer, awaiting.awaits(tx, offer)):
            case _ if offer in interrupted:
                moves.apply(tx, offer, "remind", reason=INTERRUPTED, why=INTERRUPTED)
            case "reset":
                tx.db.update(offer, reminded=False, updated=False)
                if member.worktree and not (background or in_flight):
                    _suspend(tx, offer)
            case "remind":
                moves.apply(tx, offer, "remind", why="the run ended with no reply")
            case "unanswered":
                endings.give_up_unanswered(tx, offer, f"{member.name} stopped twice without answering")
    if in_flight:
        start(tx, member, by_human=False)
        tx.change(member, run_for=was_for)  # which that mail has had its part in
        for offer in tx.lanes(member.key, ("active", "handed")):
            if offer.id in in_flight:
                serving.take_up(tx, member, offer)


def _suspend(tx: Tx, offer: Offer) -> None:
    """A task's work is safe on its branch, so its worker need not sit idle while a person thinks."""
    if offer.lane == "active" and offer.kind in ON_FILES and awaiting.awaits_only_people(tx, offer):
        moves.apply(tx, offer, "suspend", why="it waits for a human")


def abort(tx: Tx, member: MemberRow) -> None:
    """The human has stopped the run."""
    stop(tx, member)
    delivering.take_back(tx, member)
    tx.change(member, halted=True)
    tx.recheck(member.key)
    tx.log("halt", member.key, None, "its human stopped the run")


def fail(tx: Tx, member: MemberRow, error: str, woken_by: list[Offer], failure: Failure, starts_over: bool) -> None:
    """The model could not finish the run. Whatever it had not dealt with comes again, here or to another member."""
    stop(tx, member)
    error = " ".join(error.split())[:200] or failure
    tx.log("error", member.key, None, error)
    penalty = recovery.after_failure(member, failure, starts_over)
    tx.change(member, overflowed=failure == "overflow", context_full=penalty.blocks)
    if failure == "overflow" and starts_over:  # a switch holds back its changes to the harness's settings
        tx.change(member, holds=None)
    tx.change(member, refusals=recovery.refusals_after(member, failure))
    tx.recheck(member.key)
    if tx.settings.has_limits and failure in recovery.BLAMELESS:
        from teammates.engine.mail import timing

        timing.excuse(tx, member)
    if penalty.backoff:
        tx.change(member, backoff_until=tx.now + penalty.backoff, failures=member.failures + 1, last_error=error)
        tx.due = min(tx.due, tx.now + penalty.backoff)
        _end_if_held_too_long(tx, member, penalty.backoff)
    for offer in woken_by:  # An answer that the model never got to act on must come again.
        if not offer.request and offer.state == "seen" and offer.machine == HERE:
            moves.apply(tx, offer, "reopen")
    unfinished = [offer for offer in tx.lanes(member.key, ("handed", *ACTIVE)) if not awaiting.awaits(tx, offer)]
    for offer in unfinished:
        if penalty.costs_attempt:
            count_attempt(tx, offer, f"had a model error ({quote(error)})")
        else:  # A request from a pool then moves on to another member, as this one is now blocked.
            inbound.requeue(tx, offer, f"its model call failed ({failure})")
    delivering.take_back(tx, member)


def _end_if_held_too_long(tx: Tx, member: MemberRow, backoff: int) -> None:
    """End the requests that this backoff would keep waiting past 24 hours."""
    next_try = tx.now + backoff
    if not failing.has_failed_too_long(tx, member, by=next_try):
        return
    error = quote(member.last_error or "")
    reason = f"the model of {member.name} failed for {in_words(limits.ABSENT_SECONDS)} ({error})"
    held = tx.lanes(member.key, (*ACTIVE, *QUEUES, "next"), query="lane_requests")
    for label in member.groups:
        held += tx.lanes(label, POOLS, limits.BATCH)
    for offer in held:
        if failing.has_held_too_long(tx, member, offer, by=next_try):
            endings.give_up(tx, offer, "timed_out", reason, final=True)


def count_attempt(tx: Tx, offer: Offer, reason: str) -> None:
    """Queue an offer again after a crash or a model error, or give up on it if that was its last attempt here."""
    if offer.lane == "done":  # The end of an earlier offer in the same list has ended this one too.
        return
    if not recovery.survives_crash(offer):
        endings.give_up(tx, offer, "dead", f"{tx.name(offer.recipient)} {reason}, on attempt {offer.attempt}")
        return
    inbound.requeue(tx, offer, reason, attempt=offer.attempt + 1, reason=reason)
    if offer.request and offer.origin == HERE:
        notices.tell_of_crash(tx, offer, reason)


def forget(tx: Tx, member: MemberRow, why: str) -> None:
    """The model's context is gone, through no fault: its open requests come again."""
    stop(tx, member)
    tx.change(member, roster_told=KNOWS_NOTHING, halted=False, context_full=False)
    tx.recheck(member.key)
    for offer in tx.lanes(member.key, ("handed", *BEGUN)):
        inbound.requeue(tx, offer, why)
