"""Files that outlast a power cut, and that stay their owner's when root writes them."""

import errno
import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from teammates.protocol.names import key_of

Path = str | os.PathLike[str]
_NOT_OFFERED = (errno.ENOTSUP, errno.EOPNOTSUPP, errno.ENOTTY, errno.EINVAL)


def sync(fd: int) -> None:
    if hasattr(fcntl, "F_FULLFSYNC"):  # on macOS, fsync stops at the drive's cache
        try:
            fcntl.fcntl(fd, fcntl.F_FULLFSYNC)
        except OSError as error:
            if error.errno not in _NOT_OFFERED:  # After a real failure, a second sync may claim a false success.
                raise
            os.fsync(fd)  # the most that SMB and some other volumes do
    else:
        os.fdatasync(fd)


def sync_path(path: Path) -> None:
    fd = os.open(path, os.O_RDONLY)
    try:
        sync(fd)
    finally:
        os.close(fd)


def is_same(one: str | None, other: str | None) -> bool:
    """Whether two paths name one file. Where the disk ignores case, even a real path has several spellings."""
    if one is None or other is None:
        return False
    try:
        return one == other or os.path.samefile(one, other) or _are_spellings(one, other)
    except (OSError, ValueError):
        return False


def _are_spellings(one: str, other: str) -> bool:
    """Both exist. FUSE may give each spelling an inode of its own, but a folder still lists only one of them."""
    if one == other or key_of(one) != key_of(other):
        return one == other
    above, name = os.path.split(one)
    other_above, other_name = os.path.split(other)
    lists_both = name != other_name and {name, other_name} <= set(os.listdir(above))
    return not lists_both and _are_spellings(above, other_above)


def is_inside(path: str, folder: str) -> bool:
    """Whether a path, which need not exist, is this folder or lies in it, however either is spelled."""
    path, folder = os.path.realpath(path), os.path.realpath(folder)
    return is_same("/".join(path.split("/")[: folder.count("/") + 1]), folder)


def give_to_owner(path: Path) -> None:
    """Let what root has made belong to the owner of the folder that it is in. For new folders, go from the top down."""
    if os.geteuid() == 0:
        with suppress(OSError):  # a container's root may not be able to
            folder = os.stat(os.path.dirname(path))
            if folder.st_uid != 0:
                os.chown(path, folder.st_uid, folder.st_gid, follow_symlinks=False)


def make_folder(folder: Path) -> None:
    """Make a folder, and any above it, that only their owner may enter."""
    if not os.path.isdir(folder):
        above = os.path.dirname(os.path.abspath(folder))
        make_folder(above)
        os.makedirs(folder, 0o700, exist_ok=True)
        give_to_owner(folder)
        sync_path(above)


def move(source: str, target: str) -> None:
    os.rename(source, target)
    for path in (target, source):
        sync_path(os.path.dirname(path))


@contextmanager
def replacing(path: Path, *, durable: bool = True, via: Path | None = None) -> Iterator[str]:
    """Replace a file atomically. This gives the path of an empty file, which takes the place of `path` at the end.

    Only its owner may read it. It is made beside `path`, or in the folder `via`.
    """
    import tempfile

    folder = os.path.dirname(path)
    try:
        fd, draft = tempfile.mkstemp(dir=via or folder, prefix=".teammates.tmp-")
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(via or folder)) from None  # not the name that we made up
    try:
        yield draft
        _keep_owner(draft, path)
        if durable:
            sync(fd)
        os.replace(draft, path)
    except BaseException:
        with suppress(FileNotFoundError):
            os.unlink(draft)
        raise
    finally:
        os.close(fd)
    if durable:
        sync_path(folder)


def _keep_owner(draft: str, path: Path) -> None:
    give_to_owner(draft)
    with suppress(OSError):
        old = os.stat(path)
        os.chown(draft, old.st_uid, old.st_gid)


def write(path: Path, data: bytes, *, durable: bool = True, via: Path | None = None) -> None:
    """Replace a file whole, and make its folder if need be."""
    make_folder(os.path.dirname(path))
    with replacing(path, durable=durable, via=via) as draft, open(draft, "wb") as file:
        file.write(data)
