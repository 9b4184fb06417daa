"""Bringing a database to today's format: a new one by `schema.sql`, and an older one by the files in `migrations/`."""

import os
from collections.abc import Callable

import apsw

from teammates.protocol.names import key_of
from teammates.system import bells
from teammates.system.lock import Lock

_HERE = os.path.dirname(__file__)


def migrate(cursor: apsw.Cursor, root: str, read_format: Callable[[], int]) -> None:
    """Do all of it in one transaction. The caller holds the write lock, and rolls back if this fails."""
    migrations = [f"migrations/{name}" for name in sorted(os.listdir(f"{_HERE}/migrations"))]
    cursor.execute("PRAGMA page_size=2048; PRAGMA auto_vacuum=INCREMENTAL; PRAGMA journal_mode=WAL").fetchall()
    cursor.connection.create_scalar_function("key_of", lambda *values: key_of(str(values[0])), 1)
    cursor.execute("BEGIN IMMEDIATE")
    found = read_format()  # Read it again, since another process may have been quicker.
    if 0 < found < len(migrations):
        _stop_older_processes(cursor, root)
    scripts = migrations[found:] if found else ["schema.sql"]
    for script in scripts:
        with open(f"{_HERE}/{script}", encoding="utf-8") as file:
            cursor.execute(file.read()).fetchall()
    cursor.execute(f"PRAGMA user_version={len(migrations)}")
    cursor.execute("COMMIT")


def _stop_older_processes(cursor: apsw.Cursor, root: str) -> None:
    """They would go on with the old schema. With a new lock file in place, each stops at its next transaction."""
    Lock(f"{root}/lock.new").close()
    os.replace(f"{root}/lock.new", f"{root}/lock")
    for (bell,) in cursor.execute("SELECT bell FROM listener UNION SELECT link FROM settings WHERE link NOT NULL"):
        bells.ring(root, bell)
