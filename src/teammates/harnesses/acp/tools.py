"""This process serves the team's tools to an agent on ACP, beside the host that holds the seat.

It rings the host's bell when it is asked what tools there are. Nothing in ACP says whether an agent has got them.
"""

import asyncio
import sys

from mcp import types

from teammates.harnesses.mcp.server import ToolServer
from teammates.host.assignment import Assignment
from teammates.host.tools import AgentTools
from teammates.system import bells


class AnnouncingServer(ToolServer):
    def __init__(self, tools: AgentTools, bell_folder: str, bell: str) -> None:
        super().__init__(tools)
        self._bell_folder = bell_folder
        self._bell = bell

    async def _list(self, *_: object) -> types.ListToolsResult:
        listed = await super()._list()
        bells.ring(self._bell_folder, self._bell)
        return listed


if __name__ == "__main__":
    assignment, bell_folder, bell = sys.argv[1:4]
    tools = AgentTools.beside_host(Assignment.parse(assignment), is_headless=True)
    asyncio.run(AnnouncingServer(tools, bell_folder, bell).serve(brief=True))
