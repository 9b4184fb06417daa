"""A worker who uses git may leave work outside its folder: in the stash, or in commits that it has switched away from.

Git's logs are read as files, so that a worker who has done neither costs no run of git.
"""

import os
from typing import NamedTuple

from teammates.git import files
from teammates.git.folder import Folder


class _Entry(NamedTuple):
    """One line of a reflog."""

    old: str
    new: str
    what: str


def keep(folder: Folder, with_undone: bool = False) -> list[str]:
    """Give a branch to any such work, and return those branches."""
    return [folder.branches.keep(commit) for commit in commits(folder, with_undone)]


def commits(folder: Folder, with_undone: bool = False) -> list[str]:
    """The caller has just saved. `with_undone` also counts the commits that the worker has reset or rewritten."""
    branches = folder.branches
    log = _reflog(f"{folder.state.admin}/logs/HEAD")
    made = {entry.new for entry in log if entry.what.startswith("commit")}
    if not with_undone:
        made &= {entry.old for entry in log if entry.what.startswith("checkout")}
    left = [commit for commit in made if not branches.is_ancestor(commit, folder.state.saved)]
    newest = branches.git.text("merge-base", "--independent", *left).split() if left else []
    return [*newest, *_stashed(folder)]


def _stashed(folder: Folder) -> list[str]:
    """All worktrees share one stash, and each entry names the branch that it was made on."""
    branch = folder.state.branch
    log = _reflog(f"{folder.branches.repo.git}/logs/refs/stash") if folder.state.request else []
    return [entry.new for entry in log if entry.what.startswith((f"WIP on {branch}:", f"On {branch}:"))]


def _reflog(path: str) -> list[_Entry]:
    lines = [line.split("\t", 1) for line in os.fsdecode(files.contents(path)).split("\n") if "\t" in line]
    return [_Entry(facts.split()[0], facts.split()[1], what) for facts, what in lines]
