"""This is the half of the host loop that holds an agent's seat: it joins and leaves, and writes to the store."""

import time
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from typing import Any, TypeVar

from teammates.api.agent import Agent
from teammates.commands import tools
from teammates.commands.callers import MARKS_OF_SUBAGENTS
from teammates.commands.context import Context
from teammates.commands.persona import Persona
from teammates.commands.preparing import NETWORK_VARIABLES, check_join, preparing, read_invite
from teammates.host import joining
from teammates.host.adapter import Adapter
from teammates.host.facts import Fact, Facts
from teammates.host.joining import INSIDE, JoinAs, Joining
from teammates.host.tools import brief_of, definitions_for
from teammates.protocol.errors import TeamError
from teammates.text.escaping import visible

T = TypeVar("T")
_RETRY_SECONDS = 2.0  # after a fault of the store, such as a full disk
LINGER_SECONDS = 0.5  # for which work that nobody waits on may be put off, to share a transaction


class Seat:
    """It knows nothing of runs or mail. `HostLoop` adds those."""

    def __init__(self, adapter: Adapter, folder: str, env: Mapping[str, str]) -> None:
        self.adapter = adapter
        self.folder = folder
        self.env = dict(env)
        self.agent: Agent | None = None
        self.persona = Persona()
        self.session: str | None = None  # the harness's id for the conversation; set it before `join`
        self._facts = Facts()
        self._has_urgent_fact = False
        self._pump_at: float | None = None
        self._last_fault = ""  # so that the human is told of it only once

    # Joining and leaving

    def join(self, asked: JoinAs) -> None:
        """Take a seat, or raise a `TeamError` that says why not. Nothing is delivered until `ready`."""
        join = Joining(asked, self.folder, self.env)
        self.record()
        if self.agent and join.is_for(self.agent):
            self.close()  # any other seat is kept until the new one is sure
        agent = join.take_seat(self.adapter.harness, wakes=self.adapter.wakes, session=self.session)
        self.close()
        self.agent = agent
        self.persona = join.persona
        self._seat_taken(agent)
        self._pump_within(0)
        for hint in join.hints:
            self.adapter.tell_human(visible(hint))
        self.adapter.seat_changed()

    def prepare_and_join(self, asked: JoinAs, new: bool = False, **network: Any) -> list[str]:
        """Join as a person has asked, and return hints to show them.

        With `new`, the team starts afresh. This machine is connected first, if `network` or the environment says so.
        """
        check_join(asked.name, asked.about, asked.labels or ())
        with closing(Context("slash", asked.team, home=self.env.get("TEAM_HOME"))) as ctx:
            if new and self.agent:
                if network.get("invite") is not None:
                    read_invite(ctx, network["invite"])  # it may name the team
                if self.agent.team.root == ctx.team.root:
                    self.close()  # or our own seat would keep the team from starting afresh
            with preparing(ctx, new, self.env, **network) as hints:
                self.join(asked._replace(team=ctx.team_name))
        return hints

    def leave(self) -> None:
        self.record()
        if self.agent:
            self.agent.leave()
            self.close()
            self.adapter.seat_changed()

    def close(self) -> None:
        """A clean stop: the member stays on the team, offline, and keeps its mail."""
        agent = self.agent
        facts = self._facts
        self._forget_seat()
        if agent is None:
            return
        try:
            with suppress(TeamError):  # the seat may be another's by now
                if facts:
                    facts.record(agent, lambda _: None)
        finally:
            joining.close(agent)

    def _seat_taken(self, agent: Agent) -> None:
        """A subclass may prepare itself here, before the adapter hears of the seat."""

    def _forget_seat(self) -> None:
        self.agent = None
        self._facts = Facts()
        self._has_urgent_fact = False
        self._pump_at = None

    # What the harness needs of the seat

    def brief(self) -> str:
        """For the system prompt, with the persona's own prompt. It never changes while the seat is held."""
        return brief_of(self.agent, self.persona, self.adapter.wakes) if self.agent else ""

    def tools(self) -> list[dict[str, Any]]:
        """They name today's teammates, and a change voids the provider's cache. Ask at `seat_changed`, and once more
        just before the conversation's first request."""
        agent = self.agent
        found = (
            self._guarded(lambda: definitions_for(agent, self.adapter.wakes, self.adapter.is_headless))
            if agent
            else None
        )
        return found or tools.definitions(self.agent is not None, self.adapter.wakes, [])

    def environment(self) -> dict[str, str | None]:
        """Variables for the agent's shell. None means to take one away."""
        name = self.agent.name if self.agent else None
        team = self.agent.team.name if self.agent else None
        only_for_the_join = dict.fromkeys((*NETWORK_VARIABLES, "TEAM_LABELS"))  # the token and the URL are secrets
        inherited = dict.fromkeys(MARKS_OF_SUBAGENTS if self.agent else ())
        return only_for_the_join | inherited | {"TEAM_CHANNEL": team, "TEAM_NAME": name, INSIDE: name}

    def fileno(self) -> int | None:
        """What to wait on. It changes at `seat_changed`."""
        return self.agent.bell.fileno() if self.agent else None

    # Writing to the store

    def _report(self, fact: Fact, urgent: bool = True) -> None:
        """A fact matters only on a team."""
        if self.agent:
            self._facts.add(fact)
            self._has_urgent_fact |= urgent
            self._pump_within(0 if urgent else LINGER_SECONDS)

    def record(self) -> None:
        """Bring the store up to date, for a caller that will read it or will not `pump`."""
        if self._facts:
            self.after_facts(lambda _: None)

    def _pump_within(self, seconds: float) -> None:
        if self.agent:
            at = time.monotonic() + seconds
            self._pump_at = at if self._pump_at is None else min(at, self._pump_at)

    def after_facts(self, action: Callable[[Agent], T]) -> T | None:
        """Do this in the transaction that records the facts. None if there is no seat, or after a fault."""

        def record(agent: Agent) -> T:
            result = self._facts.record(agent, action)
            self._has_urgent_fact = False
            self._last_fault = ""
            return result

        agent = self.agent
        return self._guarded(lambda: record(agent)) if agent else None

    def _guarded(self, action: Callable[[], T]) -> T | None:
        """Our trouble must never become the agent's. Losing the seat ends it; anything else is tried again."""
        try:
            return action()
        except TeamError as error:
            if error.message != self._last_fault:
                self.adapter.tell_human(visible(error.message))
            self._last_fault = error.message
            self._pump_at = time.monotonic() + _RETRY_SECONDS
            if joining.seat_is_lost(error):
                self.close()
                self.adapter.seat_changed()
            elif self.agent:
                self.agent.bell.drain()  # or the next try would come at once
            return None
