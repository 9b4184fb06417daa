"""Finding members by name or address, and adding them to the roster."""

import os
from typing import Any

from teammates.engine.tx import Tx
from teammates.guard import addressing
from teammates.protocol import limits
from teammates.protocol.errors import Refused
from teammates.protocol.names import EVERYONE, GUARD, HERE, HUMAN, key_of, numbered, split
from teammates.protocol.rows import Machine, Mate
from teammates.protocol.states import Status

_OUTLAST_LEAVING = ("cost", "cost_cap", "removed")  # the human's limits, which leaving and joining must not lift


def called(tx: Tx, name: str) -> Mate | None:
    """The member with this name. While two people's names clash, it is the one on this machine."""
    handle = key_of(name.strip())
    found = [tx.find_mate(human_key(tx))] if handle == HUMAN else tx.db.select(Mate, "members_called", handle)
    return next((mate for mate in found if mate and not mate.gone), None)


def named(tx: Tx, name: str) -> Mate:
    mate = human(tx) if key_of(name.strip()) == HUMAN else called(tx, name)
    if mate is None:
        raise addressing.unknown(name, tx.roster())
    return mate


def resolve(tx: Tx, sender: Mate, address: str | None) -> dict[Mate, bool]:
    """Everyone that an address means, and whether each was named."""
    if address is None:
        return {addressing.implied(sender, tx.roster()): True}
    found: dict[Mate, bool] = {}
    for part in split(address) or [""]:
        if part == EVERYONE or part.startswith("@"):
            found |= {mate: found.get(mate, False) for mate in addressing.group(part, sender, tx.roster())}
        else:
            found[named(tx, part)] = True
    return found


def human_key(tx: Tx) -> str:
    return tx.settings.human  # it holds a slash, as no name does, so no agent can have it


def human(tx: Tx) -> Mate:
    """This machine's person, who joins on first use."""
    mate = tx.find_mate(human_key(tx))
    if mate is None or mate.gone:
        mate = add(tx, human_key(tx), free_name(tx, _login()), human=True)
    return mate


def _login() -> str:
    import pwd

    try:
        login = os.environ.get("LOGNAME") or os.environ.get("USER") or pwd.getpwuid(os.getuid()).pw_name
    except KeyError:  # a container's user often has no entry
        login = ""
    login = "".join(letter for letter in login if letter.isalnum() or letter in "_-")
    return login if login and key_of(login) not in (HUMAN, GUARD) else "user"


def free_name(tx: Tx, name: str) -> str:
    names = (numbered(name, number) for number in range(1, limits.MEMBERS + 2))
    return next(name for name in names if called(tx, name) is None)


def add(tx: Tx, key: str, name: str, **fields: Any) -> Mate:
    """Put a member of this machine on the roster. A name that was someone else's starts afresh, at a higher epoch."""
    tx.flush()
    if tx.db.value("member_count") >= limits.MEMBERS:
        raise Refused("limit", f"A team may have {limits.MEMBERS:,} members. Make room with `team remove NAME`.")
    fresh = Mate(key=key, name=name, handle=key_of(name), status_at=tx.now, last_seen=tx.now, **fields)
    mate = tx.find_mate(key)
    if mate is None:
        mate = tx.db.insert(fresh)
    else:
        at_least = mate.epoch if mate.machine == HERE else max(mate.epoch, mate.last_epoch) + 1
        fresh.epoch = max(fresh.epoch, at_least)
        tx.db.update(mate, **fresh.__dict__ | {column: getattr(mate, column) for column in _OUTLAST_LEAVING})
    tx.db.run("add_holder", key, HERE)
    tx.log("reserve" if mate.reserved else "join", key)
    describe(tx, mate)
    return mate


def describe(tx: Tx, mate: Mate, **changes: Any) -> None:
    """Change who a member is or what it does. Teammates' models and other machines are told."""
    if changes and all(getattr(mate, column) == value for column, value in changes.items()):
        return
    tx.db.update(tx.settings, roster=tx.settings.roster + 1)
    if changes.get("gone") or changes.get("labels", mate.labels) != mate.labels:
        tx.unstaffed += mate.groups
    tx.change(mate, changed=tx.settings.roster, **changes)
    tx.flush()  # names are looked up in the table
    tx.durable = True
    tx.touch(mate.key)
    if mate.machine == HERE and tx.settings.machine:
        tx.announce(mate.card())  # now, so that it goes ahead of any mail in this name


def status_of(tx: Tx, mate: Mate) -> tuple[Status, float]:
    """A member's status and since when. What another machine last said holds only while it can be reached."""
    if mate.machine and not mate.gone and (since := unreachable_since(tx, mate.machine)) is not None:
        return "unreachable", since
    if mate.guest:
        there = tx.now - mate.last_seen < limits.GUEST_SECONDS
        return "unknown" if there else "offline", mate.last_seen or mate.status_at
    return mate.status, mate.status_at


def is_online(tx: Tx, mate: Mate) -> bool:
    if mate.machine == HERE and not mate.guest:
        return bool(mate.seat or mate.human or (mate.run and mate.status == "working"))
    return status_of(tx, mate)[0] not in ("offline", "unreachable")


def is_reserved(mate: Mate) -> bool:
    """Whether it was only attached by someone. Of another machine's member, only its epoch shows that."""
    return bool(mate.reserved or (mate.machine and mate.epoch < 0 and mate.folder is None))


def seen_now(tx: Tx, mate: Mate) -> None:
    if abs(tx.now - mate.last_seen) > limits.PRESENCE_SECONDS:
        tx.change(mate, last_seen=tx.now)


def unreachable_since(tx: Tx, id: str) -> float | None:
    """None for this machine, and for one that can be reached. One that has been removed never could be."""
    if id == HERE:
        return None
    machine = tx.db.get(Machine, id)
    if machine is None or not machine.reachable:
        return machine.changed_at if machine else 0
    return None if tx.settings.link else max(machine.changed_at, tx.settings.link_ticked_at)


def are_kin(tx: Tx, one: str, other: str) -> bool:
    """Whether two machines are the same, or are copies of the same."""
    return one == other or _family(tx, one) == _family(tx, other)


def _family(tx: Tx, id: str) -> str:
    if id == HERE:
        return tx.settings.family
    machine = tx.db.get(Machine, id)
    return machine.family if machine else id


def machine_name(tx: Tx, mate: Mate) -> str:
    machine = tx.db.get(Machine, mate.machine) if mate.machine else None
    return machine.name if machine else mate.machine or os.uname().nodename


def check_here(tx: Tx, mate: Mate) -> None:
    if mate.machine != HERE:
        raise Refused("not_here", f"{mate.name} is a member on {machine_name(tx, mate)}. Do this there.")
