"""The team's branch follows its user. This works out the commit that takes in what they have committed since."""

import re
from typing import Literal, NamedTuple

from teammates.git import merging
from teammates.git.branches import TASK_TRAILER, Branches

_SEARCHED = 50  # of the user's new commits, for one that has squashed the team's work
_COMPARED = 200  # of the newest commits on each side, for the same patch


class Followed(NamedTuple):
    how: Literal["unchanged", "begun", "replayed", "merged", "conflict", "unrelated"]
    commit: str  # where the team's branch should be
    conflicts: tuple[str, ...] = ()
    is_unproven: bool = False  # the user's squash names all the team's work, but may have left some out
    dropped: str | None = None  # in a conflict, the commit that the team's branch holds and the user has dropped


def follow(branches: Branches, tip: str, head: str, may_begin_again: bool) -> Followed:
    """`may_begin_again` says that the branch may leave commits behind, if the user has all that is in them."""
    has_no_work = may_begin_again and tip == branches.repo.start
    if may_begin_again and not has_no_work and (dropped := _dropped_commit(branches, tip, head)):
        return _replay(branches, dropped, tip, head)
    if head == tip or (branches.is_ancestor(head, tip) and not has_no_work):
        return Followed("unchanged", tip)
    fork = branches.fork_point(head, tip)
    if has_no_work or fork == tip:
        return Followed("begun", head)
    if fork is None:
        return Followed("unrelated", tip)
    has_all = _has_had_all(branches, fork, tip, head)
    taken = tip if has_all else _last_squashed(branches, fork, tip, head)
    if taken == tip and may_begin_again:
        return Followed("begun", head, is_unproven=not has_all)
    merged = merging.merge(branches, taken or fork, head, tip)
    if merged.conflicts:
        return Followed("conflict", tip, merged.conflicts)
    return Followed("merged", branches.commit(merged.tree, [tip, head], f"Merge the user's commit {head[:12]}\n"))


def _dropped_commit(branches: Branches, tip: str, head: str) -> str | None:
    """The user's commit that the team's branch has taken in, if they have since amended, rebased or reset it away."""
    last = branches.repo.followed
    if not (last and branches.has(last)) or branches.is_ancestor(last, head) or not branches.is_ancestor(last, tip):
        return None
    holders = branches.git.text("for-each-ref", "--format=%(refname:lstrip=2)", f"--contains={last}", "refs/heads")
    ours = (branches.repo.prefix, branches.repo.branch)
    is_on_their_branch = any(not branch.startswith(ours) for branch in holders.splitlines())
    return None if is_on_their_branch else last


def _replay(branches: Branches, dropped: str, tip: str, head: str) -> Followed:
    """Make the team's commits again on the user's. A merge would bring back what they have dropped."""
    top = head
    for commit in branches.git.text("rev-list", "--no-merges", "--reverse", tip, f"^{dropped}", f"^{head}").split():
        parent, author, message = branches.git.text("log", "-1", "--format=%P%x00%an%x00%B", commit).split("\0", 2)
        merged = merging.merge(branches, parent, commit, top)
        if merged.conflicts:
            return Followed("conflict", tip, merged.conflicts, dropped=dropped)
        if merged.tree != branches.tree_of(top):
            top = branches.commit(merged.tree, [top], message, author)
    return Followed("begun" if top == head else "replayed", top)


def _has_had_all(branches: Branches, fork: str, tip: str, head: str) -> bool:
    """Whether one of the user's commits holds all the team's work, whatever they have done to it since."""
    theirs = branches.git.text("rev-list", "--first-parent", "--reverse", f"{fork}..{head}").split()
    for commit in dict.fromkeys([head, *theirs[:_SEARCHED]]):
        merged = merging.merge(branches, fork, commit, tip)
        if not merged.conflicts and merged.tree == branches.tree_of(commit):
            return True
    return False


def _last_squashed(branches: Branches, fork: str, tip: str, head: str) -> str | None:
    """The newest of the team's commits whose work the user has taken without its history.

    It must be the base of a merge, or that would conflict falsely, and could bring back what the user has reverted.
    A squash is known by its patch, or by the tasks that its message names.
    """
    ours = branches.git.text("rev-list", "--first-parent", f"{fork}..{tip}").split()
    theirs = branches.git.text("rev-list", f"--max-count={_COMPARED}", f"{fork}..{head}").split()
    their_patches = set(_patch_ids(branches, theirs).values())
    our_patches = _patch_ids(branches, [f"{commit} {fork}" for commit in ours[:_COMPARED]])
    messages = branches.git.text("log", "--format=%B", f"{fork}..{head}")
    named = set(re.findall(rf"{TASK_TRAILER}: (\w+)", messages))
    tasks = {commit: task for commit, task, _ in branches.landed_between(fork, tip)}
    for commit in ours:
        if our_patches.get(commit) in their_patches or (commit in tasks and _all_named(ours, commit, tasks, named)):
            return commit
    return None


def _patch_ids(branches: Branches, commits: list[str]) -> dict[str, str]:
    """What each commit changes, as a digest. A commit may be followed by the one to compare it with."""
    asked = "".join(f"{commit}\n" for commit in commits).encode()
    patches = branches.git.run("diff-tree", "--stdin", "--patch", "--unified=0", "--full-index", given=asked).output
    lines = branches.git.text("patch-id", "--stable", given=patches).splitlines()
    return {commit: digest for digest, commit in map(str.split, lines)}


def _all_named(ours: list[str], commit: str, tasks: dict[str, str], named: set[str]) -> bool:
    """Whether this commit's task is named, and so is each earlier one. The user may have picked only some."""
    return all(tasks[earlier] in named for earlier in ours[ours.index(commit) :] if earlier in tasks)
