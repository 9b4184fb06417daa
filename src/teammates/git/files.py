"""These are the few things that worktrees need done to plain files."""

import fcntl
import os
import shutil
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager


def contents(path: str) -> bytes:
    """A file that is not there counts as empty."""
    try:
        with open(path, "rb") as file:
            return file.read()
    except (FileNotFoundError, NotADirectoryError):
        return b""


@contextmanager
def locked(path: str, on_wait: Callable[[], object] = lambda: None) -> Iterator[int]:
    with open(path, "ab") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            on_wait()
            fcntl.flock(file, fcntl.LOCK_EX)
        try:
            yield file.fileno()
        finally:
            fcntl.flock(file, fcntl.LOCK_UN)  # a filter that git has started may live on, with a copy of it


def is_folder(path: str) -> bool:
    """A link to a folder is not one."""
    return os.path.isdir(path) and not os.path.islink(path)


def leaves(top: str, folder: str) -> Iterator[str]:
    """The files and the empty folders in a folder. All paths are from `top`, and a folder's ends with a slash."""
    entries = list(os.scandir(f"{top}/{folder}"))
    if not entries:
        yield folder
    for entry in entries:
        if entry.is_dir(follow_symlinks=False):
            yield from leaves(top, f"{folder}{entry.name}/")
        else:
            yield folder + entry.name


def make_writable(folder: str) -> None:
    """Some tools leave folders that even their owner may not empty."""
    os.chmod(folder, os.stat(folder).st_mode | stat.S_IRWXU)
    for entry in list(os.scandir(folder)):
        if entry.is_dir(follow_symlinks=False):
            make_writable(entry.path)


def delete(path: str) -> None:
    """Delete whatever is there, if anything."""
    if is_folder(path):
        make_writable(path)
        shutil.rmtree(path)
    elif os.path.lexists(path):
        os.unlink(path)


def unused(path: str) -> str:
    """This path, or one like it at which there is nothing yet."""
    while os.path.lexists(path):
        path += "~"
    return path
