"""The repository's commits and branches, here and on its remote. Nothing in this file touches a working tree."""

import os
from collections.abc import Sequence
from contextlib import AbstractContextManager, suppress

from teammates.git import files, names
from teammates.git.command import Git, GitFailed
from teammates.protocol.errors import Refused, TeamError
from teammates.protocol.messages import is_commit
from teammates.protocol.names import GUARD
from teammates.protocol.repository import Repo
from teammates.system import disk

_REMOTE_SECONDS = 120
_COPIED = "teammates: as on the remote"  # in the reflog
TASK_TRAILER = "Team-Task"
WORKER_TRAILER = "Team-Worker"


class Branches:
    def __init__(self, repo: Repo, worktrees: str) -> None:
        """`worktrees` is the folder that holds the team's worktrees."""
        self.repo = repo
        self.worktrees = worktrees
        self.private = f"{worktrees}/.private"  # for our own files, which must be in no worktree
        disk.make_folder(self.private)
        self.git = Git(repo.git, self.private, index=f"{self.private}/no-index")

    # Commits

    def commit_of(self, branch: str) -> str | None:
        return self.git.text("rev-parse", "--quiet", "--verify", f"refs/heads/{branch}^{{commit}}", fine=(0, 1)) or None

    def has(self, commit: str) -> bool:
        return is_commit(commit) and self.git.succeeds("rev-parse", "--quiet", "--verify", f"{commit}^{{commit}}")

    def tree_of(self, commit: str) -> str:
        return self.git.text("rev-parse", "--verify", f"{commit}^{{tree}}")

    def is_ancestor(self, commit: str, of: str) -> bool:
        return commit == of or self.git.succeeds("merge-base", "--is-ancestor", commit, of)

    def has_changes(self, base: str, commit: str) -> bool:
        return commit != base and not self.git.succeeds("diff-tree", "--quiet", "-r", base, commit)

    def fork_point(self, commit: str, *others: str) -> str | None:
        """The last ancestor of a commit that is also an ancestor of any of the others."""
        return self.git.text("merge-base", commit, *others, fine=(0, 1)) or None

    def commit(self, tree: str, parents: Sequence[str], message: str, author: str = GUARD) -> str:
        """Make a commit that no branch has yet. It needs no identity from the user, and is not signed."""
        identity = {"NAME": author.strip(" .,:;<>\"'\\") or GUARD, "EMAIL": f"{names.plain(author)}@teammates.invalid"}
        env = {f"GIT_{role}_{part}": value for role in ("AUTHOR", "COMMITTER") for part, value in identity.items()}
        options = [word for parent in parents for word in ("-p", parent)]
        text = message.replace("\0", "").encode(errors="replace")
        return self.git.text("commit-tree", "--no-gpg-sign", *options, tree, given=text, env=env)

    def landed_between(self, base: str, tip: str, paths: Sequence[str] = ()) -> list[tuple[str, str, str]]:
        """The commit, task and worker of all that has landed since `base`, or of what changed any of these paths."""
        if base == tip:
            return []
        trailers = [f"%(trailers:key={key},valueonly,separator=%x20)" for key in (TASK_TRAILER, WORKER_TRAILER)]
        listing = f"--format=%H%x00{trailers[0]}%x00{trailers[1]}"
        fields = self.git.fields("--literal-pathspecs", "log", "-z", listing, f"{base}..{tip}", "--", *paths)
        entries = zip(fields[0::3], fields[1::3], fields[2::3], strict=True)
        return [(commit, task, worker) for commit, task, worker in entries if task]

    # Branches

    def move(self, branch: str, commit: str, old: str | None = None, why: str = "teammates") -> None:
        """Point a branch at a commit. With `old`, only if it is there now; an empty `old` means that it is new."""
        only_from = [] if old is None else [old]
        self.git.run("update-ref", "--create-reflog", "-m", why, f"refs/heads/{branch}", commit, *only_from)

    def delete(self, branch: str, old: str) -> None:
        self.git.run("update-ref", "-d", f"refs/heads/{branch}", old)

    def keep(self, commit: str) -> str:
        """Put a commit on a branch of its own, and return that."""
        branch = names.kept_branch(self.repo, commit)
        self.move(branch, commit)
        return branch

    def ours(self) -> dict[str, str]:
        """The commit of each branch of the team's tasks and members."""
        listing = "--format=%(objectname) %(refname:lstrip=2)"
        lines = self.git.text("for-each-ref", listing, f"refs/heads/{self.repo.prefix}").splitlines()
        found = {branch: commit for commit, _, branch in (line.partition(" ") for line in lines)}
        found.pop(self.repo.branch, None)
        return found

    def worktrees_locked(self) -> AbstractContextManager[int]:
        """Git can neither add a worktree nor list them while it adds another. The lock is for all the teams."""
        return files.locked(f"{os.path.dirname(self.worktrees)}/.lock")

    def checked_out(self) -> dict[str, str]:
        """For each branch that is checked out anywhere, the folder."""
        found = {}
        folder = ""
        with self.worktrees_locked():
            fields = self.git.fields("worktree", "list", "--porcelain", "-z")
        for field in fields:
            name, _, value = field.partition(" ")
            if name == "worktree":
                folder = value
            elif name == "branch":
                found[value.removeprefix("refs/heads/")] = folder
        return found

    def check_not_checked_out(self) -> None:
        """Moving a branch that is checked out would leave that folder looking changed."""
        if folder := self.checked_out().get(self.repo.branch):
            problem = f"The team's branch {self.repo.branch} is checked out in {folder}."
            raise Refused(
                "branch_checked_out", f"{problem} Switch that folder to another, or run `git switch --detach`."
            )

    # The team's branch

    def tip(self) -> str:
        """Where the team's branch is. With a remote it is the remote's, and ours is brought up to date."""
        local = self.commit_of(self.repo.branch)
        tip = self.fetch(self.repo.branch) if self.repo.remote else local
        if tip is None:
            where = f" on {self.repo.remote}" if self.repo.remote else ""
            raise TeamError("no_branch", f"The team's branch {self.repo.branch} is gone{where}. Run `team repo` again.")
        if tip != local:
            self._follow_remote(local, tip)
        return tip

    @property
    def is_the_users(self) -> bool:
        """Whether the team's branch is one that we did not begin. Such a one only moves forward."""
        return self.repo.start is None and not self.repo.branch.startswith(self.repo.prefix)

    def is_only_a_copy(self) -> bool:
        """Whether our team's branch is where the remote's once was, and nobody has moved it since."""
        ref = f"refs/heads/{self.repo.branch}"
        return self.git.text("log", "--walk-reflogs", "-1", "--format=%gs", ref, "--") == _COPIED

    def out_of_step(self, tip: str) -> str | None:
        """A sentence, if our team's branch cannot follow the remote's to its tip."""
        repo = self.repo
        local = self.commit_of(repo.branch) if repo.remote else None
        if local is None or self.is_ancestor(local, tip):
            return None
        problem = f"Your {repo.branch} has commits that {repo.remote}'s lacks, so it is left as it is."
        return f"{problem} Work lands on {repo.remote}'s. To join the two, pull that into yours."

    def _follow_remote(self, local: str | None, tip: str, is_our_move: bool = False) -> None:
        """`local` was read before the remote was at `tip`. Commits that only this machine has stay where they are."""
        with suppress(GitFailed, Refused):  # another process has done it, or the next will
            self.check_not_checked_out()
            if local and not is_our_move and not self.is_ancestor(local, tip):
                if self.is_the_users or not self.is_only_a_copy():
                    return
                if self._tasks_between(tip, local) - self._tasks_between(local, tip):
                    self.keep(local)
            self.move(self.repo.branch, tip, local or "", _COPIED)

    def _tasks_between(self, base: str, tip: str) -> set[str]:
        return {task for _, task, _ in self.landed_between(base, tip)}

    def advance(self, commit: str, old: str) -> None:
        """Move the team's branch, only if it is still at `old`. An empty `old` means that it is new."""
        if not self.repo.remote:
            self.move(self.repo.branch, commit, old)
            return
        local = self.commit_of(self.repo.branch)
        self.push(self.repo.branch, commit, f"--force-with-lease=refs/heads/{self.repo.branch}:{old}")
        self._follow_remote(local, commit, is_our_move=local == old)

    # The remote

    def fetch(self, branch: str) -> str | None:
        """Where a branch is on the remote, with its commits fetched. No ref of the user's is written."""
        remote = self.repo.remote
        if remote is None:
            return None
        ref = f"refs/heads/{branch}"
        listed = self._reach("ls-remote", "--heads", "--", remote, ref).splitlines()
        commit = next((line.split()[0] for line in listed if line.split()[1] == ref), None)
        if commit and not self.has(commit):
            quiet = ("--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--refmap=")
            self._reach("fetch", *quiet, "--", remote, ref)
        return commit

    def push(self, branch: str, commit: str, *options: str) -> None:
        """Put a commit on the remote's branch. An empty commit deletes the branch."""
        if self.repo.remote:
            alone = ("--quiet", "--no-signed", "--no-follow-tags", "--recurse-submodules=no")
            self._reach("push", *alone, *options, "--", self.repo.remote, f"{commit}:refs/heads/{branch}")

    def _reach(self, *words: str) -> str:
        """It runs in the user's checkout, since a remote's path may be relative to that."""
        git = Git(self.repo.git, self.repo.root, index=f"{self.private}/no-index")
        git.keep_open = self.git.keep_open
        return git.run(*words, seconds=_REMOTE_SECONDS).output.decode(errors="replace")
