"""A headless worker begins a new conversation for a task that shares no tracked file with its last one.

Its old context would only cost tokens at every step. `deliveries.fresh_task` says when it could do without it.
"""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from teammates.api.agent import Agent
from teammates.protocol.messages import Message

if TYPE_CHECKING:
    from teammates.repo.mentions import TrackedFiles

_LOOKED_AT = 10  # of a member's open requests and of its ended ones, in search of its last task


class Conversation:
    """What the host loop knows of the model's present conversation."""

    def __init__(self) -> None:
        self._last_task: str | None = None
        self._next_task: str | None = None  # one that has been found to belong here

    def recall(self, agent: Agent) -> None:
        """The conversation began before this process did."""
        requests = agent.team.tasks(agent.name, _LOOKED_AT, _LOOKED_AT)
        self.note(task for task in requests if task.change and agent.name in task.receipts)

    def note(self, messages: Iterable[Message]) -> None:
        """The model is given these."""
        for message in messages:
            if message.kind == "task":
                self._last_task = message.id

    def is_in_doubt(self, task: str) -> bool:
        """Whether a task must wait for `admit`, which runs git and so cannot be called in a transaction."""
        return self._last_task is not None and task != self._next_task

    def admit(self, agent: Agent, task: str) -> bool:
        """Whether a task belongs in this conversation."""
        # These are imported late, since most hosts never need them.
        from teammates.api.codebase import Codebase
        from teammates.repo.mentions import TrackedFiles

        last = agent.show(self._last_task or "")
        changed = last.change.files if last.change else ()
        tracked = TrackedFiles.of(Codebase(agent.team), also=changed)  # they may not have landed yet
        # What a task names counts only if it changed nothing, since all the tasks of a plan may name its README.
        if _files_of(agent.show(task), tracked).isdisjoint(changed or _files_of(last, tracked)):
            return False
        self._next_task = task
        return True


def _files_of(task: Message, tracked: "TrackedFiles") -> set[str]:
    """A task that has come from another worker may have a change already."""
    changed = task.change.files if task.change else ()
    return {*tracked.named_in(f"{task.subject or ''}\n{task.body}"), *changed}
