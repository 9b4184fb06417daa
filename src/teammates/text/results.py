"""This module words what a model is told of mail that it has sent: what happened, on one line."""

from collections.abc import Mapping
from typing import Literal

from teammates.protocol.kinds import CLOSING
from teammates.protocol.messages import Message
from teammates.text.escaping import word

# What becomes of a message at one recipient. Any other case is a trouble, which has a hint of its own.
Fate = Literal["woken", "next", "in line", "rides", "shown", "away", "pooled", "deferred", "rejected"]

_OF_ONE: dict[Fate, str] = {
    "woken": "{who} is woken",
    "next": "{who} is busy, and gets it next",
    "in line": "{who} is busy, so it waits its turn",
    "rides": "{who} reads it later, and is not woken",
    "shown": "it is shown to {who}, and wakes no model",
    "away": "it is on its way to {who}",
    "pooled": "it waits for a free {who}",
    "deferred": "{who} gets it after what it waits for",
    "rejected": "{who} is busy, and has rejected it",
}
_OF_SEVERAL = _OF_ONE | {
    "woken": "{who} are woken",
    "next": "{who} are busy, and get it next",
    "in line": "{who} are busy, so it waits its turn",
    "rides": "{who} read it later, and are not woken",
    "deferred": "{who} get it after what it waits for",
    "rejected": "{who} are busy, and have rejected it",
}
_NAMED = 3  # More recipients than this are only counted.


def outcome(message: Message, fates: Mapping[str, Fate], has_released: bool) -> str:
    """Such as `Closed 4f2a91; ana is woken.` `has_released` says that claims were released with it."""
    names_of: dict[Fate, list[str]] = {}
    for name, fate in fates.items():
        names_of.setdefault(fate, []).append(name)
    clauses = [_deed(message), *(_clause(fate, names) for fate, names in names_of.items())]
    if has_released:
        clauses.append("its claims are released")
    return f"{'; '.join(clauses)}."


def _deed(message: Message) -> str:
    if message.late:
        return f"Sent late, as {message.re} had ended"
    if message.kind in CLOSING:
        return f"Closed {message.re}"
    if message.kind == "clarify":
        return f"Asked back on {message.re}"
    if message.kind == "update":
        return f"Updated {message.re}, which stays open"
    return f"Sent {message.id}"


def _clause(fate: Fate, names: list[str]) -> str:
    if len(names) == 1:
        return _OF_ONE[fate].format(who=_named(names[0]))
    who = ", ".join(map(_named, names)) if len(names) <= _NAMED else f"{len(names)} members"
    return _OF_SEVERAL[fate].format(who=who)


def _named(recipient: str) -> str:
    return f"@{word(recipient[1:])}" if recipient.startswith("@") else word(recipient)


def on_reply_to_come(wakes: bool, waits: bool) -> str:
    """`waits` says that the model has asked to. Only if its harness cannot end its turn does it read this at once."""
    if wakes:
        return "End your turn: the reply will wake you." if waits else "The reply will wake you."
    return "" if waits else "Call team_wait for the reply."
