"""A persona says who an agent is. Only its name, description and labels are shared with the team."""

import os
from typing import Any, NamedTuple

from teammates.protocol.errors import Usage
from teammates.protocol.names import labels_of, split

FILE = "persona.yaml"
_MOST_ALIKE = 64  # members that one count may stand for
TEMPLATE = """\
# Shared with the team:
name: {name}
description: ""  # what this agent does, so that teammates know what to ask it for
labels: []  # teammates reach everyone with a label as @label

# Private, and all optional:
# systemPrompt: >
#   You are a careful reviewer.
# provider: anthropic
# model: claude-sonnet-4-5
# thinkingLevel: medium  # off, minimal, low, medium, high, xhigh or max
# when_busy: queue  # or reject
# harness: pi  # for `team up`; `team doctor` lists the harnesses
# args: []  # for `team up`: the harness's own arguments
"""


class Persona(NamedTuple):
    name: str | None = None
    description: str | None = None
    system_prompt: str | None = None
    provider: str | None = None
    model: str | None = None
    thinking_level: str | None = None
    labels: list[str] | None = None
    when_busy: str | None = None
    harness: str | None = None
    args: tuple[str, ...] = ()  # for the harness, when `team up` starts it
    hints: tuple[str, ...] = ()  # about keys that were ignored
    # These come only from an agent file, and are in the words of the harness that it was written for.
    written_for: str | None = None
    tools: tuple[str, ...] | None = None  # None stands for all
    disallowed_tools: tuple[str, ...] = ()
    settings: dict[str, Any] | None = None  # such as its permissions, or its sandbox

    @property
    def has_limits(self) -> bool:
        return self.tools is not None or bool(self.disallowed_tools or self.settings)

    def has_limits_of(self, other: "Persona") -> bool:
        """A persona that has been kept has lists in place of tuples."""
        ours, theirs = (
            (None if it.tools is None else list(it.tools), list(it.disallowed_tools), it.settings)
            for it in (self, other)
        )
        return ours == theirs

    @property
    def decides_what_is_asked(self) -> bool:
        """If so, we allow nothing on the human's behalf that its harness asks about."""
        return bool((self.settings or {}).keys() & {"permission", "permissionMode", "approval_policy"})


def in_folder(folder: str) -> Persona:
    """The folder's persona, or an empty one if it has none."""
    path = os.path.join(folder, FILE)
    return load(path) if os.path.exists(path) else Persona()


def name_of(folder: str) -> str:
    """What an agent is called if nothing names it. The caller cuts it to length."""
    return os.path.basename(folder).lstrip(".@").replace(",", " ") or "agent"


def of_shorthand(text: str) -> list[Persona]:
    """A persona for each of the members that `HARNESS[:COUNT][@LABEL]` stands for."""
    start, *labels = text.split("@")
    harness, colon, count = start.partition(":")
    if not harness or not all(labels) or ":" in "".join(labels):
        raise Usage("usage", f"{text[:100]!r} is not HARNESS[:COUNT][@LABEL], such as claude:2 or codex@review.")
    persona = Persona(harness=harness.lower(), labels=split(labels_of(labels)) or None)
    return [persona] * (count_of(count) if colon else 1)


def count_of(text: str) -> int:
    if not (text.isdecimal() and len(text) < 10 and int(text) <= _MOST_ALIKE):
        raise Usage("usage", f"A count must be a whole number up to {_MOST_ALIKE}, not {text[:50]!r}.")
    return int(text)


def load(path: str) -> Persona:
    from teammates.commands.persona_file import read  # YAML takes longer to import than all of this package

    fields, hints = read(path)
    return Persona(**fields, hints=tuple(hints))
