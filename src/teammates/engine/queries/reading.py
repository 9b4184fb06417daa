"""Reading mail as it stands now: messages with their receipts, inboxes, open requests, and what ends a wait."""

from typing import NamedTuple

from teammates.engine.mail import delivering, endings, inbound
from teammates.engine.members import roster, seats
from teammates.engine.settling import settle
from teammates.engine.transaction import ALL, Tx
from teammates.guard import permissions
from teammates.guard.permissions import Actor
from teammates.protocol.errors import Refused
from teammates.protocol.kinds import WORK, Kind, kind_of
from teammates.protocol.messages import Message, Receipt, is_id
from teammates.protocol.names import BLOCKED_THREAD, ELSEWHERE, GUARD, HERE, key_of
from teammates.protocol.rows import MemberRow, Offer
from teammates.protocol.states import INBOX, OWED, POOLS, QUEUES, State
from teammates.store import messages

_RECENT = 1_000  # of the team's ended requests, among which one member's last few are looked for


class Filter(NamedTuple):
    author: str | None = None
    kind: Kind | None = None
    thread: str | None = None
    state: State | None = None
    actionable: bool = False


def filter_of(
    tx: Tx, sender: str | None, kind: str | None, thread: str | None, state: State | None, actionable: bool
) -> Filter:
    author = sender and key_of(sender)
    if sender is not None and author != GUARD and not tx.find_member(key_of(sender)):  # A key finds even one who left.
        author = roster.require(tx, sender).key
    return Filter(author, None if kind is None else kind_of(kind), thread, state, actionable)


def view(tx: Tx, message: Message) -> Message:
    """A message as it stands now, with its receipts."""
    receipts = {}
    for row in tx.db.run("receipts", message.number):
        name, key, lane, rank, state, position, attempt, reason, seen_at, ended_at, reply = row
        if lane in QUEUES or lane in POOLS:
            position = tx.position(key, rank, message.number)
        if state != "queued":
            position = None
        receipts[name] = Receipt(state, position, attempt, reason, seen_at, ended_at, reply)
    change = None
    if tx.settings.has_code and message.kind in ("task", "answer"):
        from teammates.engine.code import changes

        change = changes.shown_with(tx, message)
    spent = None
    if (tx.settings.tokens or tx.settings.cost) and message.kind in WORK:
        from teammates.engine.members import spending

        spent = spending.on_request(tx, message.id)
    if tx.is_read_by_model:
        message = _for_models(message)
    return message.for_reader(tx.db.name, tx.db.root, receipts, change, spent)


def _for_models(message: Message) -> Message:
    """In these two kinds of mail, all after the first line tells a person what a blocked member asks for."""
    first, _, rest = message.body.partition("\n")
    is_of_a_blockage = message.author == GUARD and message.thread == BLOCKED_THREAD
    if rest and (is_of_a_blockage or permissions.asks_permission(message)):
        return message._replace(body=f"{first}\nOnly a person is shown what it asks for.")
    return message


def views(tx: Tx, found: list[Message]) -> list[Message]:
    settle(tx)
    return [view(tx, message) for message in found]


def numbered(tx: Tx, numbers: list[int]) -> list[Message]:
    return views(tx, [found for number in numbers for found in messages.select(tx.db, "message_numbered", number)])


def show(tx: Tx, id: str) -> Message:
    message = tx.message(id)
    for offer in tx.offers(message):
        if offer.lane != "done" and (member := tx.find_member(offer.recipient)):
            seats.check(tx, member)
    return views(tx, [message])[0]


def thread(tx: Tx, id: str) -> list[Message]:
    message = tx.message(id)
    request = tx.find_message(message.task) or message
    return views(tx, [request, *messages.select(tx.db, "replies", request.id)])


def decisions(tx: Tx) -> list[Message]:
    return views(tx, messages.select(tx.db, "decisions"))


def dead_letters(tx: Tx) -> list[Offer]:
    return tx.db.select(Offer, "dead_letters")


def inbox(tx: Tx, me: MemberRow, only: Filter, everything: bool, limit: int) -> list[Message]:
    """The newest of a member's mail that is unread or open, oldest first; with `everything`, of all its mail."""
    places = [(lane, rank) for lane, rank in tx.db.run("filled_ranks", me.key) if lane in INBOX]
    if everything:
        places.append(("done", 0))
    numbers = []
    for lane, rank in places:
        values = only._asdict() | {"me": me.key, "lane": lane, "rank": rank, "limit": limit}
        numbers += [number for (number,) in tx.db.run_with("inbox", values)]
    numbers.sort()
    return numbered(tx, numbers[-limit:] if limit > 0 else numbers)


def may_read(tx: Tx, me: MemberRow, message: Message) -> bool:
    offer = tx.offer_to(message, me.key)
    is_card = offer is not None and inbound.lane_for(tx, message, me.key, offer.named) == "card"
    if permissions.may_read(me, message, offer, for_its_human=is_card):
        return True
    from teammates.engine.mail import earlier

    return earlier.is_brought_to(tx, me.key, message)


def read(tx: Tx, me: MemberRow, id: str) -> Message:
    if not may_read(tx, me, tx.message(id)):
        raise Refused("not_yours", f"{id} is not among the mail of {me.name}.")
    delivering.mark_seen(tx, me, [id])
    return show(tx, id)


def count_newer(tx: Tx, reader: str, request: Message) -> int:
    """How much unread mail a member has from a request's asker, sent since that request."""
    return int(tx.db.value("newer_from", reader, request.author, request.number))


def note_inbox(tx: Tx, me: MemberRow, count: int, was_read: bool) -> None:
    tx.log("inbox", me.key, None, f"{'read' if was_read else 'listed'} {count}")


def tasks(tx: Tx, member: str | None, limit: int, ended: int, since: float) -> list[int]:
    """The numbers of the oldest `limit` open requests, and the last `ended` that have ended."""
    seats.check_all(tx)
    owed = tx.lanes(member, (*OWED, "next", "card"), limit, "lane_requests") if member else []
    still_open = sorted({offer.message for offer in owed} | _asked_by(tx, member, limit))
    if limit >= 0:
        still_open = still_open[:limit]
    last_ended = tx.db.column("ended_requests", member, ended, since, ALL if since else _RECENT)
    return sorted({*still_open, *last_ended})


def _asked_by(tx: Tx, member: str | None, limit: int) -> set[int]:
    """The oldest open requests from a member, or from anyone. One to a group has many offers, so this reads pages."""
    asked: set[int] = set()
    while limit < 0 or len(asked) < limit:
        page = tx.db.column("open_requests", member, max(asked, default=0), limit)
        if not page:
            break
        asked.update(page)
    return asked


def awaited_request(tx: Tx, actor: Actor, id: str) -> Message:
    """The request that a member wants to wait for, or a refusal."""
    request = tx.find_message(id)
    if request is None and is_id(id):
        if replies := _closing_replies_to(tx, actor.member, id):
            # It ended before its asker moved here, so only its reply came. Make a stand-in for the request from that.
            last = replies[-1]
            return last._replace(id=id, task=id, re=None, author=actor.key, to=(last.sender,), origin=ELSEWHERE)
        if tx.db.value("was_sent", actor.key, id):
            raise Refused("pruned", f"{id} has ended, and was pruned with its answer. To ask again, use a new --id.")
    request = request or tx.message(id)
    permissions.check_may_wait(actor, request)
    return request


def _closing_replies_to(tx: Tx, me: MemberRow, id: str) -> list[Message]:
    return [reply for reply in endings.closing_replies(tx, id, id) if tx.offer_to(reply, me.key)]


def ending_of(tx: Tx, request: Message) -> tuple[Message, Offer | None] | None:
    """What ends a wait on a request, with its offer to the asker: an unread ending, the last ending, or a clarify."""
    if request.origin == HERE:
        offers = tx.offers(request)
        ended = [offer for offer in offers if offer.outcome and offer.reply]
        ended.sort(key=lambda offer: offer.ended_at or 0)
        closing = [tx.message(offer.reply or "") for offer in ended]
        all_have_ended = len(ended) == len(offers)
    else:
        closing = endings.heard_of(tx, request)
        all_have_ended = len(closing) >= len(request.to)
    replies = [(reply, tx.offer_to(reply, request.author)) for reply in closing]
    for reply, offer in replies:
        if offer and offer.lane not in ("done", "held"):
            return reply, offer
    if all_have_ended:
        return replies[-1]
    clarify = tx.db.first(Offer, "open_replies", request.task, request.id, "clarify", request.author)
    return (tx.message(clarify.id), clarify) if clarify else None
