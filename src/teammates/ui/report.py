"""`team report`: what happened while you were away, and what each member spent on it."""

from collections import defaultdict
from dataclasses import asdict, dataclass
from typing import Any

from rich.cells import cell_len

from teammates.api.team import Team
from teammates.commands.context import Context, Output, plain
from teammates.protocol.kinds import WORK
from teammates.protocol.states import ENDINGS
from teammates.protocol.times import iso, moment, span
from teammates.protocol.views import LogEntry
from teammates.text import people
from teammates.text.escaping import line, visible
from teammates.ui import progress
from teammates.ui.needs import Need, needs

_SHOWN = 20  # lines of each section; --json has them all
_SECTION_OF = {"answered": "finished", "resolved": "finished", "canceled": "called_off", "superseded": "called_off"}


@dataclass
class Tally:
    """One member's totals. Times are of the requests that ended; None is what no harness has told this machine."""

    finished: int = 0
    failed: int = 0
    called_off: int = 0
    queue_seconds: float = 0
    work_seconds: float = 0
    wakes: int | None = None
    tokens: int | None = None
    cost: float | None = None


def report(ctx: Context, since: str | None) -> Output:
    team, now = ctx.team, ctx.team.now()
    start = moment(since or "12h", now, -1)
    roster, tasks = team.roster(), team.tasks(ended=0)
    tallies = defaultdict(Tally, {it.name: Tally(wakes=0 if it.local and it.harness else None) for it in roster})
    ended: dict[tuple[str, str], dict[str, Any]] = {}  # a request that was retried counts once, by its last ending
    first = next(team.events(since=start), None)
    total = team.last_event() - first.number if first else 0
    with progress.bar("Reading the log", total, wanted=ctx.surface == "cli") as update:
        for event in progress.counted(team.events(since=start), update):
            if event.event in ("run", "usage") and event.member:
                _count(tallies[event.member], event)
            elif event.event in ENDINGS and event.kind in WORK and (ending := _ending(team, event)):
                ended[ending["id"], ending["worker"]] = ending
    sections: dict[str, list[dict[str, Any]]] = {"finished": [], "failed": [], "called_off": []}
    for ending in ended.values():
        section, tally = _SECTION_OF.get(ending["state"], "failed"), tallies[ending["worker"]]
        sections[section].append(ending)
        for field, amount in ((section, 1), *((it, ending[it]) for it in ("queue_seconds", "work_seconds"))):
            setattr(tally, field, round(getattr(tally, field) + amount, 3))
    found = needs(team, roster, tasks)
    stuck, wanted = [it for it in found if it.kind == "stuck"], [it for it in found if it.kind != "stuck"]
    left_out = {it.name for it in roster if it.human and tallies[it.name] == Tally()}
    members = {name: tally for name, tally in tallies.items() if name not in left_out and name[0] != "@"}
    if ctx.json:
        value = {"team": team.name, "since": iso(start), "needs_human": plain(wanted), "stuck": plain(stuck)}
        value |= {**sections, "open": plain(tasks), "members": [{"name": k, **asdict(v)} for k, v in members.items()]}
        return Output(value, "")
    parts = (
        f"Team {visible(team.name)}, the last {span(now - start)}: {len(sections['finished']):,} finished, "
        f"{len(sections['failed']):,} failed, {len(sections['called_off']):,} called off, {len(tasks):,} open.",
        _section("Needs you", [_need(it, ctx.run, now) for it in wanted]),
        _section("Stuck", [_need(it, ctx.run, now) for it in stuck]),
        _section("Failed", [_ended(it) for it in reversed(sections["failed"])]),
        _section("Finished", [_ended(it) for it in reversed(sections["finished"])]),
        _section("Open", [people.summary(it, now) for it in tasks]),
        _table(members) if members else "",
    )
    return Output(None, "\n\n".join(part for part in parts if part))


def _count(tally: Tally, event: LogEntry) -> None:
    if event.event == "run":
        tally.wakes = (tally.wakes or 0) + (event.detail == "team")
        return
    if event.detail["tokens"] is not None:
        tally.tokens = (tally.tokens or 0) + event.detail["tokens"]
    if event.detail["cost"] is not None:
        tally.cost = round((tally.cost or 0) + event.detail["cost"], 9)


def _ending(team: Team, event: LogEntry) -> dict[str, Any] | None:
    """How a request ended with one worker, unless it has been offered again since."""
    request, *replies = team.thread(event.id or "")
    receipt = request.receipts.get(event.member or "")
    if receipt is None or receipt.state not in ENDINGS:
        return None
    reply = next((it for it in replies if it.id == receipt.reply and it.kind != "notice"), None)
    end = receipt.ended_at or event.at
    began = min(receipt.seen_at or end, end)
    return {
        "id": request.id,
        "kind": request.kind,
        "from": request.sender,
        "worker": event.member,
        "state": receipt.state,
        "ended_at": iso(end),
        "request": line(request.subject or request.body, 60),
        "result": line(reply.body if reply else receipt.reason or "", 100),
        "where": reply and reply.where and reply.where._asdict(),
        "queue_seconds": round(max(0, began - request.created_at), 3),
        "work_seconds": round(end - began, 3),
    }


def _ended(it: dict[str, Any]) -> str:
    where = it["where"] or {}
    place = (where.get("folder"), where.get("branch"), (where.get("commit") or "")[:12])
    parts = [it["id"], it["state"], f"{it['from']} → {it['worker']}", span(it["queue_seconds"] + it["work_seconds"])]
    work = ", ".join(f"{word} {value}" for word, value in zip(("in", "branch", "commit"), place, strict=True) if value)
    return (
        f'{visible(" · ".join(parts))} · "{it["request"]}"\n    "{it["result"]}"'
        + f"\n    {line(work, 500)}" * bool(work)
    )


def _need(need: Need, run: str, now: float) -> str:
    return f"{need.kind} · {visible(need.who)} · {span(now - need.since)} · {need.what}\nNext: {need.cure(run)}"


def _section(title: str, lines: list[str]) -> str:
    more = [f"…and {len(lines) - _SHOWN:,} more; --json lists them all."] * (len(lines) > _SHOWN)
    return "\n".join([f"== {title} ({len(lines):,}) ==", *lines[:_SHOWN], *more]) if lines else ""


def _table(members: dict[str, Tally]) -> str:
    rows: list[tuple[str, ...]] = [("member", "finished", "failed", "queued", "worked", "wakes", "tokens", "cost")]
    for name, it in members.items():
        spent = ((it.wakes, ","), (it.tokens, ","), (it.cost, ",.2f"))
        counts = visible(name), f"{it.finished:,}", f"{it.failed:,}", span(it.queue_seconds), span(it.work_seconds)
        rows.append((*counts, *("unknown" if value is None else format(value, form) for value, form in spent)))
    return f"== Members ==\n{columns(rows)}"


def columns(rows: list[tuple[str, ...]]) -> str:
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    padded = ([cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)] for row in rows)
    return "\n".join("  ".join(row).rstrip() for row in padded)
