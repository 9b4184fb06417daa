"""How a message ends with one recipient, on both sides.

The worker's side `finish`es its share and reports; the asker's side `end`s it. The first ending that the asker's
machine commits is the outcome.
"""

from teammates.engine import claims, members, outbound
from teammates.engine.tx import Tx
from teammates.guard import recovery
from teammates.protocol.messages import Message
from teammates.protocol.names import HERE
from teammates.protocol.records import Ended, Progress, Target
from teammates.protocol.rows import Offer
from teammates.protocol.states import ENDING_OF, ENDINGS, QUEUES, Ending, State

# The worker's side


def advance(tx: Tx, offer: Offer, state: State, detail: str | None = None, **changes: object) -> None:
    """Move an open offer on, and tell its sender."""
    moved = state != offer.progress
    tx.move(offer, progress=state, **changes)
    if moved or detail:
        tx.log(state, offer.recipient, offer.id, detail)
        report(tx, offer)


def report(tx: Tx, offer: Offer) -> None:
    if offer.origin != HERE or offer.progress in ENDINGS:  # on one machine, the shared row says the rest
        queued = offer.lane in QUEUES and offer.progress == "queued"
        place = tx.position(offer.recipient, offer.rank, offer.message) if queued else None
        progress = Progress(offer.id, offer.recipient, offer.offer, offer.progress, place, offer.attempt, offer.reason)
        tx.post(offer.origin, progress)


def give_up(tx: Tx, offer: Offer, ending: Ending, reason: str) -> None:
    """End the worker's share with no reply, and tell the asker why."""
    if offer.lane != "done":
        finish(tx, offer, ending, reason=reason)
        report(tx, offer)


def finish(tx: Tx, offer: Offer, ending: Ending, **changes: object) -> None:
    """Free the worker's slot, and let go of all that it began for the request."""
    if offer.lane == "done":  # ending one offer of a list may end later ones
        return
    tx.move(offer, progress=ending, lane="done", **changes)
    if offer.origin != HERE:
        tx.log(ending, offer.recipient, offer.id, offer.reason)
    if not offer.request:
        return
    tx.rung.add(offer.recipient)
    claims.release_for(tx, offer)
    for below in tx.db.select(Offer, "awaited", f"{offer.id} {offer.recipient}"):
        if below.request and (ending != "answered" or below.kind == "clarify"):
            end(tx, below, "canceled", f"the request that it was for, {offer.id}, has ended", tell=False)
    for update in early_updates(tx, offer):
        give_up(tx, update, "canceled", "its request has ended")


def early_updates(tx: Tx, offer: Offer) -> list[Offer]:
    """The asker's updates that came while the request was still queued."""
    if "early" not in tx.shelf(offer.recipient):
        return []
    updates = tx.db.select(Offer, "open_replies", tx.message(offer.id).task, offer.id, "update", offer.recipient)
    return [update for update in updates if update.lane == "early"]


def on_ended(tx: Tx, machine: str, record: Ended) -> None:
    offer = _offer_in(tx, record)
    if offer is None or offer.origin != machine or offer.outcome:
        return
    if offer.reply and offer.reply != record.reply:
        _mark_late(tx, tx.message(offer.reply))
    tx.db.update(offer, outcome=record.outcome, reason=record.reason, ended_at=tx.now)
    _stop(tx, offer, record.outcome)


def _stop(tx: Tx, offer: Offer, outcome: Ending) -> None:
    """The asker's side has ended it. A model that has read the request is stopped and told."""
    if offer.lane == "done":
        return
    was_read = offer.request and offer.kind != "clarify" and offer.progress in ("delivered", "seen")
    finish(tx, offer, outcome)
    if was_read:
        worker = tx.mate(offer.recipient)
        if worker.hosted and (worker.run, worker.serving) == ("team", offer.id):
            tx.change(worker, stopping=outcome in ("canceled", "superseded"))
        outbound.notify(tx, worker, f"{_what(tx, offer, outcome)} Stop working on it.", tx.message(offer.id))


def _offer_in(tx: Tx, record: Progress | Ended) -> Offer | None:
    return tx.db.get(Offer, tx.db.value("message_number", record.id), record.recipient, record.offer)


# The asker's side


def on_progress(tx: Tx, machine: str, record: Progress) -> None:
    offer = _offer_in(tx, record)
    if offer is None or offer.origin != HERE or offer.machine != machine or offer.outcome:
        return
    if record.state in ENDINGS:
        ending = record.state
        tx.db.update(offer, attempt=record.attempt)
        if not _moves_on(tx, offer, ending, record.reason):
            end(tx, offer, ending, record.reason)
    elif offer.lane != "done":
        crashed = offer.request and record.attempt > offer.attempt
        lane = "done" if record.state == "seen" and not offer.request else offer.lane
        seen_at = offer.seen_at or (tx.now if record.state == "seen" else None)
        tx.db.update(offer, progress=record.state)  # its own machine has checked the move
        tx.move(offer, lane=lane, position=record.position, attempt=record.attempt, seen_at=seen_at)
        tx.log(record.state, offer.recipient, offer.id)
        if crashed:
            tell_of_crash(tx, offer, record.reason)


def tell_of_crash(tx: Tx, offer: Offer, reason: str | None) -> None:
    text = f"{tx.name(offer.recipient)} {reason}. It gets {offer.id} again, as attempt {offer.attempt}; or cancel it."
    outbound.notify(tx, tx.mate(offer.sender), text, tx.message(offer.id), "update")


def take_reply(tx: Tx, reply: Message, request: Message) -> None:
    """Close a request of this machine with a reply, unless something else came first."""
    offer = tx.db.get(Offer, request.number, reply.author, reply.offer)
    if offer is None or not offer.request or (offer.outcome and offer.reply == reply.id):
        return
    if offer.outcome:
        _mark_late(tx, reply)
    elif reply.kind != "reject" or not _moves_on(tx, offer, "rejected", None, reply.id):
        end(tx, offer, ENDING_OF[reply.kind], None, reply.id)


def _mark_late(tx: Tx, reply: Message) -> None:
    tx.db.run("mark_late", reply.id)
    tx.cache(reply._replace(late=True))
    tx.log("late", reply.author, reply.id)


def end(tx: Tx, offer: Offer, outcome: Ending, reason: str | None, reply: str | None = None, tell: bool = True) -> None:
    """Commit the outcome. With no reply to show for it there is a notice, which only `tell` delivers."""
    if offer.outcome:
        return
    if not offer.request and outcome == "dead":
        outbound.notify(tx, members.human(tx), f"The {offer.kind} {offer.id} is a dead letter: {reason}.")
    if offer.request and reply is None:
        asker, request = tx.mate(offer.sender), tx.message(offer.id)
        tx.db.update(offer, reason=reason)
        text = _what(tx, offer, outcome)
        if outcome == "rejected":  # by the worker's guard, which signs with the worker's name
            notice = outbound.notice(tx, asker, text, request, "reject", tx.name(offer.recipient))
        else:
            notice = outbound.notice(tx, asker, text, request)
        reply = notice.id
        if tell and not asker.gone:
            outbound.route(tx, notice, [Target(asker.key)])
        if outcome in ("unanswered", "dead") and not asker.human:
            cure = f" `team retry {offer.id}` revives it." if outcome == "dead" else ""
            outbound.notify(tx, members.human(tx), f"For {asker.name}: {text}{cure}")
    _close(tx, offer, outcome, reason, reply)
    if offer.request:
        tx.ended.append(offer.id)
        tx.rung.add(offer.sender)


def _close(tx: Tx, offer: Offer, outcome: Ending, reason: str | None, reply: str | None) -> None:
    tx.db.update(offer, outcome=outcome, reason=reason, reply=reply, ended_at=tx.now)
    tx.log(outcome, offer.recipient, offer.id, reason)
    if offer.machine == HERE:
        _stop(tx, offer, outcome)
    else:
        tx.move(offer, lane="done")
        tx.post(offer.machine, Ended(offer.id, offer.recipient, offer.offer, outcome, reason, reply))


def offer_again(
    tx: Tx, offer: Offer, ending: Ending, reason: str | None, attempt: int, reply: str | None = None
) -> None:
    """Replace an offer with the next: to the same name, or to whoever is free if it came from a label's queue."""
    if not offer.outcome:
        _close(tx, offer, ending, reason, reply)
    tx.db.update(offer, replaced=True)
    target = outbound.target_of(offer, again=True)._replace(attempt=attempt, recipient=offer.pool or offer.recipient)
    outbound.route(tx, tx.message(offer.id), [target])


def _moves_on(tx: Tx, offer: Offer, ending: Ending, reason: str | None, reply: str | None = None) -> bool:
    """Put a request from a label's queue back in it, if another member may yet take it."""
    attempt = recovery.next_attempt(offer, ending) if offer.pool else None
    if attempt is None:
        return False
    if ending == "rejected":
        earlier = tx.db.select(Offer, "offers", offer.message)
        out = {offer.sender, offer.recipient, *(it.recipient for it in earlier if it.outcome == "rejected")}
        if all(mate.key in out for mate in tx.roster() if offer.pool in mate.groups):
            return False
    offer_again(tx, offer, ending, reason, attempt, reply)
    return True


def _what(tx: Tx, offer: Offer, outcome: Ending) -> str:
    parties = f"from {tx.name(offer.sender)} to {tx.name(offer.recipient)}"
    return f"The {offer.kind} {offer.id} {parties} ended as {outcome}: {offer.reason}."
