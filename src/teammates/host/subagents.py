"""A harness's subagents outlive the run that started them. This module says when they must stop.

They would otherwise spend past a cap, or edit a worktree that has moved on to another task.
"""

from teammates.api.agent import Agent


class Subagents:
    """Each run of a subagent works for the request that its member served when it was first asked about."""

    def __init__(self) -> None:
        self._request_of: dict[str, str | None] = {}
        self._of_human: set[str] = set()  # what a person has set going is theirs to stop

    def may_go_on(self, agent: Agent, run: str, in_human_run: bool) -> bool:
        if in_human_run and run not in self._request_of:
            self._of_human.add(run)
        if run in self._of_human:
            return True
        if run not in self._request_of:
            self._request_of[run] = agent.last_served()
        return agent.may_work_on(self._request_of[run])
