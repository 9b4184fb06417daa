"""A harness saves no conversation before its first message, so there is none to resume. A mark says that.

The mark is made, empty, when a headless agent is started in a new conversation. Its host writes that conversation's id
in it, and takes it away at the first run. An agent with a screen gets none, since its human may open any conversation.
"""

from contextlib import suppress
from pathlib import Path

from teammates.api.agent import Agent


def _mark_of(root: str, name: str) -> Path:
    import hashlib  # slow to import, and a host needs it only once it has joined

    return Path(root, "unused", hashlib.sha256(name.encode()).hexdigest()[:12])


def note_start(root: str, name: str, is_new: bool) -> None:
    """`is_new` says that the agent is headless, and is not told to go on with a conversation."""
    mark = _mark_of(root, name)
    with suppress(OSError):  # without it, the next start tries the conversation, and then begins a new one
        mark.unlink(missing_ok=True)
        if is_new:
            mark.parent.mkdir(0o700, exist_ok=True)
            mark.touch()


def note_seat(agent: Agent, session: str | None, is_headless: bool) -> None:
    if not is_headless:
        note_run(agent)
    elif session and is_marked(agent.team.root, agent.name, ""):
        with suppress(OSError):
            _mark_of(agent.team.root, agent.name).write_text(session, "utf-8", "replace")


def note_run(agent: Agent) -> None:
    with suppress(OSError):
        _mark_of(agent.team.root, agent.name).unlink()


def is_marked(root: str, name: str, session: str) -> bool:
    try:
        return _mark_of(root, name).read_text("utf-8", "replace") == session
    except OSError:
        return False
