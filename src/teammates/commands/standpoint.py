"""Some commands depend on the repository in which they are given."""

import os

from teammates.commands.context import Context
from teammates.protocol.errors import Refused
from teammates.protocol.messages import path_as_text
from teammates.store import git
from teammates.store import home as homes


def check_same_repository(ctx: Context) -> None:
    """The only team there is may belong to another repository than the one that the user is working in."""
    if ctx.team_name or os.environ.get("TEAM_CHANNEL"):
        return
    tied_to = homes.repository_of(ctx.team.root)
    here = git.checkout_of(os.getcwd())
    if tied_to and here and os.path.realpath(here.common) != tied_to:
        problem = f"{ctx.team.name} works on {path_as_text(tied_to)}, and this is another repository."
        raise Refused("other_repository", f"{problem} Run `team repo` here first, or name that team with --team.")
