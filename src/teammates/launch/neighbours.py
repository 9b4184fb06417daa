"""This module finds what a new member's human may not know of the agents that are on its team already."""

from collections.abc import Iterator, Mapping

from teammates.api.team import Team
from teammates.store import git


def warnings(team: Team, folders: Mapping[str, str], team_was_named: bool) -> Iterator[str]:
    """`folders` has each member that is about to start in a folder of the user's, by its name."""
    agents = [member for member in team.roster() if member.local and member.harness and not member.worktree]
    running = {agent.name: agent.folder for agent in agents if agent.status != "offline" and agent.folder}
    checkouts = {name: found for name, folder in {**running, **folders}.items() if (found := git.checkout_of(folder))}
    ours = [checkout for name, checkout in checkouts.items() if name in folders]
    for tree in dict.fromkeys(checkout.tree for checkout in ours):
        names = [name for name, checkout in checkouts.items() if checkout.tree == tree]
        if len(names) > 1:
            danger = "where one's `git stash` or `git reset` takes the others' edits, even claimed ones"
            yield f"{', '.join(names)} share {tree}, {danger}. `team up HARNESS:COUNT` gives each a worktree."
    repositories = {checkout.common for checkout in ours}
    strangers = [name for name, checkout in checkouts.items() if checkout.common not in repositories]
    if ours and strangers and not team_was_named:
        problem = f"The team {team.name} also has {strangers[0]}, who works in {checkouts[strangers[0]].tree}"
        yield f"{problem}, so mail and `team down` reach both projects. To keep them apart, give --team NAME."
