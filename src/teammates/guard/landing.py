"""These rules say who may land, and who must approve a change first."""

from typing import Literal

from teammates.protocol.names import HERE, HUMAN
from teammates.protocol.repository import Repo
from teammates.protocol.team_records import Tied


def objection(repo: Repo, tied: Tied | None) -> str | None:
    """Why this machine may not land with these settings, if another has tied the team."""
    if tied is None or tied.machine == HERE:
        return None
    if not (tied.has_remote and repo.remote):
        return "Another machine has tied this team to its repository. To share the work, give --remote there and here."
    if repo.check != tied.check:
        theirs = repr(tied.check) if tied.check else "none"
        return f"The check here differs from the team's, which is {theirs}. Read it, and give the same --check here."
    if (repo.branch, repo.review) != (tied.branch, tied.review):
        return (
            "The machine that tied the team has chosen its branch and its reviewer. Run `team repo` here without those."
        )
    return None


def reviewer(review: str | None, concern: str | None, approved_by: Literal["nobody", "member", "human"]) -> str | None:
    """Who must approve a change that has passed, or None if it may land. `concern` is what only a human may allow."""
    if concern:
        return None if approved_by == "human" else HUMAN
    return review if approved_by == "nobody" else None
