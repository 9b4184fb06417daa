"""`team run` turns into this process for an agent on ACP. `entry.on_acp` builds its command."""

import asyncio
import sys

from teammates.harnesses.acp.host import AcpHost
from teammates.host.assignment import Assignment
from teammates.protocol.errors import TeamError
from teammates.text.escaping import visible

words = sys.argv[1:]  # read by hand, since argparse would drop a `--` from the agent's own command
max_tokens_is_overflow = words[0] == "--max-tokens-is-overflow"
assignment, *command = words[1:] if max_tokens_is_overflow else words
try:
    asyncio.run(AcpHost(Assignment.parse(assignment), max_tokens_is_overflow).run(command))
except (TeamError, OSError) as error:
    sys.exit(f"team: {visible(str(error))}")
