"""Deleting old history. Whatever is open, unread or dead stays, with its whole task; so do the current decisions."""

from collections.abc import Iterator
from typing import NamedTuple

from teammates.engine import outbound, reading
from teammates.engine.engine import Engine
from teammates.store import files

_BATCH = 500  # messages in one transaction, so that the team can go on meanwhile


class Pruned(NamedTuple):
    messages: int  # so far
    events: int
    done: float  # from 0 to 1


def prune(engine: Engine, before: float, really: bool) -> Iterator[Pruned]:
    """Delete what is older than a time, or only count it, reporting as it goes."""
    with engine as tx:
        outbound.index(tx)
        # The newest row of each table stays, so that its numbers go on rising.
        old_until = reading.first_since(tx, "message", before)
        last = min(old_until, tx.db.value("last_message"))
        last_event = min(reading.first_since(tx, "event", before), tx.db.value("last_event"))
        first, first_event = tx.db.value("first_message"), tx.db.value("first_event")
    steps = max(1, (last - first + _BATCH - 1) // _BATCH, (last_event - first_event) // (10 * _BATCH))
    messages = events = 0
    for step in range(steps):
        start, end = _share(first, last, step, steps)
        with engine as tx:
            sending = set(tx.db.column("outbox_files"))
            found = tx.db.run_with("prunable", {"start": start, "end": end, "last": old_until, "before": before})
            found = [(number, id, has_files) for number, id, has_files in found if id not in sending]
            events += tx.db.value("count_events", *_share(first_event, last_event, step, steps))
            if really:
                for number, _, _ in found:
                    tx.db.run_with("prune_message", {"number": number})
                tx.db.run("prune_events", *_share(first_event, last_event, step, steps))
                tx.db.pragma("incremental_vacuum")
                tx.durable = True
        for _, id, has_files in found:
            if really and has_files:
                files.remove(engine.root, id)
        messages += len(found)
        yield Pruned(messages, events, (step + 1) / steps)


def _share(first: int, last: int, step: int, steps: int) -> tuple[int, int]:
    size = max(0, last - first)
    return first + size * step // steps, first + size * (step + 1) // steps
