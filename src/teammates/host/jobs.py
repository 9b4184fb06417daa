"""A shell command that a model has put in the background outlives its run. This module stops a headless agent's.

Such a job would otherwise work past a cap, or write in a worktree that has moved on to another task. Every harness
starts each command in a process session of its own, so a job is a session that has appeared during a run.
"""

import os
from collections import defaultdict
from contextlib import suppress
from typing import TYPE_CHECKING

from teammates.api.agent import Agent
from teammates.system.processes import HARNESS_OF

if TYPE_CHECKING:
    import psutil


def mark_of(home: str, team: str, name: str) -> str:
    """The value of `HARNESS_OF` for a member's harness."""
    return os.path.join(os.path.realpath(home), team, name).casefold()


class Jobs:
    """Each job works for the request that the run served when the job began."""

    def __init__(self, agent: Agent) -> None:
        self._agent = agent
        self._mark = mark_of(agent.team.home, agent.team.name, agent.name)
        self._before_run: set[int] | None = None  # sessions, such as the harness's own; None between runs
        self._request_of: dict[int, str | None] = {}  # by session
        self._in_hand: str | None = None  # the request that the run under way is at work on
        self.is_stopping = False

    def run_begins(self) -> None:
        if self._before_run is None:
            self._before_run = set(self._sessions())

    def turn_to(self, request: str | None) -> None:
        """The run is at work on this request. If it had another in hand, the jobs until now are that one's."""
        last, self._in_hand = self._in_hand, request
        if last not in (None, request) and self._before_run is not None:
            jobs = self._sessions().keys() - self._before_run
            self._request_of |= dict.fromkeys(jobs, last)
            self._before_run |= jobs

    def run_ended(self) -> set[int]:
        """The jobs that it has left. Give them to `adopt`, before the store knows that the run is over."""
        before, self._before_run = self._before_run, None
        self._in_hand = None
        if before is None:
            return set()
        sessions = self._sessions()
        self._request_of = {job: request for job, request in self._request_of.items() if job in sessions}
        return sessions.keys() - before

    def adopt(self, jobs: set[int]) -> None:
        self._request_of |= dict.fromkeys(jobs, self._agent.last_served())

    def unwanted(self) -> list[int]:
        """The jobs that must be stopped before anything else happens. A run under way is let end first."""
        if not self._request_of or self._before_run is not None:
            return []
        if self._agent.is_leaving_task():
            return list(self._request_of)
        return [job for job, request in self._request_of.items() if not self._agent.may_work_on(request)]

    def are_all(self, jobs: list[int]) -> bool:
        return len(jobs) == len(self._request_of)

    def stop(self, jobs: list[int]) -> None:
        from teammates.system import process_trees

        sessions = self._sessions()
        process_trees.stop(process for job in jobs for process in sessions.get(job, ()))
        for job in jobs:
            del self._request_of[job]

    def stop_all(self) -> None:
        self.stop(list(self._request_of))
        self.is_stopping = False

    def _sessions(self) -> dict[int, list["psutil.Process"]]:
        """The processes that stem from the harness, by session."""
        from teammates.system import marks  # imported late, since only a headless agent's host needs psutil

        found = defaultdict(list)
        for process in marks.with_descendants(HARNESS_OF, self._mark):
            with suppress(OSError):
                found[os.getsid(process.pid)].append(process)
        return found
