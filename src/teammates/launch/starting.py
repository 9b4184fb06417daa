"""This module starts a member in a pane or under a keeper, and waits until it is ready or has failed."""

import re
import subprocess
import time
from collections.abc import Callable
from contextlib import closing, suppress
from itertools import takewhile
from typing import NamedTuple

from teammates.api.needs import Needs
from teammates.api.team import Team
from teammates.guard.scheduling import PAUSE_REASON, TEAM_CAP_REASON
from teammates.host import readiness
from teammates.launch import started, wanted
from teammates.launch.log_file import LogFile
from teammates.launch.panes import Panes
from teammates.launch.start import MemberStart
from teammates.protocol.errors import Refused
from teammates.protocol.states import UNTRUSTED
from teammates.protocol.views import Profile
from teammates.text.escaping import argument, line

_START_SECONDS = 30  # after that a member is reported as starting, since it may be asking its human to log in
_POLL_SECONDS = 0.25  # a process that dies before it has joined rings no bell
_READY_POLL_SECONDS = 0.02  # nor does one that becomes ready
_LAST_WORDS_CHARS = 400
_WHY_CHARS = 500
_AT_DIALOG = "waiting for you"
_ASKS_FOR_TRUST = re.compile(r"\btrust (this|the) [\w ]{1,40}\?", re.IGNORECASE)  # as in "Trust this repository?"


class State(NamedTuple):
    text: str
    failed: bool = False
    advice: str | None = None


Look = Callable[[], State | None]  # how a member that has not joined stands; None while it is just starting


def failed(printed: str) -> State:
    tail = " ".join(printed.split())[-_LAST_WORDS_CHARS:]
    return State(f"failed: {line(tail, _LAST_WORDS_CHARS)}", failed=True)


def in_pane(start: MemberStart, panes: Panes) -> Look:
    name = start.assignment.name
    headless = wanted.is_only_headless(start.assignment.harness)
    pane = panes.open(name, start.command(headless))

    def look() -> State | None:
        nonlocal start, pane
        if name in panes.running():
            advice = f"{name} is offline until you say in its pane whether to trust its folder."
            return State(_AT_DIALOG, advice=advice) if _ASKS_FOR_TRUST.search(panes.text_of(pane)) else None
        if not start.resume:
            return failed(panes.text_of(pane))
        start = start.afresh()
        pane = panes.open(name, start.command(headless))
        return None

    return look


def under_keeper(start: MemberStart, root: str) -> Look:
    name = start.assignment.name
    log = LogFile(root, name)
    log.make_folder()
    with open(f"{root}/log", "ab") as errors:
        keeper = subprocess.Popen(
            start.keeper_command(),
            stdin=subprocess.DEVNULL,
            stdout=errors,
            stderr=errors,
            env=started.environment(root, name),
            start_new_session=True,
        )

    def look() -> State | None:
        if keeper.poll() is None:
            return None
        return failed(f"Its keeper has ended. See {root}/log." if keeper.returncode else _last_words(log))

    return look


def _last_words(log: LogFile) -> str:
    """What the worker printed in its last start. If that is nothing, what its keeper said of it."""
    with closing(log.reader()) as reader:
        newest_first = reader.read()[::-1]
    own_lines = newest_first[:2]  # how it ended, and why it is not started again
    output = list(takewhile(lambda found: found.is_output, newest_first[2:]))
    return " ".join(found.text for found in reversed(output or own_lines))


def wait_until_ready(team: Team, looks: dict[str, Look]) -> dict[str, State]:
    """Wait until each is ready, is blocked, waits for its human or has failed, or else until the time is up."""
    bell = team.listen()
    deadline = time.monotonic() + _START_SECONDS
    states: dict[str, State] = {}
    while waiting := [name for name in looks if name not in states]:
        bell.drain()
        is_late = time.monotonic() > deadline
        # A member whose start has failed may be off the roster again.
        joined = {member.name: member for member in team.roster() if member.status != "offline"}
        for name in waiting:
            if name in joined:
                state = _of_joined(team, joined[name], is_late)
            else:
                state = _of_absent(team, name, looks[name], is_late)
            if state:
                states[name] = state
                readiness.settle(team.root, name)
        if len(states) < len(looks):
            bell.sleep(_READY_POLL_SECONDS if looks.keys() - states.keys() <= joined.keys() else _POLL_SECONDS)
    return states


def _of_joined(team: Team, member: Profile, is_late: bool) -> State | None:
    if member.status not in ("idle", "waiting") or not readiness.is_expected(team.root, member.name):
        return State("started", advice=advice_on(team, member))
    problem = f"{member.name} has joined, but has not shown that it has the team's tools, so its mail waits."
    return State("started", advice=f"{problem} {_how_to_look(team, member.name)}") if is_late else None


def _of_absent(team: Team, name: str, look: Look, is_late: bool) -> State | None:
    state = look()
    if state is None and is_late:
        state = State("still starting; it may be waiting for you", advice=f"{name} is offline: {UNTRUSTED}.")
    if state is None or state.failed:
        return state
    with suppress(Refused):  # it may be off the roster again
        Needs(team).note_trust_dialog(name, is_open=True)
    return state._replace(advice=f"{state.advice} {_how_to_look(team, name)}")


def advice_on(team: Team, member: Profile) -> str | None:
    """Why a member that runs is not ready, and what to do."""
    if member.status != "blocked" and member.why != UNTRUSTED:
        return None
    why = line(member.why or "", _WHY_CHARS).rstrip(".")
    is_the_teams_doing = why in (PAUSE_REASON, TEAM_CAP_REASON)
    advice = f"{member.name} is {member.status}: {why}."
    return advice if is_the_teams_doing else f"{advice} {_how_to_look(team, member.name)}"


def _how_to_look(team: Team, name: str) -> str:
    return f"See it: team open {argument(name)} --team {argument(team.name)}"
