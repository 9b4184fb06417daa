"""The roster: finding members by name or address, adding and describing them, and telling whether they are there."""

from typing import Any

from teammates.engine.transaction import Tx
from teammates.guard import addressing
from teammates.protocol import limits
from teammates.protocol.errors import Refused
from teammates.protocol.names import EVERYONE, GUARD, HERE, HUMAN, key_of, numbered, split
from teammates.protocol.rows import FREE_NAME, Machine, MemberRow, Offer
from teammates.protocol.states import Status
from teammates.system import users

_OUTLAST_LEAVING = ("cost", "tokens", "cost_cap", "token_cap", "removed")  # or leaving and joining would lift a cap


def find(tx: Tx, name: str) -> MemberRow | None:
    """The member with this name. While two people's names clash, it is the one on this machine, as is `human`."""
    handle = key_of(name.strip())
    if handle == HUMAN:
        member = tx.find_member(key_of_person_here(tx))
        return member if member and not member.gone else None
    return tx.db.first(MemberRow, "member_called", handle)


def require(tx: Tx, name: str) -> MemberRow:
    """The member with this name, or a refusal. The human joins on being named."""
    if key_of(name.strip()) == HUMAN:
        return human(tx)
    if member := find(tx, name):
        return member
    raise addressing.unknown(name, tx.roster())


def resolve(tx: Tx, sender: MemberRow, address: str | None, person: MemberRow | None = None) -> dict[MemberRow, bool]:
    """Everyone that an address means, and whether each was named. If a `person` is given, `human` means them."""
    if address is None:
        return {addressing.implied(sender, tx.roster()): True}
    found: dict[MemberRow, bool] = {}
    for part in split(address) or [""]:
        if part == EVERYONE or part.startswith("@"):
            for member in addressing.group(part, sender, tx.roster()):
                found.setdefault(member, False)
        elif person and key_of(part) == HUMAN:
            found[person] = True
        else:
            found[require(tx, part)] = True
    return found


def key_of_person_here(tx: Tx) -> str:
    """That of the person at this machine. It holds a slash, which no name may, so no agent can have it."""
    return tx.settings.human


def human(tx: Tx) -> MemberRow:
    """The person whose machine this is, who is told and asked: its owner, or else the person here."""
    return owner(tx) or person_here(tx)


def key_of_human(tx: Tx) -> str:
    """The key of `human(tx)`, who does not join for this."""
    person = owner(tx)
    return person.key if person else key_of_person_here(tx)


def name_of_human(tx: Tx) -> str | None:
    """The name of `human(tx)`, if they are on the team."""
    person = tx.find_member(key_of_human(tx))
    return person.name if person and not person.gone else None


def owner(tx: Tx) -> MemberRow | None:
    """The person at another machine to whom this one belongs, once they have been heard of."""
    return tx.db.first(MemberRow, "person_on", tx.settings.owner) if tx.settings.owner else None


def onlooker(tx: Tx) -> MemberRow:
    """Stands in for the person at a machine that has an owner, so that they need not join. It has no row."""
    return MemberRow(
        key=key_of_person_here(tx), name=HUMAN, handle=HUMAN, human=True, status="unknown", status_at=tx.now
    )


def person_here(tx: Tx) -> MemberRow:
    """The person at this machine, who joins on first use."""
    member = tx.find_member(key_of_person_here(tx))
    if member is None or member.gone:
        member = add(tx, key_of_person_here(tx), free_name(tx, _login()), human=True)
    return member


def _login() -> str:
    login = users.login()
    return login if login and key_of(login) not in (HUMAN, GUARD) else "user"


def free_name(tx: Tx, name: str) -> str:
    names = (numbered(name, number) for number in range(1, limits.MEMBERS + 2))
    return next(name for name in names if find(tx, name) is None)


def add(tx: Tx, key: str, name: str, **fields: Any) -> MemberRow:
    """Put a member of this machine on the roster. A name that was someone else's starts afresh, at a higher epoch."""
    tx.flush()
    if tx.db.value("member_count") >= limits.MEMBERS:
        raise Refused("limit", f"A team may have {limits.MEMBERS:,} members. Make room with `team remove NAME`.")
    fresh = MemberRow(key=key, name=name, handle=key_of(name), status_at=tx.now, last_seen=tx.now, **fields)
    member = tx.find_member(key)
    if member is None:
        member = insert(tx, fresh)
    else:
        at_least = member.epoch if member.machine == HERE else max(member.epoch, member.last_epoch) + 1
        fresh.epoch = max(fresh.epoch, at_least)
        kept = {column: getattr(member, column) for column in _OUTLAST_LEAVING}
        tx.db.update(member, **(fresh.fields() | kept))
    tx.db.run("add_holder", key, HERE)
    tx.log("reserve" if member.reserved else "join", key)
    describe(tx, member)
    return member


def insert(tx: Tx, member: MemberRow) -> MemberRow:
    """Make a member's row. Another machine may have told us already what was spent in its name."""
    tokens, cost = tx.db.run("spending_of", member.key)[0]
    member.tokens = tokens
    member.cost = cost
    return tx.db.insert(member)


def describe(tx: Tx, member: MemberRow, **changes: Any) -> None:
    """Change who a member is or what it does. Teammates' models and other machines are told."""
    if changes and all(getattr(member, column) == value for column, value in changes.items()):
        return
    tx.db.update(tx.settings, roster=tx.settings.roster + 1)
    tx.has_news_for_human = True
    if changes.get("gone") or changes.get("labels", member.labels) != member.labels:
        tx.unstaffed += member.groups
    tx.change(member, changed=tx.settings.roster, **changes)
    tx.flush()  # Names are looked up in the table, so it must be up to date.
    tx.durable = True
    tx.recheck(member.key)
    if member.machine == HERE and tx.settings.machine:
        tx.broadcast_presence(member)  # Do not wait for the commit: this must go ahead of any mail in this name.


def status_of(tx: Tx, member: MemberRow) -> tuple[Status, float]:
    """A member's status and since when. What another machine last said holds only while it can be reached."""
    if member.machine != HERE and not member.gone and (since := unreachable_since(tx, member.machine)) is not None:
        return "unreachable", since
    if member.guest:
        was_seen_lately = tx.now - member.last_seen < limits.GUEST_SECONDS
        return ("unknown" if was_seen_lately else "offline"), member.last_seen or member.status_at
    return member.status, member.status_at


def is_online(tx: Tx, member: MemberRow) -> bool:
    if member.machine == HERE and not member.guest:
        return bool(member.seat or member.human or (member.run and member.status == "working"))
    status, _ = status_of(tx, member)
    return status not in ("offline", "unreachable")


def is_reserved(member: MemberRow) -> bool:
    """Whether someone added the name as a peer, and nobody has joined in it. From afar, only its epoch shows that."""
    return bool(member.reserved or (member.machine != HERE and member.epoch <= FREE_NAME and member.folder is None))


def seen_now(tx: Tx, member: MemberRow) -> None:
    if abs(tx.now - member.last_seen) > limits.PRESENCE_SECONDS:
        tx.change(member, last_seen=tx.now)


def unreachable_since(tx: Tx, id: str) -> float | None:
    """Since when a machine has been unreachable: None if it can be reached or is this one, and 0 if it was removed."""
    if id == HERE:
        return None
    machine = tx.db.get(Machine, id)
    if machine is None:
        return 0
    if not machine.reachable:
        return machine.changed_at
    return None if tx.settings.link else max(machine.changed_at, tx.settings.link_ticked_at)


def are_copies(tx: Tx, one: str, other: str) -> bool:
    """Whether two machines are the same, or of one family."""
    return one == other or _family(tx, one) == _family(tx, other)


def _family(tx: Tx, id: str) -> str:
    if id == HERE:
        return tx.settings.family
    machine = tx.db.get(Machine, id)
    return machine.family if machine else id


def machine_name(tx: Tx, member: MemberRow) -> str:
    if member.machine == HERE:
        return tx.name_of_this_machine
    machine = tx.db.get(Machine, member.machine)
    return machine.name if machine else member.machine


def is_managed(tx: Tx, member: MemberRow) -> bool:
    """Whether the person at this machine may start, stop and cap a member."""
    machine = None if member.machine == HERE else tx.db.get(Machine, member.machine)
    return member.machine == HERE or bool(machine and machine.is_ours)


def check_here(tx: Tx, member: MemberRow) -> None:
    if member.machine != HERE:
        raise Refused("not_here", f"{member.name} is a member on {machine_name(tx, member)}. Do this there.")


def other_takers(tx: Tx, offer: Offer) -> list[MemberRow]:
    """Who could take this request, apart from its asker and the member who has it now."""
    left_out = {offer.sender, offer.recipient, *rejecters(tx, offer)}
    takers = [member for member in tx.roster() if offer.pool in member.groups and member.key not in left_out]
    return _fit_for_code(tx, offer, takers) if tx.settings.has_code else takers


def rejecters(tx: Tx, offer: Offer) -> set[str]:
    """The keys of the members who have turned this request down."""
    return {old.recipient for old in tx.db.select(Offer, "offers", offer.message) if old.outcome == "rejected"}


def _fit_for_code(tx: Tx, offer: Offer, takers: list[MemberRow]) -> list[MemberRow]:
    """Nobody reviews their own change, and a plan's task may be only for members with worktrees."""
    authors = [worker for _, worker, *_ in tx.db.run("change_in_review", offer.id)]
    needs_worktree = any(needs for *_, needs in tx.db.run("planned", offer.id))
    return [member for member in takers if member.key not in authors and (member.worktree or not needs_worktree)]
