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
from teammates.protocol.records import FILE_STREAM, MAIL_STREAM, Chunk
from teammates.protocol.rows import Machine, Settings

_BATCH = 512  # records
_ID = Message._fields.index("id")
_RESULTS = Message._fields.index("results")
Numbered = tuple[int, int, int, bytes]  # a record's number, the tag of the one before it, its own tag, and the record


class Stream(NamedTuple):
    machine: str
    store: str
    stream_kind: int
    received: int  # the number of the last record that we have from that machine
    received_tag: int  # that record's tag, which depends on all the records before it
    written: int  # the number of the last record that we have written for it
    acked: int  # the number of the last record that it has acknowledged


def switch(tx: Tx, on: bool) -> None:
    """Turn the network on or off. While it is on, the next transaction starts a link if there is none."""
    if on != tx.settings.networked:
        tx.db.update(tx.settings, networked=on, link_started_at=0, link_ticked_at=tx.now)
        tx.durable = True
        reaching.catch_up(tx)


def allow_start(tx: Tx) -> None:
    """Let the next transaction start a link, without the usual wait after the last start."""
    tx.db.update(tx.settings, link_started_at=0)


def settings(tx: Tx) -> Settings:
    return tx.settings


def register_link(tx: Tx, machine: str, bell: str, family: str = "") -> None:
    """Make this process the team's link. Until it says otherwise, no other machine is reachable."""
    unregister_link(tx)
    is_copy = tx.settings.machine not in ("", machine)
    knows_original = tx.settings.family == family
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
    """The next records that are not acknowledged: about `most_bytes` of them, and at least one.

    Send them only after the transaction has ended, which syncs them.
    """
    numbers = _next_numbers(tx, machine, stream_kind, after, most_bytes)
    if not numbers:
        return []
    tx.durable = True
    found = []
    rows = tx.db.run("records", machine, stream_kind, numbers[0], numbers[-1])
    for number, previous_tag, tag, text, filled_from in rows:
        if stream_kind == FILE_STREAM or filled_from:
            text = _filled(tx, machine, text)
        found.append((number, previous_tag, tag, f"[{tx.now},{text}]".encode()))
    return found


def _next_numbers(tx: Tx, machine: str, stream_kind: int, after: int, most_bytes: int) -> list[int]:
    numbers: list[int] = []
    size = 0
    for number, length, filled_from in tx.db.run("outgoing", machine, stream_kind, after, _BATCH):
        if stream_kind == FILE_STREAM:
            size += limits.CHUNK_BYTES * 4 // 3  # as base64
        else:
            size += length + limits.BODY_BYTES if filled_from else length
        if numbers and size > most_bytes:
            break
        numbers.append(number)
    return numbers


def _filled(tx: Tx, machine: str, text: str) -> str:
    """A record with the bulk that the outbox does not hold: a chunk's data, or a request's results."""
    name, fields = json.loads(text)
    if name == "Chunk":
        fields = transfers.filled(tx, machine, Chunk(*fields))
    else:
        message = fields[0]
        message[_RESULTS] = tx.message(message[_ID]).results
    return json.dumps([name, fields], ensure_ascii=False)


def acked(tx: Tx, machine: str, stream_kind: int, number: int, tag: int) -> bool:
    """Drop the records up to one that a machine acknowledges for the first time.

    Return False, and drop nothing, if we never wrote that record. Then this store is a restored copy.
    """
    if tx.db.value("tag_of", machine, stream_kind, number) != tag:
        return False
    tx.db.run("acked", machine, stream_kind, number)
    return True


def receive(tx: Tx, machine: str, stream_kind: int, records: list[Numbered]) -> int:
    """Apply the records that come next in a stream, and return the number of the last one received.

    Acknowledge that number only after the transaction has ended, which syncs it. A record is ignored unless both its
    number and its previous tag follow on from the last one that we have.
    """
    known = tx.db.get(Machine, machine)
    if known is None:
        return 0
    ((cursor, last_tag),) = tx.db.run("cursor", machine, stream_kind)
    fresh = []
    for number, previous_tag, tag, data in records:
        if (number, previous_tag) == (cursor + 1, last_tag):
            cursor = number
            last_tag = tag
            fresh.append(data)
    if fresh and stream_kind == MAIL_STREAM:
        if known.catch_up_until is not None or not known.reachable:
            reaching.await_catch_up(tx, known, limits.BACKLOG_SECONDS)
        if len(fresh) == cursor:  # These are its first records, which replace what we heard at second hand.
            claims.forget(tx, machine, "its machine now speaks for itself")
    tx.db.run("set_received", machine, stream_kind, cursor, last_tag)
    admitting.admit(tx, machine, fresh)
    tx.durable = True
    return int(cursor)
