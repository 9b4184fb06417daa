"""This module is the host's side of a Codex app-server, with a screen or without one.

Codex calls a session a thread, and a run a turn.
"""

import asyncio
import contextlib
import itertools
import traceback
from collections.abc import Iterator
from functools import partial

from teammates.harnesses.codex import api, mail
from teammates.harnesses.codex.api import Changed, Declined
from teammates.harnesses.codex.calls import call_of
from teammates.harnesses.codex.errors import failure_of
from teammates.host.adapter import Injection
from teammates.host.assignment import Assignment
from teammates.host.async_host import AsyncHost, Job
from teammates.host.failures import classify
from teammates.host.headless import Json
from teammates.text.escaping import line
from teammates.text.glimpses import ToolCall

_TOOLS = ("commandExecution", "fileChange", "mcpToolCall")
_MODEL_S_OUTPUT = (*_TOOLS, "agentMessage", "reasoning")
_STEP_ENDED = "thread/tokenUsage/updated"  # it comes once the step's tools have returned
_OBSERVED = (_STEP_ENDED, "turn/started", "turn/completed", "item/started", "item/completed")


class Bridge(AsyncHost):
    """A subclass implements `read` and `write`, and says which thread is the member's."""

    injects_while_running = True

    def __init__(self, assignment: Assignment) -> None:
        super().__init__(assignment)
        self.thread: str | None = None
        self.turn: str | None = None
        self.tool_calls: dict[str, ToolCall] = {}  # those under way, by their item's id
        self._numbers = itertools.count()
        self._calls: dict[int, asyncio.Future[Json]] = {}
        self.unfit: str | None = None  # why the member can take no mail
        self._unread = mail.Unread()
        self._last_injection_of: dict[str, int] = {}  # its number, for each turn that has taken one
        self._received = 0
        self._said = ""
        self._tokens: dict[str, int] = {}  # the total of each thread
        self._subagents: dict[str, str] = {}  # the turn under way in each one's thread
        self._first_step = False
        self._may_only_compact = True  # as the turn of a `/compact` does; false once the turn is known to do more
        self._summarised: list[Injection] | None = None  # unread mail that a compaction took, while the brief is owed

    async def read(self) -> Json:
        raise NotImplementedError

    async def write(self, message: Json) -> None:
        raise NotImplementedError

    async def listen(self) -> None:
        while True:
            message = await self.read()
            if "method" in message:
                with self._blocking_at_faults():
                    self.on_message(message["method"], message)
            else:
                self._unread.answer_heard()
                self._calls.pop(message["id"]).set_result(message)

    def on_message(self, method: str, message: Json) -> None:
        """The server has said something that answers no call."""
        if method == _STEP_ENDED and message["params"].get("threadId") == self.thread:
            self._unread.step_end_heard()
        if method in _OBSERVED:
            self.add_job(partial(self._observe, method, message["params"]))

    async def call(self, method: str, **params: object) -> Json:
        number = next(self._numbers)
        answered = self._calls[number] = asyncio.get_running_loop().create_future()
        await self.write({"id": number, "method": method, "params": params})
        answer = await answered
        if api.is_unknown(method, answer):
            raise Changed(method)
        if "error" in answer:
            raise Declined(answer["error"]["message"])
        return dict(answer["result"])

    async def initialize(self) -> None:
        await self.call("initialize", **api.CLIENT)
        await self.write({"method": "initialized"})
        for method in api.METHODS:
            with contextlib.suppress(Declined):
                await self.call(method)

    # Whether it can take mail

    def add_job(self, job: Job) -> None:
        super().add_job(partial(self._run_job, job))

    async def _run_job(self, job: Job) -> None:
        with self._blocking_at_faults():
            await job()

    @contextlib.contextmanager
    def _blocking_at_faults(self) -> Iterator[None]:
        """A host that was started again would meet the same fault, so it stays, and says what is wrong."""
        try:
            yield
        except Changed as error:
            self.block(api.why_unfit(str(error)))
        except KeyError as error:  # a field of one of Codex's messages
            if not self.unfit:
                traceback.print_exc()
            self.block(api.why_unfit(error.args[0]))
        except Declined as error:
            self.on_declined(error)

    def on_declined(self, error: Declined) -> None:
        self.block(f"Codex has refused its host: {api.refusal(error)} Mend that, and start it again.")

    def block(self, why: str) -> None:
        if self.thread is None and self.loop.agent is None:
            self.loop.join(self.assignment.join_as)
        if why != self.unfit:
            self.tell_human(f"{self.assignment.name} is blocked: {why}")
        self.unfit = why
        self.loop.ready(False)
        self.loop.blocked(why)
        self.pump_soon()

    async def lack_of_tools(self, thread: str) -> str | None:
        """Codex starts a turn without the tools of a server that is still starting, but a call of one waits for it.

        Settings can take single tools away, so we try the one that every member needs. With no id it does nothing.
        """
        try:
            await self.call("mcpServer/tool/call", threadId=thread, server="team", tool="team_reply", arguments={})
        except Declined as error:
            cure = "Allow the MCP server `team` and its tools in Codex's settings, or have your administrator do so."
            return f"Codex lacks its team tools ({line(str(error), 120)}). {cure}"
        return None

    async def mend_tools(self) -> str | None:
        """Codex does not notice that a server has died, nor start it again unasked. Returns what is still wrong."""
        assert self.thread
        if await self.lack_of_tools(self.thread) is None:
            return None
        with contextlib.suppress(Declined, Changed):
            await self.call("config/mcpServer/reload")
        return await self.lack_of_tools(self.thread)

    # The conversation

    async def settings_of_new_thread(self, config: Json) -> Json:
        """A thread keeps the model and the permissions that it last had. Only a new one shows the server's own."""
        new = await self.call("thread/start", ephemeral=True, config=config | {"mcp_servers.team.enabled": False})
        await self.call("thread/unsubscribe", threadId=new["thread"]["id"])
        return new

    async def move_to(self, id: str) -> None:
        """Give the seat to this thread. No mail comes until the loop is told that it is `ready`."""
        self.loop.ready(False)
        old = self.thread
        self.thread = id
        self.turn = None
        self.unfit = None
        self._last_injection_of = {}
        self._unread = mail.Unread()
        self._may_only_compact = True
        self._summarised = None
        self._tokens = {thread: total for thread, total in self._tokens.items() if thread in self._subagents}
        if old:
            self.loop.new_session(id)
            self.loop.blocked(None)
            await self.call("thread/unsubscribe", threadId=old)
        else:
            self.loop.session = id
            self.loop.join(self.assignment.join_as)

    async def brief(self) -> None:
        """With news of the team, since the next run may be one that its human starts."""
        riders = self.loop.riders(new_run=True)
        items = [mail.message("developer", self.loop.brief())]
        if riders:
            items.append(mail.as_item(riders.text))
        await self.call("thread/inject_items", threadId=self.thread, items=items)
        if riders:
            self._unread.add(riders, in_turn=self.turn is not None)

    async def deliver(self, injection: Injection) -> None:
        """It joins the turn under way, or starts one. During a turn we ask for none, as Esc may just have ended it."""
        if self.turn is None and not self._last_injection_of and (why := await self.mend_tools()):
            self._received = injection.number
            self.loop.run_failed(why, "outage")
            self.block(why)
            return
        turn = next(reversed(self._last_injection_of), self.turn)
        with self._failing_if_declined(injection):
            await self._put(injection)
            if turn:
                self._last_injection_of[turn] = injection.number
                self._unread.add(injection, in_turn=True)
            else:
                await self._wake_for([injection])

    async def _wake_for(self, injections: list[Injection]) -> None:
        """They are in the conversation already."""
        turn = await self._start_turn()
        for injection in injections:
            self._unread.add(injection, in_turn=turn is None)
        if turn:
            self._may_only_compact = False
            self._last_injection_of[turn] = injections[-1].number
            self._mark_seen(injections)
        else:  # its human's turn, whose start is yet to be observed
            self._received = injections[-1].number

    @contextlib.contextmanager
    def _failing_if_declined(self, injection: Injection) -> Iterator[None]:
        try:
            yield
        except Declined as error:
            self._received = max(self._received, injection.number)
            if self.turn is None:
                self.loop.run_failed(str(error), classify(str(error)))

    async def _put(self, injection: Injection) -> None:
        await self.call("thread/inject_items", threadId=self.thread, items=[mail.as_item(injection.text)])

    async def _start_turn(self) -> str | None:
        """None if one is under way. With any input of its own, this would cut that one's model call short."""
        try:
            return str((await self.call("turn/start", threadId=self.thread, input=[]))["turn"]["id"])
        except Declined as error:
            if "EmptyInput" in str(error):
                return None
            raise

    async def _join_turn(self, injection: Injection) -> None:
        """For what needs no turn of its own."""
        with contextlib.suppress(Declined):  # it is not marked as seen, and so comes again
            await self._put(injection)
            self._unread.add(injection, in_turn=self.turn is not None)

    async def interrupt(self) -> None:
        turn = self.turn or next(iter(self._last_injection_of), "")  # its start may not have been reported yet
        await self._interrupt(self.thread, turn)

    async def _interrupt(self, thread: str | None, turn: str) -> None:
        with contextlib.suppress(Declined):  # the turn has just ended
            await self.call("turn/interrupt", threadId=thread, turnId=turn)

    async def _observe(self, method: str, event: Json) -> None:
        if event["threadId"] != self.thread:
            await self._observe_other(method, event)
        elif method == "turn/started":
            self.turn = event["turn"]["id"]
            self._said = ""
            self._first_step = False
            self.loop.run_started(by_human=False)
        elif method == "turn/completed":
            await self._ended(event["turn"])
        elif method == _STEP_ENDED:
            self._unread.step_ended()
            self._count(event, is_in_turn=self.turn is not None)
        elif method == "item/started":
            await self._item_started(event["item"])
        elif method == "item/completed":
            await self._item_completed(event["item"])

    async def _observe_other(self, method: str, event: Json) -> None:
        """A subagent has a thread of its own, which goes on when the member's turn has ended or been interrupted."""
        thread = event["threadId"]
        if method == "turn/started" and await self._is_subagent(thread):
            self._subagents[thread] = event["turn"]["id"]
        elif method == "turn/completed":
            self._subagents.pop(thread, None)
        elif method == _STEP_ENDED:
            self._count(event, is_in_turn=thread in self._subagents)
        turn = self._subagents.get(thread)
        if turn and not self.loop.subagent_may_go_on(turn):
            await self._interrupt(thread, turn)

    async def _is_subagent(self, thread: str) -> bool:
        return await self.parent_of(thread) is not None

    async def parent_of(self, thread: str) -> str | None:
        try:
            parent = (await self.call("thread/read", threadId=thread))["thread"]["parentThreadId"]
        except Declined:
            return None
        return str(parent) if parent else None

    def _count(self, event: Json, is_in_turn: bool) -> None:
        """Codex also reports its last call's usage when there has been no new one."""
        usage = event["tokenUsage"]
        if is_in_turn and usage["total"]["totalTokens"] != self._tokens.get(event["threadId"], 0):
            self.loop.usage(usage["last"]["totalTokens"], None)
        self._tokens[event["threadId"]] = usage["total"]["totalTokens"]

    async def _item_started(self, item: Json) -> None:
        if item["type"] != "contextCompaction":
            self._may_only_compact = False
            await self._brief_after_compaction()
        if item["type"] in _MODEL_S_OUTPUT:
            self._mark_seen(self._unread.model_acted())
        if call := call_of(item):
            self.tool_calls[item["id"]] = call
            self.loop.tool_started(item["id"], call)
        if item["type"] == "userMessage":
            self._first_step = True
            self.loop.run_started(by_human=True)
        elif item["type"] in _TOOLS and self.turn:  # a model call will follow it, so notes can ride along
            riders = self.loop.riders(new_run=self._first_step)
            self._first_step = False
            if riders:
                await self._join_turn(riders)
        if item["type"] == "fileChange":
            await self._warn_of_clashes([change["path"] for change in item["changes"]])

    async def _warn_of_clashes(self, paths: list[str]) -> None:
        """With claims in other worktrees, or with any claim if Codex does not run our hook."""
        warnings = [text for verdict, text in map(self.loop.check_edit, paths) if verdict != "free"]
        if warnings:
            await self._join_turn(Injection(0, [], "\n".join(warnings)))

    async def _item_completed(self, item: Json) -> None:
        if self.tool_calls.pop(item["id"], None):
            self.loop.tool_ended(item["id"])
        if item["type"] == "agentMessage":
            self._said = item["text"]
            self.loop.said(self._said)
        elif item["type"] == "contextCompaction":
            self.loop.compacted()
            self.loop.ready(False)
            self._summarised = self._unread.compacted()
            if not self._may_only_compact:  # or the turn is just ending, when Codex 0.160.0 may drop what it is given
                await self._brief_after_compaction()

    async def _brief_after_compaction(self) -> None:
        lost = self._summarised
        if lost is None:
            return
        self._summarised = None
        await self.brief()
        for injection in lost:
            await self._join_turn(injection)
        self.loop.ready(not self.unfit)

    def _mark_seen(self, injections: list[Injection]) -> None:
        if ids := [id for injection in injections for id in injection.ids]:
            self.loop.seen(ids)

    async def _ended(self, turn: Json) -> None:
        self.turn = None
        self.tool_calls.clear()
        self._received = max(self._received, self._last_injection_of.pop(turn["id"], 0))
        late: list[Injection] = []
        if not self._last_injection_of:
            read, late = self._unread.turn_ended(is_complete=turn["status"] == "completed")
            self._mark_seen(read)
        if late:
            self._received = late[0].number - 1
        if turn["status"] == "failed":
            self.loop.run_failed(turn["error"]["message"], failure_of(turn["error"]), self._received)
        else:
            self.loop.run_ended("aborted" if turn["status"] == "interrupted" else "ok", self._said, self._received)
        self._may_only_compact = not self._last_injection_of
        await self._brief_after_compaction()
        if late:
            with self._failing_if_declined(late[-1]):
                await self._wake_for(late)
