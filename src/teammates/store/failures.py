"""Explaining a failure of SQLite or the file system, in a message that names its cause and its cure."""

import errno
import os
from contextlib import ExitStack

import apsw

from teammates.protocol.errors import Curable, TeamError

_DESCRIPTORS_NEEDED = 4


def explain(root: str, error: Exception) -> TeamError:
    number = getattr(error, "errno", None)
    if isinstance(error, apsw.CantOpenError | apsw.IOError):
        number = _find_cause(root)
    if isinstance(error, apsw.FullError) or number in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        cure = "Free some space, perhaps with `team prune`, and try again"
        return Curable("disk_full", f"The disk that holds {root} is full", cure)
    if number in (errno.EMFILE, errno.ENFILE):
        return Curable("io", f"Cannot use {root}: too many files are open", "`ulimit -n` raises the limit")
    if isinstance(error, apsw.ReadOnlyError | apsw.CantOpenError | PermissionError) or number == errno.EROFS:
        cure = "Make it writable (in a sandbox, allow that folder), or use the team_* tools"
        return Curable("read_only", f"Cannot write to {root}: it is read-only here", cure)
    if isinstance(error, apsw.CorruptError | apsw.NotADBError):
        return TeamError("damaged", f"The store in {root} is damaged, and was left as it is: {error}.")
    if isinstance(error, apsw.ConnectionClosedError | apsw.CursorClosedError):
        return TeamError("closed", f"This connection to {root} has been closed.")
    if isinstance(error, apsw.IOError):
        return Curable("io", f"Cannot write to {root}: {error}", "Its disk may be full or failing")
    return TeamError("io", f"Cannot use {root}: {error}.")


def _find_cause(root: str) -> int | None:
    """SQLite does not say why it could not open or write a file, so test for what it needs: descriptors and space."""
    try:
        with ExitStack() as opened:
            for _ in range(_DESCRIPTORS_NEEDED):
                opened.callback(os.close, os.open(os.devnull, os.O_RDONLY))
        return errno.ENOSPC if os.statvfs(root).f_bavail == 0 else None
    except OSError as error:
        return error.errno
