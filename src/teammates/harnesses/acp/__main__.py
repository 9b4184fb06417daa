"""`team run` turns into this process for an agent on ACP. `entry.on_acp` builds its command."""

import signal
import sys

# Loading takes a moment, in which Ctrl-C has nothing to undo. The host handles it once the agent runs.
if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
    signal.signal(signal.SIGINT, signal.SIG_DFL)

from itertools import takewhile

from teammates.harnesses.acp.host import AcpHost
from teammates.host.assignment import Assignment

words = sys.argv[1:]  # read by hand, since argparse would drop a `--` from the agent's own command
flags = list(takewhile(lambda word: word.startswith("--"), words))
assignment, *command = words[len(flags) :]
host = AcpHost(Assignment.parse(assignment), "--max-tokens-is-overflow" in flags, "--needs-trust" in flags, command)
host.main(command)
