"""What only a human can move on. The dashboard, the report and the doctor all start from this list."""

import re
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from teammates.api.member import Member
from teammates.api.team import Team
from teammates.protocol.kinds import REQUESTS
from teammates.protocol.messages import Message
from teammates.protocol.names import BLOCKED_THREAD, GUARD, HERE, HUMAN
from teammates.protocol.states import ENDINGS
from teammates.protocol.times import iso
from teammates.protocol.views import Profile
from teammates.text import people
from teammates.text.escaping import line


class Need(NamedTuple):
    kind: Literal["paused", "asks", "blocked", "held", "dead", "stuck", "unread"]
    who: str
    what: str
    since: float
    fix: str  # `{team}` stands for the start of a command
    message: Message | None = None

    def cure(self, run: str) -> str:
        return self.fix.format(team=run, id=self.message and self.message.id)

    def to_json(self) -> dict[str, Any]:
        about = {"since": iso(self.since), "id": self.message and self.message.id, "fix": self.cure("team")}
        return {"kind": self.kind, "who": self.who, "what": self.what, **about}


def needs(team: Team, roster: list[Profile], tasks: list[Message], most: int | None = None) -> list[Need]:
    """The most pressing first, `most` of a kind. Looking marks nothing as read, and does not make the human join."""
    human = Member(HUMAN, team, join=False) if any(it.human and it.local for it in roster) else None
    found = [_about("asks", it, "{team} reply {id} TEXT") for it in (human.pending(most) if human else ())]
    if paused := team.is_paused():
        found.insert(0, Need("paused", "everyone", "nothing is delivered", team.now(), "{team} resume"))
    found += [
        Need("blocked", it.name, line(it.why or "", 200), it.status_at, "see to it in that agent's own terminal")
        for it in roster
        if it.status == "blocked" and not (paused and (it.why or "").startswith("the team is paused"))
    ]
    found += [_about("held", it, "{team} allow {id}") for it in team.held(most)]
    found += [_about("dead", it, _cure_of_dead(it, roster, team.now())) for it in team.dead_letters(most)]
    found += _stuck(roster, tasks)
    listed = {need.message.id for need in found if need.message}
    return found + [
        _about("unread", it, "{team} inbox --mark-read")
        for it in (human.inbox(limit=most) if human else ())
        if it.id not in listed
        and it.thread != BLOCKED_THREAD  # the member itself is listed
        and not (it.sender == GUARD and listed & set(re.findall(r"\w+", it.body)))
    ]


def _about(kind: Literal["asks", "held", "dead", "unread"], message: Message, fix: str) -> Need:
    to = ", ".join(name for name, it in message.receipts.items() if it.state == kind)
    who = f"{message.sender} → {to}" if to else message.sender
    return Need(kind, line(who, 140), people.preview(message, 200), message.created_at, fix, message)


def _cure_of_dead(message: Message, roster: list[Profile], now: float) -> str:
    is_overdue = message.deadline_at is not None and message.deadline_at <= now
    is_orphan = message.kind in REQUESTS and message.sender not in [it.name for it in roster]
    return "{team} cancel {id}" if is_overdue or is_orphan else "{team} retry {id}"


def _stuck(roster: list[Profile], tasks: list[Message]) -> Iterator[Need]:
    """Open requests that nobody is there to work on."""
    away = {it.name: it for it in roster if it.status in ("offline", "unreachable")}
    takers: dict[str, set[str]] = {}
    for member in roster:
        for label in member.labels if member.status not in ("offline", "unreachable", "unknown") else ():
            takers.setdefault(f"@{label}".casefold(), set()).add(member.name)
    for task in tasks:
        for name, receipt in task.receipts.items():
            if receipt.state in (*ENDINGS, "held", "blocked"):
                continue
            if worker := away.get(name):
                why, since = f"is {worker.status}", max(task.created_at, worker.status_at)
            elif name.startswith("@") and not takers.get(name.casefold(), set()) - {task.sender}:
                why, since = "has nobody to take it", task.created_at
            else:
                continue
            cancel = "run: {team} cancel {id}" if task.origin == HERE else f"have {task.sender} cancel it"
            fix = f"bring a worker back, or {cancel}"
            yield Need(
                "stuck", f"{task.sender} → {name}", f"{name} {why}: {people.preview(task, 200)}", since, fix, task
            )
