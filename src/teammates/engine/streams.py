"""The engine's side of the link: other machines, and the numbered streams of records to and from each.

Only the link imports this. To it a record is opaque bytes: JSON, with the sender's clock at the moment of sending, so
that the receiver can turn every time in it into an age and need not trust that clock.
"""

import base64
import json
from typing import NamedTuple, get_args

import msgspec

from teammates.engine import claims, endings, members, outbound, runs, timers
from teammates.engine.settling import HANDLERS, settle
from teammates.engine.tx import Tx
from teammates.protocol import limits
from teammates.protocol.checks import check_record
from teammates.protocol.errors import Refused
from teammates.protocol.messages import Attachment
from teammates.protocol.names import GUARD, HERE
from teammates.protocol.records import Card, Chunk, Claimed, Ended, Mail, Paused, Progress, Record
from teammates.protocol.rows import Claim, Machine, Mate, Offer
from teammates.store import files, messages

_TYPES = {cls.__name__: cls for cls in get_args(Record)}
_FRAME = msgspec.json.Decoder(tuple[float, tuple[str, msgspec.Raw]])
_BATCH = 512  # records


class Stream(NamedTuple):
    machine: str
    lane: int
    received: int  # the last record that we have from it
    written: int  # the last that we have for it
    acked: int  # the last that it has confirmed


def switch(tx: Tx, on: bool) -> None:
    """Turn the network on or off. While it is on, the next transaction starts a link if there is none."""
    if on != tx.settings.networked:
        tx.db.update(tx.settings, networked=on, link_started_at=0)
        tx.durable = True


def attach_link(tx: Tx, machine: str, bell: str) -> None:
    """Make this process the team's link. Until it says otherwise, no other machine is reachable."""
    detach_link(tx)
    tx.db.update(tx.settings, machine=machine, link=bell, link_started_at=0)


def detach_link(tx: Tx) -> None:
    tx.db.update(tx.settings, link=None)
    for other in machines(tx):
        set_reachable(tx, other.id, False)


def tick(tx: Tx) -> None:
    """The link calls this every few seconds, and when `tx.due` has come."""
    timers.tick(tx)
    runs.check_seats(tx)


def machines(tx: Tx) -> list[Machine]:
    return tx.db.select(Machine, "machines")


def streams(tx: Tx) -> list[Stream]:
    return [Stream(*row) for row in tx.db.run("streams")]


def meet(tx: Tx, id: str, store: str, name: str) -> None:
    """Learn of a machine. One with a new store has lost its streams, so it starts over."""
    known = tx.db.get(Machine, id)
    if known and known.store == store:
        tx.db.update(known, name=name)
        return
    if known:
        forget(tx, id, "started a new team")
    tx.db.insert(Machine(id=id, store=store, name=name, changed_at=tx.now))
    tx.db.run("open_streams", id)
    tx.log("machine", None, None, f"met {name}")
    tx.durable = True
    _send_cards(tx, id)
    for claim in tx.db.select(Claim, "claims"):
        if claim.machine == HERE:
            tx.post(id, Claimed(*(getattr(claim, field) for field in Claimed._fields)))
    for decision in messages.select(tx.db, "decisions_accepted_here"):
        outbound.post(tx, id, decision)
    if tx.settings.paused:
        tx.post(id, Paused(True))


def _send_cards(tx: Tx, id: str) -> None:
    for mate in tx.db.select(Mate, "members"):
        if mate.machine == HERE:
            tx.post(id, mate.card())


def set_reachable(tx: Tx, id: str, reachable: bool) -> None:
    machine = tx.db.get(Machine, id)
    if machine is None or machine.reachable == reachable:
        return
    tx.db.update(machine, reachable=reachable, changed_at=tx.now)
    tx.log("machine", None, None, f"{machine.name} is {'reachable' if reachable else 'unreachable'}")
    for mate in tx.roster():
        if mate.machine == id:
            tx.touch(mate.key)  # one that is free may now be given work
    if reachable:
        _send_cards(tx, id)


def forget(tx: Tx, id: str, why: str = "was removed") -> None:
    """Remove a machine. What waits on it fails, what it asked for is canceled, and its names are free."""
    machine = tx.db.get(Machine, id)
    if machine is None:
        return
    reason = f"the machine {machine.name} {why}"
    for mate in tx.db.select(Mate, "members"):
        if mate.machine == id:
            members.describe(tx, mate, gone=True, epoch=-1, clear=False, status="offline")
    for offer in tx.db.select(Offer, "open_offers_with", id):
        if offer.machine == id:
            endings.on_progress(tx, id, Progress(offer.id, offer.recipient, offer.offer, "failed", None, 1, reason))
    for offer in tx.db.select(Offer, "asked_from", id):
        endings.on_ended(tx, id, Ended(offer.id, offer.recipient, offer.offer, "canceled", reason, None))
    claims.release(tx, [it for it in tx.db.select(Claim, "claims") if it.machine == id], reason, announce=False)
    settle(tx)
    tx.db.run_with("drop_streams", {"id": id})
    tx.db.delete(machine)
    tx.log("machine", None, None, reason)
    tx.durable = True


def outgoing(tx: Tx, machine: str, lane: int, after: int, most_bytes: int) -> list[tuple[int, bytes]]:
    """The next records that are not acked: about `most_bytes` of them, and at least one.

    Send them only after the transaction has ended, which syncs them.
    """
    numbers: list[int] = []
    size = 0
    for number, length in tx.db.run("outgoing", machine, lane, after, _BATCH):
        size += limits.CHUNK_BYTES * 4 // 3 if lane else length
        if numbers and size > most_bytes:
            break
        numbers.append(number)
    if not numbers:
        return []
    tx.durable = True
    rows = tx.db.run("records", machine, lane, numbers[0], numbers[-1])
    return [(number, f"[{tx.now},{_filled(tx, text) if lane else text}]".encode()) for number, text in rows]


def _filled(tx: Tx, text: str) -> str:
    chunk = Chunk(*json.loads(text)[1])
    try:
        data = files.read(files.path_of(tx.db.root, chunk.id, chunk.place, chunk.name), chunk.start)
    except FileNotFoundError:  # someone deleted it; the message must not block the stream for ever
        return json.dumps(["Chunk", chunk._replace(start=-1)])
    return json.dumps(["Chunk", chunk._replace(data=base64.b64encode(data).decode())])


def acked(tx: Tx, machine: str, lane: int, number: int) -> None:
    tx.db.run("acked", machine, lane, number)


def receive(tx: Tx, machine: str, lane: int, records: list[tuple[int, bytes]]) -> int:
    """Apply the records that come next in a stream, and return the last number received.

    Ack that number only after the transaction has ended, which syncs it. Replays, and whatever follows a gap, are
    ignored. A record that makes no sense is logged and passed over.
    """
    cursor = tx.db.value("received", machine, lane)
    if cursor is None:
        return 0
    for number, data in records:
        if number == cursor + 1:
            cursor = number
            try:
                sent_at, record = _decode(data)
                _admit(tx, machine, record, tx.now - sent_at, data)
            except (msgspec.MsgspecError, KeyError, ValueError, RecursionError, Refused) as error:
                tx.log("dropped", None, None, f"record {number} from {machine}: {str(error)[:200]}")
            settle(tx)
    tx.db.run("set_received", machine, lane, cursor)
    tx.durable = True
    return int(cursor)


def _decode(data: bytes) -> tuple[float, Record]:
    sent_at, (name, fields) = _FRAME.decode(data)
    record: Record = msgspec.json.decode(fields, type=_TYPES[name], strict=False)
    check_record(record, sent_at)
    return sent_at, record


def _admit(tx: Tx, machine: str, record: Record, shift: float, data: bytes) -> None:
    """Apply a record, unless it must wait for a file. Mail keeps its order, so its sender's later mail waits too."""
    if isinstance(record, Chunk):
        _take_chunk(tx, machine, record)
    elif isinstance(record, Mail):
        message = record.message
        _check_sender(tx, machine, record)
        if _lacks_files(tx, record) or tx.db.run("parked_head", machine, message.author):
            tx.db.run("park", machine, message.author, message.id, shift, data)
        else:
            _apply(tx, machine, record, shift)
    elif isinstance(record, Ended) and (author := tx.db.value("parked_author", machine, record.id)):
        tx.db.run("park", machine, author, record.id, shift, data)
    else:
        _apply(tx, machine, record, shift)


def _check_sender(tx: Tx, machine: str, mail: Mail) -> None:
    message = mail.message
    known = tx.find_message(message.id)
    from_guard = message.author == GUARD and message.kind in ("notice", "update", "reject")
    if not (from_guard or tx.db.value("has_held", message.author, machine)):
        problem = f"{message.author!r} is not a name that its machine has held"
    elif not all(files.is_safe(message.id, attachment.name) for attachment in message.attachments):
        problem = "an attachment's name is not a plain file name"
    elif known and known.origin != machine:
        problem = "its id belongs to another message"
    else:
        return
    for target in mail.targets:
        tx.post(machine, Progress(message.id, target.recipient, target.offer, "failed", None, target.attempt, problem))
    raise Refused("bad_record", problem)


def _attachments(tx: Tx, mail: Mail) -> tuple[Attachment, ...]:
    id = mail.message.id
    return tuple(
        it._replace(path=files.path_of(tx.db.root, id, place, it.name))
        for place, it in enumerate(mail.message.attachments)
    )


def _lacks_files(tx: Tx, mail: Mail) -> bool:
    return not all(map(files.is_whole, _attachments(tx, mail))) and tx.find_message(mail.message.id) is None


def _take_chunk(tx: Tx, machine: str, chunk: Chunk) -> None:
    if not files.is_safe(chunk.id, chunk.name):
        raise Refused("bad_record", "an attachment's name is not a plain file name")
    if chunk.start < 0:
        files.mark_lost(tx.db.root, chunk.id, chunk.place, chunk.name)
    elif tx.find_message(chunk.id) is None:
        files.write(tx.db.root, chunk.id, chunk.place, chunk.name, chunk.start, base64.b64decode(chunk.data))
    author = tx.db.value("parked_author", machine, chunk.id)
    while author and (head := tx.db.run("parked_head", machine, author)):
        number, shift, data = head[0]
        record = _decode(data)[1]
        if isinstance(record, Mail) and _lacks_files(tx, record):
            break
        tx.db.run("unpark", number)
        _apply(tx, machine, record, shift)


def _apply(tx: Tx, machine: str, record: Record, shift: float) -> None:
    """Hand a record to the engine, with its times moved from the sender's clock to ours."""
    if isinstance(record, Mail):
        sent = record.message
        message = tx.find_message(sent.id) or outbound.keep(
            tx,
            sent._replace(
                sender=tx.name(sent.author),
                origin=machine,
                created_at=sent.created_at + shift,
                deadline_at=sent.deadline_at and sent.deadline_at + shift,
                attachments=_attachments(tx, record),
                receipts={},
            ),
        )
        fresh = [it for it in record.targets if tx.db.get(Offer, message.number, it.recipient, it.offer) is None]
        record = Mail(message, tuple(fresh))
    elif isinstance(record, Card):
        record = record._replace(status_at=record.status_at + shift, last_seen=record.last_seen + shift)
    elif isinstance(record, Claimed):
        record = record._replace(created_at=record.created_at + shift)
    HANDLERS[type(record)](tx, machine, record)
