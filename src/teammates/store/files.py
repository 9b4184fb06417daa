"""Attachments: the team's own copies, at `files/<message id>/<place>/<name>`. They are read-only once whole."""

import fcntl
import os
import stat
from binascii import crc32
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress

from teammates.protocol import limits
from teammates.protocol.errors import Refused
from teammates.protocol.messages import Attachment, check_attachments, is_id
from teammates.protocol.names import FILE_NAME_BYTES
from teammates.store.home import DATABASE, path_of_attachment
from teammates.system.disk import give_to_owner, make_folder, sync, sync_path

Path = str | os.PathLike[str]


def is_safe(id: str, name: str) -> bool:
    """Whether a machine can have sent these in good faith. `path_of_attachment` makes the name plain."""
    plain = name.isprintable() and "/" not in name and name not in ("", ".", "..")
    return is_id(id) and plain and len(name.encode()) <= FILE_NAME_BYTES


def name_of(path: Path) -> str:
    return "".join(letter if letter.isprintable() else "_" for letter in os.path.basename(path))


def read_in(paths: Sequence[Path], open_teams: Collection[str]) -> list[tuple[str, bytes]]:
    """The names and contents of files to attach. Nothing is read if they are over a limit."""
    check_attachments(len(paths), sum(_size(path, open_teams) for path in paths))
    found = []
    for path in paths:
        with open(path, "rb") as file:
            found.append((name_of(path), file.read(limits.ATTACHMENT_BYTES + 1)))
    return found


def _size(path: Path, open_teams: Collection[str]) -> int:
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        raise Refused("bad_attachment", f"Cannot attach {os.fspath(path)!r}: there is no such file.") from None
    if not stat.S_ISREG(status.st_mode) or not os.access(path, os.R_OK):
        raise Refused("bad_attachment", f"Cannot attach {os.fspath(path)!r}: it is not a regular, readable file.")
    # Closing any descriptor of a file drops all of this process's locks on it, and so would corrupt the database.
    in_use = (f"{root}/{DATABASE}{ending}" for root in open_teams for ending in ("", "-wal", "-shm"))
    if any(os.path.exists(own) and os.path.samestat(status, os.stat(own)) for own in in_use):
        problem = f"Cannot attach {os.fspath(path)!r}: it is a part of a team's store, which is in use."
        raise Refused("bad_attachment", f"{problem} `team export` writes the history to a file.")
    return status.st_size


def keep(root: str, id: str, contents: list[tuple[str, bytes]]) -> tuple[Attachment, ...]:
    """Write the files of a new message, and sync them."""
    attachments = []
    for place, (name, data) in enumerate(contents):
        path = write(root, id, place, name, 0, data)
        seal(path)
        attachments.append(Attachment(name, path, len(data), crc32(data)))
    return tuple(attachments)


def write(root: str, id: str, place: int, name: str, start: int, data: bytes) -> str:
    path = path_of_attachment(root, id, place, name)
    make_folder(f"{root}/files/{id}")
    make_folder(os.path.dirname(path))
    with open(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
        file.seek(start)
        file.write(data)
        file.flush()
        sync(file.fileno())
    if start == 0:
        give_to_owner(path)
        sync_path(os.path.dirname(path))
    return path


def seal(path: str) -> None:
    os.chmod(path, 0o400)


def read(path: str, start: int) -> bytes:
    with open(path, "rb") as file:
        file.seek(start)
        return file.read(limits.CHUNK_BYTES)


def is_whole(attachment: Attachment) -> bool:
    """Whether the file is there, as it was sent."""
    try:
        with open(attachment.path, "rb") as file:
            data = file.read(attachment.size + 1)
    except OSError:
        return False
    return len(data) == attachment.size and attachment.checksum in (None, crc32(data))


def free_bytes(root: str) -> int:
    disk = os.statvfs(root)
    return disk.f_bavail * disk.f_frsize


def discard(path: str) -> None:
    with suppress(FileNotFoundError):
        os.unlink(path)


def remove(root: str, id: str) -> None:
    import shutil

    shutil.rmtree(f"{root}/files/{id}", ignore_errors=True)


@contextmanager
def sending(root: str) -> Iterator[None]:
    """Hold this from before a new message's files are written until it is kept, so that no sweep takes them."""
    with _locked(root, fcntl.LOCK_SH):
        yield


@contextmanager
def sweeping(root: str) -> Iterator[list[str]]:
    """Give the ids of all messages that have files, and keep sends out meanwhile. During a send, give none."""
    with _locked(root, fcntl.LOCK_EX | fcntl.LOCK_NB) as alone:
        yield [name for name in os.listdir(f"{root}/files") if is_id(name)] if alone else []


@contextmanager
def _locked(root: str, how: int) -> Iterator[bool]:
    fd = os.open(f"{root}/files", os.O_RDONLY)
    try:
        try:
            fcntl.flock(fd, how)
            taken = True
        except BlockingIOError:
            taken = False
        yield taken
    finally:
        fcntl.flock(fd, fcntl.LOCK_UN)  # a close would leave it to any child that was forked meanwhile
        os.close(fd)
