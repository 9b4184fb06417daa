"""Names across machines: hearing of other machines' members, and what follows when a name moves."""

import os
import re

from teammates.engine import claims, endings, members, moves, outbound
from teammates.engine.tx import ALL, Tx
from teammates.guard import addressing
from teammates.guard.lifecycle import UNSENT
from teammates.protocol import limits
from teammates.protocol.errors import Refused
from teammates.protocol.messages import Message
from teammates.protocol.names import ELSEWHERE, HERE, HUMAN, key_of
from teammates.protocol.records import Asked, Card, Inherited
from teammates.protocol.rows import Claim, Mate, Offer
from teammates.protocol.states import MOVED, OPEN

_WHO = ("name", "about", "labels", "human", "guest", "gone")  # what of a card teammates' models are told


def on_card(tx: Tx, machine: str, card: Card) -> None:
    key = card.key
    mate = tx.find_mate(key)
    if mate is None:
        if not card.gone and tx.db.value("member_count") >= limits.MEMBERS:
            raise Refused("limit", f"A team may have {limits.MEMBERS:,} members.")
        mate = tx.db.insert(Mate(key=key, name=card.name, handle=key_of(card.name), machine=machine, gone=True))
    elif mate.human and not (mate.gone and mate.machine) and not members.are_kin(tx, mate.machine, machine):
        return  # a person goes only to a copy of their own machine
    tx.db.run("add_holder", key, machine)  # even if it has lost the name, what it sent before it heard so is good
    holder = mate.machine or tx.settings.machine
    if mate.machine != machine and not addressing.outranks(card.epoch, machine, mate.epoch, holder):
        if card.epoch >= 0 and not card.gone:
            _free_if_abandoned(tx, machine, mate)
        return
    moved = mate.machine != machine or (mate.epoch != card.epoch and mate.epoch >= 0)
    dropped = _yield_name(tx, mate) if mate.machine == HERE else []
    if card.gone != bool(mate.gone):
        tx.log("leave" if card.gone else "join", key)
    state = {field: value for field, value in card._asdict().items() if field not in (*_WHO, "key")}
    tx.change(mate, machine=machine, **state)
    members.describe(tx, mate, handle=key_of(card.name), **{field: getattr(card, field) for field in _WHO})
    tx.touch(key)
    if moved:
        follow(tx, mate)
    for offer in dropped:
        endings.tell_if_stranded(tx, offer)
    _keep_humans_apart(tx, mate)


def _yield_name(tx: Tx, mate: Mate) -> list[Offer]:
    """Another machine has taken the name. Its holder here is told, and the senders offer its mail again there."""
    tx.log("takeover", mate.key, None, "by another machine")
    tx.rung.add(mate.key)
    claims.release(tx, tx.db.select(Claim, "claims_of", mate.key), "its holder moved to another machine")
    tx.change(mate, seat=None, run=None, stopping=False, resting_until=None, warn_at=None, reserved=False)
    tx.change(mate, last_epoch=mate.epoch)  # some machine may never hear that it was gone, and must see it return
    dropped = [offer for offer in tx.lanes(mate.key, OPEN) if offer.origin != HERE]
    drop_shares(tx, dropped)
    if mate.key == members.human_key(tx):  # whoever sits here is from now on another person
        tx.db.update(tx.settings, human=f"{HUMAN}/{os.urandom(8).hex()}")
    return dropped


def _free_if_abandoned(tx: Tx, machine: str, mate: Mate) -> None:
    """A machine holds a name that it never heard it had lost. If the winner has long been away, let it win again."""
    since = members.unreachable_since(tx, mate.machine)
    if mate.gone or (since is not None and tx.now - since >= limits.MOVE_ON_SECONDS):
        tx.post(machine, Inherited(((mate.key, mate.epoch),)))


def drop_shares(tx: Tx, offers: list[Offer]) -> None:
    """End this machine's shares quietly, as their senders will offer them again elsewhere."""
    for offer in offers:
        moves.apply(tx, offer, "finish", state="superseded", reason=MOVED)


def follow(tx: Tx, mate: Mate) -> None:
    """Offer a member's open mail again where it is now, in the order of sending, and let it know what it has asked."""
    offers = [it for it in tx.lanes(mate.key, OPEN) if it.origin == HERE and it.lane not in UNSENT]
    drop_shares(tx, [offer for offer in offers if offer.machine == HERE])
    for offer in sorted(offers, key=lambda offer: offer.message):
        endings.offer_again(tx, offer, "superseded", MOVED, offer.attempt)
    asked = tx.db.select(Offer, "asked", mate.key, ALL)
    for id in dict.fromkeys(offer.id for offer in asked):
        outbound.copy_to_asker(tx, tx.message(id))
    for offer in asked + tx.db.select(Offer, "untold", mate.key):
        endings.tell_if_stranded(tx, offer)


def on_asked(tx: Tx, machine: str, record: Asked) -> None:
    """Keep a copy of a request, so that its asker can wait for it and cancel it here."""
    asker = tx.find_mate(record.message.author)
    if asker and asker.machine == HERE and tx.find_message(record.message.id) is None:
        copy: Message = record.message._replace(sender=asker.name, origin=ELSEWHERE, receipts={}, results=())
        outbound.keep(tx, copy)


def _keep_humans_apart(tx: Tx, other: Mate) -> None:
    me = tx.find_mate(members.human_key(tx))
    clash = me is not None and me.handle == other.handle and not (me.gone or other.gone)
    if me and clash and (not other.human or other.machine > tx.settings.machine):
        name = members.free_name(tx, re.sub(r"-\d{1,2}$", "", me.name))
        members.describe(tx, me, name=name, handle=key_of(name))
