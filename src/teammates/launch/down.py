"""`team down` stops what `team up` started, and says what is still running."""

import os
import signal
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import psutil

from teammates.api.needs import Needs
from teammates.api.team import Team
from teammates.commands.context import Context, Output
from teammates.launch import elsewhere, started
from teammates.launch.panes import Panes
from teammates.net.folder import Folder
from teammates.protocol.states import UNTRUSTED
from teammates.system import process_trees
from teammates.system.lock import is_held
from teammates.system.processes import STARTED_BY_UP
from teammates.text.escaping import argument, visible


class _Running(NamedTuple):
    what: str
    stop: str  # how to stop it


def down(ctx: Context, names: Sequence[str] = ()) -> Output:
    team = ctx.team
    profiles = [team.profile(name) for name in names]
    if not all(profile.local for profile in profiles):
        return elsewhere.down(ctx, profiles, down)
    chosen = [profile.name for profile in profiles]
    stopped = stop(team, chosen or None)
    running = list(_still_running(team, chosen))
    if stopped:
        lines = [f"Stopped {', '.join(stopped)}."]
    else:
        lines = [f"Nothing that `team up` started is running{' for ' if chosen else ''}{', '.join(chosen)}."]
    lines += [f"Still running: {what}. To stop it: {how}" for what, how in running]
    value = {"stopped": stopped, "running": [entry._asdict() for entry in running]}
    return Output(value, visible("\n".join(lines)))


def stop(team: Team, names: Collection[str] | None = None) -> list[str]:
    """Stop exactly these members, or with None all that `team up` started. Returns those that were running."""
    root = os.path.realpath(team.root)
    panes = Panes(root)
    online = [member.name for member in team.roster() if member.local and member.status != "offline"]
    running = {*online, *panes.running(), *started.kept(root)}  # after an upgrade, one in a pane is offline already
    if os.environ.get(STARTED_BY_UP) == root:
        signal.signal(signal.SIGHUP, lambda *_: None)  # this is run from one of the panes
    found = _processes(root, names)
    process_trees.stop(found)
    process_trees.stop(_processes(root, names))  # what they started as they ended
    for name in names or ():
        panes.close(name)
    for member in team.roster():
        if member.local and member.why == UNTRUSTED and (names is None or member.name in names):
            Needs(team).note_trust_dialog(member.name, is_open=False)
    ended = [member.name for member in team.roster() if member.name in running and member.status == "offline"]
    return [name for name in ended if found and (names is None or name in names)]


def _processes(root: str, names: Collection[str] | None) -> list[psutil.Process]:
    """Keepers come first, or one might see its worker end and take that for a crash."""
    by_member = started.by_member(root)
    found = [process for name in (list(by_member) if names is None else names) for process in by_member[name]]
    return sorted(found, key=started.is_keeper, reverse=True)


def _still_running(team: Team, chosen: list[str]) -> Iterator[_Running]:
    """Of the `chosen` members, or with none of the whole team."""
    from teammates.bridges.amq.folder import bridge_of  # imported late, since `team up` loads this module

    run = f"team --team {argument(team.name)}"
    for member in team.roster():
        is_live = member.local and member.status != "offline" and not (member.human or member.guest)
        if is_live and (member.name in chosen or not chosen):
            how = f"quit it where it runs, in {member.folder}" if member.folder else "quit it where it runs"
            yield _Running(f"{member.name}, which `team up` did not start", how)
    if chosen:
        return
    if team.is_networked() or is_held(str(Folder(team.root).link_lock)):  # any command starts it, if it is on
        yield _Running("the link", f"{run} net stop")
    if bridge_of(team.root):
        yield _Running("the AMQ bridge", f"{run} amq stop")
    if proposed := _proposed(team):
        how = "; ".join(f"{run} cancel {id}" for id in proposed)
        yield _Running("the landing queue, which ends by itself once it has checked what was proposed", how)


def _proposed(team: Team) -> list[str]:
    """The tasks for which this machine's landing queue runs. Killing it is no use, since any command starts it."""
    if not team.has_code():
        return []
    here = {member.name for member in team.roster() if member.local}
    receipts = ((task.id, *pair) for task in team.tasks(ended=0) for pair in task.receipts.items())
    return [id for id, worker, receipt in receipts if worker in here and receipt.state == "checking"]
