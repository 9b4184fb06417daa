"""This module starts a member in a pane or under a keeper, and waits until it has joined or failed."""

import re
import subprocess
import time
from collections.abc import Callable
from contextlib import closing, suppress
from itertools import takewhile
from typing import NamedTuple

from teammates.api.needs import Needs
from teammates.api.team import Team
from teammates.launch import started, wanted
from teammates.launch.log_file import LogFile
from teammates.launch.panes import Panes
from teammates.launch.start import MemberStart
from teammates.protocol.errors import Refused
from teammates.text.escaping import line

_START_SECONDS = 30  # after that a member is reported as starting, since it may be asking its human to log in
_POLL_SECONDS = 0.25  # a process that dies before it has joined rings no bell
_LAST_WORDS_CHARS = 400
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


def wait_until_joined(team: Team, looks: dict[str, Look]) -> dict[str, State]:
    bell = team.listen()
    deadline = time.monotonic() + _START_SECONDS
    waiting = list(looks)
    states = {}
    while waiting and time.monotonic() < deadline:
        bell.drain()
        for name in waiting:
            state = _state_of(team, name, looks[name])
            if state:
                states[name] = state
        waiting = [name for name in waiting if name not in states]
        if waiting:
            bell.sleep(_POLL_SECONDS)
    return states | dict.fromkeys(waiting, State("still starting; it may be waiting for you"))


def _state_of(team: Team, name: str, look: Look) -> State | None:
    """None while the member is starting."""
    # A member whose start has failed may be off the roster again.
    joined = [member for member in team.roster() if member.name == name and member.status != "offline"]
    if not joined:
        state = look()
        if state and state.text == _AT_DIALOG:
            with suppress(Refused):  # it may be off the roster again
                Needs(team).note_trust_dialog(name, is_open=True)
        return state
    is_blocked = joined[0].status == "blocked"
    return State("started", advice=f"{name} is blocked: {joined[0].why}" if is_blocked else None)
