"""A request that comes again brings what was said about it, so that its worker need not be told or ask again."""

from typing import NamedTuple

from teammates.engine.mail import endings
from teammates.engine.transaction import Tx
from teammates.guard import permissions
from teammates.protocol.messages import Message
from teammates.protocol.names import PERMISSION_THREAD
from teammates.protocol.rows import Offer
from teammates.protocol.states import CALLED_OFF, HELD
from teammates.store import messages

_MOST = 5  # answers, and as many updates


class Said(NamedTuple):
    reply: Message  # an answer, or an update from the request's asker
    question: Message | None = None  # what the answer is to


def said_of(tx: Tx, offer: Offer) -> list[Said]:
    """What comes with this offer of a request, oldest first."""
    if offer.offer == 1 and offer.attempt == 1 and offer.seen_at is None:
        return []
    request = tx.message(offer.id)
    replies = messages.select(tx.db, "replies", request.task)
    said = _answers(tx, offer, request, replies)[-_MOST:] + _updates(tx, offer, request, replies)[-_MOST:]
    return sorted(said, key=_number)


def is_brought_to(tx: Tx, reader: str, reply: Message) -> bool:
    """Whether a request has brought this reply to a member, who may then read the whole of it."""
    request = tx.find_message(reply.re)
    if request and reply.kind == "answer":
        request = tx.find_message(request.re or request.parent)
    offer = request and tx.offer_to(request, reader)
    if not (offer and offer.request and offer.seen_at is not None):
        return False
    return any(said.reply.id == reply.id for said in said_of(tx, offer))


def _answers(tx: Tx, offer: Offer, request: Message, replies: list[Message]) -> list[Said]:
    """The answers to the clarifies and questions that the request's workers have sent for it."""
    clarifies = {reply.id: reply for reply in replies if reply.kind == "clarify" and reply.re == request.id}
    pairs = [(reply, clarifies[reply.re]) for reply in replies if reply.re in clarifies]
    for question in messages.select(tx.db, "last_questions_for", request.id, PERMISSION_THREAD, _MOST):
        pairs += [(reply, question) for reply in endings.closing_replies(tx, question.task, question.id)]
    workers = {other.recipient for other in tx.db.select(Offer, "offers", offer.message)}
    found = [
        Said(reply, question)
        for reply, question in pairs
        if reply.kind == "answer" and permissions.may_take_over(offer, question, workers) and _stands(tx, reply)
    ]
    return sorted(found, key=_number)


def _updates(tx: Tx, offer: Offer, request: Message, replies: list[Message]) -> list[Said]:
    """The asker's updates, but for those that are still on their way to this worker."""
    found = []
    for reply in replies:
        is_from_asker = reply.author == request.author and not reply.offer
        if reply.kind == "update" and reply.re == request.id and is_from_asker and _stands(tx, reply):
            own = tx.offer_to(reply, offer.recipient)
            if own.lane == "done" if own else offer.pool:
                found.append(Said(reply))
    return found


def _stands(tx: Tx, reply: Message) -> bool:
    """False for a reply that waits for a human to allow it, or that its sender has called off."""
    return not any(
        offer.lane in HELD or (offer.outcome in CALLED_OFF and offer.reason != endings.REQUEST_HAS_ENDED)
        for offer in tx.offers(reply)
    )


def _number(said: Said) -> int:
    return said.reply.number
