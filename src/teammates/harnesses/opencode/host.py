"""This is the host of an OpenCode that was started plainly. Its argument is the folder in which that works."""

import sys

from teammates.host.pipe import PipeHost

if __name__ == "__main__":
    PipeHost("opencode", sys.argv[1]).serve()
