"""This reads a folder's files into a tree, and leaves out all that must never be committed."""

import hashlib
import os
import shutil
from collections.abc import Sequence
from typing import NamedTuple

from teammates.git import files, unapproved
from teammates.git.command import Git, as_input
from teammates.git.folder import Folder, pattern_of
from teammates.protocol import limits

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
_LIST_DIFFERING = ("diff-files", "-z", "--raw", "--ignore-submodules=none")
# Modes in the index
_DELETED = "000000"
_PLAIN_FILES = ("100644", "100755")
_SUBMODULE = "160000"
_SHA1_CHARS = 40


class Reading(NamedTuple):
    """A folder's files as a tree."""

    tree: str
    nested: list[str]  # the other repositories and changed submodules in it, whose files no tree can hold
    left_out: list[str]  # the new files that are not ignored now, but were at the base


def read(folder: Folder, base: str) -> Reading:
    """Put all of the folder that may be committed into our index, and make a tree of that."""
    differing, others = folder.git.fields_of_both(_LIST_DIFFERING, _list_untracked(folder))
    changed = _changed_tracked(folder, differing)
    if deleted := [path for path, mode in changed.items() if mode == _DELETED]:
        _remove(folder, deleted)
        others = untracked(folder)  # a folder may have taken a file's place
    edited = [path for path, mode in changed.items() if mode not in (_DELETED, _SUBMODULE)]
    new = [path for path in others if not path.endswith("/")]
    left_out = []
    if _ignore_rules_differ(folder, base, [*changed, *new]):
        dropped = _newly_ignored(folder, base)
        _remove(folder, list(dropped))
        edited = [path for path in edited if path not in dropped]
        allowed = not_ignored_at(folder, base, new)
        left_out = sorted(set(new) - set(allowed))
        new = allowed
    if edited or new:
        folder.git.run("update-index", "--add", "--remove", "--replace", "-z", "--stdin", given=as_input(edited + new))
    nested = [path.removesuffix("/") for path in others if path.endswith("/")]
    nested += [path for path, mode in changed.items() if mode == _SUBMODULE]
    tree = unapproved.restore(folder, folder.git.text("write-tree"))
    return Reading(tree, nested + _written_into_empty_submodules(folder), left_out)


def peek(folder: Folder) -> str:
    """The tree that a save would commit, which leaves our index as it is. The caller holds the lock."""
    index = f"{folder.index}.peek"
    files.delete(f"{index}.lock")
    shutil.copy2(folder.index, index)
    twin = Folder(folder.branches, folder.name)
    twin.git = Git(folder.branches.repo.git, folder.path, has_files=True, index=index)
    return read(twin, folder.state.base).tree


def _remove(folder: Folder, paths: list[str]) -> None:
    """It is forced, as git would not look for a file whose folder has become a link."""
    if paths:
        folder.git.run("update-index", "--force-remove", "-z", "--stdin", given=as_input(paths))


# Tracked files


def _changed_tracked(folder: Folder, fields: list[str]) -> dict[str, str]:
    """Each tracked path that may differ from our index, with the mode that it has now."""
    changed = {}
    for entry, path in zip(fields[0::2], fields[1::2], strict=True):
        old_mode, mode, blob, *_ = entry.removeprefix(":").split()
        if not (mode == old_mode and mode in _PLAIN_FILES and is_blob(f"{folder.path}/{path}", blob)):
            changed[path] = mode
    return changed


def is_blob(path: str, blob: str) -> bool:
    """Git takes a file for changed if it was committed against the rules for line ends or filters. It is not."""
    if os.path.getsize(path) > limits.LARGE_FILE_BYTES or not os.path.isfile(path):
        return False
    data = files.contents(path)
    algorithm = "sha1" if len(blob) == _SHA1_CHARS else "sha256"
    return hashlib.new(algorithm, b"blob %d\0%b" % (len(data), data)).hexdigest() == blob


def submodules(folder: Folder) -> dict[str, str]:
    """The commit of each."""
    if not os.path.exists(f"{folder.path}/.gitmodules"):
        return {}
    entries = [entry.split("\t", 1) for entry in folder.git.fields("ls-files", "-z", "--stage")]
    return {path: facts.split()[1] for facts, path in entries if facts.startswith(_SUBMODULE)}


def _written_into_empty_submodules(folder: Folder) -> list[str]:
    """Git sees no file in a submodule that has not been filled."""
    places = {path: f"{folder.path}/{path}" for path in submodules(folder)}
    held = {path: os.listdir(place) for path, place in places.items() if files.is_folder(place)}
    return [path for path, names in held.items() if names and ".git" not in names]


# Untracked files


def untracked(folder: Folder, *options: str, with_ignored: bool = False) -> list[str]:
    """The untracked paths, apart from those that were copied, or made by the setup or a harness."""
    return folder.git.fields(*_list_untracked(folder, *options, with_ignored=with_ignored))


def _list_untracked(folder: Folder, *options: str, with_ignored: bool = False) -> list[str]:
    ours = [*_LITTER, *map(pattern_of, (*folder.state.copied, *folder.state.made))]
    excludes = [] if with_ignored else ["--exclude-standard", *(f"--exclude={pattern}" for pattern in ours)]
    return ["ls-files", "-z", "--others", *options, *excludes]


def is_ours(folder: Folder, path: str) -> bool:
    """Whether a path was copied, or made by the setup or a harness, or is in a folder that was."""
    return is_brought(folder, path) or _is_among(path, folder.state.made)


def is_brought(folder: Folder, path: str) -> bool:
    """Whether a path was copied or made by a harness, and so is no work of the project's."""
    return _is_among(path, (*folder.state.copied, *(pattern[1:] for pattern in _LITTER)))


def _is_among(path: str, places: Sequence[str]) -> bool:
    return any(path == it or (it.endswith("/") and path.startswith(it)) for it in places)


def _ignore_rules_differ(folder: Folder, base: str, paths: list[str]) -> bool:
    if any(os.path.basename(path) == ".gitignore" for path in paths):
        return True
    if not paths or folder.state.saved == base:
        return False
    return not folder.git.succeeds("diff-index", "--cached", "--quiet", base, "--", _IGNORE_FILES)


def _newly_ignored(folder: Folder, base: str) -> set[str]:
    """A file that this task has added, and now ignores, is no longer meant."""
    added = folder.git.fields("diff-index", "--cached", "-z", "--name-only", "--diff-filter=A", base)
    added = [path for path in added if not unapproved.setting_behind(path)]
    return set(added) & set(folder.git.fields("ls-files", "-z", "--cached", "--ignored", "--exclude-standard"))


def not_ignored_at(folder: Folder, base: str, paths: list[str]) -> list[str]:
    """Those of these paths that the rules of `base` do not ignore. They are asked in a folder with only those."""
    rules = f"{folder.private}/rules"
    files.delete(rules)
    files.delete(f"{rules}.index.lock")
    os.mkdir(rules)
    git = Git(folder.branches.repo.git, rules, has_files=True, index=f"{rules}.index")
    git.run("read-tree", base)
    git.run("checkout-index", "-z", "--stdin", given=as_input(git.fields("ls-files", "-z", "--", _IGNORE_FILES)))
    given = as_input([f"./{path}" for path in paths])  # or a name that begins with a colon would be taken as magic
    ignored = set(git.fields("check-ignore", "--no-index", "-z", "--stdin", given=given, fine=(0, 1)))
    return [path for path in paths if f"./{path}" not in ignored]
