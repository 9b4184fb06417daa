"""This is the host of a plainly started Claude Code, which the mod starts at the first `/team-join`.

Its argument is the value that TEAM_INSIDE had then. The mod sets that variable for the agent's shell, and a host that
is started again would otherwise take this agent for one that a member has started.
"""

import os
import sys

from teammates.harnesses.claude import setup
from teammates.host import plugin
from teammates.host.joining import INSIDE
from teammates.host.pipe import PipeHost


def main(started_by: str) -> None:
    os.environ.pop(INSIDE, None)
    if started_by:
        os.environ[INSIDE] = started_by
    host = PipeHost("claude", os.getcwd())
    is_current, text = setup.status()
    if is_current is False:
        host.tell_human(text)
    plugin.serve(host)


if __name__ == "__main__":
    main(sys.argv[1])
