"""Whom an address means, and who is whose peer."""

from collections.abc import Iterable

from teammates.protocol.errors import Refused
from teammates.protocol.names import EVERYONE, key_of, split
from teammates.protocol.rows import Mate


def is_peer(mate: Mate, other: Mate) -> bool:
    if other.key in split(mate.removed):
        return False
    return (mate.open_door and not other.guest) or mate.human or other.human or other.key in split(mate.added)


def peers_of(mate: Mate, roster: Iterable[Mate]) -> list[Mate]:
    """The agents that `mate` talks to, its primary first."""
    peers = [other for other in roster if other is not mate and not other.human and is_peer(mate, other)]
    return sorted(peers, key=lambda other: other.key != mate.primary_peer)


def group(address: str, sender: Mate, roster: list[Mate]) -> list[Mate]:
    peers = peers_of(sender, roster)
    members = [mate for mate in peers if address == EVERYONE or key_of(address) in mate.groups]
    if not members:
        labels = sorted({label for mate in peers for label in mate.groups})
        known = f" Labels in use: {', '.join(labels)}." if labels else ""
        raise Refused("empty_group", f"Nobody else is in {address}, so nothing was sent.{known}", labels, "to")
    return members


def implied(sender: Mate, roster: list[Mate]) -> Mate:
    """The recipient of a message that names none."""
    peers = peers_of(sender, roster)
    if len(peers) == 1 or (peers and peers[0].key == sender.primary_peer):
        return peers[0]
    names = [peer.name for peer in peers]
    problem = f"you have {len(names)} peers ({', '.join(names)})" if names else "you have no peers yet"
    raise Refused("ambiguous_recipient", f"Say who this is for: {problem}.", names, "to")


def unknown(name: str, roster: list[Mate]) -> Refused:
    from difflib import get_close_matches

    names = {mate.handle: mate.name for mate in roster}
    near = [names[handle] for handle in get_close_matches(key_of(name)[:100], names)]
    choices = list(dict.fromkeys([*near, *names.values()]))[:50]
    hint = f" Did you mean {' or '.join(near)}?" if near else ""
    members = f"Members: {', '.join(choices)}." if choices else "Nobody has joined it yet."
    return Refused("unknown_name", f"There is no {name[:100]!r} in this team.{hint} {members}", choices, "to")


def outranks(epoch: int, machine: str, held_epoch: int, held_machine: str) -> bool:
    """A name belongs to the highest (epoch, machine id)."""
    return (epoch, machine) > (held_epoch, held_machine)
