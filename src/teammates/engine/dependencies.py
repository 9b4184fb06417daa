"""Requests that wait for others (`--after`)."""

from teammates.engine import endings, outbound
from teammates.engine.tx import Tx
from teammates.protocol import limits
from teammates.protocol.messages import Message, Result
from teammates.protocol.records import Target
from teammates.store import messages


def launch(tx: Tx, message: Message, targets: list[Target]) -> None:
    """Send a message on its way, or keep it blocked if it waits for others."""
    if not message.after:
        outbound.route(tx, message, targets)
        return
    for target in targets:
        outbound.place(tx, message, target, "after", "blocked")
    tx.db.run_each("add_dependency", ((needs, message.id) for needs in message.after))
    _check(tx, message)


def follow(tx: Tx, ended: str) -> None:
    for id in tx.db.column("dependents", ended):
        _check(tx, tx.message(id))


def _check(tx: Tx, message: Message) -> None:
    blocked = [offer for offer in tx.offers(message) if offer.lane == "after"]
    needed = [offer for id in message.after for offer in tx.offers(tx.message(id))] if blocked else []
    lost = next((offer for offer in needed if offer.outcome not in (None, "answered")), None)
    if lost is None and any(offer.outcome is None for offer in needed):
        return
    tx.db.run_each("drop_dependency", ((needs, message.id) for needs in message.after))
    if lost:
        for offer in blocked:
            endings.end(tx, offer, "canceled", f"it was to come after {lost.id}, which ended as {lost.outcome}")
    elif blocked:
        answers = [tx.message(offer.reply) for offer in needed if offer.reply]
        message = tx.cache(message._replace(results=tuple(_result(it, len(answers)) for it in answers)))
        messages.save_extras(tx.db, message)
        for offer in blocked:
            tx.unplace(offer)
        outbound.route(tx, message, [outbound.target_of(offer) for offer in blocked])


def _result(answer: Message, among: int) -> Result:
    """Together, the results of one request are no longer than a body."""
    most = limits.BODY_BYTES // among
    body = answer.body.encode()[:most].decode(errors="ignore")
    if len(body) < len(answer.body):
        body += f"\n(shortened; the whole is in message {answer.id})"
    body += "".join(f"\n(attached, on the asker's machine: {it.path})" for it in answer.attachments)
    return Result(answer.re or "", answer.sender, body, answer.where)
