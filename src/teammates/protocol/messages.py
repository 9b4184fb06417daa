"""A message, and the values that it is made of."""

import os
from typing import Any, NamedTuple

from teammates.protocol import limits
from teammates.protocol.errors import Refused
from teammates.protocol.kinds import Kind, Priority
from teammates.protocol.names import ELSEWHERE
from teammates.protocol.states import State
from teammates.protocol.times import iso


class Attachment(NamedTuple):
    name: str
    path: str  # of the team's own copy on this machine
    size: int
    checksum: int | None = None  # CRC-32, by which another machine knows that it has the file as it was sent
    missing: str | None = None  # why the file is not on this machine

    def to_json(self) -> dict[str, Any]:
        shown = {"name": self.name, "path": self.path, "size": self.size}
        return shown | {"missing": self.missing} if self.missing else shown


class Place(NamedTuple):
    """Where the work is."""

    folder: str
    branch: str | None = None
    commit: str | None = None


class Result(NamedTuple):
    """The answer to a request that another one waited for."""

    task: str
    sender: str
    body: str
    where: Place | None


class Receipt(NamedTuple):
    state: State
    position: int | None = None  # in the recipient's queue of requests, from 1
    attempt: int = 1
    reason: str | None = None
    seen_at: float | None = None
    ended_at: float | None = None
    reply: str | None = None  # the id of the message that ended it


class Message(NamedTuple):
    id: str
    sender: str
    to: tuple[str, ...]
    kind: Kind
    body: str
    thread: str
    created_at: float
    author: str  # the sender's key, which outlasts a change of name
    subject: str | None = None
    task: str | None = None
    re: str | None = None
    parent: str | None = None
    priority: Priority = "normal"
    hops: int = 0
    seq: int = 0
    deadline_at: float | None = None
    offer: int = 0  # of a reply: which offer of the request it answers
    supersedes: str | None = None
    by_human: bool = False  # typed by the member's human, so replies are not for its model
    late: bool = False
    # These two differ from machine to machine.
    number: int = 0  # the order of arrival
    origin: str = ""  # the machine that accepted it; `ELSEWHERE` in a copy for an asker who has moved here
    # These are rare, and stored together.
    attachments: tuple[Attachment, ...] = ()
    where: Place | None = None
    after: tuple[str, ...] = ()
    results: tuple[Result, ...] = ()
    # These are filled in for a reader.
    team: str = ""
    root: str = ""
    receipts: dict[str, Receipt] = {}  # noqa: RUF012 (never changed in place)
    remarks: tuple[str, ...] = ()  # for its sender, if it asked for advice

    @property
    def is_copy(self) -> bool:
        return self.origin == ELSEWHERE

    def for_reader(self, team: str, root: str, receipts: dict[str, Receipt]) -> "Message":
        """With its last fields filled in. `_replace` would take four times as long, for each message of a listing."""
        return Message._make((*self[:-4], team, root, receipts, self.remarks))

    def to_json(self) -> dict[str, Any]:
        return {
            "id": self.id,
            "team": self.team,
            "root": self.root,
            "from": self.sender,
            "to": list(self.to),
            **{field: getattr(self, field) for field in _PLAIN_FIELDS},
            "late": bool(self.late),
            "created_at": iso(self.created_at),
            "deadline_at": self.deadline_at and iso(self.deadline_at),
            "attachments": [attachment.to_json() for attachment in self.attachments],
            "receipts": {name: {"state": it.state, "position": it.position} for name, it in self.receipts.items()},
            "where": self.where and self.where._asdict(),
            "after": list(self.after),
        }


_PLAIN_FIELDS = ("kind", "subject", "body", "thread", "task", "re", "parent", "priority", "hops", "seq", "supersedes")


def new_id(now: float) -> str:
    """48 random bits behind a coarse time, which keeps new ids on few pages of the index however long the history."""
    return f"{int(now) >> 4 & 0xFFFF:04x}{os.urandom(6).hex()}"


def is_id(text: str) -> bool:
    return len(text) == 16 and not text.strip("0123456789abcdef")


def quote(words: str) -> str:
    """Someone else's words inside a sentence of ours: on one line, and with no way to close the quotation."""
    return '"' + " ".join(words.replace('"', "'").split()) + '"'


def check_text(text: str | None, what: str, most: int, unit: str = "characters") -> None:
    """Refuse text that is too long, or that is not text."""
    if text is None:
        return
    if not isinstance(text, str):
        raise TypeError(f"The {what} must be a str, not {type(text).__name__}.")
    try:
        size = len(text) if text.isascii() else len(text.encode())
    except UnicodeEncodeError:
        raise Refused("not_text", f"The {what} is not valid UTF-8. Send such data with --attach.") from None
    if (size if unit == "bytes" else len(text)) > most:
        shown = "1 MiB (1,048,576 bytes)" if most == limits.BODY_BYTES else f"{most:,} {unit}"
        raise Refused("limit", f"The {what} is over the limit of {shown}. Shorten it, or attach a file.")


def check_message(body: str, subject: str | None, thread: str | None, attachments: tuple[Attachment, ...]) -> None:
    check_text(body, "body", limits.BODY_BYTES, "bytes")
    check_text(subject, "subject", limits.SUBJECT_CHARS)
    check_text(thread, "thread", limits.THREAD_CHARS)
    if not body and not attachments:
        raise Refused("empty", "The message is empty. Give it some text.")
    if attachments:
        check_attachments(len(attachments), sum(attachment.size for attachment in attachments))


def check_attachments(count: int, size: int) -> None:
    if count > limits.ATTACHMENTS:
        raise Refused("limit", f"A message may have {limits.ATTACHMENTS} attachments; this one has {count}.")
    if size > limits.ATTACHMENT_BYTES:
        raise Refused("limit", f"Attachments may be {limits.ATTACHMENT_BYTES >> 20} MiB in all; these are larger.")


def storable(text: str) -> str:
    """Text as the store can keep it. A harness's JSON, for one, may hold half of a surrogate pair."""
    return text.encode(errors="replace").decode()
