"""The host loop: one agent's seat on the team, whatever its harness.

An adapter reports facts by calling the methods under "Facts", and calls `pump` after them, when `fileno` is readable,
and when `timeout` has passed. The loop calls back to hand over mail. It never blocks for long, and is not thread-safe.
"""

import os
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from functools import wraps
from typing import Any, Concatenate, Literal, NamedTuple, ParamSpec, Protocol, TypeVar

from teammates.commands import membership, parsing, tools
from teammates.commands.context import Context, Output
from teammates.member import persona as personas
from teammates.member.agent import Agent
from teammates.member.deliveries import Delivery
from teammates.member.persona import Persona
from teammates.member.team import Team
from teammates.protocol.errors import Evicted, Refused, TeamError
from teammates.protocol.names import key_of, split
from teammates.text import models
from teammates.text.escaping import argument, visible

P = ParamSpec("P")
T = TypeVar("T")
INSIDE = "TEAM_INSIDE"  # in an agent's shell: the name of the member that everything there was started by
_RETRY_SECONDS = 2.0  # after a fault of the store, such as a full disk


class Injection(NamedTuple):
    number: int  # rises from 1
    ids: list[str]
    text: str


class Adapter(Protocol):
    """None of these may block or raise."""

    harness: str
    wakes: bool  # an idle model can be given a run
    steers: bool  # a running model can be reached at its next step

    def inject(self, injection: Injection) -> None:
        """Start a run with this text, or add it to the next step. Report `seen` once it is in the model's context."""

    def stop_run(self) -> None:
        """End the run under way, and report `run_ended` as usual."""

    def seat_changed(self) -> None:
        """The agent has joined or left, or was compacted: offer `tools()`, `brief()` and `environment()` anew."""

    def tell_human(self, text: str) -> None:
        """Show a line to the person, and not to the model."""


class Wish(NamedTuple):
    """What an agent was asked to join as. The persona and the environment fill the gaps."""

    team: str | None = None
    name: str | None = None
    about: str | None = None
    labels: Sequence[str] | None = None
    new: bool = False
    may_take_over: bool = True
    open_door: bool = True


def _fact(method: Callable[Concatenate["HostLoop", Agent, P], None]) -> Callable[Concatenate["HostLoop", P], None]:
    """A fact matters only on a team, and must not be lost to a fault of the store: it waits its turn for `pump`."""

    @wraps(method)
    def report(self: "HostLoop", /, *args: P.args, **kwargs: P.kwargs) -> None:
        if agent := self.agent:
            self._facts.append(lambda: method(self, agent, *args, **kwargs))
            self._guarded(self._record)

    return report


class HostLoop:
    def __init__(self, adapter: Adapter, folder: str, env: Mapping[str, str] = os.environ) -> None:
        self.adapter = adapter
        self.folder = folder
        self.env = dict(env)
        self.agent: Agent | None = None
        self.persona = Persona()
        self.session: str | None = None  # the harness's id for the conversation; set it before `join`
        self._ready = False
        self._facts: list[Callable[[], None]] = []
        self._handed: list[Injection] = []  # in this run
        self._count = 0
        self._stopping = False
        self._look_at: float | None = None
        self._fault = ""

    # The seat

    def join(self, wish: Wish = Wish()) -> None:  # noqa: B008 (immutable)
        """Take a seat, or raise a `TeamError` that says why not. Nothing is delivered until `ready`."""
        env = self.env
        persona = personas.in_folder(self.folder)
        given, inside = wish.name or env.get("TEAM_NAME"), env.get(INSIDE)
        if inside and given and key_of(given) == key_of(inside):
            raise Refused("name_taken", f"This agent was started by {inside}. To join, give it a name of its own.")
        name = given or persona.name or personas.name_of(self.folder)[:60]
        labels = wish.labels or split(env.get("TEAM_LABELS", "")) or persona.labels
        takeover = bool(given) and wish.may_take_over and not inside and env.get("TEAM_NO_TAKEOVER", "0") in ("", "0")
        team_name = wish.team or env.get("TEAM_CHANNEL") or "default"
        old = self.agent
        if old and key_of(old.team.name) == key_of(team_name) and (wish.new or key_of(old.name) == key_of(name)):
            self.close()  # any other seat is kept until the new one is sure
        if wish.new:
            with closing(Context("slash", team_name, home=env.get("TEAM_HOME"))) as ctx:
                membership.prepare(ctx, new=True, env={})
        team = Team(team_name, env.get("TEAM_HOME"), create=True)
        try:
            agent = Agent(name, team, self.folder)
            agent.sit(
                self.adapter.harness,
                wakes=self.adapter.wakes,
                session=self.session,
                about=wish.about or persona.description,
                labels=labels,
                when_busy=persona.when_busy,
                takeover=takeover,
                numbered=not given,
                open_door=wish.open_door,
            )
        except BaseException:
            team.close()
            raise
        self.close()
        self.agent, self.persona, self._look_at = agent, persona, 0
        for hint in persona.hints:
            self.adapter.tell_human(visible(hint))
        self.adapter.seat_changed()

    def leave(self) -> None:
        if self.agent:
            self.agent.leave()
            self.close()
            self.adapter.seat_changed()

    def close(self) -> None:
        """A clean stop: the member stays on the team, offline, and keeps its mail."""
        agent, self.agent = self.agent, None
        self._facts, self._handed, self._look_at, self._ready, self._stopping = [], [], None, False, False
        if agent:
            try:
                agent.close()
            finally:
                agent.team.close()

    def brief(self) -> str:
        """For the system prompt, with the persona's own prompt. It never changes while the seat is held."""
        if self.agent is None:
            return ""
        conduct = models.brief(self.agent.name, self.agent.team.name, self.adapter.wakes)
        return "\n\n".join(part for part in (conduct, self.persona.system_prompt) if part)

    def tools(self) -> list[dict[str, Any]]:
        """They name today's teammates, and a change voids the provider's cache. Ask at `seat_changed`, and once more
        just before the conversation's first request."""
        peers = self._guarded(self.agent.peers) if self.agent else None
        return tools.definitions(self.agent is not None, self.adapter.wakes, peers or [])

    def environment(self) -> dict[str, str | None]:
        """Variables for the agent's shell. None means to take one away."""
        name, team = (self.agent.name, self.agent.team.name) if self.agent else (None, None)
        return {"TEAM_CHANNEL": team, "TEAM_NAME": name, INSIDE: name, "TEAM_TOKEN": None, "TEAM_LABELS": None}

    # Waiting

    def fileno(self) -> int | None:
        """What to wait on. It changes at `seat_changed`."""
        return self.agent.bell.fileno() if self.agent else None

    def timeout(self) -> float | None:
        return None if self._look_at is None else min(max(0, self._look_at - time.monotonic()), 86_400)

    def pump(self) -> None:
        """Hand the adapter whatever should reach the model now."""
        self._guarded(self._pump)

    def _pump(self) -> None:
        self._record()
        if self.agent is None:
            return
        look = self.agent.look(self.adapter.steers, deliver=self._ready and self.adapter.wakes)
        self._look_at, self._fault = time.monotonic() + look.nap, ""
        if look.stop and not self._stopping:
            self._stopping = True
            self.adapter.stop_run()
        if look.deliveries:
            self.adapter.inject(self._hand(look.deliveries))

    def _hand(self, deliveries: list[Delivery]) -> Injection:
        """As one text, since a harness may make a model call for each."""
        self._count += 1
        ids = [id for delivery in deliveries for id in delivery.ids]
        self._handed.append(Injection(self._count, ids, "\n\n".join(delivery.text for delivery in deliveries)))
        return self._handed[-1]

    def _record(self) -> None:
        while self._facts:
            fact = self._facts.pop(0)
            try:
                fact()
            except TeamError:
                self._facts.insert(0, fact)
                raise

    def _guarded(self, action: Callable[[], T]) -> T | None:
        """Our trouble must never become the agent's. Losing the seat ends it; anything else is tried again."""
        try:
            return action()
        except TeamError as error:
            if error.message != self._fault:
                self.adapter.tell_human(visible(error.message))
            self._fault, self._look_at = error.message, time.monotonic() + _RETRY_SECONDS
            if isinstance(error, Evicted) or error.code == "team_gone":
                self.close()
                self.adapter.seat_changed()
            return None

    # Facts

    def ready(self, ready: bool = True) -> None:
        """The harness has our tools, so mail may be injected. Say so after each join; take it back for a compaction."""
        self._ready = ready

    @_fact
    def run_started(self, agent: Agent, by_human: bool) -> None:
        """Also when the human types into a run that is under way."""
        agent.run_started(by_human)

    @_fact
    def seen(self, agent: Agent, ids: Sequence[str]) -> None:
        agent.confirm(ids)

    @_fact
    def run_ended(
        self,
        agent: Agent,
        outcome: Literal["ok", "aborted", "failed"] = "ok",
        text: str = "",
        received: int | None = None,
    ) -> None:
        """`text` is the model's last words, or the error. `received` is the number of the last injection that the
        harness had by then; later ones are still on their way, and will start the next run."""
        late = [it for it in self._handed if received is not None and it.number > received]
        if outcome == "ok" or self._stopping:
            agent.run_ended((id for it in late for id in it.ids), text if outcome == "ok" else None)
        elif outcome == "aborted":
            agent.run_aborted()
        else:
            agent.run_failed(text, (id for it in self._handed for id in it.ids))
        self._handed, self._stopping = late, False

    @_fact
    def blocked(self, agent: Agent, why: str | None) -> None:
        """The agent waits for its human, as at a permission dialog; or, with None, no longer does."""
        agent.set_blocked(why)

    @_fact
    def compacted(self, agent: Agent) -> None:
        agent.compacted()
        self.adapter.seat_changed()

    @_fact
    def new_session(self, agent: Agent, session: str | None, remembers: bool = False) -> None:
        """Another conversation has the seat. Open requests come again, unless it `remembers` them as a fork does."""
        agent.new_session(session, remembers)
        self.session, self._handed = session, []

    @_fact
    def usage(self, agent: Agent, tokens: int | None, cost: float | None) -> None:
        """What was spent since the last report."""
        agent.spent(tokens, cost)

    # Questions

    def pull(self) -> Injection | None:
        """What is worth a model call now, for an adapter that asks between steps and so does not declare `steers`."""
        self._guarded(self._record)
        agent = self.agent
        look = agent and self._guarded(lambda: agent.look(steers=True))
        return self._hand(look.deliveries) if look and look.deliveries else None

    def riders(self, new_run: bool) -> Injection | None:
        """What may join a model call that is about to happen anyway: the first of a run, or a later step."""
        agent = self.agent
        ids, text = (agent and self._guarded(lambda: agent.ride(new_run))) or ([], "")
        return Injection(0, ids, text) if text else None

    def check_edit(self, path: str) -> tuple[Literal["free", "warn", "stop"], str]:
        """Whether the agent may write a file, and what to tell it. A fault of ours stops nothing."""
        try:
            verdict, text = self.agent.check_edit(path) if self.agent else ("free", "")
        except TeamError:
            return "free", ""
        return verdict, visible(text)

    def context(self, surface: Literal["slash", "tool"]) -> Context:
        ctx = Context(surface, self.env.get("TEAM_CHANNEL"), home=self.env.get("TEAM_HOME"), member=self.agent)
        ctx.host = self
        return ctx

    def call_tool(self, name: str, arguments: dict[str, Any]) -> tuple[str, bool]:
        """A tool's result, and whether it is an error."""
        if (self.agent is None) != (name == "team_join"):
            return "You are not on a team." if self.agent is None else f"You are on a team, as {self.agent.name}.", True
        self._guarded(self._record)
        return tools.call(self.context("tool"), name, arguments)

    def command(self, line: str, **chosen: str) -> Output:
        """Run what the human typed after `/team`, or raise a `TeamError`. `chosen` overrides its arguments: when an
        error has `choices` for an `argument`, let the human pick, and call this again."""
        ctx, agent = self.context("slash"), self.agent
        command, arguments, wants_help = parsing.parse_line(line, self._is_address)
        if wants_help or command is None:
            from teammates.commands import reference

            return Output(None, reference.help_of(command, "slash") if command else reference.overview("slash", True))
        if agent:
            agent.by_human = True
        try:
            output: Output = command.load()(ctx, **arguments | chosen)
            return output
        finally:
            if agent:
                agent.by_human = False
            ctx.close()

    def _is_address(self, word: str) -> bool:
        """Whether the first word of `/team ask …` is meant as a recipient. A near miss is, so that it is refused."""
        from difflib import get_close_matches

        if self.agent is None or word[:1] in "@*":
            return True
        names = ["human", *(key_of(profile.name) for profile in self.agent.roster())]
        return any(get_close_matches(key_of(part), names, 1, 0.75) for part in split(word))


def join(
    ctx: Context, team: str | None, name: str | None, about: str | None, labels: list[str], **network: Any
) -> Output:
    """The tool `team_join`. A model never takes a name over, and never connects a machine to anything."""
    loop: HostLoop = ctx.host
    if given := {option: value for option, value in network.items() if value}:
        options = [f"--{key} {'…' if key in ('token', 'invite') else argument(value)}" for key, value in given.items()]
        run = " ".join(["/team join", argument(team or "default"), *options])
        loop.adapter.tell_human(f"The model asked to join a team on other machines. To allow it, run: {run}")
        raise Refused("needs_human", f"Only your user can connect this machine. They were shown the line to run: {run}")
    loop.join(Wish(team, name, about, labels, may_take_over=False))
    assert loop.agent
    loop.run_started(by_human=True)  # a model outside a team runs only for its human
    return Output(None, f"You have joined {loop.agent.team.name} as {loop.agent.name}.\n{loop.brief()}")


def leave(ctx: Context) -> Output:
    """The tool `team_leave`, and `/team leave`."""
    ctx.host.leave()
    return Output(None, "You have left the team.")
