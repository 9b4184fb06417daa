"""This is the host that a plugin starts, as Claude Code's and OpenCode's do. Its first argument is an assignment."""

import signal
import sys
import threading
from contextlib import redirect_stderr

from teammates.host.assignment import Assignment
from teammates.host.pipe import PipeHost

_SIGNAL_SECONDS = 1


def host_for(assignment: Assignment) -> PipeHost:
    return PipeHost(assignment.harness, assignment.folder, assignment.env, launched_as=assignment.join_as)


def main(assignment: Assignment, is_headless: bool) -> None:
    host = host_for(assignment)
    host.is_headless = is_headless
    # An error that this process survives goes to the team's log. One that ends it goes to the plugin, which shows it.
    with open(f"{assignment.home}/{assignment.team}/log", "a", buffering=1) as log, redirect_stderr(log):
        serve(host)


def serve(host: PipeHost) -> None:
    terminated = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: terminated.set())
    host.serve()
    # When Claude Code exits cleanly, it closes the pipe before its plugin can call `quit`, and then sends SIGTERM.
    # A crash sends no signal.
    if host.loop.agent and terminated.wait(_SIGNAL_SECONDS):
        host.loop.close()


if __name__ == "__main__":
    main(Assignment.parse(sys.argv[1]), "--headless" in sys.argv[2:])
