"""Some commands depend on whose shell they are typed in, and in which repository."""

import os

from teammates.commands import callers
from teammates.commands.context import Context
from teammates.protocol.errors import Refused
from teammates.protocol.messages import path_as_text
from teammates.protocol.names import HUMAN, key_of
from teammates.protocol.views import Profile
from teammates.store import git
from teammates.store import home as homes
from teammates.system import users


def is_a_members_shell() -> bool:
    """`--as human` does not change whose shell this is. A person may have their own name in `TEAM_NAME`."""
    name = os.environ.get("TEAM_NAME") or HUMAN
    return key_of(name) not in (HUMAN, key_of(users.login())) or callers.is_agent(None)


def as_shown(ctx: Context, members: list[Profile]) -> list[Profile]:
    return [member.for_models() for member in members] if ctx.is_read_by_model else members


def check_may_approve(ctx: Context) -> None:
    """A change that waits for the human must not be let through by its own worker."""
    _check_is_own_shell(ctx, "approve this")


def check_is_the_person(ctx: Context, to_do: str) -> None:
    """Refuse all but a person: in their own name, or with `/team` in an agent."""
    if ctx.host and ctx.surface == "slash":
        return
    _check_is_own_shell(ctx, to_do)
    if ctx.name and key_of(ctx.name) != HUMAN and not ctx.team.profile(ctx.name).human:
        raise Refused("needs_human", f"Only the human may {to_do}. Run it with no --as.")


def _check_is_own_shell(ctx: Context, to_do: str) -> None:
    worktrees = os.path.realpath(f"{ctx.team.home}/{homes.WORKTREES}")
    if is_a_members_shell() or os.path.realpath(ctx.member.folder).startswith(f"{worktrees}/"):
        problem = f"Only the human may {to_do}, and this is a member's shell or worktree."
        raise Refused("needs_human", f"{problem} Run it in your own shell, outside the team's worktrees.")


def check_same_repository(ctx: Context) -> None:
    """The only team there is may belong to another repository than the one that the user is working in."""
    if ctx.team_name or os.environ.get("TEAM_CHANNEL"):
        return
    tied_to = homes.repository_of(ctx.team.root)
    here = git.checkout_of(os.getcwd())
    if tied_to and here and os.path.realpath(here.common) != tied_to:
        problem = f"{ctx.team.name} works on {path_as_text(tied_to)}, and this is another repository."
        raise Refused("other_repository", f"{problem} Run `team repo` here first, or name that team with --team.")
