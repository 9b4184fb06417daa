"""This is the one place where an offer changes its lane or its state, as a row of the life cycle's table says."""

from typing import Any

from teammates.engine.transaction import Tx
from teammates.guard import lifecycle
from teammates.guard.clock import first_due
from teammates.guard.lifecycle import Effect, Event
from teammates.protocol.names import HERE
from teammates.protocol.records import Ended, Progress
from teammates.protocol.rows import Offer
from teammates.protocol.states import ACTIVE, ENDINGS, QUEUES, Lane, State


def apply(
    tx: Tx,
    offer: Offer,
    event: Event,
    lane: Lane | None = None,
    state: State | None = None,
    why: str | None = None,
    **changes: Any,
) -> None:
    """Let an event happen to an offer, which restarts its timer.

    `lane` and `state` are needed where the row has several. `why` is for the log, and `changes` are other columns.
    """
    from_lane = offer.lane
    old_state = offer.state
    move = lifecycle.move(from_lane, event)
    lane = lifecycle.choose(move.lanes, lane, from_lane)
    state = lifecycle.choose(move.states, state, old_state)
    if lane is None:  # it is launched, and the caller places it anew
        tx.db.delete(offer)
        tx.track_move(offer, from_lane, "done")
        return

    effects = move.effects
    if "outcome" in effects:
        changes.update(outcome=state, ended_at=tx.now)
    else:
        changes["progress"] = state
    if state == "seen" and offer.seen_at is None:
        changes["seen_at"] = tx.now
    if lane == "done":
        changes.update(rank=0, awaited_by=None)
    if offer.time_limit and offer.machine == HERE:
        tx.recheck(offer.recipient)  # which also decides whether time counts towards the limit
        if offer.working_since is not None and lane not in ACTIVE:
            changes.update(worked=offer.worked + tx.clock().since(offer.working_since), working_since=None)
    _write(tx, offer, lane, changes)

    if state != old_state or why or "outcome" in effects:
        entry = state if move.states else event
        _tell(tx, offer, effects, entry, why or changes.get("reason"))
    if "ring" in effects:
        tx.to_ring.add(offer.recipient)
    if "free" in effects and offer.request and offer.machine == HERE and from_lane != "done":
        tx.to_ring.add(offer.recipient)
        tx.freed.append(offer)
    if "sync" in effects:
        tx.durable = True


def _write(tx: Tx, offer: Offer, lane: Lane, wanted: dict[str, Any]) -> None:
    """Store the move. Only the columns that differ are written, which spares the indexes of the others."""
    from_lane = offer.lane
    wanted["lane"] = lane
    wanted["since"] = tx.now
    changed = offer.change(wanted)
    due = first_due(offer)
    if due != offer.due:
        offer.due = due
        changed.append("due")
    if from_lane is None:
        tx.db.insert(offer)
    else:
        tx.db.write(offer, changed)
    tx.track_move(offer, from_lane, lane)


def _tell(tx: Tx, offer: Offer, effects: frozenset[Effect], entry: str, why: str | None) -> None:
    """Carry out the effects `log`, `report` and `conclude`. `entry` is the word for the log."""
    # If both sides are here and the worker's has ended, the outcome follows in this transaction and is logged then.
    is_provisional = offer.origin == HERE and offer.progress in ENDINGS and offer.outcome is None
    if "log" in effects and not is_provisional:
        tx.log(entry, offer.recipient, offer.id, why)
    # On one machine the sides share a row, so only an ending has to be reported.
    if "report" in effects and (offer.origin != HERE or is_provisional):
        report(tx, offer)
    if "conclude" in effects and offer.outcome:
        if offer.machine != HERE:
            ended = Ended(offer.id, offer.recipient, offer.offer, offer.outcome, offer.reason, offer.reply)
            tx.post(offer.machine, ended)
        if offer.request:
            tx.ended.append(offer.id)
            tx.to_ring.add(offer.sender)


def report(tx: Tx, offer: Offer, to: list[str] | None = None) -> None:
    """Tell the asker's side how the offer stands with its recipient. `to` picks some of its `asking_machines`."""
    queued = offer.lane in QUEUES and offer.progress == "queued"
    place = tx.position(offer.recipient, offer.rank, offer.message) if queued else None
    final = bool(offer.final or offer.outcome)
    progress = Progress(
        offer.id, offer.recipient, offer.offer, offer.state, place, offer.attempt, offer.reason, final, offer.worked
    )
    for machine in asking_machines(tx, offer) if to is None else to:
        tx.post(machine, progress)


def asking_machines(tx: Tx, offer: Offer) -> list[str]:
    """The machines of the asker's side: the one that accepted the message, and any copies of it that sent it too."""
    return [HERE] if offer.origin == HERE else [offer.origin, *tx.db.column("heirs", offer.message)]
