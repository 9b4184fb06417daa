"""A keeper is the process that runs one headless worker for `team up`, and starts it again when it dies.

It has the environment of that `team up`, so no secret need be written down. While the worker lives, it only copies
output, and does not have the store open.
"""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from teammates.api.team import Team
from teammates.launch import conversations, started
from teammates.launch.log_file import LogFile
from teammates.launch.start import MemberStart
from teammates.launch.watching import Watch
from teammates.protocol.errors import TeamError
from teammates.system import installation
from teammates.text.escaping import argument

FIRST_PAUSE_SECONDS = 0.5  # it doubles with each death
LONGEST_PAUSE_SECONDS = 300
HEALTHY_SECONDS = 60  # a worker that has lasted so long, or has answered a request, gets the first pause again
DEATHS_TO_TELL = 3  # at this one the human is told, and never again by this keeper
DEATHS_TO_START_AFRESH = 3  # in a row, after which the conversation itself may be what kills it
FAILED_STARTS = 20  # in a row, which takes about an hour; then it is given up
_LAST_EVENTS = 10_000  # a worker that is sent away ends at once, so the reason is among these


class _Done(Exception):
    """The worker is not to be started again. The message says why."""


class _Life(NamedTuple):
    """One run of the worker's process."""

    ending: str
    joined: bool
    healthy: bool


class Keeper:
    def __init__(self, start: MemberStart) -> None:
        self._start = start
        self._name = start.assignment.name
        self._root = f"{start.assignment.home}/{start.assignment.team}"
        self._folder = os.open(self._root, os.O_RDONLY)  # while it is open, no new team's folder can pass for it
        self._log = LogFile(self._root, self._name)
        self._watch = Watch(self._log)
        self._last_event = 0  # when the worker was last started
        self._deaths = 0
        self._deaths_in_a_row = 0
        self._failed_starts = 0

    def keep(self) -> None:
        try:
            life = self._run_resumed_or_afresh(self._start)
            if not life.joined:
                raise _Done("it has failed to start")  # `team up` reports that
            while True:
                self._count(life)
                self._pause()
                life = self._run_resumed_or_afresh(self._next_start())
        except _Done as reason:
            self._log.add_own_line(f"{self._name} is not started again, since {reason}.")

    # One life

    def _run_resumed_or_afresh(self, start: MemberStart) -> _Life:
        life = self._run(start)
        if start.resume and not life.joined:
            return self._run(start.afresh())
        return life

    def _run(self, start: MemberStart) -> _Life:
        with suppress(TeamError, OSError), self._team() as team:
            self._check_is_wanted(team)
            self._last_event = team.last_event()
        self._log.add_own_line(f"Starting {self._name}{' in its last conversation' if start.resume else ''}.")
        began = time.monotonic()
        try:
            status = self._watch.run(start.command(headless=True))
            ending = f"was killed by signal {-status}" if status < 0 else f"ended with status {status}"
        except OSError as error:
            ending = f"could not be run ({error.strerror})"
        self._log.add_own_line(f"{self._name} {ending}.")
        with suppress(TeamError, OSError), self._team() as team:
            return self._look_back(team, ending, time.monotonic() - began)
        return _Life(ending, joined=True, healthy=False)  # a fault of the store, such as a full disk, may pass

    def _look_back(self, team: Team, ending: str, seconds: float) -> _Life:
        recent = set(self._events(team, after=max(self._last_event, team.last_event() - _LAST_EVENTS)))
        if "leave" in recent:
            raise _Done("it has left the team")
        if "takeover" in recent:
            raise _Done("its name was taken over")
        started.kill_leftovers(self._root, self._name)
        joined = "online" in self._events(team, after=self._last_event)
        return _Life(ending, joined, healthy=joined and (seconds > HEALTHY_SECONDS or "answered" in recent))

    def _events(self, team: Team, after: int) -> Iterator[str]:
        return (entry.event for entry in team.events(after) if entry.member == self._name)

    # Between two lives

    def _count(self, life: _Life) -> None:
        """Let the team know of a death at once, so that the worker's requests move on."""
        self._deaths += 1
        self._deaths_in_a_row = 1 if life.healthy else self._deaths_in_a_row + 1
        self._failed_starts = 0 if life.joined else self._failed_starts + 1
        with suppress(TeamError, OSError), self._team() as team:
            team.note_crash(self._name, self._notice(team, life))
        if self._failed_starts >= FAILED_STARTS:
            raise _Done(f"it has failed to start {FAILED_STARTS} times in a row")

    def _notice(self, team: Team, life: _Life) -> str | None:
        run = f"team --team {argument(team.name)}"
        name = argument(self._name)
        if self._failed_starts >= FAILED_STARTS:
            problem = f"{self._name} has failed to start {FAILED_STARTS} times in a row, and is not tried again."
            return f"{problem} See `{run} logs {name}`, and then run `{run} restart {name}`."
        if self._deaths == DEATHS_TO_TELL:
            problem = f"{self._name} has died {DEATHS_TO_TELL} times; the last time it {life.ending}."
            return f"{problem} It is started again each time, with no more notices. See `{run} logs {name}`."
        return None

    def _pause(self) -> None:
        seconds = pause_after(self._deaths_in_a_row)
        self._log.add_own_line(f"It starts again in {seconds:g} s.")
        self._watch.pause(seconds)

    def _next_start(self) -> MemberStart:
        assignment = self._start.assignment._replace(is_new=False)
        start = MemberStart(assignment, self._start.args, [])
        if self._deaths_in_a_row - self._failed_starts < DEATHS_TO_START_AFRESH:
            with suppress(TeamError, OSError), self._team() as team:
                resume = conversations.resume_words(team, self._name, assignment.harness, start.args)
                return start._replace(resume=resume)
        return start

    # Reasons to end

    @contextmanager
    def _team(self) -> Iterator[Team]:
        """Every step begins here, so this is where a keeper finds that it has nothing more to do."""
        if self._watch.asked_to_stop:
            raise _Done("it was stopped")
        if not installation.is_present():
            raise _Done("teammates has been uninstalled")
        if not (os.path.isdir(self._root) and os.path.samestat(os.stat(self._root), os.fstat(self._folder))):
            raise _Done("its team was deleted or archived")
        try:
            with Team(self._start.assignment.team, self._start.assignment.home) as team:
                yield team
        except TeamError as error:
            if error.code == "newer_store":
                raise _Done("teammates has been upgraded; run `team up`") from None
            raise

    def _check_is_wanted(self, team: Team) -> None:
        """A start would put a member that was removed meanwhile on the team again."""
        found = [member for member in team.roster() if member.name == self._name and member.local]
        if not found:
            raise _Done("it is no longer a member on this machine")
        if found[0].status != "offline":
            raise _Done("another process has its seat")


def pause_after(deaths_in_a_row: int) -> float:
    return min(FIRST_PAUSE_SECONDS * 2.0 ** min(deaths_in_a_row - 1, 30), LONGEST_PAUSE_SECONDS)


def main() -> None:
    Keeper(MemberStart.parse(sys.argv[1])).keep()


if __name__ == "__main__":
    main()
