"""`team report --full` has every answer, how each change stands, and a table of the members."""

from textwrap import indent

from teammates.commands.context import Context
from teammates.protocol import spending
from teammates.protocol.times import span
from teammates.text import people, tones, views
from teammates.text.escaping import argument, line, quoted, visible
from teammates.ui.columns import columns
from teammates.ui.needs import Need
from teammates.ui.report_facts import EndedRequest, Report, Tally

_SHOWN = 100  # The text has this many entries in each section, and --json has them all.


def sections(ctx: Context, found: Report, now: float) -> list[str]:
    with_tests = [ended for ended in found.finished if ended.change and ended.change.tests]
    return [
        section("Needs you", [_need_text(need, ctx.run, now) for need in found.needs_human]),
        section("Stuck", [_need_text(need, ctx.run, now) for need in found.stuck]),
        section("Crashes", _crash_texts(found.members, ctx)),
        section("Failed", [_ended_text(ended) for ended in found.failed]),
        section("Permissions that nobody answered", [_missed_text(ended) for ended in found.missed_permissions]),
        section("Finished", [_ended_text(ended) for ended in found.finished]),
        section("Changes to existing tests", [_tests_text(ended, ctx.run) for ended in with_tests]),
        section("Open", [people.summary(task, now) for task in found.open]),
        _member_table(found.members),
    ]


def section(title: str, entries: list[str]) -> str:
    if not entries:
        return ""
    shown = entries[:_SHOWN]
    if len(entries) > _SHOWN:
        shown.append(f"…and {len(entries) - _SHOWN:,} more; --json lists them all.")
    return tones.lines(f"== {title} ({len(entries):,}) ==", *shown)


def id_of(need: Need) -> str:
    """What to give to `team dismiss`, unless that is the member whom the need names anyway."""
    if need.message:
        return tones.id_cell(need.id)
    return "" if need.id == need.who else tones.Cell(need.id, "aside")


def _need_text(need: Need, run: str, now: float) -> str:
    heading = people.dotted(
        id_of(need), tones.word_cell(need.kind), visible(need.who), span(now - need.since), need.what
    )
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
        tones.id_cell(ended.id),
        tones.word_cell(ended.state),
        visible(f"{ended.asker} → {ended.worker}"),
        span(ended.queue_seconds + ended.work_seconds),
        ended.spent and spending.describe(ended.spent),
        f'"{ended.request}"',
    )
    lines = [heading, indent(quoted(ended.words.strip()), "    ")]
    if ended.change:
        lines.append(tones.TonedText("    ", people.dotted(*views.change_cells(ended.change))))
    elif ended.where:
        lines.append(f"    {line(views.place(ended.where).lstrip(), 500)}")
    return tones.lines(*lines)


def _missed_text(ended: EndedRequest) -> str:
    return people.dotted(tones.id_cell(ended.id), visible(ended.asker), f'"{ended.request}"')


def _tests_text(ended: EndedRequest, run: str) -> str:
    from teammates.text import code

    assert ended.change
    heading = people.dotted(tones.id_cell(ended.id), visible(ended.worker), f'"{ended.request}"')
    return people.with_step(tones.lines(heading, f"    {code.files(ended.change.tests)}"), f"{run} diff {ended.id}")


def _member_table(members: dict[str, Tally]) -> str:
    if not members:
        return ""
    rows = [["member", "finished", "failed", "queued", "worked", "wakes", "tokens", "cost"]]
    for name, tally in members.items():
        counts = [f"{tally.finished:,}", f"{tally.failed:,}"]
        times = [span(tally.queue_seconds), span(tally.work_seconds)]
        cost = spending.in_dollars(tally.cost) if tally.cost else tones.word_cell("unknown")
        rows.append([visible(name), *counts, *times, _figure(tally.wakes), _figure(tally.tokens), cost])
    return tones.lines("== Members ==", columns(rows))


def _figure(value: int | None) -> str:
    return tones.word_cell("unknown") if value is None else f"{value:,}"
