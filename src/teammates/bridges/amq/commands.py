"""This module holds the commands `team amq start` and `team amq stop`."""

import os
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

from teammates.bridges.amq import roots
from teammates.bridges.amq.folder import Folder, bridge_of
from teammates.bridges.amq.health import has_lost_its_root, symptoms
from teammates.bridges.amq.mailboxes import owners_in
from teammates.commands.context import Context, Output
from teammates.protocol import limits
from teammates.protocol.errors import Refused, TeamError
from teammates.system import processes
from teammates.text.escaping import argument, line
from teammates.text.people import fields, with_step


def start(ctx: Context, root: str | None) -> Output:
    folder = Path(ctx.member.folder) if ctx.host else Path.cwd()
    choice = roots.choose(root, folder, ctx.team.root, _last_root(ctx.team.root))
    if os.path.lexists(choice.root) and not choice.root.is_dir():
        raise Refused("bad_root", f"The AMQ root {choice.root}, from {choice.source}, is not a folder.")
    team = ctx.open(create=True)
    with Folder(team.root).turn_to_start():
        bridged = _bridged_root(team.root)
        if bridged is None:
            _launch(team.root, str(choice.root))
    if bridged and bridged != choice.root:
        if choice.source != roots.DEFAULT:
            problem = f"{team.name} is bridged to {bridged}, not {choice.root}."
            raise Refused("amq_running", f"{problem} First: {ctx.run} amq stop")
        choice = roots.Choice(bridged, "the running bridge")
    members = {name: handle for handle, name in owners_in(choice.root, team.root).items()}
    local_guests = [member for member in team.roster() if member.guest and member.local]
    mailboxes = {guest.name: Path(guest.folder or "") for guest in local_guests}
    guests = {name: box.name for name, box in mailboxes.items() if box.is_relative_to(choice.root / "agents")}
    value: dict[str, object] = {"root": str(choice.root), "root_from": choice.source, "pid": bridge_of(team.root)}
    details = fields(
        ("root", str(choice.root)),
        ("root from", choice.source),
        ("members", _listed(members)),
        ("guests", _listed(guests)),
    )
    lines = [f"The AMQ bridge of {team.name} is running.", details, *_warnings(choice.root, folder, ctx.run)]
    faults = [symptom for symptom in symptoms(team, ctx.run) if symptom.level == "fault"]
    lines += [fields(("problem", line(fault.text, 1000)), ("fix", line(fault.fix or "", 1000))) for fault in faults]
    value |= {"problems": [fault.text for fault in faults]}
    lines.append("A guest's mail is held until you add it.")
    step = f"{ctx.run} {'peer add NAME' if guests else 'discover'}"
    return Output(value | {"members": members, "guests": guests}, with_step("\n".join(lines), step))


def stop(ctx: Context) -> Output:
    was_running = _stop(ctx.team.root)
    return Output({"stopped": was_running}, f"The AMQ bridge {'has stopped' if was_running else 'was not running'}.")


def _stop(team: str) -> bool:
    pid = bridge_of(team)
    if pid:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGTERM)
            os.kill(pid, signal.SIGCONT)  # in case it is suspended
        if bridge_of(team, wait_seconds=limits.LOCK_SECONDS):
            raise TeamError("amq_stuck", f"The AMQ bridge, process {pid}, has not stopped. `kill -9` loses no mail.")
    Folder(team).forget_status()
    return bool(pid)


def _last_root(team: str) -> Path | None:
    place = Folder(team).place()
    return Path(place.root) if place else None


def _bridged_root(team: str) -> Path | None:
    """The root of the running bridge. One that has lost its root is stopped, to make way for another."""
    root = _last_root(team) if bridge_of(team) else None
    if root and has_lost_its_root(Folder(team).status(), root):
        _stop(team)
        return None
    return root


def _warnings(root: Path, folder: Path, run: str) -> list[str]:
    """The ways in which a user of `amq` could miss this root."""
    lines = []
    try:
        theirs = roots.of_amq(folder)
    except (Refused, OSError):
        theirs = None
    if theirs is None or theirs.root != root:
        uses = f"uses {theirs.root}" if theirs else "does not find this root"
        lines.append(f"In this folder `amq` {uses}. Point it here: export AM_ROOT={argument(str(root))}")
    sessions = [other for other in roots.relatives_of(root) if other.parent == root]
    if sessions:
        names = ", ".join(argument(session.name) for session in sessions)
        lines.append(f"Its sessions, where `amq coop exec` puts agents, are not bridged: {names}.")
        lines.append(f"To bridge one: {run} amq stop; {run} amq start --root {argument(str(sessions[0]))}")
    return lines


def _launch(team: str, root: str) -> None:
    argv = processes.python("teammates.bridges.amq", team, root)
    with open(f"{team}/log", "ab") as log:
        bridge = subprocess.Popen(
            argv, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=log, cwd="/", start_new_session=True
        )
    assert bridge.stdout
    with bridge.stdout:
        answer = bridge.stdout.readline().decode().strip()
    if answer != "up":
        raise TeamError("amq_failed", f"The AMQ bridge could not start: {answer or f'see {team}/log'}")


def _listed(handles: dict[str, str]) -> str:
    names = [name if handle == name else f"{name} (in AMQ: {handle})" for name, handle in handles.items()]
    return ", ".join(names) or "none yet"
