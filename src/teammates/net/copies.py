"""This module tells a team's folder from a copy of it, such as a restored backup or a cloned disk.

No copy keeps its files' inode numbers and times of birth, and both outlast a reboot, a rename, `chmod` and `chown`.
Device numbers and change times do not, so they are left out.
"""

import ctypes
import os
import struct
from pathlib import Path
from typing import NamedTuple

import msgspec

from teammates.net.folder import Folder

_AT_FDCWD = -100
_STATX_BTIME = 0x800
_STATX = struct.Struct("=I76xqI164x")  # Of Linux's `struct statx`: which fields are filled, and the time of birth.


class Mark(NamedTuple):
    """What identifies one file or folder."""

    inode: int
    born: int  # In nanoseconds; 0 if the file system does not say.

    @classmethod
    def of(cls, path: Path) -> "Mark":
        found = os.stat(path)
        return cls(found.st_ino, int(getattr(found, "st_birthtime", 0) * 1e9) or _born_on_linux(path))

    def matches(self, other: "Mark") -> bool:
        both_know_birth = self.born and other.born
        return self.inode == other.inode and (self.born == other.born or not both_know_birth)


class _Marked(msgspec.Struct):
    """The fields of a saved `MachineKeys` that say where it last ran."""

    marks: tuple[Mark, ...] = ()
    store: str = ""


def marks_of(keys: Path) -> tuple[Mark, ...]:
    """The marks of a file of keys and of its folder. The file's own also shows a backup that was put back in place."""
    return Mark.of(keys), Mark.of(keys.parent)


def is_copy(folder: Folder, store: str = "") -> bool:
    """Whether this is not the folder in which its key last ran, or, if one is given, not the store.

    Ask before `MachineKeys.next_run`, which marks it anew.
    """
    try:
        kept = msgspec.json.decode(folder.keys.read_bytes(), type=_Marked)
    except FileNotFoundError:
        return False
    is_other_store = bool(store and kept.store) and store != kept.store
    return is_other_store or not all(map(Mark.matches, kept.marks, marks_of(folder.keys)))


def _born_on_linux(path: Path) -> int:
    statx = getattr(ctypes.CDLL(None), "statx", None)
    found = ctypes.create_string_buffer(_STATX.size)
    if statx is None or statx(_AT_FDCWD, os.fsencode(path), 0, _STATX_BTIME, found):
        return 0
    filled, seconds, nanoseconds = _STATX.unpack(found.raw)
    return int(seconds * 10**9 + nanoseconds) if filled & _STATX_BTIME else 0
