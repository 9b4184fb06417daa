"""This module keeps the facts that an adapter has reported, until the store has recorded them."""

import sys
from collections.abc import Callable
from typing import TypeVar

from teammates.api.agent import Agent
from teammates.protocol.errors import TeamError

T = TypeVar("T")
Fact = Callable[[Agent], None]  # it changes nothing but the store, since it may be tried more than once


class Facts:
    """They are kept, in order, until a transaction that holds them has committed."""

    def __init__(self) -> None:
        self._waiting: list[Fact] = []

    def __bool__(self) -> bool:
        return bool(self._waiting)

    def add(self, fact: Fact) -> None:
        self._waiting.append(fact)

    def record(self, agent: Agent, then: Callable[[Agent], T]) -> T:
        """Record them all, and do one thing more, in a single transaction."""
        try:
            with agent.team.transaction():
                for fact in self._waiting:
                    fact(agent)
                result = then(agent)
        except Exception as error:
            if not self._waiting or not _can_never_be_recorded(error):
                raise
            self._record_singly(agent)
            return self.record(agent, then)
        self._waiting.clear()
        return result

    def _record_singly(self, agent: Agent) -> None:
        """One that can never be recorded must not hold up the rest."""
        while self._waiting:
            try:
                self._waiting[0](agent)
            except Exception as error:
                if not _can_never_be_recorded(error):
                    raise
                sys.excepthook(type(error), error, error.__traceback__)
            del self._waiting[0]


def _can_never_be_recorded(error: Exception) -> bool:
    """Whether the fault lies in what was reported, and not in the store or the seat."""
    return not isinstance(error, TeamError) or error.code == "not_text"
