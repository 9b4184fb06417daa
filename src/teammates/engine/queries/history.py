"""Looking back: messages and events by time, and search."""

import json
from bisect import bisect_left
from itertools import pairwise
from typing import Any

from teammates.engine.queries import reading
from teammates.engine.queries.reading import Filter
from teammates.engine.transaction import Tx
from teammates.protocol import limits
from teammates.protocol.messages import Message
from teammates.protocol.names import split
from teammates.protocol.states import ENDINGS, OPEN
from teammates.protocol.views import LogEntry
from teammates.store import messages

_FOREVER = float("inf")
_FEW = 5_000  # messages in a state; of more, a search soon finds enough among the newest


def first_since(tx: Tx, table: str, since: float | None, until: float = _FOREVER) -> int:
    """The number of the first message or event from a time on.

    Rows are in order of time, except where the clock was set back. So no index is needed, and each stretch is bisected.
    """
    if since is None:
        return 0
    past_the_end: int = tx.db.value(f"last_{table}") + 1
    for start, end in pairwise([0, *tx.db.column("setbacks", table), past_the_end]):

        def time_of(number: int, end: int = end) -> float:
            at: float | None = tx.db.value(f"{table}_time", number, end)
            return _FOREVER if at is None else at

        first = start + bisect_left(range(start, end), since, key=time_of)
        if time_of(first) <= until and time_of(first) != _FOREVER:
            return first
    return past_the_end


def latest(tx: Tx, limit: int, since: float | None) -> list[int]:
    """The numbers of the newest messages, oldest first."""
    return tx.db.column("latest_messages", first_since(tx, "message", since), since or -_FOREVER, limit)[::-1]


def numbers_since(tx: Tx, since: float | None) -> range:
    return range(max(1, first_since(tx, "message", since)), tx.db.value("last_message") + 1)


def page(tx: Tx, start: int, since: float | None, limit: int) -> list[Message]:
    return reading.views(tx, messages.select(tx.db, "messages_from", start, since or -_FOREVER, limit))


def events(tx: Tx, after: int, since: float | None, limit: int) -> list[LogEntry]:
    start = max(after + 1, first_since(tx, "event", since))
    return [_event(tx, *row) for row in tx.db.run("events_from", start, since or -_FOREVER, limit)]


def _event(tx: Tx, number: int, at: float, name: str, key: str | None, id: str | None, *rest: Any) -> LogEntry:
    detail, sender, to, kind, thread = rest
    detail = json.loads(detail) if name == "usage" else detail
    return LogEntry(
        number, at, name, key and tx.name(key), id, detail, sender, split(to or ""), kind, thread, tx.db.root
    )


def is_indexed(tx: Tx) -> bool:
    return bool(tx.settings.indexed >= tx.db.value("last_message"))


def search(tx: Tx, words: str, only: Filter, reader: str | None, limit: int) -> list[Message]:
    query = messages.match_query(words, reader, only.author, only.kind, only.thread)
    among = _candidates(tx, only)
    if not query or among == []:
        return []
    values = only._asdict() | {
        "query": query,
        "reader": reader,
        "among": among and json.dumps(among),
        "first": min(among) if among else 0,
        "last": max(among) if among else tx.db.value("last_message"),
        "matches": max(limit, limits.SEARCH_MATCHES),
        "limit": limit,
    }
    found = reading.numbered(tx, [number for (number,) in tx.db.run_with("search", values)])
    return [message for message in found if reader is None or reading.may_read(tx, tx.member(reader), message)]


def _candidates(tx: Tx, only: Filter) -> list[int] | None:
    """The messages that a filter on the state leaves, if they are few. This spares reading every match."""
    if only.actionable:
        found = tx.db.column("actionable_messages", _FEW)
    elif only.state and only.state not in ("answered", "seen"):
        lanes = [lane for lane in OPEN if only.state == "queued" or lane in ("posted", "held", "braked", "handed")]
        found = tx.db.column("messages_in_state", only.state, json.dumps([] if only.state in ENDINGS else lanes), _FEW)
    else:
        return None
    return found if len(found) < _FEW else None
