"""Letting in the records of another machine: checking them, parking those that wait for files, and applying them."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple, get_args

import msgspec

from teammates.engine import faults, pausing
from teammates.engine.code import changes, landing
from teammates.engine.machines import copies, meeting, moving, ordering, owning, second_hand, transfers
from teammates.engine.mail import canceling, endings, inbound, outbound, retrying
from teammates.engine.members import budgets, claims, roster, sessions, spending
from teammates.engine.transaction import Tx
from teammates.protocol import orders, records, team_records
from teammates.protocol.checks import check_record
from teammates.protocol.errors import Refused
from teammates.protocol.kinds import CLOSING, REQUESTS
from teammates.protocol.messages import Message, quote
from teammates.protocol.names import GUARD
from teammates.protocol.records import ALL_FILES_SENT, FILE_STREAM, Asked, Changed, Chunk, Ended, Mail, Progress
from teammates.protocol.rows import Machine
from teammates.protocol.states import Ending
from teammates.protocol.team_records import Absent, Claimed, Decided, Presence, Record
from teammates.store import files, messages

_TYPES = {cls.__name__: cls for cls in get_args(Record)}
_DECODER = msgspec.json.Decoder(tuple[float, tuple[str, msgspec.Raw]])
_UNREADABLE = (msgspec.MsgspecError, KeyError, ValueError, RecursionError, Refused)


class _Parked(NamedTuple):
    """A record that waits for a file, or behind another that does."""

    number: int
    id: str  # of its message
    last_chunk: int | None
    shift: float  # seconds by which our clock is ahead of its sender's
    data: bytes


HANDLERS: dict[type, Callable[[Tx, str, Any], None]] = {
    records.Progress: endings.on_progress,
    records.Ended: endings.on_ended,
    records.Asked: moving.on_asked,
    records.CallOff: canceling.on_call_off,
    records.Changed: changes.on_changed,
    team_records.Tied: landing.on_tied,
    team_records.Inherited: copies.on_inherited,
    team_records.Retired: meeting.on_retired,
    team_records.Presence: moving.on_presence,
    team_records.Claimed: claims.on_claimed,
    team_records.Absent: second_hand.on_absent,
    team_records.Decided: second_hand.on_decided,
    team_records.Released: claims.on_released,
    team_records.Paused: pausing.on_paused,
    team_records.Capped: budgets.on_capped,
    team_records.Spending: spending.on_spending,
    team_records.Owned: owning.on_owned,
    orders.Order: ordering.on_order,
    orders.OrderStep: ordering.on_step,
    team_records.Shared: sessions.on_shared,
}


def admit(tx: Tx, machine: str, batch: list[bytes]) -> None:
    """Apply the next records of a stream, and all that has waited for them. One that fails is passed over."""
    faults.each(tx, batch, lambda data: _admit(tx, machine, data), lambda data, error: _drop(tx, machine, data, error))
    for author in tx.db.column("parked_authors", machine):
        while rows := tx.db.run("parked_head", machine, author):
            first = _Parked(*rows[0])
            if not _has_files(tx, machine, first.last_chunk):
                break
            _unpark(tx, machine, first)


def _admit(tx: Tx, machine: str, data: bytes) -> None:
    """Apply a record, unless it must wait for a file. Mail keeps its order, so its sender's later mail waits too."""
    sent_at, record = _decode(data)
    shift = tx.now - sent_at
    if isinstance(record, Chunk):
        transfers.take(tx, machine, record)
        if record == ALL_FILES_SENT:
            tx.db.run("release_parked", machine)
    elif isinstance(record, Mail):
        message = record.message
        _check_sender(tx, machine, record)
        if not _has_files(tx, machine, record.last_chunk) or tx.db.run("parked_head", machine, message.author):
            tx.db.run("park", machine, message.author, message.id, shift, data, record.last_chunk)
        else:
            _apply(tx, machine, record, shift)
    elif isinstance(record, Ended | Changed) and (author := tx.db.value("parked_author", machine, record.id)):
        tx.db.run("park", machine, author, record.id, shift, data, 0)
    else:
        _apply(tx, machine, record, shift)


def _decode(data: bytes) -> tuple[float, Record]:
    sent_at, (name, fields) = _DECODER.decode(data)
    record: Record = msgspec.json.decode(fields, type=_TYPES[name], strict=False)
    check_record(record, sent_at)
    return sent_at, record


def _has_files(tx: Tx, machine: str, last_chunk: int | None) -> bool:
    """Whether all that will ever come of a message's files has come."""
    if last_chunk is None:  # A record of format 1 does not say which chunk it waits for.
        return False
    return last_chunk == 0 or last_chunk <= tx.db.value("received", machine, FILE_STREAM)


def _unpark(tx: Tx, machine: str, first: _Parked) -> None:
    """Apply a parked record. A cancel of its message goes with it, ahead of whatever is parked between them."""
    ready = [first]
    for row in tx.db.run("parked_about", machine, first.id)[1:]:
        later = _Parked(*row)
        _, record = _decode(later.data)
        if not isinstance(record, Ended | Changed):
            break
        ready.append(later)
    for parked in ready:
        tx.db.run("unpark", parked.number)
        if error := faults.isolate(tx, partial(_apply_parked, tx, machine, parked)):
            _drop(tx, machine, parked.data, error)


def _apply_parked(tx: Tx, machine: str, parked: _Parked) -> None:
    _, record = _decode(parked.data)
    _apply(tx, machine, record, parked.shift)


def _drop(tx: Tx, machine: str, data: bytes, error: Exception) -> None:
    """Tell the human of a record that could not be applied; and, if it is mail, its sender."""
    known = tx.db.get(Machine, machine)
    problem = f"from {known.name if known else machine}: {faults.describe(error)}"
    tx.log("dropped", None, None, f"a record {problem}")
    faults.tell_human(tx, f"A record was passed over, {problem}.")
    with suppress(*_UNREADABLE):
        _, record = _decode(data)
        if isinstance(record, Mail):
            _send_back(tx, machine, record, "failed" if isinstance(error, Refused) else "dead", faults.describe(error))


def _send_back(tx: Tx, machine: str, mail: Mail, ending: Ending, reason: str) -> None:
    id = mail.message.id
    for target in mail.targets:
        tx.post(machine, Progress(id, target.recipient, target.offer, ending, None, target.attempt, reason))
    transfers.discard(tx, id)


def _check_sender(tx: Tx, machine: str, mail: Mail) -> None:
    message = mail.message
    known = tx.find_message(message.id)
    from_guard = message.author == GUARD and message.kind in ("notice", "update", "reject", "review")
    if not (from_guard or tx.db.value("has_held", message.author, machine) or _may_be_adopted(tx, mail, known)):
        raise Refused("bad_record", f"{message.author!r} is not a name that its machine has held")
    if not all(files.is_safe(message.id, attachment.name) for attachment in message.attachments):
        raise Refused("bad_record", "an attachment's name is not a plain file name")
    if known and not _may_be_the_same(tx, machine, mail, known):
        raise Refused("bad_record", f"the id {message.id} belongs to another message")


def _may_be_adopted(tx: Tx, mail: Mail, known: Message | None) -> bool:
    """Whether this may be a request that its machine took on from one that it removed, and is now offering again.

    If we still reach all the machines of its author, it must be one that we have, so that its text can be compared.
    """
    holders = tx.db.column("holders", mail.message.author)
    is_out_of_reach = any(roster.unreachable_since(tx, holder) is not None for holder in holders)
    return _is_offered_again(mail) and (is_out_of_reach or known is not None)


def _is_offered_again(mail: Mail) -> bool:
    return mail.message.kind in REQUESTS and any(target.offer > 1 for target in mail.targets)


def _may_be_the_same(tx: Tx, machine: str, mail: Mail, known: Message) -> bool:
    """Whether a machine may rightly send a message that we already have.

    It may as its origin, as a copy of that, or because it has adopted it from an origin that we have not removed.
    """
    message = mail.message
    if roster.are_copies(tx, known.origin, machine):
        return True
    is_from_unknown = tx.db.get(Machine, known.origin) is None  # this machine, one since removed, or `ELSEWHERE`
    is_alike = (known.author, known.kind, known.body) == (message.author, message.kind, message.body)
    return is_alike and (is_from_unknown or _is_offered_again(mail))


def _apply(tx: Tx, machine: str, record: Record, shift: float) -> None:
    record = _on_our_clock(record, shift)
    if isinstance(record, Mail):
        _take_mail(tx, machine, record._replace(message=owning.vouched(tx, machine, record.message)))
    elif isinstance(record, Asked | Decided):  # a copy is nobody's own word, whoever passes it on
        HANDLERS[type(record)](tx, machine, record._replace(message=record.message._replace(typed=False)))
    else:
        HANDLERS[type(record)](tx, machine, record)


def _on_our_clock(record: Any, shift: float) -> Any:
    """A record with its times moved from the sender's clock."""
    match record:
        case Mail() | Asked() | Decided():
            return record._replace(message=_shifted(record.message, shift))
        case Presence():
            return record._replace(status_at=record.status_at + shift, last_seen=record.last_seen + shift)
        case Claimed():
            return record._replace(created_at=record.created_at + shift)
        case Absent():
            presences = tuple(_on_our_clock(presence, shift) for presence in record.presences)
            held = tuple(_on_our_clock(claim, shift) for claim in record.claims)
            return record._replace(presences=presences, claims=held)
    return record


def _shifted(message: Message, shift: float) -> Message:
    deadline_at = message.deadline_at and message.deadline_at + shift
    return message._replace(
        created_at=message.created_at + shift, deadline_at=deadline_at, receipts={}, hints=(), change=None, spent=None
    )


def _take_mail(tx: Tx, machine: str, mail: Mail) -> None:
    known = tx.find_message(mail.message.id)
    if known is None or known.is_second_hand:
        if message := _keep(tx, machine, mail, copy=known):
            inbound.on_mail(tx, machine, Mail(message, mail.targets))
    elif known.origin == machine or (mail.targets and copies.on_sent_again(tx, machine, mail, known)):
        fresh = tuple(target for target in mail.targets if copies.is_new_offer(tx, machine, known, target))
        if fresh and known.deadline_at and not mail.message.deadline_at:  # it was retried after its deadline
            retrying.drop_deadline(tx, tx.message(known.id))
        if fresh and known.typed and not mail.message.typed:  # or any machine could aim the owner's words anew
            messages.save_extras(tx.db, tx.cache(tx.message(known.id)._replace(typed=False)))
        inbound.on_mail(tx, machine, Mail(tx.message(known.id), fresh))


def _keep(tx: Tx, machine: str, mail: Mail, copy: Message | None) -> Message | None:
    """Store a message. If it lacks a file it is sent back as dead, except for a closing reply or a decision."""
    message = mail.message._replace(sender=tx.name(mail.message.author), origin=machine)
    if message.attachments:
        message = message._replace(attachments=transfers.arrived(tx, message))
    lost = next((file for file in message.attachments if file.missing), None)
    if lost and message.kind not in (*CLOSING, "decision"):
        _send_back(tx, machine, mail, "dead", f"its file {quote(lost.name)} did not arrive: {lost.missing}")
        return None
    if copy is None:
        return outbound.keep_arrived(tx, message)
    message = copy._replace(origin=machine, attachments=message.attachments, results=message.results)
    messages.complete(tx.db, message)
    return tx.cache(message)
