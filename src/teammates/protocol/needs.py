"""A need is a decision or a fault that only a person can move on."""

from typing import Any, Literal, NamedTuple

from teammates.protocol.messages import Message
from teammates.protocol.times import iso

NeedKind = Literal[
    "paused",
    "halted",
    "permission",
    "asks",
    "review",
    "urgent",
    "blocked",
    "held",
    "dead",
    "fault",
    "failed",
    "unchanged",
    "stuck",
]


class Need(NamedTuple):
    kind: NeedKind
    id: str  # What `team dismiss` takes: its message's id, or else its member's name, or a word.
    who: str
    what: str
    since: float
    cure_template: str  # In it, `{team}` stands for the start of a command, and `{id}` for the need's id.
    message: Message | None = None
    occurrence: str = ""  # It differs when the same thing happens anew.

    @property
    def key(self) -> str:
        """What it is remembered under. A request to a group may be stuck with several workers."""
        return f"{self.kind} {self.id} {self.who}" if self.kind == "stuck" else f"{self.kind} {self.id}"

    def cure(self, run: str) -> str:
        """What to do about it, for a person who starts a command with `run`."""
        return self.cure_template.format(team=run, id=self.id)

    def to_json(self) -> dict[str, Any]:
        return {
            "kind": self.kind,
            "who": self.who,
            "what": self.what,
            "since": iso(self.since),
            "id": self.id,
            "fix": self.cure("team"),
        }
