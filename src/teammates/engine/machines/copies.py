"""What follows when a team's folder was restored or cloned. Its link finds that out, and goes on as a new machine.

The copy keeps its history, and begins every stream anew with its open mail. It gives its members the epoch `FREE_NAME`,
so that it takes no name from its original, until another machine tells it which names it has inherited. A copy that
sends a message which its original had sent is an *heir* of that message, and hears all that the original does.
"""

import json

from teammates.engine import moves, pausing
from teammates.engine.machines import meeting, removing
from teammates.engine.mail import endings, outbound
from teammates.engine.members import claims, roster, spending
from teammates.engine.transaction import Tx
from teammates.protocol.messages import Message
from teammates.protocol.names import HERE
from teammates.protocol.records import CallOff, Ended, Mail, Progress, Target
from teammates.protocol.rows import FREE_NAME, Machine, Offer
from teammates.protocol.states import COPIED
from teammates.protocol.team_records import Inherited

_TWICE = "its recipient has it from another copy of the same machine"


def start_over(tx: Tx, knows_original: bool) -> None:
    """Go on as a new machine. One that has lost the old key cannot show its family, and so keeps its names outright."""
    tx.log("machine", None, None, "this folder is a copy, and goes on as a new machine")
    tx.durable = True
    if tx.settings.link_ticked_at:  # the copy has stood still since it was made, as if its machine had slept
        pausing.note_standstill(tx, tx.settings.link_ticked_at)
    for member in tx.roster():
        if member.machine == HERE:
            gives_way = knows_original or member.reserved
            tx.change(member, epoch=FREE_NAME if gives_way else member.epoch + 1)
    claims.start_over(tx)
    spending.start_over(tx)
    for machine in tx.machines():
        tx.db.update(machine, is_ours=False)  # it says so again if this copy takes its original's place
        unsent = [json.loads(text) for text in tx.db.column("unsent_endings", machine.id)]
        removing.drop_streams(tx, machine.id)
        tx.db.run("open_streams", machine.id)
        meeting.greet(tx, machine.id)
        for name, fields in unsent:
            tx.post(machine.id, Ended(*fields) if name == "Ended" else CallOff(*fields))
        send_again(tx, machine, tx.db.select(Offer, "open_offers_with", machine.id))
        # Some of its mail has ended since the copy was made, so drop all of it. It will offer the rest again.
        for offer in tx.db.select(Offer, "open_offers_from", machine.id):
            moves.apply(tx, offer, "finish", state="superseded", reason=COPIED)


def send_again(tx: Tx, machine: Machine, offers: list[Offer]) -> None:
    """Post these offers again, in the order of sending. The other machine can tell which of them it already has."""
    by_message: dict[str, list[Offer]] = {}
    for offer in sorted(offers, key=lambda offer: offer.message):
        by_message.setdefault(offer.id, []).append(offer)
    for id, same in by_message.items():
        outbound.post(tx, machine.id, tx.message(id), tuple(map(outbound.target_of, same)))


def on_inherited(tx: Tx, machine: str, record: Inherited) -> None:
    vacant = dict(record.vacant)
    taken = set(record.taken or ())
    for member in tx.roster():
        is_free = member.key in vacant or (record.taken is not None and member.key not in taken)
        if member.machine == HERE and not member.reserved and is_free:
            roster.describe(tx, member, epoch=max(member.epoch, vacant.get(member.key, FREE_NAME) + 1))


def on_sent_again(tx: Tx, machine: str, mail: Mail, message: Message) -> bool:
    """Deal with a message that we have, and that a copy of its origin now sends too. Return False if it is our own."""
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
    """We and our copy both accepted this message. The machine that has its recipient goes on, and the other lets go."""
    own = tx.offer_to(message, target.recipient)
    if own and not own.replaced and (own.outcome, own.reason) == ("superseded", _TWICE):
        endings.offer_again(tx, own, "superseded", _TWICE, own.attempt)
    _send_back(tx, machine, message, target)


def is_new_offer(tx: Tx, machine: str, message: Message, target: Target) -> bool:
    """Whether an offer of a message that we had before is to be made. If not, its machine is told how it stands."""
    if same := tx.db.get(Offer, message.number, target.recipient, target.offer):
        _report_again(tx, machine, same)
        return False
    if any(offer.recipient == target.recipient and offer.lane != "done" for offer in tx.offers(message)):
        _send_back(tx, machine, message, target)
        return False
    return True


def _report_again(tx: Tx, machine: str, offer: Offer) -> None:
    """Say how an offer stands, to a machine that has sent it again. If its worker has closed it, send that reply."""
    reply = tx.find_message(offer.reply)
    if reply is None or reply.author != offer.recipient or offer.state != offer.progress:
        moves.report(tx, offer, [machine])
        return
    outbound.post(tx, machine, reply)
    to_asker = tx.offer_to(reply, offer.sender)
    if to_asker and to_asker.lane == "done" and roster.unreachable_since(tx, to_asker.machine) is not None:
        endings.offer_again(tx, to_asker, "superseded", "its reader was restored from a copy", 1)


def _send_back(tx: Tx, machine: str, message: Message, target: Target) -> None:
    tx.post(machine, Progress(message.id, target.recipient, target.offer, "superseded", None, 1, _TWICE, final=True))
