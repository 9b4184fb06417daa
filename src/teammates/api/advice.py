"""What a sender is told beyond the receipts."""

from teammates.engine.mail import replying
from teammates.engine.members import roster
from teammates.engine.queries import profiles, reading
from teammates.engine.transaction import Tx
from teammates.guard import scheduling
from teammates.protocol.kinds import CLOSING
from teammates.protocol.messages import Message
from teammates.text import remarks


def on_sending(tx: Tx, message: Message, is_repeat: bool = False) -> tuple[str, ...]:
    if is_repeat:
        return (remarks.REPEAT,)
    members = [member for name in message.to if (member := roster.called(tx, name))]
    keys = {member.key for member in members}
    request = tx.find_message(message.re)
    wakes = scheduling.wakes(message, from_asker=request is not None and request.author == message.author)
    found = remarks.on_recipients(message, [profiles.of(tx, member) for member in members], wakes)
    if tx.settings.paused:
        found.append(remarks.PAUSED)
    if message.to[0].startswith("@"):
        found += remarks.on_label(message.to[0], {label for member in tx.roster() for label in member.groups})
    if (name := remarks.addressee(message)) and (other := roster.called(tx, name)):
        found += remarks.misaddressed(message, other.name)
    if message.kind == "note":
        found += remarks.still_open(
            [it.id for it in replying.pending(tx, tx.member(message.author), 5) if it.sender in keys]
        )
    if request and message.kind in CLOSING:
        found += remarks.newer(message, reading.count_newer(tx, message.author, request))
    return tuple(found)
