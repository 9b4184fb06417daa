"""A member's worktree follows its tasks. What is in it is always committed before anything else takes its place."""

import os
import shutil
from contextlib import suppress
from typing import NamedTuple

from teammates.git import differences, merging, names, preparing, saving
from teammates.git.branches import Branches
from teammates.git.command import GitFailed
from teammates.git.folder import Folder
from teammates.git.running import Result
from teammates.git.saving import Saved
from teammates.protocol.errors import Refused, TeamError
from teammates.protocol.messages import path_as_text
from teammates.protocol.repository import Contents, Switched


class _Work(NamedTuple):
    """A commit, and the base that its own changes are counted from."""

    commit: str
    base: str
    conflicts: tuple[str, ...] = ()


class Worktree:
    def __init__(self, branches: Branches, name: str) -> None:
        self.branches = branches
        self.folder = Folder(branches, name)

    def branch_for(self, contents: Contents) -> str:
        repo = self.branches.repo
        if contents.request is None:
            return names.own_branch(repo, self.folder.name)
        name_of = names.review_branch if contents.purpose == "review" else names.task_branch
        return name_of(repo, contents.request)

    # Switching

    def switch(self, contents: Contents) -> Switched:
        """Save what is in the folder, and put these contents there. A refusal leaves the work as it was."""
        branch = self.branch_for(contents)
        tip = self._tip(contents)
        if contents.purpose == "task":
            self._take_from_others(branch)
        with self.folder.locked():
            self.folder.make(tip)
            if self.folder.state.saved:
                self._save_before_leaving(branch)
            return self._put(contents, branch, tip)

    def _tip(self, contents: Contents) -> str:
        """A member's own branch can do with the team's as we last knew it, if the remote cannot be reached."""
        try:
            return self.branches.tip()
        except GitFailed:
            if contents.purpose == "own" and (known := self.branches.commit_of(self.branches.repo.branch)):
                return known
            raise

    def _take_from_others(self, branch: str) -> None:
        """A task that has moved here brings its half-done work, even if its last worker has died over it."""
        for other in Folder.all_of(self.branches):
            if other.state.branch == branch and other.path != self.folder.path:
                Worktree(self.branches, other.name).let_go(branch)

    def let_go(self, branch: str) -> None:
        """Save the folder if it is still on this branch, and leave the branch to another."""
        with self.folder.locked():
            state = self.folder.state
            if state.branch != branch:
                return
            if self.folder.exists:
                saved, _ = self.save()
                self.folder.show(saved.commit, None)
            self.folder.record(branch=None, purpose=None, request=None)

    def _save_before_leaving(self, next_branch: str) -> None:
        saving.save(self.folder)
        state = self.folder.state
        if state.branch == next_branch:
            return
        if state.purpose == "task" and state.saved != state.proposed:
            self.share(is_needed=False)
        if state.purpose == "own" and self._has_work(state.saved, state.base):
            edited = [file.path for file in differences.between(self.branches, state.base, state.saved)]
            problem = f"its folder has edits that no task asked for ({differences.listed(edited)})"
            raise Refused("has_edits", f"{problem}; `team land` there proposes them, and `--set-aside` drops them")

    def _has_work(self, commit: str, base: str) -> bool:
        return commit != base and not self.branches.git.succeeds("diff-tree", "--quiet", "-r", base, commit)

    def _put(self, contents: Contents, branch: str, tip: str) -> Switched:
        work = self._work_for(contents, branch, tip)
        self._check_out(contents, branch, work)
        has_edits = contents.purpose == "own" and self._has_work(work.commit, work.base)
        return Switched(branch, work.base, tuple(map(path_as_text, work.conflicts)), has_edits)

    def _check_out(self, contents: Contents, branch: str, work: _Work) -> None:
        """The folder has been saved. Until the last line its files belong to no branch, so a kill cannot mix tasks."""
        folder = self.folder
        old = folder.state
        is_detached = contents.purpose == "review"
        folder.record(branch=None, purpose=None, request=None, target=work.commit)
        if not is_detached:
            self.branches.move(branch, work.commit)
        if old.saved != work.commit:
            folder.fill(work.commit)
        folder.record(saved=work.commit, base=work.base, target=None)
        if old.branch != branch:
            folder.forget_unfinished()
        self._put_aside(old.branch)
        folder.show(work.commit, None if is_detached else branch)
        if failure := preparing.prepare(folder, work.commit, f"{folder.private}/setup.log"):
            self._after_failed_setup(contents, work, failure)
        self._bring_back(branch)
        folder.record(branch=branch, purpose=contents.purpose, request=contents.request)

    def _after_failed_setup(self, contents: Contents, work: _Work, failure: Result) -> None:
        """If the task's own work may have broken the setup, only its worker can mend that, and so must get it."""
        is_proposed_work = contents.is_returned or contents.start is not None
        if not (is_proposed_work or (contents.purpose == "task" and self._has_work(work.commit, work.base))):
            raise TeamError("setup_failed", f"The setup {failure.report()}")

    # What to put there

    def _work_for(self, contents: Contents, branch: str, tip: str) -> _Work:
        work = self._begun(contents, branch, tip)
        if work is None:
            start = self._start_of(contents, tip)
            work = self._with_parts(_Work(start, start), contents)
            return work._replace(base=work.commit) if contents.start and not work.conflicts else work
        if contents.is_returned or contents.purpose == "own":
            merged = self._with_team_code(work, tip)
            work = work if merged.conflicts and contents.purpose == "own" else merged
        return self._with_parts(work, contents)

    def _begun(self, contents: Contents, branch: str, tip: str) -> _Work | None:
        """The work that is on the branch already. A branch with none begins afresh, on the team's newest code."""
        state = self.folder.state
        if state.branch == branch:
            is_under_way = contents.base is not None or contents.purpose == "review"
            is_kept = (is_under_way and not contents.is_returned) or self._has_work(state.saved, state.base)
            return _Work(state.saved, state.base) if is_kept else None
        commit = self._newest_of(branch, contents.has_moved)
        if commit is None:
            return None
        known = [it for it in (contents.base, contents.start and contents.start[1]) if it and self.branches.has(it)]
        base = self.branches.fork_point(commit, tip, *known) or tip
        return _Work(commit, base) if self._has_work(commit, base) else None

    def _newest_of(self, branch: str, may_be_elsewhere: bool) -> str | None:
        here = self.branches.commit_of(branch)
        if here and (folder := self.branches.checked_out().get(branch)):
            ours = os.path.realpath(self.branches.worktrees)
            if os.path.dirname(folder) != ours:
                raise Refused("branch_checked_out", f"the branch {branch} is checked out in {folder}")
        there = self.branches.fetch(branch) if may_be_elsewhere else None
        if here is None or there is None or self.branches.is_ancestor(there, here):
            return here or there
        if not self.branches.is_ancestor(here, there):
            self.branches.keep(here)
        return there

    def _start_of(self, contents: Contents, tip: str) -> str:
        """A review may name a commit that this repository has never had. Then it is of the team's code."""
        if contents.start is None:
            return tip
        branch, commit = contents.start
        is_ours = branch.startswith(self.branches.repo.prefix)
        if self._obtain(branch if is_ours else None, commit):
            return commit
        if is_ours:
            raise TeamError("no_commit", f"the commit that {contents.request} begins at has not reached this machine")
        return tip

    def _obtain(self, branch: str | None, commit: str) -> bool:
        if not self.branches.has(commit) and branch and self.branches.git.succeeds("check-ref-format", f"x/{branch}"):
            self.branches.fetch(branch)
        return self.branches.has(commit)

    def _with_team_code(self, work: _Work, tip: str) -> _Work:
        if work.base == tip:
            return work
        merged = merging.merge(self.branches, work.base, work.commit, tip)
        message = f"Merge {self.branches.repo.branch}\n"
        return _Work(self.branches.commit(merged.tree, [work.commit, tip], message), tip, merged.conflicts)

    def _with_parts(self, work: _Work, contents: Contents) -> _Work:
        for id, commit in contents.merges:
            if not self._obtain(names.task_branch(self.branches.repo, id), commit):
                raise TeamError("no_commit", f"the work of the sub-task {id} has not reached this machine")
            fork = self.branches.fork_point(commit, work.commit) or work.base
            if fork != commit:
                merged = merging.merge(self.branches, fork, work.commit, commit, "sub-task")
                both = self.branches.commit(merged.tree, [work.commit, commit], f"Merge the sub-task {id}\n")
                work = _Work(both, work.base, (*work.conflicts, *merged.conflicts))
        return work

    # Files that no commit holds

    def aside(self, branch: str | None = None) -> str:
        """Where the untracked files of a branch wait while the folder is on another; or where those of all do."""
        return f"{self.folder.private}/aside/{os.path.basename(branch or '')}".removesuffix("/")

    def _put_aside(self, branch: str | None) -> None:
        """What the last task has left, and could not commit, must not pass for the next one's work."""
        target = self.aside(branch or "stray")
        for path in self.folder.untracked():
            _move(f"{self.folder.path}/{path}", f"{target}/{path}", keep_both=True)

    def _bring_back(self, branch: str) -> None:
        source = self.aside(branch)
        for above, folders, files in os.walk(source):
            is_repository = above != source and ".git" in (*folders, *files)
            links = [name for name in folders if os.path.islink(f"{above}/{name}")]
            for path in [above] if is_repository else [f"{above}/{name}" for name in (*files, *links)]:
                _move(path, self.folder.path + path.removeprefix(source), keep_both=False)
            if is_repository:
                folders.clear()

    # Saving on request

    def save(self, contents: Contents | None = None) -> tuple[Saved, tuple[str, ...]]:
        """Commit the folder, with the work of any sub-tasks that it lacks. Also return the conflicts of that merge.

        The caller holds the folder's lock.
        """
        state = self.folder.state
        if not (self.folder.exists and state.saved):
            raise Refused("folder_deleted", f"The folder {self.folder.path} is gone. `team recv` makes it again.")
        self.folder.make(state.saved)
        saved = saving.save(self.folder)
        if not (contents and contents.merges and state.branch):
            return saved, ()
        before = _Work(saved.commit, self.folder.state.base)
        work = self._with_parts(before, contents)
        if work != before:
            self._check_out(contents, state.branch, work)
        return Saved(self.folder.state.saved, saved.nested), tuple(map(path_as_text, work.conflicts))

    def give_edits_to(self, request: str, since: str) -> None:
        """Let what the folder has gained since a commit be the work of this task. The caller has just saved it."""
        old = self.folder.state
        branch = names.task_branch(self.branches.repo, request)
        self.branches.move(branch, old.saved)
        self.folder.record(branch=branch, purpose="task", request=request, base=since)
        self.folder.show(old.saved, branch)
        if old.branch:
            self.branches.move(old.branch, since)

    def set_aside(self) -> str | None:
        """Take the edits on a member's own branch out of its folder, and return the branch that keeps them."""
        with self.folder.locked():
            self.save()
            state = self.folder.state
            if state.purpose != "own" or state.branch is None or not self._has_work(state.saved, state.base):
                return None
            kept = self.branches.keep(state.saved)
            self.folder.record(branch=None, purpose=None, target=state.base)
            self.branches.move(state.branch, state.base)
            self._put(Contents("", "own"), state.branch, self.branches.tip())
            return kept

    def share(self, is_needed: bool) -> None:
        """Push the folder's branch, so that another machine can go on from it. The caller has just saved it."""
        state = self.folder.state
        if not (self.branches.repo.remote and state.branch):
            return
        changed = differences.between(self.branches, state.base, state.saved)
        problem = differences.secret_or_bulk(self.branches, state.base, state.saved, changed)
        if problem and is_needed:
            raise Refused("not_shared", f"Your work cannot go to another machine, as {problem}. Take that out first.")
        if is_needed:
            self.branches.push(state.branch, state.saved, "--force")
        elif changed and not problem:
            with suppress(GitFailed):  # the work is still safe here
                self.branches.push(state.branch, state.saved)


def _move(source: str, target: str, keep_both: bool) -> None:
    """Never over another file, and never through a link."""
    source = source.removesuffix("/")
    target = target.removesuffix("/")
    if os.path.lexists(target) and not keep_both:
        return
    while os.path.lexists(target):
        target += "~"
    with suppress(FileExistsError, NotADirectoryError):
        os.makedirs(os.path.dirname(target), exist_ok=True)
    if os.path.isdir(os.path.dirname(target)) and not os.path.islink(os.path.dirname(target)):
        shutil.move(source, target)
