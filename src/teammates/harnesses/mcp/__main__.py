"""The tools alone, for a member whose mail another process delivers."""

import asyncio
import os
from argparse import ArgumentParser

from teammates.harnesses.mcp.server import Tools
from teammates.host.seat import Seat

parser = ArgumentParser()
parser.add_argument("seat", type=Seat.parse)
parser.add_argument("--brief", action="store_true", help="give the brief as the server's instructions")
parser.add_argument("--while", dest="flag", default="/", help="a path that is removed when the seat is lost")
given = parser.parse_args()
asyncio.run(Tools(given.seat.visit(), lambda: os.path.exists(given.flag)).serve(given.brief))
