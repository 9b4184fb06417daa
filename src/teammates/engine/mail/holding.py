"""Held mail waits for a human. It is mail from one who is not a peer, or mail that the loop brake has stopped."""

from teammates.engine import moves
from teammates.engine.mail import dependencies, inbound, notices, outbound
from teammates.engine.members import roster
from teammates.engine.transaction import ALL, Tx
from teammates.guard import permissions, scheduling
from teammates.guard.permissions import Actor
from teammates.protocol.errors import Refused
from teammates.protocol.messages import Message
from teammates.protocol.names import PERMISSION_THREAD
from teammates.protocol.records import Target
from teammates.protocol.rows import MemberRow, Offer
from teammates.protocol.states import HELD


def brake(tx: Tx, me: MemberRow, message: Message, target: Target) -> bool:
    """Count one wake of a teammate. If that is one too many, hold the message and return True."""
    if message.thread == PERMISSION_THREAD and target.recipient == roster.key_of_human(tx):  # its reply wakes no model
        return False
    spent = tx.db.value("wakes_spent", me.key, target.recipient) or 0
    budget = scheduling.wake_budget(tx.settings)
    if spent < budget:
        tx.db.run("spend_wake", me.key, target.recipient)
        return False
    first = not any(offer.sender == me.key for offer in tx.lanes(target.recipient, ("braked",)))
    outbound.place(tx, message, target, "brake")
    if first:
        text = (
            f"{me.name} has woken {tx.name(target.recipient)} {spent} times with no word from you, so its mail is "
            f"held. Prompt {me.name}, or run `team allow {message.id}`; `team budget` changes the number."
        )
        notices.send(tx, roster.human(tx), text, task=message.id)
    return True


def allow(tx: Tx, actor: Actor, id: str | None) -> list[Message]:
    """Let one held message through, or all of them."""
    permissions.check_may_allow(actor)
    offers = held(tx) if id is None else [offer for offer in tx.offers(tx.message(id)) if offer.lane in HELD]
    if id and not offers:
        raise Refused("not_held", f"{id} is not held on this machine.", argument="id")
    let_through(tx, offers)
    return outbound.messages_of(tx, offers)


def prompted(tx: Tx, member: MemberRow) -> None:
    """A human has spoken to this member, which lifts the brake."""
    tx.db.run("reset_wakes", member.key)
    let_through(tx, [offer for offer in held(tx) if offer.lane == "braked" and offer.sender == member.key])


def held(tx: Tx, limit: int = ALL) -> list[Offer]:
    """All the mail on this machine that waits for a human."""
    offers = []
    for key, lane in tx.db.run("filled_lanes"):
        if lane in HELD:
            offers += tx.lanes(key, (lane,), limit)
    return sorted(offers, key=lambda offer: offer.message)


def let_through(tx: Tx, offers: list[Offer]) -> None:
    """Queue held offers for their recipients, and send braked ones on their way."""
    for offer in offers:
        tx.log("allow", offer.recipient, offer.id)
        if offer.lane == "held":
            inbound.requeue(tx, offer, "allowed")
        else:
            moves.apply(tx, offer, "launch")
            tx.db.run("reset_wakes", offer.sender)
            dependencies.launch(tx, tx.message(offer.id), [outbound.target_of(offer)])
        tx.durable = True
