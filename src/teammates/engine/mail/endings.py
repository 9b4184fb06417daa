"""An offer ends on two sides.

The worker's side finishes it with a reply or gives it up, and the asker's side then calls `end`. The first ending that
the asker's machine commits is the outcome.
"""

from teammates.engine import moves
from teammates.engine.mail import awaiting, failing, notices, outbound, serving
from teammates.engine.members import roster
from teammates.engine.transaction import ALL, Tx
from teammates.guard import recovery
from teammates.protocol import limits
from teammates.protocol.kinds import CLOSING
from teammates.protocol.messages import Message, quote
from teammates.protocol.names import GUARD, HERE
from teammates.protocol.records import Ended, Progress
from teammates.protocol.rows import Claim, Machine, MemberRow, Offer
from teammates.protocol.states import CALLED_OFF, ENDING_OF, ENDINGS, MOVED, QUEUES, TOLD_ALREADY, Ending, Lane
from teammates.protocol.times import in_words
from teammates.store import messages

REQUEST_HAS_ENDED = "its request has ended"  # why an update was never delivered
REPLACES_IT = " replaces it"  # after the id of the message that supersedes another

# The worker's side


def give_up(tx: Tx, offer: Offer, ending: Ending, reason: str, final: bool = False) -> None:
    """End the worker's side with no reply, and tell the asker why. Unless `final`, it may go back to its pool."""
    if offer.lane != "done":  # a caller that ends several offers may have ended this one through an earlier one
        moves.apply(tx, offer, "give_up", state=ending, reason=reason, final=final)


def give_up_unanswered(tx: Tx, offer: Offer, reason: str) -> None:
    """A model that does not reply has often said in prose what it did, which its asker would never see."""
    if offer.last_words:
        reason += f". The last words of {tx.name(offer.recipient)} were {quote(offer.last_words)}"
    give_up(tx, offer, "unanswered", reason)


def pass_on_unbegun(tx: Tx, member: MemberRow, reason: str) -> None:
    """Give back the requests that a member has from pools and has not begun."""
    for offer in tx.lanes(member.key, QUEUES, query="lane_pooled"):
        give_up(tx, offer, "canceled", reason)


def let_go(tx: Tx, offer: Offer) -> None:
    """The worker's side of a request has ended, so end the claims, parts and unread updates that belong to it."""
    if claimed := tx.db.select(Claim, "claims_for", offer.recipient, offer.id):
        from teammates.engine.members import claims

        claims.release(tx, claimed, "its request has ended")
    for part in awaiting.parts(tx, offer):
        if offer.state != "answered" or part.kind == "clarify":
            end(tx, part, "canceled", f"the request that it was for, {offer.id}, has ended", tell=False)
    # An update that has crossed the answer still wakes the worker, as it may call for more work.
    for update in unread_updates(tx, offer, ("early",) if offer.state == "answered" else ("early", "next")):
        give_up(tx, update, "canceled", REQUEST_HAS_ENDED)
    for reply in _unread_replies(tx, offer) if offer.state != "answered" else ():
        moves.apply(tx, reply, "ride", awaited_by=None)
    if tx.settings.has_code and offer.kind == "task":
        call_off_review(tx, offer.id, "the task has ended")
    if offer.origin != HERE:
        from teammates.engine.machines import stranded

        stranded.tell(tx, offer)


def _unread_replies(tx: Tx, offer: Offer) -> list[Offer]:
    """The replies to a request's parts that would still wake its worker's model. Its next worker is told of them.

    `awaited_by` cannot find them all, since one that was seen by a run that then failed has lost it.
    """
    if "next" not in tx.lane_sizes(offer.recipient) or not tx.member(offer.recipient).harness:
        return []
    name = awaiting.name_of(offer.id, offer.recipient)
    found = []
    for reply in tx.lanes(offer.recipient, ("next",), limits.BATCH):
        part = tx.find_message(tx.message(reply.id).re) if reply.kind in (*CLOSING, "notice") else None
        if part and outbound.awaiter(part) == name:
            found.append(reply)
    return found


def call_off_review(tx: Tx, task: str, reason: str) -> None:
    """End the guard's open review of a task's change, if there is one."""
    from teammates.engine.code import changes

    row = changes.row_of(tx, task)
    if row and (review := tx.find_message(row.review)):
        tx.db.update(row, review=None)
        for offer in tx.offers(review):
            end(tx, offer, "canceled", reason)


def unread_updates(tx: Tx, offer: Offer, lanes: tuple[Lane, ...]) -> list[Offer]:
    """The asker's updates to a request that wait in these lanes of its worker."""
    if tx.lane_sizes(offer.recipient).keys().isdisjoint(lanes):
        return []
    updates = tx.db.select(Offer, "open_replies", tx.message(offer.id).task, offer.id, "update", offer.recipient)
    return [update for update in updates if update.lane in lanes and update.sender == offer.sender]


def on_ended(tx: Tx, machine: str, record: Ended) -> None:
    """Obey the outcome that the asker's machine, or a copy of it, has committed."""
    offer = _offer_in(tx, record)
    if offer is None or offer.origin == HERE or not roster.are_copies(tx, offer.origin, machine):
        return
    if record.reason == MOVED and _is_unread_ending(tx, offer):
        _keep_to_pass_on(tx, offer)
        return
    own_reply = tx.find_message(offer.reply)
    closed_by_own_reply = own_reply is not None and own_reply.id == record.reply
    if own_reply and not closed_by_own_reply and own_reply.author != GUARD and not own_reply.late:
        _mark_late(tx, own_reply)
    stop_worker(tx, offer, record.outcome, record.reason)
    if own_reply and offer.kind in ("note", "update") and _is_called_off(record):
        _withdraw_quotation(tx, own_reply, record)
    # Copies of the asker's machine may be waiting too. They have our reply, but no other ending unless we report it.
    others = [] if offer.outcome else [other for other in moves.asking_machines(tx, offer) if other != machine]
    moves.apply(tx, offer, "obey", state=record.outcome, reason=record.reason, untold=False)
    if others and not closed_by_own_reply:
        moves.report(tx, offer, others)


def _is_called_off(record: Ended) -> bool:
    """By its sender or a human, and not because it goes, or has gone, another way."""
    return record.outcome == "canceled" or (record.reason or "").endswith(REPLACES_IT)


def _withdraw_quotation(tx: Tx, quotation: Message, record: Ended) -> None:
    for offer in tx.offers(quotation):
        if offer.origin == HERE and offer.lane != "done":
            end(tx, offer, record.outcome, record.reason)


def _is_unread_ending(tx: Tx, offer: Offer) -> bool:
    """Whether this is a reply or notice that would have told its recipient how a request of its own had ended."""
    is_unread = offer.lane != "done" or offer.progress == "superseded"
    return is_unread and not offer.outcome and awaiting.request_ended_by(tx, offer) is not None


def _keep_to_pass_on(tx: Tx, offer: Offer) -> None:
    """Its machine has sent it after the asker, but may never get it there. With no outcome, `stranded` sees to it."""
    if offer.lane != "done":
        moves.apply(tx, offer, "finish", state="superseded", reason=MOVED)


def stop_worker(tx: Tx, offer: Offer, outcome: Ending, reason: str | None, stops_run: bool = False) -> None:
    """Tell a worker who has been handed a request that it has ended. If it was called off, stop the run for it."""
    if offer.lane == "done" or offer.machine != HERE or not offer.request or offer.kind == "clarify":
        return
    worker = tx.find_member(offer.recipient)
    if worker is None:
        return
    is_served = offer.id in serving.taken_up(tx, worker)
    # A request that is tried again is queued, although the run for the last try may still be under way.
    if offer.progress in ("delivered", "seen") or (offer.offer > 1 and is_served):
        if is_served and worker.hosted and worker.run == "team" and (stops_run or outcome in CALLED_OFF):
            serving.stop_run(tx, worker)
        text = f"{notices.describe_ending(tx, offer, outcome, reason)} Stop working on it."
        notices.send(tx, worker, text, tx.message(offer.id))


def untold(tx: Tx, worker: MemberRow, most: int) -> list[Offer]:
    """The requests to a member that have ended, as it will learn from a notice that it has not yet seen."""
    unseen = tx.lanes(worker.key, ("next", "handed"), most)
    found = [tx.message(offer.id) for offer in unseen if offer.kind == "notice"]
    requests = [tx.find_message(notice.re) for notice in found]
    offers = [tx.offer_to(request, worker.key) for request in requests if request]
    return [offer for offer in offers if offer]


def _offer_in(tx: Tx, record: Progress | Ended) -> Offer | None:
    return tx.db.get(Offer, tx.db.value("message_number", record.id), record.recipient, record.offer)


# The asker's side


def on_progress(tx: Tx, machine: str, record: Progress) -> None:
    """Take in what the worker's side reports."""
    offer = _offer_in(tx, record)
    if offer is None or offer.origin != HERE or offer.machine != machine or offer.outcome:
        return
    if record.state in ENDINGS:
        ending = record.state
        tx.db.update(offer, attempt=record.attempt, worked=max(offer.worked, record.worked))
        if ending == "canceled" and not record.final and machine != HERE and _has_outlasted_its_takers(tx, offer):
            end(tx, offer, "timed_out", f"the models of its takers failed for {in_words(limits.ABSENT_SECONDS)}")
        elif record.final or not _return_to_pool(tx, offer, ending, record.reason):
            end(tx, offer, ending, record.reason, tell=not recovery.asker_called_it_off(ending, record.final))
    elif offer.lane == "posted" and record.state == "seen":
        mark_read(tx, offer)
    elif offer.lane != "done":
        crashed = offer.request and record.attempt > offer.attempt
        moves.apply(tx, offer, "hear", state=record.state, position=record.position, attempt=record.attempt)
        if crashed:
            notices.tell_of_crash(tx, offer, record.reason)


def mark_read(tx: Tx, offer: Offer) -> None:
    """For mail that is not a request. Once an asker has read an ending, the machines that it has left can forget it."""
    moves.apply(tx, offer, "see")
    request = awaiting.request_ended_by(tx, offer) if tx.settings.machine and offer.origin == HERE else None
    if request is None:
        return
    offers = tx.db.select(Offer, "offers", offer.message) if offer.offer > 1 else []
    kept = {(it.machine, it.offer) for it in offers if it.recipient == offer.recipient and it.reason == MOVED}
    if request.origin != offer.machine:
        kept.add((request.origin, 1))  # It has had the reply in order to close the request.
    for machine, number in sorted(kept):
        if tx.db.get(Machine, machine):
            tx.post(machine, Ended(offer.id, offer.recipient, number, "superseded", TOLD_ALREADY, None))


def take_reply(tx: Tx, reply: Message, request: Message) -> None:
    """Close a request of this machine with a reply, unless something else came first."""
    offer = tx.db.get(Offer, request.number, reply.author, reply.offer)
    ours = offer or tx.offer_to(request, reply.author)  # a copy of this machine may have made offers of its own
    if ours and ours.request and ours.outcome and ours.reply != reply.id:
        _mark_late(tx, reply)
    if offer is None or not offer.request or offer.outcome:
        return
    went_back = reply.kind == "reject" and _return_to_pool(tx, offer, "rejected", None, reply.id)
    if not went_back:
        end(tx, offer, ENDING_OF[reply.kind], None, reply.id)


def end(tx: Tx, offer: Offer, outcome: Ending, reason: str | None, reply: str | None = None, tell: bool = True) -> None:
    """Commit the outcome. If a request has no `reply`, a notice stands in for it, and is delivered if `tell` is set."""
    if offer.outcome:
        return
    if not offer.request and outcome == "dead" and not _is_notice_to_owner(tx, offer):
        notices.send(tx, roster.human(tx), f"The {offer.kind} {offer.id} is a dead letter: {reason}.", task=offer.id)
    if offer.request and reply is None:
        reply = notices.tell_asker(tx, offer, outcome, reason, deliver=tell)
        asker = tx.asker(offer.sender)
        if outcome in ("unanswered", "dead") and not asker.human and asker.key != GUARD:
            human = roster.human(tx)
            advice = f" `team retry {offer.id}` revives it." if outcome == "dead" else ""
            text = f"For {asker.name}: {notices.describe_ending(tx, offer, outcome, reason)}{advice}"
            notices.send(tx, human, text, task=offer.id)
    stop_worker(tx, offer, outcome, reason)
    moves.apply(tx, offer, "close", state=outcome, reason=reason, reply=reply)


def offer_again(
    tx: Tx, offer: Offer, ending: Ending, reason: str | None, attempt: int, reply: str | None = None
) -> None:
    """Replace an offer with the next, which goes to the same member, or to the pool that the first came from."""
    if offer.outcome:
        tx.db.update(offer, replaced=True)
    else:
        moves.apply(tx, offer, "close", state=ending, reason=reason, reply=reply, replaced=True)
    outbound.route(tx, tx.message(offer.id), [outbound.next_target(offer, attempt)])


def cancel_asked_by(tx: Tx, asker: MemberRow, reason: str) -> None:
    """End the requests that this machine accepted from a member who has left."""
    for offer in tx.db.select(Offer, "asked", asker.key, ALL):
        if offer.origin == HERE:
            end(tx, offer, "canceled", reason)


def end_rejected(tx: Tx, label: str) -> None:
    """End the requests in a pool that every member who still has the label has rejected."""
    for offer in tx.db.select(Offer, "pool_rejected", label):
        if offer.lane != "done" and not roster.other_takers(tx, offer):
            end(tx, offer, "rejected", "all who still have the label have rejected it")


def heard_of(tx: Tx, request: Message) -> list[Message]:
    """What an asker who has moved here has been told of how its request ended: each ending that stands, once."""
    asker = tx.name(request.author)
    replies = [reply for reply in closing_replies(tx, request.task, request.id) if asker in reply.to]
    offers = [tx.offer_to(reply, request.author) for reply in replies]
    heard = [reply for reply, offer in zip(replies, offers, strict=True) if not offer or offer.reason != TOLD_ALREADY]
    undone = [reply for reply in replies if is_undone(tx, reply)]
    return [it for it in heard if it not in undone and not any(notices.quotes(it, other) for other in heard + undone)]


def is_undone(tx: Tx, ending: Message) -> bool:
    """Whether an asker who has moved here has been told that its request goes on after this reply or notice."""
    return bool(tx.db.value("undone", ending.task, ending.re, ending.id))


def closing_replies(tx: Tx, task: str | None, id: str) -> list[Message]:
    """The replies and notices on this machine that say that a request has ended."""
    replies = messages.select(tx.db, "replies", task)
    closing = [reply for reply in replies if reply.re == id and reply.kind in (*CLOSING, "notice")]
    return [reply for reply in closing if not tx.db.value("is_withheld", reply.id)]


def _return_to_pool(tx: Tx, offer: Offer, ending: Ending, reason: str | None, reply: str | None = None) -> bool:
    """Put a request back in its pool if another member may yet take it, and return whether it went back."""
    attempt = recovery.next_attempt(offer, ending) if offer.pool else None
    if attempt is None or (ending == "rejected" and not roster.other_takers(tx, offer)):
        return False
    offer_again(tx, offer, ending, reason, attempt, reply)
    notices.tell_of_going_on(tx, offer, f"{tx.name(offer.recipient)} has turned it down, so it goes to another")
    return True


def _has_outlasted_its_takers(tx: Tx, offer: Offer) -> bool:
    """For a request that a worker elsewhere gives back. Only this machine knows who else could take it."""
    worker = tx.find_member(offer.recipient)
    return bool(offer.pool and worker and failing.has_held_too_long(tx, worker, offer, by=tx.now))


def _is_notice_to_owner(tx: Tx, offer: Offer) -> bool:
    """To tell them that such a one has not reached them would be to send another, without end."""
    return offer.sender == GUARD and offer.machine != HERE and offer.recipient == roster.key_of_human(tx)


def _mark_late(tx: Tx, reply: Message) -> None:
    tx.db.run("mark_late", reply.id)
    tx.cache(reply._replace(late=True))
    tx.log("late", reply.author, reply.id)
