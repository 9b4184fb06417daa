"""`team logs` shows a worker's output, merged with what the team's log says of that member's requests."""

import heapq
import select
import time
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from itertools import takewhile
from typing import Any, NamedTuple

from teammates.api.team import Team
from teammates.commands.context import Context, Output
from teammates.launch.log_file import Line, LogFile, Reader
from teammates.protocol import limits
from teammates.protocol.errors import Refused
from teammates.protocol.kinds import REQUESTS
from teammates.protocol.states import ENDINGS
from teammates.protocol.times import iso
from teammates.protocol.views import LogEntry, Profile
from teammates.text import people
from teammates.text.escaping import argument, json_text, line, visible

_SECONDS_WITH_NO_OUTPUT = 24 * 60 * 60  # how far back it goes for a member that has no log file
_LINES_IN_AN_ORDER = 100
_LINE_CHARS_IN_AN_ORDER = 300
_OF_REQUESTS = (*ENDINGS, "remind", "suspend", "checking", "in_review")
_OF_MEMBERS = ("online", "offline", "error", "blocked", "unblocked", "compacted", "takeover")


class _Entry(NamedTuple):
    at: float
    id: str | None  # of the request that it is about, or that the worker had last begun
    text: str
    is_output: bool = False

    def to_json(self) -> dict[str, Any]:
        return {"at": iso(self.at) if self.at else None, "id": self.id, "text": self.text, "output": self.is_output}

    def shown(self, team: Team) -> str:
        when = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(self.at)) if self.at else ""
        text = f"| {self.text}" if self.is_output else team.shortened(self.text)
        return f"{when:19}  {team.shortened(self.id or ''):{limits.SHORT_ID_CHARS}}  {text}"


def logs(ctx: Context, name: str, follow: bool) -> Output:
    member = ctx.team.profile(name)
    if not member.local:
        return _from_elsewhere(ctx, member, follow)
    name = member.name
    entries = _entries(ctx.team, name, follow)
    if ctx.json and follow:
        return Output(None, (json_text(entry.to_json()) for entry in entries))
    if ctx.json:
        return Output(entries, "")
    return Output(None, _text(ctx.team, entries, name))


def _from_elsewhere(ctx: Context, member: Profile, follow: bool) -> Output:
    """An order brings only the end of the log, and cannot follow it."""
    from teammates.commands import orders

    there = line(f"run `team logs {argument(member.name)}` on {member.machine}", 500)
    if not member.is_managed:
        raise Refused("not_here", f"The log of {member.name} is on another machine. To read it, {there}.")
    rows = [visible(row) for row in orders.give(ctx, member, "log").text.split("\n")]
    entries = [_Entry(0, None, row) for row in rows]
    if ctx.json and follow:
        return Output(None, (json_text(entry.to_json()) for entry in entries))
    return Output(entries, "\n".join([*rows, f"That is the end of the log. To read all of it, or follow it, {there}."]))


def end_of(team: Team, name: str) -> str:
    """As many of the last lines as the result of an order holds."""
    rows: deque[str] = deque(maxlen=_LINES_IN_AN_ORDER)
    for row in _text(team, _entries(team, name, follow=False), name):
        rows.append(row if len(row) <= _LINE_CHARS_IN_AN_ORDER else f"{row[:_LINE_CHARS_IN_AN_ORDER]}…")
    while len("\n".join(rows)) > limits.ABOUT_CHARS:
        rows.popleft()
    return "\n".join(rows)


def _text(team: Team, entries: Iterator[_Entry], name: str) -> Iterator[str]:
    entry = None
    for entry in entries:
        yield entry.shown(team)
    if entry is None:
        yield f"There is nothing of {name}. Output is kept only of a worker that `team up --headless` started."


def _entries(team: Team, name: str, follow: bool) -> Iterator[_Entry]:
    log = LogFile(team.root, name)
    with closing(log.reader()) as reader:
        story = _Story(team, name, reader)
        if not follow:
            yield from story.news()
            return
        with closing(log.listen()) as log_bell:
            bells = [log_bell, team.listen()]
            while True:
                for bell in bells:
                    bell.drain()
                yield from story.news()
                select.select(bells, [], [])


class _Story:
    def __init__(self, team: Team, name: str, reader: Reader) -> None:
        self._team = team
        self._name = name
        self._reader = reader
        self._last_event = 0
        self._request: str | None = None  # the last that it began
        self._is_open = False

    def news(self) -> Iterator[_Entry]:
        """What has happened since the last call, in the order of time."""
        lines = self._reader.read()
        sources: list[Iterable[Line | LogEntry]] = [self._events(lines), lines]
        for item in heapq.merge(*sources, key=_millisecond):
            if isinstance(item, Line):
                yield _Entry(item.at, self._request if item.is_output else None, item.text, item.is_output)
            elif entry := self._entry_of(item):
                yield entry

    def _events(self, lines: list[Line]) -> Iterator[LogEntry]:
        """The first call goes back as far as the output does."""
        since = None
        if not self._last_event:
            since = next((found.at for found in lines if found.at), time.time() - _SECONDS_WITH_NO_OUTPUT)
        newest = self._team.last_event()
        for event in self._team.events(self._last_event, since):
            newest = max(newest, event.number)
            if event.member == self._name:
                yield event
        self._last_event = newest

    def _entry_of(self, event: LogEntry) -> _Entry | None:
        text = f"{event.event}: {line(str(event.detail), 500)}" if event.detail else event.event
        if event.event == "online":
            self._request = None
        if event.event in _OF_MEMBERS:
            return _Entry(event.at, self._request if self._is_open else None, text)
        if event.kind not in REQUESTS:
            return None
        if event.event == "delivered":
            self._request = event.id
            self._is_open = True
            return _Entry(event.at, event.id, self._beginning(event))
        if event.event == "queued" and str(event.detail).startswith("returned: "):
            return _Entry(event.at, event.id, line(event.detail, 500))
        if event.id == self._request and event.event in ENDINGS:
            self._is_open = False
        if self._has_gone_back(event):
            text = f"given back: {line(str(event.detail or event.event), 500)}"
        return _Entry(event.at, event.id, text) if event.event in _OF_REQUESTS else None

    def _has_gone_back(self, event: LogEntry) -> bool:
        """A request that goes back to its pool ends only for this member, and is queued again in the same moment."""
        if event.event not in ENDINGS or event.event == "answered":
            return False
        at_once = takewhile(lambda other: other.at == event.at, self._team.events(event.number))
        return any(other.id == event.id and other.event == "queued" for other in at_once)

    def _beginning(self, event: LogEntry) -> str:
        text = f"began a {event.kind} from {line(event.sender or '')}"
        with suppress(Refused):  # it has just been pruned
            text += f": {people.preview(self._team.show(event.id or ''), 200)}"
        return text


def _millisecond(item: Line | LogEntry) -> int:
    """A line's time is cut to this, and of two at one time the event is the cause."""
    return round(item.at * 1000) if isinstance(item, Line) else int(item.at * 1000)
