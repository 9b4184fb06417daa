"""The host process that Pi's extension starts."""

import os
import signal

from teammates.harnesses.pi.host import PiHost

signal.signal(signal.SIGTERM, signal.SIG_IGN)  # Pi gets it too, and then says whether its stop is a clean one
host = PiHost(os.getcwd())
os.environ.pop("TEAM_NAME", None)  # outside a team, `/team` speaks as the human, never as the member that started Pi
host.serve()
