"""Removing a machine from the team, and settling all that it leaves open."""

from teammates.engine.machines import owning, reaching, stranded, transfers
from teammates.engine.mail import endings
from teammates.engine.members import claims, roster
from teammates.engine.settling import settle
from teammates.engine.transaction import Tx
from teammates.protocol.messages import Message
from teammates.protocol.names import ELSEWHERE, HERE
from teammates.protocol.records import Ended, Progress
from teammates.protocol.rows import FREE_NAME, Machine, MemberRow, Offer
from teammates.protocol.team_records import former_presence_of


def remove(tx: Tx, id: str) -> None:
    """Remove a machine for good. If this one was its person's, it no longer is."""
    if id == tx.settings.owner:
        owning.set_owner(tx, "", "")
    if machine := tx.db.get(Machine, id):
        forget(tx, machine, "was removed")


def forget(tx: Tx, machine: Machine, why: str) -> None:
    """A machine's names become free, and the mail that waits on it fails."""
    id = machine.id
    reason = f"the machine {machine.name} {why}"
    _stop_waiting_for(tx, machine)
    _free_names(tx, id)
    for offer in tx.db.select(Offer, "open_offers_with", id):
        failed = Progress(offer.id, offer.recipient, offer.offer, "failed", None, offer.attempt, reason)
        endings.on_progress(tx, id, failed)
    _hand_over_mail(tx, id)
    _adopt_or_end_requests(tx, id, reason)
    claims.forget(tx, id, reason)
    settle(tx)
    drop_streams(tx, id)
    tx.db.delete(machine)
    tx.log("machine", None, None, reason)
    tx.durable = True


def _stop_waiting_for(tx: Tx, machine: Machine) -> None:
    reaching.set_reachable(tx, machine.id, False)
    reaching.restore_unread(tx, machine)
    for offer in tx.db.select(Offer, "unsettled_from", machine.id):
        stranded.tell(tx, offer, at_last=True)


def _free_names(tx: Tx, id: str) -> None:
    for member in tx.db.select(MemberRow, "members"):
        if member.machine == id:
            tx.change(member, last_epoch=max(member.last_epoch, member.epoch))  # Other machines may still remember it.
            roster.describe(tx, member, gone=True, epoch=FREE_NAME, available=False, status="offline")
            if tx.db.value("has_held", member.key, HERE):  # A machine that never heard of the move still looks here.
                tx.broadcast(former_presence_of(member))


def _hand_over_mail(tx: Tx, id: str) -> None:
    """Give the open mail from a machine to a copy of that machine, if one has sent it too."""
    for offer in tx.db.select(Offer, "open_offers_from", id) + tx.db.select(Offer, "asked_from", id):
        if offer.origin != id:
            continue  # It was handed over with an earlier offer of its message.
        if heirs := tx.db.column("heirs", offer.message):
            hand_over(tx, tx.message(offer.id), heirs[0])
        elif not offer.request:  # The machine's id may come back with a new store, which knows nothing of this.
            tx.db.update(offer, origin=ELSEWHERE)


def _adopt_or_end_requests(tx: Tx, id: str, reason: str) -> None:
    """A request from the machine goes on only if its asker is still on the team."""
    for offer in reversed(tx.db.select(Offer, "asked_from", id)):
        asker = tx.find_member(offer.sender)
        if asker and not asker.gone and offer.progress != "superseded" and not _is_adopted(tx, offer):
            _adopt(tx, offer)
        else:
            _end(tx, offer, reason)


def _end(tx: Tx, offer: Offer, reason: str) -> None:
    """An asker who went with the machine may have moved without our hearing of it, so it is told where it turns up."""
    id = offer.origin
    ending = offer.ending or "canceled"
    endings.on_ended(tx, id, Ended(offer.id, offer.recipient, offer.offer, ending, reason, offer.reply))
    asker = tx.find_member(offer.sender)
    if asker and asker.machine == id and not asker.human and not offer.reply:
        tx.db.update(offer, untold=True, origin=ELSEWHERE)


def _is_adopted(tx: Tx, offer: Offer) -> bool:
    """Whether a request from a pool has been adopted in another of its offers."""
    return bool(offer.pool) and any(other.origin == HERE for other in tx.offers(tx.message(offer.id)))


def _adopt(tx: Tx, offer: Offer) -> None:
    """Become the origin of a request whose asker has moved, so that the work goes on and we commit its outcome."""
    tx.db.run("set_origin", HERE, offer.id)
    message = tx.cache(tx.message(offer.id)._replace(origin=HERE))
    for earlier in tx.offers(message):
        if earlier.lane == "done" and earlier is not offer and (offer.pool or earlier.recipient == offer.recipient):
            tx.db.update(earlier, replaced=True)
    tx.db.update(offer, origin=HERE)
    if offer.ending:
        endings.end(tx, offer, offer.ending, offer.reason, offer.reply)


def hand_over(tx: Tx, message: Message, heir: str) -> None:
    """Make a copy of a removed machine the origin of one of its messages."""
    tx.db.run("set_origin", heir, message.id)
    tx.db.run("drop_heir", message.number, heir)
    tx.cache(message._replace(origin=heir))
    for offer in tx.db.select(Offer, "offers", message.number):
        tx.db.update(offer, origin=heir)


def drop_streams(tx: Tx, id: str) -> None:
    tx.db.run_with("drop_streams", {"id": id})
    for message in tx.db.column("incoming_from", id):
        transfers.discard(tx, message)
