"""`team plan --wait` follows a plan's tasks to their ends. All that it shows meanwhile goes to standard error."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from teammates.api.codebase import Codebase
from teammates.api.member import Member
from teammates.commands.context import Context
from teammates.guard.scheduling import ASKING_REASON, REFUSED_REASON, TEAM_CAP_REASON
from teammates.protocol import limits
from teammates.protocol.names import HUMAN, key_of
from teammates.protocol.repository import Planned
from teammates.protocol.states import POOLS
from teammates.protocol.views import Profile
from teammates.repo.planning import PIPED, Sending
from teammates.text import code, people, tones, views
from teammates.text.escaping import line

_AWAY = ("offline", "unreachable")
_START_AGAIN = "`team up` starts those that do not come back by themselves."
_MEND_MODEL = "Mend the model's name, the login or key, or the account's credit, and start them again."
Show = Callable[[list[str], int, int], None]  # takes new lines, how many tasks have ended, and how many there are


def wait(
    ctx: Context,
    sending: Sending,
    is_in_vain: Callable[[], bool] = lambda: False,
    more_needs: Callable[[], list[str]] = list,
) -> list[Planned]:
    """Return the tasks once all have ended, or once waiting `is_in_vain`.

    If the plan is sent again meanwhile, its new tasks are followed too.
    """
    team = ctx.team
    codebase = Codebase(team)
    bell = team.listen()
    followed = set(sending.open_tasks)
    known = set(sending.all_tasks)
    ended: set[str | None] = set()
    needs: list[str] = []
    with _display() as show:
        while True:
            bell.drain()
            gives_up = is_in_vain()  # asked first, so that the tasks are read as they stand in the end
            planned = codebase.planned(sending.plan)
            for id in [task.task for task in planned if task.task and task.task not in known]:
                known.add(id)
                replaced = team.show(id).supersedes
                if sending.plan != PIPED or replaced in followed:
                    followed = followed - {replaced} | {id}
            tasks = [task for task in planned if task.task in followed]
            news = [task for task in tasks if task.state and task.task not in ended]
            ended = {task.task for task in tasks if task.state}
            first = len(ended) - len(news) + 1
            lines = [f"{count}/{len(tasks)} {_ending(ctx, task)}" for count, task in enumerate(news, first)]
            if len(ended) == len(tasks):
                show([*map(team.shortened, lines)], len(ended), len(tasks))
                return tasks
            told = needs
            needs = obstacles_to(codebase, tasks) + _needs(ctx) + more_needs()
            lines += [need for need in needs if need not in told]
            show([*map(team.shortened, lines)], len(ended), len(tasks))
            if gives_up:
                return tasks
            bell.sleep(min(limits.CRASH_CHECK_SECONDS, team.until_due()))


def obstacles_to(codebase: Codebase, tasks: list[Planned]) -> list[str]:
    """Why those of these tasks that are open do not move on."""
    found = obstacles(codebase, {task.label for task in tasks if task.label and task.lane in POOLS})
    repo = codebase.repo() if any(task.lane == "in_review" for task in tasks) else None
    if repo and repo.review and (problem := _lack_of_reviewers(codebase.team.roster(), repo.review)):
        found.append(problem)
    return found


def obstacles(codebase: Codebase, labels: Iterable[str]) -> list[str]:
    """Why tasks for these labels are not being taken, or cannot land."""
    team = codebase.team
    roster = team.roster()
    needs_worktree = bool(codebase.repo() or codebase.tied_elsewhere())
    found = [problem for label in sorted(labels) if (problem := _lack_of_takers(roster, label, needs_worktree))]
    if team.is_paused():
        found.append("The team is paused, so nothing is delivered until `team resume`.")
    if trouble := codebase.trouble():
        found.append(f"Nothing can land: {line(trouble, 500)}")
    return found


def _lack_of_takers(roster: list[Profile], label: str, needs_worktree: bool) -> str | None:
    labelled = _addressed(roster, label)
    takers = [member for member in labelled if member.worktree or not needs_worktree]
    label = line(label)
    if not labelled:
        return f"Nobody has the label {label} yet, so the tasks wait. `team up claude:2{label}` starts two who do."
    if not takers:
        return f"Nobody with {label} has a worktree, so the tasks wait. `team up claude:2{label}` starts two who do."
    if all(member.status in _AWAY for member in takers):
        return f"Nobody with {label} is online, so the tasks wait. {_START_AGAIN}"
    if error := _refusal_of_all(takers):
        return f"The provider refuses all with {label} ({error}), so the tasks wait. {_MEND_MODEL}"
    return None


def _refusal_of_all(members: list[Profile]) -> str | None:
    """The provider's words to the first, if it keeps refusing each member that is online."""
    reasons = [member.why or "" for member in members if member.status not in _AWAY]
    if not reasons or not all(why.startswith(REFUSED_REASON) for why in reasons):
        return None
    return line(reasons[0].removeprefix(f"{REFUSED_REASON}: "), 200)


def _lack_of_reviewers(roster: list[Profile], reviewer: str) -> str | None:
    reviewers = _addressed(roster, reviewer)
    if error := _refusal_of_all(reviewers):
        return f"Changes wait for a review by {line(reviewer)}, whom the provider refuses ({error}). {_MEND_MODEL}"
    if key_of(reviewer) == HUMAN or any(member.status not in _AWAY for member in reviewers):
        return None
    problem = f"Changes wait for a review by {line(reviewer)}, but no such member is online."
    return f"{problem} Start one, or review them yourself after `team repo --review human`."


def _addressed(roster: list[Profile], address: str) -> list[Profile]:
    """The members that a name or a @label stands for."""
    if address.startswith("@"):
        return [member for member in roster if key_of(address[1:]) in map(key_of, member.labels)]
    return [member for member in roster if key_of(member.name) == key_of(address)]


def _needs(ctx: Context) -> list[str]:
    """What waits for the human, or for the plan's sender."""
    roster = ctx.team.roster()
    found = []
    if any(member.why == TEAM_CAP_REASON for member in roster):
        found.append(f"Needs you: {TEAM_CAP_REASON}")
    elif not ctx.team.is_paused():
        blocked = [it for it in roster if it.status == "blocked" and not (it.why or "").startswith(ASKING_REASON)]
        found += [f"Needs you: {line(member.name)} is blocked: {line(member.why or '', 200)}" for member in blocked]
    readers = [ctx.member]
    if any(member.human and member.local for member in roster):
        readers.append(Member(HUMAN, ctx.team, join=False))
    for reader in readers:
        for request in reader.pending():
            what = f"Needs you: {request.kind} from {line(request.sender)}: {people.preview(request, 200)}"
            found.append(str(tones.lines(what, people.next_step(request, ctx.run, reader.name))))
    found += [f"Needs you: held mail. {people.step('team allow', message.id)}" for message in ctx.team.held(1)]
    return list(dict.fromkeys(found))


def _ending(ctx: Context, task: Planned) -> str:
    how = task.state
    if task.task and task.lane:
        message = ctx.team.show(task.task)
        how = views.MessageView(message).receipts
        replies = [receipt.reply for receipt in message.receipts.values() if receipt.reply and not receipt.reason]
        if task.state in ("failed", "rejected") and replies:
            how = f"{how} ({people.preview(ctx.team.show(replies[-1]), 200)})"
        if message.change:
            how = f"{how}, {code.summary(message.change)}"
    title = line(task.text.partition("\n")[0], 60)
    return str(people.dotted(task.task, f'"{title}"', how))


@contextmanager
def _display() -> Iterator[Show]:
    if not sys.stderr.isatty():
        yield _print_lines
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

    columns = (BarColumn(), MofNCompleteColumn(), "tasks", TimeElapsedColumn())
    console = Console(stderr=True)
    with Progress(*columns, console=console, transient=True, redirect_stdout=False, refresh_per_second=1) as progress:
        bar = progress.add_task("", total=None)

        def show(lines: list[str], ended: int, total: int) -> None:
            progress.update(bar, completed=ended, total=total)
            for text in lines:
                console.out(text, highlight=False)

        yield show


def _print_lines(lines: list[str], ended: int, total: int) -> None:
    for text in lines:
        print(text, file=sys.stderr, flush=True)
