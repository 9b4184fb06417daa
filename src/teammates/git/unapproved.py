"""A harness obeys the settings in its folder, so changes to those must not be there until the human has approved them.

Whenever we fill a member's folder, such a file is left as the team's code has it, and the changed one stands beside it
under a name that no harness reads. Reading the folder undoes that, so commits hold the work as it was written.
"""

from typing import NamedTuple

from teammates.git import differences, files
from teammates.git.branches import Branches
from teammates.git.command import Git, as_input
from teammates.git.folder import Folder

CHANGED = ".unapproved"  # ends the name of the changed file
DELETED = ".unapproved-deletion"  # ends the name of a copy of a file that the work deletes
_ABSENT = "000000"  # as a mode


class Disarmed(NamedTuple):
    """What a folder is filled with, in place of a commit."""

    tree: str
    approved: str | None = None  # the commit that the settings come from, if any have been held back
    paths: tuple[str, ...] = ()  # those settings


class _Entry(NamedTuple):
    mode: str
    blob: str

    def at(self, path: str) -> str:
        """As `update-index` reads it."""
        return f"{self.mode} {self.blob}\t{path}"

    def gone_from(self, path: str) -> str:
        return self._replace(mode=_ABSENT).at(path)


def disarm(folder: Folder, commit: str) -> Disarmed:
    branches = folder.branches
    tip = branches.commit_of(branches.repo.branch)
    if tip is None or commit == tip:
        return Disarmed(commit)
    approved = branches.fork_point(commit, tip) or tip
    changed = _differing(branches, approved, commit)
    paths = [path for path in changed if differences.is_harness_setting(path)]
    if paths:  # a change may have landed in another commit
        not_landed = _differing(branches, tip, commit)
        paths = [path for path in paths if path in not_landed]
    if not paths:
        return Disarmed(commit)
    as_approved = []
    stand_ins = []
    for path in paths:
        old, new = changed[path]
        as_approved.append(new.gone_from(path) if old.mode == _ABSENT else old.at(path))
        stand_ins.append(old.at(path + DELETED) if new.mode == _ABSENT else new.at(path + CHANGED))
    return Disarmed(_edited(folder, commit, as_approved + stand_ins), approved, tuple(paths))


def restore(folder: Folder, tree: str) -> str:
    """The work that a folder's files stand for. A setting that has been edited anew counts before its stand-in."""
    if folder.state.approved is None:
        return tree
    changed = _differing(folder.branches, folder.state.approved, tree)
    removals = []
    restored = []
    for name, (old, new) in changed.items():
        path = setting_behind(name)
        if path and old.mode == _ABSENT:
            removals.append(new.gone_from(name))
            if path not in changed:
                restored.append(new.gone_from(path) if name.endswith(DELETED) else new.at(path))
    return _edited(folder, tree, removals + restored) if removals else tree


def setting_behind(name: str) -> str | None:
    """The path that a file stands in for, if it does."""
    path = name.removesuffix(DELETED if name.endswith(DELETED) else CHANGED)
    return path if path != name and differences.is_harness_setting(path) else None


def _differing(branches: Branches, old: str, new: str) -> dict[str, tuple[_Entry, _Entry]]:
    fields = branches.git.fields("diff-tree", "-r", "-z", "--no-renames", "--raw", old, new)
    found = {}
    for facts, path in zip(fields[0::2], fields[1::2], strict=True):
        old_mode, new_mode, old_blob, new_blob, _ = facts.removeprefix(":").split()
        found[path] = _Entry(old_mode, old_blob), _Entry(new_mode, new_blob)
    return found


def _edited(folder: Folder, tree: str, entries: list[str]) -> str:
    """The caller holds the folder's lock."""
    index = f"{folder.index}.edit"
    files.delete(f"{index}.lock")
    git = Git(folder.branches.repo.git, folder.private, index=index)
    git.run("read-tree", tree)
    git.run("update-index", "-z", "--index-info", given=as_input(entries))
    return git.text("write-tree")
