"""One of our worktrees, as files: making it, mending it, and filling it from a commit.

We use an index and a record of our own, both outside the folder. So nothing that a worker does with git, and no lock
that its git leaves behind, changes what we see. The worktree's own index and HEAD are set only for the worker's sake.
"""

import glob
import json
import os
import re
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

from teammates.git import files, names
from teammates.git.branches import Branches
from teammates.git.command import Git, GitFailed
from teammates.system import disk

# What git keeps of an unfinished merge or rebase, and of the commits that a worker has made since the last switch.
_REBASING = ("rebase-merge", "rebase-apply", "sequencer")
_UNFINISHED = (*_REBASING, "MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "logs/HEAD")


class State(NamedTuple):
    """Our record of a worktree."""

    name: str  # of its member
    slot: int
    admin: str = ""  # the folder in which git keeps the worktree's HEAD and index
    saved: str = ""  # the commit that the files were last made from, or committed as
    base: str = ""  # the commit that their work began on
    branch: str | None = None  # the branch that the files belong to; none while they belong to nothing
    purpose: str | None = None  # as in `Contents`
    request: str | None = None
    proposed: str | None = None  # the last commit that an answer has proposed
    told: Sequence[str] = ()  # the branches of stray work that its worker was last told of
    target: str | None = None  # the commit that a switch under way is checking out
    own_base: str | None = None  # the base of its member's own branch, which the team's branch may have left behind
    nested: Sequence[str] = ()  # the other repositories and changed submodules in it, when it was last saved
    staged: Sequence[str] = ()  # the files that its worker has staged on this branch, and that are left out
    copied: Sequence[str] = ()  # the paths that came from the user's checkout
    stamps: Mapping[str, Sequence[str]] = {}  # how each of those looked, there and here, once the folder was ready
    tied_at: float = 0  # as in `Repo`, when they were looked for
    made: Sequence[str] = ()  # the untracked paths that the setup has made
    made_empty: Sequence[str] = ()  # the empty folders that it has made, in the landing queue's worktree
    setup: str | None = None  # a digest of what the last setup that succeeded depended on
    is_setting_up: bool = False
    is_checking: bool = False
    approved: str | None = None  # the commit that its harnesses' settings come from, if changes to them are held back
    held_back: Sequence[str] = ()  # the paths of those changes


class Folder:
    def __init__(self, branches: Branches, name: str) -> None:
        self.branches = branches
        self.name = name
        self.path = f"{branches.worktrees}/{names.plain(name)}"
        self.private = f"{branches.private}/{names.plain(name)}"
        self.index = f"{self.private}/index"
        self.git = Git(branches.repo.git, self.path, has_files=True, index=self.index)
        self.state = self.read_state() or State(name, 0)

    @classmethod
    def all_of(cls, branches: Branches) -> list["Folder"]:
        return [cls(branches, state.name) for state in _states(f"{glob.escape(branches.private)}/*")]

    @property
    def exists(self) -> bool:
        """Removing all that is in a folder, `.git` among it, is no change that its worker proposes."""
        return os.path.isdir(self.path) and bool(os.listdir(self.path))

    @property
    def is_lost(self) -> bool:
        """Whether the folder was deleted, though it may have been written to since, or the repository was replaced."""
        return not os.path.lexists(f"{self.path}/.git") or self._is_of_another_repository()

    # Our record

    def read_state(self) -> State | None:
        found = _states(glob.escape(self.private))
        return found[0] if found else None

    def record(self, **changes: Any) -> None:
        state = self.state._replace(**changes)
        if state != self.state:
            disk.write(f"{self.private}/state.json", json.dumps(state._asdict()).encode())
            self.state = state

    @contextmanager
    def locked(self, on_wait: Callable[[], object] = lambda: None) -> Iterator[None]:
        """Only one process works on a folder at a time. Our git holds the lock too, so no lock of git's can be live."""
        disk.make_folder(self.private)
        with files.locked(f"{self.private}.lock", on_wait) as descriptor:
            self.git.keep_open = (descriptor,)
            with suppress(FileNotFoundError):
                os.unlink(f"{self.index}.lock")
            self.state = self.read_state() or State(self.name, 0)
            try:
                yield
            finally:
                self.git.keep_open = ()

    # Being a worktree

    def make(self, commit: str) -> None:
        """Make the folder, or mend it if it was deleted or git has forgotten it. A new one is empty."""
        if self.exists and self._is_of_another_repository():
            os.rename(self.path, files.unused(f"{self.path}.old"))  # no commit here can keep its work
        if not self.exists:
            self._start_empty()
        elif not os.path.exists(self.index) and os.listdir(self.path) != [".git"]:  # we have lost our record of it
            self.record(saved=self.state.saved or commit, base=self.state.base or commit)
            self.git.run("read-tree", self.state.saved)
        elif not self.state.saved and self.state.target:  # we were killed as we first filled it
            self.record(saved=self.state.target, base=self.state.target)
        if self.state.saved and not os.path.lexists(f"{self.path}/.git"):
            self._restore_missing()
        if self._is_known():
            self.record(admin=self._admin())
        else:
            self._register(self.state.saved or commit)
        pointer = os.fsencode(f"gitdir: {self.state.admin}\n")
        if not os.path.isdir(f"{self.path}/.git") and files.contents(f"{self.path}/.git") != pointer:
            disk.write(f"{self.path}/.git", pointer, via=self.private)

    def _restore_missing(self) -> None:
        """What went with the folder must not pass for files that its worker has deleted."""
        self.record(setup=None)
        self.git.run("checkout-index", "--all", "--quiet", fine=(0, 1))

    def _start_empty(self) -> None:
        self.record(saved="", branch=None, purpose=None, request=None, target=None, nested=(), made=(), setup=None)
        with suppress(FileNotFoundError):
            os.unlink(self.index)
        os.makedirs(self.path, exist_ok=True)

    def _admin(self) -> str:
        """Git's record of the worktree moves with the repository."""
        return f"{self.branches.repo.git}/worktrees/{os.path.basename(self.state.admin)}"

    def _is_known(self) -> bool:
        """Whether git's record is still of this folder. Once it has forgotten one, it may give its name to another."""
        named = os.fsdecode(files.contents(f"{self._admin()}/gitdir")).removesuffix("\n")
        return os.path.dirname(named) == os.path.realpath(self.path) and os.path.exists(f"{self._admin()}/HEAD")

    def _is_of_another_repository(self) -> bool:
        return bool(self.state.saved) and not self._is_known() and not self.branches.has(self.state.saved)

    def _register(self, commit: str) -> None:
        """Git adds a worktree only in an empty folder, so it is added elsewhere and then told where it really is."""
        everyone = os.path.dirname(self.branches.worktrees)
        draft = f"{self.private}/draft/team-{os.path.basename(self.path)}"
        with self.branches.worktrees_locked():
            shutil.rmtree(os.path.dirname(draft), ignore_errors=True)
            self.branches.git.run("worktree", "add", "--quiet", "--force", "--detach", "--no-checkout", draft, commit)
            admin = Git(None, draft).text("rev-parse", "--absolute-git-dir")
            taken = {state.slot for state in _states(f"{glob.escape(everyone)}/*/.private/*")}
            self.record(admin=admin, slot=self.state.slot or min(set(range(1, len(taken) + 2)) - taken))
            disk.write(f"{admin}/gitdir", os.fsencode(f"{os.path.realpath(self.path)}/.git\n"))
            shutil.rmtree(os.path.dirname(draft))
        if self.state.saved:
            self.show(self.state.saved, None)

    def erase(self) -> None:
        """Delete the folder, and all that git and we know of it. `git worktree prune` would touch the user's too."""
        if self._is_known():
            files.delete(self._admin())
        self.record(saved="", branch=None, request=None)
        files.delete(self.path)
        files.delete(self.private)

    # What the worker's own git sees

    def own_git(self) -> Git:
        return Git(self.state.admin, self.private, index=f"{self.private}/no-index")

    def show(self, commit: str, branch: str | None) -> None:
        """Set the worktree's HEAD and index, so that `git status` there shows only what changes from now on."""
        head = f"ref: refs/heads/{branch}" if branch else commit
        if files.contents(f"{self.state.admin}/HEAD") != os.fsencode(f"{head}\n"):
            words = (
                ("symbolic-ref", "HEAD", f"refs/heads/{branch}")
                if branch
                else ("update-ref", "--no-deref", "HEAD", commit)
            )
            self.own_git().run(*words)
        with disk.replacing(f"{self.state.admin}/index") as draft:
            shutil.copy2(self.index, draft)  # with its time, by which git knows which files may have changed unseen

    def forget_unfinished(self) -> None:
        for name in _UNFINISHED:
            files.delete(f"{self.state.admin}/{name}")

    def is_rebasing(self) -> bool:
        return any(os.path.exists(f"{self.state.admin}/{name}") for name in _REBASING)

    # Its files

    def being_edited(self) -> list[str]:
        """The tracked files that differ from the work's base. It takes no lock, and writes nothing."""
        counts = self.git.fields("diff-index", "-z", "--numstat", "--ignore-submodules", self.state.base)
        return [entry.split("\t", 2)[2] for entry in counts if not entry.startswith("0\t0\t")]  # not those only touched

    def fill(self, commit: str) -> None:
        """Make the tracked files those of a commit. Whatever they were is lost, so the caller has saved it."""
        self._overwrite("read-tree", "--reset", "-u", commit)

    def clean(self) -> None:
        """Delete all untracked files, ignored ones too, except those that were copied or that the setup has made."""
        kept = [f"--exclude={pattern_of(path)}" for path in (*self.state.copied, *self.state.made)]
        self._overwrite("clean", "--quiet", "-ffdx", *kept)
        for path in self.state.made_empty:
            with suppress(FileExistsError, NotADirectoryError):  # a tracked file has taken its place
                os.makedirs(f"{self.path}/{path}")

    def _overwrite(self, *words: str) -> None:
        try:
            self.git.run(*words)
        except GitFailed:
            files.make_writable(self.path)
            self.git.run(*words)


def pattern_of(path: str) -> str:
    """A pattern of `.gitignore` that matches only this path."""
    return "/" + re.sub(r"([\\*?\[ ])", r"\\\1", path)


def _states(pattern: str) -> list[State]:
    found = [files.contents(path) for path in sorted(glob.glob(f"{pattern}/state.json"))]
    return [State(**json.loads(text)) for text in found if text]
