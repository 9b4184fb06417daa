"""Dismissing a need takes it off the list. Whoever was waiting for the human's word is told that none will come."""

from collections.abc import Sequence

from teammates.engine.mail import delivering, endings, notices
from teammates.engine.members import roster
from teammates.engine.needs import marks
from teammates.engine.settling import settle
from teammates.engine.transaction import Tx
from teammates.guard import permissions
from teammates.guard.permissions import Actor
from teammates.protocol.kinds import CLOSING
from teammates.protocol.messages import Message
from teammates.protocol.names import HERE
from teammates.protocol.needs import Need
from teammates.protocol.states import PENDING

_REASON = "the human dismissed it"


def dismiss(tx: Tx, actor: Actor, needs: Sequence[Need], mail: Sequence[str]) -> None:
    """`mail` is the human's own that tells of these needs. A need may have passed since it was found."""
    permissions.check_may_dismiss(actor)
    if mail:
        delivering.mark_seen(tx, roster.person_here(tx), mail)
    for need in needs:
        if message := tx.find_message(need.message and need.message.id):
            _close(tx, need, message)
        marks.put(tx, "dismissed", need)
        tx.log("dismiss", None, message and message.id, f"{need.kind}: {need.who}")
        settle(tx)
    tx.durable = True


def _close(tx: Tx, need: Need, message: Message) -> None:
    """A stuck request is left open. Its worker may have begun it, and its timer ends it if nobody comes back."""
    match need.kind:
        case "permission" | "asks" | "review":
            offer = tx.offer_to(message, roster.key_of_person_here(tx))
            if offer and offer.lane in PENDING:
                endings.give_up(tx, offer, "rejected", _REASON)
        case "held":
            _turn_away(tx, message)
        case "dead":
            for offer in tx.offers(message):
                if offer.outcome == "dead" and offer.origin == HERE:
                    tx.db.update(offer, dismissed=True)


def _turn_away(tx: Tx, message: Message) -> None:
    request = tx.find_message(message.re)
    for offer in tx.offers(message):
        if offer.lane == "braked":
            endings.end(tx, offer, "rejected", f"it was held, and {_REASON}")
        elif offer.lane == "held":
            endings.give_up(tx, offer, "rejected", f"it was held, and {_REASON}")
            if request and request.author == offer.recipient and message.kind in CLOSING:
                text = f"The {request.kind} {request.id} has ended. Its reply was held, and {_REASON}."
                notices.send(tx, tx.member(offer.recipient), text, request)
