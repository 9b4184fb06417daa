"""This module reads and writes letters, which are AMQ's message files.

A letter is the line `---json`, a JSON header, the line `---`, and a Markdown body.
"""

from datetime import datetime
from typing import Annotated, Any, Literal, NamedTuple

import msgspec

from teammates.protocol.errors import Refused

FILE_BYTES = 10 << 20  # AMQ's own limit
HANDLE = r"\A[a-z0-9_][a-z0-9_-]{0,63}\Z"
OUR_CONTEXT = "teammates"  # our key in a header's `context`
ID_BYTES = 160  # with a handle, it must fit in the file name of a receipt

AmqKind = Literal["brainstorm", "review_request", "review_response", "question", "answer", "decision", "status", "todo"]
Handle = Annotated[str, msgspec.Meta(pattern=HANDLE)]
Time = Annotated[datetime, msgspec.Meta(tz=True)]


class Header(msgspec.Struct, kw_only=True, omit_defaults=True, rename={"sender": "from"}):
    schema: int | None = None
    id: Annotated[str, msgspec.Meta(pattern=r"\A[^./\\\x00][^/\\\x00]*\Z")]
    sender: Handle
    to: Annotated[list[Handle], msgspec.Meta(min_length=1)]
    thread: Annotated[str, msgspec.Meta(min_length=1)]
    subject: str | None = None
    created: Time
    refs: list[str] | None = None  # the parent's refs, then the parent's id
    priority: Literal["urgent", "normal", "low", ""] | None = None
    kind: AmqKind | Literal[""] | None = None
    labels: list[str] | None = None
    context: dict[str, Any] | None = None
    reply_to: str | None = None  # `handle@session`, if the sender named a session or a project
    reply_project: str | None = None
    from_project: str | None = None

    def is_from_outside(self, session: str) -> bool:
        """Whether its sender is in another root than the one whose folder has this name."""
        is_from_another_session = bool(self.reply_to) and self.reply_to != f"{self.sender}@{session}"
        return is_from_another_session or bool(self.reply_project or self.from_project)


class Letter(NamedTuple):
    header: Header
    body: str

    def to_bytes(self) -> bytes:
        header = msgspec.json.format(msgspec.json.encode(self.header))
        return b"---json\n%b\n---\n%b\n" % (header, self.body.encode())


def parse(data: bytes) -> Letter:
    """A message, or a refusal whose code is one of AMQ's reasons for a dead letter."""
    if len(data) > FILE_BYTES:
        raise Refused("parse_error", "The file is over AMQ's limit of 10 MiB.")
    try:
        text = data.decode("utf-8-sig").replace("\r\n", "\n")
        head, ended, body = text.partition("---\n")  # valid JSON cannot hold this, so it ends the header
        if not (head.startswith("---json\n") and ended):
            raise Refused("parse_error", "The file must start with the line ---json, a header, and the line ---.")
        header = msgspec.json.decode(head.removeprefix("---json\n"), type=Header)
    except UnicodeDecodeError as error:
        raise Refused("parse_error", f"The file is not UTF-8, at byte {error.start}.") from None
    except msgspec.ValidationError as error:
        raise Refused("invalid_header", f"The header is not valid: {str(error)[:300]}.") from None
    except (msgspec.DecodeError, RecursionError) as error:
        raise Refused("parse_error", f"The header cannot be read: {error}.") from None
    if len(header.id.encode()) > ID_BYTES:
        raise Refused("invalid_header", f"The id is over the limit of {ID_BYTES} bytes.")
    return Letter(header, body.removesuffix("\n"))
