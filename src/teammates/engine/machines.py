"""The other machines: meeting one, reaching it, catching up with it, and removing it."""

from teammates.engine import claims, endings, inbound, members, moves, outbound, pausing, stalls, transfers
from teammates.engine.settling import settle
from teammates.engine.tx import Tx
from teammates.protocol import limits
from teammates.protocol.messages import Message
from teammates.protocol.names import ELSEWHERE, HERE
from teammates.protocol.records import Absent, Claimed, Decided, Ended, Inherited, Mail, Progress, Retired
from teammates.protocol.rows import Claim, Machine, Mate, Offer
from teammates.protocol.states import COPIED
from teammates.store import bells, messages

_NEVER = -2  # an epoch that outranks none


def known(tx: Tx) -> list[Machine]:
    return tx.db.select(Machine, "machines")


def out_of_reach(tx: Tx) -> list[str]:
    """The names of the machines that cannot be reached now. What a dead link last said does not count."""
    is_linked = tx.settings.link and bells.is_alive(tx.db.root, tx.settings.link)
    return sorted(machine.name for machine in known(tx) if not (is_linked and machine.reachable))


def meet(tx: Tx, id: str, store: str, name: str, family: str = "") -> None:
    """Learn of a machine. One with a new store has lost its streams, so it starts over."""
    machine = tx.db.get(Machine, id)
    if machine and machine.store == store:
        tx.db.update(machine, name=name)
        return
    if machine:
        forget(tx, id, "started a new team")
    _tell_copy(tx, add(tx, id, store, name, family))


def add(tx: Tx, id: str, store: str, name: str, family: str) -> Machine:
    machine = tx.db.insert(Machine(id=id, store=store, name=name, changed_at=tx.now, family=family or id))
    tx.db.run("open_streams", id)
    tx.log("machine", None, None, f"met {name}")
    tx.durable = True
    greet(tx, id)
    return machine


def greet(tx: Tx, id: str) -> None:
    """Begin a stream with all that machines share."""
    for mate in tx.db.select(Mate, "members"):
        if mate.machine == HERE:
            tx.post(id, mate.card())
        elif tx.db.value("has_held", mate.key, HERE):  # mail that it sent from here is still good
            tx.post(id, mate.card()._replace(epoch=_NEVER, gone=True, clear=False))
    for claim in _claims_of(tx, HERE):
        tx.post(id, claim)
    for other in known(tx):
        cards = tuple(mate.card() for mate in tx.roster() if mate.machine == other.id)
        if cards and other.id != id and not other.reachable and not members.are_kin(tx, other.id, id):
            tx.post(id, Absent(other.id, other.store, other.name, other.family, cards, _claims_of(tx, other.id)))
    send_settled(tx, id)
    for decision in messages.select(tx.db, "decisions"):
        if decision.origin == HERE:
            outbound.post(tx, id, decision)
        else:
            tx.post(id, Decided(decision._replace(attachments=())))


def _claims_of(tx: Tx, id: str) -> tuple[Claimed, ...]:
    held = [claim for claim in tx.db.select(Claim, "claims") if claim.machine == id]
    return tuple(Claimed(*(getattr(claim, field) for field in Claimed._fields)) for claim in held)


def send_settled(tx: Tx, id: str) -> None:
    """Tell a machine whether the team is paused, and which decisions no longer hold."""
    if tx.settings.pause_counter:
        tx.post(id, pausing.current(tx))
    if retired := tx.db.column("retired"):
        tx.post(id, Retired(tuple(retired)))


def on_retired(tx: Tx, machine: str, record: Retired) -> None:
    fresh = tuple(id for id in record.ids if not tx.db.value("is_retired", id))
    if fresh:
        tx.db.run_each("retire", ((id,) for id in fresh))
        tx.announce(Retired(fresh))


def _tell_copy(tx: Tx, copy: Machine) -> None:
    """A restored machine takes its original's place. A clone does not, which shows in that its original is there."""
    if copy.family == copy.id:
        return
    vacant, taken = [], []
    for mate in tx.db.select(Mate, "members"):
        is_away = members.unreachable_since(tx, mate.machine) is not None
        if mate.machine == copy.id:
            continue
        if mate.gone or (is_away and members.are_kin(tx, mate.machine, copy.id)):
            vacant.append((mate.key, mate.epoch))
        else:
            taken.append(mate.key)
    tx.post(copy.id, Inherited(tuple(vacant), tuple(taken)))


def set_reachable(tx: Tx, id: str, reachable: bool) -> None:
    machine = tx.db.get(Machine, id)
    if machine is None or machine.reachable == reachable:
        return
    tx.db.update(machine, reachable=reachable, changed_at=tx.now)
    tx.log("machine", None, None, f"{machine.name} is {'reachable' if reachable else 'unreachable'}")
    if reachable:
        hold(tx, machine, limits.CATCH_UP_SECONDS)
        for mate in tx.roster():
            if mate.machine == HERE:
                tx.post(id, mate.card())
            elif mate.machine == id:
                tx.touch(mate.key)  # one that is free may now be given work
                stalls.forget_warnings(tx, mate)
        return
    tx.db.run("hasten_offers_with", id, tx.now + limits.RETURN_SECONDS)
    tx.due = min(tx.due, tx.now + limits.RETURN_SECONDS)
    for offer in tx.db.select(Offer, "unsettled_from", id):
        endings.tell_if_stranded(tx, offer)
    for other in known(tx):
        if other is not machine and other.family == machine.family:
            _tell_copy(tx, other)


# Catching up. A cancel may be on its way behind the request that it is for, so a machine's mail waits until we have all
# that it had for us, or it has failed to answer.


def catch_up(tx: Tx) -> None:
    """This machine has been asleep, or its link down. Its timers wait too, since answers may be on their way."""
    if tx.settings.networked:
        tx.db.update(tx.settings, timers_from=tx.now + limits.CATCH_UP_SECONDS)
        for machine in known(tx):
            hold(tx, machine, limits.CATCH_UP_SECONDS)


def hold(tx: Tx, machine: Machine, seconds: float) -> None:
    """Let no mail from a machine be delivered for at least this long, unless we catch up with it."""
    standing = machine.held_until if machine.held_until and tx.is_soon(machine.held_until) else 0
    until = max(standing, tx.now + seconds)
    tx.db.update(machine, held_until=until)
    tx.catching_up, tx.due = True, min(tx.due, until)


def caught_up(tx: Tx, id: str) -> None:
    machine = tx.db.get(Machine, id)
    if machine and machine.held_until is not None:
        tx.db.update(machine, held_until=None)
        tx.log("caught_up", None, None, machine.name)
        _restore_unread(tx, machine)
        tx.rung.update(mate.key for mate in tx.roster() if mate.machine == HERE)


def _restore_unread(tx: Tx, machine: Machine) -> None:
    """A copy waits for each machine to offer its mail again. If one does not answer, the copy goes by what it has.

    The new offer has the number that its machine would give it, so it does not come twice if that machine returns.
    """
    for offer in tx.db.select(Offer, "unsettled_from", machine.id)[::-1]:
        if offer.reason != COPIED or offer.request:
            continue
        moves.apply(tx, offer, "obey", state="superseded")
        message, mate = tx.message(offer.id), tx.mate(offer.recipient)
        if not machine.reachable and mate.machine == HERE and tx.offer_to(message, mate.key) is offer:
            inbound.on_mail(tx, machine.id, Mail(message, (outbound.next_target(offer, offer.attempt),)))


def end_holds(tx: Tx) -> None:
    for machine in known(tx) if tx.catching_up else ():
        if machine.held_until is not None and not tx.is_soon(machine.held_until):
            caught_up(tx, machine.id)


def forget(tx: Tx, id: str, why: str = "was removed") -> None:
    """Remove a machine. What waits on it fails, and its names are free. What it asked for ends with its askers."""
    machine = tx.db.get(Machine, id)
    if machine is None:
        return
    reason = f"the machine {machine.name} {why}"
    set_reachable(tx, id, False)
    _restore_unread(tx, machine)
    for offer in tx.db.select(Offer, "unsettled_from", id):
        endings.tell_if_stranded(tx, offer, at_last=True)
    for mate in tx.db.select(Mate, "members"):
        if mate.machine == id:
            tx.change(mate, last_epoch=max(mate.last_epoch, mate.epoch))  # other machines may still remember it
            members.describe(tx, mate, gone=True, epoch=-1, clear=False, status="offline")
    for offer in tx.db.select(Offer, "open_offers_with", id):
        endings.on_progress(tx, id, Progress(offer.id, offer.recipient, offer.offer, "failed", None, 1, reason))
    for offer in tx.db.select(Offer, "open_offers_from", id) + tx.db.select(Offer, "asked_from", id):
        if offer.origin == id and (heirs := tx.db.column("heirs", offer.message)):
            hand_over(tx, tx.message(offer.id), heirs[0])
        elif offer.origin == id and not offer.request:  # its id may come back with a new store, which knows none of it
            tx.db.update(offer, origin=ELSEWHERE)
    for offer in tx.db.select(Offer, "asked_from", id)[::-1]:
        asker = tx.find_mate(offer.sender)
        if asker and not asker.gone and offer.progress != "superseded" and not _has_own_offer(tx, offer):
            _adopt(tx, offer)
        else:
            ending = offer.ending or "canceled"
            endings.on_ended(tx, id, Ended(offer.id, offer.recipient, offer.offer, ending, reason, offer.reply))
    claims.forget(tx, id, reason)
    settle(tx)
    drop_streams(tx, id)
    tx.db.delete(machine)
    tx.log("machine", None, None, reason)
    tx.durable = True


def hand_over(tx: Tx, message: Message, heir: str) -> None:
    """A message's machine has been removed, and a copy of it takes its place."""
    tx.db.run("set_origin", heir, message.id)
    tx.db.run("drop_heir", message.number, heir)
    tx.cache(message._replace(origin=heir))
    for offer in tx.db.select(Offer, "offers", message.number):
        tx.db.update(offer, origin=heir)


def _has_own_offer(tx: Tx, offer: Offer) -> bool:
    """Whether a request from a label's queue has been adopted in another of its offers."""
    return bool(offer.pool) and any(it.origin == HERE for it in tx.offers(tx.message(offer.id)))


def _adopt(tx: Tx, offer: Offer) -> None:
    """The asker lives on elsewhere, so the work goes on, and the worker's machine decides how it ends."""
    tx.db.run("set_origin", HERE, offer.id)
    message = tx.cache(tx.message(offer.id)._replace(origin=HERE))
    for earlier in tx.offers(message):
        if earlier.lane == "done" and earlier is not offer and (offer.pool or earlier.recipient == offer.recipient):
            tx.db.update(earlier, replaced=True)
    tx.db.update(offer, origin=HERE)
    if offer.ending:
        endings.end(tx, offer, offer.ending, offer.reason, offer.reply)


def drop_streams(tx: Tx, id: str) -> None:
    tx.db.run_with("drop_streams", {"id": id})
    for message in tx.db.column("incoming_from", id):
        transfers.discard(tx, message)
