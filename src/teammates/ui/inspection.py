"""Looking at a store that may be damaged, read-only or from a newer version, without changing a byte of it."""

import os
from collections.abc import Callable
from contextlib import closing
from typing import NamedTuple
from urllib.parse import quote

import apsw

from teammates.protocol.errors import TeamError
from teammates.protocol.rows import MemberRow
from teammates.store.database import FORMAT, QUERIES
from teammates.store.home import DATABASE
from teammates.system import bells

_STEPS = 100_000  # of SQLite's machine, between calls that show progress and let Ctrl-C in


class Glance(NamedTuple):
    members: list[MemberRow]
    problem: TeamError | None = None


def glance(root: str, verify: Callable[[], None] | None = None) -> Glance:
    """With `verify`, every page and index is checked, and it is called now and then meanwhile."""
    path = f"{root}/{DATABASE}"
    # With no log there is no writer. Even a read-only connection would make a log, unless it is told so.
    at_rest, changed = not os.path.exists(f"{path}-wal"), os.stat(path).st_mtime_ns
    uri = f"file:{quote(os.fsencode(path))}?{'immutable=1' if at_rest else 'mode=ro'}"
    try:
        with closing(apsw.Connection(uri, apsw.SQLITE_OPEN_READONLY | apsw.SQLITE_OPEN_URI)) as db:
            db.set_busy_timeout(10_000)
            return _read(db, verify)
    except (apsw.CorruptError, apsw.NotADBError, apsw.SQLError) as error:
        if at_rest and os.stat(path).st_mtime_ns != changed:  # a writer came after all
            return glance(root, verify)
        return Glance([], TeamError("damaged", f"the store is damaged, and was left as it is: {error}"))
    except apsw.Error as error:
        return Glance([], TeamError("unreadable", f"the store cannot be read: {error}"))


def _read(db: apsw.Connection, verify: Callable[[], None] | None) -> Glance:
    version = db.pragma("user_version")
    if version > FORMAT:
        found = f"format {version}; this one reads up to {FORMAT}"
        return Glance([], TeamError("newer_store", f"the store is from a newer version of teammates ({found})"))
    if verify:
        db.set_progress_handler(lambda: bool(verify()), _STEPS)
        if (verdict := db.pragma("integrity_check", 1)) != "ok":
            raise apsw.CorruptError(verdict)
    rows = db.execute(QUERIES["members"])
    members = (
        MemberRow(**dict(zip(MemberRow.columns, row, strict=False))) for row in rows
    )  # an older format has fewer columns
    return Glance([member for member in members if not member.gone])


def is_live(root: str, seat: str | None) -> bool:
    """Whether a process holds this seat. Unlike the engine's own check, it clears nothing away."""
    return seat is not None and seat in bells.living(root)
