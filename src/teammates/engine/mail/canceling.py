"""Overruling the course of things: cancel, supersede, retry, the loop brake, allow and budgets."""

from teammates.engine.mail import endings, notices, outbound
from teammates.engine.transaction import Tx
from teammates.guard import permissions
from teammates.guard.permissions import Actor
from teammates.protocol.drafts import Draft
from teammates.protocol.errors import Refused
from teammates.protocol.kinds import REQUESTS
from teammates.protocol.messages import Message, quote
from teammates.protocol.names import HERE
from teammates.protocol.records import CallOff
from teammates.protocol.rows import Offer
from teammates.protocol.states import Ending


def check_may(tx: Tx, actor: Actor, message: Message, verb: str) -> None:
    permissions.check_may_overrule(actor, message, tx.find_member(message.author), verb)


def cancel(tx: Tx, actor: Actor, id: str, why: str | None = None) -> Message:
    message = tx.message(id)
    check_may(tx, actor, message, "cancel")
    permissions.check_may_withdraw(message)
    if message.kind == "decision":
        raise Refused("bad_cancel", f"A decision stays in the record until another has --supersedes {id}.")
    reason = f"{'the human' if actor.by_human else actor.member.name} canceled it"
    reason += f", saying {quote(why)}" if why else ""
    if not _call_off(tx, actor, message, CallOff(id, "canceled", reason)):
        states = ", ".join(offer.state for offer in tx.offers(message)) or "elsewhere"
        raise Refused("already_closed", f"{id} has already ended ({states}), so there is nothing to cancel.")
    return message


def supersede(tx: Tx, actor: Actor, new: Draft) -> None:
    """End what a new message replaces. The team's decisions belong to everyone, so anyone may replace one."""
    old = tx.message(new.supersedes or "")
    if (old.kind == "decision") != (new.kind == "decision"):
        raise Refused("bad_supersede", "A decision can supersede only a decision, and only a decision can replace one.")
    if old.kind != "decision":
        check_may(tx, actor, old, "supersede")
        permissions.check_may_withdraw(old)
    _call_off(tx, actor, old, CallOff(old.id, "superseded", f"{new.id} replaces it"))


def _call_off(tx: Tx, actor: Actor, message: Message, how: CallOff) -> bool:
    """Whether there was anything to call off. Its sender is told, unless it did this itself."""
    tx.durable = True
    tell = (actor.key, actor.by_human) != (message.author, message.by_human)
    if message.origin == HERE:
        offers = [offer for offer in tx.offers(message) if offer.lane != "done"]
        for offer in offers:
            endings.end(tx, offer, how.ending, how.reason, tell=tell)
        dead = [offer for offer in tx.offers(message) if offer.outcome == "dead"]
        for offer in dead:
            put_away(tx, offer, how.ending, how.reason)
        return bool(offers or dead)
    if message.kind not in REQUESTS or len(endings.heard_of(tx, message)) >= len(message.to):
        return False
    tx.announce(how)
    _stop_here(tx, message, how)
    text = f"The {message.kind} {message.id} ended as {how.ending}: {how.reason}."
    (notices.send if tell else notices.keep)(tx, tx.member(message.author), text, message)
    tx.to_ring.add(message.author)
    return True


def put_away(tx: Tx, offer: Offer, ending: Ending, reason: str) -> None:
    """A dead letter waits for `retry`, and this says that none will come."""
    tx.db.update(offer, replaced=True)
    last = outbound.next_target(offer, offer.attempt)
    outbound.place(tx, tx.message(offer.id), last, "refuse", state=ending, reason=reason, final=True)


def on_call_off(tx: Tx, machine: str, record: CallOff) -> None:
    message = tx.find_message(record.id)
    if message and message.kind in REQUESTS and tx.db.value("has_held", message.author, machine):
        _stop_here(tx, message, record)


def _stop_here(tx: Tx, message: Message, how: CallOff) -> None:
    for offer in tx.offers(message):
        if offer.origin == HERE:
            endings.end(tx, offer, how.ending, how.reason, tell=False)
        else:
            endings.stop_worker(tx, offer, how.ending, how.reason)
            endings.give_up(tx, offer, how.ending, how.reason, final=True)
