"""What a task has left in its folder, and could not commit, waits aside. It must not pass for the next one's work."""

import os
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import PurePath

from teammates.git import files
from teammates.git.branches import Branches
from teammates.git.folder import Folder
from teammates.protocol import limits
from teammates.system import disk


def place_of(folder: Folder, branch: str | None = None) -> str:
    """Where the files of a branch wait while the folder is on another; or where those of all do."""
    return f"{folder.private}/aside/{os.path.basename(branch or '')}".removesuffix("/")


def put(folder: Folder, branch: str | None, paths: Sequence[str]) -> None:
    target = place_of(folder, branch or "stray")
    for path in (path.removesuffix("/") for path in paths):
        if os.path.lexists(f"{folder.path}/{path}"):
            os.makedirs(target, exist_ok=True)
            if not _move(f"{folder.path}/{path}", files.unused(f"{target}/{path}")):  # an older file is in the way
                _move(f"{folder.path}/{path}", f"{files.unused(target)}/{path}")


def bring_back(folder: Folder, branch: str) -> None:
    """What the folder has again by now stays aside."""
    source = place_of(folder, branch)
    for above, folders, names in os.walk(source):
        is_repository = above != source and ".git" in (*folders, *names)
        links = [name for name in folders if os.path.islink(f"{above}/{name}")]
        for path in [above] if is_repository else [f"{above}/{name}" for name in (*names, *links)]:
            _move(path, folder.path + path.removeprefix(source))
        if is_repository:
            folders.clear()


def left_out_of(branches: Branches) -> str:
    """Where the files are kept that tasks have meant to land and could not. Nothing of ours deletes them."""
    return f"{branches.worktrees}/.left-out"


def keep_left_out(folder: Folder, request: str, paths: Sequence[str]) -> None:
    """Only a copy is kept, since the task may come back to its folder."""
    for path in paths[: limits.LISTED_FILES]:
        target = f"{left_out_of(folder.branches)}/{request}/{path}"
        for above in map(str, PurePath(target).parents):
            if os.path.isfile(above):  # it has become a folder since its copy was made
                os.rename(above, files.unused(above))
        if not os.path.islink(f"{folder.path}/{path}"):
            disk.make_folder(os.path.dirname(target))
            files.delete(target)
            shutil.copy2(f"{folder.path}/{path}", target)


def _move(source: str, target: str) -> bool:
    """Never over another file, and never through a link. False if that leaves it where it is."""
    with suppress(FileExistsError, NotADirectoryError):
        os.makedirs(os.path.dirname(target), exist_ok=True)
    if os.path.lexists(target) or not files.is_folder(os.path.dirname(target)):
        return False
    shutil.move(source, target)
    return True
