"""This module holds the commands `team amq start` and `team amq stop`."""

import fcntl
import json
import os
import signal
import subprocess
from pathlib import Path

from teammates.bridges.amq.mailboxes import owners_in
from teammates.commands.context import Context, Output
from teammates.protocol import limits
from teammates.protocol.errors import Refused, TeamError
from teammates.system import processes
from teammates.system.lock import Lock, Locked
from teammates.text.people import fields, with_step

LOCK = "amq.lock"  # in the team's folder. The bridge keeps it locked while it lives, and writes its pid in it.
STATE = "amq.json"  # beside it: the root, and how far in the team's log the bridge has come
_SETTINGS = ".pi/amq-bridge.json"


def start(ctx: Context, root: str | None) -> Output:
    folder = Path(ctx.member.folder) if ctx.host else Path.cwd()
    root, source = _choose_root(root, folder)
    root = os.path.realpath(folder / os.path.expanduser(root))
    if os.path.lexists(root) and not os.path.isdir(root):
        raise Refused("bad_root", f"The AMQ root {root}, from {source}, is not a folder.")
    team = ctx.open(create=True)
    with open(f"{team.root}/amq.starting", "w") as turn:
        fcntl.flock(turn, fcntl.LOCK_EX)
        if not bridge_of(team.root):
            _launch(team.root, root)
    bridged = json.loads(Path(team.root, STATE).read_bytes())["root"]
    if bridged != root:
        raise Refused("amq_running", f"{team.name} is bridged to {bridged}, not {root}. First: {ctx.run} amq stop")
    members = {name: handle for handle, name in owners_in(Path(root), team.root).items()}
    local_guests = [member for member in team.roster() if member.guest and member.local]
    guests = {guest.name: os.path.basename(guest.folder or "") for guest in local_guests}
    details = fields(("root", root), ("root from", source), ("members", _listed(members)), ("guests", _listed(guests)))
    step = f"{ctx.run} {'peer add NAME' if guests else 'discover'}"
    value = {"root": root, "root_from": source, "pid": bridge_of(team.root), "members": members, "guests": guests}
    text = f"The AMQ bridge of {team.name} is running.\n{details}\nA guest's mail is held until you add it."
    return Output(value, with_step(text, step))


def stop(ctx: Context) -> Output:
    pid = bridge_of(ctx.team.root)
    if pid:
        os.kill(pid, signal.SIGTERM)
        if bridge_of(ctx.team.root, wait_seconds=limits.LOCK_SECONDS):
            raise TeamError("amq_stuck", f"The AMQ bridge, process {pid}, has not stopped. `kill -9` loses no mail.")
    return Output({"stopped": bool(pid)}, f"The AMQ bridge {'has stopped' if pid else 'was not running'}.")


def _choose_root(given: str | None, folder: Path) -> tuple[str, str]:
    """The root, and what named it."""
    named = {"--root": given} | {name: os.environ.get(name) for name in ("PI_AMQ_ROOT", "AM_ROOT")}
    for source, root in named.items():
        if root:
            return root, source
    path = folder / _SETTINGS
    try:
        settings = json.loads(path.read_bytes()) if path.exists() else {}
    except (ValueError, RecursionError) as error:
        raise Refused("bad_settings", f"{path} is not valid JSON: {error}.") from None
    root = settings.get("root", "") if isinstance(settings, dict) else None
    if not isinstance(root, str) or not root.isprintable():
        raise Refused("bad_settings", f'{path} must name a folder, as in {{"root": ".agent-mail"}}.')
    if root.strip():
        return root.strip(), str(path)
    return "~/.amq-bridge/mail", "the default"


def bridge_of(team: str, wait_seconds: float = 0) -> int | None:
    """The pid of the team's bridge, if it is still running after `wait_seconds` seconds."""
    path = Path(team, LOCK)
    if not path.exists():
        return None
    lock = Lock(str(path))
    try:
        lock.acquire(wait_seconds)
        lock.release()
    except Locked:
        return int(path.read_text())
    finally:
        lock.close()
    return None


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
