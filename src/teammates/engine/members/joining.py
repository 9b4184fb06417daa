"""Joining and leaving the team."""

from teammates.engine.mail import endings
from teammates.engine.members import roster, runs, seats
from teammates.engine.members.roster import machine_name
from teammates.engine.transaction import ALL, Tx
from teammates.protocol import limits
from teammates.protocol.errors import Refused
from teammates.protocol.names import HERE, HUMAN, checked, key_of, numbered
from teammates.protocol.rows import FREE_NAME, Claim, MemberRow, Offer
from teammates.protocol.states import OPEN
from teammates.system import bells


def enter(
    tx: Tx, name: str | None, takeover: bool = False, everyone_is_peer: bool = True, guest: bool = False
) -> MemberRow:
    """The member of this machine with this name (none: the human), who joins if need be."""
    if name is None or key_of(name.strip()) == HUMAN:
        return roster.human(tx)
    name = checked(name)
    member = roster.called(tx, name)
    if member and member.human and member.machine != HERE:
        raise Refused("name_taken", f"{member.name} is a person on {machine_name(tx, member)}. Use another name.")
    if member and member.machine == HERE:
        if member.guest and not guest:  # a guest that has never been seen is only a mailbox made in advance
            if member.last_seen and not takeover:
                problem = f"{member.name} is a guest on {member.harness}. Use another name, or `team join --takeover`."
                raise Refused("name_taken", problem)
            roster.describe(tx, member, guest=False, harness=None, folder=None, about="", wakes=True, last_seen=tx.now)
            runs.forget(tx, member, "a member took the guest's name")
            tx.log("join", member.key)
        if member.reserved:
            roster.describe(tx, member, name=name, reserved=False, epoch=max(0, member.epoch), guest=guest)
            tx.change(member, everyone_is_peer=everyone_is_peer)
            tx.log("join", member.key)
        return member
    if member and not takeover and member.epoch > FREE_NAME:
        problem = (
            f"{member.name} is a member on {machine_name(tx, member)}. Use another name, or `team join --takeover`."
        )
        raise Refused("name_taken", problem)
    if member:
        tx.log("takeover", member.key)
    before = tx.find_member(key_of(name))
    moved = before is not None and before.machine != HERE  # even if it had left, mail may be on its way there
    member = roster.add(tx, key_of(name), name, everyone_is_peer=everyone_is_peer, guest=guest)
    if moved:
        from teammates.engine.machines import moving

        moving.follow(tx, member)
    return member


def name_for(tx: Tx, name: str, folder: str) -> str:
    """A persona's name, numbered if another folder uses it. A folder keeps the number that it was given."""
    roster = {member.handle: member for member in tx.roster() if not member.reserved}
    names = [numbered(checked(name), number) for number in range(1, len(roster) + 2)]
    mine = (
        it for it in names if (member := roster.get(key_of(it))) and (member.machine, member.folder) == (HERE, folder)
    )
    return next(mine, None) or next(it for it in names if key_of(it) not in roster)


def introduce(
    tx: Tx, me: MemberRow, about: str | None, labels: str | None, folder: str | None, when_busy: str | None
) -> None:
    """Change what is given of how a member is described."""
    given = {"about": about, "labels": labels, "folder": folder}
    roster.describe(tx, me, **{name: getattr(me, name) if it is None else it for name, it in given.items()})
    tx.change(me, when_busy=when_busy or me.when_busy)


def note_folder(tx: Tx, me: MemberRow, folder: str) -> None:
    """For a member who has joined just by sending."""
    if me.folder is None and not me.guest:
        tx.change(me, folder=folder)


def leave(tx: Tx, member: MemberRow, how: str = "left the team") -> None:
    from teammates.engine.members import claims

    roster.check_here(tx, member)
    roster.describe(tx, member, gone=True)
    tx.log("leave", member.key, None, how)
    tx.to_ring.add(member.key)
    if member.seat:  # now, since it will no longer be listening at the commit
        bells.ring(tx.db.root, member.seat)
    end_mail(tx, member, how)
    claims.release(tx, tx.db.select(Claim, "claims_of", member.key), f"its holder {how}")
    seats.give_back(tx, member)
    tx.change(member, failures=0, backoff_until=None)


def end_mail(tx: Tx, member: MemberRow, how: str) -> None:
    """End the requests from and to a member who has left, and its unread mail, which must not reach a namesake."""
    for offer in tx.db.select(Offer, "asked", member.key, ALL):
        if offer.origin == HERE:
            endings.end(tx, offer, "canceled", f"{member.name} {how}", tell=False)
    for offer in tx.lanes(member.key, OPEN, query="lane_requests"):
        endings.give_up(tx, offer, "failed", f"{member.name} {how}")
    for offer in tx.lanes(member.key, OPEN, limits.BATCH):
        endings.give_up(tx, offer, "failed", f"{member.name} {how}")
    for lane in tx.lane_sizes(member.key):  # there is no limit on notes, so timers end the rest, a batch at a time
        tx.db.run("expire_notes", member.key, lane, tx.now)
    tx.db.run("drop_empty_lanes", member.key)
