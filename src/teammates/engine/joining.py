"""Who is on the team: joining, leaving, peers, and names that move between machines."""

import os

from teammates.engine import claims, control, endings, members, outbound, runs
from teammates.engine.tx import ALL, Tx
from teammates.guard import addressing, scheduling
from teammates.protocol import limits
from teammates.protocol.errors import Refused
from teammates.protocol.names import HERE, HUMAN, checked, key_of, numbered, split
from teammates.protocol.records import Card
from teammates.protocol.rows import Claim, Machine, Mate, Offer
from teammates.protocol.states import OPEN

_MOVED = "the name moved to another machine"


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
        _follow(tx, mate)
    return mate


def machine_name(tx: Tx, mate: Mate) -> str:
    machine = tx.db.get(Machine, mate.machine) if mate.machine else None
    return machine.name if machine else mate.machine or os.uname().nodename


def name_for(tx: Tx, name: str, folder: str) -> str:
    """A persona's name, numbered if another folder uses it. A folder keeps the number that it was given."""
    roster = {mate.handle: mate for mate in tx.roster() if not mate.reserved}
    names = [numbered(checked(name), number) for number in range(1, len(roster) + 2)]
    mine = (it for it in names if (mate := roster.get(key_of(it))) and (mate.machine, mate.folder) == (HERE, folder))
    return next(mine, None) or next(it for it in names if key_of(it) not in roster)


def check_here(tx: Tx, mate: Mate) -> None:
    if mate.machine != HERE:
        raise Refused("not_here", f"{mate.name} is a member on {machine_name(tx, mate)}. Do this there.")


def configure(tx: Tx, me: Mate, event: str | None, **changes: object) -> None:
    """Change a setting that only this machine knows."""
    tx.change(me, **changes)
    if event:
        tx.log(event, me.key, None, ", ".join(str(value) for value in changes.values()))
    tx.touch(me.key)
    tx.rung.add(me.key)
    tx.durable = True


def leave(tx: Tx, mate: Mate, how: str = "left the team") -> None:
    check_here(tx, mate)
    members.describe(tx, mate, gone=True)
    tx.log("leave", mate.key, None, how)
    tx.rung.add(mate.key)
    for offer in tx.db.select(Offer, "asked", mate.key, ALL):
        if offer.origin == HERE:
            endings.end(tx, offer, "canceled", f"{mate.name} {how}", tell=False)
    for offer in tx.lanes(mate.key, OPEN):
        if offer.request and offer.lane != "done":
            endings.give_up(tx, offer, "failed", f"{mate.name} {how}")
    claims.release(tx, tx.db.select(Claim, "claims_of", mate.key), f"its holder {how}")
    runs.give_back(tx, mate)


def add_peer(tx: Tx, me: Mate, name: str, primary: bool = False, reserve: bool = False) -> Mate:
    peer = members.called(tx, name) if reserve else members.named(tx, name)
    if peer is None:
        peer = members.add(tx, key_of(checked(name)), checked(name), reserved=True, epoch=-1)
    if peer is me:
        raise Refused("bad_peer", f"{me.name} cannot be its own peer.")
    added = ",".join(dict.fromkeys([*split(me.added), peer.key]))
    tx.change(
        me, added=added, removed=_without(me.removed, peer), primary_peer=peer.key if primary else me.primary_peer
    )
    tx.log("attach", me.key, None, peer.name)
    control.allow(tx, [offer for offer in tx.lanes(me.key, ("held",)) if offer.sender == peer.key])
    configure(tx, me, None, told=min(me.told, 0))
    return peer


def remove_peer(tx: Tx, me: Mate, name: str | None) -> None:
    """Remove one peer, or with no name all of them."""
    if name is None:
        tx.change(me, open_door=False, added="", primary_peer=None)
    else:
        peer = members.named(tx, name)
        removed = ",".join(dict.fromkeys([*split(me.removed), peer.key]))
        primary = None if me.primary_peer == peer.key else me.primary_peer
        tx.change(me, added=_without(me.added, peer), removed=removed, primary_peer=primary)
    tx.log("detach", me.key, None, name or "everyone")
    configure(tx, me, None, told=min(me.told, 0))


def _without(keys: str, mate: Mate) -> str:
    return ",".join(key for key in split(keys) if key != mate.key)


def refresh(tx: Tx, mate: Mate, announce: bool) -> None:
    """Bring a member's status up to date, and give it work from its labels' queues if it is free."""
    if mate.machine == HERE:
        status, why, clear = scheduling.status(mate, tx.shelf(mate.key), tx.settings)
        if (status, why, clear) != (mate.status, mate.why, mate.clear):
            since = tx.before(mate, "status_at") if status == tx.before(mate, "status") else tx.now
            tx.change(mate, status=status, why=why, clear=clear, status_at=since)
            announce = True
        if announce:
            tx.restated[mate] = None
    if mate.clear and not mate.gone:
        outbound.serve(tx, mate)


def on_card(tx: Tx, machine: str, card: Card) -> None:
    key = card.key
    mate = tx.find_mate(key)
    if mate is None:
        tx.flush()
        if tx.db.value("member_count") >= limits.MEMBERS:
            raise Refused("limit", f"A team may have {limits.MEMBERS:,} members.")
        mate = tx.db.insert(Mate(key=key, name=card.name, handle=key_of(card.name), machine=machine, gone=True))
    elif mate.machine != machine:
        holder = mate.machine or tx.settings.machine
        if mate.human or not addressing.outranks(card.epoch, machine, mate.epoch, holder):
            if not mate.human:
                tx.db.run("add_holder", key, machine)  # what it sent before it heard of its loss is still good
            return
    tx.db.run("add_holder", key, machine)
    moved = (mate.machine, mate.epoch) != (machine, card.epoch) and not (mate.machine == machine and mate.epoch < 0)
    if mate.machine == HERE:
        _yield_name(tx, mate)
    if card.gone != bool(mate.gone):
        tx.log("leave" if card.gone else "join", key)
    who = {field: getattr(card, field) for field in ("name", "about", "labels", "human", "guest", "gone")}
    tx.change(mate, **{field: value for field, value in card._asdict().items() if field not in (*who, "key")})
    tx.change(mate, machine=machine)
    members.describe(tx, mate, handle=key_of(card.name), **who)
    tx.touch(key)
    if moved:
        _follow(tx, mate)
    _keep_humans_apart(tx, mate)


def _yield_name(tx: Tx, mate: Mate) -> None:
    """Another machine has taken the name. Its holder here is told, and the senders offer its mail again there."""
    tx.log("takeover", mate.key, None, "by another machine")
    tx.rung.add(mate.key)
    claims.release(tx, tx.db.select(Claim, "claims_of", mate.key), "its holder moved to another machine")
    tx.change(mate, seat=None, run=None, stopping=False, resting_until=None, reserved=False)
    _let_go(tx, [offer for offer in tx.lanes(mate.key, OPEN) if offer.origin != HERE])


def _let_go(tx: Tx, offers: list[Offer]) -> None:
    """End this machine's share quietly. Requests go last, since their end cancels the updates that wait for them."""
    for offer in sorted(offers, key=lambda offer: offer.request):
        endings.finish(tx, offer, "superseded", reason=_MOVED)


def _follow(tx: Tx, mate: Mate) -> None:
    """Offer a member's open mail again where it is now, in the order in which it was sent."""
    offers = [it for it in tx.lanes(mate.key, OPEN) if it.origin == HERE and it.lane not in ("braked", "after")]
    _let_go(tx, [offer for offer in offers if offer.machine == HERE])
    for offer in sorted(offers, key=lambda offer: offer.message):
        if not offer.outcome:
            endings.offer_again(tx, offer, "superseded", _MOVED, offer.attempt)


def _keep_humans_apart(tx: Tx, other: Mate) -> None:
    me = tx.find_mate(members.human_key(tx))
    clash = me is not None and me.handle == other.handle and not (me.gone or other.gone)
    if me and clash and (not other.human or other.machine > tx.settings.machine):
        name = members.free_name(tx, me.name)
        members.describe(tx, me, name=name, handle=key_of(name))
