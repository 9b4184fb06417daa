"""Joining and leaving the team."""

from typing import Any

from teammates.engine.mail import endings, notices
from teammates.engine.members import roster, runs, seats
from teammates.engine.transaction import Tx
from teammates.protocol import limits
from teammates.protocol.errors import Refused
from teammates.protocol.names import HERE, HUMAN, checked, key_of, numbered
from teammates.protocol.rows import FREE_NAME, Claim, MemberRow
from teammates.protocol.states import OPEN, PROPOSED
from teammates.system import bells

_OR_TAKE_OVER = "Use another name, or `team join --takeover`."


def enter(
    tx: Tx, name: str | None, takeover: bool = False, everyone_is_peer: bool = True, guest: bool = False
) -> MemberRow:
    """The member of this machine with this name, who joins if need be. With no name, it is this machine's person."""
    if name is None or key_of(name.strip()) == HUMAN:
        return roster.person_here(tx)
    name = checked(name)
    member = roster.find(tx, name)
    if member is None:
        return add(tx, name, everyone_is_peer=everyone_is_peer, guest=guest)
    if member.machine != HERE:
        _check_may_move(tx, member, takeover)
        tx.log("takeover", member.key)
        return add(tx, name, everyone_is_peer=everyone_is_peer, guest=guest)
    if member.guest and not guest:
        _replace_guest(tx, member, takeover)
    if member.reserved:
        roster.describe(tx, member, name=name, reserved=False, epoch=max(0, member.epoch), guest=guest)
        tx.change(member, everyone_is_peer=everyone_is_peer)
        tx.log("join", member.key)
    return member


def _check_may_move(tx: Tx, member: MemberRow, takeover: bool) -> None:
    machine = roster.machine_name(tx, member)
    if member.human:
        raise Refused("name_taken", f"{member.name} is a person on {machine}. Use another name.")
    if not takeover and member.epoch > FREE_NAME:
        raise Refused("name_taken", f"{member.name} is a member on {machine}. {_OR_TAKE_OVER}")


def _replace_guest(tx: Tx, member: MemberRow, takeover: bool) -> None:
    if member.last_seen and not takeover:  # A guest that has never been seen is only a mailbox made in advance.
        raise Refused("name_taken", f"{member.name} is a guest on {member.harness}. {_OR_TAKE_OVER}")
    roster.describe(tx, member, guest=False, harness=None, folder=None, about="", wakes=True, last_seen=tx.now)
    runs.forget(tx, member, "a member took the guest's name")
    tx.log("join", member.key)


def add(tx: Tx, name: str, **fields: Any) -> MemberRow:
    """Give a name to a member of this machine. If it was last on another, its open mail follows it here."""
    before = tx.find_member(key_of(name))
    has_moved = before is not None and before.machine != HERE  # Even if it had left, mail may be on its way there.
    member = roster.add(tx, key_of(name), name, **fields)
    if has_moved:
        from teammates.engine.machines import moving

        moving.follow(tx, member)
    return member


def name_for(tx: Tx, name: str, folder: str) -> str:
    """A persona's name, numbered if another folder uses it. A folder keeps the number that it was given."""
    taken = {member.handle: member for member in tx.roster() if not member.reserved}
    candidates = [numbered(checked(name), number) for number in range(1, len(taken) + 2)]
    for candidate in candidates:
        member = taken.get(key_of(candidate))
        if member and member.machine == HERE and member.folder == folder:
            return candidate
    return next(candidate for candidate in candidates if key_of(candidate) not in taken)


def introduce(
    tx: Tx, me: MemberRow, about: str | None, labels: str | None, folder: str | None, when_busy: str | None
) -> None:
    """Change how a member is described. What is None stays as it is."""
    given = {"about": about, "labels": labels, "folder": None if me.worktree else folder}
    description = {column: getattr(me, column) if value is None else value for column, value in given.items()}
    roster.describe(tx, me, **description)
    tx.change(me, when_busy=when_busy or me.when_busy)


def note_folder(tx: Tx, me: MemberRow, folder: str) -> None:
    """Record the folder of a member that has none yet, because it joined just by sending."""
    if not me.guest:
        tx.change(me, folder=folder)


def leave(tx: Tx, member: MemberRow, how: str = "left the team") -> None:
    from teammates.engine.members import claims

    roster.check_here(tx, member)
    roster.describe(tx, member, gone=True)
    tx.log("leave", member.key, None, how)
    tx.to_ring.add(member.key)
    if member.seat:  # Ring it now, since it will no longer be listening at the commit.
        bells.ring(tx.db.root, member.seat)
    _pass_on_replies(tx, member, how)
    end_mail(tx, member, how)
    claims.release(tx, tx.db.select(Claim, "claims_of", member.key), f"its holder {how}")
    seats.give_back(tx, member)
    tx.change(member, failures=0, refusals=0, backoff_until=None, holds=None, unready=None)


def retire_idle_person(tx: Tx) -> None:
    """The person at this machine leaves, unless that would end any mail or claim. They join again by sending."""
    person = roster.find(tx, HUMAN)
    if person is None or person.seat or tx.lane_sizes(person.key):
        return
    if not (tx.db.value("has_asked", person.key) or tx.db.select(Claim, "claims_of", person.key)):
        leave(tx, person, "is at another machine")


def _pass_on_replies(tx: Tx, member: MemberRow, how: str) -> None:
    """The unread replies to what a person sent through this member end with its mail, so tell them where those are."""
    cards = [tx.message(offer.id) for offer in tx.lanes(member.key, ("card",), limits.BATCH, "lane_unseen")]
    ids = [card.id for card in cards if (request := tx.find_message(card.re)) and request.by_human]
    if ids:
        text = f"{member.name} {how} with replies to you unread. `team show ID` has each: {', '.join(ids)}"
        notices.send(tx, roster.human(tx), text)


def end_mail(tx: Tx, member: MemberRow, how: str) -> None:
    """End the requests from and to a member who has left, and its unread mail, which must not reach a namesake."""
    reason = f"{member.name} {how}"
    endings.cancel_asked_by(tx, member, reason)
    lanes = tuple(lane for lane in OPEN if lane not in PROPOSED)  # what it has proposed needs it no longer
    for offer in tx.lanes(member.key, lanes, query="lane_requests"):
        endings.give_up(tx, offer, "failed", reason)
    for offer in tx.lanes(member.key, lanes, limits.BATCH):
        endings.give_up(tx, offer, "failed", reason)
    for lane in tx.lane_sizes(member.key):  # Notes have no limit, so timers end the rest of them in batches.
        tx.db.run("expire_notes", member.key, lane, tx.now)
    tx.db.run("drop_empty_lanes", member.key)
