"""This module is the host's side of a Codex app-server, with a screen or without one.

Codex calls a session a thread, and a run a turn.
"""

import asyncio
import contextlib
import itertools
from functools import partial

from teammates.harnesses.codex.calls import call_of
from teammates.harnesses.codex.errors import failure_of
from teammates.host.adapter import Injection
from teammates.host.assignment import Assignment
from teammates.host.async_host import AsyncHost
from teammates.host.failures import classify
from teammates.host.headless import Json
from teammates.text.escaping import quoted
from teammates.text.glimpses import ToolCall

_MAIL = "team_mail"
_PIECE_BYTES = 8_000  # Codex cuts the middle out of a tool's output that is much longer
_TOOLS = ("commandExecution", "fileChange", "mcpToolCall")
_OBSERVED = ("thread/tokenUsage/updated", "turn/started", "turn/completed", "item/started", "item/completed")


class Declined(Exception):
    """The server answered a call with an error."""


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
        self._unseen: dict[str, list[str]] = {}  # ids, by the output that ends their text
        self._stored: list[str] = []  # ids that wait in the conversation for its first turn
        self._last_injection_of: dict[str, int] = {}  # its number, for each turn that has taken one
        self._received = 0
        self._said = ""
        self._tokens: dict[str, int] = {}  # the total of each thread
        self._subagents: dict[str, str] = {}  # the turn under way in each one's thread
        self._first_step = False

    async def read(self) -> Json:
        raise NotImplementedError

    async def write(self, message: Json) -> None:
        raise NotImplementedError

    async def listen(self) -> None:
        while True:
            message = await self.read()
            if "method" in message:
                self.on_message(message["method"], message)
            else:
                self._calls.pop(message["id"]).set_result(message)

    def on_message(self, method: str, message: Json) -> None:
        """The server has said something that answers no call."""
        if method in _OBSERVED:
            self.add_job(partial(self._observe, method, message["params"]))

    async def call(self, method: str, **params: object) -> Json:
        number = next(self._numbers)
        answered = self._calls[number] = asyncio.get_running_loop().create_future()
        await self.write({"id": number, "method": method, "params": params})
        answer = await answered
        if "error" in answer:
            raise Declined(answer["error"]["message"])
        return dict(answer["result"])

    async def initialize(self) -> None:
        about = {"name": "teammates", "version": "1"}
        await self.call("initialize", clientInfo=about, capabilities={"experimentalApi": True})
        await self.write({"method": "initialized"})

    async def move_to(self, id: str) -> None:
        """Give the seat to this thread. No mail comes until the loop is told that it is `ready`."""
        self.loop.ready(False)
        old = self.thread
        self.thread = id
        self.turn = None
        self._stored = []
        self._last_injection_of = {}
        self._unseen = {}
        self._tokens = {thread: total for thread, total in self._tokens.items() if thread in self._subagents}
        if old:
            self.loop.new_session(id)
            self.loop.blocked(None)
            await self.call("thread/unsubscribe", threadId=old)
        else:
            self.loop.session = id
            self.loop.join(self.assignment.join_as)

    async def wait_for_tools(self) -> None:
        """Codex starts a turn without the tools of a server that is still starting, but a call of one waits for it."""
        await self.call("mcpServer/tool/call", threadId=self.thread, server="team", tool="team_roster", arguments={})

    async def brief(self) -> None:
        """With news of the team, since the next run may be one that its human starts."""
        content = [{"type": "input_text", "text": self.loop.brief()}]
        items = [{"type": "message", "role": "developer", "content": content}]
        riders = self.loop.riders(new_run=True)
        if riders:
            items += map(_output, pieces(riders.text))
            self._stored += riders.ids
        await self.call("thread/inject_items", threadId=self.thread, items=items)

    async def deliver(self, injection: Injection) -> None:
        """As a tool's output, and not as the user's words. It joins the turn under way, or starts one."""
        *first, last = pieces(injection.text)
        try:
            if first:
                await self.call("thread/inject_items", threadId=self.thread, items=[*map(_output, first)])
            output = {"name": _MAIL, "output": last}
            turn = (await self.call("turn/start", threadId=self.thread, input=[], toolOutput=output))["turn"]["id"]
        except Declined as error:
            self._received = max(self._received, injection.number)
            if self.turn is None:
                self.loop.run_failed(str(error), classify(str(error)))
        else:
            self._unseen.setdefault(last, []).extend(injection.ids)
            self._last_injection_of[turn] = max(self._last_injection_of.get(turn, 0), injection.number)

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
            self._ended(event["turn"])
        elif method == "thread/tokenUsage/updated":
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
        elif method == "thread/tokenUsage/updated":
            self._count(event, is_in_turn=thread in self._subagents)
        turn = self._subagents.get(thread)
        if turn and not self.loop.subagent_may_go_on(turn):
            await self._interrupt(thread, turn)

    async def _is_subagent(self, thread: str) -> bool:
        try:
            return bool((await self.call("thread/read", threadId=thread))["thread"]["parentThreadId"])
        except Declined:
            return False

    def _count(self, event: Json, is_in_turn: bool) -> None:
        """Codex also reports its last call's usage when there has been no new one."""
        usage = event["tokenUsage"]
        if is_in_turn and usage["total"]["totalTokens"] != self._tokens.get(event["threadId"], 0):
            self.loop.usage(usage["last"]["totalTokens"], None)
        self._tokens[event["threadId"]] = usage["total"]["totalTokens"]

    async def _item_started(self, item: Json) -> None:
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
                await self.deliver(riders)

    async def _item_completed(self, item: Json) -> None:
        if self.tool_calls.pop(item["id"], None):
            self.loop.tool_ended(item["id"])
        if self._stored:
            self.loop.seen(self._stored)
            self._stored = []
        if item["type"] == "functionCallOutput" and item["name"] == _MAIL:
            self.loop.seen(self._unseen.pop(str(item["output"]), []))
        elif item["type"] == "agentMessage":
            self._said = item["text"]
            self.loop.said(self._said)
        elif item["type"] == "contextCompaction":
            self.loop.compacted()
            await self.brief()

    def _ended(self, turn: Json) -> None:
        self.turn = None
        self.tool_calls.clear()
        self._received = max(self._received, self._last_injection_of.pop(turn["id"], 0))
        if not self._last_injection_of:
            self._unseen.clear()
        if turn["status"] == "failed":
            self.loop.run_failed(turn["error"]["message"], failure_of(turn["error"]), self._received)
        else:
            self.loop.run_ended("aborted" if turn["status"] == "interrupted" else "ok", self._said, self._received)


def _output(text: str) -> Json:
    return {"type": "function_call_output", "name": _MAIL, "output": text}


def pieces(text: str) -> list[str]:
    """Parts that Codex keeps whole. Only a quoted line can be long enough to be cut, and its rest has the same mark."""
    found = [""]
    for line in text.splitlines(keepends=True):
        for start in range(0, len(line), _PIECE_BYTES // 4):
            part = line[start : start + _PIECE_BYTES // 4]
            if len((found[-1] + part).encode()) > _PIECE_BYTES:
                found.append(quoted("", typed=line.startswith(">")) if start else "")
            found[-1] += part
    return found
