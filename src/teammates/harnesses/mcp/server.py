"""`team mcp`: a stdio server. Its client cannot be woken, so it asks for its mail with `team_wait`."""

import asyncio
import os
from collections.abc import Callable
from typing import Any

from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from teammates.api.agent import Agent
from teammates.commands.context import Context, Output
from teammates.host.loop import INSIDE, HostLoop, Wish
from teammates.host.seat import Onlooker
from teammates.launch.run import prepared, warn
from teammates.protocol.errors import TeamError
from teammates.text.escaping import visible

WAIT_SECONDS = 50  # under the minute after which many clients give up on a call


def serve(ctx: Context, home: str | None) -> Output:
    if home:
        os.environ["TEAM_HOME"] = home
    if home and ctx.name:  # as `team run` starts it, inside the agent that the name is for
        os.environ.pop(INSIDE, None)
    onlooker = Onlooker("mcp", wakes=False)
    loop = HostLoop(onlooker, os.getcwd())
    with prepared(ctx):
        loop.join(Wish(ctx.team_name, ctx.name))
    for remark in onlooker.remarks:
        warn(remark)
    asyncio.run(Mailbox(loop).serve(brief=True))
    loop.close()
    return Output(None, [])


class Tools:
    def __init__(self, loop: HostLoop, seated: Callable[[], bool] = lambda: True) -> None:
        self.loop = loop
        self._seated = seated

    async def serve(self, brief: bool) -> None:
        instructions = self.loop.brief() if brief else None
        server = Server("team", instructions=instructions, on_list_tools=self._list, on_call_tool=self._call)
        async with stdio_server() as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())

    async def _list(self, *_: object) -> types.ListToolsResult:
        tools = self.loop.tools() if self.loop.agent else []
        found = [
            types.Tool(name=it["name"], description=it["description"], input_schema=it["parameters"]) for it in tools
        ]
        return types.ListToolsResult(tools=found)

    async def _call(self, _: object, call: types.CallToolRequestParams) -> types.CallToolResult:
        meta: dict[str, Any] = dict(call.meta or {})
        if meta.get("x-codex-turn-metadata", {}).get("thread_source") == "subagent":
            text, failed = "Only the main agent is on the team. Report to it instead.", True
        elif self.loop.agent is None or not self._seated():
            text, failed = "You are no longer on the team. Tell your user.", True
        else:
            try:
                text, failed = await self.answer(self.loop.agent, call.name, call.arguments or {})
            except TeamError as error:
                text, failed = f"Not done. {visible(error.message)}", True
        return types.CallToolResult(content=[types.TextContent(type="text", text=text)], is_error=failed)

    async def answer(self, agent: Agent, name: str, arguments: dict[str, Any]) -> tuple[str, bool]:
        return self.loop.call_tool(name, arguments)


class Mailbox(Tools):
    """The tools, in the process that holds the seat."""

    def __init__(self, loop: HostLoop) -> None:
        super().__init__(loop)
        self._waiting = asyncio.Lock()

    async def answer(self, agent: Agent, name: str, arguments: dict[str, Any]) -> tuple[str, bool]:
        text, failed = (
            await self._wait(agent, arguments) if name == "team_wait" else self.loop.call_tool(name, arguments)
        )
        if failed or self.loop.agent is None:
            return text, failed
        if riders := self.loop.riders(new_run=True):
            self.loop.seen(riders.ids)
            self.loop.record()
            text += f"\n\n{riders.text}"
        status = agent.status()
        if waiting := status.actionable - len(status.active) + status.unread:
            text += f"\n\nMail is waiting ({waiting}). Call team_wait for the next."
        return text, False

    async def _wait(self, agent: Agent, arguments: dict[str, Any]) -> tuple[str, bool]:
        timeout = WAIT_SECONDS if arguments.get("timeout") is None else arguments["timeout"]
        if not isinstance(timeout, int | float) or not 0 <= timeout < 1e15:
            return "Not done. timeout must be a number of seconds.", True
        if self._waiting.locked():
            return "Not done. Another team_wait is under way.", True
        async with self._waiting:
            agent.listening(True)
            try:
                delivery = await agent.arecv(timeout)
            finally:
                agent.listening(self.loop.adapter.wakes)
        return delivery.text if delivery else "Nothing has come yet.", False
