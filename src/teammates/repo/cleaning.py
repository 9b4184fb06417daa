"""This deletes our worktrees, and the branches whose work has landed. It never deletes work that has not."""

import os
import shutil
from contextlib import suppress

import psutil

from teammates.api.codebase import Codebase
from teammates.git import names
from teammates.git.branches import Branches
from teammates.git.command import GitFailed
from teammates.git.folder import Folder
from teammates.git.worktree import Worktree
from teammates.protocol.errors import TeamError
from teammates.protocol.messages import path_as_text
from teammates.protocol.names import GUARD
from teammates.protocol.repository import EndedTask


def clear_task_branches(code: Codebase, branches: Branches, really: bool = True) -> list[str]:
    """Delete the branches of ended tasks that hold nothing more than has landed, and return their names."""
    ended = code.ended_tasks()
    if not ended:
        return []
    ours = branches.ours()
    in_use = _in_use(branches)
    free = {names.task_branch(branches.repo, task.task): task for task in ended}
    free = {branch: task for branch, task in free.items() if branch not in in_use}
    spent = [branch for branch, task in free.items() if branch in ours and _is_spent(branches, task, ours[branch])]
    if really:
        for branch in spent:
            _delete(branches, branch, ours[branch])
        code.mark_cleared([task.task for task in free.values()])
    return spent


def _in_use(branches: Branches) -> set[str | None]:
    return {*branches.checked_out(), *(folder.state.branch for folder in Folder.all_of(branches))}


def _is_spent(branches: Branches, task: EndedTask, commit: str) -> bool:
    """Its worker may have gone on editing after it answered."""
    has_landed = task.change.landed or task.change.is_empty
    known = [task.change.base, *([task.proposed] if has_landed and task.proposed else [])]
    return commit in known or branches.tree_of(commit) in [branches.tree_of(it) for it in known if branches.has(it)]


def _delete(branches: Branches, branch: str, commit: str) -> None:
    branches.delete(branch, commit)
    with suppress(GitFailed):  # a branch that is left on the remote does no harm
        pushed = branches.fetch(branch)
        if pushed and branches.is_ancestor(pushed, commit):
            branches.push(branch, "", f"--force-with-lease=refs/heads/{branch}:{pushed}")
    for folder in Folder.all_of(branches):
        aside = Worktree(branches, folder.name).aside(branch)
        if not _holds_repository(aside):
            shutil.rmtree(aside, ignore_errors=True)


def clear_merged_branches(branches: Branches, open_requests: set[str], really: bool = True) -> list[str]:
    """Delete our other branches whose commits are all on the team's branch, or in the user's checkout."""
    repo = branches.repo
    listing = ("for-each-ref", "--format=%(refname:lstrip=2)")
    holders = [f"--merged={it}" for it in (branches.commit_of(repo.branch), _user_head(branches)) if it]
    merged = branches.git.text(*listing, *holders, f"refs/heads/{repo.prefix}").splitlines() if holders else []
    ours = branches.ours()
    in_use = _in_use(branches)
    spent = [
        branch for branch in merged if branch in ours and branch not in in_use and branch[-16:] not in open_requests
    ]
    for branch in spent if really else []:
        branches.delete(branch, ours[branch])
    return spent


def _user_head(branches: Branches) -> str | None:
    """Only if it is on a branch of the user's own, which will go on holding its commits."""
    at_root = [branch for branch, folder in branches.checked_out().items() if folder == branches.repo.root]
    return branches.commit_of(at_root[0]) if at_root and not at_root[0].startswith(branches.repo.prefix) else None


def remove_worktree(branches: Branches, name: str) -> str | None:
    """Save a folder's work to its branch, and delete the folder. Returns why it was left as it is, if it was."""
    worktree = Worktree(branches, name)
    folder = worktree.folder
    if user := _process_in(folder.path):
        return f"process {user} is still running in it"
    try:
        with folder.locked():
            if folder.exists and name != GUARD:
                folder.make(folder.state.saved or branches.tip())
            if folder.exists and name != GUARD and folder.state.saved:
                saved, _ = worktree.save()
                if saved.nested or _holds_repository(worktree.aside()):
                    return "it holds another git repository or a changed submodule, which no branch can keep"
            state = folder.state
            folder.erase()
        if state.branch and state.purpose == "own" and state.saved == state.base:
            branches.delete(state.branch, state.saved)
    except (TeamError, OSError) as error:
        return path_as_text(str(error))
    return None


def _holds_repository(folder: str) -> bool:
    return any(".git" in (*folders, *files) for _, folders, files in os.walk(folder))


def _process_in(folder: str) -> int | None:
    inside = f"{os.path.realpath(folder)}/"
    for process in psutil.process_iter(["cwd"]):
        if f"{process.info['cwd']}/".startswith(inside):
            return process.pid
    return None
