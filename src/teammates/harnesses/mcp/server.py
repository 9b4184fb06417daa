"""These are the MCP servers. The client of `team mcp` cannot be woken, so it asks for its mail with `team_wait`."""

import asyncio
import os
from importlib.metadata import version
from typing import Any

from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from mcp.shared.exceptions import MCPError

from teammates.commands import tool_arguments
from teammates.commands.context import Context, Output
from teammates.commands.table import commands
from teammates.commands.tools import ToolResult
from teammates.host.joining import INSIDE, JoinAs, Joining, seat_is_lost
from teammates.host.shell import prepared_team, warn
from teammates.host.tools import SEQUEL, AgentTools
from teammates.protocol.errors import Refused, TeamError
from teammates.text.escaping import visible

WAIT_SECONDS = 50  # under the minute after which many clients give up on a call
_READ_ONLY = ("team_roster", "team_info", "team_search")
_DESTRUCTIVE = ("team_leave", "team_resolve")


def serve(ctx: Context, home: str | None) -> Output:
    """The command `team mcp`."""
    if home:
        os.environ["TEAM_HOME"] = home
    if home and ctx.name:  # as `team run` starts it, inside the agent that the name is for
        os.environ.pop(INSIDE, None)
    with prepared_team(ctx):
        join = Joining(JoinAs(ctx.team_name, ctx.name), os.getcwd(), os.environ)
        server = MailServer(join)
    warn(*join.hints)
    asyncio.run(server.serve(brief=True))
    server.tools.close()
    return Output(None, [])


class ToolServer:
    """It serves the tools on standard input and output."""

    def __init__(self, tools: AgentTools) -> None:
        self.tools = tools

    async def serve(self, brief: bool) -> None:
        instructions = self.tools.brief if brief else None
        server = Server(
            "team",
            version=version("teammates"),
            instructions=instructions,
            on_list_tools=self._list,
            on_call_tool=self._call,
        )
        async with stdio_server() as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())

    async def _list(self, *_: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[as_mcp_tool(tool) for tool in self.tools.definitions()])

    async def _call(self, _: object, call: types.CallToolRequestParams) -> types.CallToolResult:
        if call.name not in commands("tool"):
            raise MCPError(types.INVALID_PARAMS, f"There is no tool {call.name!r}.")
        text, failed, sequel = await self._result_of(call)
        meta = None if sequel == "goes_on" else {SEQUEL: sequel}
        return types.CallToolResult(content=[types.TextContent(type="text", text=text)], is_error=failed, _meta=meta)

    async def _result_of(self, call: types.CallToolRequestParams) -> ToolResult:
        if refusal := self.tools.refusal(dict(call.meta or {})):
            return refusal
        try:
            return await self.answer(call.name, call.arguments or {})
        except TeamError as error:
            return self.tools.failure(error)

    async def answer(self, name: str, arguments: dict[str, Any]) -> ToolResult:
        return self.tools.call(name, arguments)


def as_mcp_tool(tool: dict[str, Any]) -> types.Tool:
    name = tool["name"]
    hints = types.ToolAnnotations(
        read_only_hint=name in _READ_ONLY, destructive_hint=name in _DESTRUCTIVE, open_world_hint=False
    )
    return types.Tool(name=name, description=tool["description"], input_schema=tool["parameters"], annotations=hints)


class MailServer(ToolServer):
    """It holds the seat itself, so it also has `team_wait`, and adds news of mail to the other tools' results.

    It takes a name over only at its first tool call, since a client may start a second server just to check on it.
    """

    def __init__(self, join: Joining) -> None:
        self._takeover: Joining | None = None  # one that is yet to be made
        try:
            agent = join.take_seat("mcp", wakes=False, only_if_free=True)
        except Refused as error:
            if error.code not in ("seat_taken", "name_taken") or not join.takes_over:
                raise
            agent = join.open_without_seat()
            self._takeover = join
        super().__init__(AgentTools(agent, join.persona, wakes=False))
        self._agent = agent
        self._waiting = asyncio.Lock()

    def _take_over(self, join: Joining) -> None:
        self._agent = join.take_seat("mcp", wakes=False)
        self._takeover = None
        self.tools.close()
        self.tools = AgentTools(self._agent, join.persona, wakes=False)

    async def answer(self, name: str, arguments: dict[str, Any]) -> ToolResult:
        if self._takeover:
            self._take_over(self._takeover)
        if name == "team_wait":
            text, failed, sequel = await self._wait(**_read(name, arguments))
        else:
            text, failed, sequel = self.tools.call(name, arguments)
        if sequel == "ends" and _read(name, arguments).get("wait"):  # no reply can wake this client, so the call waits
            text += f"\n\n{await self._wait_after_sending()}"
        if failed or not self.tools.is_open:
            return ToolResult(text, failed)
        riders = self._take_riders()
        if riders:
            text += f"\n\n{riders}"
        me = self._agent.status().me
        if me.worktree and me.status == "blocked":
            text += f"\n\nYou get no task, as {visible(me.why or '')}"
        elif waiting := self._agent.count_due():
            text += f"\n\nMail is waiting ({waiting}). Call team_wait for the next."
        return ToolResult(text, False)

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

    async def _wait_after_sending(self) -> str:
        """The message has been sent whatever becomes of the wait, so this must not read as a refusal."""
        if self._waiting.locked():
            return "Another of your calls is waiting for mail. After that one, call team_wait."
        try:
            return (await self._wait(timeout=None)).text
        except TeamError as error:
            if seat_is_lost(error):
                self.tools.close()
            return f"The wait has failed. {visible(error.message)}"

    async def _wait(self, timeout: float | None) -> ToolResult:
        if timeout is None:
            timeout = WAIT_SECONDS
        if self._waiting.locked():
            return ToolResult("Not done. Another team_wait is under way.", True)
        async with self._waiting:
            self._agent.listening(True)
            try:
                delivery = await self._agent.arecv(timeout)
            finally:
                self._agent.listening(False)
        text = delivery.text if delivery else "Nothing has come yet. Call team_wait to go on waiting."
        return ToolResult(text, False)


def _read(tool: str, arguments: dict[str, Any]) -> dict[str, Any]:
    return tool_arguments.read(commands("tool")[tool], arguments)
