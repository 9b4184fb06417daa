"""Seats and bells: taking a seat, giving it back, noticing that its holder has crashed, and listening for news."""

from teammates.engine.mail import delivering, endings, notices
from teammates.engine.members import roster, runs
from teammates.engine.transaction import Tx
from teammates.protocol import limits
from teammates.protocol.errors import Refused
from teammates.protocol.rows import KNOWS_NOTHING, MemberRow
from teammates.protocol.states import ACTIVE, BEGUN, CRASHED, UNTRUSTED
from teammates.system import bells


def take(tx: Tx, member: MemberRow, bell: str, takeover: bool = False) -> None:
    check(tx, member)
    if member.seat:
        if not takeover:
            holder = f"process {bells.process_of(member.seat)} ({member.harness or 'a script'})"
            raise Refused("seat_taken", f"The mail of {member.name} is being received by {holder}. Use another name.")
        tx.log("takeover", member.key)
        tx.to_ring.add(member.key)
        runs.forget(tx, member, "another process took the name over")
    tx.change(member, seat=bell, last_seen=tx.now, blocked=None, asks_for=None)
    tx.db.run("listen", member.key, bell)
    tx.recheck(member.key)


def give_back(tx: Tx, member: MemberRow, working: bool = False) -> None:
    """Give up a seat in good order. With `working` the run goes on, as it does for the caller of `team recv`."""
    delivering.take_back(tx, member)
    if not working:
        runs.stop(tx, member)
    _vacate(tx, member)
    if member.harness:
        tx.log("offline", member.key, None, "stopped")
        _mind_what_is_left_behind(tx, member)


def _mind_what_is_left_behind(tx: Tx, member: MemberRow) -> None:
    """Such a request may move on sooner than its timer was set for."""
    from teammates.guard import alarms

    for offer in tx.lanes(member.key, BEGUN) if member.worktree else ():
        if alarms.is_left_behind(offer, member):
            tx.hasten_timer(offer, tx.now + limits.RETURN_SECONDS)


def check(tx: Tx, member: MemberRow) -> None:
    """Notice a seat that was lost without being given back."""
    if member.seat and not bells.is_alive(tx.db.root, member.seat):
        _crash(tx, member)


def note_crash(tx: Tx, member: MemberRow, notice: str | None) -> None:
    """An agent's process has ended, and nobody meant it to. That is a crash even if it gave its seat back."""
    roster.check_here(tx, member)
    check(tx, member)
    if member.harness and not (member.seat or member.guest or member.blocked == CRASHED):
        _crash(tx, member)
    if notice:
        notices.send(tx, roster.human(tx), notice)


def note_trust_dialog(tx: Tx, member: MemberRow, is_open: bool) -> None:
    """A harness that asks whether to trust its folder has yet to start its host, which could have said so."""
    roster.check_here(tx, member)
    if not member.seat and is_open != (member.blocked == UNTRUSTED):
        tx.change(member, blocked=UNTRUSTED if is_open else None, status_at=tx.now)
        tx.recheck(member.key)


def _crash(tx: Tx, member: MemberRow) -> None:
    tx.log("offline", member.key, None, CRASHED)
    runs.stop(tx, member)
    tx.change(member, roster_told=KNOWS_NOTHING)
    for offer in tx.lanes(member.key, ("handed", *ACTIVE)):
        runs.count_attempt(tx, offer, CRASHED)
    _vacate(tx, member)
    if member.harness:
        tx.change(member, blocked=CRASHED)


def check_all(tx: Tx, asker: str | None = None) -> None:
    """Check every seat, or those that `asker` is waiting on."""
    seated = tx.db.run("seats_awaited", asker) if asker else tx.db.run("seats")
    for key, seat in seated:
        if not bells.is_alive(tx.db.root, seat):
            check(tx, tx.member(key))


def _vacate(tx: Tx, member: MemberRow) -> None:
    tx.db.run("unlisten", member.seat)
    tx.change(member, seat=None, blocked=None, asks_for=None, halted=False, context_full=False, last_seen=tx.now)
    tx.recheck(member.key)
    endings.pass_on_unbegun(tx, member, f"{member.name} went offline")


def listen(tx: Tx, topic: str, bell: str) -> None:
    """Have a bell rung for a member's news, or for every change."""
    tx.db.run("listen", topic, bell)


def is_awaiting(tx: Tx, asker: str) -> bool:
    """Whether a member depends on other processes, whose death would ring no bell."""
    return bool(tx.settings.networked or tx.db.value("has_asked", asker))


def close_for_archive(tx: Tx) -> None:
    """Refuse while a member or the link is live. Whoever only watches is woken, and will find the team gone."""
    live = [member.name for member in tx.roster() if member.seat and bells.is_alive(tx.db.root, member.seat)]
    if tx.has_live_link():
        live.append("the link (`team net stop`)")
    if live:
        raise Refused("team_live", f"{tx.db.name} cannot start anew while these are live: {', '.join(live)}.")
    for bell in tx.db.column("bells"):
        bells.ring(tx.db.root, bell)
