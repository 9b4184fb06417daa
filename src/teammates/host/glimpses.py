"""This module follows an agent's tool calls and prose, and says when the store should hear of them.

However fast they change, that is at most once a second, and the last state always arrives.
"""

import time

from teammates.api.agent import Agent
from teammates.host.facts import Fact
from teammates.text import glimpses
from teammates.text.glimpses import ToolCall

_APART_SECONDS = 1.0
_DELAY_SECONDS = 0.2  # a call that ends sooner, as the team's own tools do, costs no transaction


class Glimpse:
    """A call, or prose, is kept with whether it is private."""

    def __init__(self) -> None:
        self.due_at: float | None = None  # when to `take` the changes, on the monotonic clock
        self.words_of_run = ""  # the latest prose of the run under way
        self._calls: dict[str, tuple[ToolCall, bool]] = {}  # those under way, by id, with the newest last
        self._recorded_call: tuple[ToolCall, bool] | None = None
        self._new_words: tuple[str, bool] | None = None
        self._next_at = 0.0

    def tool_started(self, id: str, call: ToolCall, is_private: bool) -> None:
        self._calls[id] = (call, is_private)
        self._schedule()

    def tool_ended(self, id: str) -> None:
        self._calls.pop(id, None)
        self._schedule()

    def said(self, text: str, is_private: bool) -> None:
        if text.strip():
            self.words_of_run = text
            self._new_words = (text, is_private)
            self._schedule()

    def run_ended(self) -> None:
        """The store forgets the call by itself."""
        self.words_of_run = ""
        self._calls.clear()
        self._recorded_call = None
        self._schedule()

    def is_due(self) -> bool:
        return self.due_at is not None and self.due_at <= time.monotonic()

    def take(self, folder: str) -> Fact:
        """What has changed since the last time."""
        call = self._newest_call()
        words = self._new_words
        self._recorded_call = call
        self._new_words = None
        self.due_at = None
        self._next_at = time.monotonic() + _APART_SECONDS
        doing = (glimpses.of_call(call[0], folder), call[1]) if call else (None, False)
        said = (glimpses.of_prose(words[0]), words[1]) if words else None

        def record(agent: Agent) -> None:
            agent.doing(*doing)
            if said:
                agent.said(*said)

        return record

    def _newest_call(self) -> tuple[ToolCall, bool] | None:
        return next(reversed(self._calls.values()), None)

    def _schedule(self) -> None:
        if self._new_words is None and self._newest_call() == self._recorded_call:
            self.due_at = None
        elif self.due_at is None:
            self.due_at = max(time.monotonic() + _DELAY_SECONDS, self._next_at)
