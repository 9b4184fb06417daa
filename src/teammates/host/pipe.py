"""This is the host's end of the pipe. It runs the host loop for an adapter that is written in JavaScript.

Calls arrive on standard input, and results and pushes leave on standard output, as one JSON object a line.
`pipe_schema.py` says what each means, `pipe.js` is the other end, and `docs/pipe.md` describes the whole.

An idle agent is sent its mail. A running one asks for it before each step, so that nothing waits in the harness's own
queue, where Esc would drop it and a cancel could not reach it.
"""

import json
import os
import select
import sys
from collections.abc import Mapping
from typing import Any, Literal

from teammates.api.agent import Agent
from teammates.host import pipe_schema as schema
from teammates.host.adapter import Injection
from teammates.host.failures import classify, refine
from teammates.host.joining import INSIDE, JoinAs
from teammates.host.loop import HostLoop
from teammates.host.pipe_checks import calls_of, check, check_fields, fields_of_call
from teammates.host.tools import is_attachment
from teammates.protocol import limits
from teammates.protocol.errors import Refused, TeamError, Usage
from teammates.protocol.names import key_of
from teammates.protocol.states import Failure
from teammates.text.escaping import visible
from teammates.text.glimpses import ToolCall

_LINE_BYTES = 8 * limits.BODY_BYTES  # enough for a body at its limit, with every character escaped
_READ_BYTES = 1 << 20
_ERROR_CHARS = 500


class PipeHost(schema.Calls):
    """A subclass may add calls of its own: it implements them, and adds their schema to `calls`."""

    calls = calls_of(schema.Calls)
    wakes = True
    injects_while_running = False  # a running agent is sent nothing unasked; it calls `step`
    is_headless = False

    def __init__(
        self, harness: str, folder: str, env: Mapping[str, str] = os.environ, launched_as: JoinAs | None = None
    ) -> None:
        """`launched_as` is the member that `team run` named, if it was given to this process."""
        self.harness = harness
        self.loop = HostLoop(self, folder, env)
        self.running = True
        self._launched_as = launched_as
        self._announced: Agent | None = None  # whose seat the adapter was last told of

    # Reading and writing lines

    def serve(self) -> None:
        """Run until the adapter quits or the pipe closes."""
        stdin = sys.stdin.fileno()
        unfinished = b""
        while self.running:
            self.send_what_is_due()
            readable, _, _ = select.select([stdin, *self.descriptors()], [], [], self.loop.timeout())
            if stdin not in readable:
                continue
            data = os.read(stdin, _READ_BYTES)
            if not data:
                # The harness has crashed. The seat is not given back, so that the team sees a crash too.
                self.loop.record()
                return
            *lines, unfinished = (unfinished[:_LINE_BYTES] + data).split(b"\n")
            for line in lines:
                self.handle(line)

    def descriptors(self) -> list[int]:
        """What should wake `serve`, besides a call."""
        bell = self.loop.fileno()
        return [] if bell is None else [bell]

    def send_what_is_due(self) -> None:
        """Record the facts that have been reported, and send whatever is due."""
        if self.seat_is_unannounced():  # a join that failed may have given up the old seat
            self.seat_changed()
        self.loop.pump()

    def handle(self, line: bytes) -> None:
        """Carry out one call. Nothing that the line holds may end this process."""
        number = None
        try:
            fields = _parse(line)
            number = fields.pop("call", None)
            value = self._dispatch(fields)
        except Exception as error:
            self._send_error(number, error)
        else:
            if number is not None:
                self.send({"type": "result", "call": number, "value": value})

    def _dispatch(self, fields: dict[str, Any]) -> object:
        name = fields.pop("type", None)
        check(name, str, "type")
        if name not in self.calls:
            raise Usage("bad_call", f"there is no call {name!r}")
        check_fields(fields, fields_of_call(self.calls[name]), name)
        return getattr(self, name)(**fields)

    def _send_error(self, number: int | None, error: Exception) -> None:
        if isinstance(error, TeamError) and error.code == "bad_call":
            text = f"teammates could not handle that: {error.message}"[:_ERROR_CHARS]
        elif isinstance(error, TeamError):
            text = error.message
        elif isinstance(error, OSError):
            text = str(error)
        else:
            sys.excepthook(type(error), error, error.__traceback__)
            text = f"teammates could not handle that: {error!r}"[:_ERROR_CHARS]
        if number is None:
            self.tell_human(visible(text))
        else:
            self.send({"type": "result", "call": number, "error": visible(text)})

    def send(self, message: Mapping[str, object]) -> None:
        try:
            print(json.dumps(message), flush=True)
        except BrokenPipeError:
            self.running = False

    # What the host loop asks of its adapter. Each becomes a push.

    def inject(self, injection: Injection) -> None:
        self.send(schema.Inject(type="inject", **self.mail(injection)))

    def stop_run(self) -> None:
        self.send(schema.Stop(type="stop"))

    def stop_jobs(self) -> None:
        self.send(schema.StopJobs(type="stop_jobs"))

    def start_over(self) -> None:
        self.send(schema.StartOver(type="start_over"))

    def seat_changed(self) -> None:
        changed = self.seat_is_unannounced()
        self._announced = self.loop.agent
        self.send(schema.MembershipPush(type="membership", seat_changed=changed, **self.membership()))

    def tell_human(self, text: str) -> None:
        self.send(schema.Notify(type="notify", text=text))

    def seat_is_unannounced(self) -> bool:
        """Whether a seat has been taken or lost since the last `membership` push."""
        return self.loop.agent is not self._announced

    def mail(self, injection: Injection) -> schema.Mail:
        files = [file.path for message in injection.messages for file in message.attachments]
        return {"number": injection.number, "ids": injection.ids, "text": injection.text, "files": files}

    # Calls about the seat

    def join(
        self, session: str | None, options: schema.JoinOptions | None = None, previous: schema.MemberName | None = None
    ) -> None:
        self.loop.session = session
        asked = self._asked_for(options, previous) if options else None
        if options and asked:
            self.loop.prepare_and_join(asked, options["new"])
        elif previous:
            self.loop.join(JoinAs(previous["team"], previous["name"], may_take_over=False))
        elif self._launched_as:
            self._join_as_launched(self._launched_as)

    def _asked_for(self, options: schema.JoinOptions, previous: schema.MemberName | None) -> JoinAs | None:
        """The member that the options and the environment name. None if they ask for nothing but the previous team."""
        team = options["team"]
        name = options["name"]
        env = self.loop.env
        # A harness that another agent has started inherits that agent's variables, which are not meant for it.
        inherited = INSIDE in env and key_of(env.get("TEAM_NAME", "")) == key_of(env[INSIDE])
        if not inherited:
            team = team or env.get("TEAM_CHANNEL")
            name = name or env.get("TEAM_NAME")
        previous_team = previous["team"] if previous else None
        if name or options["new"] or (team and team != previous_team):
            return JoinAs(team, name)
        return None

    def _join_as_launched(self, launched_as: JoinAs) -> None:
        try:
            self.loop.join(launched_as)
        except Refused:
            raise
        except TeamError as error:
            # A fault of the store may pass. The adapter starts a process that has ended again, which is a new try.
            self.tell_human(visible(error.message))
            self.running = False

    def membership(self) -> schema.Membership:
        agent = self.loop.agent
        persona = self.loop.persona
        tools = [
            schema.Tool(name=tool["name"], description=tool["description"], parameters=tool["parameters"])
            for tool in self.loop.tools()
        ]
        return {
            "member": {"team": agent.team.name, "name": agent.name} if agent else None,
            "brief": self.loop.brief(),
            "tools": tools,
            "environment": self.loop.environment(),
            "model": {"provider": persona.provider, "id": persona.model, "thinking": persona.thinking_level},
        }

    def quit(self) -> None:
        self.running = False
        self.loop.close()

    # Calls that ask for something

    def step(self, new_run: bool, by_human: bool = False) -> schema.Mail | None:
        if by_human:
            self.loop.run_started(by_human=True)
        parts = self.loop.step(new_run)
        if not parts:
            return None
        messages = [message for part in parts for message in part.messages]
        text = "\n\n".join(part.text for part in parts)
        return self.mail(Injection(parts[0].number, messages, text))

    def tool(self, name: str, arguments: dict[str, Any]) -> schema.ToolResult:
        text, failed, sequel = self.loop.call_tool(name, arguments)
        return {"text": text, "failed": failed, "sequel": sequel}

    def check_edit(self, path: str) -> schema.EditCheck:
        verdict, text = self.loop.check_edit(path)
        return {"verdict": verdict, "text": text}

    def subagent_step(self, run: str) -> bool:
        return self.loop.subagent_may_go_on(run)

    def is_attachment(self, path: str) -> bool:
        return self.loop.agent is not None and is_attachment(self.loop.agent, path)

    # Calls that report a fact

    def ready(self, ready: bool = True) -> None:
        self.loop.ready(ready)

    def run_started(self, by_human: bool) -> None:
        self.loop.run_started(by_human)

    def seen(self, ids: list[str]) -> None:
        self.loop.seen(ids)

    def tool_started(self, id: str, tool: schema.ToolCall) -> None:
        self.loop.tool_started(id, ToolCall(**tool))

    def tool_ended(self, id: str) -> None:
        self.loop.tool_ended(id)

    def said(self, text: str) -> None:
        self.loop.said(text)

    def run_ended(
        self,
        outcome: Literal["ok", "aborted"] = "ok",
        text: str = "",
        received: int | None = None,
        background: bool = False,
    ) -> None:
        self.loop.run_ended(outcome, text, received, background)

    def run_failed(
        self,
        text: str,
        failure: Failure | None = None,
        status: int | None = None,
        retryable: bool = False,
        received: int | None = None,
    ) -> None:
        self.loop.run_failed(text, refine(failure, text) if failure else classify(text, status, retryable), received)

    def blocked(self, why: str | None, tool: schema.ToolCall | None = None, title: str | None = None) -> None:
        self.loop.blocked(why, ToolCall(**tool) if tool else None, title)

    def usage(self, tokens: int | None = None, cost: float | None = None) -> None:
        self.loop.usage(tokens, cost)

    def jobs_stopped(self) -> None:
        self.loop.jobs_stopped()

    def compacted(self) -> None:
        self.loop.compacted()

    def new_session(self, session: str | None, remembers: bool = False) -> None:
        self.loop.new_session(session, remembers)


def _parse(line: bytes) -> dict[str, Any]:
    try:
        fields: dict[str, Any] = json.loads(line)
    except ValueError:
        raise Usage("bad_call", "the line is not JSON") from None
    check(fields, dict[str, Any], "the line")
    check(fields.get("call"), int | None, "call")
    return fields
