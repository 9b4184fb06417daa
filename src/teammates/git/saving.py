"""This commits a member's folder as it is, to the branch that it belongs to, whatever its worker has done with git."""

import os
from typing import NamedTuple

from teammates.git import preparing
from teammates.git.folder import Folder


class Saved(NamedTuple):
    commit: str
    nested: list[str]  # the other repositories in the folder, which the commit lacks


def save(folder: Folder) -> Saved:
    """The caller holds the folder's lock, and has filled the folder before."""
    preparing.note_what_setup_made(folder)
    state = folder.state
    branches = folder.branches
    head, saved_tree = _head_and_tree(folder)
    parent = state.saved
    base = state.base
    if head and head != state.saved and state.branch:
        base, parent = _follow_worker(folder, head)
    reading = folder.read(base)
    is_unchanged = reading.tree == (saved_tree if parent == state.saved else branches.tree_of(parent))
    commit = parent if is_unchanged else branches.commit(reading.tree, [parent], _message(folder), folder.name)
    if state.branch is None:
        _keep_stray(folder, commit, reading.tree)
    elif commit != state.saved or head != state.saved:
        _move_branch(folder, state.branch, commit)
    folder.record(saved=commit, base=base)
    return Saved(commit, reading.nested)


def _head_and_tree(folder: Folder) -> tuple[str | None, str]:
    """Where the worker has left HEAD, if on a commit, and the tree that was last saved."""
    asked = f"HEAD^{{commit}}\n{folder.state.saved}^{{tree}}\n".encode()
    head, tree = folder.own_git().text("cat-file", "--batch-check=%(objectname)", given=asked).split("\n")
    return None if head.endswith(" missing") else head, tree


def _follow_worker(folder: Folder, head: str) -> tuple[str, str]:
    """The worker has committed, merged or switched by itself. Return the base and the parent for what is there now.

    Its commits stay in the branch's history, unless they hold a file that must never be committed.
    """
    branches = folder.branches
    state = folder.state
    team_tip = branches.commit_of(branches.repo.branch) or state.base
    base = branches.fork_point(head, state.base, team_tip) or state.base
    if base != state.base:
        folder.git.run("read-tree", "--reset", base)
    listing = ("log", "-z", "--format=", "--name-only", "--no-renames", "--diff-filter=A", f"{base}..{head}")
    added = [path for path in branches.git.fields(*listing) if path]
    is_clean = not any(map(folder.is_ours, added)) and folder.not_ignored_at(base, added) == added
    if is_clean and branches.is_ancestor(base, head):
        return base, head
    return base, state.saved if base == state.base else base


def _move_branch(folder: Folder, branch: str, commit: str) -> None:
    """What we have saved before is kept, if the worker has taken the branch away from it."""
    branches = folder.branches
    state = folder.state
    is_behind = commit != state.saved and state.saved != state.base and not branches.is_ancestor(state.saved, commit)
    if is_behind:
        branches.keep(state.saved)
    branches.move(branch, commit)
    folder.show(commit, None if state.purpose == "review" else branch)


def _keep_stray(folder: Folder, commit: str, tree: str) -> None:
    """The files belong to no branch, as after a switch that was cut short. New ones get a branch of their own."""
    state = folder.state
    if commit != state.saved and not (state.target and tree == folder.branches.tree_of(state.target)):
        folder.branches.keep(commit)


def _message(folder: Folder) -> str:
    what = f"{folder.state.purpose} {folder.state.request}" if folder.state.request else "no task"
    return f"Save the work of {folder.name} on {what}\n"


def abandoned_commits(folder: Folder) -> list[str]:
    """The commits that the worker has made since the last switch, and then switched away from."""
    if not os.path.exists(f"{folder.state.admin}/logs/HEAD"):
        return []
    made = folder.own_git().text("log", "--walk-reflogs", "--format=%H", "--grep-reflog=^commit", "HEAD").split()
    left = [commit for commit in made if not folder.branches.is_ancestor(commit, folder.state.saved)]
    return folder.branches.git.text("merge-base", "--independent", *left).split() if left else []
