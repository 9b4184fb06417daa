"""Attachments: the team's own copies, at `files/<message id>/<place>/<name>`."""

import os
import stat
from collections.abc import Sequence

from teammates.protocol import limits
from teammates.protocol.errors import Refused
from teammates.protocol.messages import Attachment, check_attachments, is_id
from teammates.store.home import sync, sync_path

_NAME_BYTES = 255


def path_of(root: str, id: str, place: int, name: str) -> str:
    return f"{root}/files/{id}/{place}/{name}"


def is_safe(id: str, name: str) -> bool:
    """Whether these may become part of a path."""
    plain = name.isprintable() and "/" not in name and name not in ("", ".", "..")
    return is_id(id) and plain and len(name.encode()) <= _NAME_BYTES


def copy_in(root: str, id: str, paths: Sequence[str | os.PathLike[str]]) -> tuple[Attachment, ...]:
    """Copy files for a new message, and sync them. Nothing is copied if they are over a limit."""
    check_attachments(len(paths), sum(_size(path) for path in paths))
    attachments = []
    for place, path in enumerate(paths):
        name = "".join(letter if letter.isprintable() else "_" for letter in os.path.basename(path))
        with open(path, "rb") as file:
            data = file.read(limits.ATTACHMENT_BYTES + 1)
        attachments.append(Attachment(name, write(root, id, place, name, 0, data), len(data)))
    return tuple(attachments)


def _size(path: str | os.PathLike[str]) -> int:
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        raise Refused("bad_attachment", f"Cannot attach {os.fspath(path)!r}: there is no such file.") from None
    if not stat.S_ISREG(status.st_mode) or not os.access(path, os.R_OK):
        raise Refused("bad_attachment", f"Cannot attach {os.fspath(path)!r}: it is not a regular, readable file.")
    return status.st_size


def write(root: str, id: str, place: int, name: str, start: int, data: bytes) -> str:
    path = path_of(root, id, place, name)
    os.makedirs(os.path.dirname(path), 0o700, exist_ok=True)
    with open(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
        file.seek(start)
        file.write(data)
        file.flush()
        sync(file.fileno())
    if start == 0:
        for folder in (f"{root}/files/{id}/{place}", f"{root}/files/{id}", f"{root}/files"):
            sync_path(folder)
    return path


def read(path: str, start: int) -> bytes:
    with open(path, "rb") as file:
        file.seek(start)
        return file.read(limits.CHUNK_BYTES)


def is_whole(attachment: Attachment) -> bool:
    """Whether all of a file from another machine is here, or all that will ever come."""
    if os.path.exists(attachment.path) and os.path.getsize(attachment.path) >= attachment.size:
        return True
    return os.path.exists(f"{os.path.dirname(attachment.path)}.lost")


def mark_lost(root: str, id: str, place: int, name: str) -> None:
    """Note that the sender no longer has a file. A part of it must not pass for the whole."""
    os.unlink(write(root, id, place, name, 0, b""))
    os.close(os.open(f"{root}/files/{id}/{place}.lost", os.O_CREAT, 0o600))


def remove(root: str, id: str) -> None:
    import shutil

    shutil.rmtree(f"{root}/files/{id}", ignore_errors=True)
