"""This process holds the seat of a Claude Code that can load no mod, so that the team sees why it gets no mail.

Its arguments are the assignment, the id of Claude Code's process, and the reason. It ends when Claude Code does.
"""

import asyncio
import sys

from teammates.host import joining
from teammates.host.assignment import Assignment
from teammates.system import process_trees


def main(assignment: Assignment, harness_pid: int, why: str) -> None:
    join = joining.Joining(assignment.join_as, assignment.folder, assignment.env)
    agent = join.take_seat(assignment.harness, wakes=True)  # or `team up` would not wait to hear of the block
    try:
        agent.blocked(why)
        asyncio.run(process_trees.end_of(harness_pid))
    finally:
        joining.close(agent)


if __name__ == "__main__":
    main(Assignment.parse(sys.argv[1]), int(sys.argv[2]), sys.argv[3])
