"""This host drives an agent as its only ACP client.

Mail waits for the end of a run, since a second prompt may cancel the first.
"""

import asyncio
import contextlib
import os
import shutil
from collections.abc import Iterator
from typing import Any, cast

import acp
import psutil
from acp import schema

from teammates.harnesses.acp.grants import Grants, as_tool_call, describe_call
from teammates.host.adapter import Injection
from teammates.host.assignment import Assignment
from teammates.host.async_host import HeadlessHost
from teammates.host.failures import classify
from teammates.host.headless import say
from teammates.host.permissions import Permissions
from teammates.protocol.errors import TeamError
from teammates.protocol.states import Failure
from teammates.system import process_trees
from teammates.system.processes import python
from teammates.text.escaping import visible

_FROM_MODEL = (schema.AgentMessageChunk, schema.AgentThoughtChunk, schema.ToolCallStart)
_TOOLS = "teammates.harnesses.mcp"
_LOGIN_NEEDED = -32000  # the protocol's own code
_FAILURES: dict[str, Failure] = {"ContextOverflowError": "overflow", "ProviderAuthError": "login"}  # OpenCode's names


class AcpHost(HeadlessHost):
    shows_stderr = False

    def __init__(
        self, assignment: Assignment, max_tokens_is_overflow: bool, needs_trust: bool, command: list[str]
    ) -> None:
        super().__init__(assignment)
        self._max_tokens_is_overflow = max_tokens_is_overflow
        self._needs_trust = needs_trust
        self._permissions = Permissions(assignment)
        self._grants = Grants(assignment, self._permissions, command)
        self._asking: set[asyncio.Task[bool]] = set()
        self._calls: dict[str, dict[str, Any]] = {}  # what is known of each tool call of the run, by its id
        self._briefed = False
        self._unseen: list[str] = []  # the ids in the prompt, until the model shows that it has read them
        self._readable: set[str] = set()  # OpenCode asks for a folder, with its path as the title
        self._said = ""
        self._prose_starts = 0  # where in that the words since the last tool call begin
        self._cost = 0.0

    async def drive(self) -> None:
        shutil.rmtree(self.assignment.attachments_folder, ignore_errors=True)
        os.makedirs(self.assignment.attachments_folder)
        self._agent = acp.connect_to_agent(cast(acp.Client, self), self.child.stdin, self.child.stdout)
        try:
            await self._join_and_serve()
        finally:
            await self._agent.close()

    async def _join_and_serve(self) -> None:
        with self._starting():
            greeting = await self._agent.initialize(protocol_version=acp.PROTOCOL_VERSION)
        offers = greeting.agent_capabilities and greeting.agent_capabilities.session_capabilities
        self._may_close = offers is not None and offers.close is not None
        await self._begin_session()
        if self._needs_trust and not _tool_servers():
            raise TeamError("untrusted", self._advice_on_trust())
        self.loop.session = self._session
        self.loop.join(self.assignment.join_as)
        self.note_joined()
        self.loop.ready()
        await self.serve()

    def _advice_on_trust(self) -> str:
        problem = f"{self.harness} has not started the team's tools, so it most likely does not trust its folder."
        trusted = "the parent folder, which holds all the team's worktrees" if self.assignment.worktree else "it"
        return f"{problem} Run `{self.harness}` once in {self.assignment.folder}, and trust {trusted}."

    @contextlib.contextmanager
    def _starting(self) -> Iterator[None]:
        try:
            yield
        except acp.RequestError as error:
            advice = "If it is logged out, run it once by itself and log in."
            raise TeamError("no_session", f"{self.harness} would not start: {_describe(error)} {advice}") from None

    async def _begin_session(self) -> None:
        program, *args = python(_TOOLS, str(self.assignment), "--brief")
        tools = schema.McpServerStdio(name="team", command=program, args=args, env=[])
        with self._starting():
            self._session = (await self._agent.new_session(self.assignment.folder, mcp_servers=[tools])).session_id
        self._briefed = False
        self._unseen = []
        self._cost = 0.0

    def _fail(self, error: str, failure: Failure) -> None:
        self.tell_human(visible(error))
        self.loop.run_failed(error, failure)

    async def begin_conversation(self) -> None:
        self.loop.record()
        old_servers = _tool_servers()
        if self._may_close:
            with contextlib.suppress(acp.RequestError):
                await self._agent.close_session(self._session)
        await self._begin_session()
        if len(_tool_servers()) > len(old_servers):  # it keeps one for each session, for ever
            process_trees.kill(old_servers)
        self.loop.new_session(self._session)
        self.loop.ready()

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
        # The protocol has no system prompt, and not every agent reads an MCP server's instructions.
        text = self._with_copies(injection)
        text = text if self._briefed else f"{self.loop.brief()}\n\n{text}"
        self._unseen = injection.ids
        self._said = ""
        self._prose_starts = 0
        self._calls = {}
        say(injection.text)
        try:
            done = await self._agent.prompt(self._session, [schema.TextContentBlock(type="text", text=text)])
        except acp.RequestError as error:
            self._fail(_describe(error), _failure_of(error))
            return
        if done.stop_reason == "end_turn":
            self._report_seen()
        tokens = _tokens(done)
        if tokens:
            self.loop.usage(tokens, None)
        say(self._said)
        # Some agents stop so before a call that would not fit. From others it may be an answer that was cut short.
        if done.stop_reason == "max_tokens" and (self._unseen or self._max_tokens_is_overflow):
            self._fail("The context is full (max_tokens).", "overflow")
        elif self._unseen:
            self.loop.run_failed(done.stop_reason, "other")
        else:
            self.loop.run_ended("ok", self._said)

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
            self._briefed = True
            self._unseen = []

    async def session_update(self, session_id: str, update: Any, **_: Any) -> None:
        if isinstance(update, _FROM_MODEL):
            self._report_seen()
        if isinstance(update, schema.ToolCallStart | schema.ToolCallProgress):
            self._note_call(update)
        if isinstance(update, schema.AgentMessageChunk) and isinstance(update.content, schema.TextContentBlock):
            self._said += update.content.text
            self.loop.said(self._said[self._prose_starts :])
        elif isinstance(update, schema.UsageUpdate) and update.cost and update.cost.amount > self._cost:
            self.loop.usage(None, update.cost.amount - self._cost)
            self._cost = update.cost.amount
        self.pump_soon()

    async def request_permission(
        self, session_id: str, tool_call: schema.ToolCallUpdate, options: list[schema.PermissionOption], **_: Any
    ) -> schema.RequestPermissionResponse:
        """Nothing is ever allowed for longer than this one call."""
        call = self._note_call(tool_call)
        is_allowed = self._is_ours(tool_call) or self._grants.cover(call) or await self._ask(call)
        if not is_allowed:  # not every agent says that such a call has failed
            self.loop.tool_ended(tool_call.tool_call_id)
            self.pump_soon()
        wanted = "allow_once" if is_allowed else "reject_once"
        choice = next((option.option_id for option in options if option.kind == wanted), None)
        if choice is None:
            return schema.RequestPermissionResponse(outcome=schema.DeniedOutcome(outcome="cancelled"))
        return schema.RequestPermissionResponse(outcome=schema.AllowedOutcome(outcome="selected", option_id=choice))

    def _note_call(self, update: schema.ToolCallUpdate | schema.ToolCall) -> dict[str, Any]:
        """Some agents ask about a call by its id alone, after updates that have said what it is."""
        if update.tool_call_id not in self._calls:
            self._prose_starts = len(self._said)
        call = self._calls.setdefault(update.tool_call_id, {})
        call |= update.model_dump(exclude_none=True)
        if call.get("status") in ("completed", "failed"):
            self.loop.tool_ended(update.tool_call_id)
        else:
            self.loop.tool_started(update.tool_call_id, as_tool_call(call))
        self.pump_soon()
        return call

    async def _ask(self, call: dict[str, Any]) -> bool:
        asking = asyncio.create_task(self._permissions.ask(*describe_call(call), as_tool_call(call)))
        self._asking.add(asking)
        await asyncio.wait([asking])
        self._asking.remove(asking)
        return not asking.cancelled() and asking.result()

    def _is_ours(self, call: schema.ToolCallUpdate) -> bool:
        """A title alone proves nothing: a shell command's is the command, which the model wrote."""
        names = [tool["name"] for tool in self.loop.tools()]
        titles = [f"{prefix}{name}" for prefix in ("team_", "mcp__team__") for name in names]
        server = (call.field_meta or {}).get("gemini-cli", {}).get("mcp", {}).get("server_name")
        return call.kind in ("other", None) and (server == "team" or call.title in (*titles, *self._readable))


def _tool_servers() -> list[psutil.Process]:
    return [process for process in psutil.Process().children(recursive=True) if _serves_tools(process)]


def _serves_tools(process: psutil.Process) -> bool:
    try:
        return _TOOLS in process.cmdline()
    except psutil.Error:  # it has ended, or is another user's
        return False


def _describe(error: acp.RequestError) -> str:
    return f"{error} (code {error.code})." + (f" {error.data}" if error.data else "")


def _failure_of(error: acp.RequestError) -> Failure:
    """Gemini CLI gives the provider's status as the code. OpenCode gives its own name for the error, and no status."""
    if error.code == _LOGIN_NEEDED:
        return "login"
    name = error.data.get("errorName") if isinstance(error.data, dict) else None
    details = "" if name else error.data or ""
    text = f"{error} {details}".removeprefix("Internal error").lstrip(": ")
    return _FAILURES.get(str(name)) or classify(text, error.code)


def _tokens(done: schema.PromptResponse) -> int:
    """As Gemini CLI reports them."""
    counts = (done.field_meta or {}).get("quota", {}).get("token_count", {})
    return int(counts.get("input_tokens", 0) + counts.get("output_tokens", 0))
