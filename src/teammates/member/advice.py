"""What a sender is told beyond the receipts."""

from teammates.engine import members, reading, sending
from teammates.engine.tx import Tx
from teammates.guard import scheduling
from teammates.member.team import Team
from teammates.protocol.errors import TeamError
from teammates.protocol.kinds import CLOSING
from teammates.protocol.messages import Message
from teammates.text import remarks


def after_sending(team: Team, message: Message) -> list[str]:
    try:
        with team.engine.patient(1) as tx:
            return _remarks(tx, message)
    except TeamError:
        return []  # the message is on disk, and a failure now must not say otherwise


def _remarks(tx: Tx, message: Message) -> list[str]:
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
            [it.id for it in sending.pending(tx, tx.mate(message.author), 5) if it.sender in keys]
        )
    if request and message.kind in CLOSING:
        found += remarks.newer(message, tx.db.value("newer_from", message.author, request.author, request.number))
    return found
