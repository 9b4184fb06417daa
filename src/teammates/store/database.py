"""The SQLite database: opening, migrating, transactions, and running the statements of `queries.sql` by name."""

import errno
import os
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from typing import Any, TypeVar

import apsw

from teammates.protocol import limits
from teammates.protocol.errors import Refused, TeamError
from teammates.protocol.rows import Row
from teammates.store import home
from teammates.store.lock import Lock

R = TypeVar("R", bound=Row)
FAILURES = (apsw.Error, OSError)
_LOG_PAGES = 1000
_HERE = os.path.dirname(__file__)
_PRAGMAS = "PRAGMA synchronous=NORMAL; PRAGMA temp_store=MEMORY; PRAGMA journal_size_limit=16777216"


def _read(name: str) -> str:
    with open(f"{_HERE}/{name}", encoding="utf-8") as file:
        return file.read()


MIGRATIONS = sorted(os.listdir(f"{_HERE}/migrations"))
QUERIES = {
    name: statement.partition("\n\n")[0].strip()
    for name, _, statement in (part.partition("\n") for part in _read("queries.sql").split("-- name: ")[1:])
}


class Database:
    """One connection. Within a transaction each row is one object, so no caller can hold a stale copy."""

    def __init__(self, root: str, create: bool = True) -> None:
        """Without `create`, a team that does not exist reads as an empty one, and leaves nothing on disk."""
        self.root, self.name = root, os.path.basename(root)
        self.exists = create or os.path.exists(f"{root}/{home.DATABASE}")
        self._loaded: dict[tuple[Any, ...], Any] = {}
        self._wal: int | None = None
        self._log_pages = 0
        self._lock: Lock | None = None
        try:
            if self.exists:
                home.make(root)
                self._lock = Lock(f"{root}/lock")
            self._connect()
            if self._version() < len(MIGRATIONS):
                self._migrate()
        except FAILURES as error:
            raise self.explain(error) from error

    def _connect(self) -> None:
        self._connection = apsw.Connection(f"{self.root}/{home.DATABASE}" if self.exists else ":memory:")
        self._connection.set_busy_timeout(limits.LOCK_SECONDS * 1000)  # the last close locks outside our lock
        self._connection.config(apsw.SQLITE_DBCONFIG_ENABLE_QPSG, 1)  # or a bound LIMIT is planned anew each time
        self._connection.set_wal_hook(self._note_log)  # in place of SQLite's own checkpoints
        self._execute = self._connection.cursor().execute
        self._execute(_PRAGMAS).fetchall()
        self._resting = False

    def rest(self) -> None:
        """Close until the next transaction. A connection that is open at a fork can corrupt the database."""
        if self._lock:
            self._disconnect()
            self._resting = True

    def _disconnect(self) -> None:
        self._connection.close()
        if self._wal is not None:
            os.close(self._wal)
        self._wal = None

    def _version(self) -> int:
        version: int = self._execute("PRAGMA user_version").get
        if version > len(MIGRATIONS):
            found = f"format {version}; this one reads up to {len(MIGRATIONS)}"
            raise TeamError("newer_store", f"{self.root} is from a newer version of teammates ({found}). Upgrade.")
        return version

    def _migrate(self) -> None:
        self._acquire(limits.LOCK_SECONDS)
        try:
            if self.exists:
                os.chmod(f"{self.root}/{home.DATABASE}", 0o600)
            self._execute("PRAGMA page_size=2048; PRAGMA auto_vacuum=INCREMENTAL; PRAGMA journal_mode=WAL").fetchall()
            for version in range(self._version(), len(MIGRATIONS)):
                with self._connection:
                    self._execute(f"{_read('migrations/' + MIGRATIONS[version])}; PRAGMA user_version={version + 1}")
        finally:
            self.release()

    def _acquire(self, seconds: float) -> None:
        if self._lock:
            self._lock.acquire(seconds)

    def begin(self, seconds: float) -> None:
        """Take the write lock and begin. The caller must `release`, whether or not it has committed."""
        if self._resting:
            self._check_in_place()
            self._connect()
        self._acquire(seconds)
        try:
            self._check_in_place()
            self._execute("BEGIN IMMEDIATE")
        except BaseException:
            self.release()
            raise
        self._changes = self._connection.total_changes()

    def _check_in_place(self) -> None:
        if self._lock and not self._lock.is_in_place():
            raise TeamError("team_gone", f"The team's folder {self.root} was deleted or archived. Join again.")

    @property
    def changed(self) -> bool:
        return self._connection.total_changes() != self._changes

    def commit(self) -> None:
        self._execute("COMMIT")
        self.checkpoint(4 * _LOG_PAGES)  # with writers never pausing, only one under the lock lets the log start over

    def _note_log(self, _connection: object, _name: str, pages: int) -> int:
        self._log_pages = pages
        return apsw.SQLITE_OK

    def checkpoint(self, over: int = _LOG_PAGES) -> None:
        """Move a long log into the database. A sender does so after its sync, when no receiver waits for it."""
        if self._log_pages > over:
            self._log_pages = 0
            with suppress(apsw.Error):  # all is safe in the log, and the next one tries again
                self._connection.wal_checkpoint()

    def release(self) -> None:
        try:
            self._loaded.clear()
            if self._connection.in_transaction:
                self._execute("ROLLBACK")
        finally:
            if self._lock:
                self._lock.release()

    def sync(self) -> None:
        """Put all that is committed on the disk. It needs no lock, so the syncs of several senders overlap."""
        if self._wal is None:
            self._wal = os.open(f"{self.root}/{home.DATABASE}-wal", os.O_RDONLY)
        home.sync(self._wal)

    def check_exists(self) -> None:
        if not self.exists:
            raise Refused("no_team", f"There is no team at {self.root}. Start it with `team join`.")

    def close(self) -> None:
        self._disconnect()
        if self._lock:
            self._lock.close()
        self._lock, self._resting = None, False

    def run(self, query: str, *values: Any) -> list[Any]:
        return self._execute(QUERIES[query], values).fetchall()

    def run_with(self, query: str, values: dict[str, Any]) -> list[Any]:
        return self._execute(QUERIES[query], values).fetchall()

    def run_each(self, query: str, values: Iterable[tuple[Any, ...]]) -> None:
        self._connection.executemany(QUERIES[query], values)

    def value(self, query: str, *values: Any) -> Any:
        """The single value that a query gives, or None."""
        return self._execute(QUERIES[query], values).get

    def column(self, query: str, *values: Any) -> list[Any]:
        return [row[0] for row in self._execute(QUERIES[query], values)]

    def pragma(self, text: str) -> list[Any]:
        return self._execute(f"PRAGMA {text}").fetchall()

    def select(self, cls: type[R], query: str, *values: Any) -> list[R]:
        return [self.load(cls, row) for row in self._execute(QUERIES[query], values)]

    def first(self, cls: type[R], query: str, *values: Any) -> R | None:
        rows = self._execute(QUERIES[query], values).fetchall()
        return self.load(cls, rows[0]) if rows else None

    def get(self, cls: type[R], *identity: Any) -> R | None:
        return self._loaded.get((cls, identity)) or self.first(cls, cls.table, *identity)

    def load(self, cls: type[R], values: tuple[Any, ...]) -> R:
        key = cls, values[: len(cls.identity)]
        row: R | None = self._loaded.get(key)
        if row is None:
            row = self._loaded[key] = cls.__new__(cls)
            row.__dict__ = dict(zip(cls.columns, values))  # noqa: B905 (a query may add columns of its own)
        return row

    def insert(self, row: R) -> R:
        values = tuple(row.__dict__.values())
        self._execute(_insert(row.table, len(values)), values)
        self._loaded[type(row), values[: len(row.identity)]] = row
        return row

    def update(self, row: Row, **changes: Any) -> None:
        """Change a row and its object. Only what differs is written, which spares the other columns' indexes."""
        fields = row.__dict__
        self.write(row, {column: value for column, value in changes.items() if fields[column] != value})

    def write(self, row: Row, changes: dict[str, Any]) -> None:
        if changes:
            row.__dict__.update(changes)
            self._execute(_update(row.table, row.identity, tuple(changes)), (*changes.values(), *_identity(row)))

    def delete(self, row: Row) -> None:
        self._execute(f"DELETE FROM {row.table} WHERE {_where(row.identity)}", _identity(row))
        self._loaded.pop((type(row), _identity(row)), None)

    def explain(self, error: Exception) -> TeamError:
        """A failure of SQLite or the file system, as a message that names the cause and the cure."""
        number = getattr(error, "errno", None)
        if isinstance(error, apsw.FullError) or number in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            return TeamError("disk_full", f"The disk that holds {self.root} is full. Free some space and try again.")
        if isinstance(error, apsw.ReadOnlyError | apsw.CantOpenError | PermissionError) or number == errno.EROFS:
            cure = "Make it writable (in a sandbox, allow that folder), or use the team_* tools"
            return TeamError("read_only", f"Cannot write to {self.root}: it is read-only here. {cure}.")
        if isinstance(error, apsw.CorruptError | apsw.NotADBError):
            return TeamError("damaged", f"The store in {self.root} is damaged, and was left as it is: {error}.")
        if isinstance(error, apsw.ConnectionClosedError | apsw.CursorClosedError):
            return TeamError("closed", f"This connection to {self.root} has been closed.")
        if isinstance(error, apsw.IOError):
            return TeamError("io", f"Cannot write to {self.root}: {error}. Its disk may be full or failing.")
        return TeamError("io", f"Cannot use {self.root}: {error}.")


def _identity(row: Row) -> tuple[Any, ...]:
    return tuple([row.__dict__[column] for column in row.identity])


def _where(identity: tuple[str, ...]) -> str:
    return " AND ".join(f"{column} = ?" for column in identity)


@cache
def _insert(table: str, columns: int) -> str:
    return f"INSERT INTO {table} VALUES ({', '.join('?' * columns)})"


@cache
def _update(table: str, identity: tuple[str, ...], columns: tuple[str, ...]) -> str:
    return f"UPDATE {table} SET {', '.join(f'{column} = ?' for column in columns)} WHERE {_where(identity)}"
