"""A harness saves no conversation before its first message, so there is none to resume. A mark says that.

The host of a headless agent sets the mark when it joins in a new conversation, and takes it away at the first run.
An agent with a screen gets none, since its human may have opened a conversation that was saved long ago.
"""

from contextlib import suppress
from pathlib import Path

from teammates.api.agent import Agent


def _mark_of(root: str, name: str) -> Path:
    import hashlib  # slow to import, and a host needs it only once it has joined

    return Path(root, "unused", hashlib.sha256(name.encode()).hexdigest()[:12])


def note_seat(agent: Agent, is_headless: bool) -> None:
    if not is_headless:
        note_run(agent)
    elif not agent.is_resumed:
        mark = _mark_of(agent.team.root, agent.name)
        with suppress(OSError):  # without it, the next start tries the conversation, and then begins a new one
            mark.parent.mkdir(0o700, exist_ok=True)
            mark.touch()


def note_run(agent: Agent) -> None:
    with suppress(OSError):
        _mark_of(agent.team.root, agent.name).unlink()


def is_marked(root: str, name: str) -> bool:
    return _mark_of(root, name).exists()
