"""A member's worktree follows its tasks. What is in it is always committed before anything else takes its place."""

from contextlib import suppress

from teammates.git import aside, differences, names, preparing, reading, saving, starting, strays, unapproved
from teammates.git.branches import Branches
from teammates.git.command import GitFailed
from teammates.git.folder import Folder
from teammates.git.running import Result
from teammates.git.saving import Saved
from teammates.git.starting import Work
from teammates.protocol.errors import Refused, TeamError
from teammates.protocol.messages import path_as_text
from teammates.protocol.repository import Contents, LateEdits, Switched
from teammates.protocol.states import EDITED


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
                self._save_before_leaving(branch, contents.keeps_late_edits)
            late_edits = self._late_edits(branch)
            return self._put(contents, branch, tip)._replace(late_edits=late_edits)

    def _late_edits(self, next_branch: str) -> LateEdits | None:
        state = self.folder.state
        if not (state.purpose == "task" and state.request and state.branch and state.proposed):
            return None
        if state.branch == next_branch or state.saved == state.proposed:
            return None
        edited = [file.path for file in differences.between(self.branches, state.proposed, state.saved)]
        return LateEdits(state.request, state.branch, differences.listed(edited)) if edited else None

    def _tip(self, contents: Contents) -> str:
        """If the remote cannot be reached, work that goes on and a member's own branch can do with the last tip."""
        try:
            return self.branches.tip()
        except GitFailed:
            goes_on = self.folder.state.branch == self.branch_for(contents) and not contents.is_returned
            if (goes_on or contents.purpose == "own") and (known := self.branches.commit_of(self.branches.repo.branch)):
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

    def _save_before_leaving(self, next_branch: str, keeps_late_edits: bool) -> None:
        saving.save(self.folder)
        if keeps_late_edits and self._late_edits(next_branch):
            self._give_edits(
                names.own_branch(self.branches.repo, self.folder.name), "own", None, self.folder.state.proposed or ""
            )
        state = self.folder.state
        if state.branch == next_branch:
            return
        strays.keep(self.folder)
        if state.purpose == "task" and state.saved != state.proposed:
            self.share(is_needed=False)
        if state.purpose == "own" and self.branches.has_changes(state.base, state.saved):
            edited = [file.path for file in differences.between(self.branches, state.base, state.saved)]
            problem = f"{EDITED} ({differences.listed(edited)})"
            raise Refused("has_edits", f"{problem}; `team land` there proposes them, and `--set-aside` moves them away")

    def _put(self, contents: Contents, branch: str, tip: str) -> Switched:
        work = starting.work_for(self.folder, contents, branch, tip)
        self._check_out(contents, branch, work)
        has_edits = contents.purpose == "own" and self.branches.has_changes(work.base, work.commit)
        return Switched(branch, work.base, tuple(map(path_as_text, work.conflicts)), has_edits)

    def _check_out(self, contents: Contents, branch: str, work: Work) -> None:
        """The folder has been saved. Until the last line its files belong to no branch, so a kill cannot mix tasks."""
        folder = self.folder
        old = folder.state
        is_detached = contents.purpose == "review"
        folder.record(branch=None, purpose=None, request=None, proposed=None, target=work.commit)
        if not is_detached:
            self.branches.move(branch, work.commit)
        nested = old.nested if old.branch != branch else ()
        if nested:  # first, as filling could write over them
            aside.put(folder, old.branch, nested)
            folder.record(nested=(), setup=None)
        shown = unapproved.disarm(folder, work.commit)
        if nested or old.saved != work.commit or old.approved or shown.approved:
            folder.record(approved=shown.approved or old.approved)
            folder.fill(shown.tree)
            folder.record(approved=shown.approved, held_back=shown.paths)
        own_base = work.base if contents.purpose == "own" else old.own_base
        folder.record(saved=work.commit, base=work.base, own_base=own_base, target=None)
        if old.branch != branch:
            folder.forget_unfinished()
            folder.record(staged=())
        aside.put(folder, old.branch, reading.untracked(folder))
        folder.show(work.commit, None if is_detached else branch)
        if failure := preparing.prepare(folder, shown.tree, f"{folder.private}/setup.log"):
            self._after_failed_setup(contents, work, failure)
        aside.bring_back(folder, branch)
        folder.record(branch=branch, purpose=contents.purpose, request=contents.request)

    def _after_failed_setup(self, contents: Contents, work: Work, failure: Result) -> None:
        """If the task's own work may have broken the setup, only its worker can mend that, and so must get it."""
        is_proposed_work = contents.is_returned or contents.start is not None
        if not (is_proposed_work or (contents.purpose == "task" and self.branches.has_changes(work.base, work.commit))):
            raise TeamError("setup_failed", f"The setup {failure.report()}")

    def aside(self, branch: str | None = None) -> str:
        return aside.place_of(self.folder, branch)

    # Saving on request

    def save(self, contents: Contents | None = None) -> tuple[Saved, tuple[str, ...]]:
        """Commit the folder, with the work of any sub-tasks that it lacks. Also return the conflicts of that merge.

        The caller holds the folder's lock.
        """
        state = self.folder.state
        if self.folder.exists and state.saved:
            self.folder.make(state.saved)
        if not (self.folder.exists and self.folder.state.saved):
            raise Refused("folder_deleted", f"The folder {self.folder.path} is gone. `team recv` makes it again.")
        saved = saving.save(self.folder)
        if not (contents and contents.merges and state.branch):
            return saved, ()
        before = Work(saved.commit, self.folder.state.base)
        work = starting.with_parts(self.branches, before, contents)
        if work != before:
            self._check_out(contents, state.branch, work)
        return saved._replace(commit=self.folder.state.saved), tuple(map(path_as_text, work.conflicts))

    def give_edits_to(self, request: str, since: str) -> None:
        """Let what the folder has gained since a commit be the work of this task. The caller has just saved it."""
        self._give_edits(names.task_branch(self.branches.repo, request), "task", request, since)

    def _give_edits(self, branch: str, purpose: str, request: str | None, since: str) -> None:
        old = self.folder.state
        self.branches.move(branch, old.saved)
        own_base = since if purpose == "own" else old.own_base
        self.folder.record(
            branch=branch, purpose=purpose, request=request, base=since, own_base=own_base, proposed=None
        )
        self.folder.show(old.saved, branch)
        if old.branch:
            self.branches.move(old.branch, since)

    def set_aside(self) -> str | None:
        """Take the edits on a member's own branch out of its folder, and return the branch that keeps them."""
        with self.folder.locked():
            self.save()
            state = self.folder.state
            if state.purpose != "own" or state.branch is None or not self.branches.has_changes(state.base, state.saved):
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
