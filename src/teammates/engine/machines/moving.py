"""Names across machines: hearing of other machines' members, and what follows when a name moves."""

import os
import re

from teammates.engine import moves
from teammates.engine.machines import stranded
from teammates.engine.mail import endings, outbound
from teammates.engine.members import claims, roster
from teammates.engine.transaction import ALL, Tx
from teammates.guard import addressing
from teammates.guard.lifecycle import UNSENT
from teammates.protocol import limits
from teammates.protocol.errors import Refused
from teammates.protocol.messages import Message
from teammates.protocol.names import ELSEWHERE, HERE, HUMAN, key_of
from teammates.protocol.records import Asked
from teammates.protocol.rows import FREE_NAME, Claim, MemberRow, Offer
from teammates.protocol.states import MOVED, OPEN
from teammates.protocol.team_records import Inherited, Presence, presence_of

_WHO = ("name", "about", "labels", "human", "guest", "gone")  # what of a presence teammates' models are told


def on_presence(tx: Tx, machine: str, presence: Presence) -> None:
    key = presence.key
    member = tx.find_member(key)
    if member is None:
        if not presence.gone and tx.db.value("member_count") >= limits.MEMBERS:
            raise Refused("limit", f"A team may have {limits.MEMBERS:,} members.")
        member = tx.db.insert(
            MemberRow(key=key, name=presence.name, handle=key_of(presence.name), machine=machine, gone=True)
        )
    elif member.human and not (member.gone and member.machine) and not roster.are_copies(tx, member.machine, machine):
        return  # a person goes only to a copy of their own machine
    tx.db.run("add_holder", key, machine)  # even if it has lost the name, what it sent before it heard so is good
    holder = member.machine or tx.settings.machine
    if member.machine != machine and not addressing.outranks(presence.epoch, machine, member.epoch, holder):
        if presence.epoch > FREE_NAME and not presence.gone:
            _free_if_abandoned(tx, machine, member)
        return
    moved = member.machine != machine or (member.epoch != presence.epoch and member.epoch > FREE_NAME)
    dropped = _yield_name(tx, member) if member.machine == HERE else []
    if presence.gone != bool(member.gone):
        tx.log("leave" if presence.gone else "join", key)
    state = {field: value for field, value in presence._asdict().items() if field not in (*_WHO, "key")}
    tx.change(member, machine=machine, **state)
    roster.describe(tx, member, handle=key_of(presence.name), **{field: getattr(presence, field) for field in _WHO})
    tx.recheck(key)
    if moved:
        follow(tx, member)
    for offer in dropped:
        stranded.tell(tx, offer)
    _keep_humans_apart(tx, member)


def _yield_name(tx: Tx, member: MemberRow) -> list[Offer]:
    """Another machine has taken the name. Its holder here is told, and the senders offer its mail again there."""
    tx.log("takeover", member.key, None, "by another machine")
    tx.to_ring.add(member.key)
    claims.release(tx, tx.db.select(Claim, "claims_of", member.key), "its holder moved to another machine")
    tx.change(member, seat=None, run=None, stopping=False, backoff_until=None, warn_at=None, reserved=False)
    # A machine that cannot hear the new holder would go on counting on this member, as it last saw it here.
    tx.announce(presence_of(member)._replace(status="offline", why=MOVED, available=False, status_at=tx.now))
    tx.change(member, last_epoch=member.epoch)  # some machine may never hear that it was gone, and must see it return
    dropped = [offer for offer in tx.lanes(member.key, OPEN) if offer.origin != HERE]
    drop_offers(tx, dropped)
    if member.key == roster.human_key(tx):  # whoever sits here is from now on another person
        tx.db.update(tx.settings, human=f"{HUMAN}/{os.urandom(8).hex()}")
    return dropped


def _free_if_abandoned(tx: Tx, machine: str, member: MemberRow) -> None:
    """A machine holds a name that it never heard it had lost. If the winner has long been away, let it win again."""
    since = roster.unreachable_since(tx, member.machine)
    if member.gone or (since is not None and tx.now - since >= limits.MOVE_ON_SECONDS):
        tx.post(machine, Inherited(((member.key, member.epoch),)))


def drop_offers(tx: Tx, offers: list[Offer]) -> None:
    """End this machine's shares quietly, as their senders will offer them again elsewhere."""
    for offer in offers:
        moves.apply(tx, offer, "finish", state="superseded", reason=MOVED)


def follow(tx: Tx, member: MemberRow) -> None:
    """Offer a member's open mail again where it is now, in the order of sending, and let it know what it has asked."""
    offers = [it for it in tx.lanes(member.key, OPEN) if it.origin == HERE and it.lane not in UNSENT]
    drop_offers(tx, [offer for offer in offers if offer.machine == HERE])
    for offer in sorted(offers, key=lambda offer: offer.message):
        endings.offer_again(tx, offer, "superseded", MOVED, offer.attempt)
    asked = tx.db.select(Offer, "asked", member.key, ALL)
    for id in dict.fromkeys(offer.id for offer in asked):
        outbound.copy_to_asker(tx, tx.message(id))
    for offer in asked + tx.db.select(Offer, "untold", member.key):
        stranded.tell(tx, offer)


def on_asked(tx: Tx, machine: str, record: Asked) -> None:
    """Keep a copy of a request, so that its asker can wait for it and cancel it here."""
    asker = tx.find_member(record.message.author)
    if asker and asker.machine == HERE and tx.find_message(record.message.id) is None:
        copy: Message = record.message._replace(sender=asker.name, origin=ELSEWHERE, receipts={}, results=())
        outbound.keep_arrived(tx, copy)


def _keep_humans_apart(tx: Tx, other: MemberRow) -> None:
    me = tx.find_member(roster.human_key(tx))
    clash = me is not None and me.handle == other.handle and not (me.gone or other.gone)
    if me and clash and (not other.human or other.machine > tx.settings.machine):
        name = roster.free_name(tx, re.sub(r"-\d{1,2}$", "", me.name))
        roster.describe(tx, me, name=name, handle=key_of(name))
