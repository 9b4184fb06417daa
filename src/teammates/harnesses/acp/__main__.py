"""`team run` turns into this process for an agent on ACP. `entry.on_acp` builds its command."""

import signal
import sys

# Loading takes a moment, in which Ctrl-C has nothing to undo. The host handles it once the agent runs.
if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
    signal.signal(signal.SIGINT, signal.SIG_DFL)

import asyncio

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
