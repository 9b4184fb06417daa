"""What a record from another machine must satisfy, beyond its types. The limits are those of a local send."""

from teammates.protocol import limits
from teammates.protocol.changes import Change
from teammates.protocol.errors import Refused
from teammates.protocol.kinds import REPLIES, REQUESTS, WORK
from teammates.protocol.messages import Message, check_message, check_text, is_commit, is_id
from teammates.protocol.names import HUMAN, checked, key_of, labels_of
from teammates.protocol.orders import Order, OrderStep
from teammates.protocol.records import Asked, CallOff, Changed, Chunk, Ended, Mail, Progress
from teammates.protocol.team_records import (
    Absent,
    Capped,
    Claimed,
    Decided,
    Presence,
    Record,
    Retired,
    Shared,
    Spending,
    Tied,
)

_NUMBER = 1 << 40  # This is more than any real count or time, and SQLite can still hold it.


def check_record(record: Record, sent_at: float) -> None:
    _check_numbers((sent_at, record))
    match record:
        case Mail(message, targets):
            _check_message(message)
            _require(len({target.recipient for target in targets}) == len(targets), "a recipient is named twice")
            _require(all(target.pool is None or message.kind in WORK for target in targets), "a note is in a queue")
            _require(message.kind not in REQUESTS or not any(it.is_read for it in targets), "a request comes as read")
        case Asked(message):
            _check_message(message)
            _require(message.kind in REQUESTS and not message.attachments, "it is no copy of a request")
        case Decided(message):
            _check_message(message)
            _require(message.kind == "decision" and not message.attachments, "it is no copy of a decision")
            check_text(message.sender, "name", limits.NAME_CHARS)
        case Absent():
            _require(record.machine.isalnum() and record.family.isalnum(), "a machine's id is malformed")
            for name in (record.machine, record.store, record.name, record.family):
                check_text(name, "name", limits.ABOUT_CHARS)
            parts: tuple[Record, ...] = (*record.presences, *record.claims)
            for part in parts:
                check_record(part, sent_at)
        case Presence():
            key = key_of(checked(record.name))
            has_right_key = record.key.startswith(f"{HUMAN}/") if record.human else record.key == key
            _require(has_right_key, "its key is not its name")
            _require(record.name == checked(record.name) and record.labels == labels_of([record.labels]), "bad names")
            for text in (record.about, record.harness, record.folder, record.why):
                check_text(text, "description", limits.ABOUT_CHARS)
            for text in (record.doing, record.last_words, record.asks_for):
                check_text(text, "glimpse", limits.GLIMPSE_CHARS)
            _require(min(record.told_cost_cap or 0, record.told_token_cap or 0) >= 0, "a cap is negative")
        case Progress() | Ended() | CallOff():
            check_text(record.reason, "reason", 2 * limits.ABOUT_CHARS)
        case Claimed():
            check_text(record.glob, "glob", 4 * limits.GLOB_CHARS)
            check_text(record.repository, "repository", 4 * limits.ABOUT_CHARS)
            _require(record.task is None or is_id(record.task), "an id is malformed")
        case Retired():
            _require(all(map(is_id, record.ids)), "an id is malformed")
        case Shared():
            check_text(record.text, "text", limits.BODY_BYTES)
        case Changed():
            check_text(record.worker, "name", 4 * limits.NAME_CHARS)
            _check_change(record.change)
        case Tied():
            for text in (record.machine, record.branch, record.check, record.review):
                check_text(text, "setting", limits.ABOUT_CHARS)
        case Capped():
            _require(min(record.cost or 0, record.tokens or 0) >= 0, "a cap is negative")
            check_text(record.machine, "name", limits.ABOUT_CHARS)
        case Spending():
            _require(not record.task or is_id(record.task), "an id is malformed")
            _require(min(record.tokens, record.cost) >= 0, "what was spent is negative")
            check_text(record.member + record.ledger, "name", 4 * limits.NAME_CHARS)
        case Order():
            _require(is_id(record.id), "an id is malformed")
            check_text(record.member, "name", 4 * limits.NAME_CHARS)
        case OrderStep():
            _require(is_id(record.id), "an id is malformed")
            _require(min(record.cost or 0, record.tokens or 0) >= 0, "a cap is negative")
            check_text(record.text, "result", limits.ABOUT_CHARS)
        case Chunk():
            _require(0 <= record.place < limits.ATTACHMENTS and record.start < limits.ATTACHMENT_BYTES, "out of range")
            _require(len(record.data) <= 2 * limits.CHUNK_BYTES, "the chunk is too large")


def _check_message(message: Message) -> None:
    check_message(message.body, message.subject, message.thread, message.attachments)
    ids = (message.id, message.task, message.re, message.parent, message.supersedes, *message.after)
    _require(all(id is None or is_id(id) for id in ids), "an id is malformed")
    _require(message.limit is None or message.limit > 0, "its limit is no length of time")
    check_text(message.for_person, "name", 4 * limits.NAME_CHARS)
    _require(message.hops <= limits.HOPS, "it is too many hops deep")
    _require(all(file.size >= 0 for file in message.attachments), "an attachment's size is negative")
    _require(message.kind not in WORK or (message.task == message.id and not message.re), "it is no request")
    _require(message.kind not in REPLIES or message.re is not None, "a reply names no request")


def _check_change(change: Change) -> None:
    """Its commits are given to git as arguments, so they must be nothing but commits."""
    commits = (change.base, change.commit or change.base, *(commit for _, commit in change.parts))
    _require(all(map(is_commit, commits)) and all(is_id(id) for id, _ in change.parts), "a commit is malformed")
    _require(all(id is None or is_id(id) for id in (change.proposal, change.verdict)), "an id is malformed")
    _require(change.returns >= 0, "its count of returns is negative")
    for names in (change.files, change.tests, change.conflicts, change.conflicted, change.left_out):
        _require(len(names) <= limits.LISTED_FILES, "it lists too many files")
        check_text("".join(names), "list of files", 16 * limits.BODY_BYTES)
    for text in (change.branch, change.review, change.problem):
        check_text(text, "text", limits.BODY_BYTES)


def _check_numbers(values: tuple[object, ...]) -> None:
    for value in values:
        if isinstance(value, tuple):
            _check_numbers(value)
        elif isinstance(value, int | float):
            _require(-_NUMBER < value < _NUMBER, "a number is out of range")


def _require(holds: bool, problem: str) -> None:
    if not holds:
        raise Refused("bad_record", problem)
