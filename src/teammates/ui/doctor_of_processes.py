"""The doctor's checks of what a team's processes have been through: crashes, and an upgrade under their feet."""

import os
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress

import psutil

from teammates.api.team import Team
from teammates.protocol.rows import MemberRow
from teammates.protocol.states import CRASHED
from teammates.system import ancestors, bells, installation, marks, process_trees
from teammates.system.processes import STARTED_BY_UP
from teammates.text.escaping import argument
from teammates.ui import inspection
from teammates.ui.findings import Finding

_CRASH_SECONDS = 12 * 60 * 60
_START_ERROR_SECONDS = 2  # Linux gives a process's start from the time of the boot, which is in whole seconds.


def of_restarts(team: Team, run: str) -> Iterator[Finding]:
    """The agents that have crashed lately, and are back. One that is not has a remark already."""
    events = team.events(since=team.now() - _CRASH_SECONDS)
    crashes = Counter(event.member for event in events if event.event == "offline" and event.detail == CRASHED)
    for member in team.roster():
        if crashes[member.name] and member.local and member.harness and member.status != "offline":
            count = "once" if crashes[member.name] == 1 else f"{crashes[member.name]:,} times"
            text = f"{member.name} has crashed {count} in the last 12 hours, and is running again"
            yield Finding("remark", "seats", text, f"{run} logs {argument(member.name)}")


def of_older_versions(root: str, members: list[MemberRow], run: str) -> Iterator[Finding]:
    """A process does not say which version it runs, but it cannot run one that was installed after it began."""
    installed_at = installation.installed_at()
    seats = {pid: name for name, pid in inspection.running(root, members).items()}
    marked = marks.marked(STARTED_BY_UP, os.path.realpath(root))
    ours = {process.pid for process in marked if process_trees.is_ours(process)}
    listening = {int(pid) for pid in map(bells.process_of, bells.living(root)) if pid.isdecimal()}
    older: dict[tuple[str, str], list[int]] = {}
    for pid in sorted(ours | listening):
        with suppress(psutil.Error):
            process = psutil.Process(pid)
            if process.create_time() + _START_ERROR_SECONDS < installed_at:
                older.setdefault(_describe(process, seats.get(pid), process in marked, run), []).append(pid)
    for (what, fix), pids in older.items():
        text = f"{what} (process {', '.join(map(str, pids))}) began before this version was installed"
        yield Finding("remark", "version", f"{text}, so it runs an older one", fix)


def _describe(process: psutil.Process, seat: str | None, started_by_up: bool, run: str) -> tuple[str, str]:
    """What a process is, and how to renew it."""
    words = ancestors.command_of(process.pid)
    if "teammates.net" in words:
        return "the link", f"{run} net stop; {run} net start"
    if "teammates.bridges.amq" in words:
        return "the AMQ bridge", f"{run} amq stop; {run} amq start"
    if "teammates.repo" in words:
        return "the landing queue", "wait, since it ends when it has no proposals"
    if started_by_up and (name := seat or ancestors.variables_of(process.pid).get("TEAM_NAME")):
        return name, f"{run} down; {run} up"
    return seat or process.name(), "quit it, and start it again"
