"""Joining and leaving the team."""

from teammates.engine import claims, endings, members, moving, runs
from teammates.engine.members import machine_name
from teammates.engine.tx import ALL, Tx
from teammates.protocol import limits
from teammates.protocol.errors import Refused
from teammates.protocol.names import HERE, HUMAN, checked, key_of, numbered
from teammates.protocol.rows import Claim, Mate, Offer
from teammates.protocol.states import OPEN
from teammates.store import bells


def enter(tx: Tx, name: str | None, takeover: bool = False, open_door: bool = True, guest: bool = False) -> Mate:
    """The member of this machine with this name (none: the human), who joins if need be."""
    if name is None or key_of(name.strip()) == HUMAN:
        return members.human(tx)
    name = checked(name)
    mate = members.called(tx, name)
    if mate and mate.human and mate.machine != HERE:
        raise Refused("name_taken", f"{mate.name} is a person on {machine_name(tx, mate)}. Use another name.")
    if mate and mate.machine == HERE:
        if mate.guest and not guest:  # a guest that has never been seen is only a mailbox made in advance
            if mate.last_seen and not takeover:
                problem = f"{mate.name} is a guest on {mate.harness}. Use another name, or `team join --takeover`."
                raise Refused("name_taken", problem)
            members.describe(tx, mate, guest=False, harness=None, folder=None, about="", wakes=True, last_seen=tx.now)
            runs.forget(tx, mate, "a member took the guest's name")
            tx.log("join", mate.key)
        if mate.reserved:
            members.describe(tx, mate, name=name, reserved=False, epoch=max(0, mate.epoch), guest=guest)
            tx.change(mate, open_door=open_door)
            tx.log("join", mate.key)
        return mate
    if mate and not takeover and mate.epoch >= 0:
        problem = f"{mate.name} is a member on {machine_name(tx, mate)}. Use another name, or `team join --takeover`."
        raise Refused("name_taken", problem)
    if mate:
        tx.log("takeover", mate.key)
    before = tx.find_mate(key_of(name))
    moved = before is not None and before.machine != HERE  # even if it had left, mail may be on its way there
    mate = members.add(tx, key_of(name), name, open_door=open_door, guest=guest)
    if moved:
        moving.follow(tx, mate)
    return mate


def name_for(tx: Tx, name: str, folder: str) -> str:
    """A persona's name, numbered if another folder uses it. A folder keeps the number that it was given."""
    roster = {mate.handle: mate for mate in tx.roster() if not mate.reserved}
    names = [numbered(checked(name), number) for number in range(1, len(roster) + 2)]
    mine = (it for it in names if (mate := roster.get(key_of(it))) and (mate.machine, mate.folder) == (HERE, folder))
    return next(mine, None) or next(it for it in names if key_of(it) not in roster)


def introduce(
    tx: Tx, me: Mate, about: str | None, labels: str | None, folder: str | None, when_busy: str | None
) -> None:
    """Change what is given of how a member is described."""
    given = {"about": about, "labels": labels, "folder": folder}
    members.describe(tx, me, **{name: getattr(me, name) if it is None else it for name, it in given.items()})
    tx.change(me, when_busy=when_busy or me.when_busy)


def note_folder(tx: Tx, me: Mate, folder: str) -> None:
    """For a member who has joined just by sending."""
    if me.folder is None and not me.guest:
        tx.change(me, folder=folder)


def leave(tx: Tx, mate: Mate, how: str = "left the team") -> None:
    members.check_here(tx, mate)
    members.describe(tx, mate, gone=True)
    tx.log("leave", mate.key, None, how)
    tx.rung.add(mate.key)
    if mate.seat:  # now, since it will no longer be listening at the commit
        bells.ring(tx.db.root, mate.seat)
    end_mail(tx, mate, how)
    claims.release(tx, tx.db.select(Claim, "claims_of", mate.key), f"its holder {how}")
    runs.give_back(tx, mate)
    tx.change(mate, rests=0, resting_until=None)


def end_mail(tx: Tx, mate: Mate, how: str) -> None:
    """End the requests from and to a member who has left, and its unread mail, which must not reach a namesake."""
    for offer in tx.db.select(Offer, "asked", mate.key, ALL):
        if offer.origin == HERE:
            endings.end(tx, offer, "canceled", f"{mate.name} {how}", tell=False)
    for offer in tx.lanes(mate.key, OPEN, query="lane_requests"):
        endings.give_up(tx, offer, "failed", f"{mate.name} {how}")
    for offer in tx.lanes(mate.key, OPEN, limits.BATCH):
        endings.give_up(tx, offer, "failed", f"{mate.name} {how}")
    for lane in tx.shelf(mate.key):  # there is no limit on notes, so timers end the rest, a batch at a time
        tx.db.run("expire_notes", mate.key, lane, tx.now)
    tx.db.run("clear_shelf", mate.key)
