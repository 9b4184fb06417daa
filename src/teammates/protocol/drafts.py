"""What a member asks to send. The engine makes a message of it, or refuses."""

from typing import TYPE_CHECKING, NamedTuple

from teammates.protocol import limits
from teammates.protocol.errors import Usage
from teammates.protocol.kinds import REPLIES, WORK, Kind, Priority
from teammates.protocol.messages import Attachment, Place, check_message, check_text

if TYPE_CHECKING:
    from teammates.protocol.repository import Planned, Snapshot
else:  # `NamedTuple` would compile a quoted annotation, and starting the compiler costs each command a millisecond
    Planned = Snapshot = tuple

_NOT_FOR_A_REPLY = ("thread", "parent", "supersedes", "any", "if_online")


class Draft(NamedTuple):
    id: str  # the id that the message will have
    kind: Kind
    body: str
    to: str | None = None  # as it was typed; in a reply with no `re`, the asker of the request that is meant
    re: str | None = None  # in a reply, the id of the request
    key: str | None = None  # the sender's own id, which makes the send safe to repeat
    subject: str | None = None
    thread: str | None = None
    priority: Priority = "normal"
    parent: str | None = None
    deadline_at: float | None = None
    supersedes: str | None = None
    after: tuple[str, ...] = ()
    any: bool = False  # send it to the label's pool
    if_online: bool = False
    yes: bool = False  # wake any number of members
    attachments: tuple[Attachment, ...] = ()
    where: Place | None = None
    snapshot: Snapshot | None = None  # in an answer from a worktree, what it proposes
    hints: tuple[str, ...] = ()  # for its sender, of what git has found
    planned: Planned | None = None  # in a task from a plan, its item
    limit: float | None = None  # seconds of work
    typed: bool = False  # a person typed its text


def check_options(draft: Draft) -> None:
    """Refuse options that do not fit the draft's kind, since dropping one in silence would mislead its sender."""
    if draft.kind not in WORK and (draft.deadline_at is not None or draft.after):
        raise Usage("bad_option", "Only a request can have a deadline, or come after another.")
    if draft.kind not in WORK and draft.limit is not None:
        raise Usage("bad_option", "Only a request can have a limit.")
    if draft.kind in REPLIES:
        given = [name for name in _NOT_FOR_A_REPLY if getattr(draft, name)]
        if given:
            raise Usage("bad_option", f"A reply belongs to its request, so it takes no {' or '.join(given)}.")
    if draft.key is not None:
        check_text(draft.key, "id", limits.THREAD_CHARS)
    if draft.key == "":
        raise Usage("bad_option", "The id is empty, and would make every later such send a repeat of this one.")


def check_draft(draft: Draft) -> None:
    check_message(draft.body, draft.subject, draft.thread, draft.attachments)
