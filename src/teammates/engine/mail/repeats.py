"""Sends that carry a key (`--id`): the same again gives back the first, and anything else is refused."""

import json

from teammates.engine.transaction import Tx
from teammates.protocol.drafts import Draft
from teammates.protocol.errors import Refused
from teammates.protocol.kinds import WORK
from teammates.protocol.messages import Message
from teammates.protocol.names import HUMAN, key_of, split
from teammates.protocol.rows import MemberRow


def remember(tx: Tx, sender: MemberRow, draft: Draft) -> None:
    tx.db.run("add_sent", sender.key, draft.key, draft.id, _digest(draft), tx.now)


def first_of(tx: Tx, sender: MemberRow, draft: Draft) -> Message | None:
    """The message that this draft repeats. One that has been pruned is made again, with no receipts."""
    rows = tx.db.run("sent", sender.key, draft.key)
    if not rows:
        return None
    id, digest, created_at = rows[0]
    first = tx.find_message(id)
    if digest != _digest(draft) if digest else first and _differs(first, draft):
        raise reused(draft, id)
    tx.durable = True  # the first send may have died before its sync
    if first:
        return first
    made = Message(id, sender.name, tuple(split(draft.to or "")), draft.kind, draft.body, "", created_at, sender.key)
    task = id if draft.kind in WORK else None
    return tx.cache(made._replace(subject=draft.subject, thread=draft.thread or "", re=draft.re, task=task))


def _differs(first: Message, draft: Draft) -> bool:
    """For a key of format 1, which kept no digest. What a group stood for at the time is not known."""
    named = {key_of(name) for name in split(draft.to or "") if name[0] not in "@*"} - {HUMAN}
    is_same = (first.kind, first.body) == (draft.kind, draft.body) and draft.re in (None, first.re)
    return not (is_same and named <= set(map(key_of, first.to)))


def reused(draft: Draft, first: str) -> Refused:
    problem = f"The id {draft.key!r} was used for a different message, {first}, so nothing was sent."
    return Refused("id_reused", f"{problem} Give this one an id of its own.")


def _digest(draft: Draft) -> str:
    """Of all that a repeat must have in common with the first. A script may well work out its deadline anew."""
    from hashlib import sha256

    to = sorted(key_of(name) for name in split(draft.to or ""))
    what = draft.kind, draft.body, draft.subject, draft.thread, draft.priority, [it.name for it in draft.attachments]
    links = draft.re, draft.parent, draft.supersedes, sorted(draft.after), bool(draft.any)
    return sha256(json.dumps([to, what, links]).encode()).hexdigest()[:32]
