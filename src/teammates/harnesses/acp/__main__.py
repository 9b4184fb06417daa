"""`team run` turns into this process for an agent on ACP. `entry.on_acp` builds its command."""

import signal
import sys

# Loading takes a moment, in which Ctrl-C has nothing to undo. The host handles it once the agent runs.
if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
    signal.signal(signal.SIGINT, signal.SIG_DFL)

from teammates.harnesses.acp.host import AcpHost
from teammates.harnesses.acp_options import Options
from teammates.host.assignment import Assignment

options, assignment, *command = sys.argv[1:]  # not by argparse, which would drop a `--` from the agent's own command
host = AcpHost(Assignment.parse(assignment), Options.parse(options), command)
host.main(host.supply.command)
