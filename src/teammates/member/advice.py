"""What a sender is told beyond the receipts."""

from teammates.engine import members, reading, replying
from teammates.engine.tx import Tx
from teammates.guard import scheduling
from teammates.protocol.kinds import CLOSING
from teammates.protocol.messages import Message
from teammates.text import remarks


def on_sending(tx: Tx, message: Message, is_repeat: bool = False) -> tuple[str, ...]:
    if is_repeat:
        return (remarks.REPEAT,)
    mates = [mate for name in message.to if (mate := members.called(tx, name))]
    keys = {mate.key for mate in mates}
    request = tx.find_message(message.re)
    wakes = scheduling.wakes(message, from_asker=request is not None and request.author == message.author)
    found = remarks.on_recipients(message, [reading.profile(tx, mate) for mate in mates], wakes)
    if tx.settings.paused:
        found.append(remarks.PAUSED)
    if message.to[0].startswith("@"):
        found += remarks.on_label(message.to[0], {label for mate in tx.roster() for label in mate.groups})
    if (name := remarks.addressee(message)) and (other := members.called(tx, name)):
        found += remarks.misaddressed(message, other.name)
    if message.kind == "note":
        found += remarks.still_open(
            [it.id for it in replying.pending(tx, tx.mate(message.author), 5) if it.sender in keys]
        )
    if request and message.kind in CLOSING:
        found += remarks.newer(message, reading.count_newer(tx, message.author, request))
    return tuple(found)
