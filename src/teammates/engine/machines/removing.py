"""Removing a machine from the team, and settling all that it leaves open."""

from teammates.engine.machines import reaching, stranded, transfers
from teammates.engine.mail import endings
from teammates.engine.members import claims, roster
from teammates.engine.settling import settle
from teammates.engine.transaction import Tx
from teammates.protocol.messages import Message
from teammates.protocol.names import ELSEWHERE, HERE
from teammates.protocol.records import Ended, Progress
from teammates.protocol.rows import FREE_NAME, Machine, MemberRow, Offer


def remove(tx: Tx, id: str, why: str = "was removed") -> None:
    """Remove a machine. What waits on it fails, and its names are free. What it asked for ends with its askers."""
    machine = tx.db.get(Machine, id)
    if machine is None:
        return
    reason = f"the machine {machine.name} {why}"
    reaching.set_reachable(tx, id, False)
    reaching.restore_unread(tx, machine)
    for offer in tx.db.select(Offer, "unsettled_from", id):
        stranded.tell(tx, offer, at_last=True)
    for member in tx.db.select(MemberRow, "members"):
        if member.machine == id:
            tx.change(member, last_epoch=max(member.last_epoch, member.epoch))  # other machines may still remember it
            roster.describe(tx, member, gone=True, epoch=FREE_NAME, available=False, status="offline")
    for offer in tx.db.select(Offer, "open_offers_with", id):
        endings.on_progress(tx, id, Progress(offer.id, offer.recipient, offer.offer, "failed", None, 1, reason))
    for offer in tx.db.select(Offer, "open_offers_from", id) + tx.db.select(Offer, "asked_from", id):
        if offer.origin == id and (heirs := tx.db.column("heirs", offer.message)):
            hand_over(tx, tx.message(offer.id), heirs[0])
        elif offer.origin == id and not offer.request:  # its id may come back with a new store, which knows none of it
            tx.db.update(offer, origin=ELSEWHERE)
    for offer in tx.db.select(Offer, "asked_from", id)[::-1]:
        asker = tx.find_member(offer.sender)
        if asker and not asker.gone and offer.progress != "superseded" and not _has_own_offer(tx, offer):
            _adopt(tx, offer)
        else:
            ending = offer.ending or "canceled"
            endings.on_ended(tx, id, Ended(offer.id, offer.recipient, offer.offer, ending, reason, offer.reply))
    claims.forget(tx, id, reason)
    settle(tx)
    drop_streams(tx, id)
    tx.db.delete(machine)
    tx.log("machine", None, None, reason)
    tx.durable = True


def hand_over(tx: Tx, message: Message, heir: str) -> None:
    """A message's machine has been removed, and a copy of it takes its place."""
    tx.db.run("set_origin", heir, message.id)
    tx.db.run("drop_heir", message.number, heir)
    tx.cache(message._replace(origin=heir))
    for offer in tx.db.select(Offer, "offers", message.number):
        tx.db.update(offer, origin=heir)


def _has_own_offer(tx: Tx, offer: Offer) -> bool:
    """Whether a request from a label's queue has been adopted in another of its offers."""
    return bool(offer.pool) and any(it.origin == HERE for it in tx.offers(tx.message(offer.id)))


def _adopt(tx: Tx, offer: Offer) -> None:
    """The asker lives on elsewhere, so the work goes on, and the worker's machine decides how it ends."""
    tx.db.run("set_origin", HERE, offer.id)
    message = tx.cache(tx.message(offer.id)._replace(origin=HERE))
    for earlier in tx.offers(message):
        if earlier.lane == "done" and earlier is not offer and (offer.pool or earlier.recipient == offer.recipient):
            tx.db.update(earlier, replaced=True)
    tx.db.update(offer, origin=HERE)
    if offer.ending:
        endings.end(tx, offer, offer.ending, offer.reason, offer.reply)


def drop_streams(tx: Tx, id: str) -> None:
    tx.db.run_with("drop_streams", {"id": id})
    for message in tx.db.column("incoming_from", id):
        transfers.discard(tx, message)
