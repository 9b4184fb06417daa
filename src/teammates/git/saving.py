"""This commits a member's folder as it is, to the branch that it belongs to, whatever its worker has done with git."""

import os
from collections.abc import Sequence
from typing import NamedTuple

from teammates.git import aside, differences, left_out, preparing, reading
from teammates.git.branches import Branches
from teammates.git.folder import Folder


class Saved(NamedTuple):
    commit: str
    nested: list[str]  # the other repositories in the folder, which the commit lacks
    left_out: Sequence[str] = ()  # the files that its worker may mean to land, and that the commit lacks


def save(folder: Folder) -> Saved:
    """The caller holds the folder's lock, and has filled the folder before."""
    preparing.note_what_setup_made(folder)
    state = folder.state
    branches = folder.branches
    head, on_branch, saved_tree = _look(folder)
    staged = left_out.staged(folder)
    parent = state.saved
    base = state.base
    if head and head != state.saved and state.branch:
        base, parent = _follow_worker(folder, head)
    tree, nested, once_ignored = reading.read(folder, base)
    staged = left_out.among(folder, staged)
    folder.record(staged=staged)  # before the worker's index is replaced
    if branches.repo.remote and parent != base and _has_taken_secret_out(branches, base, parent, tree):
        parent = base
    is_unchanged = tree == (saved_tree if parent == state.saved else branches.tree_of(parent))
    commit = parent if is_unchanged else branches.commit(tree, [parent], _message(folder), folder.name)
    if state.branch is None:
        _keep_if_new(folder, commit)
    elif commit != state.saved or head != state.saved or on_branch not in (state.saved, None):
        _keep_left_behind(folder, commit, {state.saved, on_branch} - {head})
        branches.move(state.branch, commit)
        folder.show(commit, None if state.purpose == "review" else state.branch)
    folder.record(saved=commit, base=base, nested=nested)
    moved = left_out.moved(folder, base, tree) if commit != base else []
    lacking = sorted({*once_ignored, *staged, *moved})
    if state.purpose in ("task", "own"):
        aside.keep_left_out(folder, state.request or os.path.basename(state.branch or ""), lacking)
    return Saved(commit, nested, lacking)


def _look(folder: Folder) -> tuple[str | None, str | None, str | None]:
    """Where the worker has left HEAD and the folder's branch, and the tree that was last saved."""
    state = folder.state
    asked = f"HEAD^{{commit}}\nrefs/heads/{state.branch or ''}\n{state.saved}^{{tree}}\n"
    lines = folder.own_git().text("cat-file", "--batch-check=%(objectname)", given=asked.encode()).split("\n")
    head, on_branch, tree = (None if line.endswith(" missing") else line for line in lines)
    return head, on_branch, tree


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
    has_ours = any(reading.is_ours(folder, path) for path in added)
    is_clean = not has_ours and reading.not_ignored_at(folder, base, added) == added
    if is_clean and branches.is_ancestor(base, head):
        return base, head
    return base, state.saved if base == state.base else base


def _has_taken_secret_out(branches: Branches, base: str, parent: str, tree: str) -> bool:
    """Whether earlier commits hold a key or a huge file that the work no longer does. A push would carry those too."""

    def holds_one(files: str) -> bool:
        return bool(differences.secret_or_bulk(branches, base, files, differences.between(branches, base, files)))

    return any(map(holds_one, branches.git.text("rev-list", f"{base}..{parent}").split())) and not holds_one(tree)


def _keep_left_behind(folder: Folder, commit: str, earlier: set[str | None]) -> None:
    """The branch is about to move to `commit`. What was on it before is kept, if that commit does not hold it."""
    state = folder.state
    for old in earlier:
        if old and old != state.base and not folder.branches.is_ancestor(old, commit):
            folder.branches.keep(old)


def _keep_if_new(folder: Folder, commit: str) -> None:
    """The files belong to no branch, as after a switch that was cut short. New ones get a branch of their own."""
    state = folder.state
    if commit == state.saved:
        return
    new = differences.between(folder.branches, state.saved, commit)
    if state.target:
        unexpected = {file.path for file in differences.between(folder.branches, state.target, commit)}
        new = [file for file in new if file.path in unexpected and file.status != "D"]
    if new:
        folder.branches.keep(commit)


def _message(folder: Folder) -> str:
    what = f"{folder.state.purpose} {folder.state.request}" if folder.state.request else "no task"
    return f"Save the work of {folder.name} on {what}\n"
