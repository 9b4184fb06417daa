"""`team plan` sends a backlog as tasks, and says in a few lines what became of its items."""

import sys
from collections.abc import Callable

from teammates.api.codebase import Codebase
from teammates.commands import plan_waiting, standpoint
from teammates.commands.context import Context, Output
from teammates.protocol import limits
from teammates.protocol.errors import Refused, Usage
from teammates.protocol.names import checked, key_of
from teammates.protocol.repository import Planned
from teammates.protocol.times import duration
from teammates.repo import backlog as backlogs
from teammates.repo import planning
from teammates.repo.items import Backlog
from teammates.repo.planning import Fate, Sending
from teammates.text import people, tones
from teammates.text.escaping import line

_NOT_ALL_ANSWERED = 5  # as an exit status
INTERRUPTED = 130
_LISTED = 8  # items, files or tasks in one hint

_COUNTED: dict[Fate, str] = {"open": "open already", "done": "done already", "ticked": "ticked"}
_EXPLAINED: dict[Fate, str] = {
    "again": "Sent again, after ending with no answer: {items}. Any earlier work stays on its own branch.",
    "changed": "Changed, and sent in place of the open task: {items}.",
    "redirected": "Sent again, to wait for other tasks or go to another label: {items}.",
    "changed_since_done": "Changed, but done already, so not sent: {items}. With a new first line, an item is new.",
    "changed_while_landing": "Changed, but landing at this moment, so not sent: {items}.",
    "canceled": "Canceled, so not sent again: {items}. Reword an item to send it, or tick it.",
    "held_back": "Not sent, for coming after what was canceled: {items}.",
}


def plan(
    ctx: Context,
    file: str,
    to: str | None,
    wait: bool,
    limit: str | None = None,
    more_needs: Callable[[], list[str]] = list,
) -> Output:
    """`ui/alerts.py` is the handler, since `more_needs` come from its layer."""
    backlog = read(file)
    sending = send(ctx, file, backlog, to, limit=limit)
    told = tones.lines(*account(sending), *backlog.hints)
    if wait:
        print(ctx.shortened(told), file=sys.stderr if ctx.json else sys.stdout, flush=True)
        return wait_for(ctx, sending, more_needs)
    if not sending.open_tasks:
        return Output(sending.sent, told)
    obstacles = plan_waiting.obstacles(Codebase(ctx.team), [sending.label] if sending.sent else [])
    return Output(sending.sent, tones.lines(told, *obstacles, people.step(ctx.run, "top")))


def read(file: str) -> Backlog:
    try:
        with open(0 if file == "-" else file, "rb", closefd=file != "-") as opened:
            data = opened.read(limits.PLAN_BYTES + 1)
    except OSError as error:
        raise Refused("bad_plan", f"Cannot read {file}: {error.strerror}.", argument="file") from None
    return backlogs.read(data, file)


def check_label(to: str | None) -> None:
    if to is None:
        return
    if not to.startswith("@"):
        raise Usage("bad_address", "A plan goes to one label, as in --to @dev.", argument="to")
    checked(to[1:], "label")


def send(ctx: Context, file: str, backlog: Backlog, to: str | None, *, limit: str | float | None = None) -> Sending:
    """`limit` is as `--limit` takes it, and bounds the work on each task that is sent."""
    seconds = None if limit is None else duration(limit)
    check_label(to)
    standpoint.check_same_repository(ctx)
    team = ctx.open(create=True)
    sender = key_of(ctx.member.name)
    if any(member.worktree and key_of(member.name) == sender for member in team.roster()):
        problem = "A member with a worktree cannot send a plan, since its tasks would be parts of that member's own."
        raise Refused("needs_human", f"{problem} Send each with `team ask --any`, or run this as the human.")
    return planning.send(Codebase(team), ctx.name, planning.name_of(file), backlog, to, seconds)


def wait_for(ctx: Context, sending: Sending, more_needs: Callable[[], list[str]]) -> Output:
    """Wait until the plan's open tasks have ended, and say how they did."""
    try:
        tasks = plan_waiting.wait(ctx, sending, more_needs=more_needs)
    except KeyboardInterrupt:
        print("Stopped waiting. The tasks are still open; run this again to go on waiting.", file=sys.stderr)
        return Output(sending.sent, "", INTERRUPTED)
    kept = {task.task for task in Codebase(ctx.team).planned(sending.plan) if task.lane}
    sent = [ctx.team.show(task.id) if task.id in kept else task for task in sending.sent]
    text = tones.lines(tally(tasks), people.step(ctx.run, "report")) if tasks else ""
    return Output(sent, text, status_of(tasks, sending))


def tally(tasks: list[Planned]) -> str:
    answered = sum(task.state == "answered" for task in tasks)
    return f"Answered: {answered:,} of {len(tasks):,}."


def status_of(tasks: list[Planned], sending: Sending) -> int:
    """The exit status of a command that has waited for a plan."""
    is_left_undone = sending.fates.keys() & planning.LEFT_UNDONE or any(task.state != "answered" for task in tasks)
    return _NOT_ALL_ANSWERED if is_left_undone else 0


def account(sending: Sending) -> list[str]:
    count = len(sending.sent)
    tasks = "1 task" if count == 1 else f"{count:,} tasks"
    headline = f"Sent {tasks} to {line(sending.label)}." if count else "Nothing to send."
    others = [f"{len(sending.fates[fate]):,} {words}" for fate, words in _COUNTED.items() if fate in sending.fates]
    lines = [f"{headline} Skipped: {', '.join(others)}." if others else headline]
    if sending.moved_from:
        lines.append(f"This is taken to be the plan that was at {line(sending.moved_from, 200)}.")
    for fate, words in _EXPLAINED.items():
        if fate in sending.fates:
            lines.append(words.format(items=_items(sending.fates[fate])))
    if sending.set_aside:
        lines.append(f"Begun, and now superseded: {_some(sending.set_aside)}. That work is kept, but will not land.")
    if sending.unlisted:
        lines.append("Still open, though ticked or no longer in the plan; `team cancel ID` ends one:")
        lines += _indented([f'{task.task} "{line(task.text, 60)}"' for task in sending.unlisted])
    if sending.shared:
        lines.append("These name the same file, so they run one at a time. Nesting them in one item is cheaper:")
        lines += _indented([f"{line(file, 200)}: {_items(places)}" for file, places in sending.shared.items()])
    return lines


def _items(places: list[int]) -> str:
    noun = "item" if len(places) == 1 else "items"
    return f"{noun} {_some([str(place) for place in places])}"


def _some(words: list[str]) -> str:
    shown = ", ".join(words[:_LISTED])
    return f"{shown} and {len(words) - _LISTED:,} more" if len(words) > _LISTED else shown


def _indented(rows: list[str]) -> list[str]:
    more = [f"and {len(rows) - _LISTED:,} more"] if len(rows) > _LISTED else []
    return [f"  {row}" for row in rows[:_LISTED] + more]
