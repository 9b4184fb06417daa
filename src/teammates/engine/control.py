"""Overruling the course of things: cancel, supersede, retry, the loop brake, allow and budgets."""

from teammates.engine import dependencies, endings, inbound, members, moves, outbound
from teammates.engine.settling import settle
from teammates.engine.tx import ALL, Tx
from teammates.guard import permissions, scheduling
from teammates.guard.permissions import Actor
from teammates.protocol.drafts import Draft
from teammates.protocol.errors import Refused
from teammates.protocol.kinds import CLOSING, REQUESTS
from teammates.protocol.messages import Message, quote
from teammates.protocol.names import HERE
from teammates.protocol.records import CallOff, Target
from teammates.protocol.rows import Mate, Offer
from teammates.protocol.states import HELD, RETRYABLE, Ending
from teammates.store import messages


def _check_may(tx: Tx, actor: Actor, message: Message, verb: str) -> None:
    permissions.check_may_overrule(actor, message, tx.find_mate(message.author), verb)


def cancel(tx: Tx, actor: Actor, id: str, why: str | None = None) -> Message:
    message = tx.message(id)
    _check_may(tx, actor, message, "cancel")
    permissions.check_may_withdraw(message)
    if message.kind == "decision":
        raise Refused("bad_cancel", f"A decision stays in the record until another has --supersedes {id}.")
    reason = f"{'the human' if actor.by_human else actor.mate.name} canceled it"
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
        _check_may(tx, actor, old, "supersede")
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
            _put_away(tx, offer, how.ending, how.reason)
        return bool(offers or dead)
    if message.kind not in REQUESTS or len(endings_heard(tx, message)) >= len(message.to):
        return False
    tx.announce(how)
    _stop_here(tx, message, how)
    text = f"The {message.kind} {message.id} ended as {how.ending}: {how.reason}."
    (outbound.notify if tell else outbound.notice)(tx, tx.mate(message.author), text, message)
    tx.rung.add(message.author)
    return True


def _put_away(tx: Tx, offer: Offer, ending: Ending, reason: str) -> None:
    """A dead letter waits for `retry`, and this says that none will come."""
    tx.db.update(offer, replaced=True)
    last = outbound.next_target(offer, offer.attempt)
    outbound.place(tx, tx.message(offer.id), last, "refuse", state=ending, reason=reason, final=True)


def endings_heard(tx: Tx, request: Message) -> list[Message]:
    """What has come here of how a request ended, when another machine accepted it before its asker moved here."""
    replies = messages.select(tx.db, "replies", request.task)
    asker = tx.name(request.author)
    return [it for it in replies if it.re == request.id and it.kind in (*CLOSING, "notice") and asker in it.to]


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


def retry(tx: Tx, actor: Actor, id: str | None) -> list[Message]:
    """Revive a request that ended with no result; or, with no id, every dead letter that this member may.

    Of those, any that nobody can want any more are put away.
    """
    if id is None:
        offers = [it for it in tx.db.select(Offer, "dead_letters") if actor.is_person or it.sender == actor.key]
    else:
        _check_may(tx, actor, tx.message(id), "retry")
        offers = [it for it in tx.offers(tx.message(id)) if it.outcome in RETRYABLE]
        if not offers:
            raise Refused("not_dead", f"{id} is not dead, unanswered or timed out, so there is nothing to retry.")
    for offer in sorted(offers, key=lambda offer: offer.message):  # a request before its parts
        if refusal := _objection(tx, offer):
            if id is not None:
                raise refusal
            _put_away(tx, offer, "canceled", "it was no longer wanted when it was retried")
            continue
        tx.log("retry", offer.recipient, offer.id)
        tx.db.update(offer, replaced=True)
        dependencies.launch(tx, tx.message(offer.id), [outbound.next_target(offer, attempt=1)])
        settle(tx)
        tx.rung.add(offer.sender)
    tx.durable = True
    return _messages_of(tx, offers)


def _objection(tx: Tx, offer: Offer) -> Refused | None:
    """Why working on this again would be wasted."""
    message, asker = tx.message(offer.id), tx.find_mate(offer.sender)
    parent = tx.find_message(message.parent)
    above = parent and tx.offer_to(parent, offer.sender)
    then = "Send a new request." + f" `team cancel {offer.id}` puts this one away." * (offer.outcome == "dead")
    if message.deadline_at and message.deadline_at <= tx.now:
        return Refused("deadline_passed", f"The deadline of {offer.id} has passed. {then}")
    if offer.request and asker and asker.gone:
        return Refused("not_wanted", f"{asker.name}, who asked for {offer.id}, has left the team. {then}")
    if offer.request and above and above.ended and above.state != "answered":
        return Refused("not_wanted", f"{offer.id} was for {above.id}, which has ended as {above.state}. {then}")
    return None


def _messages_of(tx: Tx, offers: list[Offer]) -> list[Message]:
    return [tx.message(id) for id in dict.fromkeys(offer.id for offer in offers)]


def brake(tx: Tx, me: Mate, message: Message, target: Target) -> bool:
    """Count one wake of a teammate, and hold the message if that is one too many."""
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
        outbound.notify(tx, members.human(tx), text)
    return True


def held(tx: Tx, limit: int = ALL) -> list[Offer]:
    """All the mail on this machine that waits for a human."""
    offers = [it for key, lane in tx.db.run("shelves") if lane in HELD for it in tx.lanes(key, (lane,), limit)]
    return sorted(offers, key=lambda offer: offer.message)


def allow(tx: Tx, actor: Actor, id: str | None) -> list[Message]:
    """Let one held message through, or all of them."""
    permissions.check_may_allow(actor)
    offers = held(tx) if id is None else [offer for offer in tx.offers(tx.message(id)) if offer.lane in HELD]
    if id and not offers:
        raise Refused("not_held", f"{id} is not held on this machine.", argument="id")
    let_through(tx, offers)
    return _messages_of(tx, offers)


def let_through(tx: Tx, offers: list[Offer]) -> None:
    for offer in offers:
        tx.log("allow", offer.recipient, offer.id)
        if offer.lane == "held":
            inbound.requeue(tx, offer, "allowed")
        else:
            moves.apply(tx, offer, "launch")
            tx.db.run("reset_wakes", offer.sender)
            dependencies.launch(tx, tx.message(offer.id), [outbound.target_of(offer)])
        tx.durable = True


def prompted(tx: Tx, mate: Mate) -> None:
    """A human has spoken to this member, which lifts the brake."""
    tx.db.run("reset_wakes", mate.key)
    let_through(tx, [offer for offer in held(tx) if offer.lane == "braked" and offer.sender == mate.key])


def set_budget(tx: Tx, wakes: int | None, member: str | None, cost: float | None) -> None:
    """Set the loop brake, or cap a member's cost. A negative cap lifts it."""
    tx.db.check_exists()
    if wakes is not None:
        tx.db.update(tx.settings, wakes=wakes)
    if member is not None and cost is not None:
        mate = members.named(tx, member)
        members.check_here(tx, mate)
        tx.change(mate, cost_cap=cost if cost >= 0 else None)
        tx.touch(mate.key)
        tx.rung.add(mate.key)
    tx.log("budget")
    tx.durable = True
