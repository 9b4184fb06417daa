"""What a reader is shown of members, claims and the log. Times are seconds since 1970."""

from typing import Any, NamedTuple

from teammates.protocol.messages import Message
from teammates.protocol.states import CRASHED, Status
from teammates.protocol.times import iso


class Profile(NamedTuple):
    """Who a member is, and what it is doing."""

    name: str
    about: str  # its description of itself
    labels: list[str]  # without the `@`
    status: Status  # such as `idle`, `working` or `offline`
    machine: str  # the name of its machine
    harness: str | None  # the program that runs it, or None for a script or a person
    folder: str | None  # the folder that it works in
    last_seen: float  # when it was last known to be there
    why: str | None  # the reason for its status, if that needs one
    status_at: float  # since when it has had that status
    human: bool  # whether it is a person
    guest: bool  # whether it reads its mail in another system
    wakes: bool  # whether mail can start a run of its model
    local: bool  # whether it is on this machine
    gone: bool  # whether it has left the team
    queued: int  # how many requests wait for it, as far as this machine knows
    worktree: bool = False  # whether its folder is a worktree, whose branches the team manages
    is_managed: bool = False  # whether this machine's person may start, stop and cap it: it is on a machine of theirs
    doing: str | None = None  # its tool call under way, such as `bash: pytest -q`
    last_words: str | None = None  # the end of its model's latest prose
    asks_for: str | None = None  # what the dialog at which it is blocked is about; `why` ends with this

    def for_models(self) -> "Profile":
        """The profile without what is for people alone: `doing`, `last_words` and what the member asks for."""
        if not (self.doing or self.last_words or self.asks_for):
            return self
        why = self.why.removesuffix(f": {self.asks_for}") if self.why and self.asks_for else self.why
        return self._replace(why=why, doing=None, last_words=None, asks_for=None)

    @property
    def has_crashed(self) -> bool:
        """Whether it is an agent that is offline because its process has died."""
        return self.status == "offline" and self.why == CRASHED

    def to_json(self) -> dict[str, Any]:
        shown = {field: value for field, value in self._asdict().items() if field != "gone"}
        return shown | {"last_seen": iso(self.last_seen), "status_at": iso(self.status_at)}


class MemberSummary(NamedTuple):
    """One member's own view of its peers, its mail and its settings."""

    me: Profile  # the member's own profile
    peers: list[str]  # the names of its peers, apart from people; the primary one is first
    primary: str | None  # the name of its primary peer, if it has one
    actionable: int  # how many requests to it are open
    unread: int  # how many other messages it has not read
    held: int  # how many messages to it wait for a human to allow them
    active: list[Message]  # the requests that it is working on
    auto: str  # `on` if requests wake it, or else `digest` or `off`
    paused: bool  # whether the team is paused
    sharing: bool  # whether it shares the text with which each of its runs ends
    networked: bool  # whether the team's network is on


class ClaimView(NamedTuple):
    """A member's reservation of some paths in a repository."""

    glob: str  # the paths, relative to the working tree
    holder: str  # the name of the member who claimed them
    task: str | None  # the id of the request whose end releases the claim, if any
    repository: str  # `host/path` of the repository's origin, or else its own path
    tree: str | None  # the top of the working tree, or None if that is on another machine
    created_at: float

    def to_json(self) -> dict[str, Any]:
        return self._asdict() | {"created_at": iso(self.created_at)}


class LogEntry(NamedTuple):
    """One thing that happened, as the team's log records it."""

    number: int  # its place in this machine's log
    at: float  # when it happened
    event: str  # what happened, such as `join`, `queued` or `answered`
    member: str | None  # the name of the member that it happened to
    id: str | None  # the id of the message that it is about
    detail: Any  # a reason or other text; for `usage`, a dict of tokens and cost
    sender: str | None  # that message's sender
    to: list[str]  # that message's recipients
    kind: str | None  # that message's kind
    thread: str | None  # that message's thread
    root: str  # the team's folder

    def to_json(self) -> dict[str, Any]:
        fields = self._asdict() | {"at": iso(self.at), "ok": self.event not in ("error", "dead", "dropped", "fault")}
        given = {name: value for name, value in fields.items() if value not in (None, [])}
        return {("from" if name == "sender" else name): value for name, value in given.items()}
