"""A request that has ended with no result can be tried again."""

from teammates.engine.code import changes
from teammates.engine.mail import canceling, dependencies, notices, outbound
from teammates.engine.settling import settle
from teammates.engine.transaction import Tx
from teammates.guard.permissions import Actor
from teammates.protocol.errors import Refused
from teammates.protocol.messages import Message
from teammates.protocol.rows import Offer
from teammates.protocol.states import RETRYABLE


def retry(tx: Tx, actor: Actor, id: str | None) -> list[Message]:
    """Revive one request, or with no id, every dead letter that the actor may retry.

    A request that nobody can want any more is refused if it was named, and otherwise put away. One that is named
    after its deadline is wanted all the same, and goes on without one.
    """
    if id is None:
        dead = tx.db.select(Offer, "dead_letters")
        offers = [offer for offer in dead if actor.is_person or _is_own(tx, actor, offer)]
    else:
        canceling.check_may(tx, actor, tx.message(id), "retry")
        offers = [offer for offer in tx.offers(tx.message(id)) if _can_be_retried(offer)]
        if not offers:
            raise Refused(
                "not_dead", f"{id} is not dead, failed, unanswered or timed out, so there is nothing to retry."
            )
        if _is_overdue(tx, tx.message(id)):
            drop_deadline(tx, tx.message(id))
    for offer in sorted(offers, key=lambda offer: offer.message):  # a parent must be open again before its parts
        if refusal := objection(tx, offer):
            if id is not None:
                raise refusal
            canceling.put_away(tx, offer, "canceled", "it was no longer wanted when it was retried")
            continue
        tx.log("retry", offer.recipient, offer.id)
        tx.db.update(offer, replaced=True)
        tx.db.run("forget_needs", offer.id)  # whatever befalls it from now on happens anew
        if row := changes.row_of(tx, offer.id):
            changes.update(tx, row, returns=0)
        notices.tell_of_going_on(tx, offer, "it is being tried again", if_unread=True)
        dependencies.launch(tx, tx.message(offer.id), [outbound.next_target(offer, attempt=1)._replace(worked=0)])
        settle(tx)
        tx.to_ring.add(offer.sender)
    tx.durable = True
    return outbound.messages_of(tx, offers)


def drop_deadline(tx: Tx, message: Message) -> None:
    tx.db.run("drop_deadline", message.id)
    tx.cache(message._replace(deadline_at=None))


def _is_own(tx: Tx, actor: Actor, offer: Offer) -> bool:
    return offer.sender == actor.key and not tx.message(offer.id).typed


def _can_be_retried(offer: Offer) -> bool:
    """Other mail than a request fails only when its recipient is gone."""
    return offer.outcome in RETRYABLE and (bool(offer.request) or offer.outcome != "failed")


def _is_overdue(tx: Tx, message: Message) -> bool:
    return message.deadline_at is not None and message.deadline_at <= tx.now


def objection(tx: Tx, offer: Offer) -> Refused | None:
    """Why working on this again would be wasted."""
    message = tx.message(offer.id)
    asker = tx.find_member(offer.sender)
    parent = tx.find_message(message.parent)
    above = parent and tx.offer_to(parent, offer.sender)
    advice = "Send a new request."
    if offer.outcome == "dead":
        advice += f" `team cancel {offer.id}` puts this one away."
    if _is_overdue(tx, message):
        return Refused("deadline_passed", f"The deadline of {offer.id} has passed. {advice}")
    if offer.request and asker and asker.gone:
        return Refused("not_wanted", f"{asker.name}, who asked for {offer.id}, has left the team. {advice}")
    if offer.request and above and above.ended and above.state != "answered":
        return Refused("not_wanted", f"{offer.id} was for {above.id}, which has ended as {above.state}. {advice}")
    if offer.request and message.parent and not parent:
        return Refused("not_wanted", f"{offer.id} was for {message.parent}, which has ended and been pruned. {advice}")
    if offer.outcome != "dead" and tx.db.value("is_retired", offer.id):
        return Refused("not_wanted", f"Another request has superseded {offer.id}. {advice}")
    if offer.outcome != "dead" and (later := tx.db.value("successor", offer.message, offer.id)):
        return Refused("not_wanted", f"{later} has superseded {offer.id}. {advice}")  # that puts a dead one away
    if later := tx.db.value("planned_again", offer.id, offer.ended_at):
        return Refused("not_wanted", f"The plan has sent the item of {offer.id} again, as {later}.")
    row = changes.row_of(tx, offer.id)
    if row and row.landing:
        return Refused("landing", f"The work of {offer.id} may have landed. The landing queue has yet to find out.")
    if row and changes.read(row).landed:
        return Refused("not_wanted", f"The work of {offer.id} has landed after all. {advice}")
    if changes.could_never_land(tx, message):
        return Refused("not_wanted", f"{offer.id} was to land with {message.parent}, which has been answered. {advice}")
    return None
