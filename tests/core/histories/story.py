"""A history in words, for whoever reads a failure."""

import re

from teammates import Member
from teammates.api.agent import TakenMail
from teammates.api.deliveries import Delivery
from teammates.protocol.messages import Message


def text(story):
    return "\n".join(it if isinstance(it, str) else _call(*it) for it in story)


def _call(machine, owner, method, values, options, result):
    who = owner.name if isinstance(owner, Member) else type(owner).__name__.lower()
    given = [*map(_short, values), *(f"{name}={_short(value)}" for name, value in options.items() if value)]
    return f"{machine} {who}.{method}({', '.join(given)})" + ("" if result is None else f" → {_short(result)}")


def _short(value):
    if isinstance(value, TakenMail):
        return _short(value.deliveries)
    if isinstance(value, Delivery):
        return _short(value.message)
    if isinstance(value, Message):
        return f"{value.kind} {value.id}"
    if isinstance(value, list):
        return f"[{', '.join(map(_short, value))}]"
    return re.sub(r"(/dev/shm|/private/tmp)/\w+", "", str(value))[:32]  # the folder differs from run to run
