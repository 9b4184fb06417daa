"""`team up` starts one member in each folder, in a tmux pane or headless."""

import os
import shutil
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from teammates.api.team import Team
from teammates.commands import persona
from teammates.commands.context import Context, Output
from teammates.harnesses import catalog
from teammates.host.assignment import Assignment
from teammates.host.joining import JoinAs
from teammates.host.shell import prepared_team
from teammates.launch.down import MARK
from teammates.launch.panes import Panes
from teammates.launch.run import reserve_name
from teammates.protocol.errors import Refused, TeamError
from teammates.protocol.views import Profile
from teammates.system.processes import python
from teammates.text.escaping import argument, line, visible

_START_SECONDS = 30  # after that a member is reported as starting, since it may be asking its human to log in
_POLL_SECONDS = 0.25  # a process that dies before it has joined rings no bell
_LAST_WORDS_CHARS = 400

LastWords = Callable[[], str | None]  # what a process printed, once it has ended; None while it runs


class _State(NamedTuple):
    text: str
    failed: bool = False
    advice: str | None = None


def up(ctx: Context, folders: list[str], headless: bool, new: bool) -> Output:
    harness_by_folder = {os.path.realpath(folder): _harness_in(folder, headless) for folder in folders}
    if not headless and not shutil.which("tmux"):
        raise TeamError("missing_tmux", "tmux is not installed. Install it (`apt install tmux`), or use --headless.")
    with prepared_team(ctx, new):
        if new:  # a name that is refused here brings the old team back
            _reserve_names(ctx, harness_by_folder)

    team = ctx.open(create=True)
    root = os.path.realpath(team.root)
    panes = Panes(root)
    running = [member for member in _running_agents(team, panes) if member.folder in harness_by_folder]
    running_folders = {member.folder for member in running}
    missing = {folder: harness for folder, harness in harness_by_folder.items() if folder not in running_folders}
    assignments = _reserve_names(ctx, missing)
    if new:  # their names were first reserved above
        assignments = [assignment._replace(is_new=True) for assignment in assignments]

    os.environ[MARK] = root
    started = {}
    for assignment in assignments:
        started[assignment.name] = _start_headless(assignment, team) if headless else _start_in_pane(assignment, panes)
    states = {member.name: _already_running(member) for member in running}
    states |= _wait_until_joined(team, started)
    return _report(team, states, None if headless else panes)


def _harness_in(folder: str, headless: bool) -> str:
    """The harness that the folder's persona names, if it can be started."""
    if not os.path.isfile(os.path.join(folder, persona.FILE)):
        raise Refused("no_persona", f"There is no {persona.FILE} in {folder}. `team persona` writes one.")
    name = persona.in_folder(folder).harness or "pi"
    try:
        catalog.start_of(name, headless or _is_only_headless(name))
    except TeamError as error:
        raise type(error)(error.code, f"{folder}: {error.message}", error.choices) from None
    return name


def _is_only_headless(harness: str) -> bool:
    return catalog.harness_of(harness).interactive is None


def _running_agents(team: Team, panes: Panes) -> list[Profile]:
    """An agent that is offline counts too if its pane is open, since it may be waiting for its human."""
    in_panes = panes.running()
    agents = [member for member in team.roster() if member.local and member.harness]
    return [agent for agent in agents if agent.status != "offline" or agent.name in in_panes]


def _already_running(agent: Profile) -> _State:
    """An upgrade ends the hosts of the older version, and leaves their harnesses in their panes without a seat."""
    if agent.status != "offline":
        return _State("already running")
    advice = f"{agent.name} is offline. Unless its pane is waiting for you, run `team down` and then `team up` again."
    return _State("already running", advice=advice)


def _reserve_names(ctx: Context, harness_by_folder: dict[str, str]) -> list[Assignment]:
    """Each member's name and labels come from its own persona, and never from the caller's variables."""
    env = {name: value for name, value in os.environ.items() if name not in ("TEAM_NAME", "TEAM_LABELS")}
    return [
        reserve_name(JoinAs(ctx.team_name), harness, folder, env, persona.in_folder(folder))
        for folder, harness in harness_by_folder.items()
    ]


def _command(assignment: Assignment, headless: bool) -> list[str]:
    options = ["--headless"] if headless else []
    return python("teammates.launch", str(assignment), *options)


def _start_in_pane(assignment: Assignment, panes: Panes) -> LastWords:
    pane = panes.open(assignment.name, _command(assignment, _is_only_headless(assignment.harness)))
    return lambda: None if assignment.name in panes.running() else panes.text_of(pane)


def _start_headless(assignment: Assignment, team: Team) -> LastWords:
    log = Path(team.root, "logs", f"{assignment.name}.log")
    log.parent.mkdir(exist_ok=True)
    argv = _command(assignment, headless=True)
    with log.open("ab") as file:
        old_size = file.tell()
        process = subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=file, stderr=file, start_new_session=True)
    return lambda: None if process.poll() is None else log.read_bytes()[old_size:].decode(errors="replace")


def _wait_until_joined(team: Team, started: dict[str, LastWords]) -> dict[str, _State]:
    bell = team.listen()
    deadline = time.monotonic() + _START_SECONDS
    waiting = list(started)
    states = {}
    while waiting and time.monotonic() < deadline:
        bell.drain()
        for name in waiting:
            state = _state_of(team, name, started[name])
            if state:
                states[name] = state
        waiting = [name for name in waiting if name not in states]
        if waiting:
            bell.sleep(_POLL_SECONDS)
    return states | dict.fromkeys(waiting, _State("still starting; it may be waiting for you"))


def _state_of(team: Team, name: str, last_words: LastWords) -> _State | None:
    """None while the member has neither joined nor ended."""
    # A member whose start has failed may be off the roster again.
    if any(member.name == name and member.status != "offline" for member in team.roster()):
        return _State("started")
    printed = last_words()
    if printed is None:
        return None
    tail = " ".join(printed.split())[-_LAST_WORDS_CHARS:]
    return _State(f"failed: {line(tail, _LAST_WORDS_CHARS)}", failed=True)


def _report(team: Team, states: dict[str, _State], panes: Panes | None) -> Output:
    lines = [f"{name}: {state.text}" for name, state in states.items()]
    lines += [state.advice for state in states.values() if state.advice]
    lines.append(f"See them: {' '.join(panes.command)} attach" if panes else f"Their output is in {team.root}/logs")
    lines.append(f"Stop them: team down --team {argument(team.name)}")
    value = {
        "members": [{"name": name, "state": state.text} for name, state in states.items()],
        "tmux": panes.command if panes else None,
    }
    failed = any(state.failed for state in states.values())
    return Output(value, visible("\n".join(lines)), status=1 if failed else 0)
