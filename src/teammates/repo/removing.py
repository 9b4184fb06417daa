"""A worktree is removed only once all its work is on a branch. If that cannot be done, it stays as it is."""

import os

import psutil

from teammates.git import reading, strays
from teammates.git.folder import Folder
from teammates.git.worktree import Worktree
from teammates.protocol.errors import Refused
from teammates.protocol.names import GUARD

_OTHER_REPOSITORY = "it holds another git repository or a changed submodule, which no branch can keep"


def remove(worktree: Worktree) -> None:
    """Save a folder's work, and delete the folder. It raises if the folder must stay."""
    folder = worktree.folder
    _check_unused(folder)  # before waiting for the lock, which a setup holds for as long as it runs
    with folder.locked():
        _check_can_be_saved(worktree)
        if _may_hold_work(folder):
            _save(worktree)
        folder.erase()


def rehearse(worktree: Worktree) -> bool:
    """Raise what `remove` can be seen to raise, and change nothing. Returns whether there is work to save."""
    folder = worktree.folder
    _check_unused(folder)
    with folder.locked():
        _check_can_be_saved(worktree)
        if not (_may_hold_work(folder) and folder.state.saved):
            return False
        return reading.peek(folder) != folder.branches.tree_of(folder.state.saved)


def _may_hold_work(folder: Folder) -> bool:
    """The landing queue's folder holds only what it was given to check."""
    return folder.exists and folder.name != GUARD


def _check_unused(folder: Folder) -> None:
    inside = f"{os.path.realpath(folder.path)}/"
    for process in psutil.process_iter(["cwd"]):
        if f"{process.info['cwd']}/".startswith(inside):
            raise Refused("in_use", f"process {process.pid} is still running in it")


def _check_can_be_saved(worktree: Worktree) -> None:
    folder = worktree.folder
    if os.path.islink(folder.path):
        raise Refused("linked", f"it is a link to {os.path.realpath(folder.path)}")
    if holds_repository(worktree.aside()):
        raise Refused("nested", f"{worktree.aside()} holds another git repository, which no branch can keep")
    if not _may_hold_work(folder):
        return
    if not os.path.isdir(folder.branches.repo.git):
        raise Refused("no_repository", "its repository is gone, so its work cannot be saved")
    if os.path.isdir(f"{folder.path}/.git") or any(path.endswith("/") for path in reading.untracked(folder)):
        raise Refused("nested", _OTHER_REPOSITORY)


def _save(worktree: Worktree) -> None:
    folder = worktree.folder
    branches = worktree.branches
    folder.make(folder.state.saved or branches.tip())
    if not folder.state.saved:  # it was never filled, or an earlier removal had saved it and was cut short
        return
    head = folder.own_git().text("rev-parse", "--quiet", "--verify", "HEAD", fine=(0, 1))
    saved, _ = worktree.save()
    if saved.nested:
        raise Refused("nested", _OTHER_REPOSITORY)
    # Only the worktree's own log leads to the commits that its worker has switched away from.
    abandoned = [it for it in strays.commits(folder, with_undone=True) if not (head and branches.is_ancestor(it, head))]
    for commit in (saved.commit, *abandoned):
        if not branches.git.text("for-each-ref", "--count=1", f"--contains={commit}", "refs/heads"):
            branches.keep(commit)


def holds_repository(folder: str) -> bool:
    return any(".git" in (*folders, *files) for _, folders, files in os.walk(folder))
