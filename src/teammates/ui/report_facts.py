"""This module gathers what a report tells: how requests ended, what each member spent, and what needs the human."""

from collections import defaultdict
from dataclasses import asdict, dataclass
from typing import Any, Literal, NamedTuple

from teammates.api.team import Team
from teammates.commands.context import plain
from teammates.guard.permissions import asks_permission
from teammates.protocol import spending
from teammates.protocol.changes import Change
from teammates.protocol.kinds import WORK
from teammates.protocol.messages import Message, Place, Spent
from teammates.protocol.names import GUARD
from teammates.protocol.states import CALLED_OFF, CRASHED, ENDINGS
from teammates.protocol.times import iso
from teammates.protocol.views import LogEntry, Profile
from teammates.text import people, views
from teammates.text.escaping import line
from teammates.ui import progress
from teammates.ui.needs import Need, needs

_REASON_CHARS = 1_500  # An ending with no reply may quote the last words of its worker.
_WORDS_CHARS = 4_000  # of a reply


class EndedRequest(NamedTuple):
    """How a request ended with one worker."""

    id: str
    kind: str
    asker: str
    worker: str
    state: str
    ended_at: float
    request: str  # The start of its text.
    result: str  # The start of the reply, or else the reason for the ending.
    where: Place | None
    queue_seconds: float
    work_seconds: float
    change: Change | None
    spent: Spent | None  # By all who worked on it.
    reply: str | None  # The id of the reply.
    # These are not in the JSON.
    words: str  # Much more of the result. It is not escaped.
    number: int  # The request's place in the order of `team tasks`.
    is_permission: bool

    @property
    def section(self) -> Literal["finished", "failed", "called_off"]:
        if self.state in ("answered", "resolved", "changes"):  # A review that asks for changes has been done.
            return "finished"
        return "called_off" if self.state in CALLED_OFF else "failed"

    @property
    def is_guards_review(self) -> bool:
        """Its verdict is shown with the task whose change it is."""
        return self.asker == GUARD and self.kind == "review"

    def to_json(self) -> dict[str, Any]:
        fields = self._asdict() | {"ended_at": iso(self.ended_at), "where": self.where and self.where.to_json()}
        fields["change"] = self.change and self.change.to_json()
        fields["spent"] = self.spent and self.spent.to_json()
        del fields["words"], fields["number"], fields["is_permission"]
        return {("from" if name == "asker" else name): value for name, value in fields.items()}


@dataclass
class Tally:
    """One member's totals. Times are of the requests that ended. None is what no harness has told this machine."""

    finished: int = 0
    failed: int = 0
    called_off: int = 0
    queue_seconds: float = 0
    work_seconds: float = 0
    wakes: int | None = None
    tokens: int | None = None
    cost: float | None = None
    crashes: int = 0

    def add_request(self, ended: EndedRequest) -> None:
        match ended.section:
            case "finished":
                self.finished += 1
            case "failed":
                self.failed += 1
            case "called_off":
                self.called_off += 1
        self.queue_seconds = round(self.queue_seconds + ended.queue_seconds, 3)
        self.work_seconds = round(self.work_seconds + ended.work_seconds, 3)

    def add_run(self, is_wake: bool) -> None:
        self.wakes = self.wakes or 0
        if is_wake:
            self.wakes += 1

    def add_usage(self, tokens: int | None, cost: float | None) -> None:
        if tokens is not None:
            self.tokens = (self.tokens or 0) + tokens
        if cost:  # A harness that knows no price may report it as nothing.
            self.cost = round((self.cost or 0) + cost, 9)


class Report(NamedTuple):
    """The fields are those of the JSON."""

    needs_human: list[Need]
    stuck: list[Need]
    finished: list[EndedRequest]
    failed: list[EndedRequest]
    called_off: list[EndedRequest]
    missed_permissions: list[EndedRequest]  # those that nobody answered in time
    open: list[Message]
    members: dict[str, Tally]

    @property
    def spent(self) -> Spent:
        return spending.total((tally.tokens, tally.cost) for tally in self.members.values())

    def to_json(self) -> dict[str, Any]:
        members = [{"name": name, **asdict(tally)} for name, tally in self.members.items()]
        sections = {name: plain(entries) for name, entries in self._asdict().items()}
        return sections | {"members": members, "spent": self.spent.to_json()}


def gather(team: Team, start: float, show_progress: bool) -> Report:
    roster = team.roster()
    open_tasks = team.tasks(ended=0)
    tallies = defaultdict(Tally, {member.name: _first_tally(member) for member in roster})
    of_log = _read_log(team, start, tallies, show_progress)
    all_ended = [ended for ended in of_log if not ended.is_permission]  # That is a step of some work, and no work.
    for ended in all_ended:
        tallies[ended.worker].add_request(ended)
    idle_humans = {member.name for member in roster if member.human and tallies[member.name] == Tally()}
    all_needs = needs(team, roster, open_tasks)
    all_ended = _without_redone(team, all_ended)
    return Report(
        needs_human=[need for need in all_needs if need.kind != "stuck"],
        stuck=[need for need in all_needs if need.kind == "stuck"],
        finished=[ended for ended in all_ended if ended.section == "finished" and not ended.is_guards_review],
        failed=[ended for ended in all_ended if ended.section == "failed"],
        called_off=[ended for ended in all_ended if ended.section == "called_off"],
        missed_permissions=[it for it in of_log if it.is_permission and it.state in ("canceled", "timed_out")],
        open=[request for request in open_tasks if not asks_permission(request)],
        members={name: tally for name, tally in tallies.items() if name not in idle_humans and name[0] != "@"},
    )


def _without_redone(team: Team, all_ended: list[EndedRequest]) -> list[EndedRequest]:
    """An item of a plan that did not finish, and was sent again, is told of by its later task."""
    if not team.has_code() or all(ended.section == "finished" for ended in all_ended):
        return all_ended
    from teammates.api.codebase import Codebase
    from teammates.repo import planning

    redone = planning.sent_again(Codebase(team))
    return [ended for ended in all_ended if ended.section == "finished" or ended.id not in redone]


def _first_tally(member: Profile) -> Tally:
    """Runs are known only of the agents on this machine."""
    return Tally(wakes=0 if member.local and member.harness else None)


def _read_log(team: Team, start: float, tallies: defaultdict[str, Tally], show_progress: bool) -> list[EndedRequest]:
    """Add each run and its usage to the tallies, and return the requests that ended, oldest first."""
    all_ended = {}  # A request that was retried counts once for each worker, by its last ending.
    first = next(team.events(since=start), None)
    total = team.last_event() - first.number if first else 0
    with progress.bar("Reading the log", total, wanted=show_progress) as update:
        for event in progress.counted(team.events(since=start), update):
            if event.event == "run" and event.member:
                tallies[event.member].add_run(is_wake=event.detail == "team")
            elif event.event == "usage" and event.member:
                tallies[event.member].add_usage(event.detail["tokens"], event.detail["cost"])
            elif event.event == "offline" and event.detail == CRASHED and event.member:
                tallies[event.member].crashes += 1
            elif event.event in ENDINGS and event.kind in WORK:
                ended = _ended_request(team, event)
                if ended:
                    all_ended[ended.id, ended.worker] = ended
    return sorted(all_ended.values(), key=lambda ended: ended.number)


def _ended_request(team: Team, event: LogEntry) -> EndedRequest | None:
    """It is None if the request has been offered again since the event."""
    request, *replies = team.thread(event.id or "")
    worker = event.member or ""
    receipt = request.receipts.get(worker)
    if receipt is None or receipt.state not in ENDINGS:
        return None
    reply = next((reply for reply in replies if reply.id == receipt.reply and reply.kind != "notice"), None)
    ended_at = receipt.ended_at or event.at
    began_at = min(receipt.seen_at or ended_at, ended_at)
    return EndedRequest(
        id=request.id,
        kind=request.kind,
        asker=request.sender,
        worker=worker,
        state=receipt.state,
        ended_at=ended_at,
        request=people.gist(request, 60),
        result=line(reply.body, 100) if reply else line(receipt.reason or "", _REASON_CHARS),
        where=reply.where if reply else None,
        queue_seconds=round(max(0, began_at - request.created_at), 3),
        work_seconds=round(ended_at - began_at, 3),
        change=request.change if _is_last_worker(request, worker) else None,
        spent=request.spent,
        reply=reply and reply.id,
        words=_start_of(reply.body if reply else receipt.reason or ""),
        number=request.number,
        is_permission=asks_permission(request),
    )


def _start_of(text: str) -> str:
    return text[:_WORDS_CHARS] + "…" if len(text) > _WORDS_CHARS else text


def _is_last_worker(request: Message, worker: str) -> bool:
    """A task that has moved on takes its change along, so that is not shown for those who gave it up."""
    has_moved_on = views.is_open(request) or views.has_state(request, "answered")
    return request.receipts[worker].state == "answered" or not has_moved_on
