"""This module writes our message as an AMQ letter. What AMQ has no word for travels in `context.teammates`."""

from datetime import UTC, datetime

from teammates.api.guests import GuestMail
from teammates.bridges.amq import ids
from teammates.bridges.amq.letters import OUR_CONTEXT, AmqKind, Header, Letter
from teammates.protocol.kinds import Kind
from teammates.protocol.messages import Message
from teammates.text.views import whole_text

AMQ_KINDS: dict[Kind, AmqKind] = {  # the rest are `status`
    "question": "question",
    "clarify": "question",
    "task": "todo",
    "review": "review_request",
    "answer": "answer",
    "approve": "answer",
    "changes": "answer",
    "reject": "answer",
    "fail": "answer",
    "decision": "decision",
}
_IN_CONTEXT = ("id", "kind", "priority", "task", "parent", "deadline_at", "supersedes", "late", "attachments", "where")


def letter_of(mail: GuestMail, refs: list[GuestMail], sender: str, to: str) -> Letter:
    """`sender` and `to` are handles. A reply's `refs` are the task that it belongs to, then the request it is about."""
    message = mail.message
    request = refs[-1].message if refs else None
    # `amq reply` copies a letter's kind. So an asker's update has that of its request, and a plain reply answers it.
    steered = request if message.kind == "update" and refs and is_request_to_guest(refs[-1]) else None
    fields = message.to_json()
    header = Header(
        schema=1,
        id=ids.known_to_guest(mail),
        sender=sender,
        to=[to],
        thread=message.thread.strip() or message.id,
        subject=_subject(message, request, is_steering=bool(steered)),
        created=datetime.fromtimestamp(message.created_at, UTC),
        refs=[ids.known_to_guest(ref) for ref in refs] or None,
        priority="normal" if message.priority == "high" else message.priority,
        kind=_kind(steered or message, request),
        context={OUR_CONTEXT: {field: fields[field] for field in _IN_CONTEXT if fields[field]}},
    )
    attached = "".join(f"\nAttached: {attachment.path}" for attachment in message.attachments)
    return Letter(header, whole_text(message) + attached)


def refusal_of(refused: Header, id: str, reader: str, why: str) -> Letter:
    """The notice to a guest that its letter has become a dead letter in the mailbox of `reader`."""
    header = Header(
        schema=1,
        id=id,
        sender=reader,
        to=[refused.sender],
        thread=refused.thread.strip() or id,
        subject="[notice] Not delivered",
        created=datetime.now(UTC),
        refs=[refused.id],
        kind="status",
        context={OUR_CONTEXT: {"kind": "notice"}},
    )
    return Letter(header, f"Your message {refused.id} did not reach {reader}. {why}")


def is_request_to_guest(mail: GuestMail) -> bool:
    return bool(mail.offer and mail.offer.request)


def _kind(message: Message, request: Message | None) -> AmqKind:
    kind = AMQ_KINDS.get(message.kind, "status")
    if kind == "answer" and request and request.kind == "review":
        return "review_response"
    return kind


def _subject(message: Message, request: Message | None, is_steering: bool) -> str | None:
    subject = message.subject
    if not subject and request and request.subject:
        subject = f"Re: {request.subject.removeprefix('Re: ')}"
    if is_steering or message.kind in (
        "reject",
        "fail",
        "notice",
    ):  # nobody should have to open `context` to learn this
        return f"[{message.kind}] {subject or ''}".strip()
    return subject
