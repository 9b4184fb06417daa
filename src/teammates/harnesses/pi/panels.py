"""This module makes Pi's three panels from the view model. The last cell of a row takes the width that is left."""

import time
from collections.abc import Callable
from typing import Any

from teammates.api.agent import Agent
from teammates.commands.reading import answers_to
from teammates.harnesses.pi import cards
from teammates.protocol.messages import Message
from teammates.protocol.times import span
from teammates.protocol.views import LogEntry
from teammates.text import people, tones, views
from teammates.text.escaping import line
from teammates.text.tones import Cell
from teammates.text.views import MemberView, TaskView

Panel = dict[str, Any]
_ROWS = 200
_CELL_CHARS = 300


def _panel(agent: Agent, title: str, rows: list[list[Cell]], empty: str) -> Panel:
    """The extension is sent each cell as a colour and its text."""
    shown = rows or [[Cell(empty, "quiet")]]

    def drawn(cell: Cell) -> tuple[str, str]:
        return cards.COLOURS[cell.tone], line(agent.team.shortened(cell), _CELL_CHARS)

    return {"title": line(title, 100), "rows": [[drawn(cell) for cell in row] for row in shown]}


def roster(agent: Agent) -> Panel:
    """This member comes first, and those who are offline come last."""
    now = agent.team.now()
    members = sorted(agent.roster(), key=lambda member: (member.name != agent.name, member.status == "offline"))
    rows = [_member_row(MemberView(member), agent.name, now) for member in members]
    return _panel(agent, f"Roster of {agent.team.name}", rows, "Nobody has joined.")


def _member_row(view: MemberView, me: str, now: float) -> list[Cell]:
    member = view.profile
    machine = None if member.local else f"on {member.machine}"
    details = people.dotted(view.why, view.queued, machine, " ".join(view.labels), view.about(_CELL_CHARS))
    return [
        Cell(f"{view.name} (you)") if member.name == me else view.name,
        view.status,
        Cell("" if member.human else span(now - member.status_at), "faint"),
        Cell(details, "quiet"),
    ]


def log(agent: Agent) -> Panel:
    entries = agent.team.events(max(0, agent.team.last_event() - _ROWS))
    rows = [_log_row(entry) for entry in entries if entry.event not in ("usage", "shared")]
    return _panel(agent, "Guard's log, newest first", rows[::-1], "Nothing has happened yet.")


def _log_row(entry: LogEntry) -> list[Cell]:
    details: list[str | None] = []
    if entry.detail:
        details.append(f"for its {entry.detail}" if entry.event == "run" else str(entry.detail))
    if entry.kind:
        details.append(f"{entry.kind} {entry.sender} → {', '.join(entry.to)}")
    return [
        Cell(time.strftime("%H:%M:%S", time.localtime(entry.at)), "faint"),
        Cell(entry.member or ""),
        tones.word_cell(entry.event),
        Cell(people.dotted(*details, entry.id), "quiet"),
    ]


def tasks(agent: Agent) -> Panel:
    """This member's requests in and out, each with all that was delegated for it. Open ones come first."""
    now = agent.team.now()
    own = agent.team.tasks(agent.name, _ROWS, ended=10)
    shown = {task.id: task for task in sorted(own, key=lambda task: not views.is_open(task))}
    for task in agent.team.tasks(limit=_ROWS):
        if (task.re or task.parent) in shown:
            shown.setdefault(task.id, task)
    requests = list(shown.values())
    rows = []
    for tree in views.task_trees(requests, answers_to(agent.team, requests)):
        for view in tree:
            rows.append(_task_row(view, agent.name, now))
            if work := view.work:
                rows.append([Cell(""), Cell(""), Cell(""), Cell(people.dotted(*work), "quiet")])
    return _panel(agent, "Tasks in ← and out →", rows, "There are none. /team ask NAME TEXT makes one.")


def _task_row(task: TaskView, me: str, now: float) -> list[Cell]:
    message = task.message
    what = f"{message.kind}: {line(message.subject or message.body, 60)}"
    place_in_queue = cards.receipt(message) if views.is_in_a_queue(message) else None
    return [
        Cell(task.indent() + _parties(message, me)),
        task.states,
        Cell(span(task.seconds(now)), "faint"),
        Cell(people.dotted(what, place_in_queue, task.id), "plain" if task.is_open else "faint"),
    ]


def _parties(message: Message, me: str) -> str:
    """Who asked whom. This member's own name is left out."""
    to = ", ".join(message.to)
    if message.sender == me:
        return f"→ {to}"
    if me in message.receipts:
        return f"← {message.sender}"
    return f"{message.sender} → {to}"


PANELS: dict[str, Callable[[Agent], Panel]] = {"roster": roster, "log": log, "tasks": tasks}
