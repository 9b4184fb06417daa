"""`team run`, `team up` and `team mcp` prepare a team in the same way, and keep their hints off standard output."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from teammates.commands.context import Context
from teammates.commands.preparing import preparing
from teammates.host.joining import team_of_agent
from teammates.text.escaping import visible


@contextmanager
def prepared_team(ctx: Context, new: bool = False) -> Iterator[None]:
    """Join inside this. It decides which team is meant, and starts it afresh or connects this machine if asked to."""
    ctx.team_name = ctx.team_name or os.environ.get("TEAM_CHANNEL") or team_of_agent(ctx.home, ".")
    with preparing(ctx, new) as hints:
        ctx.close()
        yield
    warn(*hints)


def warn(*hints: str) -> None:
    for hint in hints:
        print(f"team: {visible(hint)}", file=sys.stderr, flush=True)
