"""One of our worktrees, as files: making it, reading it into a tree, and filling it from one.

We use an index and a record of our own, both outside the folder. So nothing that a worker does with git, and no lock
that its git leaves behind, changes what we see. The worktree's own index and HEAD are set only for the worker's sake.
"""

import fcntl
import glob
import json
import os
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

from teammates.git import names
from teammates.git.branches import Branches
from teammates.git.command import Git, as_input
from teammates.system import disk

# What harnesses and we ourselves leave in a folder. Only untracked files are meant.
_LITTER = (
    "/.claude/settings.local.json",
    "/.opencode/node_modules/",
    "/.opencode/package.json",
    "/.opencode/package-lock.json",
    "/.opencode/bun.lock",
    "/.opencode/.gitignore",
    "/persona.yaml",
)
_IGNORE_FILES = ":(glob)**/.gitignore"
_SUBMODULE = "160000"  # its mode in the index
# What git keeps of an unfinished merge or rebase, and of the commits that a worker has made since the last switch.
_UNFINISHED = (
    "MERGE_HEAD",
    "CHERRY_PICK_HEAD",
    "REVERT_HEAD",
    "rebase-merge",
    "rebase-apply",
    "sequencer",
    "logs/HEAD",
)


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
    target: str | None = None  # the commit that a switch under way is checking out
    copied: Sequence[str] = ()  # the paths that came from the user's checkout
    made: Sequence[str] = ()  # the untracked paths that the setup has made
    setup: str | None = None  # a digest of what the last setup that succeeded depended on
    is_setting_up: bool = False
    is_checking: bool = False


class Reading(NamedTuple):
    """A folder's files as a tree."""

    tree: str
    nested: list[str]  # the other repositories in it, whose files no tree can hold


class Folder:
    def __init__(self, branches: Branches, name: str) -> None:
        self.branches = branches
        self.name = name
        self.path = f"{branches.worktrees}/{names.plain(name)}"
        self.private = f"{branches.private}/{names.plain(name)}"
        self._index = f"{self.private}/index"
        self.git = Git(branches.repo.git, self.path, has_files=True, index=self._index)
        self.state = self.read_state() or State(name, 0)

    @classmethod
    def all_of(cls, branches: Branches) -> list["Folder"]:
        return [cls(branches, state.name) for state in _states(f"{glob.escape(branches.private)}/*")]

    @property
    def exists(self) -> bool:
        """Removing all that is in a folder, `.git` among it, is no change that its worker proposes."""
        return os.path.isdir(self.path) and bool(os.listdir(self.path))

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
    def locked(self) -> Iterator[None]:
        """Only one process works on a folder at a time. Our git holds the lock too, so no lock of git's can be live."""
        disk.make_folder(self.private)
        with _lock(f"{self.private}.lock") as descriptor:
            self.git.keep_open = (descriptor,)
            with suppress(FileNotFoundError):
                os.unlink(f"{self._index}.lock")
            self.state = self.read_state() or State(self.name, 0)
            try:
                yield
            finally:
                self.git.keep_open = ()

    # Being a worktree

    def make(self, commit: str) -> None:
        """Make the folder, or mend it if it was deleted or git has forgotten it. A new one is empty."""
        if not self.exists:
            self._start_empty()
        elif not os.path.exists(self._index) and os.listdir(self.path) != [".git"]:  # we have lost our record of it
            self.record(saved=self.state.saved or commit, base=self.state.base or commit)
            self.git.run("read-tree", self.state.saved)
        elif not self.state.saved and self.state.target:  # we were killed as we first filled it
            self.record(saved=self.state.target, base=self.state.target)
        if not (
            self.state.slot and self.state.admin and os.path.exists(f"{self.state.admin}/HEAD") and self._is_known()
        ):
            self._register(self.state.saved or commit)
        pointer = os.fsencode(f"gitdir: {self.state.admin}\n")
        if not os.path.isdir(f"{self.path}/.git") and _contents(f"{self.path}/.git") != pointer:
            disk.write(f"{self.path}/.git", pointer, via=self.private)

    def _start_empty(self) -> None:
        self.record(saved="", branch=None, purpose=None, request=None, target=None, made=(), setup=None)
        with suppress(FileNotFoundError):
            os.unlink(self._index)
        os.makedirs(self.path, exist_ok=True)

    def _is_known(self) -> bool:
        """Whether git's record is still of this folder. Once it has forgotten one, it may give its name to another."""
        named = os.fsdecode(_contents(f"{self.state.admin}/gitdir")).removesuffix("\n")
        return os.path.dirname(named) == os.path.realpath(self.path)

    def _register(self, commit: str) -> None:
        """Git adds a worktree only in an empty folder, so it is added elsewhere and then told where it really is."""
        everyone = os.path.dirname(self.branches.worktrees)
        draft = f"{self.private}/draft/team-{os.path.basename(self.path)}"
        with _lock(f"{everyone}/.lock"):  # git cannot add two at once, and a slot is for the whole computer
            shutil.rmtree(os.path.dirname(draft), ignore_errors=True)
            self.branches.git.run("worktree", "add", "--quiet", "--force", "--detach", "--no-checkout", draft, commit)
            admin = Git(None, draft).text("rev-parse", "--absolute-git-dir")
            disk.write(f"{admin}/gitdir", os.fsencode(f"{os.path.realpath(self.path)}/.git\n"))
            shutil.rmtree(os.path.dirname(draft))
            taken = {state.slot for state in _states(f"{glob.escape(everyone)}/*/.private/*")}
            self.record(admin=admin, slot=self.state.slot or min(set(range(1, len(taken) + 2)) - taken))
        if self.state.saved:
            self.show(self.state.saved, None)

    def erase(self) -> None:
        """Delete the folder, and all that git and we know of it. `git worktree prune` would touch the user's too."""
        if self.state.admin and self._is_known():
            shutil.rmtree(self.state.admin)
        self.record(saved="", branch=None, request=None)
        for folder in (self.path, self.private):
            if os.path.lexists(folder):
                shutil.rmtree(folder)

    # What the worker's own git sees

    def own_git(self) -> Git:
        return Git(self.state.admin, self.private, index=f"{self.private}/no-index")

    def show(self, commit: str, branch: str | None) -> None:
        """Set the worktree's HEAD and index, so that `git status` there shows only what changes from now on."""
        head = f"ref: refs/heads/{branch}" if branch else commit
        if _contents(f"{self.state.admin}/HEAD") != os.fsencode(f"{head}\n"):
            words = (
                ("symbolic-ref", "HEAD", f"refs/heads/{branch}")
                if branch
                else ("update-ref", "--no-deref", "HEAD", commit)
            )
            self.own_git().run(*words)
        with disk.replacing(f"{self.state.admin}/index") as draft:
            shutil.copy2(self._index, draft)  # with its time, by which git knows which files may have changed unseen

    def forget_unfinished(self) -> None:
        for path in (f"{self.state.admin}/{name}" for name in _UNFINISHED):
            if os.path.isdir(path):
                shutil.rmtree(path)
            elif os.path.exists(path):
                os.unlink(path)

    # From files to a tree

    def untracked(self, *options: str, with_ignored: bool = False) -> list[str]:
        """The untracked paths, apart from those that were copied, or made by the setup or a harness."""
        ours = [*_LITTER, *map(pattern_of, (*self.state.copied, *self.state.made))]
        excludes = [] if with_ignored else ["--exclude-standard", *(f"--exclude={pattern}" for pattern in ours)]
        return self.git.fields("ls-files", "-z", "--others", *options, *excludes)

    def read(self, base: str) -> Reading:
        """Put all of the folder that may be committed into our index, and make a tree of that."""
        changed = self._changed_tracked()
        submodules = [path for path, mode in changed.items() if mode == _SUBMODULE]
        untracked = self.untracked()
        nested = [path.removesuffix("/") for path in untracked if path.endswith("/")]
        new = [path for path in untracked if not path.endswith("/")]
        self._add([path for path in changed if path not in submodules])
        if self._ignore_rules_differ(base, [*changed, *new]):
            self._drop_newly_ignored(base)
            new = self.not_ignored_at(base, new)
        self._add(new)
        return Reading(self.git.text("write-tree"), nested + submodules)

    def _changed_tracked(self) -> dict[str, str]:
        """Each tracked path that may differ from our index, with the mode that it has now."""
        fields = self.git.fields("diff-files", "-z", "--raw", "--ignore-submodules=none")
        return {path: entry.split()[1] for entry, path in zip(fields[0::2], fields[1::2], strict=True)}

    def _add(self, paths: list[str]) -> None:
        if paths:
            self.git.run("update-index", "--add", "--remove", "--replace", "-z", "--stdin", given=as_input(paths))

    def _ignore_rules_differ(self, base: str, paths: list[str]) -> bool:
        if any(os.path.basename(path) == ".gitignore" for path in paths):
            return True
        if not paths or self.state.saved == base:
            return False
        return not self.git.succeeds("diff-index", "--cached", "--quiet", base, "--", _IGNORE_FILES)

    def _drop_newly_ignored(self, base: str) -> None:
        """A file that this task has added, and now ignores, is no longer meant."""
        added = self.git.fields("diff-index", "--cached", "-z", "--name-only", "--diff-filter=A", base)
        ignored = set(self.git.fields("ls-files", "-z", "--cached", "--ignored", "--exclude-standard"))
        dropped = [path for path in added if path in ignored]
        self.git.run("update-index", "--force-remove", "-z", "--stdin", given=as_input(dropped))

    def not_ignored_at(self, base: str, paths: list[str]) -> list[str]:
        """Those of these paths that the rules of `base` do not ignore. They are asked in a folder with only those."""
        rules = f"{self.private}/rules"
        shutil.rmtree(rules, ignore_errors=True)
        os.mkdir(rules)
        git = Git(self.branches.repo.git, rules, has_files=True, index=f"{rules}.index")
        with suppress(FileNotFoundError):
            os.unlink(f"{rules}.index.lock")
        git.run("read-tree", base)
        git.run("checkout-index", "-z", "--stdin", given=as_input(git.fields("ls-files", "-z", "--", _IGNORE_FILES)))
        given = as_input([f"./{path}" for path in paths])  # or a name that begins with a colon would be taken as magic
        ignored = set(git.fields("check-ignore", "--no-index", "-z", "--stdin", given=given, fine=(0, 1)))
        return [path for path in paths if f"./{path}" not in ignored]

    def is_ours(self, path: str) -> bool:
        """Whether a path was copied, or made by the setup, or is in a folder that was."""
        ours = (*self.state.copied, *self.state.made, *(pattern[1:] for pattern in _LITTER))
        return any(path == it or (it.endswith("/") and path.startswith(it)) for it in ours)

    def peek(self) -> str:
        """The tree that a save would commit, which leaves our index as it is. The caller holds the lock."""
        own_git = self.git
        shutil.copy2(self._index, f"{self._index}.peek")
        self.git = Git(self.branches.repo.git, self.path, has_files=True, index=f"{self._index}.peek")
        try:
            return self.read(self.state.base).tree
        finally:
            self.git = own_git

    def being_edited(self) -> list[str]:
        """The tracked files that differ from the work's base. It takes no lock, and writes nothing."""
        return self.git.fields("diff-index", "-z", "--name-only", "--ignore-submodules", self.state.base)

    # From a tree to files

    def fill(self, commit: str) -> None:
        """Make the tracked files those of a commit. Whatever they were is lost, so the caller has saved it."""
        self.git.run("read-tree", "--reset", "-u", commit)

    def clean(self) -> None:
        """Delete all untracked files, ignored ones too, except those that were copied or that the setup has made."""
        kept = [f"--exclude={pattern_of(path)}" for path in (*self.state.copied, *self.state.made)]
        self.git.run("clean", "--quiet", "-ffdx", *kept)


def pattern_of(path: str) -> str:
    """A pattern of `.gitignore` that matches only this path."""
    return "/" + re.sub(r"([\\*?\[ ])", r"\\\1", path)


@contextmanager
def _lock(path: str) -> Iterator[int]:
    with open(path, "ab") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        try:
            yield file.fileno()
        finally:
            fcntl.flock(file, fcntl.LOCK_UN)  # a filter that git has started may live on, with a copy of it


def _states(pattern: str) -> list[State]:
    found = [_contents(path) for path in sorted(glob.glob(f"{pattern}/state.json"))]
    return [State(**json.loads(text)) for text in found if text]


def _contents(path: str) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read()
    except (FileNotFoundError, NotADirectoryError):
        return b""
