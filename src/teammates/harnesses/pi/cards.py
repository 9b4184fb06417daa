"""This module words Pi's cards and badge. It escapes all that a teammate wrote, as Pi passes terminal codes through."""

from collections.abc import Callable, Sequence
from typing import Any

from teammates.protocol.messages import Message
from teammates.protocol.views import MemberSummary
from teammates.text import tones, views
from teammates.text.escaping import line, visible
from teammates.text.tones import Tone
from teammates.text.views import MessageView

Card = dict[str, Any]

# The colour of Pi's theme that each tone is drawn in.
COLOURS: dict[Tone, str] = {
    "plain": "text",
    "strong": "text",
    "good": "success",
    "busy": "accent",
    "warn": "warning",
    "bad": "error",
    "aside": "customMessageLabel",
    "quiet": "muted",
    "faint": "dim",
}
_BODY_CHARS = 8000
_BADGE_NAME_CHARS = 20
_BADGE_PEERS = 3  # Of more peers than this, the badge names only the first.


def plain(title: str, body: str = "", colour: str = "muted", folds: bool = False) -> Card:
    """A card that is not of a message. If it `folds`, Pi shows only the start of a long body until it is asked."""
    return {"tone": colour, "title": line(title, 300), "body": visible(body).expandtabs(4), "folds": folds}


def warning(title: str) -> Card:
    return plain(title, colour=COLOURS["warn"])


def of_message(message: Message, me: str, hints: Sequence[str], shortened: Callable[[str], str]) -> Card:
    """The `hints` go under the body."""
    body = shortened(views.as_written(message, views.titled_text(message)))
    footer = [f"Attached: {file.name} ({file.size:,} bytes)" for file in message.attachments]
    if message.sender != me and (work := MessageView(message).work):  # Its own would soon be out of date.
        footer.append(" · ".join(work))
    if len(body) > _BODY_CHARS:
        body = body[:_BODY_CHARS] + "…"
        footer.append(f"The rest: /team show {message.id}")
    footer += hints
    card = plain(_title(message, me), body, COLOURS[tones.tone_of_kind(message.kind)], folds=True)
    hint = shortened("\n".join(line(hint, 300) for hint in footer))
    return card | {"id": message.id, "short_id": shortened(message.id), "at": message.created_at, "hint": hint}


def _title(message: Message, me: str) -> str:
    kind: str = message.kind
    if message.priority == "urgent":
        kind = f"urgent {kind}"
    elif message.late:
        kind = f"late {kind}"
    to = ", ".join(message.to)
    if message.sender == me:
        return f"→ {kind} to {to}"
    if to == me:
        return f"← {kind} from {message.sender}"
    return f"← {kind} from {message.sender} to {to}"


def receipt(message: Message) -> str:
    """How a message stands. Its recipients are named only if there are several."""
    receipts = list(message.receipts.values())
    if len(receipts) == 1:
        return line(views.receipt_text(receipts[0]), 200)
    view = MessageView(message)
    return str(view.receipts or view.withheld)


def badge(summary: MemberSummary) -> str:
    """The member's line in Pi's footer."""
    me = summary.me
    who = f"[{line(me.name, 64)}]"
    peers = [line(name, _BADGE_NAME_CHARS) for name in summary.peers]
    if len(peers) > _BADGE_PEERS:
        who += f" ↔ {peers[0]} +{len(peers) - 1}"
    elif peers:
        who += f" ↔ {', '.join(peers)}"
    counts = {"pending": summary.actionable, "unread": summary.unread, "held": summary.held}
    parts = [who, *(f"{count} {what}" for what, count in counts.items() if count)]
    if summary.auto != "on":
        parts.append(f"auto {summary.auto}")
    parts.append(f"{me.status}: {line(me.why, 120)}" if me.why else me.status)
    return " · ".join(parts)
