"""`team doctor` says what is wrong and what to do. A fault stops work or risks data, and a remark does neither."""

import os
import re
import shutil
import stat
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from importlib import metadata
from pathlib import Path
from typing import Any

import apsw
import psutil

from teammates.api.team import Team
from teammates.bridges.amq import health as bridge_health
from teammates.commands.context import Context, Output
from teammates.harnesses import catalog
from teammates.harnesses.setting_up import SETUPS
from teammates.protocol import limits
from teammates.protocol.errors import Curable, TeamError
from teammates.protocol.rows import MemberRow
from teammates.protocol.states import CRASHED, ENDINGS
from teammates.protocol.times import span
from teammates.store import home as homes
from teammates.text import people, tones
from teammates.text.escaping import argument, visible
from teammates.text.tones import Cell, Tone, TonedText
from teammates.ui import doctor_of_processes, inspection, progress
from teammates.ui.findings import Finding, Level
from teammates.ui.needs import all_needs

_SAFE_SQLITE = (3, 51, 3)
_LOW_BYTES = 100 << 20  # This is about one message with the largest attachments.
_NETWORK_FILE_SYSTEMS = (
    "nfs",
    "cifs",
    "smb",
    "afp",
    "afs",
    "9p",
    "ceph",
    "lustre",
    "gluster",
    "sshfs",
    "davfs",
    "webdav",
    "rclone",
)
_LISTED_NEEDS = 5  # So many needs of one kind are listed, and the rest are counted.
_LOCAL_DISK = "set TEAM_HOME to a writable folder on a local disk"

_TONES: dict[Level, Tone] = {"ok": "good", "remark": "warn", "fault": "bad"}


def doctor(ctx: Context) -> Output:
    home = homes.home_of(ctx.home)
    findings = [*_install(), *_harnesses(), *_setups()]
    disk = _disk(home)
    findings.append(disk)
    for root in _roots(home, ctx.team_name or os.environ.get("TEAM_CHANNEL")):
        name = os.path.basename(root)
        try:
            of_team = _team(root, home_is_usable=disk.level != "fault", is_read_by_model=ctx.is_read_by_model)
            findings += [finding._replace(team=name) for finding in of_team]
        except OSError as error:
            fix = f"give yourself access to it, or {_LOCAL_DISK}"
            findings.append(Finding("fault", "permissions", str(error), fix))
    findings += _worktrees_with_no_team(home)
    faults = sum(finding.level == "fault" for finding in findings)
    value = {"ok": not faults, "findings": [finding._asdict() for finding in findings]}
    return Output(value, tones.lines(*map(_text_of, findings), _verdict(faults)), 1 if faults else 0)


def _roots(home: str, chosen: str | None) -> list[str]:
    """The folders of the teams to check. They include any that cannot be entered."""
    if chosen:
        return [homes.root_of(chosen, home)]
    names = sorted(path.name for path in Path(home).glob("[!.]*") if path.is_dir())
    return [f"{home}/{name}" for name in names or ["default"]]


def _worktrees_with_no_team(home: str) -> Iterator[Finding]:
    """What `team delete` had to keep."""
    for folder in sorted(Path(home).glob(f"{homes.WORKTREES}/[!.]*")):
        if not os.path.isdir(f"{home}/{folder.name}"):
            from teammates.ui import doctor_of_code

            yield doctor_of_code.of_deleted_team(str(folder))


def _text_of(finding: Finding) -> str:
    level = Cell(finding.level.ljust(6), _TONES[finding.level])
    text = TonedText(level, "  ", visible(tones.joined(": ", [finding.team, finding.check, finding.text])))
    if finding.fix:
        return TonedText(text, "\n        ", people.step(visible(finding.fix), label="Fix"))
    return text


def _verdict(faults: int) -> str:
    if faults == 1:
        return "1 fault."
    return f"{faults or 'No'} faults."


# The machine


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
    for harness in catalog.installed():
        if harness.cause:
            yield Finding("remark", harness.name, harness.cause, harness.cure)
        else:
            yield Finding("ok", harness.name, harness.version or "")


def _setups() -> Iterator[Finding]:
    for name, setup in SETUPS.items():
        cure = f"team setup {name}"
        try:
            is_ours, text = setup.status()
        except (TeamError, OSError) as error:
            yield Finding("remark", name, f"its set-up cannot be read: {error}", f"mend that; then {cure}")
            continue
        if is_ours or (is_ours is None and cure not in text):  # some need no set-up
            yield Finding("ok", name, text)
        elif is_ours is False or shutil.which(catalog.harness_of(name).program or name):
            cause = re.sub(rf"[;.] [^;.]*`{cure}`[^;.]*\.?$", "", text)  # the cure has a line of its own
            yield Finding("remark", name, cause, cure)


def _disk(path: str) -> Finding:
    """Check the disk that a folder is on, or would be made on."""
    path = os.path.realpath(path)
    while not os.path.exists(path):
        path = os.path.dirname(path)
    disk = os.statvfs(path)
    kind = file_system(path, psutil.disk_partitions(all=True))
    if not os.path.isdir(path):
        return Finding("fault", "disk", f"{path} is not a folder", _LOCAL_DISK)
    if any(name in kind for name in _NETWORK_FILE_SYSTEMS):
        text = f"{path} is on a network file system ({kind}), where locks and wake-ups do not work"
        return Finding("fault", "disk", text, f"{_LOCAL_DISK}; `team net start` joins machines")
    if disk.f_flag & os.ST_RDONLY or not os.access(path, os.W_OK):
        return Finding("fault", "disk", f"{path} is read-only", f"make it writable, or {_LOCAL_DISK}")
    free_bytes = disk.f_bavail * disk.f_frsize
    text = f"{path} is on {kind or 'a local disk'}, with {free_bytes >> 20:,} MiB free"
    if free_bytes > _LOW_BYTES:
        return Finding("ok", "disk", text)
    level: Level = "remark" if free_bytes > limits.BODY_BYTES else "fault"
    return Finding(level, "disk", text, "free some space; `team prune` deletes old history")


def file_system(path: str, mounts: Iterable[Any]) -> str:
    """The type of the deepest mount that holds a path. Of two at one place, the later counts."""
    above = [mount for mount in mounts if f"{path}/".startswith(mount.mountpoint.rstrip("/") + "/")]
    return max(reversed(above), key=lambda mount: len(mount.mountpoint)).fstype if above else ""


# A team's folder and store, checked without writing to them


def _team(root: str, home_is_usable: bool, is_read_by_model: bool) -> Iterator[Finding]:
    if not os.path.isdir(root) or homes.DATABASE not in os.listdir(root):
        yield Finding("remark", "store", f"there is no team at {root} yet", "team join")
        return
    name = os.path.basename(root)
    run = f"team --team {argument(name)}"
    unwritable = list(_unwritable(root, home_is_usable))
    yield from unwritable
    mode = stat.S_IMODE(os.stat(root).st_mode)
    if mode & 0o077:
        yield Finding("fault", "permissions", f"other users can enter {root} ({mode:o})", f"chmod 700 {argument(root)}")
    with progress.bar(f"Checking {name}", None) as update:
        store = inspection.inspect(root, verify=lambda: update(0))
    if store.problem:
        yield Finding("fault", "store", store.problem.message, _cure_of_store(store.problem, root, run))
        return
    yield Finding("ok", "store", f"{root} is sound")
    yield from _seats(root, store.members)
    yield from doctor_of_processes.of_older_versions(root, store.members, run)
    if home_is_usable and not unwritable:
        yield from _opened_team(root, run, is_read_by_model)


def _unwritable(root: str, home_is_usable: bool) -> Iterator[Finding]:
    """What keeps the store from being written. A fault of the home's disk has been reported already."""
    disk = _disk(root)
    if disk.level == "fault" and home_is_usable:
        yield disk
    for name in ("", homes.DATABASE, f"{homes.DATABASE}-wal", f"{homes.DATABASE}-shm", "lock", "bells", "files"):
        path = os.path.join(root, name)
        if os.path.exists(path) and not _is_writable(path):
            fix = f"as its owner: chmod -R u+rwX {argument(root)}"
            yield Finding("fault", "permissions", f"{path} is read-only", fix)
            return


def _is_writable(path: str) -> bool:
    return os.access(path, os.R_OK | os.W_OK) and bool(os.stat(path).st_mode & stat.S_IWUSR)


def _cure_of_store(problem: TeamError, root: str, run: str) -> str:
    if problem.code == "newer_store":
        return "upgrade teammates"
    if problem.code == "damaged":
        return f"stop its members, and move {argument(root)} aside or restore it from a backup; then `{run} join`"
    return f"make {root} readable and writable"


def _seats(root: str, members: list[MemberRow]) -> Iterator[Finding]:
    running = inspection.running(root, members)
    yield Finding("ok", "seats", f"{len(running)} of {len(members)} members are running here")
    crashed = [member for member in members if member.seat or member.blocked == CRASHED]
    for name in sorted(member.name for member in crashed if member.name not in running):
        yield Finding("remark", "seats", f"{name} has crashed", f"start {name} again; its mail is kept")
    processes = psutil.process_iter(["status"])
    suspended = {process.pid for process in processes if process.info["status"] == psutil.STATUS_STOPPED}
    for name, pid in running.items():
        if pid in suspended:
            fix = f"`fg` there, or kill -CONT {pid}"
            yield Finding("fault", "seats", f"{name} is suspended, and takes no mail", fix)


# A team, opened as by any command


def _opened_team(root: str, run: str, is_read_by_model: bool) -> Iterator[Finding]:
    try:
        with Team(os.path.basename(root), os.path.dirname(root)) as team:
            if is_read_by_model:
                team.show_as_to_models()
            with team.transaction(3):  # A stopped holder of the lock is a fault, though reading would not show it.
                pass
            yield from _invariants(team, run)
            yield from doctor_of_processes.of_restarts(team, run)
            yield from _link(team, run)
            for symptom in bridge_health.symptoms(team, run):
                yield Finding(symptom.level, "amq", symptom.text, symptom.fix)
            for mail in team.stuck_mail():
                yield Finding(
                    "fault" if mail.is_fault else "remark", "mail", mail.text, mail.fix.replace("{team}", run)
                )
            if inspection.has_worktrees(root):
                from teammates.ui import doctor_of_code

                yield from doctor_of_code.of_team(team, run)
            yield from _requests(team, run)
    except Curable as error:
        yield Finding("fault", error.code, error.cause, error.cure)
    except TeamError as error:
        yield Finding("fault", error.code, error.message.removesuffix("."), f"see {root}/log")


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
            is_unread = any(receipt.seen_at is None and receipt.state not in ENDINGS for receipt in receipts)
            how = "in a note" if message.re else f"with --supersedes {id}"
            yield Finding("fault" if is_unread else "remark", "invariants", problem, f"send the file again, {how}")
        else:
            fix = f"`{run} cancel {id}` may clear it. " if id else ""
            yield Finding("fault", "invariants", problem, f"{fix}Please report it as a bug in teammates ({rule})")


def _link(team: Team, run: str) -> Iterator[Finding]:
    from teammates.net import health
    from teammates.net.control import Control

    control = Control(team)
    symptoms = health.findings(team, run)
    if not symptoms and not control.is_on():
        yield Finding("ok", "link", "off: the team is on this machine")
        return
    for symptom in symptoms:
        yield Finding(symptom.level, "link", symptom.text, symptom.fix)
    if any(symptom.level == "fault" for symptom in symptoms):
        return
    if status := control.status():
        in_touch = sum(contact.in_step for contact in status.contacts.values())
        yield Finding("ok", "link", f"process {status.pid}, in touch with {in_touch} other machines")


def _requests(team: Team, run: str) -> Iterator[Finding]:
    found = all_needs(team)
    if not found:
        yield Finding("ok", "requests", "nothing is stuck")
    counts: Counter[tuple[Level, str]] = Counter()
    for need in found:
        age = team.now() - need.since
        level = _level_of_need(need.kind, age)
        counts[level, need.kind] += 1
        if counts[level, need.kind] <= _LISTED_NEEDS:
            yield Finding(level, "requests", f"{need.kind} · {need.who} · {span(age)} · {need.what}", need.cure(run))
    for (level, kind), count in counts.items():
        if count > _LISTED_NEEDS:
            yield Finding(level, "requests", f"{count - _LISTED_NEEDS:,} more are {kind}", f"{run} report")


def _level_of_need(kind: str, age: float) -> Level:
    """Held and dead mail never moves by itself, and halted landing stops all work.

    A worker that is away or blocked is given some time.
    """
    if kind in ("held", "dead", "halted"):
        return "fault"
    if kind in ("stuck", "blocked") and age > limits.QUIET_SECONDS:
        return "fault"
    return "remark"
