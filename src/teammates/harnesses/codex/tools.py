"""This process runs our MCP server for Codex, beside the host that holds the seat."""

import asyncio
import contextlib
import os
import sys
import time
from typing import Any

from mcp import types

from teammates.commands.tools import ToolResult
from teammates.harnesses.codex import ending
from teammates.harnesses.mcp.server import ToolServer
from teammates.host.assignment import Assignment
from teammates.host.tools import NOT_ON_TEAM, AgentTools
from teammates.system import disk

_POLL_SECONDS = 0.01


class ToolsWhileSeated(ToolServer):
    """They are for a Codex with a screen, and work only while `seat_file` exists."""

    def __init__(self, assignment: Assignment, seat_file: str) -> None:
        super().__init__(AgentTools.beside_host(assignment, is_headless=False))
        self._seat_file = seat_file

    async def answer(self, name: str, arguments: dict[str, Any]) -> ToolResult:
        if not os.path.exists(self._seat_file):
            return NOT_ON_TEAM
        return await super().answer(name, arguments)


class HeadlessTools(ToolServer):
    """It also answers the hook that `ending.py` describes."""

    def __init__(self, assignment: Assignment) -> None:
        super().__init__(AgentTools.beside_host(assignment, is_headless=True))
        self._hold = ending.hold_file(assignment)

    async def answer(self, name: str, arguments: dict[str, Any]) -> ToolResult:
        result = await super().answer(name, arguments)
        if result.sequel == "ends":
            with contextlib.suppress(OSError):
                disk.write(self._hold, b"", durable=False)
        return result

    async def _call(self, context: object, call: types.CallToolRequestParams) -> types.CallToolResult:
        if call.name != ending.HOOK_TOOL:
            return await super()._call(context, call)
        deadline = time.monotonic() + ending.HOOK_SECONDS
        while self._hold.exists() and time.monotonic() < deadline:
            await asyncio.sleep(_POLL_SECONDS)
        return types.CallToolResult(content=[])


def main(assignment: str, seat_file: str | None = None) -> None:
    member = Assignment.parse(assignment)
    server = ToolsWhileSeated(member, seat_file) if seat_file else HeadlessTools(member)
    try:
        asyncio.run(server.serve(brief=False))
    except* BrokenPipeError:  # Codex has given up on its conversation, and says why
        pass


if __name__ == "__main__":
    main(*sys.argv[1:])
