"""The words on Pi's cards and badge. All that a teammate wrote is escaped here: Pi passes terminal codes through."""

from collections.abc import Sequence
from typing import Any

from teammates.protocol.kinds import REQUESTS
from teammates.protocol.messages import Message
from teammates.protocol.views import MemberSummary
from teammates.text import models, people
from teammates.text.escaping import line, visible

Card = dict[str, Any]
_BODY_CHARS = 8000
_BADGE_NAME_CHARS = 20
_TONES = {"answer": "success", "reject": "error", "fail": "error", "notice": "warning"}


def plain(title: str, body: str = "", tone: str = "muted", folds: bool = False) -> Card:
    return {"tone": tone, "title": line(title, 300), "body": visible(body).expandtabs(4), "folds": folds}


def of_message(message: Message, me: str, hints: Sequence[str] = ()) -> Card:
    kind = ("urgent " if message.priority == "urgent" else "late " if message.late else "") + message.kind
    to = ", ".join(message.to)
    title = f"→ {kind} to {to}" if message.sender == me else f"← {kind} from {message.sender}"
    if me not in (message.sender, to):
        title += f" to {to}"
    text = (f"{message.subject}\n" if message.subject else "") + models.whole_text(message)
    if len(text) > _BODY_CHARS:
        text, hints = text[:_BODY_CHARS] + "…", [f"The rest: /team show {message.id}", *hints]
    attached = [f"Attached: {it.name} ({it.size:,} bytes)" for it in message.attachments]
    tone = _TONES.get(message.kind, "accent" if message.kind in REQUESTS else "muted")
    hint = "\n".join(line(it, 300) for it in (*attached, *hints))
    return plain(title, text, tone, folds=True) | {"id": message.id, "at": message.created_at, "hint": hint}


def receipt(message: Message) -> str:
    only = list(message.receipts.values())
    return line(people.receipt(only[0]), 200) if len(only) == 1 else people.receipts(message)


def badge(it: MemberSummary) -> str:
    peers = [line(name, _BADGE_NAME_CHARS) for name in it.peers]
    linked = f"{peers[0]} +{len(peers) - 1}" if len(peers) > 3 else ", ".join(peers)
    counts = {"pending": it.actionable, "unread": it.unread, "held": it.held}
    parts = [
        f"[{line(it.me.name, 64)}]" + (f" ↔ {linked}" if linked else ""),
        *(f"{count} {what}" for what, count in counts.items() if count),
        *[f"auto {it.auto}"] * (it.auto != "on"),
        it.me.status + (f": {line(it.me.why, 120)}" if it.me.why else ""),
    ]
    return " · ".join(parts)
