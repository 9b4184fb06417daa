"""This tells the branches whose work has landed from those whose work has not. It asks only git, and no store."""

from teammates.git import merging
from teammates.git.branches import Branches
from teammates.repo import following

_KINDS = ("task-", "review-", "member-", "kept-")  # as in `git/names.py`


def made_by_us(branches: Branches) -> dict[str, str]:
    """The commit of each branch that we have made for work. The user may have put one of their own beside them."""
    beginnings = tuple(branches.repo.prefix + kind for kind in _KINDS)
    return {branch: commit for branch, commit in branches.ours().items() if branch.startswith(beginnings)}


def request_of(branch: str) -> str:
    """The id in the name of a task's or review's branch."""
    return branch.rpartition("-")[2]


def among(branches: Branches, candidates: dict[str, str]) -> list[str]:
    """Those of these branches with work that is neither on the team's branch nor on the user's. In doubt, they have."""
    if not candidates:
        return []
    holders = [commit for commit in (branches.commit_of(branches.repo.branch), users_commit(branches)) if commit]
    return [
        branch
        for branch, commit in candidates.items()
        if not any(_holds(branches, holder, commit, request_of(branch)) for holder in holders)
    ]


def _holds(branches: Branches, holder: str, commit: str, task: str) -> bool:
    """Work lands without its history. So it is held if merging it would change nothing, now or when it landed."""
    fork = branches.fork_point(commit, holder)
    if fork is None:
        return False
    if fork == commit:
        return True
    landings = [landing for landing, landed_task, _ in branches.landed_between(fork, holder) if landed_task == task]
    target = landings[0] if landings else holder
    merged = merging.merge(branches, fork, commit, target)
    return not merged.conflicts and merged.tree == branches.tree_of(target)


def users_commit(branches: Branches) -> str | None:
    """The user's HEAD, only if it is on a branch of their own, which will go on holding its commits."""
    repo = branches.repo
    for branch, folder in branches.checked_out().items():
        if folder == repo.root and branch != repo.branch and not branch.startswith(repo.prefix):
            return branches.commit_of(branch)
    return None


def user_lacks(branches: Branches, tip: str, head: str) -> bool:
    """Whether the team's branch has work that the user has neither merged nor squashed."""
    return head != tip and following.follow(branches, tip, head, may_begin_again=True).how != "begun"
