"""This module finds what keeps mail from crossing the bridge, for `team doctor`."""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

import psutil

from teammates.api.guests import Guests
from teammates.api.team import Team
from teammates.bridges.amq import mailboxes, roots
from teammates.bridges.amq.folder import Folder, Place, Status, bridge_of
from teammates.bridges.amq.mailboxes import Mailbox
from teammates.text.escaping import argument

STALL_SECONDS = 20  # twice the longest wait for the team's lock
_MEND = "mend that; the bridge tries again by itself"


class Symptom(NamedTuple):
    level: Literal["ok", "remark", "fault"]
    text: str
    fix: str | None = None


def symptoms(team: Team, run: str) -> list[Symptom]:
    folder = Folder(team.root)
    place = folder.place()
    if place is None:
        return []
    root = Path(place.root)
    pid = bridge_of(team.root)
    if pid is None:
        return list(_of_ended_bridge(team, folder.status(), root, run))
    try:
        if stall := _stall(team, pid, root, run):
            return [stall]
        strays = [
            *_letters_in_other_roots(team, place, run),
            *_guests_out_of_reach(team, root, run),
            *_unknown_refusals(team, root),
        ]
    except OSError as error:
        return [Symptom("fault", f"the bridge's root cannot be read: {error}", _MEND)]
    return strays or [Symptom("ok", f"process {pid} bridges {root}")]


def has_lost_its_root(status: Status | None, root: Path) -> bool:
    """Whether the folder that a running bridge watches is no longer the root's. It finds out only when next woken."""
    try:
        return status is not None and os.stat(root / "agents").st_ino != status.inode
    except PermissionError:
        return False
    except OSError:
        return True


def _start(root: Path, run: str) -> str:
    return f"{run} amq start --root {argument(str(root))}"


def _of_ended_bridge(team: Team, status: Status | None, root: Path, run: str) -> Iterator[Symptom]:
    if status:
        cause = status.problem.removesuffix(".") or "it was killed, or the machine was restarted"
        fix = f"{_start(root, run)}, or `{run} amq stop` if you no longer want it"
        yield Symptom("fault", f"the bridge has died, so mail waits on both sides: {cause}", fix)
        return
    guests = [member.name for member in team.roster() if member.guest and member.local]
    has_letters = False
    with suppress(OSError):  # a root that is no longer bridged may have been deleted
        has_letters = any(Mailbox(root, handle).arrivals() for handle in mailboxes.owners_in(root, team.root))
    if has_letters or any(map(Guests(team, "amq").untaken, guests)):
        yield Symptom("fault", "the bridge is not running, and mail waits for it", _start(root, run))
    elif guests:
        yield Symptom("remark", "the bridge is not running, so its guests' mail would wait", _start(root, run))


def _stall(team: Team, pid: int, root: Path, run: str) -> Symptom | None:
    folder = Folder(team.root)
    status = folder.status()
    seconds = folder.seconds_in_step()
    restart = f"kill -9 {pid}; {_start(root, run)}"
    with suppress(psutil.Error):
        if psutil.Process(pid).status() == psutil.STATUS_STOPPED:
            return Symptom("fault", "the bridge is suspended, and carries no mail", f"kill -CONT {pid}")
    if seconds is not None and seconds > STALL_SECONDS:
        return Symptom("fault", f"the bridge has been waiting for one file in {root} for {seconds:.0f} s", restart)
    if has_lost_its_root(status, root):
        return Symptom("fault", f"the bridge's root {root} has been deleted or replaced", _start(root, run))
    if status and status.problem:
        return Symptom("fault", f"the bridge cannot do all its work: {status.problem.removesuffix('.')}", _MEND)
    if seconds is None and (letter := next(_overlooked_letters(team, root), None)):
        return Symptom("fault", f"the system has not told the bridge of {letter}", restart)
    return None


def _overlooked_letters(team: Team, root: Path) -> Iterator[Path]:
    for handle in mailboxes.owners_in(root, team.root):
        for letter in Mailbox(root, handle).arrivals():
            with suppress(FileNotFoundError):
                file = letter.stat()  # the bridge leaves an empty one for its writer to fill
                if file.st_size and time.time() - file.st_ctime > STALL_SECONDS:
                    yield letter


def _letters_in_other_roots(team: Team, place: Place, run: str) -> Iterator[Symptom]:
    """`amq send` says that it has sent a letter also when it is in a root that we do not bridge."""
    root = Path(place.root)
    members = mailboxes.owners_in(root, team.root)
    relatives = roots.relatives_of(root)
    for other in sorted({*relatives, roots.default_root(), *map(Path, place.earlier_roots)} - {root}):
        for handle in members:
            box = Mailbox(other, handle)
            with suppress(OSError):  # that root may be someone else's
                is_ours = box.member_of(team.root) or (other in relatives and not box.is_used())
                if is_ours and box.arrivals():
                    text = f"mail for {handle} lies in {other}, but the bridge is on {root}"
                    fix = f"{run} amq stop; {_start(other, run)}; or delete it from {box.path / 'inbox/new'}"
                    yield Symptom("fault", text, fix)


def _unknown_refusals(team: Team, root: Path) -> Iterator[Symptom]:
    for handle in mailboxes.owners_in(root, team.root):
        box = Mailbox(root, handle)
        if causes := list(box.refusals_that_nobody_knows().values()):
            what = "a letter" if len(causes) == 1 else f"{len(causes):,} letters"
            text = f"the bridge has refused {what} for {handle}, and could tell no sender: {causes[-1]}"
            fix = f"see `amq dlq list --me {handle}`; then delete from {box.path / 'dlq/new'} what you have read"
            yield Symptom("fault", text.removesuffix("."), fix)


def _guests_out_of_reach(team: Team, root: Path, run: str) -> Iterator[Symptom]:
    guests = Guests(team, "amq")
    for member in team.roster():
        if not (member.guest and member.local and member.folder and guests.untaken(member.name)):
            continue
        theirs = Path(member.folder).parent.parent
        box = Mailbox(theirs, Path(member.folder).name)
        remove = f"{run} remove {argument(member.name)}"
        if theirs != root:
            text = f"mail waits for {member.name}, a guest in {theirs}, but the bridge is on {root}"
            yield Symptom("fault", text, f"{run} amq stop; {_start(theirs, run)}; or {remove}")
        elif not box.path.is_dir() or box.member_of(team.root):
            text = f"mail waits for the guest {member.name}, who no longer has a mailbox in {root}"
            yield Symptom("fault", text, f"have it use `amq` there again, or {remove}")
