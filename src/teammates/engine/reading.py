"""Looking at the store: messages with their receipts, inboxes, tasks, search and the log."""

import json
from bisect import bisect_left
from typing import Any, NamedTuple

from teammates.engine import inbound, joining, members, outbound, runs
from teammates.engine.settling import settle
from teammates.engine.tx import ALL, Tx
from teammates.guard import addressing
from teammates.protocol import limits
from teammates.protocol.errors import Refused
from teammates.protocol.kinds import REQUESTS, Kind
from teammates.protocol.messages import Message, Receipt
from teammates.protocol.names import HERE, split
from teammates.protocol.profiles import Event, Profile, Standing
from teammates.protocol.rows import Mate, Offer
from teammates.protocol.states import ACTIVE, INBOX, OWED, PENDING, POOLS, QUEUES, RIDING, State
from teammates.store import messages

_RECENT = 1_000  # of the team's ended requests, among which one member's last few are looked for


class Filter(NamedTuple):
    author: str | None = None
    kind: Kind | None = None
    thread: str | None = None
    state: State | None = None
    actionable: bool = False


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
    if message.author == me.key or message.kind == "decision":
        return True
    offer = tx.offer_to(message, me.key)
    if offer is None or inbound.lane_for(tx, message, me.key, offer.named) == "card":
        return False
    return offer.seen_at is not None or offer.lane in (*PENDING, *RIDING, "handed", "early")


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


def first_since(tx: Tx, table: str, since: float | None) -> int:
    """The number of the first message or event at or after a time. Rows are in order of time, so no index is needed."""
    if since is None:
        return 0
    numbers = range(tx.db.value(f"last_{table}") + 1)
    return bisect_left(numbers, since, key=lambda number: float(tx.db.value(f"{table}_time", number) or 0))


def search(tx: Tx, words: str, only: Filter, reader: str | None, limit: int) -> list[Message]:
    outbound.index(tx)
    query = messages.match_query(words, reader, only.author, only.kind, only.thread)
    values = {
        **only._asdict(),
        "query": query,
        "reader": reader,
        "matches": max(limit, limits.SEARCH_MATCHES),
        "limit": limit,
    }
    found = numbered(tx, [number for (number,) in tx.db.run_with("search", values)]) if query else []
    return [message for message in found if reader is None or may_read(tx, tx.mate(reader), message)]


def ending_of(tx: Tx, request: Message) -> tuple[Message, Offer | None] | None:
    """What ends a wait on a request: an ending not yet read, else an open clarify, else the last ending of all."""
    if request.kind not in REQUESTS or request.origin != HERE:
        raise Refused("not_a_request", f"{request.id} is not a request sent from here, so no answer to it will come.")
    offers = tx.offers(request)
    ended = sorted((offer for offer in offers if offer.outcome and offer.reply), key=lambda it: it.ended_at or 0)
    replies = [(reply, tx.offer_to(reply, request.author)) for reply in (tx.message(it.reply or "") for it in ended)]
    if unread := [(reply, offer) for reply, offer in replies if offer and offer.lane not in ("done", "held")]:
        return unread[0]
    if len(ended) == len(offers):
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
        machine=joining.machine_name(tx, mate),
        harness=mate.harness,
        folder=mate.folder,
        last_seen=tx.now if present else mate.last_seen,
        why="reserved; has not joined yet" if mate.epoch < 0 else mate.why,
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


def events(tx: Tx, start: int, limit: int) -> list[Event]:
    return [_event(tx, *row) for row in tx.db.run("events_from", start, limit)]


def _event(tx: Tx, number: int, at: float, name: str, key: str | None, id: str | None, *rest: Any) -> Event:
    detail, sender, to, kind, thread = rest
    detail = json.loads(detail) if name == "usage" else detail
    return Event(number, at, name, key and tx.name(key), id, detail, sender, split(to or ""), kind, thread, tx.db.root)
