"""The hints that a sender is given beside its receipts, such as that a recipient is offline."""

from teammates.engine.mail import delivering
from teammates.engine.members import roster
from teammates.engine.queries import profiles, reading
from teammates.engine.settling import settle
from teammates.engine.transaction import Tx
from teammates.guard import scheduling
from teammates.protocol.drafts import Draft
from teammates.protocol.kinds import CLOSING, VERDICTS
from teammates.protocol.messages import Message
from teammates.protocol.names import GUARD
from teammates.text import hints


def as_sent(tx: Tx, draft: Draft, message: Message, with_hints: bool) -> Message:
    """A message as its sender gets it back."""
    settle(tx)
    sent = reading.view(tx, tx.message(message.id))
    if not with_hints:
        return sent
    return sent._replace(hints=draft.hints + on_sending(tx, sent, is_repeat=sent.id != draft.id))


def on_sending(tx: Tx, message: Message, is_repeat: bool = False) -> tuple[str, ...]:
    if is_repeat:
        return (hints.REPEAT,)
    members = [member for name in message.to if (member := roster.find(tx, name))]
    request = tx.find_message(message.re)
    wakes = scheduling.wakes(message, from_asker=request is not None and request.author == message.author)
    found = hints.on_recipients(message, [profiles.of(tx, member).for_models() for member in members], wakes)
    if message.change and request:
        offer = tx.offer_to(request, message.author)
        found.insert(0, hints.on_proposal(message.change, is_open=bool(offer and not offer.ended)))
        found[1:1] = hints.on_left_out(message.change)
    elif message.late and request and request.kind == "task" and tx.member(message.author).worktree:
        found.insert(0, hints.NOTHING_LANDS)
    elif request and request.author == GUARD and message.kind in VERDICTS and not message.late:
        found.insert(0, hints.ON_VERDICT[message.kind])
    if tx.settings.paused:
        found.append(hints.PAUSED)
    elif tx.settings.capped:
        found.append(hints.CAPPED)
    if message.to[0].startswith("@"):
        found += hints.on_label(message.to[0], {label for member in tx.roster() for label in member.groups})
    addressee = hints.addressee(message)
    if addressee and (meant := roster.find(tx, addressee)):
        found += hints.misaddressed(message, meant.name)
    if message.kind == "note":
        recipients = {member.key for member in members}
        unanswered = delivering.pending(tx, tx.member(message.author), 5)
        found += hints.still_open([offer.id for offer in unanswered if offer.sender in recipients])
    if request and message.kind in CLOSING and not tx.member(message.author).worktree:  # its next task comes by itself
        found += hints.newer(message, reading.count_newer(tx, message.author, request))
    return tuple(found)
