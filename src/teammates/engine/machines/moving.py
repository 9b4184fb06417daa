"""Names across machines: hearing of other machines' members, and what follows when a name moves."""

import os
import re

from teammates.engine import moves
from teammates.engine.machines import owning, stranded
from teammates.engine.mail import endings, outbound
from teammates.engine.members import claims, roster
from teammates.engine.transaction import ALL, Tx
from teammates.guard import addressing
from teammates.guard.lifecycle import UNSENT
from teammates.protocol import limits
from teammates.protocol.errors import Refused
from teammates.protocol.names import ELSEWHERE, HERE, HUMAN, key_of
from teammates.protocol.records import Asked
from teammates.protocol.rows import FREE_NAME, OUTRANKS_NONE, Claim, MemberRow, Offer
from teammates.protocol.states import MOVED, OPEN
from teammates.protocol.team_records import Inherited, Presence, presence_of

_WHO = ("name", "about", "labels", "human", "guest", "gone")  # the fields that teammates' models are told of


def on_presence(tx: Tx, machine: str, presence: Presence) -> None:
    """Hear of a member of another machine. If two machines claim its name, the higher epoch holds it."""
    member = tx.find_member(presence.key)
    if member is None:
        member = _add_unknown(tx, machine, presence)
    elif not _may_hold(tx, machine, member):
        return
    tx.db.run("add_holder", member.key, machine)  # Even if it has lost the name, what it sent before it knew is good.
    holder = member.machine or tx.settings.machine
    if member.machine == machine or addressing.outranks(presence.epoch, machine, member.epoch, holder):
        _accept(tx, machine, member, presence)
    elif presence.epoch > FREE_NAME and not presence.gone:
        _free_if_abandoned(tx, machine, member)


def _add_unknown(tx: Tx, machine: str, presence: Presence) -> MemberRow:
    """Make the row of a member that is new to us. It starts as gone, so that its presence counts as joining."""
    if not presence.gone and tx.db.value("member_count") >= limits.MEMBERS:
        raise Refused("limit", f"A team may have {limits.MEMBERS:,} members.")
    name = presence.name
    return roster.insert(tx, MemberRow(key=presence.key, name=name, handle=key_of(name), machine=machine, gone=True))


def _may_hold(tx: Tx, machine: str, member: MemberRow) -> bool:
    """A person moves only to a copy of their own machine, unless they are gone from another machine."""
    is_gone_elsewhere = member.gone and member.machine != HERE
    return not member.human or is_gone_elsewhere or roster.are_copies(tx, member.machine, machine)


def _accept(tx: Tx, machine: str, member: MemberRow, presence: Presence) -> None:
    """Bring a member's row up to date with its presence, and send its mail after it if it has moved."""
    has_new_epoch = member.epoch != presence.epoch and member.epoch > FREE_NAME  # It moved away and back.
    has_moved_unseen = presence.epoch == OUTRANKS_NONE and not member.gone
    has_moved = member.machine != machine or has_new_epoch or has_moved_unseen
    if presence.gone and not member.gone and not has_moved:
        # It may have sent requests from here before it moved. It is told, since it may have joined again by now.
        endings.cancel_asked_by(tx, member, f"{member.name} left the team")
    was_on = member.machine
    dropped = _yield_name(tx, member) if member.machine == HERE else []
    if presence.gone != bool(member.gone):
        tx.log("leave" if presence.gone else "join", member.key)
    state = {field: value for field, value in presence._asdict().items() if field not in (*_WHO, "key")}
    tx.change(member, machine=machine, private="", **state)
    tx.glimpsed = True
    tx.presences_heard.append(member.key)
    roster.describe(tx, member, handle=key_of(presence.name), **{field: getattr(presence, field) for field in _WHO})
    tx.recheck(member.key)
    if member.human:
        owning.follow_person(tx, member, was_on)
    if has_moved:
        follow(tx, member)
    for offer in dropped:
        stranded.tell(tx, offer)
    _keep_humans_apart(tx, member)


def _yield_name(tx: Tx, member: MemberRow) -> list[Offer]:
    """Give up a name that another machine has taken. Return the offers that their senders must now make there."""
    tx.log("takeover", member.key, None, "by another machine")
    tx.to_ring.add(member.key)
    claims.release(tx, tx.db.select(Claim, "claims_of", member.key), "its holder moved to another machine")
    tx.change(member, seat=None, run=None, stopping=False, backoff_until=None, warn_at=None, reserved=False)
    tx.change(member, holds=None, unready=None, cut_short=False)
    # A machine that cannot hear the new holder would go on counting on this member, as it last saw it here.
    tx.broadcast(presence_of(member)._replace(status="offline", why=MOVED, available=False, status_at=tx.now))
    tx.change(member, last_epoch=member.epoch)  # If it returns, it must outrank what other machines remember of it.
    dropped = [offer for offer in tx.lanes(member.key, OPEN) if offer.origin != HERE]
    _drop_offers(tx, dropped)
    if member.key == roster.key_of_person_here(tx):  # From now on, the person at this machine is another member.
        tx.db.update(tx.settings, human=f"{HUMAN}/{os.urandom(8).hex()}")
    return dropped


def _free_if_abandoned(tx: Tx, machine: str, member: MemberRow) -> None:
    """Let a machine keep a name that it does not know it has lost, if the winner is gone or has long been away."""
    since = roster.unreachable_since(tx, member.machine)
    if member.gone or (since is not None and tx.now - since >= limits.MOVE_ON_SECONDS):
        tx.post(machine, Inherited(((member.key, member.epoch),)))


def _keep_humans_apart(tx: Tx, other: MemberRow) -> None:
    """Rename our person if another member has their name.

    Of two people, an owner keeps it. Otherwise the one on the lower machine id gives way.
    """
    me = tx.find_member(roster.key_of_person_here(tx))
    if me is None or me.gone or other.gone or me.handle != other.handle:
        return
    is_owner = other.machine == tx.settings.owner
    one_owns_the_other = is_owner != roster.is_managed(tx, other)  # If each does, both must not give way.
    gives_way = is_owner if one_owns_the_other else other.machine > tx.settings.machine
    if not other.human or gives_way:
        name = roster.free_name(tx, re.sub(r"-\d{1,2}$", "", me.name))
        roster.describe(tx, me, name=name, handle=key_of(name))


def follow(tx: Tx, member: MemberRow) -> None:
    """Offer a member's open mail again where it is now, in the order of sending, and let it know what it has asked."""
    offers = [offer for offer in tx.lanes(member.key, OPEN) if offer.origin == HERE and offer.lane not in UNSENT]
    _drop_offers(tx, [offer for offer in offers if offer.machine == HERE])
    for offer in sorted(offers, key=lambda offer: offer.message):
        endings.offer_again(tx, offer, "superseded", MOVED, offer.attempt)
    asked = tx.db.select(Offer, "asked", member.key, ALL)
    for id in dict.fromkeys(offer.id for offer in asked):
        outbound.copy_to_asker(tx, tx.message(id))
    for offer in asked + tx.db.select(Offer, "untold", member.key):
        stranded.tell(tx, offer)
    stranded.share_what_was_read(tx, member)


def _drop_offers(tx: Tx, offers: list[Offer]) -> None:
    """End this machine's side of some offers with no report, as their senders will offer them again elsewhere."""
    for offer in offers:
        moves.apply(tx, offer, "finish", state="superseded", reason=MOVED)


def on_asked(tx: Tx, machine: str, record: Asked) -> None:
    """Keep a copy of a request, so that its asker can wait for it and cancel it here."""
    asker = tx.find_member(record.message.author)
    if asker and asker.machine == HERE and tx.find_message(record.message.id) is None:
        copy = record.message._replace(sender=asker.name, origin=ELSEWHERE, receipts={}, results=())
        outbound.keep_arrived(tx, copy)
