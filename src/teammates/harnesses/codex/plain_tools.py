"""This is the MCP server that `team setup codex` names. One process may serve several conversations.

Codex asks for the tools only once, so all of them are listed. Until `team_join` is called, there is no host, and
nothing of any team is opened.
"""

import asyncio
import os
import signal

from mcp import types

from teammates.commands import tools
from teammates.commands.tools import ToolResult
from teammates.harnesses.codex.plain import NOT_JOINED, PlainHost
from teammates.harnesses.mcp.server import ToolServer, as_mcp_tool


class PlainServer(ToolServer):
    def __init__(self) -> None:
        self._hosts: dict[str, PlainHost] = {}  # by thread

    async def _list(self, *_: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[as_mcp_tool(tool) for tool in tools.every_definition()])

    async def _result_of(self, call: types.CallToolRequestParams) -> ToolResult:
        thread = dict(call.meta or {}).get("threadId")
        if not isinstance(thread, str):
            return ToolResult(
                "Not done. This Codex does not say which conversation calls. Your user can run: team run codex", True
            )
        host = self._hosts.get(thread)
        if host is None or host.is_over:
            if call.name != "team_join":
                return host.with_notices(NOT_JOINED) if host else NOT_JOINED
            host = self._hosts[thread] = PlainHost(thread)
        return await host.call_tool(call.name, call.arguments or {})

    async def run(self) -> None:
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, self._end)
        await self.serve(brief=False)
        self._end()

    def _end(self) -> None:
        """At once, since the library's reading of standard input cannot be canceled."""
        try:
            for host in self._hosts.values():
                if not host.running.done():
                    host.close()
        finally:
            os._exit(0)


if __name__ == "__main__":
    asyncio.run(PlainServer().run())
