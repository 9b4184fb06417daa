"""The hints that a sender is given beside its receipts, such as that a recipient is offline."""

from typing import TYPE_CHECKING

from teammates.engine.mail import delivering
from teammates.engine.members import roster
from teammates.engine.queries import profiles, reading
from teammates.engine.settling import settle
from teammates.engine.transaction import Tx
from teammates.guard import scheduling
from teammates.protocol.drafts import Draft
from teammates.protocol.kinds import CLOSING, ON_FILES, VERDICTS, WORK
from teammates.protocol.messages import Message
from teammates.protocol.names import GUARD
from teammates.protocol.rows import MemberRow, Offer
from teammates.protocol.states import POOLS, QUEUES, RIDING
from teammates.text import hints

if TYPE_CHECKING:
    from teammates.text.results import Fate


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
    found = hints.on_recipients(message, [profiles.of(tx, member).for_models() for member in members])
    if message.kind in WORK:
        found += hints.not_woken_by_requests(message, [member.name for member in members if member.auto != "on"])
    is_from_model = tx.member(message.author).hosted and not message.by_human
    if not (wakes or is_from_model):
        found.append(hints.nobody_woken(message))
    if message.change and request:
        offer = tx.offer_to(request, message.author)
        found.insert(0, hints.on_proposal(message.change, is_open=bool(offer and not offer.ended)))
        found[1:1] = hints.on_left_out(message.change)
    elif message.late and request and request.kind == "task" and tx.member(message.author).worktree:
        found.insert(0, hints.NOTHING_LANDS)
    elif request and request.author == GUARD and message.kind in VERDICTS and not message.late:
        found.insert(0, hints.ON_VERDICT[message.kind])
    elif is_from_model:
        found.insert(0, _outcome(tx, message))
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
    if request and message.kind in CLOSING:
        found += _on_newer_mail(tx, message, request, is_from_model)
    return tuple(found)


def _on_newer_mail(tx: Tx, reply: Message, request: Message, is_from_model: bool) -> list[str]:
    """A model's next request comes by itself. But a note may correct the one just closed, and would not wake it."""
    if is_from_model:
        from teammates.engine.mail import riding

        notes = riding.crossing_notes(tx, reply.author, request)
        return [hints.WarningHint(hint) for hint in hints.newer(reply, len(notes))]
    if tx.member(reply.author).worktree:  # its next task comes by itself too
        return []
    return hints.newer(reply, reading.count_newer(tx, reply.author, request))


def _outcome(tx: Tx, message: Message) -> str:
    from teammates.text import results

    fates = {tx.name(offer.recipient): fate for offer in tx.offers(message) if (fate := _fate(tx, offer))}
    has_released = any(event == "release" for _, event, *_ in tx.log_entries)
    return results.outcome(message, fates, has_released)


def _fate(tx: Tx, offer: Offer) -> "Fate | None":
    """None if something keeps the recipient from it, which another hint explains."""
    if offer.lane in POOLS:
        return "pooled"
    if offer.lane == "after":
        return "deferred"
    if offer.outcome == "rejected":
        return "rejected"
    if offer.lane in ("away", "posted"):
        return "away"
    if offer.lane in (*RIDING, "early"):
        return "rides"
    member = tx.find_member(offer.recipient)
    if member is None or offer.lane not in ("next", "card", *QUEUES):
        return None
    if offer.lane == "card" or member.human:
        return "shown"
    if offer.lane in QUEUES and member.auto != "on":
        return None
    if member.status not in ("idle", "waiting", "working"):
        return None
    if offer.lane != "next" and not _is_first_in_line(tx, member, offer):
        return "in line"
    return "next" if member.status == "working" else "woken"


def _is_first_in_line(tx: Tx, member: MemberRow, offer: Offer) -> bool:
    """A task or a review is not handed over until the worktree has been switched for it, which takes only a moment."""
    if member.worktree and not member.run and offer.kind in ON_FILES:
        from teammates.engine.code import folders

        return folders.next_after_switch(tx, member) is offer
    return delivering.next_for(tx, member) is offer
