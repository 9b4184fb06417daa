"""A worker may mean files to land that no commit of ours takes: it has staged them, or has moved them there."""

import os
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from functools import cache

from teammates.git import files, reading
from teammates.git.command import Git, GitFailed
from teammates.git.folder import Folder
from teammates.protocol import limits


def staged(folder: Folder) -> list[str]:
    """The new files that are in the worker's own index, or were before a save replaced that."""
    state = folder.state
    found = list(state.staged)
    with suppress(GitFailed):  # the index is the worker's to spoil
        git = Git(state.admin, folder.private, index=f"{state.admin}/index")
        found += git.fields("diff-index", "--cached", "-z", "--name-only", "--diff-filter=A", state.saved)
    return found


def among(folder: Folder, paths: Sequence[str]) -> list[str]:
    """Those of these paths that are the worker's files, and not in our index. The caller has just read the folder."""
    tracked = set(folder.git.fields("ls-files", "-z")) if paths else set()
    return sorted(path for path in set(paths) - tracked if _is_workers_file(folder, path))


def moved(folder: Folder, base: str, tree: str) -> list[str]:
    """The ignored files that seem to be files that the work deletes, and what lies with them in an ignored folder."""
    listing = ("diff-tree", "-r", "-z", "--name-only", "--no-renames", "--diff-filter=D", base, tree)
    deleted = set(folder.git.fields(*listing))
    ignored = reading.untracked(folder, with_ignored=True) if deleted else []
    if not ignored:
        return []
    by_name, by_size = _blobs(folder, base, deleted)
    lines_of = cache(lambda blob: set(folder.git.run("cat-file", "blob", blob).output.splitlines()))

    def is_moved(path: str) -> bool:
        """It is the same as a deleted file, or has the name of one and half of its lines."""
        place = f"{folder.path}/{path}"
        size = os.lstat(place).st_size
        namesakes = by_name.get(os.path.basename(path), ())
        if not ((namesakes or size in by_size) and _is_workers_file(folder, path)):
            return False
        if size > limits.LARGE_FILE_BYTES:
            return size in by_size
        if any(reading.is_blob(place, blob) for blob in by_size.get(size, ())):
            return True
        lines = set(files.contents(place).splitlines())
        return any(2 * len(old & lines) >= len(old) for old in map(lines_of, namesakes))

    found = []
    for path in ignored:
        with suppress(OSError):  # a build may be deleting it
            if is_moved(path):
                found.append(path)
    if not found:
        return []
    new_folders = set(map(os.path.dirname, found)) - set(map(os.path.dirname, folder.git.fields("ls-files", "-z")))
    return among(folder, found + [path for path in ignored if os.path.dirname(path) in new_folders])


def _blobs(folder: Folder, base: str, paths: set[str]) -> tuple[dict[str, set[str]], dict[int, set[str]]]:
    """The blobs that these paths have at the base, by their names and by their sizes. An empty one tells nothing."""
    by_name = defaultdict(set)
    by_size = defaultdict(set)
    for entry in folder.git.fields("ls-tree", "-r", "-z", "--long", base):
        facts, path = entry.split("\t", 1)
        _, kind, blob, size = facts.split()
        if path in paths and kind == "blob" and int(size):
            by_name[os.path.basename(path)].add(blob)
            by_size[int(size)].add(blob)
    return by_name, by_size


def _is_workers_file(folder: Folder, path: str) -> bool:
    """A copied file is not, since it may hold secrets; nor is one that a link leads to."""
    place = f"{os.path.realpath(folder.path)}/{path}"
    return os.path.isfile(place) and os.path.realpath(place) == place and not reading.is_brought(folder, path)
