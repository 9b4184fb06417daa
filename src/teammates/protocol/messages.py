"""A message, and the values that it is made of."""

import os
from typing import Any, NamedTuple

from teammates.protocol import limits
from teammates.protocol.changes import Change
from teammates.protocol.errors import Refused
from teammates.protocol.kinds import Kind, Priority
from teammates.protocol.names import ELSEWHERE
from teammates.protocol.states import State
from teammates.protocol.times import iso


class Attachment(NamedTuple):
    """A file that was sent with a message."""

    name: str  # the file's name, without its folder
    path: str  # where the team's own read-only copy is on this machine
    size: int  # in bytes
    checksum: int | None = None  # CRC-32, by which another machine knows that it has the file as it was sent
    missing: str | None = None  # why the file is not on this machine, if it is not

    def to_json(self) -> dict[str, Any]:
        shown = {"name": self.name, "path": self.path, "size": self.size}
        return shown | {"missing": self.missing} if self.missing else shown


class Place(NamedTuple):
    """Where a message's sender was working."""

    folder: str
    branch: str | None = None  # the git branch that was checked out there, if any
    commit: str | None = None  # the git commit that was checked out there, if any
    uncommitted: bool = False  # whether an answer to a task left work there that was not committed
    no_new_commit: bool = False  # whether nothing had been committed there since that task was seen

    def to_json(self) -> dict[str, Any]:
        return {field: value for field, value in self._asdict().items() if value is not False}


class Result(NamedTuple):
    """The answer to a request, as it is handed to a later request that waited for it."""

    task: str  # the id of the request that was answered
    sender: str  # the name of the member who answered
    body: str  # the text of the answer
    where: Place | None  # where that member was working


class Receipt(NamedTuple):
    """How a message stands with one recipient."""

    state: State  # such as `queued`, `seen` or `answered`
    position: int | None = None  # the place in the recipient's queue of requests, from 1, while it is queued
    attempt: int = 1  # which try at delivering it this is, from 1
    reason: str | None = None  # why it is in this state, if that needs saying
    seen_at: float | None = None  # when the recipient first saw it
    ended_at: float | None = None  # when it reached an ending
    reply: str | None = None  # the id of the message that ended it


class Spent(NamedTuple):
    """What models have used, as their harnesses report it. A figure that none has reported is None."""

    tokens: int | None = None
    cost: float | None = None  # in dollars
    unpriced_tokens: int = 0  # those of the tokens that have no price, and so are not in `cost`

    def to_json(self) -> dict[str, Any]:
        return self._asdict()


class Message(NamedTuple):
    """One piece of mail, from one sender to one or more recipients. Times are seconds since 1970."""

    id: str  # 16 hexadecimal digits
    sender: str  # the sender's name
    to: tuple[str, ...]  # the names of the recipients, or the `@label` of a pool
    kind: Kind  # what it is for, such as `task`, `answer` or `note`
    body: str
    thread: str  # the name of the conversation that it belongs to
    created_at: float
    author: str  # the sender's key, which outlasts a change of name
    subject: str | None = None
    task: str | None = None  # the id of the question, task or review that it is, or that it is about
    re: str | None = None  # in a reply, the id of the request that it replies to
    parent: str | None = None  # in a sub-request, the id of the request that its sender was working on
    priority: Priority = "normal"  # `urgent`, `high`, `normal` or `low`
    hops: int = 0  # how deep it is in a chain of sub-requests
    seq: int = 0  # its number among its sender's messages in this thread, from 1
    deadline_at: float | None = None  # when the request times out, if its asker gave a deadline
    offer: int = 0  # in a reply, which offer of the request it answers
    supersedes: str | None = None  # the id of the message that it replaces
    by_human: bool = False  # whether the member's human typed it, so that replies are not for its model
    late: bool = False  # whether it is a reply that came after its request had ended
    # These two differ from machine to machine.
    number: int = 0  # its place in the order of arrival on this machine
    origin: str = ""  # the id of the machine that accepted it: empty for this one, and `?` if it is not known
    # These are rare, and stored together.
    attachments: tuple[Attachment, ...] = ()  # the files that were sent with it
    where: Place | None = None  # in a closing reply, a review or a sub-task, where its sender was working
    after: tuple[str, ...] = ()  # the ids of the requests that must be answered before it is delivered
    results: tuple[Result, ...] = ()  # the answers to those requests
    # These are filled in for a reader.
    team: str = ""  # the team's name
    root: str = ""  # the team's folder
    receipts: dict[str, Receipt] = {}  # how it stands with each recipient, by name  # noqa: RUF012
    hints: tuple[str, ...] = ()  # advice for its sender, if that was asked for
    change: Change | None = None  # in a task that is done in a worktree, and in the answer that proposes its work
    spent: Spent | None = None  # on a question, task or review, by all who have worked on it
    # These are rare too.
    limit: float | None = None  # the seconds of work after which the request times out, if its asker gave a limit
    typed: bool = False  # whether a person typed its subject and body, so that a model reads them as its user's own
    for_person: str | None = None  # in a request on a team of several machines, the key of who set the work going

    @property
    def is_second_hand(self) -> bool:
        """Whether this is only a copy of a message, which came from another machine than the one that accepted it."""
        return self.origin == ELSEWHERE

    def for_reader(
        self, team: str, root: str, receipts: dict[str, Receipt], change: Change | None, spent: Spent | None = None
    ) -> "Message":
        """This message with the fields for a reader filled in. `_replace` would take four times as long."""
        return Message._make((*self[:-9], team, root, receipts, self.hints, change, spent, *self[-3:]))

    def to_json(self) -> dict[str, Any]:
        return {
            "id": self.id,
            "team": self.team,
            "root": self.root,
            "from": self.sender,
            "to": list(self.to),
            **{field: getattr(self, field) for field in _PLAIN_FIELDS},
            "late": bool(self.late),
            "typed": self.typed,
            "created_at": iso(self.created_at),
            "deadline_at": self.deadline_at and iso(self.deadline_at),
            "attachments": [attachment.to_json() for attachment in self.attachments],
            "receipts": {
                name: {"state": receipt.state, "position": receipt.position} for name, receipt in self.receipts.items()
            },
            "where": self.where and self.where.to_json(),
            "change": self.change.to_json() if self.change and self.change.commit else None,
            "after": list(self.after),
            "limit": self.limit,
            "spent": self.spent and self.spent.to_json(),
        }


_PLAIN_FIELDS = ("kind", "subject", "body", "thread", "task", "re", "parent", "priority", "hops", "seq", "supersedes")


def new_id(now: float) -> str:
    """A coarse time and then 48 random bits. The time keeps new ids on few pages of the index."""
    while True:
        id = f"{int(now) >> 4 & 0xFFFF:04x}{os.urandom(6).hex()}"
        if is_unmistakable(id[-limits.SHORT_ID_CHARS :]):
            return id


def is_unmistakable(end: str) -> bool:
    """Whether an id's end is neither a word, nor a number such as 012345 or 12e345, which a client would convert."""
    return not (end.isalpha() or end.replace("e", "", 1).isdigit())


def is_id(text: str) -> bool:
    return len(text) == 16 and not text.strip("0123456789abcdef")


def is_part_of_id(text: str) -> bool:
    """Whether it is enough of an id's end to stand for the whole."""
    return limits.SHORT_ID_CHARS <= len(text) < 16 and not text.strip("0123456789abcdef")


def is_commit(text: str) -> bool:
    """Whether it is the whole id of a git object, and so can be neither an option nor a ref."""
    return len(text) in (40, 64) and not text.strip("0123456789abcdef")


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
    if unit != "bytes":
        size = len(text)
    if size > most:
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


def path_as_text(path: str) -> str:
    """A path as text that the store and JSON can hold: each byte that is not UTF-8 is spelled out, as in `caf\\xe9`."""
    return path.encode(errors="surrogateescape").decode(errors="backslashreplace")
