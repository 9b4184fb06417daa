"""This is the process that Pi's extension starts, to hold the agent's seat.

It stands at the top, beside `cli.py`, because `/team` also offers commands of layers that a harness may not import.
"""

import os
import signal

from teammates.bridges import handlers as bridges
from teammates.harnesses.pi.host import PiHost
from teammates.launch import handlers as launch
from teammates.ui import handlers as ui

BINDINGS = (ui.handler_of, bridges.handler_of, launch.handler_of)


def main() -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # Pi gets it too, and then says whether its stop is a clean one
    host = PiHost(os.getcwd())
    host.loop.bindings = BINDINGS
    os.environ.pop("TEAM_NAME", None)  # outside a team, `/team` speaks as the human, not as the member that started Pi
    host.serve()


if __name__ == "__main__":
    main()
