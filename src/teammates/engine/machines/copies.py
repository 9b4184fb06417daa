"""A team's folder that was restored or cloned. Its link finds that out, and attaches as a new machine.

The copy keeps its history, and begins every stream anew with its open mail. It holds its names weakly, at epoch -1,
until another machine tells it which of them its original no longer stands for.
"""

import json

from teammates.engine import moves
from teammates.engine.machines import meeting, removing
from teammates.engine.mail import endings, outbound
from teammates.engine.members import claims, roster
from teammates.engine.transaction import Tx
from teammates.protocol.messages import Message
from teammates.protocol.names import HERE
from teammates.protocol.records import CallOff, Ended, Mail, Progress, Target
from teammates.protocol.rows import FREE_NAME, Machine, Offer
from teammates.protocol.states import COPIED
from teammates.protocol.team_records import Inherited

_TWICE = "its recipient has it from another copy of the same machine"


def start_over(tx: Tx, knows_original: bool) -> None:
    """Without `knows_original`, the old key is lost and nobody can tell whose copy this is. Then it takes its names."""
    tx.log("machine", None, None, "this folder is a copy, and goes on as a new machine")
    tx.durable = True
    for member in tx.roster():
        if member.machine == HERE:
            tx.change(member, epoch=FREE_NAME if knows_original or member.reserved else member.epoch + 1)
    claims.start_over(tx)
    for machine in tx.machines():
        unsent = [json.loads(text) for text in tx.db.column("unsent_endings", machine.id)]
        removing.drop_streams(tx, machine.id)
        tx.db.run("open_streams", machine.id)
        meeting.greet(tx, machine.id)
        for name, fields in unsent:
            tx.post(machine.id, Ended(*fields) if name == "Ended" else CallOff(*fields))
        send_again(tx, machine, tx.db.select(Offer, "open_offers_with", machine.id))
        for offer in tx.db.select(Offer, "open_offers_from", machine.id):  # some have ended since, as it will say
            moves.apply(tx, offer, "finish", state="superseded", reason=COPIED)


def send_again(tx: Tx, machine: Machine, offers: list[Offer]) -> None:
    """In the order of sending. The other machine knows which of them it has."""
    by_message: dict[str, list[Offer]] = {}
    for offer in sorted(offers, key=lambda offer: offer.message):
        by_message.setdefault(offer.id, []).append(offer)
    for id, same in by_message.items():
        outbound.post(tx, machine.id, tx.message(id), tuple(map(outbound.target_of, same)))


def on_inherited(tx: Tx, machine: str, record: Inherited) -> None:
    vacant, taken = dict(record.vacant), set(record.taken or ())
    for member in tx.roster():
        is_free = member.key in vacant or (record.taken is not None and member.key not in taken)
        if member.machine == HERE and not member.reserved and is_free:
            roster.describe(tx, member, epoch=max(member.epoch, vacant.get(member.key, -1) + 1))


def on_sent_again(tx: Tx, machine: str, mail: Mail, message: Message) -> bool:
    """A message that we have from one machine comes from a copy of it too. False if it is our own."""
    if message.origin == HERE:
        for target in mail.targets:
            _keep_own(tx, machine, message, target)
        return False
    if tx.db.get(Machine, message.origin):
        tx.db.run("add_heir", message.number, machine)
    else:
        removing.hand_over(tx, message, machine)
    return True


def _keep_own(tx: Tx, machine: str, message: Message, target: Target) -> None:
    """Both machines accepted it, so the one that has its recipient goes on with it, and the other lets it go."""
    own = tx.offer_to(message, target.recipient)
    if own and not own.replaced and (own.outcome, own.reason) == ("superseded", _TWICE):
        endings.offer_again(tx, own, "superseded", _TWICE, own.attempt)
    _send_back(tx, machine, message, target)


def _send_back(tx: Tx, machine: str, message: Message, target: Target) -> None:
    tx.post(machine, Progress(message.id, target.recipient, target.offer, "superseded", None, 1, _TWICE, final=True))


def is_new_offer(tx: Tx, machine: str, message: Message, target: Target) -> bool:
    """Whether an offer of a message that we had before is to be made. If not, its machine is told how it stands."""
    if same := tx.db.get(Offer, message.number, target.recipient, target.offer):
        _report_again(tx, machine, same)
        return False
    if any(it.recipient == target.recipient and it.lane != "done" for it in tx.offers(message)):
        _send_back(tx, machine, message, target)
        return False
    return True


def _report_again(tx: Tx, machine: str, offer: Offer) -> None:
    """To a machine that has sent an offer which we have already."""
    reply = tx.find_message(offer.reply)
    if reply is None or reply.author != offer.recipient or offer.state != offer.progress:
        moves.report(tx, offer, [machine])
        return
    outbound.post(tx, machine, reply)
    to_asker = tx.offer_to(reply, offer.sender)
    if to_asker and to_asker.lane == "done" and roster.unreachable_since(tx, to_asker.machine) is not None:
        endings.offer_again(tx, to_asker, "superseded", "its reader was restored from a copy", 1)
