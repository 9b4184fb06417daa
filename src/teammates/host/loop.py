"""The host loop holds one agent's seat and delivers its mail, whatever the harness.

An adapter reports facts by calling the methods under "Facts". It calls `pump` after them, when `fileno` is readable,
and when `timeout` has passed. `pump` records the facts and takes mail in one transaction, and opens none if nothing
can have changed. The loop calls the adapter to hand mail over. It never blocks for long, and is not thread-safe.
"""

import os
import time
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, Literal

from teammates.api.agent import Agent, TakenMail
from teammates.commands import tools
from teammates.commands.context import Binding, Context, Handler, Output
from teammates.commands.run import run
from teammates.commands.spec import Call, Command, Help
from teammates.commands.tools import ToolResult
from teammates.host import readiness, unused
from teammates.host.adapter import Adapter, Injection
from teammates.host.conversations import Conversation
from teammates.host.glimpses import Glimpse
from teammates.host.jobs import Jobs
from teammates.host.joining import INSIDE, JoinAs
from teammates.host.seat import LINGER_SECONDS, Seat
from teammates.host.subagents import Subagents
from teammates.host.tools import Verdict, already_joined, check_edit, line_to_join
from teammates.protocol.errors import Refused, TeamError
from teammates.protocol.states import Failure
from teammates.text.glimpses import ToolCall, of_dialog

_LONGEST_SLEEP_SECONDS = 86_400


class HostLoop(Seat):
    def __init__(self, adapter: Adapter, folder: str, env: Mapping[str, str] = os.environ) -> None:
        super().__init__(adapter, folder, env)
        self.human_run = False  # a human has prompted the run under way; known outside a team too
        self.bindings: Sequence[Binding] = ()  # for `/team`'s commands in higher layers; the entry point sets them
        self._ready = False
        self._conversation = Conversation()
        self._subagents = Subagents()
        self._jobs: Jobs | None = None  # only a headless agent's are ours to stop
        self._dialog: tuple[str | None, str | None] = (None, None)  # why it is blocked, and what it asks for
        self._glimpse = Glimpse()
        self._started_by_mail: bool | None = None  # of the run under way; None between runs
        self._human_has_job = False  # a run of theirs has left one, whose end will start another
        self._injections: list[Injection] = []  # those of the run under way
        self._last_number = 0  # of an injection
        self._store_knows_of_run = False  # handing mail over starts a run in the store
        self._stopping = False  # the adapter has been asked to stop the run
        self._has_overflowed = False  # a new conversation is to begin, once the folder is fit for it

    def _seat_taken(self, agent: Agent) -> None:
        self._conversation = Conversation()
        unused.note_seat(agent, self.session, self.adapter.is_headless)
        if self.adapter.is_headless:
            self._jobs = Jobs(agent)
            self._guarded(agent.withdraw_permission_questions)
        if self.adapter.is_headless and agent.is_resumed:
            self._guarded(lambda: self._conversation.recall(agent))

    def _forget_seat(self) -> None:
        super()._forget_seat()
        self._jobs = None
        self._ready = False
        self._dialog = (None, None)
        self._glimpse = Glimpse()
        self._started_by_mail = None
        self._injections = []
        self._store_knows_of_run = False
        self._stopping = False
        self._has_overflowed = False

    # Waiting

    def timeout(self) -> float | None:
        """The seconds until `pump` must be called. None if there is no seat."""
        if self._pump_at is None:
            return None
        at = min(self._pump_at, self._glimpse.due_at or self._pump_at)
        return min(max(0, at - time.monotonic()), _LONGEST_SLEEP_SECONDS)

    def pump(self) -> None:
        """Hand the adapter whatever should reach the model now."""
        if self.agent is None or (self.timeout() != 0 and not self.agent.bell.is_rung()):
            return
        if self._glimpse.is_due():
            self._facts.add(self._glimpse.take(self.folder))
        taken, unwanted = self.after_facts(self._take_mail) or (None, [])
        injection = self._act_on(taken) if taken else None
        if injection:
            self.adapter.inject(injection)
        if taken and taken.held_task:
            self._choose_conversation(taken.held_task)
        if unwanted:
            self._stop_jobs(unwanted)
        elif taken and self._has_overflowed:
            self._start_over_after_switch()

    def _take_mail(self, agent: Agent) -> tuple[TakenMail, list[int]]:
        """With the jobs that must be stopped. Until they are, there is no mail, and no worktree is switched."""
        unwanted = self._jobs.unwanted() if self._jobs else []
        deliver = self._ready and self.adapter.wakes and not unwanted and not self._has_overflowed
        holds_back = self._conversation.is_in_doubt if self.adapter.is_headless else None
        switch = self._has_overflowed and not unwanted
        return agent.take_mail(self.adapter.injects_while_running, deliver, holds_back, switch), unwanted

    def _stop_jobs(self, unwanted: list[int]) -> None:
        """The harness is asked first if all are to go, since it may wake its model for a job that just dies."""
        if self._jobs is None or self._jobs.is_stopping:
            return
        if self._jobs.are_all(unwanted):
            self._jobs.is_stopping = True
            self.adapter.stop_jobs()
        else:
            self._jobs.stop(unwanted)
            self._pump_within(0)

    def jobs_stopped(self) -> None:
        """The harness has stopped the jobs that it knows of. The rest, such as those started with `&`, end here."""
        if self._jobs and self._jobs.is_stopping:
            self._jobs.stop_all()
            self._pump_within(0)

    def _choose_conversation(self, task: str) -> None:
        """A task waits to learn whether it belongs in the present conversation."""
        assert self.agent
        try:
            belongs = self._conversation.admit(self.agent, task)
        except TeamError:  # the last task has been pruned, or git has failed
            belongs = False
        if belongs:
            self._pump_within(0)
        else:
            self._start_over()

    def _start_over_after_switch(self) -> None:
        """A harness may read its settings anew for a new conversation, so unapproved ones must be gone by then."""
        if self.after_facts(Agent.is_folder_in_doubt) is False:
            self._has_overflowed = False
            self._start_over()

    def _start_over(self) -> None:
        self.ready(False)
        self.adapter.start_over()

    def _act_on(self, taken: TakenMail) -> Injection | None:
        """Once its transaction has committed, stop the run if it says so, and make an injection of its mail."""
        self._pump_at = time.monotonic() + taken.sleep_seconds
        if taken.stop and not self._stopping:
            self._stopping = True
            self.adapter.stop_run()
        if self._jobs:
            self._jobs.turn_to(taken.in_hand)
        if not taken.deliveries:
            return None
        self._note_headless_run()
        self._last_number += 1
        self._store_knows_of_run = True
        if self._started_by_mail is None:
            self._started_by_mail = True
        messages = [message for delivery in taken.deliveries for message in (delivery.message, *delivery.notes)]
        text = "\n\n".join(delivery.text for delivery in taken.deliveries)
        injection = Injection(self._last_number, messages, text)
        self._injections.append(injection)
        self._conversation.note(messages)
        return injection

    def _note_headless_run(self) -> None:
        if self.agent and self._jobs:
            unused.note_run(self.agent)
            self._jobs.run_begins()

    # Facts

    def ready(self, ready: bool = True) -> None:
        """The harness has our tools, so mail may be injected. Say so after each join; take it back for a compaction."""
        self._ready = ready
        if ready:
            self._pump_within(0)
        if ready and self.agent:
            readiness.settle(self.agent.team.root, self.agent.name)

    def run_started(self, by_human: bool) -> None:
        """Also when the human types into a run that is under way."""
        self._note_headless_run()
        self.human_run = self.human_run or by_human
        self._started_by_mail = bool(self._started_by_mail)
        if by_human or not self._store_knows_of_run:
            human_has_job = self._human_has_job
            self._report(lambda agent: agent.run_started(by_human, human_has_job))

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
        if not self._glimpse.words_of_run:
            self.said(text)
        text = text or self._glimpse.words_of_run  # a run that ends at a tool's call may have none at its very end
        if outcome == "aborted" and self.adapter.is_headless and not self._stopping:  # no human will type to go on
            self.run_failed("its harness stopped the run", "other", received)
            return
        self._human_has_job = background and (self.human_run or self._human_has_job)
        late = self._late(received)
        self._adopt_jobs()
        if outcome == "ok" or self._stopping:
            in_flight = _ids_in(late)
            said = text if outcome == "ok" else None
            is_private = self._is_private()
            self._report(lambda agent: agent.run_ended(in_flight, said, background, is_private))
        else:
            self._report(lambda agent: agent.run_aborted())
        self._end_run(late)

    def run_failed(self, error: str, failure: Failure, received: int | None = None) -> None:
        """Nobody is there to make room in a headless agent's full context, so a new conversation takes its place."""
        if self._stopping:
            self.run_ended("aborted", received=received)
            return
        self._adopt_jobs()
        woken_by = _ids_in(self._injections)
        starts_over = self.adapter.is_headless and failure == "overflow"
        self._report(lambda agent: agent.run_failed(error, woken_by, failure, starts_over))
        self._end_run(self._late(received))
        self._has_overflowed |= starts_over

    def _adopt_jobs(self) -> None:
        jobs = self._jobs
        if jobs and (left := jobs.run_ended()):
            self._report(lambda _: jobs.adopt(left))

    def _late(self, received: int | None) -> list[Injection]:
        """The injections that had not reached the harness when the run ended."""
        if received is None:
            return []
        return [injection for injection in self._injections if injection.number > received]

    def _end_run(self, late: list[Injection]) -> None:
        self._end_glimpse()
        self._started_by_mail = True if late else None
        self._injections = late
        if late and self._jobs:
            self._jobs.run_begins()
        self._stopping = False
        self._store_knows_of_run = False
        self.human_run = False

    def _end_glimpse(self) -> None:
        """Words that have not been recorded share the transaction that ends the run."""
        self._glimpse.run_ended()
        if self._glimpse.due_at is not None:
            self._report(self._glimpse.take(self.folder))

    def _is_private(self) -> bool:
        """Whether the run may be the human's own. One that mail did not start may go on with their work."""
        return self.human_run or not (self._started_by_mail or self.adapter.is_headless)

    def tool_started(self, id: str, call: ToolCall) -> None:
        """Report it again if more becomes known of the call."""
        self._glimpse.tool_started(id, call, self._is_private())

    def tool_ended(self, id: str) -> None:
        self._glimpse.tool_ended(id)

    def said(self, text: str) -> None:
        """The model's latest prose, or as much as has come. If it has a human, it may speak to them in any run."""
        self._glimpse.said(text, is_private=not self.adapter.is_headless)

    def blocked(self, why: str | None, call: ToolCall | None = None, title: str | None = None) -> None:
        """The agent waits for its human, as at a permission dialog; or, with None, no longer does.

        Teammates' models may read `why`. The `call` that the dialog is about, and its `title`, are only for people.
        """
        asks_for = of_dialog(call, title, self.folder) if why else None
        is_private = self._is_private()
        if self.agent and (why, asks_for) != self._dialog:
            self._dialog = (why, asks_for)
            self._report(lambda agent: agent.blocked(why, asks_for, is_private))

    def compacted(self) -> None:
        if self.agent:
            self._report(lambda agent: agent.compacted())
            self.adapter.seat_changed()

    def new_session(self, session: str | None, remembers: bool = False) -> None:
        """Another conversation has the seat. Open requests come again, unless it `remembers` them as a fork does."""
        self._report(lambda agent: agent.new_session(session, remembers))
        self.session = session
        self._conversation = Conversation()
        if not remembers:
            self._end_glimpse()
            self._started_by_mail = None
        self._injections = []
        self._store_knows_of_run = False

    def usage(self, tokens: int | None, cost: float | None) -> None:
        """What was spent since the last report. It can wait, unless a reply could turn the run to another request."""
        self._report(lambda agent: agent.usage(tokens, cost), urgent=len(self._injections) > 1)

    # Questions

    def step(self, new_run: bool) -> list[Injection]:
        """All that should join the next model call, for an adapter that asks for mail during a run."""
        found = self.after_facts(lambda agent: (agent.take_mail(True), _riders(agent, new_run)))
        if found is None:
            return []
        taken, riders = found
        return [injection for injection in (self._act_on(taken), riders) if injection]

    def riders(self, new_run: bool) -> Injection | None:
        """What may join a model call that is about to happen anyway: the first of a run, or a later step."""
        return self.after_facts(lambda agent: _riders(agent, new_run))

    def subagent_may_go_on(self, run: str) -> bool:
        """Ask when a run of a subagent begins, and at each of its steps. `run` is the harness's id for that run."""
        return self.after_facts(lambda agent: self._subagents.may_go_on(agent, run, self.human_run)) is not False

    def check_edit(self, path: str) -> tuple[Verdict, str]:
        """Whether the agent may write a file, and what to tell it."""
        return check_edit(self.agent, path) if self.agent else ("free", "")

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

    def call_tool(self, name: str, arguments: dict[str, Any]) -> ToolResult:
        if self._has_urgent_fact:
            self._pump_within(0)
            self.pump()
        if self.agent is None and name != "team_join":
            return ToolResult("You are not on a team.", True)
        if self.agent and name == "team_join":
            return already_joined(self.agent)
        result = tools.call(self.context("tool"), name, arguments, [self.handler_of])
        if self.agent and self._ready:  # the call may have made way for mail, which a `step` that follows will take
            self.agent.bell.drain()
            self._pump_within(0 if self.adapter.injects_while_running else LINGER_SECONDS)
        return result if self._ready else result._replace(sequel="goes_on")  # or no reply could wake it, as in `pi -p`

    def run_command(self, call: Call | Help, *bindings: Binding, typed: bool = False) -> Output:
        """Run a command for the agent's human, or raise a `TeamError`. `bindings` are for an adapter's own commands."""
        self.record()
        self._pump_within(0)
        ctx = self.context("slash")
        ctx.typed = typed
        return run(call, ctx, [*bindings, *self.bindings])


def _ids_in(injections: list[Injection]) -> list[str]:
    return [id for injection in injections for id in injection.ids]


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
        line = line_to_join(team, network)
        loop.adapter.tell_human(f"The model asked to join a team on other machines. To allow it, run: {line}")
        refusal = f"Only your user can connect this machine. They were shown the line to run: {line}"
        raise Refused("needs_human", refusal)
    loop.join(JoinAs(team, name, about, labels, may_take_over=False))
    assert loop.agent
    loop.run_started(by_human=True)
    return Output(None, f"You have joined {loop.agent.team.name} as {loop.agent.name}.\n{loop.brief()}")
