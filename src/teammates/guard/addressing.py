"""These rules say whom an address means, and who is whose peer."""

from collections.abc import Iterable

from teammates.protocol.errors import Refused
from teammates.protocol.names import EVERYONE, key_of, split
from teammates.protocol.rows import MemberRow


def is_peer(member: MemberRow, other: MemberRow) -> bool:
    """Whether `member` accepts mail from `other`."""
    if member.removed and other.key in split(member.removed):
        return False
    by_default = member.everyone_is_peer and not other.guest
    return by_default or member.human or other.human or other.key in split(member.added)


def peers_of(member: MemberRow, roster: Iterable[MemberRow]) -> list[MemberRow]:
    """The agents that `member` talks to, its primary first."""
    peers = [other for other in roster if other is not member and not other.human and is_peer(member, other)]
    return sorted(peers, key=lambda other: other.key != member.primary_peer)


def group(address: str, sender: MemberRow, roster: list[MemberRow]) -> list[MemberRow]:
    """The sender's peers that a label, or the address of everyone, stands for."""
    peers = peers_of(sender, roster)
    members = [member for member in peers if address == EVERYONE or key_of(address) in member.groups]
    if not members:
        labels = sorted({label for member in peers for label in member.groups})
        known = f" Labels in use: {', '.join(labels)}." if labels else ""
        raise Refused("empty_group", f"Nobody else is in {address}, so nothing was sent.{known}", labels, "to")
    return members


def implied(sender: MemberRow, roster: list[MemberRow]) -> MemberRow:
    """The recipient of a message that names none."""
    peers = peers_of(sender, roster)
    if len(peers) == 1 or (peers and peers[0].key == sender.primary_peer):
        return peers[0]
    names = [peer.name for peer in peers]
    problem = f"you have {len(names)} peers ({', '.join(names)})" if names else "you have no peers yet"
    raise Refused("ambiguous_recipient", f"Say who this is for: {problem}.", names, "to")


def unknown(name: str, roster: list[MemberRow]) -> Refused:
    """The refusal for a name that is not on the roster, which suggests similar names."""
    from difflib import get_close_matches

    names = {member.handle: member.name for member in roster}
    near = [names[handle] for handle in get_close_matches(key_of(name)[:100], names)]
    choices = list(dict.fromkeys([*near, *names.values()]))[:50]
    hint = f" Did you mean {' or '.join(near)}?" if near else ""
    members = f"Members: {', '.join(choices)}." if choices else "Nobody has joined it yet."
    return Refused("unknown_name", f"There is no {name[:100]!r} in this team.{hint} {members}", choices, "to")


def outranks(epoch: int, machine: str, held_epoch: int, held_machine: str) -> bool:
    """Whether a machine takes a name from its holder. The higher epoch wins, and the machine's id breaks a tie."""
    return (epoch, machine) > (held_epoch, held_machine)
