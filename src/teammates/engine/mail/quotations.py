"""The guard quotes mail to a member who has moved, and the original may come too. This sees that only one is read."""

from teammates.engine.mail import endings, notices
from teammates.engine.transaction import Tx
from teammates.protocol.kinds import CLOSING
from teammates.protocol.messages import Message
from teammates.protocol.names import GUARD, HERE
from teammates.protocol.records import Target
from teammates.protocol.rows import MemberRow, Offer
from teammates.protocol.states import TOLD_ALREADY
from teammates.store import messages


def is_old_news(tx: Tx, member: MemberRow, message: Message, target: Target) -> bool:
    """Whether a member has had all that a message says, from another machine."""
    if message.author == GUARD and message.re and _has_been_told(tx, member, message):
        return True
    handed = [offer for offer in _quotations_of(tx, member, message, target) if offer.progress != "queued"]
    return bool(handed) and not message.attachments and tx.message(handed[0].id).body.endswith(message.body)


def drop_unread(tx: Tx, member: MemberRow, original: Message, target: Target) -> None:
    """The original has come, so a quotation that still waits is not needed."""
    for quotation in _quotations_of(tx, member, original, target):
        if quotation.progress == "queued":
            endings.give_up(tx, quotation, "superseded", TOLD_ALREADY)


def _has_been_told(tx: Tx, member: MemberRow, notice: Message) -> bool:
    """An asker who has moved may hear of one ending twice: from the machine that it left, and from the worker's."""
    alike = notice.task, notice.re, notice.offer, notice.origin, notice.body
    found = tx.db.value("told_before", *alike, member.key, notices.is_quotation(notice))
    return bool(found) or _has_what_is_quoted(tx, member, notice)


def _has_what_is_quoted(tx: Tx, member: MemberRow, notice: Message) -> bool:
    """Whether a notice passes on a reply or a note that has come here by itself."""
    if notice.origin == HERE or notice.re is None:
        return False
    candidates = [tx.find_message(notice.re), *endings.closing_replies(tx, notice.task, notice.re)]
    return bool(_offers_had(tx, member, [it for it in candidates if it and notices.quotes(notice, it)]))


def _quotations_of(tx: Tx, member: MemberRow, message: Message, target: Target) -> list[Offer]:
    """The offers by which the guard has passed a reply or a note on to a member who has moved."""
    if message.kind == "note" and target.offer > 1:
        found = messages.select(tx.db, "replies_to_note", message.task, message.id)
    elif message.re and message.kind in (*CLOSING, "notice") and _may_be_moved_asker(tx, member, message.re, target):
        found = endings.closing_replies(tx, message.task, message.re)
    else:
        return []
    return _offers_had(tx, member, [it for it in found if notices.quotes(it, message)])


def _may_be_moved_asker(tx: Tx, member: MemberRow, id: str, target: Target) -> bool:
    request = tx.find_message(id)
    if request is None:  # A request that has ended does not follow its asker.
        return True
    has_never_moved = request.origin == HERE and target.offer == 1 and member.last_epoch < 0
    return request.author == member.key and not has_never_moved


def _offers_had(tx: Tx, member: MemberRow, found: list[Message]) -> list[Offer]:
    """The offers by which a member has read these messages anywhere, or will have them on this machine."""
    offers = [offer for message in found if (offer := tx.offer_to(message, member.key))]
    return [it for it in offers if it.progress == "seen" or (it.machine == HERE and it.progress != "superseded")]
