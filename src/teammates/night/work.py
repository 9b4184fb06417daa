"""`team work` is `repo`, `up --headless`, `plan --wait`, `report` and `down` in one."""

import fcntl
import os
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from teammates.api.codebase import Codebase
from teammates.api.team import Team
from teammates.commands import budgets, plan_waiting, planning
from teammates.commands.context import Context, Output, plain
from teammates.guard.scheduling import BACKOFF_REASON, OWN_CAP_REASON, TEAM_CAP_REASON
from teammates.launch import down, remembering, started, up
from teammates.launch.up import Startup
from teammates.night import watcher
from teammates.protocol.repository import Planned
from teammates.protocol.times import duration, iso
from teammates.repo.planning import Sending
from teammates.system import disk
from teammates.text import tones
from teammates.text.escaping import line, visible
from teammates.ui.alerts import alerts
from teammates.ui.report import report

_LAST_RUN_SECONDS = 30
_TOLD_BY_REPORT = (BACKOFF_REASON, OWN_CAP_REASON, TEAM_CAP_REASON)


def work(
    ctx: Context,
    file: str,
    members: list[str],
    args: list[str],
    to: str | None,
    limit: str | None,
    cost: str | None,
    tokens: str | None,
    headless: bool,  # it is taken because `up` takes it; these workers are always headless
    new: bool,
    **repo_options: Any,
) -> Output:
    # All of these may refuse, which they must do before anything is started.
    backlog = planning.read(file)
    planning.check_label(to)
    seconds = None if limit is None else duration(limit)
    cost_cap = budgets.cost_cap(cost)
    token_cap = budgets.token_cap(tokens)

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with watcher.may_leave(), ExitStack() as stack:
            with up.prepared(ctx, members, args, True, new, repo_options) as startup:
                team = startup.team
                stack.enter_context(_using_workers(team))
                since = watcher.unreported_since(team)
                sending = planning.send(ctx, file, backlog, to, limit=seconds)
                budget = team.budget(cost=cost_cap, tokens=token_cap, from_now=True)
                if sending.open_tasks:
                    startup.start()
            _say(
                *startup.lines_on_tie(),
                *map(ctx.shortened, planning.account(sending)),
                *backlog.hints,
                *budget["warnings"],
            )
            return _see_through(ctx, startup, sending, since)
    except KeyboardInterrupt:
        _say("Interrupted. Nothing is lost, and the same command carries on.")
        return Output(None, "", planning.INTERRUPTED)


def _see_through(ctx: Context, startup: Startup, sending: Sending, since: float) -> Output:
    """The report is made while the workers still run, since it says what is wrong with each."""
    team = ctx.team
    began_at = min([since, *(team.show(id).created_at for id in sending.open_tasks)])
    if sending.open_tasks:
        _say(*startup.wait_for_members())
    tasks = plan_waiting.wait(ctx, sending, is_in_vain=lambda: _stands_still(team), more_needs=lambda: alerts(ctx))
    _let_last_runs_end(team)
    outcome = _outcome(team, tasks)
    summary = report(ctx, iso(began_at), above=outcome)
    shown = [team.show(task.task) for task in tasks if task.task and task.lane]  # one with no lane has been pruned
    value = {"tasks": plain(shown), "report": summary.value}
    assert isinstance(summary.text, str)
    text = tones.lines(outcome, summary.text)
    return Output(value, text, planning.status_of(tasks, sending), lambda: watcher.note_reported(team.root))


def _stands_still(team: Team) -> bool:
    """Finding the keepers means looking at every process, so that is left until it can make a difference."""
    code = Codebase(team)
    if code.can_move(kept=()):
        return False
    with remembering.turn(team.root):  # in the middle of a `team restart`, its member has no keeper
        return not code.can_move(started.kept(team.root))


def _let_last_runs_end(team: Team) -> None:
    """A run goes on for a step after its answer, and an agent on ACP says what all of it has cost only at its end."""
    bell = team.listen()
    deadline = time.monotonic() + _LAST_RUN_SECONDS
    while (seconds := deadline - time.monotonic()) > 0:
        bell.drain()
        working = [member.name for member in team.roster() if member.status == "working"]
        finishing = {name for name in working if not team.tasks(name, limit=1, ended=0)}
        if not (finishing and finishing & started.kept(team.root)):
            return
        bell.sleep(seconds)


def _outcome(team: Team, tasks: list[Planned]) -> str:
    if not tasks:
        return ""
    still_open = sum(task.state is None for task in tasks)
    if not still_open:
        return planning.tally(tasks)
    waiting = f"{still_open:,} cannot go on without you. After that, run this again."
    obstacles = plan_waiting.obstacles_to(Codebase(team), tasks)
    return tones.lines(f"{planning.tally(tasks)} {waiting}", *(obstacles or _first_blockage(team)))


def _first_blockage(team: Team) -> list[str]:
    """A harness's own reason ends with the cure, which the report has no room for."""
    blocked = [it for it in team.roster() if it.status == "blocked" and not (it.why or "").startswith(_TOLD_BY_REPORT)]
    return [f"{line(member.name)} is blocked: {line(member.why or '', 500)}" for member in blocked[:1]]


@contextmanager
def _using_workers(team: Team) -> Iterator[None]:
    """Several backlogs may be worked on at once. Each run holds a shared lock, and the last stops the workers."""
    with open(f"{team.root}/work.lock", "ab") as lock:
        disk.give_to_owner(lock.name)
        fcntl.flock(lock, fcntl.LOCK_SH)
        try:
            yield
        finally:
            for number in (signal.SIGINT, signal.SIGTERM):  # a second Ctrl-C must not leave half of them running
                signal.signal(number, signal.SIG_IGN)
            if os.path.isdir(team.root):  # or it has been deleted, which was possible only with no worker running
                with remembering.turn(team.root):
                    _stop_workers_if_last(team, lock.fileno())


def _stop_workers_if_last(team: Team, lock: int) -> None:
    """Members with a screen stay, since somebody may be using them."""
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        fcntl.flock(lock, fcntl.LOCK_UN)
        _say("Another `team work` still needs the workers, and will stop them.")
        return
    if stopped := down.stop(team, started.kept(team.root)):
        _say(f"Stopped {', '.join(stopped)}.")


def _say(*lines: str) -> None:
    """All but the report goes to standard error."""
    for text in lines:
        print(visible(text), file=sys.stderr, flush=True)
