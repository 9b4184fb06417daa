"""This process runs our MCP server for Codex, beside the host that holds the seat."""

import asyncio
import os
import sys
from typing import Any

from teammates.commands.tools import ToolResult
from teammates.harnesses.mcp.server import ToolServer
from teammates.host.assignment import Assignment
from teammates.host.tools import NOT_ON_TEAM, AgentTools


class ToolsWhileSeated(ToolServer):
    """They work only while `seat_file` exists. A headless Codex has none, since it ends with its seat."""

    def __init__(self, assignment: Assignment, seat_file: str | None = None) -> None:
        super().__init__(AgentTools.beside_host(assignment, is_headless=seat_file is None))
        self._seat_file = seat_file

    async def answer(self, name: str, arguments: dict[str, Any]) -> ToolResult:
        if self._seat_file and not os.path.exists(self._seat_file):
            return NOT_ON_TEAM
        return await super().answer(name, arguments)


def main(assignment: str, seat_file: str | None = None) -> None:
    try:
        asyncio.run(ToolsWhileSeated(Assignment.parse(assignment), seat_file).serve(brief=False))
    except* BrokenPipeError:  # Codex has given up on its conversation, and says why
        pass


if __name__ == "__main__":
    main(*sys.argv[1:])
