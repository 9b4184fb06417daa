"""Our messages as AMQ's, and AMQ's as ours. What AMQ has no word for travels in `context.teammates`."""

import re
from contextlib import suppress
from datetime import UTC, datetime

import msgspec

from teammates.api.guests import GuestMail, Guests
from teammates.bridges.amq.letters import AmqKind, Header, Letter
from teammates.protocol.drafts import Draft
from teammates.protocol.errors import Refused
from teammates.protocol.kinds import NOTES, REPLIES, SPELLINGS, WORK, Kind, Priority
from teammates.protocol.messages import Message, new_id
from teammates.protocol.names import key_of
from teammates.text.models import whole_text

CONTEXT = "teammates"
_KEY = "amq/"  # then AMQ's id, which holds no slash
_KINDS: dict[Kind, AmqKind] = {
    "question": "question",
    "clarify": "question",
    "task": "todo",
    "review": "review_request",
    "answer": "answer",
    "reject": "answer",
    "fail": "answer",
    "decision": "decision",
}  # the rest are `status`
_REPLIES: dict[str | None, Kind] = {"question": "clarify", "status": "update", "brainstorm": "update"}  # or `answer`
_CARRIED = ("id", "kind", "priority", "task", "parent", "deadline_at", "supersedes", "late", "attachments", "where")


class Wishes(msgspec.Struct):
    """What an AMQ user may put in `context.teammates`."""

    kind: Kind | None = None
    priority: Priority | None = None
    supersedes: str | None = None  # an AMQ id


def name_of(message: Message, offer: int) -> str:
    """The AMQ id of one offer of our message. It starts with the time, because AMQ drains in the order of names."""
    return f"{datetime.fromtimestamp(message.created_at, UTC):%Y-%m-%dT%H-%M-%S.%f}Z_team{offer}_{message.id}"


def id_in(name: str) -> str | None:
    """Our id in an AMQ id, or in the name of a file about it."""
    return found[1] if (found := re.search(r"Z_team\d+_([0-9a-f]{16})", name)) else None


def amq_id(parcel: GuestMail) -> str:
    """The id by which the guest knows a message."""
    if parcel.key and parcel.key.startswith(_KEY):
        return parcel.key.split("/")[1]
    return name_of(parcel.message, parcel.offer.offer if parcel.offer else 1)


def letter_of(parcel: GuestMail, above: list[GuestMail], sender: str, to: str) -> Letter:
    """`above` are the task that a reply belongs to, and the request that it answers."""
    message, kind = parcel.message, _KINDS.get(parcel.message.kind, "status")
    subject = message.subject
    if above:
        request = above[-1].message
        subject = subject or (request.subject and f"Re: {request.subject.removeprefix('Re: ')}")
        kind = "review_response" if (kind, request.kind) == ("answer", "review") else kind
    if message.kind in ("reject", "fail", "notice"):  # nobody should have to open `context` to learn this
        subject = f"[{message.kind}] {subject or ''}".strip()
    fields = message.to_json()
    header = Header(
        schema=1,
        id=amq_id(parcel),
        sender=sender,
        to=[to],
        thread=message.thread.strip() or message.id,
        subject=subject,
        created=datetime.fromtimestamp(message.created_at, UTC),
        refs=[amq_id(it) for it in above] or None,
        priority="normal" if message.priority == "high" else message.priority,
        kind=kind,
        context={CONTEXT: {field: fields[field] for field in _CARRIED if fields[field]}},
    )
    return Letter(header, whole_text(message) + "".join(f"\nAttached: {it.path}" for it in message.attachments))


def post(guests: Guests, guest: str, letter: Letter, to: list[str], now: float) -> None:
    """Send a guest's letter, unless that has been done. It was in the mailbox of `to[0]`; the rest have copies."""
    header, key = letter.header, _KEY + letter.header.id
    if (first := guests.parcel(guest, key=key)) and not _went_to(first, to[0]):
        key, to = f"{key}/{to[0]}", to[:1]
        first = guests.parcel(guest, key=key)
    if first:
        return
    context = dict(header.context or {})
    try:
        wishes = msgspec.convert(context.pop(CONTEXT, {}), Wishes)
    except msgspec.ValidationError as error:
        raise Refused("invalid_header", f"context.{CONTEXT} is not valid: {str(error)[:300]}.") from None
    rest = {name: value for name, value in (("labels", header.labels), ("context", context)) if value}
    extra = ("context.json", msgspec.json.encode(rest)) if rest else None
    parent = _find(guests, guest, header.refs[-1], to[0]) if header.refs else None
    draft = Draft(new_id(now), "note", letter.body or header.subject or "", ",".join(to), key=key, yes=True)
    subject = None if parent and (header.subject or "").startswith("Re: ") else header.subject  # it would say nothing
    draft = draft._replace(subject=subject or None, priority=wishes.priority or header.priority or "normal")
    if parent and parent.offer:
        guests.taken(guest, parent.message.id, proven=True)
    if parent and (kind := _reply_kind(header, wishes, parent, to[0])):
        with suppress(Refused):  # the request has ended, so this is mail like any other
            guests.say(guest, draft._replace(kind=kind, re=parent.message.id), extra)
            return
    kind = _new_kind(header, wishes, parent)
    if kind not in (*WORK, *NOTES):
        # An answer that closes nothing. If it may be meant for an open request, its asker must hear of it now.
        awaited = kind != "update" and (parent is None or guests.owes(guest, to[0]))
        kind, draft = "note", draft._replace(priority="urgent" if awaited else draft.priority)
    old = _find(guests, guest, wishes.supersedes, to[0]) if wishes.supersedes else None
    draft = draft._replace(kind=kind, to=to[0] if header.refs else draft.to, thread=header.thread)
    guests.say(guest, draft._replace(supersedes=old.message.id if old else None), extra)


def _went_to(parcel: GuestMail, name: str) -> bool:
    return key_of(name) in map(key_of, parcel.message.to)


def _find(guests: Guests, guest: str, ref: str, reader: str) -> GuestMail | None:
    return guests.parcel(guest, id_in(ref), f"{_KEY}{ref}/{reader}") or guests.parcel(guest, key=_KEY + ref)


def _reply_kind(header: Header, wishes: Wishes, parent: GuestMail, to: str) -> Kind | None:
    """What a letter is to the request that it names, if it goes to that request's other party."""
    if parent.offer and parent.offer.request and key_of(parent.message.sender) == key_of(to):
        return wishes.kind if wishes.kind in REPLIES else _REPLIES.get(header.kind, "answer")
    adds_to_its_own = parent.key and parent.message.kind in WORK and _went_to(parent, to) and not wishes.supersedes
    return "update" if adds_to_its_own and _new_kind(header, wishes, parent) not in (*WORK, "decision") else None


def _new_kind(header: Header, wishes: Wishes, parent: GuestMail | None) -> Kind:
    """`amq reply` copies its parent's kind, so `todo` or `decision` in a reply to the same is only an answer."""
    copied = parent and header.kind in ("todo", "decision") and header.kind == _KINDS.get(parent.message.kind)
    return wishes.kind or ("answer" if copied else SPELLINGS[header.kind or ("answer" if header.refs else "question")])
