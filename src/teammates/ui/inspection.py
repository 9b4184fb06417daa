"""This module reads a store that may be damaged, read-only or from a newer version, and changes no byte of it."""

import json
import os
from collections.abc import Callable
from contextlib import closing
from typing import NamedTuple
from urllib.parse import quote

import apsw

from teammates.protocol.errors import TeamError
from teammates.protocol.repository import Repo
from teammates.protocol.rows import MemberRow
from teammates.store import home as homes
from teammates.store.database import FORMAT, NO_SETTINGS, QUERIES
from teammates.store.home import DATABASE
from teammates.system import bells

_STEPS = 100_000  # SQLite takes this many steps between the calls that show progress and let Ctrl-C in.


class Inspection(NamedTuple):
    """The members of a team, or else why its store cannot be read."""

    members: list[MemberRow]
    problem: TeamError | None = None
    repo: Repo | None = None  # if the team is tied to one here


def inspect(root: str, verify: Callable[[], None] | None = None) -> Inspection:
    """With `verify`, every page and index is checked, and it is called now and then meanwhile."""
    path = f"{root}/{DATABASE}"
    # With no log there is no writer. Even a read-only connection would make a log, unless it is told so.
    has_no_writer = not os.path.exists(f"{path}-wal")
    changed_at = os.stat(path).st_mtime_ns
    uri = f"file:{quote(os.fsencode(path))}?{'immutable=1' if has_no_writer else 'mode=ro'}"
    try:
        with closing(apsw.Connection(uri, apsw.SQLITE_OPEN_READONLY | apsw.SQLITE_OPEN_URI)) as db:
            db.set_busy_timeout(10_000)
            return _read(db, verify)
    except (apsw.CorruptError, apsw.NotADBError, apsw.SQLError) as error:
        if has_no_writer and os.stat(path).st_mtime_ns != changed_at:  # A writer came after all.
            return inspect(root, verify)
        return Inspection([], TeamError("damaged", f"the store is damaged, and was left as it is: {error}"))
    except apsw.Error as error:
        return Inspection([], TeamError("unreadable", f"the store cannot be read: {error}"))


def _read(db: apsw.Connection, verify: Callable[[], None] | None) -> Inspection:
    version = db.pragma("user_version")
    if version > FORMAT:
        found = f"format {version}; this one reads up to {FORMAT}"
        return Inspection([], TeamError("newer_store", f"the store is from a newer version of teammates ({found})"))
    if verify:
        db.set_progress_handler(lambda: bool(verify()), _STEPS)
        if (verdict := db.pragma("integrity_check", 1)) != "ok":
            raise apsw.CorruptError(verdict)
    if db.execute("SELECT count(*) FROM settings").get != 1:
        raise apsw.CorruptError(NO_SETTINGS)
    rows = db.execute(QUERIES["members"])
    # A store of an older format has fewer columns.
    members = [MemberRow(**dict(zip(MemberRow.columns, row, strict=False))) for row in rows]
    return Inspection([member for member in members if not member.gone], repo=_repo(db))


def _repo(db: apsw.Connection) -> Repo | None:
    if not db.table_exists(None, "repository"):  # as in an older format
        return None
    text = db.execute("SELECT repo FROM repository").get
    return Repo(**json.loads(text)) if text else None


def has_worktrees(root: str) -> bool:
    """Whether a team may have worktrees and branches here. An archive's stay with the team that took its place."""
    if homes.is_archive(root):
        return False
    return homes.repository_of(root) is not None or os.path.isdir(homes.worktrees_of(root))


def running(root: str, members: list[MemberRow]) -> dict[str, int]:
    """The process id of each member whose seat is held. Unlike the engine's own check, this clears nothing away."""
    living = set(bells.living(root))
    seats = {member.name: member.seat for member in members if member.seat}
    return {name: int(bells.process_of(seat)) for name, seat in seats.items() if seat in living}
