"""This is the process that Pi's extension starts, to hold the agent's seat.

It stands at the top, beside `cli.py`, because `/team` also offers commands of layers that a harness may not import.
"""

import os
import signal
import threading

from teammates.bridges import handlers as bridges
from teammates.harnesses.pi.host import PiHost
from teammates.launch import handlers as launch
from teammates.ui import handlers as ui

BINDINGS = (ui.handler_of, bridges.handler_of, launch.handler_of)


def main() -> None:
    terminated = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: terminated.set())  # Pi gets it too, and may have more to report
    host = PiHost(os.getcwd())
    host.loop.bindings = BINDINGS
    os.environ.pop("TEAM_NAME", None)  # outside a team, `/team` speaks as the human, not as the member that started Pi
    host.serve()
    if terminated.is_set():  # a Pi that is told to stop in the middle of a step may end before it has called `quit`
        host.loop.close()


if __name__ == "__main__":
    main()
