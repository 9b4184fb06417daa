"""`team report` says what happened while you were away, and what each member spent on it."""

from collections import defaultdict
from dataclasses import asdict, dataclass
from typing import Any, Literal, NamedTuple

from teammates.api.team import Team
from teammates.commands.context import Context, Output, plain
from teammates.protocol import spending
from teammates.protocol.changes import Change
from teammates.protocol.kinds import WORK
from teammates.protocol.messages import Message, Place, Spent
from teammates.protocol.names import GUARD
from teammates.protocol.states import CALLED_OFF, CRASHED, ENDINGS
from teammates.protocol.times import iso, moment, span
from teammates.protocol.views import LogEntry, Profile
from teammates.text import people, views
from teammates.text.escaping import argument, line, visible
from teammates.ui import progress
from teammates.ui.columns import columns
from teammates.ui.needs import Need, needs

_SHOWN = 20  # The text has this many entries in each section, and --json has them all.
_REASON_CHARS = 1_500  # An ending with no reply may quote the last words of its worker.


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
    open: list[Message]
    members: dict[str, Tally]

    @property
    def spent(self) -> Spent:
        return spending.total((tally.tokens, tally.cost) for tally in self.members.values())

    def to_json(self) -> dict[str, Any]:
        members = [{"name": name, **asdict(tally)} for name, tally in self.members.items()]
        sections = {name: plain(entries) for name, entries in self._asdict().items()}
        return sections | {"members": members, "spent": self.spent.to_json()}


def report(ctx: Context, since: str | None) -> Output:
    now = ctx.team.now()
    start = moment(since or "12h", now, -1)
    found = _gather(ctx.team, start, show_progress=ctx.surface == "cli")
    code = _handover(ctx.team, found.open)
    if ctx.json:
        return Output({"team": ctx.team.name, "since": iso(start), **found.to_json(), "code": code.value}, "")
    headline = (
        f"Team {visible(ctx.team.name)}, the last {span(now - start)}: {len(found.finished):,} finished, "
        f"{len(found.failed):,} failed, {len(found.called_off):,} called off, {len(found.open):,} open."
    )
    if spent := spending.describe(found.spent):
        headline += f"\nSpent: {spent}."
    parts = [
        headline,
        _section("Needs you", [_need_text(need, ctx.run, now) for need in found.needs_human]),
        _section("Stuck", [_need_text(need, ctx.run, now) for need in found.stuck]),
        _section("Crashes", _crash_texts(found.members, ctx)),
        _section("Failed", [_ended_text(ended) for ended in reversed(found.failed)]),
        _section("Finished", [_ended_text(ended) for ended in reversed(found.finished)]),
        _section("Changes to existing tests", [_tests_text(ended, ctx.run) for ended in _with_tests(found.finished)]),
        _section("Open", [people.summary(task, now) for task in found.open]),
        _member_table(found.members),
        views.joined("\n\n", code.text),
    ]
    return Output(None, views.joined("\n\n", parts))


# Gathering


def _gather(team: Team, start: float, show_progress: bool) -> Report:
    roster = team.roster()
    open_tasks = team.tasks(ended=0)
    tallies = defaultdict(Tally, {member.name: _first_tally(member) for member in roster})
    all_ended = _read_log(team, start, tallies, show_progress)
    for ended in all_ended:
        tallies[ended.worker].add_request(ended)
    idle_humans = {member.name for member in roster if member.human and tallies[member.name] == Tally()}
    all_needs = needs(team, roster, open_tasks)
    return Report(
        needs_human=[need for need in all_needs if need.kind != "stuck"],
        stuck=[need for need in all_needs if need.kind == "stuck"],
        finished=[ended for ended in all_ended if ended.section == "finished" and not ended.is_guards_review],
        failed=[ended for ended in all_ended if ended.section == "failed"],
        called_off=[ended for ended in all_ended if ended.section == "called_off"],
        open=open_tasks,
        members={name: tally for name, tally in tallies.items() if name not in idle_humans and name[0] != "@"},
    )


def _handover(team: Team, open_tasks: list[Message]) -> Output:
    """The last sections. A team with no repository has none, and loads nothing of git."""
    if not team.has_code():
        return Output(None, [])
    from teammates.ui import handover

    found = handover.of(team, open_tasks)
    if found is None:
        return Output(None, [])
    unlanded = _section("Branches with work that has not landed", [line(branch, 300) for branch in found.unlanded])
    return Output(found._asdict(), [unlanded, found.text()])


def _with_tests(finished: list[EndedRequest]) -> list[EndedRequest]:
    """A check proves less of a change that has altered the tests. The latest come first."""
    return [ended for ended in reversed(finished) if ended.change and ended.change.tests]


def _first_tally(member: Profile) -> Tally:
    """Runs are known only of the agents on this machine."""
    return Tally(wakes=0 if member.local and member.harness else None)


def _read_log(team: Team, start: float, tallies: defaultdict[str, Tally], show_progress: bool) -> list[EndedRequest]:
    """Add each run and its usage to the tallies, and return the requests that ended."""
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
    return list(all_ended.values())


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
        request=line(request.subject or request.body, 60),
        result=line(reply.body, 100) if reply else line(receipt.reason or "", _REASON_CHARS),
        where=reply.where if reply else None,
        queue_seconds=round(max(0, began_at - request.created_at), 3),
        work_seconds=round(ended_at - began_at, 3),
        change=request.change if _is_last_worker(request, worker) else None,
        spent=request.spent,
    )


def _is_last_worker(request: Message, worker: str) -> bool:
    """A task that has moved on takes its change along, so that is not shown for those who gave it up."""
    has_moved_on = views.is_open(request) or views.has_state(request, "answered")
    return request.receipts[worker].state == "answered" or not has_moved_on


# The text


def _section(title: str, entries: list[str]) -> str:
    if not entries:
        return ""
    shown = entries[:_SHOWN]
    if len(entries) > _SHOWN:
        shown.append(f"…and {len(entries) - _SHOWN:,} more; --json lists them all.")
    return views.lines(f"== {title} ({len(entries):,}) ==", *shown)


def _need_text(need: Need, run: str, now: float) -> str:
    heading = people.dotted(views.word_cell(need.kind), visible(need.who), span(now - need.since), need.what)
    return people.with_step(heading, need.cure(run))


def _crash_texts(members: dict[str, Tally], ctx: Context) -> list[str]:
    texts = []
    for member in ctx.team.roster():
        if crashes := members.get(member.name, Tally()).crashes:
            count = "crashed once" if crashes == 1 else f"crashed {crashes:,} times"
            heading = people.dotted(visible(member.name), count, f"now {member.status}")
            logs = f"team --team {argument(ctx.team.name)} logs {argument(member.name)}"
            texts.append(people.with_step(heading, logs) if member.local else heading)
    return texts


def _ended_text(ended: EndedRequest) -> str:
    heading = people.dotted(
        views.id_cell(ended.id),
        views.word_cell(ended.state),
        visible(f"{ended.asker} → {ended.worker}"),
        span(ended.queue_seconds + ended.work_seconds),
        ended.spent and spending.describe(ended.spent),
        f'"{ended.request}"',
    )
    lines = [heading, f'    "{ended.result}"']
    if ended.change:
        lines.append(views.TonedText("    ", people.dotted(*views.change_cells(ended.change))))
    elif ended.where:
        lines.append(f"    {line(views.place(ended.where).lstrip(), 500)}")
    return views.lines(*lines)


def _tests_text(ended: EndedRequest, run: str) -> str:
    from teammates.text import code

    assert ended.change
    heading = people.dotted(views.id_cell(ended.id), visible(ended.worker), f'"{ended.request}"')
    return people.with_step(views.lines(heading, f"    {code.files(ended.change.tests)}"), f"{run} diff {ended.id}")


def _member_table(members: dict[str, Tally]) -> str:
    if not members:
        return ""
    rows = [["member", "finished", "failed", "queued", "worked", "wakes", "tokens", "cost"]]
    for name, tally in members.items():
        counts = [f"{tally.finished:,}", f"{tally.failed:,}"]
        times = [span(tally.queue_seconds), span(tally.work_seconds)]
        cost = spending.in_dollars(tally.cost) if tally.cost else views.word_cell("unknown")
        rows.append([visible(name), *counts, *times, _figure(tally.wakes), _figure(tally.tokens), cost])
    return views.lines("== Members ==", columns(rows))


def _figure(value: int | None) -> str:
    return views.word_cell("unknown") if value is None else f"{value:,}"
