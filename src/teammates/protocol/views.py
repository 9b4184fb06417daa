"""What a reader is shown of members, claims and the log."""

from typing import Any, NamedTuple

from teammates.protocol.messages import Message
from teammates.protocol.states import Status
from teammates.protocol.times import iso


class Profile(NamedTuple):
    name: str
    about: str
    labels: list[str]
    status: Status
    machine: str
    harness: str | None
    folder: str | None
    last_seen: float
    why: str | None
    status_at: float
    human: bool
    guest: bool
    wakes: bool
    local: bool
    gone: bool
    queued: int  # requests, as far as this machine knows

    def to_json(self) -> dict[str, Any]:
        shown = {field: value for field, value in self._asdict().items() if field != "gone"}
        return shown | {"last_seen": iso(self.last_seen), "status_at": iso(self.status_at)}


class MemberSummary(NamedTuple):
    """Where one member stands."""

    me: Profile
    peers: list[str]
    primary: str | None
    actionable: int  # open requests to it
    unread: int  # other mail
    held: int
    active: list[Message]
    auto: str
    paused: bool
    sharing: bool
    networked: bool


class ClaimView(NamedTuple):
    """A claim."""

    glob: str
    holder: str
    task: str | None
    repository: str
    tree: str | None  # none if it is on another machine
    created_at: float

    def to_json(self) -> dict[str, Any]:
        return self._asdict() | {"created_at": iso(self.created_at)}


class LogEntry(NamedTuple):
    number: int
    at: float
    event: str
    member: str | None
    id: str | None
    detail: Any  # why; for `usage`, its tokens and cost
    # Of the message, if the event is about one:
    sender: str | None
    to: list[str]
    kind: str | None
    thread: str | None
    root: str

    def to_json(self) -> dict[str, Any]:
        fields = self._asdict() | {"at": iso(self.at), "ok": self.event not in ("error", "dead", "dropped", "fault")}
        return {
            "from" if name == "sender" else name: value for name, value in fields.items() if value not in (None, [])
        }
