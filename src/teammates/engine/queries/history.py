"""Looking back: messages and events by time, and search."""

from bisect import bisect_left
from functools import partial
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
_FEW = 5_000  # If more messages than this are in a state, a search soon finds enough of them among the newest.


def first_since(tx: Tx, table: str, since: float | None, until: float = _FOREVER) -> int:
    """The number of the first row from a time on, in the table `message` or `event`.

    Rows are in order of time, except where the clock was set back. So no index is needed, and each stretch is bisected.
    """
    if since is None:
        return 0
    past_the_end: int = tx.db.value(f"last_{table}") + 1
    for start, end in pairwise([0, *tx.db.column("setbacks", table), past_the_end]):
        time_of = partial(_time_of, tx, table, end)
        first = start + bisect_left(range(start, end), since, key=time_of)
        if time_of(first) <= until and time_of(first) != _FOREVER:
            return first
    return past_the_end


def _time_of(tx: Tx, table: str, end: int, number: int) -> float:
    """The time of the row with this number, or of the next one before `end` if that was pruned."""
    at: float | None = tx.db.value(f"{table}_time", number, end)
    return _FOREVER if at is None else at


def latest(tx: Tx, limit: int, since: float | None) -> list[int]:
    """The numbers of the newest messages, oldest first."""
    return tx.db.column("latest_messages", first_since(tx, "message", since), since or -_FOREVER, limit)[::-1]


def numbers_since(tx: Tx, since: float | None) -> range:
    return range(max(1, first_since(tx, "message", since)), tx.db.value("last_message") + 1)


def page(tx: Tx, start: int, since: float | None, limit: int) -> list[Message]:
    return reading.views(tx, messages.select(tx.db, "messages_from", start, since or -_FOREVER, limit))


def events(tx: Tx, after: int, since: float | None, limit: int) -> list[LogEntry]:
    start = max(after + 1, first_since(tx, "event", since))
    return [_event(tx, row) for row in tx.db.run("events_from", start, since or -_FOREVER, limit)]


def _event(tx: Tx, row: tuple[Any, ...]) -> LogEntry:
    number, at, event, key, id, detail, sender, to, kind, thread = row
    if event == "usage":
        import json

        detail = json.loads(detail)
    member = key and tx.name(key)
    return LogEntry(number, at, event, member, id, detail, sender, split(to or ""), kind, thread, tx.db.root)


def is_indexed(tx: Tx) -> bool:
    return bool(tx.settings.indexed >= tx.db.value("last_message"))


def search(tx: Tx, words: str, only: Filter, reader: str | None, limit: int) -> list[Message]:
    import json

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
    import json

    if only.actionable:
        found = tx.db.column("actionable_messages", _FEW)
    elif only.state and only.state not in ("answered", "seen"):
        lanes = [lane for lane in OPEN if only.state == "queued" or lane in ("posted", "held", "braked", "handed")]
        if only.state in ENDINGS:
            lanes = []
        found = tx.db.column("messages_in_state", only.state, json.dumps(lanes), _FEW)
    else:
        return None
    return found if len(found) < _FEW else None
