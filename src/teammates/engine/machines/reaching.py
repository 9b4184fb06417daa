"""Whether another machine can be reached, and catching up with one that can be reached again.

A cancel may be on its way behind the request that it is for. So a machine's mail is not delivered until we have all
that it had for us, or it has failed to answer.
"""

from teammates.engine import moves
from teammates.engine.machines import stranded
from teammates.engine.mail import inbound, outbound, stalls
from teammates.engine.members import roster, spending
from teammates.engine.transaction import Tx
from teammates.protocol import limits
from teammates.protocol.names import HERE
from teammates.protocol.records import Mail
from teammates.protocol.rows import Machine, MemberRow, Offer
from teammates.protocol.states import COPIED
from teammates.protocol.team_records import Inherited, presence_of


def out_of_reach(tx: Tx) -> list[str]:
    """The names of the machines that cannot be reached now. What a dead link last said does not count."""
    is_linked = tx.has_live_link()
    return sorted(machine.name for machine in tx.machines() if not (is_linked and machine.reachable))


def set_reachable(tx: Tx, id: str, reachable: bool) -> None:
    machine = tx.db.get(Machine, id)
    if machine is None or machine.reachable == reachable:
        return
    tx.db.update(machine, reachable=reachable, changed_at=tx.now)
    tx.log("machine", None, None, f"{machine.name} is {'reachable' if reachable else 'unreachable'}")
    if reachable:
        _on_reachable(tx, machine)
    else:
        _on_unreachable(tx, machine)


def _on_reachable(tx: Tx, machine: Machine) -> None:
    await_catch_up(tx, machine, limits.CATCH_UP_SECONDS)
    for member in tx.roster():
        if member.machine == HERE:
            tx.post(machine.id, presence_of(member))
        elif member.machine == machine.id:
            tx.recheck(member.key)  # If it is free, it may now be given work from a pool.
            stalls.forget_warnings(tx, member)
    spending.send_all(tx, machine.id, is_new=True)


def _on_unreachable(tx: Tx, machine: Machine) -> None:
    tx.db.run("hasten_offers_with", machine.id, tx.now + limits.RETURN_SECONDS)
    tx.due = min(tx.due, tx.now + limits.RETURN_SECONDS)
    for offer in tx.db.select(Offer, "unsettled_from", machine.id):
        stranded.tell(tx, offer)
    tx.unstaffed += sorted({label for member in tx.roster() if member.machine == machine.id for label in member.groups})
    for other in tx.machines():
        if other is not machine and other.family == machine.family:
            tell_copy(tx, other)


def catch_up(tx: Tx) -> None:
    """Begin to catch up with every machine, after a sleep or with a new link. Timers wait too, as answers may come."""
    if tx.settings.networked:
        tx.db.update(tx.settings, timers_from=tx.now + limits.CATCH_UP_SECONDS)
        for machine in tx.machines():
            await_catch_up(tx, machine, limits.CATCH_UP_SECONDS)


def await_catch_up(tx: Tx, machine: Machine, seconds: float) -> None:
    """Let no mail from a machine be delivered for at least this long, unless we catch up with it."""
    until = tx.now + seconds
    if machine.catch_up_until and tx.is_catching_up_until(machine.catch_up_until):
        until = max(machine.catch_up_until, until)
    tx.db.update(machine, catch_up_until=until)
    tx.catching_up = True
    tx.due = min(tx.due, until)


def caught_up(tx: Tx, id: str) -> None:
    machine = tx.db.get(Machine, id)
    if machine and machine.catch_up_until is not None:
        tx.db.update(machine, catch_up_until=None)
        tx.log("caught_up", None, None, machine.name)
        restore_unread(tx, machine)
        tx.to_ring.update(member.key for member in tx.roster() if member.machine == HERE)


def end_overdue_catch_ups(tx: Tx) -> None:
    if not tx.catching_up:
        return
    for machine in tx.machines():
        if machine.catch_up_until is not None and not tx.is_catching_up_until(machine.catch_up_until):
            caught_up(tx, machine.id)


def restore_unread(tx: Tx, machine: Machine) -> None:
    """In a copy, put back the unread mail that it dropped on starting over, if its machine is not there to resend it.

    The new offer has the number that its machine would give it, so it does not come twice if that machine returns.
    """
    for offer in reversed(tx.db.select(Offer, "unsettled_from", machine.id)):
        if offer.reason != COPIED or offer.request:
            continue
        moves.apply(tx, offer, "obey", state="superseded")
        message = tx.message(offer.id)
        member = tx.member(offer.recipient)
        if not machine.reachable and member.machine == HERE and tx.offer_to(message, member.key) is offer:
            inbound.on_mail(tx, machine.id, Mail(message, (outbound.next_target(offer, offer.attempt),)))


def tell_copy(tx: Tx, copy: Machine) -> None:
    """Tell a machine that is a copy which names it may take: those of its family's machines that are unreachable.

    So a restored machine takes its original's place, while a clone, whose original is still there, does not.
    """
    if copy.family == copy.id:
        return
    vacant, taken = [], []
    for member in tx.db.select(MemberRow, "members"):
        is_away = roster.unreachable_since(tx, member.machine) is not None
        if member.machine == copy.id:
            continue
        if member.gone or (is_away and roster.are_copies(tx, member.machine, copy.id)):
            vacant.append((member.key, member.epoch))
        else:
            taken.append(member.key)
    tx.post(copy.id, Inherited(tuple(vacant), tuple(taken)))
