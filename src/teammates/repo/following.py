"""The team's branch follows its user. This works out the commit that takes in what they have committed since."""

import re
from typing import Literal, NamedTuple

from teammates.git import merging
from teammates.git.branches import Branches

_SEARCHED = 50  # of the user's new commits, for one that has squashed the team's work


class Followed(NamedTuple):
    how: Literal["unchanged", "begun", "merged", "conflict", "unrelated"]
    commit: str  # where the team's branch should be
    conflicts: tuple[str, ...] = ()


def follow(branches: Branches, tip: str, head: str, may_begin_again: bool) -> Followed:
    """`may_begin_again` says that the branch may leave commits behind, if the user has all that is in them."""
    has_no_work = may_begin_again and tip == branches.repo.start
    if head == tip or (branches.is_ancestor(head, tip) and not has_no_work):
        return Followed("unchanged", tip)
    fork = branches.fork_point(head, tip)
    if has_no_work or fork == tip:
        return Followed("begun", head)
    if fork is None:
        return Followed("unrelated", tip)
    taken = _last_squashed(branches, fork, tip, head)
    if taken == tip and may_begin_again:
        return Followed("begun", head)
    merged = merging.merge(branches, taken or fork, head, tip)
    if merged.conflicts:
        return Followed("conflict", tip, merged.conflicts)
    return Followed("merged", branches.commit(merged.tree, [tip, head], f"Merge the user's commit {head[:12]}\n"))


def _last_squashed(branches: Branches, fork: str, tip: str, head: str) -> str | None:
    """The newest of the team's commits whose work the user has taken without its history.

    It must be the base of a merge, or that would conflict falsely, and could bring back what the user has reverted.
    """
    theirs = branches.git.text("rev-list", "--first-parent", "--reverse", f"{fork}..{head}").split()
    ours = branches.git.text("rev-list", "--first-parent", f"{fork}..{tip}").split()
    for commit in dict.fromkeys([head, *theirs[:_SEARCHED]]):
        merged = merging.merge(branches, fork, commit, tip)
        if not merged.conflicts and merged.tree == branches.tree_of(commit):
            return tip
    # A squash of only the earlier work is known by the tasks that its message names, or by its tree.
    words = branches.git.text("log", f"--max-count={20 * _SEARCHED}", "--format=%T %B", f"{fork}..{head}")
    named = set(re.findall(r"\b[0-9a-f]{16,64}\b", words))
    tasks = {commit: task for commit, task, _ in branches.landed_between(fork, tip)}
    trees = branches.git.text("log", "--first-parent", "--format=%T", f"{fork}..{tip}").split()
    for commit, tree in zip(ours, trees, strict=True):
        if tree in named or (commit in tasks and _all_named(ours, commit, tasks, named)):
            return commit
    return None


def _all_named(ours: list[str], commit: str, tasks: dict[str, str], named: set[str]) -> bool:
    """Whether this commit's task is named, and so is each earlier one. The user may have picked only some."""
    return all(tasks[earlier] in named for earlier in ours[ours.index(commit) :] if earlier in tasks)
