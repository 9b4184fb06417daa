"""Records about messages: what the asker's side and the worker's side tell each other, on one machine as between two.

Each fact has one writer. `Mail` and `Ended` come from the machine that accepted the message, `Progress` from the
recipient's. The records that are not about a message are in `team_records.py`.

Records wait in stores through an upgrade, so a new field goes last, and has a default.
"""

from typing import Literal, NamedTuple

from teammates.protocol.changes import Change
from teammates.protocol.messages import Message
from teammates.protocol.states import Ending, State

# To each other machine there are two numbered streams, so that a file holds up no other mail.
MAIL_STREAM = 0
FILE_STREAM = 1  # carries only the chunks of attachments


class Target(NamedTuple):
    """One recipient of a `Mail`, for whom the receiving machine makes an offer."""

    recipient: str  # a member's key
    offer: int = 1  # rises each time the message is offered anew
    attempt: int = 1
    named: bool = True  # addressed by name, not as one of a group
    pool: str | None = None  # the label, if the request came from a pool
    worked: float = 0  # the seconds of its limit that earlier workers have used
    is_read: bool = False  # on another machine, so it is only to be kept


class Mail(NamedTuple):
    """A message, on its way to the machine of some of its recipients."""

    message: Message
    targets: tuple[Target, ...]  # empty if the message is sent only to be kept in that machine's history
    last_chunk: int = 0  # the number, in the stream of files, of the last chunk of its attachments


class Progress(NamedTuple):
    """How an offer stands on its recipient's machine."""

    id: str
    recipient: str
    offer: int
    state: State
    position: int | None
    attempt: int
    reason: str | None
    final: bool = False  # the ending holds even for a request from a pool
    worked: float = 0  # the seconds of its limit that have been used


class Ended(NamedTuple):
    """The outcome that the asker's machine has committed for an offer."""

    id: str
    recipient: str
    offer: int
    outcome: Ending
    reason: str | None
    reply: str | None


class Asked(NamedTuple):
    """A copy of an open request, for the machine that its asker has moved to."""

    message: Message


class CallOff(NamedTuple):
    """An asker who has moved cancels or supersedes a request that another machine accepted."""

    id: str
    ending: Literal["canceled", "superseded"]
    reason: str


class Changed(NamedTuple):
    """How a task's change stands. The worker's machine tells the asker's, which passes it on to any later worker."""

    id: str
    worker: str
    change: Change


class Chunk(NamedTuple):
    """Part of an attachment. In the outbox it has no data yet."""

    id: str  # of the message
    place: int  # the file's index among the message's attachments
    name: str
    start: int  # the offset in the file, or -1 if the chunk was sent empty
    data: str = ""  # base64
    size: int = 0  # of the whole file


# A store of format 1 sends this after its migration. It is no part of a file, and says that all files have gone out.
ALL_FILES_SENT = Chunk("0" * 16, 0, "-", -1)

MailRecord = Mail | Progress | Ended | Asked | CallOff | Changed | Chunk
