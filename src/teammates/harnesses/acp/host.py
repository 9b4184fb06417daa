"""This host drives an agent as its only ACP client.

Mail waits for the end of a run, since a second prompt may cancel the first.
"""

import asyncio
import contextlib
import math
import os
import shutil
from collections.abc import Iterator
from typing import Any, cast

import acp
from acp import schema
from acp.connection import StreamDirection, StreamEvent

from teammates.harnesses.acp import calls, choices, reports
from teammates.harnesses.acp.grants import Grants
from teammates.harnesses.acp.quirks import CLIENT, Quirks, quirks_of
from teammates.harnesses.acp.supply import ToolSupply, running_servers
from teammates.harnesses.acp_options import Options
from teammates.host.adapter import Injection
from teammates.host.assignment import Assignment
from teammates.host.async_host import HeadlessHost
from teammates.host.headless import say
from teammates.host.permissions import Permissions
from teammates.protocol.errors import TeamError
from teammates.protocol.states import Failure
from teammates.system import process_trees
from teammates.text.escaping import visible

_FROM_MODEL = (schema.AgentMessageChunk, schema.AgentThoughtChunk, schema.ToolCallStart)


class AcpHost(HeadlessHost):
    shows_stderr = False

    def __init__(self, assignment: Assignment, options: Options, command: list[str]) -> None:
        super().__init__(assignment)
        self.supply = ToolSupply(assignment, options, command)
        self._options = options
        self._permissions = Permissions(assignment)
        self._grants = Grants(assignment, self._permissions, command)
        self._asking: set[asyncio.Task[bool]] = set()
        self._calls: dict[str, calls.Call] = {}  # what is known of each tool call of the run, by its id
        self._briefed = False
        self._is_briefing = False  # the prompt has the brief, and no compaction has come since
        self._unseen: list[str] = []  # the ids in the prompt, until the model shows that it has read them
        self._readable: set[str] = set()  # OpenCode asks for a folder, with its path as the title
        self._said = ""
        self._prose_starts = 0  # where in that the words since the last tool call begin
        self._quirks = Quirks()
        self._trouble = reports.Trouble(self._quirks)
        self._meter = reports.Meter(self._quirks)

    async def drive(self) -> None:
        shutil.rmtree(self.assignment.attachments_folder, ignore_errors=True)
        os.makedirs(self.assignment.attachments_folder)
        client = cast(acp.Client, self)
        self._agent = acp.connect_to_agent(client, self.child.stdin, self.child.stdout, observers=[self._count])
        try:
            await self._join_and_serve()
        finally:
            self.drop_request("tools")
            self.supply.close()
            await self._agent.close()

    async def _join_and_serve(self) -> None:
        with self._starting():
            greeting = await self._agent.initialize(acp.PROTOCOL_VERSION, CLIENT)
        offers = greeting.agent_capabilities and greeting.agent_capabilities.session_capabilities
        self._may_close = offers is not None and offers.close is not None
        self._quirks = quirks_of(greeting)
        await self._begin_session()
        has_tools = await self.supply.reaches_session(self._quirks)
        self.loop.session = self._session
        self.loop.join(self.assignment.join_as)
        self.note_joined()
        self._report_tools(has_tools)
        await self.serve()

    def _report_tools(self, has_tools: bool) -> None:
        """Without them the model could not reply, so it is given no mail."""
        if has_tools:
            self.loop.ready()
            return
        why = self.supply.why_missing()
        self.tell_human(visible(why))
        self.loop.blocked(why)
        self.answer_later("tools", self._unblock_when_tools_come())

    async def _unblock_when_tools_come(self) -> None:
        while not await self.supply.is_asked_within(math.inf):
            pass
        self.tell_human(f"{self.assignment.name} has the team's tools now.")
        self.loop.blocked(None)
        self.loop.ready()
        self.pump_soon()

    @contextlib.contextmanager
    def _starting(self) -> Iterator[None]:
        try:
            yield
        except acp.RequestError as error:
            advice = "If it is logged out, run it once by itself and log in."
            problem = f"{self.harness} would not start: {reports.describe_error(error)}"
            raise TeamError("no_session", f"{problem} {advice}") from None

    async def _begin_session(self) -> None:
        servers = self.supply.for_new_session()
        with self._starting():
            session = await self._agent.new_session(self.assignment.folder, mcp_servers=[*servers])
            self._session = session.session_id
            for option, value in choices.changes(session.config_options or (), self._quirks, self._options.model):
                await self._agent.set_config_option(config_id=option, session_id=self._session, value=value)
        self._briefed = False
        self._unseen = []
        self._meter = reports.Meter(self._quirks)

    def _fail(self, error: str, failure: Failure) -> None:
        self.tell_human(visible(error))
        self.loop.run_failed(error, failure)

    async def begin_conversation(self) -> None:
        self.loop.record()
        old_servers = running_servers()
        if self._may_close:
            with contextlib.suppress(acp.RequestError):
                await self._agent.close_session(self._session)
        await self._begin_session()
        has_tools = await self.supply.reaches_session(self._quirks, old_servers)
        if len(running_servers()) > len(old_servers):  # it keeps one for each session, for ever
            process_trees.kill(old_servers)
        self.loop.new_session(self._session)
        self._report_tools(has_tools)

    async def deliver(self, injection: Injection) -> None:
        self._run = asyncio.create_task(self._prompt(injection))
        self._run.add_done_callback(self._pass_on_failure)

    def _pass_on_failure(self, run: asyncio.Task[None]) -> None:
        """What a run raises must end this host. Asking for it also keeps asyncio quiet if we are stopping anyway."""
        if not run.cancelled():
            run.exception()
        self.add_job(lambda: run)

    async def interrupt(self) -> None:
        await self._agent.cancel(self._session)
        for asking in self._asking:
            asking.cancel()

    async def _prompt(self, injection: Injection) -> None:
        blocks = self._blocks_of(self._with_copies(injection))
        self._is_briefing = not self._briefed
        self._unseen = injection.ids
        self._said = ""
        self._prose_starts = 0
        self._trouble = reports.Trouble(self._quirks)
        self._calls = {}
        say(injection.text)
        try:
            done = await self._agent.prompt(self._session, [*blocks])
        except acp.RequestError as error:
            self._fail(reports.describe_error(error), reports.failure_of(error, self._quirks))
            return
        if done.stop_reason == "end_turn" and (trouble := await self._trouble.explained(self._session)):
            self._fail(*trouble)
            return
        if done.stop_reason == "end_turn":
            self._report_seen()
        if done.stop_reason == "cancelled" and self._quirks.deaf_seconds:
            await asyncio.sleep(self._quirks.deaf_seconds)
        say(self._said)
        # Some agents stop so before a call that would not fit. From others it may be an answer that was cut short.
        if done.stop_reason == "max_tokens" and (self._unseen or self._options.max_tokens_is_overflow):
            self._fail("The context is full (max_tokens).", "overflow")
        elif self._unseen:
            self.loop.run_failed(done.stop_reason, "other")
        else:
            self.loop.run_ended("ok", self._said)

    def _blocks_of(self, mail: str) -> list[schema.TextContentBlock | schema.EmbeddedResourceContentBlock]:
        """The protocol has no system prompt, and not every agent reads an MCP server's instructions."""
        brief = "" if self._briefed else f"{self.loop.brief()}\n\n"
        if not self._quirks.expands_mentions:
            return [schema.TextContentBlock(type="text", text=brief + mail)]
        enclosure = schema.TextResourceContents(uri="team:mail", text=mail)  # in which it looks for no mention
        return [
            schema.TextContentBlock(type="text", text=f"{brief}Your mail from the team follows."),
            schema.EmbeddedResourceContentBlock(type="resource", resource=enclosure),
        ]

    def _with_copies(self, injection: Injection) -> str:
        """The text, with each attachment's path changed to that of a copy which the agent may read."""
        text = injection.text
        files = [file for message in injection.messages for file in message.attachments]
        for file in files:
            copy = os.path.join(self.assignment.attachments_folder, *file.path.split("/")[-3:])
            with contextlib.suppress(OSError):
                os.makedirs(os.path.dirname(copy), exist_ok=True)
                text = text.replace(file.path, shutil.copyfile(file.path, copy))
                self._readable.add(os.path.dirname(copy))
        return text

    def _report_seen(self) -> None:
        if self._unseen:
            self.loop.seen(self._unseen)
            self._briefed |= self._is_briefing
            self._unseen = []

    def _count(self, event: StreamEvent) -> None:
        if event.direction is StreamDirection.INCOMING:
            tokens, cost = self._meter.read(event.message)
            if tokens or cost:
                self.loop.usage(tokens, cost)
                self.pump_soon()

    async def session_update(self, session_id: str, update: Any, **_: Any) -> None:
        is_prose = isinstance(update, schema.AgentMessageChunk) and isinstance(update.content, schema.TextContentBlock)
        if is_prose and reports.ends_compaction(update.content.text, self._quirks):
            self._briefed = self._is_briefing = False
            self.loop.compacted()
        if is_prose and self._trouble.take_remark(update.content.text):
            return
        if isinstance(update, _FROM_MODEL):
            self._trouble.note_answer()
            self._report_seen()
        if isinstance(update, schema.ToolCallStart | schema.ToolCallProgress):
            self._note_call(update)
        if is_prose and update.content.text:
            self._said += update.content.text
            self.loop.said(self._said[self._prose_starts :])
        self.pump_soon()

    async def request_permission(
        self, session_id: str, tool_call: schema.ToolCallUpdate, options: list[schema.PermissionOption], **_: Any
    ) -> schema.RequestPermissionResponse:
        """Nothing is ever allowed for longer than this one call."""
        call = self._note_call(tool_call)
        is_allowed = self._is_ours(call) or self._grants.cover(call) or await self._ask(call)
        if not is_allowed:  # not every agent says that such a call has failed
            self.loop.tool_ended(tool_call.tool_call_id)
            self.pump_soon()
        wanted = "allow_once" if is_allowed else "reject_once"
        choice = next((option.option_id for option in options if option.kind == wanted), None)
        if choice is None:
            return schema.RequestPermissionResponse(outcome=schema.DeniedOutcome(outcome="cancelled"))
        return schema.RequestPermissionResponse(outcome=schema.AllowedOutcome(outcome="selected", option_id=choice))

    def _note_call(self, update: schema.ToolCallUpdate | schema.ToolCall) -> calls.Call:
        has_ended = update.status in ("completed", "failed")
        if has_ended or update.tool_call_id not in self._calls:  # CodeBuddy reports a call before the words ahead of it
            self._prose_starts = len(self._said)
        call = self._calls.setdefault(update.tool_call_id, {})
        calls.merge(call, update.model_dump(exclude_none=True))
        if call.get("status") in ("completed", "failed"):
            self.loop.tool_ended(update.tool_call_id)
            self._trouble.await_answer()
        else:
            self.loop.tool_started(update.tool_call_id, calls.as_tool_call(call))
        self.pump_soon()
        return call

    async def _ask(self, call: calls.Call) -> bool:
        asking = asyncio.create_task(self._permissions.ask(*calls.describe_call(call), calls.as_tool_call(call)))
        self._asking.add(asking)
        await asyncio.wait([asking])
        self._asking.remove(asking)
        return not asking.cancelled() and asking.result()

    def _is_ours(self, call: calls.Call) -> bool:
        """Whether it calls a tool of ours, or asks for a folder of attachments."""
        if call.get("kind", "other") == "other" and call.get("title") in self._readable:
            return True
        return calls.is_ours(call, [tool["name"] for tool in self.loop.tools()])
