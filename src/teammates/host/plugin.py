"""The host process that a plugin starts, as Claude Code's and OpenCode's do. Its one argument names the member."""

import signal
import sys
import threading
from contextlib import redirect_stderr

from teammates.host.pipe import PipeHost
from teammates.host.seat import Seat

_SIGNAL_SECONDS = 1


def host_for(seat: Seat) -> PipeHost:
    return PipeHost(seat.harness, seat.folder, seat.env, launched_as=seat.wish)


def main(seat: Seat) -> None:
    terminated = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: terminated.set())
    host = host_for(seat)
    # An error that this process survives goes to the team's log. One that ends it goes to the plugin, which shows it.
    with open(f"{seat.home}/{seat.team}/log", "a", buffering=1) as log, redirect_stderr(log):
        host.serve()
        # When Claude Code exits cleanly, it closes the pipe before its plugin can call `quit`, and then sends SIGTERM.
        # A crash sends no signal.
        if host.loop.agent and terminated.wait(_SIGNAL_SECONDS):
            host.loop.close()


if __name__ == "__main__":
    main(Seat.parse(sys.argv[1]))
