"""This works out the commit that a folder is to hold for a task, a review or its member's own branch."""

import os
from typing import NamedTuple

from teammates.git import merging, names
from teammates.git.branches import Branches
from teammates.git.folder import Folder
from teammates.protocol.errors import Refused, TeamError
from teammates.protocol.repository import Contents


class Work(NamedTuple):
    """A commit, and the base that its own changes are counted from."""

    commit: str
    base: str
    conflicts: tuple[str, ...] = ()


def work_for(folder: Folder, contents: Contents, branch: str, tip: str) -> Work:
    branches = folder.branches
    work = _begun(folder, contents, branch, tip)
    if work is None:
        start = _start_of(branches, contents, tip)
        work = with_parts(branches, Work(start, start), contents)
        return work._replace(base=work.commit) if contents.start and not work.conflicts else work
    if contents.is_returned or contents.purpose == "own":
        merged = _with_team_code(branches, work, tip)
        work = work if merged.conflicts and contents.purpose == "own" else merged
    return with_parts(branches, work, contents)


def _begun(folder: Folder, contents: Contents, branch: str, tip: str) -> Work | None:
    """The work that is on the branch already. A branch with none begins afresh, on the team's newest code."""
    branches = folder.branches
    state = folder.state
    if state.branch == branch:
        is_under_way = contents.base is not None or contents.purpose == "review"
        is_kept = (is_under_way and not contents.is_returned) or branches.has_changes(state.base, state.saved)
        return Work(state.saved, state.base) if is_kept else None
    commit = _newest_of(branches, branch, contents.has_moved)
    recorded = state.own_base if contents.purpose == "own" else contents.base
    if commit is None or commit == recorded:
        return None
    known = [it for it in (recorded, contents.start and contents.start[1]) if it and branches.has(it)]
    base = branches.fork_point(commit, tip, *known) or tip
    return Work(commit, base) if branches.has_changes(base, commit) else None


def _newest_of(branches: Branches, branch: str, may_be_elsewhere: bool) -> str | None:
    here = branches.commit_of(branch)
    if here and (folder := branches.checked_out().get(branch)):
        ours = os.path.realpath(branches.worktrees)
        if os.path.dirname(folder) != ours:
            raise Refused("branch_checked_out", f"the branch {branch} is checked out in {folder}")
    there = branches.fetch(branch) if may_be_elsewhere else None
    if here is None or there is None or branches.is_ancestor(there, here):
        return here or there
    if not branches.is_ancestor(here, there):
        branches.keep(here)
    return there


def _start_of(branches: Branches, contents: Contents, tip: str) -> str:
    """A review may name a commit that this repository has never had. Then it is of the team's code."""
    if contents.start is None:
        return tip
    branch, commit = contents.start
    is_ours = branch.startswith(branches.repo.prefix)
    if _obtain(branches, branch if is_ours else None, commit):
        return commit
    if is_ours:
        raise TeamError("no_commit", f"the commit that {contents.request} begins at has not reached this machine")
    return tip


def _obtain(branches: Branches, branch: str | None, commit: str) -> bool:
    if not branches.has(commit) and branch and branches.git.succeeds("check-ref-format", f"x/{branch}"):
        branches.fetch(branch)
    return branches.has(commit)


def _with_team_code(branches: Branches, work: Work, tip: str) -> Work:
    if work.base == tip:
        return work
    merged = merging.merge(branches, work.base, work.commit, tip)
    message = f"Merge {branches.repo.branch}\n"
    return Work(branches.commit(merged.tree, [work.commit, tip], message), tip, merged.conflicts)


def with_parts(branches: Branches, work: Work, contents: Contents) -> Work:
    for id, commit in contents.merges:
        if not _obtain(branches, names.task_branch(branches.repo, id), commit):
            raise TeamError("no_commit", f"the work of the sub-task {id} has not reached this machine")
        fork = branches.fork_point(commit, work.commit) or work.base
        if fork != commit:
            merged = merging.merge(branches, fork, work.commit, commit, "sub-task")
            both = branches.commit(merged.tree, [work.commit, commit], f"Merge the sub-task {id}\n")
            work = Work(both, work.base, (*work.conflicts, *merged.conflicts))
    return work
