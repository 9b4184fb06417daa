"""The three panels, as rows of (tone, text) cells. The last cell of a row takes the width that is left."""

import time
from collections.abc import Callable
from typing import Any

from teammates.api.agent import Agent
from teammates.harnesses.pi import cards
from teammates.protocol.times import span
from teammates.protocol.views import LogEntry, Profile
from teammates.text import people
from teammates.text.escaping import line

Cell = tuple[str, str]
_ROWS = 200
_TONES = {
    **dict.fromkeys(("idle", "answered", "seen", "join", "online"), "success"),
    **dict.fromkeys(("working", "delivered", "send", "reply"), "accent"),
    **dict.fromkeys(("waiting", "blocked", "held", "remind", "halt", "notice", "late"), "warning"),
    **dict.fromkeys(("unreachable", "rejected", "failed", "timed_out", "unanswered", "dead", "error"), "error"),
}


def _table(title: str, rows: list[list[Cell]], empty: str) -> dict[str, Any]:
    shown = [[(tone, line(text, 300)) for tone, text in row] for row in rows]
    return {"title": line(title, 100), "rows": shown or [[("muted", empty)]]}


def roster(agent: Agent) -> dict[str, Any]:
    now, members = agent.team.now(), agent.roster()

    def row(it: Profile) -> list[Cell]:
        labels = " ".join(f"@{label}" for label in it.labels)
        facts = [it.why, it.queued and f"{it.queued} queued", not it.local and f"on {it.machine}", labels]
        return [
            ("text", it.name + " (you)" * (it.name == agent.name)),
            (_TONES.get(it.status, "dim"), "human" if it.human else it.status),
            ("dim", "" if it.human else span(now - it.status_at)),
            ("muted", " · ".join(fact for fact in (*facts, " ".join(it.about.split())) if fact)),
        ]

    members.sort(key=lambda it: (it.name != agent.name, it.status == "offline"))
    return _table(f"Roster of {agent.team.name}", [row(it) for it in members], "Nobody has joined.")


def log(agent: Agent) -> dict[str, Any]:
    def row(it: LogEntry) -> list[Cell]:
        about = it.kind and f"{it.kind} {it.sender} → {', '.join(it.to)}"
        facts = [it.detail and (f"for its {it.detail}" if it.event == "run" else str(it.detail)), about, it.id]
        return [
            ("dim", time.strftime("%H:%M:%S", time.localtime(it.at))),
            ("text", it.member or ""),
            (_TONES.get(it.event, "muted"), it.event),
            ("muted", " · ".join(fact for fact in facts if fact)),
        ]

    events = agent.team.events(max(0, agent.team.last_event() - _ROWS))
    rows = [row(it) for it in events if it.event not in ("usage", "shared")]
    return _table("Guard's log, newest first", rows[::-1], "Nothing has happened yet.")


def tasks(agent: Agent) -> dict[str, Any]:
    """This member's requests in and out, each with all that was delegated for it. Open ones come first."""
    now, me = agent.team.now(), agent.name
    mine = agent.team.tasks(me, _ROWS, ended=10)
    found = {it.id: it for it in sorted(mine, key=lambda it: not people.is_open(it))}
    for task in agent.team.tasks(limit=_ROWS):
        if (task.re or task.parent) in found:
            found.setdefault(task.id, task)
    rows = []
    for depth, task in people.tree(list(found.values())):
        to = ", ".join(task.to)
        who = f"→ {to}" if task.sender == me else f"← {task.sender}" if me in task.receipts else f"{task.sender} → {to}"
        state = "/".join(dict.fromkeys(it.state for it in task.receipts.values()))
        place = cards.receipt(task) if any(it.position for it in task.receipts.values()) else ""
        facts = [f"{task.kind}: {line(task.subject or task.body, 60)}", place, task.id]
        rows.append(
            [
                ("text", ("  " * (depth - 1) + "└ " if depth else "") + who),
                (_TONES.get(state, "muted"), state),
                ("dim", span(people.elapsed(task, now))),
                ("text" if people.is_open(task) else "dim", " · ".join(filter(None, facts))),
            ]
        )
    return _table("Tasks in ← and out →", rows, "There are none. /team ask NAME TEXT makes one.")


PANELS: dict[str, Callable[[Agent], dict[str, Any]]] = {"roster": roster, "log": log, "tasks": tasks}
