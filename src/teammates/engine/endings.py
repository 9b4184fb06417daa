"""How a message ends with one recipient, on both sides.

The worker's side finishes its share or gives it up, and reports; the asker's side `end`s it. The first ending that the
asker's machine commits is the outcome.
"""

from teammates.engine import awaiting, claims, members, moves, outbound
from teammates.engine.tx import Tx
from teammates.guard import recovery, scheduling
from teammates.protocol.kinds import CLOSING, Kind
from teammates.protocol.messages import Message, quote
from teammates.protocol.names import GUARD, HERE
from teammates.protocol.records import Ended, Progress, Target
from teammates.protocol.rows import Mate, Offer
from teammates.protocol.states import ENDING_OF, ENDINGS, QUEUES, Ending, State

_QUOTED_CHARS = 200_000  # as many as are sure to fit in a body
_CALLED_OFF = ("canceled", "superseded")

# The worker's side


def give_up(tx: Tx, offer: Offer, ending: Ending, reason: str, final: bool = False) -> None:
    """End the worker's share with no reply, and tell the asker why. Unless `final`, another member may yet take it."""
    if offer.lane != "done":  # ending one offer of a list may end later ones
        moves.apply(tx, offer, "give_up", state=ending, reason=reason, final=final)


def pass_on_unbegun(tx: Tx, mate: Mate, reason: str) -> None:
    """Send what a member has from its labels' queues, and has not begun, back to them."""
    for offer in tx.lanes(mate.key, QUEUES, query="lane_pooled"):
        give_up(tx, offer, "canceled", reason)


def let_go(tx: Tx, offer: Offer) -> None:
    """A worker's share of a request has ended, and with it all that the worker began for it."""
    claims.release_for(tx, offer)
    for part in awaiting.parts(tx, offer):
        if offer.state != "answered" or part.kind == "clarify":
            end(tx, part, "canceled", f"the request that it was for, {offer.id}, has ended", tell=False)
    for update in early_updates(tx, offer):
        give_up(tx, update, "canceled", "its request has ended")
    if offer.origin != HERE:
        tell_if_stranded(tx, offer)


def early_updates(tx: Tx, offer: Offer) -> list[Offer]:
    """The asker's updates that came while the request was still queued."""
    if "early" not in tx.shelf(offer.recipient):
        return []
    updates = tx.db.select(Offer, "open_replies", tx.message(offer.id).task, offer.id, "update", offer.recipient)
    return [update for update in updates if update.lane == "early"]


def tell_if_stranded(tx: Tx, offer: Offer, at_last: bool = False) -> None:
    """Tell an asker who has moved how its request ended, if the machine that would do so is unreachable.

    The offer is a worker's share of that request; or else any other mail, unread when its recipient left here.
    `at_last`, that machine has had a day, and it no longer matters whether it can be reached.
    """
    awaits_outcome = offer.lane == "done" and offer.origin != HERE and (offer.untold or not offer.outcome)
    if not awaits_outcome or offer.reply or _asker_called_it_off(offer.progress, offer.final):
        return
    if members.unreachable_since(tx, offer.origin) is None and (offer.request or not at_last):
        return
    if not offer.request:
        _pass_on(tx, offer)
    elif offer.progress == "superseded" and not (at_last or offer.untold):
        return  # only its worker has moved, and that machine offers it again if it returns
    elif (asker := tx.find_mate(offer.sender)) and asker.machine != offer.origin:
        tx.db.update(offer, reply=_tell_asker(tx, offer, offer.progress, offer.reason, deliver=True), untold=False)


def _pass_on(tx: Tx, offer: Offer) -> None:
    """No machine may send in another's name, so the guard quotes it."""
    unread, reader = tx.message(offer.id), tx.mate(offer.recipient)
    if offer.progress != "superseded" or reader.machine == HERE or tx.offer_to(unread, reader.key) is not offer:
        return
    request = tx.find_message(unread.re)
    text = f"Before you moved, this {unread.kind} came from {unread.sender}:\n\n{unread.body[:_QUOTED_CHARS]}"
    if unread.kind in (*CLOSING, "notice") and request and request.author == reader.key:
        notice = outbound.notify(tx, reader, text, request)
    elif unread.kind == "note" and not scheduling.is_held(unread, tx.find_mate(unread.author), reader):
        notice = outbound.notify(tx, reader, text, unread, kind="update", priority=unread.priority)
    else:
        return
    tx.db.update(offer, reply=notice and notice.id)


def on_ended(tx: Tx, machine: str, record: Ended) -> None:
    offer = _offer_in(tx, record)
    if offer is None or offer.origin == HERE or not members.are_kin(tx, offer.origin, machine):
        return
    own_reply = tx.find_message(offer.reply)
    if own_reply and own_reply.id != record.reply and own_reply.author != GUARD and not own_reply.late:
        _mark_late(tx, own_reply)
    stop_worker(tx, offer, record.outcome, record.reason)
    others = [] if offer.outcome else [it for it in moves.owners(tx, offer) if it != machine]
    moves.apply(tx, offer, "obey", state=record.outcome, reason=record.reason, untold=False)
    if others and not (own_reply and own_reply.id == record.reply):
        moves.report(tx, offer, others)


def stop_worker(tx: Tx, offer: Offer, outcome: Ending, reason: str | None) -> None:
    """The asker's side is ending it. A model that has read the request is stopped and told."""
    is_with_worker = offer.lane != "done" and offer.machine == HERE and offer.progress in ("delivered", "seen")
    if is_with_worker and offer.request and offer.kind != "clarify":
        worker = tx.mate(offer.recipient)
        if worker.hosted and (worker.run, worker.serving) == ("team", offer.id):
            tx.change(worker, stopping=outcome in _CALLED_OFF)
        outbound.notify(tx, worker, f"{_what(tx, offer, outcome, reason)} Stop working on it.", tx.message(offer.id))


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
        if record.final or not _moves_on(tx, offer, ending, record.reason):
            end(tx, offer, ending, record.reason, tell=not _asker_called_it_off(ending, record.final))
    elif offer.lane == "posted" and record.state == "seen":
        moves.apply(tx, offer, "see")
    elif offer.lane != "done":
        crashed = offer.request and record.attempt > offer.attempt
        moves.apply(tx, offer, "hear", state=record.state, position=record.position, attempt=record.attempt)
        if crashed:
            tell_of_crash(tx, offer, record.reason)


def _asker_called_it_off(ending: State, final: bool) -> bool:
    return ending in _CALLED_OFF and bool(final)


def tell_of_crash(tx: Tx, offer: Offer, reason: str | None) -> None:
    text = f"{tx.name(offer.recipient)} {reason}. It gets {offer.id} again, as attempt {offer.attempt}; or cancel it."
    outbound.notify(tx, tx.mate(offer.sender), text, tx.message(offer.id), kind="update")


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
        reply = _tell_asker(tx, offer, outcome, reason, deliver=tell)
        asker = tx.mate(offer.sender)
        if outcome in ("unanswered", "dead") and not asker.human:
            cure = f" `team retry {offer.id}` revives it." if outcome == "dead" else ""
            outbound.notify(tx, members.human(tx), f"For {asker.name}: {_what(tx, offer, outcome, reason)}{cure}")
    stop_worker(tx, offer, outcome, reason)
    moves.apply(tx, offer, "close", state=outcome, reason=reason, reply=reply)


def _tell_asker(tx: Tx, offer: Offer, outcome: State, reason: str | None, deliver: bool) -> str:
    """Keep the notice that stands in for a reply, and return its id."""
    asker = tx.mate(offer.sender)
    by_worker = outcome == "rejected" and offer.recipient != offer.pool  # its guard signs with its name
    kind: Kind = "reject" if by_worker else "notice"
    by = tx.name(offer.recipient) if kind == "reject" else GUARD
    text = _what(tx, offer, outcome, reason)
    notice = outbound.notice(tx, asker, text, tx.message(offer.id), kind=kind, sender=by, offer=offer.offer)
    if deliver and not asker.gone:
        outbound.route(tx, notice, [Target(asker.key)])
    return notice.id


def offer_again(
    tx: Tx, offer: Offer, ending: Ending, reason: str | None, attempt: int, reply: str | None = None
) -> None:
    """Replace an offer with the next: to the same name, or to whoever is free if it came from a label's queue."""
    if offer.outcome:
        tx.db.update(offer, replaced=True)
    else:
        moves.apply(tx, offer, "close", state=ending, reason=reason, reply=reply, replaced=True)
    outbound.route(tx, tx.message(offer.id), [outbound.next_target(offer, attempt)])


def _moves_on(tx: Tx, offer: Offer, ending: Ending, reason: str | None, reply: str | None = None) -> bool:
    """Put a request from a label's queue back in it, if another member may yet take it."""
    attempt = recovery.next_attempt(offer, ending) if offer.pool else None
    if attempt is None or (ending == "rejected" and not other_takers(tx, offer)):
        return False
    offer_again(tx, offer, ending, reason, attempt, reply)
    return True


def other_takers(tx: Tx, offer: Offer) -> list[Mate]:
    """Who else has the label of this request's queue, and has not rejected it."""
    earlier = tx.db.select(Offer, "offers", offer.message)
    out = {offer.sender, offer.recipient, *(it.recipient for it in earlier if it.outcome == "rejected")}
    return [mate for mate in tx.roster() if offer.pool in mate.groups and mate.key not in out]


def takes_work(tx: Tx, mate: Mate) -> bool:
    """Whether a member will get to the queues of its labels by itself."""
    status, _ = members.status_of(tx, mate)
    return status in ("working", "waiting", "idle") and not scheduling.stall_of(mate)


def end_rejected(tx: Tx, label: str) -> None:
    """End what waits in a label's queue for a member who has not rejected it, if there is no longer any."""
    for offer in tx.db.select(Offer, "pool_rejected", label):
        if offer.lane != "done" and not other_takers(tx, offer):
            end(tx, offer, "rejected", "all who still have the label have rejected it")


def _what(tx: Tx, offer: Offer, outcome: State, reason: str | None) -> str:
    worker = tx.name(offer.recipient)
    why = f"{worker} said {quote(reason or '')}" if outcome == "resolved" else " ".join((reason or outcome).split())
    return f"The {offer.kind} {offer.id} from {tx.name(offer.sender)} to {worker} ended as {outcome}: {why}."
