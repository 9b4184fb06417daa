"""A send with a key (`--id`) is safe to repeat: the same draft gives back the first message, and another is refused."""

import json

from teammates.engine.transaction import Tx
from teammates.protocol import limits
from teammates.protocol.drafts import Draft
from teammates.protocol.errors import Refused
from teammates.protocol.kinds import WORK
from teammates.protocol.messages import Attachment, Message
from teammates.protocol.names import HUMAN, key_of, split
from teammates.protocol.rows import MemberRow
from teammates.protocol.states import PENDING


def first_of(tx: Tx, sender: MemberRow, draft: Draft) -> Message | None:
    """The message that this draft repeats, if any. One that has been pruned is rebuilt from the draft."""
    rows = tx.db.run("sent", sender.key, draft.key)
    if not rows:
        return None
    id, digest, created_at, files = rows[0]
    first = tx.find_message(id)
    if _differs(draft, digest or (_likeness(first) if first else None)):
        raise reused(draft, id)
    if first and _is_asked_again(tx, first):
        return None
    tx.durable = True  # the first send may have died before its sync
    if first:
        return first
    made = Message(id, sender.name, tuple(split(draft.to or "")), draft.kind, draft.body, "", created_at, sender.key)
    attached = [Attachment(name, "", size, crc, "it was pruned") for name, size, crc in json.loads(files or "[]")]
    made = made._replace(attachments=tuple(attached))
    task = id if draft.kind in WORK else None
    return tx.cache(made._replace(subject=draft.subject, thread=draft.thread or "", re=draft.re, task=task))


def remember(tx: Tx, sender: MemberRow, draft: Draft) -> None:
    """From now on the key stands for this draft, and no longer for a reply to an earlier offer."""
    tx.db.run("free_key", sender.key, draft.key)
    files = [(file.name, file.size, file.checksum) for file in draft.attachments]
    tx.db.run("add_sent", sender.key, draft.key, draft.id, _digest(draft), tx.now, json.dumps(files) if files else None)


def outlast(tx: Tx, number: int) -> None:
    """A message is about to be pruned. If format 1 has left its key with no digest, its likeness takes that place."""
    for author, key, id in tx.db.run("sent_without_digest", number):
        tx.db.run("set_digest", author, key, _likeness(tx.message(id)))


def reused(draft: Draft, first: str) -> Refused:
    problem = f"The id {draft.key!r} was used for a different message, {first}, so nothing was sent."
    return Refused("id_reused", f"{problem} Give this one an id of its own.")


def _likeness(message: Message) -> str:
    """What can be compared without a digest, which format 1 did not keep. It is a JSON list."""
    return json.dumps([_hash([message.kind, message.body]), message.re, [key_of(name) for name in message.to]])


def _differs(draft: Draft, known: str | None) -> bool:
    """Compare with a digest or a likeness. For the latter, groups are left out, as their members may change."""
    if not (known and known.startswith("[")):
        return known not in (None, _digest(draft))
    text, re, to = json.loads(known)
    named = {key_of(name) for name in split(draft.to or "") if name[0] not in "@*"} - {HUMAN}
    is_same = text == _hash([draft.kind, draft.body]) and _end_of(draft.re) in ("", _end_of(re))
    return not (is_same and named <= set(to))


def _digest(draft: Draft) -> str:
    """A hash of all that a repeat must share with the first. It omits the deadline, which a script may recompute."""
    to = sorted(key_of(name) for name in split(draft.to or ""))
    files = [file.name for file in draft.attachments]
    what = draft.kind, draft.body, draft.subject, draft.thread, draft.priority, files
    links = _end_of(draft.re), _end_of(draft.parent), _end_of(draft.supersedes), sorted(map(_end_of, draft.after))
    return _hash([to, what, links, bool(draft.any), draft.limit])


def _hash(parts: list[object]) -> str:
    from hashlib import sha256

    return sha256(json.dumps(parts).encode()).hexdigest()[:32]


def _end_of(id: str | None) -> str:
    """Once a message has been pruned, its short id can no longer be made whole."""
    return (id or "")[-limits.SHORT_ID_CHARS :]


def _is_asked_again(tx: Tx, reply: Message) -> bool:
    """Whether the request has come back to this reply's author since. Then the same words are a new reply."""
    request = tx.find_message(reply.re)
    offer = request and tx.offer_to(request, reply.author)
    if not (offer and offer.lane in PENDING):
        return False
    return offer.offer > reply.offer or bool(tx.db.value("is_withheld", reply.id))
