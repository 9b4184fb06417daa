"""This process serves the tools alone, for a member whose mail its host delivers."""

import asyncio
from argparse import ArgumentParser

from teammates.harnesses.mcp.server import ToolServer
from teammates.host.assignment import Assignment
from teammates.host.tools import AgentTools

parser = ArgumentParser()
parser.add_argument("assignment", type=Assignment.parse)
parser.add_argument("--brief", action="store_true", help="give the brief as the server's instructions")
given = parser.parse_args()
asyncio.run(ToolServer(AgentTools.beside_host(given.assignment)).serve(given.brief))
