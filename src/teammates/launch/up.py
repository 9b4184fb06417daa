"""`team up` and `team down`: one member for each folder, in the panes of a private tmux server or headless.

Whatever `up` starts carries a mark in its environment, so `down` needs no record that could go stale.
"""

import hashlib
import os
import shutil
import signal
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

import psutil

from teammates.api.team import Team
from teammates.commands import persona
from teammates.commands.context import Context, Output
from teammates.harnesses.catalog import harness_of, route_of
from teammates.host.seat import Seat
from teammates.launch.run import prepared, reserve
from teammates.protocol.errors import Refused, TeamError
from teammates.system import process_trees
from teammates.system.processes import python
from teammates.text.escaping import argument, line, visible

_MARK = "TEAM_UP"
_SERVER = "start-server ; set -g remain-on-exit on ; set -g pane-border-status top ; "
_SERVER += "set -g pane-border-format #{@label} ;"
_START_SECONDS = 30  # after that a member is reported as starting: it may be asking its human to log in


class Panes:
    """The team's own tmux server, so that the user's sessions are never touched."""

    def __init__(self, root: str) -> None:
        self.command = ["tmux", "-L", f"team-{hashlib.sha256(os.fsencode(root)).hexdigest()[:8]}"]

    def run(self, *words: str, check: bool = True) -> str:
        done = subprocess.run([*self.command, *words], input="", capture_output=True, errors="replace")
        if check and done.returncode:
            raise TeamError("tmux", f"tmux failed: {done.stderr.strip()}")
        return done.stdout.strip()

    def names(self, dead: bool = False) -> dict[str, str]:
        """Each pane's id, by its member's name."""
        listed = self.run("list-panes", "-a", "-F", "#{pane_dead} #{pane_id} #{@member}", check=False)
        rows = [row.split(" ") for row in listed.splitlines()]
        return {bytes.fromhex(row[2]).decode(): row[1] for row in rows if len(row) == 3 and row[0] == str(int(dead))}

    def open(self, name: str, argv: list[str]) -> Callable[[], str | None]:
        """Start a program, and return a function that gives its last words once it has ended."""
        if corpse := self.names(dead=True).get(name):
            pane = corpse
            self.run("respawn-pane", "-t", pane, *argv)
        else:
            count = len(self.names()) + len(self.names(dead=True))
            where = (
                ["split-window"] if count % 4 else ["new-window"] if count else ["new-session", "-d", "-x200", "-y50"]
            )
            pane = self.run(*_SERVER.split(), *where, "-P", "-F", "#{pane_id}", *argv)
            label = ["set", "-p", "-t", pane, "@label", f" {name} ".replace("#", "##")]
            self.run(
                "set", "-p", "-t", pane, "@member", name.encode().hex(), ";", *label, ";", "select-layout", "tiled"
            )
        return lambda: None if name in self.names() else self.run("capture-pane", "-p", "-J", "-S-20", "-t", pane)


def up(ctx: Context, folders: list[str], headless: bool, new: bool) -> Output:
    harnesses = {os.path.realpath(folder): _harness_in(folder, headless) for folder in folders}
    if not headless and not shutil.which("tmux"):
        raise TeamError("missing_tmux", "tmux is not installed. Install it (`apt install tmux`), or use --headless.")
    with prepared(ctx, new):
        for folder in harnesses if new else ():  # a name that is refused must leave the team as it was
            reserve(ctx, harnesses[folder], folder, None, _without_name())
    team = ctx.open(create=True)
    root = os.path.realpath(team.root)
    panes, bell = Panes(root), team.listen()
    opened = panes.names() if shutil.which("tmux") else {}
    present = [it for it in team.roster() if it.local and it.harness and (it.status != "offline" or it.name in opened)]
    states = {it.name: "already running" for it in present if it.folder in harnesses}
    missing = [folder for folder in harnesses if folder not in (it.folder for it in present)]
    seats = [reserve(ctx, harnesses[folder], folder, None, _without_name()) for folder in missing]
    os.environ[_MARK] = root
    ended = {seat.name: _start(seat, team, None if headless else panes) for seat in seats}
    deadline = time.monotonic() + _START_SECONDS
    while (waiting := [name for name in ended if name not in states]) and time.monotonic() < deadline:
        bell.drain()
        for name in waiting:
            if team.profile(name).status != "offline":
                states[name] = "started"
            elif (last_words := ended[name]()) is not None:
                states[name] = f"failed: {line(' '.join(last_words.split())[-400:], 400)}"
        bell.sleep(0.25)  # a death rings no bell
    states |= dict.fromkeys(waiting, "still starting; it may be waiting for you")
    see = f"Their output is in {team.root}/logs" if headless else f"See them: {' '.join(panes.command)} attach"
    lines = [
        *(f"{name}: {state}" for name, state in states.items()),
        see,
        f"Stop them: team down --team {argument(team.name)}",
    ]
    members = [{"name": name, "state": state} for name, state in states.items()]
    failed = any(state.startswith("failed") for state in states.values())
    return Output(
        {"members": members, "tmux": None if headless else panes.command}, visible("\n".join(lines)), int(failed)
    )


def _without_name() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name not in ("TEAM_NAME", "TEAM_LABELS")}


def _harness_in(folder: str, headless: bool) -> str:
    if not os.path.isfile(os.path.join(folder, persona.FILE)):
        raise Refused("no_persona", f"There is no {persona.FILE} in {folder}. `team persona` writes one.")
    name = persona.in_folder(folder).harness or "pi"
    try:
        route_of(name, headless or not harness_of(name).interactive)
    except TeamError as error:
        raise type(error)(error.code, f"{folder}: {error.message}", error.choices) from None
    return name


def _start(seat: Seat, team: Team, panes: Panes | None) -> Callable[[], str | None]:
    argv = python("teammates.launch.run", str(seat))
    if panes:
        return panes.open(seat.name, argv + ["--headless"] * (not harness_of(seat.harness).interactive))
    log = Path(team.root, "logs", f"{seat.name}.log")
    log.parent.mkdir(exist_ok=True)
    with log.open("ab") as file:
        start = file.tell()
        streams = {"stdin": subprocess.DEVNULL, "stdout": file, "stderr": file}
        worker = subprocess.Popen([*argv, "--headless"], start_new_session=True, **streams)  # type: ignore[call-overload]
    return lambda: None if worker.poll() is None else log.read_bytes()[start:].decode(errors="replace")


def down(ctx: Context) -> Output:
    team, root = ctx.team, os.path.realpath(ctx.team.root)
    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # this may be run from one of the panes
    online = [it.name for it in team.roster() if it.local and it.status != "offline"]
    marked = _marked(root)
    process_trees.stop(marked)
    process_trees.stop(_marked(root))  # what they started as they ended
    stopped = [it.name for it in team.roster() if it.name in online and it.status == "offline"]
    text = (
        f"Stopped {', '.join(stopped) or 'what was left'}." if marked else "Nothing that `team up` started is running."
    )
    return Output({"stopped": stopped}, visible(text))


def _marked(root: str) -> list[psutil.Process]:
    return [it for it in psutil.process_iter(["environ"]) if (it.info["environ"] or {}).get(_MARK) == root]
