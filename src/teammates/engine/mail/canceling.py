"""A message is called off by canceling it, or by sending another that supersedes it."""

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
from teammates.protocol.states import RETRYABLE, Ending


def cancel(tx: Tx, actor: Actor, id: str, why: str | None = None) -> Message:
    message = tx.message(id)
    check_may(tx, actor, message, "cancel")
    permissions.check_may_withdraw(message)
    if message.kind == "decision":
        raise Refused("bad_cancel", f"A decision stays in the record until another has --supersedes {id}.")
    who = "the human" if actor.by_human else actor.member.name
    reason = f"{who} canceled it, saying {quote(why)}" if why else f"{who} canceled it"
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
    _call_off(tx, actor, old, CallOff(old.id, "superseded", new.id + endings.REPLACES_IT))


def on_call_off(tx: Tx, machine: str, record: CallOff) -> None:
    """Obey an asker who has moved, if its name has really been on the machine that says so."""
    message = tx.find_message(record.id)
    if message and message.kind in REQUESTS and tx.db.value("has_held", message.author, machine):
        _stop_here(tx, message, record)


def check_may(tx: Tx, actor: Actor, message: Message, verb: str) -> None:
    """Refuse an actor who may not cancel, supersede or retry this message."""
    permissions.check_may_overrule(actor, message, tx.find_member(message.author), verb)


def put_away(tx: Tx, offer: Offer, ending: Ending, reason: str) -> None:
    """Take a dead letter off the list for `retry`. An outcome never changes, so a new offer holds the new ending."""
    tx.db.update(offer, replaced=True)
    last = outbound.next_target(offer, offer.attempt)
    outbound.place(tx, tx.message(offer.id), last, "refuse", state=ending, reason=reason, final=True)


def _call_off(tx: Tx, actor: Actor, message: Message, how: CallOff) -> bool:
    """End a message, and return whether any of it was open. Its sender is told, unless it did this itself."""
    tx.durable = True
    if any(offer.lane == "landing" for offer in tx.offers(message)):
        raise Refused("landing", f"The work of {message.id} is landing at this moment, so it cannot be called off.")
    tell = (actor.key, actor.by_human) != (message.author, message.by_human)
    if message.origin != HERE:
        return _call_off_elsewhere(tx, message, how, tell)
    open_offers = [offer for offer in tx.offers(message) if offer.lane != "done"]
    for offer in open_offers:
        endings.end(tx, offer, how.ending, how.reason, tell=tell)
    dead = [offer for offer in tx.offers(message) if offer.outcome == "dead"]
    for offer in dead:
        put_away(tx, offer, how.ending, how.reason)
    return bool(open_offers or dead)


def _call_off_elsewhere(tx: Tx, message: Message, how: CallOff, tell: bool) -> bool:
    """Call off a request that another machine accepted, before its asker moved here."""
    if message.kind not in REQUESTS:
        return False
    if len(endings.heard_of(tx, message)) >= len(message.to):
        if how.ending == "superseded":  # Its own machine must not try it again.
            tx.broadcast(how)
        return False
    tx.broadcast(how)
    _stop_here(tx, message, how)
    text = notices.describe_call_off(message, how.ending, how.reason)
    if tell:
        notices.send(tx, tx.member(message.author), text, message)
    else:
        notices.keep(tx, tx.member(message.author), text, message)
    tx.to_ring.add(message.author)
    return True


def _stop_here(tx: Tx, message: Message, how: CallOff) -> None:
    """End whichever side of each offer this machine has."""
    for offer in tx.offers(message):
        if offer.origin == HERE and offer.outcome in (RETRYABLE if how.ending == "superseded" else ("dead",)):
            put_away(tx, offer, how.ending, how.reason)
        elif offer.origin == HERE:
            endings.end(tx, offer, how.ending, how.reason, tell=False)
        else:
            endings.stop_worker(tx, offer, how.ending, how.reason)
            endings.give_up(tx, offer, how.ending, how.reason, final=True)
