"""Pruning deletes old history. Current decisions stay, and so does each task with open, unread or dead mail.

So do the questions that were asked for an open or dead request, since it brings their answers if it comes again. A
request that is open or could be retried keeps those that it came after, since it points to their answers' files. A
dead letter that the human has dismissed is not kept. What we may yet have to tell a member who has moved, in the place
of another machine, is kept.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from teammates.engine.engine import Engine
from teammates.engine.mail import attachments, repeats
from teammates.engine.queries import history
from teammates.engine.transaction import Tx
from teammates.protocol import limits
from teammates.protocol.errors import TeamError
from teammates.store import files


class Pruned(NamedTuple):
    messages: int  # so far
    events: int
    done: float  # from 0 to 1


class _Job(NamedTuple):
    before: float
    really: bool  # false if it only counts
    messages: range  # the numbers that may be old enough
    events: range


Step = Callable[[Tx, _Job, range], int]  # prunes or counts these numbers, and says how many there were


def prune(engine: Engine, before: float, really: bool) -> Iterator[Pruned]:
    """Delete what is older than a time, or only count it, reporting as it goes."""
    job = _Job(before, really, engine.read(_old, "message", before), engine.read(_old, "event", before))
    messages = events = 0
    for count, done in _in_batches(engine, job, _messages, job.messages, limits.BATCH):
        messages += count
        yield Pruned(messages, events, done / 2)
    for count, done in _in_batches(engine, job, _events, job.events, 10 * limits.BATCH):
        events += count
        yield Pruned(messages, events, (1 + done) / 2)
    if really:
        attachments.sweep(engine)
        engine.db.keep_reserve()
    yield Pruned(messages, events, 1)


def _old(tx: Tx, table: str, before: float) -> range:
    """The numbers of a table's rows that are old enough to prune.

    They end at the first row that is too young, even if a clock that was set back makes later ones seem older. The
    newest row always stays, so that the table's numbers go on rising.
    """
    end = history.first_since(tx, table, before, until=tx.now)
    return range(tx.db.value(f"first_{table}"), min(end, tx.db.value(f"last_{table}")))


def _in_batches(engine: Engine, job: _Job, step: Step, numbers: range, most: int) -> Iterator[tuple[int, float]]:
    """Take one transaction for each batch, so that the team can go on meanwhile. Yield its count and the part done."""
    start = 0
    size = most
    smallest_has_failed = False
    while batch := numbers[start : start + size]:
        try:
            count = engine.read(step, job, batch)  # it takes the lock only if there is something to delete
        except TeamError as error:
            if error.code != "disk_full" or smallest_has_failed:
                raise
            # Even deleting needs space on the disk, so free some and try a smaller batch.
            smallest_has_failed = size == 1
            size = max(1, size // 8)
            engine.make_room()
            continue
        start += len(batch)
        size = min(most, size * 2)
        smallest_has_failed = False
        yield count, start / len(numbers)


def _messages(tx: Tx, job: _Job, batch: range) -> int:
    bounds = {"start": batch.start, "end": batch.stop, "last": job.messages.stop, "before": job.before}
    parts = [part for _, id in tx.db.run_with("prunable", bounds) for part in tx.db.run("parts_of", id)]
    if not (parts and job.really):
        return len(parts)
    for number, id, has_extras in parts:
        repeats.outlast(tx, number)
        tx.db.run_with("prune_message", {"number": number})
        if has_extras:
            tx.afterwards.append(lambda id=id: files.remove(tx.db.root, id))  # type: ignore[misc]
    _give_space_back(tx)
    return len(parts)


def _events(tx: Tx, job: _Job, batch: range) -> int:
    count: int = tx.db.value("count_events", batch.start, batch.stop, job.before)
    if count and job.really:
        tx.db.run("prune_events", batch.start, batch.stop, job.before)
        _give_space_back(tx)
    return count


def _give_space_back(tx: Tx) -> None:
    tx.db.pragma("incremental_vacuum")
    tx.durable = True
