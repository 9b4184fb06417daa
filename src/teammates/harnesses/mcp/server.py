"""These are the MCP servers. The client of `team mcp` cannot be woken, so it asks for its mail with `team_wait`."""

import asyncio
import os
from typing import Any

from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from teammates.commands.context import Context, Output
from teammates.host.joining import INSIDE, JoinAs, Joining, seat_is_lost
from teammates.host.shell import prepared_team, warn
from teammates.host.tools import AgentTools, ToolResult
from teammates.protocol.errors import TeamError
from teammates.text.escaping import visible

WAIT_SECONDS = 50  # under the minute after which many clients give up on a call


def serve(ctx: Context, home: str | None) -> Output:
    """The command `team mcp`."""
    if home:
        os.environ["TEAM_HOME"] = home
    if home and ctx.name:  # as `team run` starts it, inside the agent that the name is for
        os.environ.pop(INSIDE, None)
    with prepared_team(ctx):
        join = Joining(JoinAs(ctx.team_name, ctx.name), os.getcwd(), os.environ)
        agent = join.take_seat("mcp", wakes=False)
    warn(*join.hints)
    tools = AgentTools(agent, join.persona, wakes=False)
    asyncio.run(MailServer(tools).serve(brief=True))
    tools.close()
    return Output(None, [])


class ToolServer:
    """It serves the tools on standard input and output."""

    def __init__(self, tools: AgentTools) -> None:
        self.tools = tools

    async def serve(self, brief: bool) -> None:
        instructions = self.tools.brief if brief else None
        server = Server("team", instructions=instructions, on_list_tools=self._list, on_call_tool=self._call)
        async with stdio_server() as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())

    async def _list(self, *_: object) -> types.ListToolsResult:
        tools = [
            types.Tool(name=tool["name"], description=tool["description"], input_schema=tool["parameters"])
            for tool in self.tools.definitions()
        ]
        return types.ListToolsResult(tools=tools)

    async def _call(self, _: object, call: types.CallToolRequestParams) -> types.CallToolResult:
        text, failed = await self._result_of(call)
        return types.CallToolResult(content=[types.TextContent(type="text", text=text)], is_error=failed)

    async def _result_of(self, call: types.CallToolRequestParams) -> ToolResult:
        if refusal := self.tools.refusal(dict(call.meta or {})):
            return refusal
        try:
            return await self.answer(call.name, call.arguments or {})
        except TeamError as error:
            return self.tools.failure(error)

    async def answer(self, name: str, arguments: dict[str, Any]) -> ToolResult:
        return self.tools.call(name, arguments)


class MailServer(ToolServer):
    """It holds the seat itself, so it also has `team_wait`, and adds news of mail to the other tools' results."""

    def __init__(self, tools: AgentTools) -> None:
        super().__init__(tools)
        self._agent = tools.agent
        self._waiting = asyncio.Lock()

    async def answer(self, name: str, arguments: dict[str, Any]) -> ToolResult:
        if name == "team_wait":
            text, failed = await self._wait(arguments.get("timeout"))
        else:
            text, failed = self.tools.call(name, arguments)
        if failed or not self.tools.is_open:
            return text, failed
        riders = self._take_riders()
        if riders:
            text += f"\n\n{riders}"
        status = self._agent.status()
        waiting = status.actionable - len(status.active) + status.unread
        if status.me.worktree and status.me.status == "blocked":
            text += f"\n\nYou get no task, as {visible(status.me.why or '')}"
        elif waiting:
            text += f"\n\nMail is waiting ({waiting}). Call team_wait for the next."
        return text, False

    def _take_riders(self) -> str:
        """What rides along with a result. If the store has a fault, it stays for a later one."""
        try:
            with self._agent.team.transaction():
                ids, text = self._agent.riders(new_run=True)
                if text:
                    self._agent.mark_seen(ids)
        except TeamError as error:
            if seat_is_lost(error):
                raise
            return ""
        return text

    async def _wait(self, timeout: object) -> ToolResult:
        if timeout is None:
            timeout = WAIT_SECONDS
        if not isinstance(timeout, int | float) or not 0 <= timeout < 1e15:
            return "Not done. timeout must be a number of seconds.", True
        if self._waiting.locked():
            return "Not done. Another team_wait is under way.", True
        async with self._waiting:
            self._agent.listening(True)
            try:
                delivery = await self._agent.arecv(timeout)
            finally:
                self._agent.listening(False)
        text = delivery.text if delivery else "Nothing has come yet."
        return text, False
