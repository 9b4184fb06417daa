"""This module finds what only a person can move on. The dashboard, the report and the doctor all show that list."""

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from teammates.api.member import Member
from teammates.api.team import Team
from teammates.guard.scheduling import PAUSE_REASON
from teammates.protocol.kinds import REQUESTS
from teammates.protocol.messages import Message
from teammates.protocol.names import BLOCKED_THREAD, GUARD, HERE, HUMAN
from teammates.protocol.states import ENDINGS
from teammates.protocol.times import iso
from teammates.protocol.views import Profile
from teammates.text import people
from teammates.text.escaping import line

NeedKind = Literal["paused", "asks", "blocked", "held", "dead", "stuck", "unread"]
_AWAY = ("offline", "unreachable")


class Need(NamedTuple):
    kind: NeedKind
    who: str
    what: str
    since: float
    cure_template: str  # In it, `{team}` stands for the start of a command, and `{id}` for the message's id.
    message: Message | None = None

    def cure(self, run: str) -> str:
        """What to do about it, for a person who starts a command with `run`."""
        return self.cure_template.format(team=run, id=self.message and self.message.id)

    def to_json(self) -> dict[str, Any]:
        return {
            "kind": self.kind,
            "who": self.who,
            "what": self.what,
            "since": iso(self.since),
            "id": self.message and self.message.id,
            "fix": self.cure("team"),
        }


def needs(team: Team, roster: list[Profile], tasks: list[Message], most: int | None = None) -> list[Need]:
    """The most pressing come first, with `most` of each kind. This marks nothing as read, and nobody joins."""
    human_has_joined = any(member.human and member.local for member in roster)
    human = Member(HUMAN, team, join=False) if human_has_joined else None
    is_paused = team.is_paused()
    found = []
    if is_paused:
        found.append(Need("paused", "everyone", "nothing is delivered", team.now(), "{team} resume"))
    if human:
        found += [_about("asks", request, "{team} reply {id} TEXT") for request in human.pending(most)]
    found += _blocked(roster, is_paused)
    found += [_about("held", message, "{team} allow {id}") for message in team.held(most)]
    found += [
        _about("dead", message, _cure_of_dead(message, roster, team.now())) for message in team.dead_letters(most)
    ]
    found += _stuck(roster, tasks)
    if human:
        listed_ids = {need.message.id for need in found if need.message}
        unread = [message for message in human.inbox(limit=most) if not _is_listed_already(message, listed_ids)]
        found += [_about("unread", message, "{team} inbox --mark-read") for message in unread]
    return found


def _about(kind: NeedKind, message: Message, cure_template: str) -> Need:
    """The need for a message. If it is held or dead, the need names the recipients for whom that is so."""
    recipients = ", ".join(name for name, receipt in message.receipts.items() if receipt.state == kind)
    who = f"{message.sender} → {recipients}" if recipients else message.sender
    return Need(kind, line(who, 140), people.preview(message, 200), message.created_at, cure_template, message)


def _is_listed_already(message: Message, listed_ids: set[str]) -> bool:
    """Whether a message to the human is another need, or is only the guard's notice of one."""
    if message.id in listed_ids or message.thread == BLOCKED_THREAD:
        return True
    return message.sender == GUARD and message.task in listed_ids


def _blocked(roster: list[Profile], is_paused: bool) -> Iterator[Need]:
    """A pause blocks every agent, but it is one need for the whole team."""
    for member in roster:
        is_only_paused = is_paused and member.why == PAUSE_REASON
        if member.status == "blocked" and not is_only_paused:
            why = line(member.why or "", 200)
            yield Need("blocked", member.name, why, member.status_at, "see to it in that agent's own terminal")


def _cure_of_dead(message: Message, roster: list[Profile], now: float) -> str:
    is_overdue = message.deadline_at is not None and message.deadline_at <= now
    asker_has_left = message.kind in REQUESTS and message.sender not in [member.name for member in roster]
    return "{team} cancel {id}" if is_overdue or asker_has_left else "{team} retry {id}"


def _stuck(roster: list[Profile], tasks: list[Message]) -> Iterator[Need]:
    """The open requests that nobody is there to work on."""
    away = {member.name: member for member in roster if member.status in _AWAY}
    takers = _takers_by_label(roster)
    for task in tasks:
        for recipient, receipt in task.receipts.items():
            if receipt.state in (*ENDINGS, "held", "blocked"):
                continue
            if recipient in away:
                worker = away[recipient]
                yield _stuck_need(task, recipient, f"is {worker.status}", max(task.created_at, worker.status_at))
            elif recipient.startswith("@") and not takers.get(recipient.casefold(), set()) - {task.sender}:
                yield _stuck_need(task, recipient, "has nobody to take it", task.created_at)


def _takers_by_label(roster: list[Profile]) -> dict[str, set[str]]:
    """For each address such as `@qa`, the members who are there to take from its pool."""
    takers: dict[str, set[str]] = {}
    for member in roster:
        if member.status not in (*_AWAY, "unknown"):
            for label in member.labels:
                takers.setdefault(f"@{label}".casefold(), set()).add(member.name)
    return takers


def _stuck_need(task: Message, recipient: str, why: str, since: float) -> Need:
    cancel = "run: {team} cancel {id}" if task.origin == HERE else f"have {task.sender} cancel it"
    what = f"{recipient} {why}: {people.preview(task, 200)}"
    return Need("stuck", f"{task.sender} → {recipient}", what, since, f"bring a worker back, or {cancel}", task)
