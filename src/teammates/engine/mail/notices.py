"""Notices are the messages that the guard itself writes."""

from typing import Any

from teammates.engine.mail import outbound
from teammates.engine.transaction import Tx
from teammates.protocol.kinds import Kind
from teammates.protocol.messages import Message, new_id, quote
from teammates.protocol.names import BLOCKED_THREAD, GUARD, HERE, pair_thread
from teammates.protocol.records import Target
from teammates.protocol.rows import MemberRow, Offer
from teammates.protocol.states import State

_QUOTED_CHARS = 200_000  # as many as are sure to fit in a body
_QUOTATION_OPENS = "Before you moved, this "


def send(tx: Tx, to: MemberRow, text: str, about: Message | None = None, **fields: Any) -> Message | None:
    """Send a message from the guard, unless the member has left."""
    if to.gone:
        return None
    is_of_this_machine = about is None and fields.get("thread") != BLOCKED_THREAD  # as are its ids and commands
    if to.human and to.machine != HERE and is_of_this_machine:
        text = f"On {tx.name_of_this_machine}: {text}"
    message = keep(tx, to, text, about, **fields)
    outbound.route(tx, message, [Target(to.key)])
    return message


def keep(tx: Tx, to: MemberRow, text: str, about: Message | None = None, **fields: Any) -> Message:
    """Store a message from the guard without delivering it. `about` makes it a reply, and `fields` override its own."""
    message = Message(new_id(tx.now), GUARD, (to.name,), "notice", text, pair_thread(GUARD, to.name), tx.now, GUARD)
    if about is not None:
        message = message._replace(thread=about.thread, task=about.task, re=about.id, hops=about.hops)
    return _keep(tx, message._replace(**fields))


def keep_request(tx: Tx, to: str, kind: Kind, text: str, id: str | None = None, **fields: Any) -> Message:
    """Store a request from the guard to a name or a label. The caller offers it."""
    id = id or new_id(tx.now)
    return _keep(tx, Message(id, GUARD, (to,), kind, text, pair_thread(GUARD, to), tx.now, GUARD, task=id, **fields))


def _keep(tx: Tx, message: Message) -> Message:
    number, seq = outbound.next_numbers(tx, GUARD, message.thread)
    return outbound.keep(tx, message._replace(number=number, seq=seq))


def tell_asker(tx: Tx, offer: Offer, outcome: State, reason: str | None, deliver: bool) -> str:
    """Store the notice that stands in for a reply, and return its id. It wakes the asker only with `deliver`."""
    asker = tx.asker(offer.sender)
    # When the guard rejects a request for a worker, the asker sees a reject in that worker's name.
    by_worker = outcome == "rejected" and offer.recipient != offer.pool
    kind: Kind = "reject" if by_worker else "notice"
    sender = tx.name(offer.recipient) if by_worker else GUARD
    text = describe_ending(tx, offer, outcome, reason)
    notice = keep(tx, asker, text, tx.message(offer.id), kind=kind, sender=sender, offer=offer.offer)
    if deliver and not asker.gone:
        outbound.route(tx, notice, [Target(asker.key)])
    return notice.id


def tell_of_crash(tx: Tx, offer: Offer, reason: str | None) -> None:
    """Tell an asker that its request gets another attempt. It is an update, so it does not wake the asker at once."""
    text = f"{tx.name(offer.recipient)} {reason}. It gets {offer.id} again, as attempt {offer.attempt}; or cancel it."
    send(tx, tx.asker(offer.sender), text, tx.message(offer.id), kind="update")


def tell_of_going_on(tx: Tx, ended: Offer, why: str, if_unread: bool = False) -> None:
    """An asker who has moved has no receipts, and would take the reply or notice to this offer for the end.

    With `if_unread`, a model or a script on this machine is told too, if that ending has yet to wake it.
    """
    asker = tx.find_member(ended.sender)
    if not (ended.request and ended.reply and asker):
        return
    ending = tx.find_message(ended.reply) if if_unread and not asker.human else None
    unread = tx.offer_to(ending, asker.key) if ending else None
    if asker.machine != HERE or (unread and unread.lane == "next"):
        text = f"The {ended.kind} {ended.id} is still open: {why}."
        send(tx, asker, text, tx.message(ended.id), kind="update", supersedes=ended.reply)


def only_stops(tx: Tx, reader: MemberRow, message: Message) -> bool:
    """Whether a message just says that a request to its reader has ended, which gives a model nothing to do."""
    return request_stopped_by(tx, reader, message) is not None


def request_stopped_by(tx: Tx, reader: MemberRow, message: Message) -> Message | None:
    request = tx.find_message(message.re) if message.kind == "notice" else None
    return request if request and request.author != reader.key else None


def describe_ending(tx: Tx, offer: Offer, outcome: State, reason: str | None) -> str:
    worker = tx.name(offer.recipient)
    why = f"{worker} said {quote(reason or '')}" if outcome == "resolved" else " ".join((reason or outcome).split())
    return f"The {offer.kind} {offer.id} from {tx.name(offer.sender)} to {worker} ended as {outcome}: {why}."


def describe_call_off(request: Message, ending: State, reason: str | None) -> str:
    """For a reader who knows whose request it is."""
    return f"The {request.kind} {request.id} ended as {ending}: {reason}."


def quotation_of(unread: Message) -> str:
    subject = f", with the subject {quote(unread.subject)}" if unread.subject else ""
    return f"{_QUOTATION_OPENS}{unread.kind} came from {unread.sender}{subject}:\n\n{unread.body[:_QUOTED_CHARS]}"


def is_quotation(message: Message) -> bool:
    return message.author == GUARD and message.body.startswith(_QUOTATION_OPENS)


def quotes(notice: Message, original: Message) -> bool:
    """A request that is tried again may end in the same words twice, so the offer must be the same too."""
    return notice.author == GUARD and notice.offer == original.offer and notice.body == quotation_of(original)
