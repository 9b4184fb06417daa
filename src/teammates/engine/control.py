"""Overruling the course of things: cancel, supersede, retry, the loop brake, allow and pause."""

from teammates.engine import dependencies, endings, inbound, members, outbound
from teammates.engine.tx import ALL, Tx
from teammates.guard import scheduling
from teammates.protocol.errors import Refused
from teammates.protocol.messages import Message
from teammates.protocol.names import HERE
from teammates.protocol.records import Paused, Target
from teammates.protocol.rows import Mate, Offer
from teammates.protocol.states import HELD, RETRYABLE, Ending


def _check_owner(me: Mate, message: Message, by_human: bool, verb: str) -> None:
    if message.origin != HERE:
        raise Refused("not_yours", f"{message.id} was sent from another machine. Only there can anyone {verb} it.")
    if message.author != me.key and not (me.human or by_human):
        raise Refused("not_yours", f"Only {message.sender}, who sent {message.id}, or the human may {verb} it.")


def _call_off(tx: Tx, me: Mate, message: Message, by_human: bool, ending: Ending, reason: str) -> bool:
    offers = [offer for offer in tx.offers(message) if offer.lane != "done" and offer.origin == HERE]
    for offer in offers:
        endings.end(tx, offer, ending, reason, tell=me.key != message.author or by_human != message.by_human)
    tx.durable = True
    return bool(offers)


def cancel(tx: Tx, me: Mate, id: str, by_human: bool, why: str | None = None) -> Message:
    message = tx.message(id)
    _check_owner(me, message, by_human, "cancel")
    if message.kind == "decision":
        raise Refused("bad_cancel", f"A decision stays in the record until another has --supersedes {id}.")
    reason = f"{'the human' if by_human else me.name} canceled it" + (f" ({why})" if why else "")
    if not _call_off(tx, me, message, by_human, "canceled", reason):
        states = ", ".join(offer.state for offer in tx.offers(message))
        raise Refused("already_closed", f"{id} has already ended ({states}), so there is nothing to cancel.")
    return message


def supersede(tx: Tx, me: Mate, new: Message) -> None:
    """End what a new message replaces. The team's decisions belong to everyone, so anyone may replace one."""
    old = tx.message(new.supersedes or "")
    if (old.kind == "decision") != (new.kind == "decision"):
        raise Refused("bad_supersede", "A decision can supersede only a decision, and only a decision can replace one.")
    if old.kind != "decision":
        _check_owner(me, old, new.by_human, "supersede")
    _call_off(tx, me, old, new.by_human, "superseded", f"{new.id} replaces it")


def retry(tx: Tx, me: Mate, id: str | None, by_human: bool) -> list[Message]:
    """Revive a request that ended with no result; or, with no id, every dead letter that this member may."""
    if id is None:
        offers = [it for it in tx.db.select(Offer, "dead_letters") if me.human or by_human or it.sender == me.key]
    else:
        _check_owner(me, tx.message(id), by_human, "retry")
        offers = [it for it in tx.offers(tx.message(id)) if it.outcome in RETRYABLE]
        if not offers:
            raise Refused("not_dead", f"{id} is not dead, unanswered or timed out, so there is nothing to retry.")
    for offer in offers:
        message = tx.message(offer.id)
        if message.deadline_at and message.deadline_at <= tx.now and id is not None:
            raise Refused("deadline_passed", f"The deadline of {message.id} has passed. Send a new request.")
        tx.log("retry", offer.recipient, offer.id)
        tx.db.update(offer, replaced=True)
        again = outbound.target_of(offer, again=True)._replace(attempt=1, recipient=offer.pool or offer.recipient)
        dependencies.launch(tx, message, [again])
        tx.rung.add(offer.sender)
    tx.durable = True
    return [tx.message(id) for id in dict.fromkeys(offer.id for offer in offers)]


def brake(tx: Tx, me: Mate, message: Message, target: Target) -> bool:
    """Count one wake of a teammate, and hold the message if that is one too many."""
    spent = tx.db.value("wakes_spent", me.key, target.recipient) or 0
    budget = scheduling.wake_budget(tx.settings)
    if spent < budget:
        tx.db.run("spend_wake", me.key, target.recipient)
        return False
    first = not any(offer.sender == me.key for offer in tx.lanes(target.recipient, ("braked",)))
    outbound.place(tx, message, target, "braked", "held")
    if first:
        text = (
            f"{me.name} has woken {tx.name(target.recipient)} {spent} times with no word from you, so its mail is "
            f"held. Prompt {me.name}, or run `team allow {message.id}`; `team budget` changes the number."
        )
        outbound.notify(tx, members.human(tx), text)
    return True


def held(tx: Tx, limit: int = ALL) -> list[Offer]:
    """All the mail on this machine that waits for a human."""
    offers = [it for key, lane in tx.db.run("shelves") if lane in HELD for it in tx.lanes(key, (lane,), limit)]
    return sorted(offers, key=lambda offer: offer.message)


def allow(tx: Tx, offers: list[Offer]) -> list[Message]:
    for offer in offers:
        tx.log("allow", offer.recipient, offer.id)
        if offer.lane == "held":
            inbound.requeue(tx, offer, "allowed")
        else:
            tx.unplace(offer)
            tx.db.run("reset_wakes", offer.sender)
            dependencies.launch(tx, tx.message(offer.id), [outbound.target_of(offer)])
        tx.durable = True
    return [tx.message(id) for id in dict.fromkeys(offer.id for offer in offers)]


def prompted(tx: Tx, mate: Mate) -> None:
    """A human has spoken to this member, which lifts the brake."""
    tx.db.run("reset_wakes", mate.key)
    allow(tx, [offer for offer in held(tx) if offer.lane == "braked" and offer.sender == mate.key])


def on_paused(tx: Tx, machine: str, record: Paused) -> None:
    tx.db.update(tx.settings, paused=record.paused)
    tx.log("pause" if record.paused else "resume")
    tx.durable = True
    for mate in tx.roster():
        tx.touch(mate.key)
        tx.rung.add(mate.key)
