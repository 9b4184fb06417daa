"""The host loop: one agent's seat on the team, whatever its harness.

An adapter reports facts by calling the methods under "Facts", and calls `pump` after them, when `fileno` is readable,
and when `timeout` has passed. `pump` records the facts and looks for mail in one transaction, and opens none if nothing
can have changed. The loop calls back to hand over mail. It never blocks for long, and is not thread-safe.
"""

import os
import select
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing, nullcontext, suppress
from functools import partial
from typing import Any, Literal, NamedTuple, TypeVar

from teammates.api.agent import Agent, TakenMail
from teammates.api.team import Team
from teammates.commands import lines, tools
from teammates.commands import persona as personas
from teammates.commands.context import Binding, Context, Handler, Output
from teammates.commands.persona import Persona
from teammates.commands.preparing import preparing
from teammates.commands.run import run
from teammates.commands.spec import Call, Command, Help
from teammates.host.adapter import Adapter, Injection
from teammates.host.facts import Fact, Facts
from teammates.protocol.errors import Evicted, Refused, TeamError
from teammates.protocol.names import key_of, split
from teammates.protocol.states import Failure
from teammates.text import models
from teammates.text.escaping import argument, visible

T = TypeVar("T")
INSIDE = "TEAM_INSIDE"  # in an agent's shell: the name of the member that everything there was started by
_RETRY_SECONDS = 2.0  # after a fault of the store, such as a full disk
_LINGER_SECONDS = 0.5  # for which work that nobody waits on may be put off, to share a transaction


class Wish(NamedTuple):
    """What an agent was asked to join as. The persona and the environment fill the gaps."""

    team: str | None = None
    name: str | None = None
    about: str | None = None
    labels: Sequence[str] | None = None
    new: bool = False
    may_take_over: bool = True
    everyone_is_peer: bool = True


class HostLoop:
    def __init__(self, adapter: Adapter, folder: str, env: Mapping[str, str] = os.environ) -> None:
        self.adapter = adapter
        self.folder = folder
        self.env = dict(env)
        self.agent: Agent | None = None
        self.persona = Persona()
        self.session: str | None = None  # the harness's id for the conversation; set it before `join`
        self.human_run = False  # a human has prompted the run under way; known outside a team too
        self.bindings: Sequence[Binding] = ()  # for `/team`'s commands in higher layers; the entry point sets them
        self._ready = False
        self._facts = Facts()
        self._pressing = False  # among the facts is one that cannot wait
        self._blocked: str | None = None
        self._handed: list[Injection] = []  # in this run
        self._woken = False  # the store knows of the run under way, from the mail that was handed over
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
        self.record()
        old = self.agent
        if old and key_of(old.team.name) == key_of(team_name) and (wish.new or key_of(old.name) == key_of(name)):
            self.close()  # any other seat is kept until the new one is sure
        ctx = Context("slash", team_name, home=env.get("TEAM_HOME"))
        with closing(ctx), preparing(ctx, new=True, env={}) if wish.new else nullcontext():
            team = Team(team_name, env.get("TEAM_HOME"), create=True)
            try:
                agent = Agent(name, team, self.folder)
                agent.take_seat(
                    self.adapter.harness,
                    wakes=self.adapter.wakes,
                    session=self.session,
                    about=wish.about or persona.description,
                    labels=labels,
                    when_busy=persona.when_busy,
                    takeover=takeover,
                    numbered=not given,
                    everyone_is_peer=wish.everyone_is_peer,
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
        self.record()
        if self.agent:
            self.agent.leave()
            self.close()
            self.adapter.seat_changed()

    def close(self) -> None:
        """A clean stop: the member stays on the team, offline, and keeps its mail."""
        agent, self.agent = self.agent, None
        facts, self._facts = self._facts, Facts()
        self._handed, self._look_at, self._blocked = [], None, None
        self._ready = self._stopping = self._pressing = self._woken = False
        if agent:
            try:
                with suppress(TeamError):  # the seat may be another's by now
                    if facts:
                        facts.record(agent, lambda _: None)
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
        if self.timeout() != 0 and not self._is_rung():
            return
        steers, deliver = self.adapter.steers, self._ready and self.adapter.wakes
        look = self.after_facts(lambda agent: agent.take_mail(steers, deliver))
        if look and (mail := self._heed(look)):
            self.adapter.inject(mail)

    def record(self) -> None:
        """Bring the store up to date, for a caller that will read it or will not `pump`."""
        if self._facts:
            self.after_facts(lambda _: None)

    def _is_rung(self) -> bool:
        bells = select.poll()
        if self.agent:
            bells.register(self.agent.bell, select.POLLIN)
        return bool(bells.poll(0))

    def _look_within(self, seconds: float) -> None:
        if self.agent:
            at = time.monotonic() + seconds
            self._look_at = at if self._look_at is None else min(at, self._look_at)

    def _heed(self, look: TakenMail) -> Injection | None:
        """Act on a look that has committed. Its mail is one text, since a harness may make a model call for each."""
        self._look_at = time.monotonic() + look.sleep_seconds
        if look.stop and not self._stopping:
            self._stopping = True
            self.adapter.stop_run()
        if not look.deliveries:
            return None
        self._count += 1
        self._woken = True
        messages = [message for it in look.deliveries for message in (it.message, *it.notes)]
        self._handed.append(Injection(self._count, messages, "\n\n".join(it.text for it in look.deliveries)))
        return self._handed[-1]

    def after_facts(self, action: Callable[[Agent], T]) -> T | None:
        """Do this in the transaction that records the facts. None if there is no seat, or after a fault."""

        def record(agent: Agent) -> T:
            result = self._facts.record(agent, action)
            self._pressing, self._fault = False, ""
            return result

        agent = self.agent
        return self._guarded(lambda: record(agent)) if agent else None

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
            elif self.agent:
                self.agent.bell.drain()  # or the next try would come at once
            return None

    # Facts

    def _report(self, fact: Fact, pressing: bool = True) -> None:
        """A fact matters only on a team."""
        if self.agent:
            self._facts.add(fact)
            self._pressing |= pressing
            self._look_within(0 if pressing else _LINGER_SECONDS)

    def ready(self, ready: bool = True) -> None:
        """The harness has our tools, so mail may be injected. Say so after each join; take it back for a compaction."""
        self._ready = ready
        if ready:
            self._look_within(0)

    def run_started(self, by_human: bool) -> None:
        """Also when the human types into a run that is under way."""
        self.human_run = self.human_run or by_human
        if by_human or not self._woken:  # handing mail over has started a run already
            self._report(lambda agent: agent.run_started(by_human))

    def seen(self, ids: Sequence[str]) -> None:
        self._report(lambda agent: agent.mark_seen(ids))

    def run_ended(
        self,
        outcome: Literal["ok", "aborted"] = "ok",
        text: str = "",
        received: int | None = None,
        background: bool = False,
    ) -> None:
        """`text` is the model's last words. `received` is the number of the last injection that the harness had by
        then; later ones are still on their way, and will start the next run. `background` says that the harness
        still runs a job whose end will wake the model."""
        late = self._late(received)
        if outcome == "ok" or self._stopping:
            in_flight, said = [id for it in late for id in it.ids], text if outcome == "ok" else None
            self._report(lambda agent: agent.run_ended(in_flight, said, background))
        else:
            self._report(lambda agent: agent.run_aborted())
        self._end_run(late)

    def run_failed(self, error: str, failure: Failure, received: int | None = None, starts_over: bool = False) -> None:
        """`starts_over` says that the adapter will now begin a new conversation, and report `new_session`."""
        if self._stopping:
            self.run_ended("aborted", received=received)
            return
        woken_by = [id for it in self._handed for id in it.ids]
        self._report(lambda agent: agent.run_failed(error, woken_by, failure, starts_over))
        self._end_run(self._late(received))

    def _late(self, received: int | None) -> list[Injection]:
        return [it for it in self._handed if received is not None and it.number > received]

    def _end_run(self, late: list[Injection]) -> None:
        self._handed = late
        self._stopping = self._woken = self.human_run = False

    def blocked(self, why: str | None) -> None:
        """The agent waits for its human, as at a permission dialog; or, with None, no longer does."""
        if self.agent and why != self._blocked:
            self._blocked = why
            self._report(lambda agent: agent.blocked(why))

    def compacted(self) -> None:
        if self.agent:
            self._report(lambda agent: agent.compacted())
            self.adapter.seat_changed()

    def new_session(self, session: str | None, remembers: bool = False) -> None:
        """Another conversation has the seat. Open requests come again, unless it `remembers` them as a fork does."""
        self._report(lambda agent: agent.new_session(session, remembers))
        self.session, self._handed, self._woken = session, [], False

    def usage(self, tokens: int | None, cost: float | None) -> None:
        """What was spent since the last report."""
        self._report(lambda agent: agent.usage(tokens, cost), pressing=False)

    # Questions

    def step(self, new_run: bool) -> list[Injection]:
        """All that should join the next model call, for an adapter that asks and so does not declare `steers`."""
        found = self.after_facts(lambda agent: (agent.take_mail(steers=True), _riders(agent, new_run)))
        if found is None:
            return []
        look, riders = found
        return [it for it in (self._heed(look), riders) if it]

    def riders(self, new_run: bool) -> Injection | None:
        """What may join a model call that is about to happen anyway: the first of a run, or a later step."""
        return self.after_facts(lambda agent: _riders(agent, new_run))

    def check_edit(self, path: str) -> tuple[Literal["free", "warn", "stop"], str]:
        """Whether the agent may write a file, and what to tell it. A fault of ours stops nothing."""
        try:
            verdict, text = self.agent.check_edit(path) if self.agent else ("free", "")
        except TeamError:
            return "free", ""
        return verdict, visible(text)

    # Commands and tools

    def context(self, surface: Literal["slash", "tool"]) -> Context:
        """A tool acts as the agent. After `/team`, its human speaks through the agent's name."""
        member = self.agent
        if member and surface == "slash":
            member = member.as_human()
        return Context(surface, self.env.get("TEAM_CHANNEL"), home=self.env.get("TEAM_HOME"), member=member, host=self)

    def handler_of(self, command: Command) -> Handler | None:
        """The binding for the one tool that needs the loop itself."""
        return partial(_join_as_tool, self) if command.name == "team_join" else None

    def call_tool(self, name: str, arguments: dict[str, Any]) -> tuple[str, bool]:
        """A tool's result, and whether it is an error."""
        if self._pressing:
            self._look_within(0)
            self.pump()
        if self.agent is None and name != "team_join":
            return "You are not on a team.", True
        if self.agent and name == "team_join":
            return f"You are on a team, as {self.agent.name}.", True
        result = tools.call(self.context("tool"), name, arguments, [self.handler_of])
        if self.agent and self._ready:  # the call may have made way for mail, and a `step` that follows will look
            self.agent.bell.drain()
            self._look_within(0 if self.adapter.steers else _LINGER_SECONDS)
        return result

    def command(self, line: str, **chosen: str) -> Output:
        """Parse and run a line as it is typed after `/team`. `chosen` overrides its arguments: when an error has
        `choices` for an `argument`, let the human pick, and call this again."""
        call = lines.parse_line(line)
        if isinstance(call, Call):
            call.arguments.update(chosen)
        return self.run_command(call)

    def run_command(self, call: Call | Help, *bindings: Binding) -> Output:
        """Run a command for the agent's human, or raise a `TeamError`. `bindings` are for an adapter's own commands."""
        self.record()
        self._look_within(0)
        return run(call, self.context("slash"), [*bindings, *self.bindings])


def _riders(agent: Agent, new_run: bool) -> Injection | None:
    ids, text = agent.riders(new_run)
    return Injection(0, [agent.show(id) for id in ids], text) if text else None


def _join_as_tool(
    loop: HostLoop,
    ctx: Context,
    team: str | None,
    name: str | None,
    about: str | None,
    labels: list[str],
    **network: str | None,
) -> Output:
    """The tool `team_join`. A model never takes a name over, and never connects a machine to anything."""
    if not loop.human_run or INSIDE in loop.env:  # or leaving and joining would undo the brake and the cost cap
        raise Refused("needs_human", "You may join a team only when your user has asked. They can run /team join.")
    if any(network.values()):
        line = _line_to_join(team, network)
        loop.adapter.tell_human(f"The model asked to join a team on other machines. To allow it, run: {line}")
        refusal = f"Only your user can connect this machine. They were shown the line to run: {line}"
        raise Refused("needs_human", refusal)
    loop.join(Wish(team, name, about, labels, may_take_over=False))
    assert loop.agent
    loop.run_started(by_human=True)
    return Output(None, f"You have joined {loop.agent.team.name} as {loop.agent.name}.\n{loop.brief()}")


def _line_to_join(team: str | None, network: dict[str, str | None]) -> str:
    """What the human would type to join, with the secrets left out."""
    words = ["/team join", argument(team or "default")]
    for option, value in network.items():
        if value:
            words.append(f"--{option}")
            words.append("…" if option in ("token", "invite") else argument(value))
    return " ".join(words)
