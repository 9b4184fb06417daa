"""A team's folder that was restored or cloned. Its link finds that out, and attaches as a new machine.

The copy keeps its history, and begins every stream anew with its open mail. It holds its names weakly, at epoch -1,
until another machine tells it which of them its original no longer stands for.
"""

import json

from teammates.engine import claims, endings, machines, members, moves, moving, outbound
from teammates.engine.tx import Tx
from teammates.protocol.messages import Message
from teammates.protocol.names import HERE
from teammates.protocol.records import CallOff, Ended, Inherited, Mail, Progress
from teammates.protocol.rows import Claim, Machine, Offer


def start_over(tx: Tx, is_kin: bool) -> None:
    """Unless `is_kin`, the old key is lost and nobody can tell whose copy this is. Then it simply takes its names."""
    tx.log("machine", None, None, "this folder is a copy, and goes on as a new machine")
    tx.durable = True
    for mate in tx.roster():
        if mate.machine == HERE:
            tx.change(mate, epoch=-1 if is_kin or mate.reserved else mate.epoch + 1)
    theirs = [claim for claim in tx.db.select(Claim, "claims") if claim.machine != HERE]
    claims.release(tx, theirs, "its machine will tell of it again", announce=False)
    for machine in machines.known(tx):
        unsent = [json.loads(text) for text in tx.db.column("unsent_endings", machine.id)]
        machines.drop_streams(tx, machine.id)
        tx.db.run("open_streams", machine.id)
        machines.greet(tx, machine.id)
        for name, fields in unsent:
            tx.post(machine.id, Ended(*fields) if name == "Ended" else CallOff(*fields))
        send_again(tx, machine, tx.db.select(Offer, "open_offers_with", machine.id))
        moving.drop_shares(tx, tx.db.select(Offer, "open_offers_from", machine.id))  # some have ended since


def send_again(tx: Tx, machine: Machine, offers: list[Offer]) -> None:
    """In the order of sending. The other machine knows which of them it has."""
    by_message: dict[str, list[Offer]] = {}
    for offer in sorted(offers, key=lambda offer: offer.message):
        by_message.setdefault(offer.id, []).append(offer)
    for id, same in by_message.items():
        outbound.post(tx, machine.id, tx.message(id), tuple(map(outbound.target_of, same)))


def on_inherited(tx: Tx, machine: str, record: Inherited) -> None:
    vacant, taken = dict(record.vacant), set(record.taken)
    for mate in tx.roster():
        if mate.machine == HERE and not mate.reserved and mate.key not in taken:
            members.describe(tx, mate, epoch=max(mate.epoch, vacant.get(mate.key, -1) + 1))


def take_over_message(tx: Tx, machine: str, mail: Mail, message: Message) -> bool:
    """A copy sends again what we have from its original. It owns that from now on, unless the original is there."""
    if members.unreachable_since(tx, message.origin) is None:
        reason = "the machine that this one is a copy of has it"
        for it in mail.targets:
            tx.post(machine, Progress(message.id, it.recipient, it.offer, "superseded", None, it.attempt, reason, True))
        return False
    tx.db.run("set_origin", machine, message.id)
    tx.cache(message._replace(origin=machine))
    for offer in tx.db.select(Offer, "offers", message.number):
        tx.db.update(offer, origin=machine)
    for target in mail.targets:
        if offer_before := tx.db.get(Offer, message.number, target.recipient, target.offer):
            _report_again(tx, offer_before)
    return True


def _report_again(tx: Tx, offer: Offer) -> None:
    reply = tx.find_message(offer.reply)
    if reply is None or reply.author != offer.recipient or offer.state != offer.progress:
        moves.report(tx, offer)
        return
    outbound.post(tx, offer.origin, reply)
    to_asker = tx.offer_to(reply, offer.sender)
    if to_asker and to_asker.lane == "done":  # it was read after the copy was made
        endings.offer_again(tx, to_asker, "superseded", "its reader was restored from a copy", 1)
