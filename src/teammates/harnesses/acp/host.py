"""This host drives an agent as its only ACP client.

Mail waits for the end of a run, since a second prompt may cancel the first.
"""

import asyncio
import contextlib
import os
import shutil
import subprocess
from collections.abc import Iterator
from typing import Any, cast

import acp
import psutil
from acp import schema

from teammates.host.adapter import Injection
from teammates.host.assignment import Assignment
from teammates.host.async_host import AsyncHost
from teammates.host.failures import classify
from teammates.host.tools import report_refusal
from teammates.protocol import limits
from teammates.protocol.errors import TeamError
from teammates.protocol.states import Failure
from teammates.system import process_trees
from teammates.system.processes import python
from teammates.system.tether import Tether
from teammates.text.escaping import visible

_FROM_MODEL = (schema.AgentMessageChunk, schema.AgentThoughtChunk, schema.ToolCallStart)
_TOOLS = "teammates.harnesses.mcp"
_STATUS_SECONDS = 2  # to learn the exit status of an agent that has been stopped
_LOGIN_NEEDED = -32000  # the protocol's own code
_FAILURES: dict[str, Failure] = {"ContextOverflowError": "overflow", "ProviderAuthError": "login"}  # OpenCode's names


class AcpHost(AsyncHost):
    def __init__(self, assignment: Assignment, max_tokens_is_overflow: bool, needs_trust: bool) -> None:
        super().__init__(assignment)
        self._max_tokens_is_overflow = max_tokens_is_overflow
        self._needs_trust = needs_trust
        self._has_joined = False
        self._briefed = False
        self._unseen: list[str] = []  # the ids in the prompt, until the model shows that it has read them
        self._readable: set[str] = set()  # OpenCode asks for a folder, with its path as the title
        self._said = ""
        self._cost = 0.0
        self._descendants: list[psutil.Process] = []  # noted early, since the agent's crash would orphan them

    async def run(self, argv: list[str]) -> None:
        """Run until we are stopped or lose the seat. If the agent dies, so do we, and the team sees a crash."""
        try:
            await self._run_agent(argv)
        except (TeamError, OSError):
            if not self._has_joined:
                self.assignment.withdraw()
            raise

    async def _run_agent(self, argv: list[str]) -> None:
        if not shutil.which(argv[0]):
            raise TeamError("missing_harness", f"{argv[0]} is not installed, or not on the PATH.")
        shutil.rmtree(self.assignment.attachments_folder, ignore_errors=True)
        os.makedirs(self.assignment.attachments_folder)
        with contextlib.closing(Tether()) as tether:  # some agents outlive the end of their input
            child = await asyncio.create_subprocess_exec(
                *tether.command(argv, with_descendants=True),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                limit=limits.ATTACHMENT_BYTES,
                **tether.options(),
            )
            self._agent = acp.connect_to_agent(cast(acp.Client, self), child.stdin, child.stdout)
            try:
                stopped = await self.until_first(self._join_and_serve(), process_trees.end_of(child.pid))
            except ConnectionError:  # the end of its output may be noticed before the end of its process
                stopped = False
            finally:
                self.abandon_seat()
                process_trees.stop(self._descendants + psutil.Process().children())
                await self._agent.close()
                with contextlib.suppress(TimeoutError):  # an orphan may be keeping the agent's output open
                    await asyncio.wait_for(child.wait(), _STATUS_SECONDS)
        if stopped:
            return
        if not self._has_joined:
            raise TeamError("no_session", f"{argv[0]} ended before it had answered, with status {child.returncode}.")
        if self.loop.agent:
            raise TeamError("crashed", f"{argv[0]} has ended, with status {child.returncode}.")

    async def _join_and_serve(self) -> None:
        with self._starting():
            greeting = await self._agent.initialize(protocol_version=acp.PROTOCOL_VERSION)
        offers = greeting.agent_capabilities and greeting.agent_capabilities.session_capabilities
        self._may_close = offers is not None and offers.close is not None
        await self._begin_session()
        self._descendants = psutil.Process().children(recursive=True)
        if self._needs_trust and not any(map(_serves_tools, self._descendants)):
            raise TeamError("untrusted", self._advice_on_trust())
        self.loop.session = self._session
        self.loop.join(self.assignment.join_as)
        self._has_joined = True
        self.loop.ready()
        self.tell_human(visible(f"{self.assignment.name} is on the team {self.assignment.team}."))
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

    async def _fail(self, error: str, failure: Failure) -> None:
        """Nobody is here to make room in a full context, so a new conversation takes its place."""
        self.tell_human(visible(error))
        self.loop.run_failed(error, failure, starts_over=failure == "overflow")
        if failure != "overflow":
            return
        self.loop.ready(False)
        self.pump_soon()
        if self._may_close:
            with contextlib.suppress(acp.RequestError):
                await self._agent.close_session(self._session)
        await self._begin_session()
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

    async def _prompt(self, injection: Injection) -> None:
        # The protocol has no system prompt, and not every agent reads an MCP server's instructions.
        text = self._with_copies(injection)
        text = text if self._briefed else f"{self.loop.brief()}\n\n{text}"
        self._unseen = injection.ids
        self._said = ""
        print(visible(injection.text), flush=True)
        try:
            done = await self._agent.prompt(self._session, [schema.TextContentBlock(type="text", text=text)])
        except acp.RequestError as error:
            await self._fail(_describe(error), _failure_of(error))
            return
        if done.stop_reason == "end_turn":
            self._report_seen()
        tokens = _tokens(done)
        if tokens:
            self.loop.usage(tokens, None)
        print(visible(self._said), flush=True)
        # Some agents stop so before a call that would not fit. From others it may be an answer that was cut short.
        if done.stop_reason == "max_tokens" and (self._unseen or self._max_tokens_is_overflow):
            await self._fail("The context is full (max_tokens).", "overflow")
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
        if isinstance(update, schema.AgentMessageChunk) and isinstance(update.content, schema.TextContentBlock):
            self._said += update.content.text
        elif isinstance(update, schema.UsageUpdate) and update.cost and update.cost.amount > self._cost:
            self.loop.usage(None, update.cost.amount - self._cost)
            self._cost = update.cost.amount
        self.pump_soon()

    async def request_permission(
        self, session_id: str, tool_call: schema.ToolCallUpdate, options: list[schema.PermissionOption], **_: Any
    ) -> schema.RequestPermissionResponse:
        """Grants come only from the harness's own flags and settings, so that no agent can approve itself."""
        wanted = "allow_once" if self._is_ours(tool_call) else "reject_once"
        if wanted == "reject_once":
            report_refusal(self.loop.call_tool, tool_call.title or tool_call.tool_call_id)
        choice = next((option.option_id for option in options if option.kind == wanted), None)
        if choice is None:
            return schema.RequestPermissionResponse(outcome=schema.DeniedOutcome(outcome="cancelled"))
        return schema.RequestPermissionResponse(outcome=schema.AllowedOutcome(outcome="selected", option_id=choice))

    def _is_ours(self, call: schema.ToolCallUpdate) -> bool:
        """A title alone proves nothing: a shell command's is the command, which the model wrote."""
        names = [tool["name"] for tool in self.loop.tools()]
        titles = [f"{prefix}{name}" for prefix in ("team_", "mcp__team__") for name in names]
        server = (call.field_meta or {}).get("gemini-cli", {}).get("mcp", {}).get("server_name")
        return call.kind in ("other", None) and (server == "team" or call.title in (*titles, *self._readable))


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
