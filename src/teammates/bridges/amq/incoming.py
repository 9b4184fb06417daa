"""This module sends a guest's AMQ letter to the team, as a reply if it is one and otherwise as a new message."""

from contextlib import suppress

import msgspec

from teammates.api.guests import GuestMail, Guests
from teammates.bridges.amq import ids
from teammates.bridges.amq.letters import OUR_CONTEXT, Header, Letter
from teammates.bridges.amq.outgoing import AMQ_KINDS, is_request_to_guest
from teammates.protocol.drafts import Draft
from teammates.protocol.errors import Refused
from teammates.protocol.kinds import CLOSING, NOTES, REPLIES, SPELLINGS, WORK, Kind, Priority
from teammates.protocol.messages import new_id
from teammates.protocol.names import key_of

# What a letter of each AMQ kind is, as a reply to a request. Any other kind is the answer.
_REPLY_KINDS: dict[str | None, Kind] = {"question": "clarify", "status": "update", "brainstorm": "update"}


class Overrides(msgspec.Struct):
    """What an AMQ user may put in `context.teammates`, to say what AMQ has no word for."""

    kind: Kind | None = None
    priority: Priority | None = None
    supersedes: str | None = None  # an AMQ id


def post(guests: Guests, guest: str, letter: Letter, to: list[str], now: float) -> None:
    """Send a guest's letter, unless that has been done. It was in the mailbox of `to[0]`; the rest have copies."""
    header = letter.header
    reader = to[0]
    key = ids.key_for(header.id)
    sent = guests.find_mail(guest, key=key)
    if sent and not _went_to(sent, reader):  # another copy was sent on, and this reader was not among its recipients
        key = ids.key_for(header.id, reader)
        to = [reader]
        sent = guests.find_mail(guest, key=key)
    if sent:
        return

    overrides = _overrides(header)
    attachment = _context_file(header)
    ref = _find(guests, guest, header.refs[-1], reader) if header.refs else None  # the message that it replies to
    draft = Draft(new_id(now), "note", letter.body or header.subject or "", ",".join(to), key=key, yes=True)
    draft = draft._replace(subject=_subject(header, ref), priority=overrides.priority or header.priority or "normal")
    if ref:
        request = _request_behind(guests, guest, ref)
        for mail in (ref, request):
            if mail.offer:
                guests.taken(guest, mail.message.id, proven=True)
        if is_request_to_guest(request):  # an update to it has its kind, which the letter may have copied
            ref = request
        reply_kind = _reply_kind(header, overrides, ref, request, reader)
        if reply_kind:
            with suppress(Refused):  # the request has ended, so this is mail like any other
                guests.say(guest, draft._replace(kind=reply_kind, re=request.message.id), attachment)
                return

    kind = _new_kind(header, overrides, ref)
    if kind not in (*WORK, *NOTES):
        # This reply closes nothing. If it may be meant for an open request, its asker must hear of it now.
        if kind != "update" and (ref is None or guests.owes(guest, reader)):
            draft = draft._replace(priority="urgent")
        kind = "note"
    if header.refs:
        draft = draft._replace(to=reader)
    if overrides.supersedes:
        superseded = _find(guests, guest, overrides.supersedes, reader)
        draft = draft._replace(supersedes=superseded.message.id if superseded else None)
    guests.say(guest, draft._replace(kind=kind, thread=header.thread), attachment)


def _overrides(header: Header) -> Overrides:
    try:
        return msgspec.convert((header.context or {}).get(OUR_CONTEXT, {}), Overrides)
    except msgspec.ValidationError as error:
        raise Refused("invalid_header", f"context.{OUR_CONTEXT} is not valid: {str(error)[:300]}.") from None


def _context_file(header: Header) -> tuple[str, bytes] | None:
    """The name and content of an attachment that holds a letter's labels and its own context, if it has any."""
    context = {name: value for name, value in (header.context or {}).items() if name != OUR_CONTEXT}
    content = {name: value for name, value in (("labels", header.labels), ("context", context)) if value}
    return ("context.json", msgspec.json.encode(content)) if content else None


def _subject(header: Header, ref: GuestMail | None) -> str | None:
    if not header.subject or (ref and header.subject.startswith("Re: ")):  # `amq reply` makes those; they add nothing
        return None
    return header.subject


def _went_to(mail: GuestMail, name: str) -> bool:
    return key_of(name) in map(key_of, mail.message.to)


def _find(guests: Guests, guest: str, amq_id: str, reader: str) -> GuestMail | None:
    """The message that an AMQ id stands for, whether it is one of ours or one that the guest has sent."""
    found = guests.find_mail(guest, ids.ours_in(amq_id), ids.key_for(amq_id, reader))
    return found or guests.find_mail(guest, key=ids.key_for(amq_id))


def _request_behind(guests: Guests, guest: str, ref: GuestMail) -> GuestMail:
    """The request that a message carries on, as an update or the answer to a clarify does; or else the message."""
    is_last_word = ref.message.kind in CLOSING and ref.message.re == ref.message.task
    if ref.message.kind == "clarify" or is_last_word:
        return ref
    while ref.message.re and not is_request_to_guest(ref):
        earlier = guests.find_mail(guest, ref.message.re)
        if earlier is None:
            break
        ref = earlier
    return ref


def _reply_kind(header: Header, overrides: Overrides, ref: GuestMail, request: GuestMail, reader: str) -> Kind | None:
    """What a reply to `ref` is to the request behind that, if it goes to the request's other party."""
    guest_is_worker = is_request_to_guest(request) and key_of(request.message.sender) == key_of(reader)
    if guest_is_worker:
        return overrides.kind if overrides.kind in REPLIES else _REPLY_KINDS.get(header.kind, "answer")
    guest_is_asker = request.key and request.message.kind in WORK and _went_to(request, reader)
    stands_alone = overrides.supersedes or _new_kind(header, overrides, ref) in (*WORK, "decision")
    return "update" if guest_is_asker and not stands_alone else None


def _new_kind(header: Header, overrides: Overrides, ref: GuestMail | None) -> Kind:
    """The kind of a letter that is no reply to an open request."""
    if overrides.kind:
        return overrides.kind
    if not header.kind:
        return "answer" if header.refs else "question"
    if ref and header.kind in ("todo", "decision") and header.kind == AMQ_KINDS.get(ref.message.kind):
        return "answer"  # `amq reply` has only copied the kind of the letter that it replies to
    return SPELLINGS[header.kind]
