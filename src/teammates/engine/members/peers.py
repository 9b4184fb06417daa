"""A member's own settings: its peers, its labels, and how it takes its mail."""

from collections.abc import Sequence

from teammates.engine.mail import holding
from teammates.engine.members import joining, roster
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
    kept = [label for label in split(me.labels) if key_of(label) not in dropped]
    labels = labels_of([*kept, labels_of(add)])
    if labels != me.labels:
        tx.db.check_exists()
    roster.describe(tx, me, labels=labels)
    return split(labels)


def watch(tx: Tx, me: MemberRow, add: str | None, remove: str | None) -> list[str]:
    watching = me.watching
    if add:
        watching = _with(watching, roster.require(tx, add))
    if remove:
        watching = _without(watching, roster.require(tx, remove))
    if add or remove:
        configure(tx, me, None, watching=watching)
    return [tx.name(key) for key in split(watching)]


def add_peer(tx: Tx, me: MemberRow, name: str, primary: bool = False, reserve: bool = False) -> MemberRow:
    peer = roster.find(tx, name) if reserve else roster.require(tx, name)
    if peer is None:
        peer = joining.add(tx, checked(name), reserved=True, epoch=FREE_NAME)
    if peer is me:
        raise Refused("bad_peer", f"{me.name} cannot be its own peer.")
    primary_peer = peer.key if primary else me.primary_peer
    tx.change(me, added=_with(me.added, peer), removed=_without(me.removed, peer), primary_peer=primary_peer)
    tx.log("attach", me.key, None, peer.name)
    holding.let_through(tx, [offer for offer in tx.lanes(me.key, ("held",)) if offer.sender == peer.key])
    configure(tx, me, None, roster_told=min(me.roster_told, KNOWS_NO_PEERS))
    return peer


def remove_peer(tx: Tx, me: MemberRow, name: str | None) -> None:
    """Remove one peer, or with no name all of them."""
    if name is None:
        tx.change(me, everyone_is_peer=False, added="", primary_peer=None)
    else:
        peer = roster.require(tx, name)
        primary = None if me.primary_peer == peer.key else me.primary_peer
        tx.change(me, added=_without(me.added, peer), removed=_with(me.removed, peer), primary_peer=primary)
    tx.log("detach", me.key, None, name or "everyone")
    configure(tx, me, None, roster_told=min(me.roster_told, KNOWS_NO_PEERS))


def _with(keys: str, member: MemberRow) -> str:
    return ",".join(dict.fromkeys([*split(keys), member.key]))


def _without(keys: str, member: MemberRow) -> str:
    return ",".join(key for key in split(keys) if key != member.key)
