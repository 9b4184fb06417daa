"""Looking at how things stand: messages with their receipts, inboxes, tasks and members."""

from typing import Any, NamedTuple

from teammates.engine import control, delivering, inbound, members, runs
from teammates.engine.settling import settle
from teammates.engine.tx import ALL, Tx
from teammates.guard import addressing, permissions, scheduling
from teammates.protocol.errors import Refused
from teammates.protocol.kinds import Kind, kind_of
from teammates.protocol.messages import Message, Receipt
from teammates.protocol.names import GUARD, HERE, key_of, split
from teammates.protocol.profiles import Profile, Standing
from teammates.protocol.rows import Mate, Offer
from teammates.protocol.states import ACTIVE, INBOX, OWED, POOLS, QUEUES, State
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
    if sender is not None and author != GUARD and not tx.find_mate(key_of(sender)):  # one who has left can be found
        author = members.named(tx, sender).key
    return Filter(author, None if kind is None else kind_of(kind), thread, state, actionable)


def view(tx: Tx, message: Message) -> Message:
    """A message as it stands now, with its receipts."""
    receipts = {}
    for name, state, position, *rest, key, lane, rank in tx.db.run("receipts", message.number):
        if lane in QUEUES or lane in POOLS:
            position = tx.position(key, rank, message.number)
        receipts[name] = Receipt(state, position if state == "queued" else None, *rest)
    return message._replace(team=tx.db.name, root=tx.db.root, receipts=receipts)


def views(tx: Tx, found: list[Message]) -> list[Message]:
    settle(tx)
    return [view(tx, message) for message in found]


def numbered(tx: Tx, numbers: list[int]) -> list[Message]:
    return views(tx, [it for number in numbers for it in messages.select(tx.db, "message_numbered", number)])


def show(tx: Tx, id: str) -> Message:
    message = tx.message(id)
    for offer in tx.offers(message):
        if offer.lane != "done" and (mate := tx.find_mate(offer.recipient)):
            runs.check_seat(tx, mate)
    return views(tx, [message])[0]


def thread(tx: Tx, id: str) -> list[Message]:
    message = tx.message(id)
    request = tx.find_message(message.task) or message
    return views(tx, [request, *messages.select(tx.db, "replies", request.id)])


def decisions(tx: Tx) -> list[Message]:
    return views(tx, messages.select(tx.db, "decisions"))


def dead_letters(tx: Tx) -> list[Offer]:
    return tx.db.select(Offer, "dead_letters")


def inbox(tx: Tx, me: Mate, only: Filter, everything: bool, limit: int) -> list[Offer]:
    """The newest of a member's mail that is unread or open; with `everything`, of all its mail."""
    places = [(lane, rank) for lane, rank in tx.db.run("shelf_ranks", me.key) if lane in INBOX]
    offers = [
        tx.db.load(Offer, row)
        for lane, rank in places + [("done", 0)] * everything
        for row in tx.db.run_with("inbox", {**only._asdict(), "me": me.key, "lane": lane, "rank": rank, "limit": limit})
    ]
    return sorted(offers, key=lambda offer: offer.message)[-limit if limit > 0 else 0 :] if limit else []


def may_read(tx: Tx, me: Mate, message: Message) -> bool:
    offer = tx.offer_to(message, me.key)
    is_card = offer is not None and inbound.lane_for(tx, message, me.key, offer.named) == "card"
    return permissions.may_read(me, message, offer, for_its_human=is_card)


def read(tx: Tx, me: Mate, id: str) -> Message:
    if not may_read(tx, me, tx.message(id)):
        raise Refused("not_yours", f"{id} is not among the mail of {me.name}.")
    delivering.confirm(tx, me, [id])
    return show(tx, id)


def count_newer(tx: Tx, reader: str, request: Message) -> int:
    """How much unread mail a member has from a request's asker, sent since that request."""
    return int(tx.db.value("newer_from", reader, request.author, request.number))


def note_inbox(tx: Tx, me: Mate, count: int, was_read: bool) -> None:
    tx.log("inbox", me.key, None, f"{'read' if was_read else 'listed'} {count}")


def tasks(tx: Tx, member: str | None, limit: int, ended: int, since: float) -> list[int]:
    """The numbers of the oldest `limit` open requests, and the last `ended` that have ended."""
    runs.check_seats(tx)
    found = (
        {offer.message for offer in tx.lanes(member, (*OWED, "next", "card"), limit, "lane_requests")}
        if member
        else set()
    )
    asked: dict[int, None] = {}
    while not 0 <= limit <= len(asked):  # a request to a group has many offers, so this may take several pages
        if not (page := tx.db.column("open_requests", member, max(asked, default=0), limit)):
            break
        asked |= dict.fromkeys(page)
    found = set(sorted(found | asked.keys())[: None if limit < 0 else limit])
    return sorted(found.union(tx.db.column("ended_requests", member, ended, since, ALL if since else _RECENT)))


def ending_of(tx: Tx, request: Message) -> tuple[Message, Offer | None] | None:
    """What ends a wait on a request: an ending not yet read, else an open clarify, else the last ending of all."""
    if request.origin == HERE:
        offers = tx.offers(request)
        ended = sorted((offer for offer in offers if offer.outcome and offer.reply), key=lambda it: it.ended_at or 0)
        endings, has_ended = [tx.message(it.reply or "") for it in ended], len(ended) == len(offers)
    else:
        endings = control.endings_heard(tx, request)
        has_ended = len(endings) >= len(request.to)
    replies = [(reply, tx.offer_to(reply, request.author)) for reply in endings]
    if unread := [(reply, offer) for reply, offer in replies if offer and offer.lane not in ("done", "held")]:
        return unread[0]
    if has_ended:
        return replies[-1]
    clarify = tx.db.first(Offer, "open_replies", request.task, request.id, "clarify", request.author)
    return (tx.message(clarify.id), clarify) if clarify else None


def profile(tx: Tx, mate: Mate) -> Profile:
    shelf = tx.shelf(mate.key)
    status, since = members.status_of(tx, mate)
    present = mate.seat or (mate.machine and status in ("idle", "working", "waiting", "blocked"))
    return Profile(
        name=mate.name,
        about=mate.about,
        labels=split(mate.labels),
        status=status,
        machine=members.machine_name(tx, mate),
        harness=mate.harness,
        folder=mate.folder,
        last_seen=tx.now if present else mate.last_seen,
        why="reserved; has not joined yet" if members.is_reserved(mate) else mate.why,
        status_at=since,
        human=bool(mate.human),
        guest=bool(mate.guest),
        wakes=bool(mate.wakes),
        local=mate.machine == HERE,
        gone=bool(mate.gone),
        queued=sum(shelf.get(lane, 0) for lane in (*QUEUES, "away")),
    )


def profiles(tx: Tx, mates: list[Mate]) -> list[Profile]:
    settle(tx)
    return [profile(tx, mate) for mate in mates]


def roster(tx: Tx) -> list[Profile]:
    runs.check_seats(tx)
    return profiles(tx, tx.roster())


def member_named(tx: Tx, name: str) -> Profile:
    mate = members.named(tx, name)
    runs.check_seat(tx, mate)
    return profiles(tx, [mate])[0]


def peers(tx: Tx, me: Mate) -> list[Profile]:
    return profiles(tx, addressing.peers_of(me, tx.roster()))


def budgets(tx: Tx) -> dict[str, Any]:
    spenders = [mate for mate in tx.roster() if mate.cost or mate.cost_cap is not None]
    costs = {mate.name: {"cost": mate.cost, "cap": mate.cost_cap} for mate in spenders}
    return {"wakes": scheduling.wake_budget(tx.settings), "members": costs}


def standing(tx: Tx, me: Mate) -> Standing:
    runs.check_seat(tx, me)
    mine = profiles(tx, [me])[0]
    shelf = tx.shelf(me.key)
    peers = addressing.peers_of(me, tx.roster())
    others = tx.lanes(me.key, ("next", "card"), query="lane_requests")
    actionable = sum(shelf.get(lane, 0) for lane in (*ACTIVE, *QUEUES)) + len(others)
    held = shelf.get("held", 0)
    return Standing(
        me=mine,
        peers=[peer.name for peer in peers],
        primary=peers[0].name if peers and peers[0].key == me.primary_peer else None,
        actionable=actionable,
        unread=sum(shelf.get(lane, 0) for lane in INBOX) - actionable - held,
        held=held,
        active=numbered(tx, [offer.message for offer in tx.lanes(me.key, ACTIVE)]),
        auto=me.auto,
        paused=bool(tx.settings.paused),
        sharing=bool(me.sharing),
        networked=bool(tx.settings.networked),
    )
