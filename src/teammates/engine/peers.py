"""A member's own settings: its peers, its labels, and how it takes its mail."""

from collections.abc import Sequence

from teammates.engine import control, members
from teammates.engine.tx import Tx
from teammates.protocol.errors import Refused
from teammates.protocol.names import checked, key_of, labels_of, split
from teammates.protocol.rows import Mate


def configure(tx: Tx, me: Mate, /, event: str | None, **changes: object) -> None:
    """Change a setting that only this machine knows."""
    tx.change(me, **changes)
    if event:
        tx.log(event, me.key, None, ", ".join(str(value) for value in changes.values()))
    tx.touch(me.key)
    tx.rung.add(me.key)
    tx.durable = True


def label(tx: Tx, me: Mate, add: Sequence[str], remove: Sequence[str]) -> list[str]:
    dropped = split(key_of(labels_of(remove)))
    labels = labels_of([*(it for it in split(me.labels) if key_of(it) not in dropped), labels_of(add)])
    if labels != me.labels:
        tx.db.check_exists()
    members.describe(tx, me, labels=labels)
    return split(labels)


def watch(tx: Tx, me: Mate, add: str | None, remove: str | None) -> list[str]:
    keys = dict.fromkeys(split(me.watching) + ([members.named(tx, add).key] if add else []))
    keys.pop(members.named(tx, remove).key if remove else "", None)
    if add or remove:
        configure(tx, me, None, watching=",".join(keys))
    return [tx.name(key) for key in keys]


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
    control.let_through(tx, [offer for offer in tx.lanes(me.key, ("held",)) if offer.sender == peer.key])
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
