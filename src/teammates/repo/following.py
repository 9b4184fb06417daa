"""The team's branch follows its user. This works out the commit that takes in what they have committed since."""

import re
from typing import Literal, NamedTuple

from teammates.git import merging
from teammates.git.branches import TASK_TRAILER, Branches

_SEARCHED = 50  # of the user's new commits, for one that has squashed the team's work
_COMPARED = 200  # of the newest commits on each side, for the same patch
_REMEMBERED = 100  # of the tips that the team's branch has left behind


class Followed(NamedTuple):
    how: Literal["unchanged", "begun", "replayed", "merged", "conflict", "unrelated"]
    commit: str  # where the team's branch should be
    conflicts: tuple[str, ...] = ()
    to_keep: tuple[str, ...] = ()  # commits with landed work that may be neither in that commit nor in the user's
    dropped: str | None = None  # in a conflict, the commit that the team's branch holds and the user has dropped
    restored: tuple[str, ...] = ()  # the tasks that the user had taken and has dropped, which have been made again


def follow(branches: Branches, tip: str, head: str, may_begin_again: bool) -> Followed:
    """`may_begin_again` says that the branch may leave commits behind, if the user has all that is in them."""
    dropped = _dropped_commit(branches, head)
    if may_begin_again and dropped and branches.is_ancestor(dropped, tip):
        return _replay(branches, dropped, tip, head)
    has_no_work = may_begin_again and tip == branches.repo.start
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
        return Followed("begun", head, to_keep=() if has_all else (tip,))
    merged = merging.merge(branches, taken or fork, head, tip)
    if merged.conflicts:
        return Followed("conflict", tip, merged.conflicts)
    return Followed("merged", branches.commit(merged.tree, [tip, head], f"Merge the user's commit {head[:12]}\n"))


# What the user has dropped


def _dropped_commit(branches: Branches, head: str) -> str | None:
    """The user's commit that was last taken in, if they have since amended, rebased or reset it away."""
    last = branches.repo.followed
    if not (last and branches.has(last)) or branches.is_ancestor(last, head):
        return None
    return None if users_branches_with(branches, last) else last


def users_branches_with(branches: Branches, commit: str) -> list[str]:
    holders = branches.git.text("for-each-ref", "--format=%(refname:lstrip=2)", f"--contains={commit}", "refs/heads")
    repo = branches.repo
    return [branch for branch in holders.splitlines() if branch != repo.branch and not branch.startswith(repo.prefix)]


def dropped_but_held(branches: Branches, tip: str, head: str) -> list[str]:
    """The commits of the team's branch that do what the user has dropped. Another machine may have made them again."""
    dropped = _dropped_commit(branches, head)
    if dropped is None:
        return []

    def users_patches(since: str, until: str) -> dict[str, str]:
        landed = {commit for commit, _, _ in branches.landed_between(since, until)}
        commits = branches.git.text("rev-list", "--no-merges", f"{since}..{until}").split()
        return _patch_ids(branches, [commit for commit in commits if commit not in landed])

    gone = set(users_patches(head, dropped).values()) - set(users_patches(dropped, head).values())
    return [commit for commit, patch in users_patches(head, tip).items() if patch in gone]


def _replay(branches: Branches, dropped: str, tip: str, head: str) -> Followed:
    """Make the team's commits again on the user's. A merge would bring back what they have dropped."""
    given_back, to_keep = _given_back(branches, dropped, tip, head)
    top = head
    restored = []
    for task, commit in given_back.items():
        new_top, conflicts = _make_again(branches, commit, top)
        if conflicts:  # the user may well have it, in another form
            to_keep.append(commit)
        elif new_top != top:
            restored.append(task)
        top = new_top
    if branches.tree_of(top) == branches.tree_of(head):
        top, restored = head, []
    for commit in branches.git.text("rev-list", "--no-merges", "--reverse", tip, f"^{dropped}", f"^{head}").split():
        top, conflicts = _make_again(branches, commit, top)
        if conflicts:  # the rebase that cures this leaves out all that came before `dropped`
            return Followed("conflict", tip, conflicts, _newest(branches, [*to_keep, *given_back.values()]), dropped)
    how: Literal["begun", "replayed"] = "begun" if top == head else "replayed"
    return Followed(how, top, to_keep=_newest(branches, to_keep), restored=tuple(restored))


def _given_back(branches: Branches, dropped: str, tip: str, head: str) -> tuple[dict[str, str], list[str]]:
    """The landed work that the user had merged or squashed, in the commits that they have dropped.

    Returns the commit of each task that they no longer have, oldest first; and the commits that they may have in part.
    """
    gone = branches.git.text("rev-list", f"{head}..{dropped}").split()
    squashed = [old for old, taker in branches.repo.left_behind.items() if taker in gone and branches.has(old)]
    lacking: dict[str, str] = {}
    in_doubt = []
    for holder in (*squashed, dropped):
        landed = branches.landed_between(head, holder)
        if not landed:
            continue
        newest = landed[0][0]
        fork = branches.fork_point(head, newest)
        if fork and _has_had_all(branches, fork, newest, head):
            continue
        taken = fork and _last_squashed(branches, fork, newest, head)
        named = _named_tasks(branches, f"{newest}..{head}")
        for commit, task, _ in reversed(landed):
            if task in named or (taken and branches.is_ancestor(commit, taken)):
                in_doubt.append(commit)
            else:
                lacking[task] = commit
    on_branch = {task for _, task, _ in branches.landed_between(dropped, tip)}
    return {task: commit for task, commit in lacking.items() if task not in on_branch}, in_doubt


def _make_again(branches: Branches, commit: str, top: str) -> tuple[str, tuple[str, ...]]:
    """Returns the new top, and the conflicts. It is the old top if there are any, or if the commit adds nothing."""
    parent, author, message = branches.git.text("log", "-1", "--format=%P%x00%an%x00%B", commit).split("\0", 2)
    if parent == top:
        return commit, ()
    merged = merging.merge(branches, parent.partition(" ")[0], commit, top)
    if merged.conflicts or merged.tree == branches.tree_of(top):
        return top, merged.conflicts
    return branches.commit(merged.tree, [top], message, author), ()


def _newest(branches: Branches, commits: list[str]) -> tuple[str, ...]:
    return tuple(branches.git.text("merge-base", "--independent", *commits).split()) if commits else ()


def has_landed_work(branches: Branches, tip: str, head: str) -> bool:
    """Whether `tip` holds landed work, merged or squashed, in commits that `head` lacks."""
    gone = branches.git.text("rev-list", f"{head}..{tip}").split()
    return bool(branches.landed_between(head, tip)) or any(it in gone for it in branches.repo.left_behind.values())


def left_behind(branches: Branches, tip: str, head: str) -> dict[str, str]:
    """As in `Repo`, once the team's branch has left `tip` for the user's `head`."""
    if tip == branches.repo.followed and users_branches_with(branches, tip):  # they have only switched branches
        return branches.repo.left_behind
    gone = branches.git.text("rev-list", f"{head}..{tip}").split()
    found = {old: head if taker in gone else taker for old, taker in branches.repo.left_behind.items()}
    if branches.landed_between(head, tip):
        found[tip] = head
    return dict(list(found.items())[-_REMEMBERED:])


# What the user has taken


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
    named = _named_tasks(branches, f"{fork}..{head}")
    tasks = {commit: task for commit, task, _ in branches.landed_between(fork, tip)}
    for commit in ours:
        if our_patches.get(commit) in their_patches or (commit in tasks and _all_named(ours, commit, tasks, named)):
            return commit
    return None


def _named_tasks(branches: Branches, commits: str) -> set[str]:
    return set(re.findall(rf"{TASK_TRAILER}: (\w+)", branches.git.text("log", "--format=%B", commits)))


def _patch_ids(branches: Branches, commits: list[str]) -> dict[str, str]:
    """What each commit changes, as a digest. A commit may be followed by the one to compare it with."""
    asked = "".join(f"{commit}\n" for commit in commits).encode()
    patches = branches.git.run("diff-tree", "--stdin", "--patch", "--unified=0", "--full-index", given=asked).output
    lines = branches.git.text("patch-id", "--stable", given=patches).splitlines()
    return {commit: digest for digest, commit in map(str.split, lines)}


def _all_named(ours: list[str], commit: str, tasks: dict[str, str], named: set[str]) -> bool:
    """Whether this commit's task is named, and so is each earlier one. The user may have picked only some."""
    return all(tasks[earlier] in named for earlier in ours[ours.index(commit) :] if earlier in tasks)
