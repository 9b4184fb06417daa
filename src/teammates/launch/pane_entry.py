"""A pane runs this file, which turns into the command that `team up` writes to a named pipe, with its variables.

A running tmux server would give the pane the variables that it began with, and all users can read a command line.
Those old variables may not even lead to this package, so this imports none of it.
"""

import json
import os
import signal
import sys

_OF_THE_TERMINAL = ("TERM", "TERM_PROGRAM", "TERM_PROGRAM_VERSION", "TMUX", "TMUX_PANE", "COLUMNS", "LINES")
WAIT_SECONDS = 30


def main(pipe: str) -> None:
    signal.alarm(WAIT_SECONDS)  # `team up` may have been interrupted
    with open(pipe, "rb") as file:
        argv, given = json.load(file)
    signal.alarm(0)
    env = {name: value for name, value in given.items() if name not in _OF_THE_TERMINAL}
    env |= {name: value for name, value in os.environ.items() if name in _OF_THE_TERMINAL}
    os.execve(argv[0], argv, env)


if __name__ == "__main__":
    main(sys.argv[1])
