"""The engine's side of the link: the numbered streams of records to and from each other machine.

To the link a record is opaque bytes: JSON, with the sender's clock at the moment of sending, so that the receiver can
turn every time in it into an age and need not trust that clock.
"""

import json
from typing import NamedTuple

from teammates.engine.machines import admitting, copies, reaching, transfers
from teammates.engine.members import claims, seats
from teammates.engine.transaction import Tx
from teammates.protocol import limits
from teammates.protocol.messages import Message
from teammates.protocol.records import Chunk
from teammates.protocol.rows import Machine, Settings

_BATCH = 512  # records
_RESULTS = Message._fields.index("results")
Numbered = tuple[int, int, int, bytes]  # a record's number, the tag of the one before it, its own tag, and the record


class Stream(NamedTuple):
    machine: str
    store: str
    stream_kind: int
    received: int  # the last record that we have from it...
    received_tag: int  # ...and its tag
    written: int  # the last that we have for it
    acked: int  # the last that it has confirmed


def switch(tx: Tx, on: bool) -> None:
    """Turn the network on or off. While it is on, the next transaction starts a link if there is none."""
    if on != tx.settings.networked:
        tx.db.update(tx.settings, networked=on, link_started_at=0, link_ticked_at=tx.now)
        tx.durable = True
        reaching.catch_up(tx)


def allow_start(tx: Tx) -> None:
    """End the pause that follows each start of a link."""
    tx.db.update(tx.settings, link_started_at=0)


def settings(tx: Tx) -> Settings:
    return tx.settings


def register_link(tx: Tx, machine: str, bell: str, family: str = "") -> None:
    """Make this process the team's link. Until it says otherwise, no other machine is reachable."""
    unregister_link(tx)
    is_copy, knows_original = tx.settings.machine not in ("", machine), tx.settings.family == family
    tx.db.update(tx.settings, machine=machine, family=family or machine, link=bell, link_started_at=0)
    if is_copy:
        copies.start_over(tx, knows_original)
    for other in tx.machines():
        reaching.await_catch_up(tx, other, limits.CATCH_UP_SECONDS)


def unregister_link(tx: Tx) -> None:
    tx.db.update(tx.settings, link=None)
    for other in tx.machines():
        reaching.set_reachable(tx, other.id, False)
        if not tx.settings.networked:
            reaching.caught_up(tx, other.id)  # nothing more will come


def tick(tx: Tx) -> None:
    """The link calls this every few seconds, and when `tx.due` has come."""
    tx.db.update(tx.settings, link_ticked_at=tx.now)
    seats.check_all(tx)


def streams(tx: Tx) -> list[Stream]:
    return [Stream(*row) for row in tx.db.run("streams")]


def outgoing(tx: Tx, machine: str, stream_kind: int, after: int, most_bytes: int) -> list[Numbered]:
    """The next records that are not acked: about `most_bytes` of them, and at least one.

    Send them only after the transaction has ended, which syncs them.
    """
    numbers: list[int] = []
    size = 0
    for number, length, filled_from in tx.db.run("outgoing", machine, stream_kind, after, _BATCH):
        size += limits.CHUNK_BYTES * 4 // 3 if stream_kind else length + limits.BODY_BYTES * bool(filled_from)
        if numbers and size > most_bytes:
            break
        numbers.append(number)
    if not numbers:
        return []
    tx.durable = True
    found = []
    for number, previous_tag, tag, text, filled_from in tx.db.run(
        "records", machine, stream_kind, numbers[0], numbers[-1]
    ):
        whole = _filled(tx, machine, text) if stream_kind or filled_from else text
        found.append((number, previous_tag, tag, f"[{tx.now},{whole}]".encode()))
    return found


def _filled(tx: Tx, machine: str, text: str) -> str:
    name, fields = json.loads(text)
    if name == "Chunk":
        fields = transfers.filled(tx, machine, Chunk(*fields))
    else:
        fields[0][_RESULTS] = tx.message(fields[0][0]).results
    return json.dumps([name, fields], ensure_ascii=False)


def acked(tx: Tx, machine: str, stream_kind: int, number: int, tag: int) -> bool:
    """Drop the records up to one that a machine confirms for the first time.

    False if we never wrote that record: then this store has been put back to an earlier time, and nothing is dropped.
    """
    if tx.db.value("tag_of", machine, stream_kind, number) != tag:
        return False
    tx.db.run("acked", machine, stream_kind, number)
    return True


def receive(tx: Tx, machine: str, stream_kind: int, records: list[Numbered]) -> int:
    """Apply the records that come next in a stream, and return the last number received.

    Ack that number only after the transaction has ended, which syncs it. Replays, whatever follows a gap, and records
    that follow others than those which we have, are ignored.
    """
    known = tx.db.get(Machine, machine)
    if known is None:
        return 0
    ((cursor, last_tag),) = tx.db.run("cursor", machine, stream_kind)
    fresh = []
    for number, previous_tag, tag, data in records:
        if (number, previous_tag) == (cursor + 1, last_tag):
            cursor, last_tag = number, tag
            fresh.append(data)
    if fresh and stream_kind == 0 and (known.catch_up_until is not None or not known.reachable):
        reaching.await_catch_up(tx, known, limits.BACKLOG_SECONDS)
    if stream_kind == 0 and 0 < len(fresh) == cursor:  # its first words
        claims.forget(tx, machine, "its machine now speaks for itself")
    tx.db.run("set_received", machine, stream_kind, cursor, last_tag)
    admitting.admit(tx, machine, fresh)
    tx.durable = True
    return int(cursor)
