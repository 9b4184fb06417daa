import asyncio
import sys

from teammates.harnesses.acp.worker import Worker
from teammates.host.seat import Seat
from teammates.protocol.errors import TeamError
from teammates.text.escaping import visible

try:
    asyncio.run(Worker(Seat.parse(sys.argv[1])).work(sys.argv[2:]))
except (TeamError, OSError) as error:
    sys.exit(f"team: {visible(str(error))}")
