"""`persona.yaml` says who an agent is. Only its name, description and labels are shared with the team."""

import os
from typing import NamedTuple

FILE = "persona.yaml"
TEMPLATE = """\
# Shared with the team:
name: {name}
description: >
  What this agent does, so that teammates know what to ask it for.
labels: []  # teammates reach everyone with a label as @label

# Private, and all optional:
# systemPrompt: >
#   You are a careful reviewer.
# provider: anthropic
# model: claude-sonnet-4-5
# thinkingLevel: medium  # off, minimal, low, medium, high, xhigh or max
# when_busy: queue  # or reject
# harness: pi  # for `team up`; `team doctor` lists the harnesses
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
    hints: tuple[str, ...] = ()  # about keys that were ignored


def in_folder(folder: str) -> Persona:
    """The folder's persona, or an empty one if it has none."""
    path = os.path.join(folder, FILE)
    return load(path) if os.path.exists(path) else Persona()


def name_of(folder: str) -> str:
    """What an agent is called if nothing names it. The caller cuts it to length."""
    return os.path.basename(folder).lstrip(".@").replace(",", " ") or "agent"


def load(path: str) -> Persona:
    from teammates.commands.persona_file import read  # YAML takes longer to import than all of this package

    fields, hints = read(path)
    return Persona(**fields, hints=tuple(hints))
