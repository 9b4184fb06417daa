"""`team report` says what happened while you were away, and what it cost."""

from typing import TYPE_CHECKING

from teammates.api.team import Team
from teammates.commands.context import Context, Output
from teammates.protocol import spending
from teammates.protocol.kinds import WORK
from teammates.protocol.messages import Message
from teammates.protocol.times import iso, moment, span
from teammates.protocol.views import Profile
from teammates.text import tones
from teammates.text.escaping import line, visible
from teammates.ui import report_full
from teammates.ui.report_facts import Report, gather
from teammates.ui.report_screen import Screen

if TYPE_CHECKING:
    from teammates.ui.handover import Handover


def report(ctx: Context, since: str | None, full: bool = False, above: str = "") -> Output:
    """`above` is what the caller prints on the same screen."""
    now = ctx.team.now()
    start = moment(since or "12h", now, -1)
    found = gather(ctx.team, start, show_progress=ctx.surface == "cli")
    code = _handover(ctx.team, found.open)
    if ctx.json:
        value = {"team": ctx.team.name, "since": iso(start), **found.to_json(), "code": code and code._asdict()}
        return Output(value, "")
    head = [_headline(ctx.team, found, now - start), *_lines_on_cost(ctx.team, found)]
    if not full:
        is_within_default = start >= moment("12h", now, -1)
        option = "" if is_within_default else f" --since {int((now - start) / 3600) + 1}h"
        return Output(None, Screen(ctx, found, code, f"{ctx.run} report --full{option}").text(head, above))
    parts = [tones.lines(*head), *report_full.sections(ctx, found, now)]
    if code:
        branches = [line(branch, 300) for branch in code.unlanded]
        parts += [report_full.section("Branches with work that has not landed", branches), code.text()]
    return Output(None, tones.joined("\n\n", parts))


def _handover(team: Team, open_tasks: list[Message]) -> "Handover | None":
    """A team with no repository has none, and loads nothing of git."""
    if not team.has_code():
        return None
    from teammates.ui import handover

    return handover.of(team, open_tasks)


def _headline(team: Team, found: Report, seconds: float) -> str:
    counts = [f"{len(found.finished):,} finished", f"{len(found.failed):,} failed"]
    still_open = sum(request.kind in WORK for request in found.open)  # A worker's asking back is no request of its own.
    if found.called_off:
        counts.append(f"{len(found.called_off):,} called off")
    return f"Team {visible(team.name)}, the last {span(seconds)}: {', '.join(counts)}, {still_open:,} open."


def _lines_on_cost(team: Team, found: Report) -> list[str]:
    lines = []
    if spent := spending.describe(found.spent):
        lines.append(f"Spent: {spent}{_by_machine(team.roster(), found)}.")
    if away := team.unreachable_machines():
        lines.append(line(f"Unreachable, so their latest work and cost are missing: {', '.join(away)}.", 500))
    return lines


def _by_machine(roster: list[Profile], found: Report) -> str:
    """It is empty if all was spent on one."""
    by_machine: dict[str, list[tuple[int | None, float | None]]] = {}
    for member in roster:
        tally = found.members.get(member.name)
        if tally and (tally.tokens or tally.cost):
            by_machine.setdefault("here" if member.local else f"on {line(member.machine)}", []).append(
                (tally.tokens, tally.cost)
            )
    if len(by_machine) < 2:
        return ""
    totals = {place: spending.total(parts) for place, parts in by_machine.items()}
    amounts = (
        f"{spending.in_dollars(spent.cost) if spent.cost else spending.describe(spent)} {place}"
        for place, spent in totals.items()
    )
    return f" ({', '.join(amounts)})"
