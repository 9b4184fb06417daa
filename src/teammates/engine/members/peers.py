"""A member's own settings: its peers, its labels, and how it takes its mail."""

from collections.abc import Sequence

from teammates.engine.mail import holding
from teammates.engine.members import roster
from teammates.engine.transaction import Tx
from teammates.protocol.errors import Refused
from teammates.protocol.names import checked, key_of, labels_of, split
from teammates.protocol.rows import FREE_NAME, KNOWS_NO_PEERS, MemberRow


def configure(tx: Tx, me: MemberRow, /, event: str | None, **changes: object) -> None:
    """Change a setting that only this machine knows."""
    tx.change(me, **changes)
    if event:
        tx.log(event, me.key, None, ", ".join(str(value) for value in changes.values()))
    tx.recheck(me.key)
    tx.to_ring.add(me.key)
    tx.durable = True


def label(tx: Tx, me: MemberRow, add: Sequence[str], remove: Sequence[str]) -> list[str]:
    dropped = split(key_of(labels_of(remove)))
    labels = labels_of([*(it for it in split(me.labels) if key_of(it) not in dropped), labels_of(add)])
    if labels != me.labels:
        tx.db.check_exists()
    roster.describe(tx, me, labels=labels)
    return split(labels)


def watch(tx: Tx, me: MemberRow, add: str | None, remove: str | None) -> list[str]:
    keys = dict.fromkeys(split(me.watching) + ([roster.named(tx, add).key] if add else []))
    keys.pop(roster.named(tx, remove).key if remove else "", None)
    if add or remove:
        configure(tx, me, None, watching=",".join(keys))
    return [tx.name(key) for key in keys]


def add_peer(tx: Tx, me: MemberRow, name: str, primary: bool = False, reserve: bool = False) -> MemberRow:
    peer = roster.called(tx, name) if reserve else roster.named(tx, name)
    if peer is None:
        peer = roster.add(tx, key_of(checked(name)), checked(name), reserved=True, epoch=FREE_NAME)
    if peer is me:
        raise Refused("bad_peer", f"{me.name} cannot be its own peer.")
    added = ",".join(dict.fromkeys([*split(me.added), peer.key]))
    tx.change(
        me, added=added, removed=_without(me.removed, peer), primary_peer=peer.key if primary else me.primary_peer
    )
    tx.log("attach", me.key, None, peer.name)
    holding.let_through(tx, [offer for offer in tx.lanes(me.key, ("held",)) if offer.sender == peer.key])
    configure(tx, me, None, roster_told=min(me.roster_told, KNOWS_NO_PEERS))
    return peer


def remove_peer(tx: Tx, me: MemberRow, name: str | None) -> None:
    """Remove one peer, or with no name all of them."""
    if name is None:
        tx.change(me, everyone_is_peer=False, added="", primary_peer=None)
    else:
        peer = roster.named(tx, name)
        removed = ",".join(dict.fromkeys([*split(me.removed), peer.key]))
        primary = None if me.primary_peer == peer.key else me.primary_peer
        tx.change(me, added=_without(me.added, peer), removed=removed, primary_peer=primary)
    tx.log("detach", me.key, None, name or "everyone")
    configure(tx, me, None, roster_told=min(me.roster_told, KNOWS_NO_PEERS))


def _without(keys: str, member: MemberRow) -> str:
    return ",".join(key for key in split(keys) if key != member.key)
