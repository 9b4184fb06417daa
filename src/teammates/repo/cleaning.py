"""This deletes our worktrees, and the branches whose work has landed. It never deletes work that has not."""

import glob
import os
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from teammates.api.codebase import Codebase
from teammates.git import aside, names
from teammates.git.branches import Branches
from teammates.git.command import GitFailed
from teammates.git.folder import Folder
from teammates.git.worktree import Worktree
from teammates.protocol.errors import TeamError
from teammates.protocol.messages import path_as_text
from teammates.protocol.names import GUARD, key_of
from teammates.protocol.repository import EndedTask, Repo
from teammates.repo import removing, unlanded
from teammates.store import git as checkouts
from teammates.store import home as homes


@dataclass
class Cleared:
    """What was cleared and what was kept; or in a dry run, what would be."""

    worktrees: list[str] = field(default_factory=list)
    branches: list[str] = field(default_factory=list)
    kept_worktrees: dict[str, str] = field(default_factory=dict)  # each with the reason
    kept_branches: dict[str, str] = field(default_factory=dict)  # likewise
    problem: str | None = None  # why it could not go on


_NOT_LANDED = "its work has not landed"


# What each command clears


def for_pruning(code: Codebase, really: bool) -> Cleared:
    """Clear the folders of the members who have left, and the landed branches."""
    return _of_living_team(code, really, only=None)


def for_removal(code: Codebase, member: str) -> Cleared:
    """Clear the folder of a member who has just been removed, and the landed branches."""
    return _of_living_team(code, really=True, only=key_of(member))


def for_deletion(root: str, repo: Repo | None, really: bool) -> Cleared:
    """Clear all that a team has made. It needs no store, and `repo` is None if that could not be read."""
    cleared = Cleared()
    with _noting_problem(cleared):
        branches = Branches(repo or repo_without_store(root), homes.worktrees_of(root))
        clearing = _Clearing(branches, cleared, really)
        clearing.remove_folders(Folder.all_of(branches))
        clearing.note_strays()
        try:
            if branches.repo.git:
                _check_repository(branches.repo)
                clearing.delete_landed(unlanded.made_by_us(branches))
                clearing.delete_teams_branch()
        finally:
            if really and not cleared.kept_worktrees:
                shutil.rmtree(branches.worktrees)
    return cleared


def _of_living_team(code: Codebase, really: bool, only: str | None) -> Cleared:
    team = code.team
    cleared = Cleared()
    with _noting_problem(cleared):
        repo = code.repo()
        branches = Branches(repo or repo_without_store(team.root), code.worktrees)
        clearing = _Clearing(branches, cleared, really)
        unowned = unowned_folders(code, branches)
        clearing.remove_folders([folder for folder in unowned if only in (None, folder.name)])
        if only is None:
            clearing.note_strays()
        if not branches.repo.git:
            return cleared
        _check_repository(branches.repo)
        cleared.branches += clear_task_branches(code, branches, really)
        ours = unlanded.made_by_us(branches)  # before asking what is open, since a task may begin meanwhile
        needed = _needed_by_team(code, branches.repo) | set(cleared.branches)
        clearing.delete_landed({branch: commit for branch, commit in ours.items() if branch not in needed})
    return cleared


def unowned_folders(code: Codebase, branches: Branches) -> list[Folder]:
    """The worktrees whose members have left, or were on the team before it was started afresh."""
    folders = Folder.all_of(branches)
    owners = {key_of(member.name) for member in code.team.roster() if member.worktree and member.local}
    if code.repo():
        owners.add(GUARD)
    return [folder for folder in folders if folder.name not in owners]


def _needed_by_team(code: Codebase, repo: Repo) -> set[str]:
    """The branches of the open requests, and of the members."""
    needed = {names.own_branch(repo, member.name) for member in code.team.roster() if member.worktree}
    for request in code.team.tasks(ended=0):
        needed |= {names.task_branch(repo, request.id), names.review_branch(repo, request.id)}
    return needed


def repo_without_store(root: str) -> Repo:
    """As much of a team's `Repo` as its files tell. Its `git` is empty if they name no repository."""
    git = homes.repository_of(root)
    for pointer in glob.glob(f"{glob.escape(homes.worktrees_of(root))}/*/.git"):
        checkout = checkouts.checkout_of(os.path.dirname(pointer)) if os.path.isfile(pointer) else None
        if git is None and checkout:
            git = os.path.realpath(checkout.common)
    prefix = names.prefix_of(os.path.basename(root))
    return Repo(os.path.dirname(git or ""), git or "", f"{prefix}main", prefix)


def _check_repository(repo: Repo) -> None:
    if not os.path.isdir(repo.git):
        raise TeamError("no_repository", f"The repository {repo.root} has been moved or deleted.")


@contextmanager
def _noting_problem(cleared: Cleared) -> Iterator[None]:
    """What is left does no harm, so trouble here must not stop the command that it is a part of."""
    try:
        yield
    except (TeamError, OSError, ValueError) as error:  # the last is from a worktree's record that is damaged
        cleared.problem = path_as_text(str(error))


class _Clearing:
    def __init__(self, branches: Branches, cleared: Cleared, really: bool) -> None:
        self._branches = branches
        self._cleared = cleared
        self._really = really
        self._removed: list[Folder] = []

    def remove_folders(self, folders: list[Folder]) -> None:
        for folder in folders:
            path = path_as_text(folder.path)
            try:
                self._remove(Worktree(self._branches, folder.name))
            except (TeamError, OSError) as error:
                self._cleared.kept_worktrees[path] = path_as_text(str(error))
            else:
                self._cleared.worktrees.append(path)
                self._removed.append(folder)

    def _remove(self, worktree: Worktree) -> None:
        if self._really:
            removing.remove(worktree)
        elif removing.rehearse(worktree) and worktree.folder.state.branch:
            self._cleared.kept_branches[worktree.folder.state.branch] = _NOT_LANDED

    def note_strays(self) -> None:
        for path in stray_folders(self._branches):
            self._cleared.kept_worktrees[path_as_text(path)] = "there is no record of whose it is, or of its branch"
        if os.path.isdir(left_out := aside.left_out_of(self._branches)):
            self._cleared.kept_worktrees[path_as_text(left_out)] = "it holds files that were left out of changes"

    def delete_landed(self, candidates: dict[str, str]) -> None:
        kept = self._cleared.kept_branches
        in_use = _in_use(self._branches, but_for=self._removed)
        free = {branch: commit for branch, commit in candidates.items() if branch not in in_use and branch not in kept}
        kept |= dict.fromkeys(unlanded.among(self._branches, free), _NOT_LANDED)
        for branch, commit in free.items():
            if branch not in kept and (not self._really or _delete(self._branches, branch, commit)):
                self._cleared.branches.append(branch)
        self._cleared.branches = [branch for branch in self._cleared.branches if branch not in kept]

    def delete_teams_branch(self) -> None:
        """Only if we named it, and a branch of the user's has all its commits. A remote's copy stays."""
        branches = self._branches
        branch = branches.repo.branch
        tip = branches.commit_of(branch)
        if tip is None:
            return
        users = unlanded.users_commit(branches)
        if branch != f"{branches.repo.prefix}main":
            self._cleared.kept_branches[branch] = "you chose it as the team's branch"
        elif branch in branches.checked_out():
            self._cleared.kept_branches[branch] = "it is checked out"
        elif not (users and branches.is_ancestor(tip, users)):
            self._cleared.kept_branches[branch] = "it is the team's branch, and you have not merged it"
        else:
            if self._really:
                branches.delete(branch, tip)
            self._cleared.branches.append(branch)


def stray_folders(branches: Branches) -> list[str]:
    """What lies among the worktrees, and is none that we know."""
    known = {branches.private, aside.left_out_of(branches), *(folder.path for folder in Folder.all_of(branches))}
    found = (f"{branches.worktrees}/{name}" for name in sorted(os.listdir(branches.worktrees)))
    return [path for path in found if path not in known and os.path.isdir(path)]


# Branches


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
    if not really:
        return spent
    deleted = [branch for branch in spent if _delete(branches, branch, ours[branch])]
    code.mark_cleared([task.task for branch, task in free.items() if branch in deleted or branch not in spent])
    with suppress(GitFailed):  # a branch that is left on the remote does no harm, and one failure is wait enough
        for branch in deleted:
            _delete_from_remote(branches, branch, ours[branch])
    return deleted


def _delete_from_remote(branches: Branches, branch: str, commit: str) -> None:
    pushed = branches.fetch(branch)
    if pushed and branches.is_ancestor(pushed, commit):
        branches.push(branch, "", f"--force-with-lease=refs/heads/{branch}:{pushed}")


def _in_use(branches: Branches, but_for: Collection[Folder] = ()) -> set[str | None]:
    """The branches that any folder is on, the user's or ours."""
    left_out = {os.path.realpath(folder.path) for folder in but_for}
    checked_out = {branch for branch, path in branches.checked_out().items() if path not in left_out}
    held = {folder.state.branch for folder in Folder.all_of(branches) if os.path.realpath(folder.path) not in left_out}
    return {*checked_out, *held}


def _is_spent(branches: Branches, task: EndedTask, commit: str) -> bool:
    """Its worker may have gone on editing after it answered."""
    has_landed = task.change.landed or task.change.is_empty
    known = [task.change.base, *([task.proposed] if has_landed and task.proposed else [])]
    return commit in known or branches.tree_of(commit) in [branches.tree_of(it) for it in known if branches.has(it)]


def _delete(branches: Branches, branch: str, commit: str) -> bool:
    """False if the branch has moved since it was at that commit, or another process has deleted it."""
    try:
        branches.delete(branch, commit)
    except GitFailed:
        if branches.commit_of(branch) == commit:
            raise
        return False
    for folder in Folder.all_of(branches):
        place = aside.place_of(folder, branch)
        if not removing.holds_repository(place):
            shutil.rmtree(place, ignore_errors=True)
    return True
