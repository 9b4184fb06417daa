"""A guest is a member who reads and writes its mail in another system. This module does what its bridge asks.

A guest holds no seat and has no runs. So it gets all its requests at once, is never reminded, and loses no attempt
when the bridge dies. Every operation here is safe to repeat, and `api/guests.py` describes each.
"""

import os
from typing import NamedTuple

from teammates.engine import moves
from teammates.engine.mail import delivering, endings, notices, submitting
from teammates.engine.members import joining, roster, seats
from teammates.engine.queries import profiles, reading
from teammates.engine.transaction import Tx
from teammates.guard import lifecycle, scheduling
from teammates.guard.permissions import Actor
from teammates.protocol import limits
from teammates.protocol.drafts import Draft
from teammates.protocol.kinds import WORK
from teammates.protocol.messages import Message, storable
from teammates.protocol.names import GUARD, HERE, HUMAN, key_of
from teammates.protocol.rows import FREE_NAME, Machine, MemberRow, Offer
from teammates.protocol.states import OPEN, QUEUES
from teammates.protocol.views import Profile
from teammates.store import messages


class GuestMail(NamedTuple):
    """A message as it concerns one guest."""

    message: Message
    key: str | None  # under which the guest sent it, if it did
    offer: Offer | None  # to the guest, if there is one
    due: bool  # it should be in the guest's mailbox


def non_guests(tx: Tx) -> list[Profile]:
    seats.check_all(tx)
    members = [member for member in tx.roster() if not member.guest and not roster.is_reserved(member)]
    return profiles.of_all(tx, members)


def admit(tx: Tx, harness: str, mailbox: str, seen_at: float, about: str | None) -> str | None:
    handle = os.path.basename(mailbox)
    seen_at = min(seen_at, tx.now)
    me = _with_handle(tx, handle)
    if me is None or me.gone:
        if me and seen_at <= me.last_seen:  # it was removed, and has not been seen since
            return None
        me = _enter(tx, harness, handle, was_seen=bool(seen_at))
        if me is None:
            return None
    about = me.about if about is None else about[: limits.ABOUT_CHARS]
    roster.describe(tx, me, harness=harness, folder=mailbox, wakes=False, about=about)
    if seen_at > me.last_seen:
        tx.change(me, last_seen=seen_at)
        tx.recheck(me.key, broadcast=True)
    return me.name


def _with_handle(tx: Tx, handle: str) -> MemberRow | None:
    """This machine's guest whose mailbox has this name. One that is on the team comes before one that has gone."""
    found = [
        guest for guest in tx.db.select(MemberRow, "guests_here") if os.path.basename(guest.folder or "") == handle
    ]
    return min(found, key=lambda guest: guest.gone, default=None)


def _enter(tx: Tx, harness: str, handle: str, was_seen: bool) -> MemberRow | None:
    """Put a guest on the team, under another name if need be. An unused mailbox with a member's name is no guest."""
    holder = roster.find(tx, handle)
    is_taken = holder is not None and holder.epoch > FREE_NAME
    if is_taken and not was_seen:
        return None
    name = handle
    if handle in (HUMAN, GUARD):
        name = f"{handle}-{harness}"
    elif is_taken:
        name = roster.free_name(tx, handle)
    me = joining.enter(tx, name, guest=True)
    tx.change(me, last_seen=0, everyone_is_peer=True)
    return me


def untaken(tx: Tx, name: str) -> list[str]:
    offers = sorted(tx.lanes(key_of(name), OPEN, query="lane_unseen"), key=lambda offer: offer.message)
    return [offer.id for offer in offers]


def owes(tx: Tx, name: str, asker: str) -> bool:
    requests = delivering.pending(tx, tx.member(key_of(name)))
    return any(key_of(tx.name(request.sender)) == key_of(asker) for request in requests)


def find_mail(tx: Tx, name: str, id: str | None, key: str | None) -> GuestMail | None:
    me = tx.member(key_of(name))
    message = tx.find_message(id) or messages.by_key(tx.db, me.key, key)
    if message is None:
        return None
    offer = tx.offer_to(message, me.key) if me.guest else None
    origin = tx.db.get(Machine, message.origin)
    is_held_up = scheduling.obstacle(me, tx.settings) or (origin and origin.catch_up_until)
    due = offer is not None and offer.state == "queued" and not is_held_up
    sent_as = tx.db.value("key_of_message", message.id) if message.author == me.key else None
    return GuestMail(reading.view(tx, message), sent_as, offer, due)


def taken(tx: Tx, name: str, id: str, proven: bool) -> None:
    offer = _open_offer(tx, name, id)
    if offer is None or not (proven or offer.progress == "queued"):
        return
    if offer.request and offer.lane in ("next", "active", *QUEUES):
        event: lifecycle.Event = "read" if offer.lane == "active" else "start"
        moves.apply(tx, offer, event, state="seen" if proven else "delivered")
    elif not offer.request and offer.lane in (*lifecycle.UNREAD, "done"):
        moves.apply(tx, offer, "see" if proven else "fetch")


def lost(tx: Tx, name: str, id: str, reason: str) -> None:
    offer = _open_offer(tx, name, id)
    if offer:
        endings.give_up(tx, offer, "dead", reason[: limits.ABOUT_CHARS])


def call_off(tx: Tx, name: str, id: str) -> None:
    me = tx.member(key_of(name))
    request = tx.message(id)
    offer = tx.offer_to(request, me.key)
    replies = messages.select(tx.db, "replies", request.id)
    was_told = any(reply.kind == "notice" and me.name in reply.to for reply in replies)
    if offer and request.kind in WORK and not was_told:
        text = f"{notices.describe_call_off(request, offer.state, offer.reason)} Stop working on it."
        notices.send(tx, me, text, request)


def say(tx: Tx, name: str, draft: Draft) -> None:
    me = tx.member(key_of(name))
    seen_at = me.last_seen
    submitting.submit(tx, Actor(me), draft)
    tx.change(me, last_seen=seen_at)  # mail may be days old when the bridge finds it


def log(tx: Tx, event: str, detail: str) -> None:
    tx.log(event, None, None, storable(detail[:500]))


def _open_offer(tx: Tx, name: str, id: str) -> Offer | None:
    offer = tx.offer_to(tx.message(id), key_of(name))
    return offer if offer and offer.machine == HERE and offer.state in ("queued", "delivered") else None
