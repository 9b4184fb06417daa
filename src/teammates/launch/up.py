"""`team up` starts the members that are not running, each in a tmux pane or headless."""

import json
import os
import re
import shutil
import subprocess
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from teammates.api.codebase import Codebase
from teammates.api.team import Team
from teammates.commands import repository
from teammates.commands.context import Context, Output
from teammates.host.assignment import Assignment
from teammates.host.joining import JoinAs
from teammates.host.shell import prepared_team
from teammates.launch import wanted
from teammates.launch.down import MARK
from teammates.launch.panes import Panes
from teammates.launch.reserving import reserve_name
from teammates.launch.wanted import Wanted
from teammates.protocol.errors import TeamError
from teammates.protocol.views import Profile
from teammates.repo.settings import Settings
from teammates.repo.tying import Tie
from teammates.store import home as homes
from teammates.system.processes import python
from teammates.text.escaping import argument, line, visible

_START_SECONDS = 30  # after that a member is reported as starting, since it may be asking its human to log in
_POLL_SECONDS = 0.25  # a process that dies before it has joined rings no bell
_LAST_WORDS_CHARS = 400
_ASKS_FOR_TRUST = re.compile(r"\btrust (this|the) [\w ]{1,40}\?", re.IGNORECASE)  # as in "Trust this repository?"
_REVIEW_LABEL = "review"
_NO_REVIEWS = "The team has no reviewer, so @review gets no work. Run `team repo --review @review` where it was tied."


class _State(NamedTuple):
    text: str
    failed: bool = False
    advice: str | None = None


class _Reserved(NamedTuple):
    assignment: Assignment
    args: list[str]


Look = Callable[[], _State | None]  # how a member that has not joined stands; None while it is just starting


def up(ctx: Context, members: list[str], args: list[str], headless: bool, new: bool, **repo_options: Any) -> Output:
    everyone = wanted.members_of(members, headless, args)
    if not headless and not shutil.which("tmux"):
        raise TeamError("missing_tmux", "tmux is not installed. Install it (`apt install tmux`), or use --headless.")
    given = repository.settings_of(**repo_options)
    ties = given != Settings() or any(member.folder is None for member in everyone)
    ctx.team_name = repository.team_and_checkout(ctx)[0] if ties else _team_for_folders(ctx)
    defaults = _default_settings(ctx, everyone, new) if ties else None
    with prepared_team(ctx, new):  # a refusal in here brings the old team back
        tie = repository.tie_team(ctx, given, always_check=False, defaults=defaults) if ties else None
        team = ctx.open(create=True)
        root = os.path.realpath(team.root)
        panes = Panes(root)
        running, reserved = _reserve_missing(team, panes, everyone)

    if tie and not tie.repo.review and any(_REVIEW_LABEL in member.labels for member in everyone):
        tie.remarks.append(_NO_REVIEWS)
    os.environ[MARK] = root
    started = {}
    for member in reserved:
        started[member.assignment.name] = _start_headless(member, team) if headless else _start_in_pane(member, panes)
    states = {member.name: _already_running(member) for member in running}
    states |= _wait_until_joined(team, started)
    return _report(team, tie, states, None if headless else panes)


def _team_for_folders(ctx: Context) -> str:
    if named := ctx.team_name or os.environ.get("TEAM_CHANNEL"):
        return named
    home = homes.home_of(ctx.home)
    teams = homes.teams_in(home)
    return teams[0] if len(teams) == 1 else homes.tied_team(home) or "default"


def _default_settings(ctx: Context, everyone: list[Wanted], new: bool) -> Settings:
    """What holds where the options and `team.yaml` are silent."""
    code = Codebase(ctx.team)
    before = code.repo()
    reviewer = f"@{_REVIEW_LABEL}" if any(_REVIEW_LABEL in member.labels for member in everyone) else None
    if code.tied_elsewhere():  # the machine that tied the team has chosen
        reviewer = None
    if before is None:
        return Settings(review=reviewer)
    defaults = Settings(review=before.review or reviewer)
    if not new:
        return defaults
    # The settings are archived with the rest, and work must not begin to land unchecked.
    branch = None if before.branch == f"{before.prefix}main" else before.branch
    earlier = Settings(before.check, before.red, before.setup, before.copy, None, branch, before.remote)
    return defaults.over(earlier._replace(check_seconds=before.check_seconds))


def _reserve_missing(team: Team, panes: Panes, everyone: list[Wanted]) -> tuple[list[Profile], list[_Reserved]]:
    """Those that are running, and the others. A name and labels come from a persona, not the caller's variables."""
    env = {name: value for name, value in os.environ.items() if name not in ("TEAM_NAME", "TEAM_LABELS")}
    agents = _running_agents(team, panes)
    running: list[Profile] = []
    reserved = []
    names: list[str] = []
    for member in everyone:
        if member.folder:
            asked = JoinAs(team.name)
            found = [agent for agent in agents if agent.folder == member.folder]
        else:
            names.append(wanted.name_for(member, team.roster(), names))
            asked = JoinAs(team.name, names[-1], may_take_over=False)
            found = [agent for agent in agents if agent.name == asked.name]
        running += found
        if not found:
            folder = member.folder or os.getcwd()
            assignment = reserve_name(asked, member.harness, folder, env, member.persona, member.folder is None)
            reserved.append(_Reserved(assignment, member.args))
    return running, reserved


def _running_agents(team: Team, panes: Panes) -> list[Profile]:
    """An agent that is offline counts too if its pane is open, since it may be waiting for its human."""
    in_panes = panes.running()
    agents = [member for member in team.roster() if member.local and (member.harness or member.worktree)]
    return [agent for agent in agents if agent.status != "offline" or agent.name in in_panes]


def _already_running(agent: Profile) -> _State:
    """An upgrade ends the hosts of the older version, and leaves their harnesses in their panes without a seat."""
    if agent.status != "offline":
        return _State("already running")
    advice = f"{agent.name} is offline. Unless its pane is waiting for you, run `team down` and then `team up` again."
    return _State("already running", advice=advice)


def _command(member: _Reserved, headless: bool) -> list[str]:
    options = ["--headless"] if headless else []
    return python("teammates.launch", str(member.assignment), json.dumps(member.args), *options)


def _start_in_pane(member: _Reserved, panes: Panes) -> Look:
    assignment = member.assignment
    pane = panes.open(assignment.name, _command(member, wanted.is_only_headless(assignment.harness)))
    return partial(_look_at_pane, assignment, panes, pane)


def _look_at_pane(assignment: Assignment, panes: Panes, pane: str) -> _State | None:
    if assignment.name not in panes.running():
        return _failed(panes.text_of(pane))
    if not _ASKS_FOR_TRUST.search(panes.text_of(pane)):
        return None
    advice = f"{assignment.name} is offline until you say in its pane whether to trust its folder."
    return _State("waiting for you", advice=advice)


def _start_headless(member: _Reserved, team: Team) -> Look:
    log = Path(team.root, "logs", f"{member.assignment.name}.log")
    log.parent.mkdir(exist_ok=True)
    argv = _command(member, headless=True)
    with log.open("ab") as file:
        old_size = file.tell()
        process = subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=file, stderr=file, start_new_session=True)
    return lambda: None if process.poll() is None else _failed(log.read_bytes()[old_size:].decode(errors="replace"))


def _failed(printed: str) -> _State:
    tail = " ".join(printed.split())[-_LAST_WORDS_CHARS:]
    return _State(f"failed: {line(tail, _LAST_WORDS_CHARS)}", failed=True)


def _wait_until_joined(team: Team, started: dict[str, Look]) -> dict[str, _State]:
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


def _state_of(team: Team, name: str, look: Look) -> _State | None:
    """None while the member is starting."""
    # A member whose start has failed may be off the roster again.
    joined = [member for member in team.roster() if member.name == name and member.status != "offline"]
    if not joined:
        return look()
    is_blocked = joined[0].status == "blocked"
    return _State("started", advice=f"{name} is blocked: {joined[0].why}" if is_blocked else None)


def _report(team: Team, tie: Tie | None, states: dict[str, _State], panes: Panes | None) -> Output:
    lines = [f"Work lands on {tie.repo.branch}.", *tie.remarks] if tie else []
    lines += [f"{name}: {state.text}" for name, state in states.items()]
    lines += [state.advice for state in states.values() if state.advice]
    lines.append(f"See them: {' '.join(panes.command)} attach" if panes else f"Their output is in {team.root}/logs")
    lines.append(f"Stop them: team down --team {argument(team.name)}")
    value = {
        "team": team.name,
        "remarks": tie.remarks if tie else [],
        "members": [{"name": name, "state": state.text, "advice": state.advice} for name, state in states.items()],
        "tmux": panes.command if panes else None,
    }
    failed = any(state.failed for state in states.values())
    return Output(value, visible("\n".join(lines)), status=1 if failed else 0)
