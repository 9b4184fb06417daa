"""`team doctor`: what is wrong, and what to do about it. A fault stops work or risks data; a remark does neither."""

import os
import shutil
import stat
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from importlib import metadata
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Literal, NamedTuple

import apsw
import psutil

from teammates.api.team import Team
from teammates.commands.context import Context, Output
from teammates.protocol import limits
from teammates.protocol.errors import TeamError
from teammates.protocol.rows import MemberRow
from teammates.protocol.states import ENDINGS
from teammates.protocol.times import span
from teammates.store import home as homes
from teammates.system import bells
from teammates.text.escaping import argument, visible
from teammates.ui import inspection, progress
from teammates.ui.needs import needs

_SAFE_SQLITE = (3, 51, 3)
_LOW_BYTES = 100 << 20  # about one message with the largest attachments
_REMOTE = ("nfs", "cifs", "smb", "afp", "afs", "9p", "ceph", "lustre", "gluster", "sshfs", "davfs", "webdav", "rclone")
_BRIDGE = "teammates.bridges.amq.commands:bridge_of"
_EACH = 5  # stuck requests of one kind
_LOCAL_DISK = "set TEAM_HOME to a writable folder on a local disk"


class Finding(NamedTuple):
    level: Literal["ok", "remark", "fault"]
    check: str
    text: str
    fix: str | None = None
    team: str | None = None


def doctor(ctx: Context) -> Output:
    home, chosen = homes.home_of(ctx.home), ctx.team_name or os.environ.get("TEAM_CHANNEL")
    found = [*_install(), *_harnesses(), *_disk(home)]
    usable = not any(it.level == "fault" and it.check == "disk" for it in found)
    folders = sorted(it.name for it in Path(home).glob("[!.]*") if it.is_dir())  # also those that cannot be entered
    for root in [homes.root_of(chosen, home)] if chosen else [f"{home}/{name}" for name in folders or ["default"]]:
        try:
            found += [it._replace(team=os.path.basename(root)) for it in _team(root, usable)]
        except OSError as error:
            found.append(Finding("fault", "permissions", str(error), f"give yourself access to it, or {_LOCAL_DISK}"))
    faults = sum(it.level == "fault" for it in found)
    lines = [
        f"{it.level:<6}  {f'{it.team}: ' if it.team else ''}{it.check}: {it.text}"
        + f"\n        Fix: {it.fix}" * bool(it.fix)
        for it in found
    ]
    verdict = f"{faults} fault{'s' * (faults > 1)}." if faults else "No faults."
    value = {"ok": not faults, "findings": [it._asdict() for it in found]}
    return Output(value, visible("\n".join([*lines, verdict])), int(faults > 0))


def _install() -> Iterator[Finding]:
    sqlite = apsw.sqlite_lib_version()
    versions = f"teammates {metadata.version('teammates')}, Python {sys.version.split()[0]}, SQLite {sqlite}"
    if tuple(map(int, sqlite.split("."))) < _SAFE_SQLITE:
        yield Finding("fault", "install", f"{versions}, which can corrupt a shared store", "pip install -U apsw")
    else:
        yield Finding("ok", "install", versions)
    if not shutil.which("team"):
        fix = f"add {os.path.dirname(sys.executable)} to PATH"
        yield Finding("remark", "install", "`team` is not on PATH, so an agent's shell cannot run it", fix)


def _harnesses() -> Iterator[Finding]:
    """The hosts know their harnesses. They are loaded by name, as a command's handler is."""
    for it in resolve_name("teammates.harnesses.catalog:installed")():
        text, _, fix = (it.problem or it.version).partition(" Run: ")
        yield Finding("remark" if it.problem else "ok", it.name, text, fix or None)
    is_ours, text = resolve_name("teammates.harnesses.pi.setup:status")()
    yield Finding("ok" if is_ours else "remark", "pi", text.partition(";")[0], None if is_ours else "team setup pi")


def _disk(path: str) -> Iterator[Finding]:
    path = os.path.realpath(path)
    while not os.path.exists(path):
        path = os.path.dirname(path)
    disk, kind = os.statvfs(path), file_system(path, psutil.disk_partitions(all=True))
    free = disk.f_bavail * disk.f_frsize
    if not os.path.isdir(path):
        yield Finding("fault", "disk", f"{path} is not a folder", _LOCAL_DISK)
    elif any(name in kind for name in _REMOTE):
        text = f"{path} is on a network file system ({kind}), where locks and wake-ups do not work"
        yield Finding("fault", "disk", text, f"{_LOCAL_DISK}; `team net start` joins machines")
    elif disk.f_flag & os.ST_RDONLY or not os.access(path, os.W_OK):
        yield Finding("fault", "disk", f"{path} is read-only", f"make it writable, or {_LOCAL_DISK}")
    else:
        level: Any = "ok" if free > _LOW_BYTES else "remark" if free > limits.BODY_BYTES else "fault"
        fix = None if level == "ok" else "free some space; `team prune` deletes old history"
        yield Finding(level, "disk", f"{path} is on {kind or 'a local disk'}, with {free >> 20:,} MiB free", fix)


def file_system(path: str, mounts: Iterable[Any]) -> str:
    """The type of the deepest mount that holds a path; of two at one place, the later."""
    above = [it for it in mounts if f"{path}/".startswith(it.mountpoint.rstrip("/") + "/")]
    return max(reversed(above), key=lambda it: len(it.mountpoint)).fstype if above else ""


def _team(root: str, usable: bool) -> Iterator[Finding]:
    if not os.path.isdir(root) or homes.DATABASE not in os.listdir(root):
        yield Finding("remark", "store", f"there is no team at {root} yet", "team join")
        return
    run = f"team --team {argument(os.path.basename(root))}"
    access = [*(it for it in _disk(root) if it.level == "fault" and usable), *_permissions(root)]
    yield from access
    with progress.bar(f"Checking {os.path.basename(root)}", None) as update:
        members, problem = inspection.glance(root, lambda: update(0))
    if problem:
        aside = f"stop its members, and move {argument(root)} aside or restore it from a backup; then `{run} join`"
        fixes = {"newer_store": "upgrade teammates", "damaged": aside}
        yield Finding("fault", "store", problem.message, fixes.get(problem.code, f"make {root} readable and writable"))
        return
    yield Finding("ok", "store", f"{root} is sound")
    yield from _seats(root, members)
    if not usable or any(it.check == "disk" or "read-only" in it.text for it in access):
        return
    try:
        with Team(os.path.basename(root), os.path.dirname(root)) as team:
            with team.transaction(3):  # a stopped holder of the lock is a fault, though reading would not show it
                pass
            yield from _invariants(team, run)
            yield from _link(team, run)
            if any(it.guest and not it.machine for it in members) and not resolve_name(_BRIDGE)(root):
                yield Finding(
                    "remark", "amq", "the bridge is not running, so its guests' mail waits", f"{run} amq start"
                )
            for it in team.stuck_mail():
                yield Finding("fault" if it.is_fault else "remark", "mail", it.text, it.fix.replace("{team}", run))
            yield from _requests(team, run)
    except TeamError as error:
        cause, _, cure = error.message.partition(". ")
        yield Finding("fault", error.code, cause, cure or f"see {root}/log")


def _permissions(root: str) -> Iterator[Finding]:
    names = ("", homes.DATABASE, f"{homes.DATABASE}-wal", f"{homes.DATABASE}-shm", "lock", "bells", "files")
    for path in filter(os.path.exists, (os.path.join(root, name) for name in names)):
        if not (os.access(path, os.R_OK | os.W_OK) and os.stat(path).st_mode & stat.S_IWUSR):
            yield Finding(
                "fault", "permissions", f"{path} is read-only", f"as its owner: chmod -R u+rwX {argument(root)}"
            )
            break
    if (mode := stat.S_IMODE(os.stat(root).st_mode)) & 0o077:
        yield Finding("fault", "permissions", f"other users can enter {root} ({mode:o})", f"chmod 700 {argument(root)}")


def _seats(root: str, members: list[MemberRow]) -> Iterator[Finding]:
    seated = {it.name: it.seat for it in members if it.seat}
    live = {name: int(bells.process_of(seat)) for name, seat in seated.items() if inspection.is_live(root, seat)}
    yield Finding("ok", "seats", f"{len(live)} of {len(members)} members are running here")
    for name in sorted(seated.keys() - live.keys()):
        yield Finding("remark", "seats", f"{name} has crashed", f"start {name} again; its mail is kept")
    stopped = {it.pid for it in psutil.process_iter(["status"]) if it.info["status"] == psutil.STATUS_STOPPED}
    for name, pid in live.items():
        if pid in stopped:
            yield Finding(
                "fault", "seats", f"{name} is suspended, and takes no mail", f"`fg` there, or kill -CONT {pid}"
            )


def _invariants(team: Team, run: str) -> Iterator[Finding]:
    breaches = team.breaches()
    if not breaches:
        yield Finding("ok", "invariants", "every request will end, and every row and file belongs")
    for rule, problem, id in breaches:
        if rule == "stray_file":
            yield Finding("fault", "invariants", problem, f"{run} prune --older-than 9999d --yes")
        elif rule == "missing_file":
            message = team.show(id or "")
            receipts = message.receipts.values()
            is_unread = any(it.seen_at is None and it.state not in ENDINGS for it in receipts)
            fix = f"send the file again, {'in a note' if message.re else f'with --supersedes {id}'}"
            yield Finding("fault" if is_unread else "remark", "invariants", problem, fix)
        else:
            fix = f"`{run} cancel {id}` may clear it. " if id else ""
            yield Finding("fault", "invariants", problem, f"{fix}Please report it as a bug in teammates ({rule})")


def _link(team: Team, run: str) -> Iterator[Finding]:
    from teammates.net import health
    from teammates.net.control import Control

    control = Control(team)
    if not control.is_on():
        yield Finding("ok", "link", "off: the team is on this machine")
        return
    found = health.findings(team, run)
    yield from (Finding(it.level, "link", it.text, it.fix) for it in found)
    if not any(it.level == "fault" for it in found) and (status := control.status()):
        in_touch = sum(contact.in_step for contact in status.contacts.values())
        yield Finding("ok", "link", f"process {status.pid}, in touch with {in_touch} other machines")


def _requests(team: Team, run: str) -> Iterator[Finding]:
    """Held and dead mail never moves by itself. A worker that is away or blocked gets some time."""
    found = [it for it in needs(team, team.roster(), team.tasks(ended=0)) if it.kind != "unread"]
    counts: Counter[tuple[Any, str]] = Counter()
    for it in found:
        age = team.now() - it.since
        late = it.kind in ("held", "dead") or (it.kind in ("stuck", "blocked") and age > limits.QUIET_SECONDS)
        level: Any = "fault" if late else "remark"
        counts[level, it.kind] += 1
        if counts[level, it.kind] <= _EACH:
            yield Finding(level, "requests", f"{it.kind} · {it.who} · {span(age)} · {it.what}", it.cure(run))
    for (level, kind), count in counts.items():
        if count > _EACH:
            yield Finding(level, "requests", f"{count - _EACH:,} more are {kind}", f"{run} report")
    if not found:
        yield Finding("ok", "requests", "nothing is stuck")
