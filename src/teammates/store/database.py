"""The SQLite database: opening it, its transactions, running the statements of `queries.sql` by name, and its rows.

`failures` is imported before it is needed, since a process with no descriptor left could not import it.
"""

import os
from array import array
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from functools import cache
from operator import attrgetter, itemgetter
from typing import Any

import apsw

from teammates.protocol import limits
from teammates.protocol.errors import Refused, TeamError
from teammates.protocol.messages import Result
from teammates.protocol.rows import R, Row
from teammates.store import failures, home
from teammates.system import disk
from teammates.system.lock import Lock

FAILURES = (apsw.Error, OSError)
BROKEN_RULE = apsw.ConstraintError  # the one failure that says nothing about the disk
# APSW prepares a statement anew once this many others have run since, and one listing runs a hundred.
# It searches the cache from end to end for each statement, so a larger one is slower.
_CACHED_STATEMENTS = 192
NO_SETTINGS = "it does not have its one row of settings"
_FIRST = itemgetter(0)
_WAL_PAGES = 1000  # SQLite's WAL is moved into the database once it is this long
_ON = array("i", [1])  # `file_control` takes the address of a C int
_RESERVE_BYTES = 256 << 10
_HERE = os.path.dirname(__file__)
FORMAT = len(os.listdir(f"{_HERE}/migrations"))
_PRAGMAS = (
    "PRAGMA synchronous=NORMAL; PRAGMA temp_store=MEMORY; PRAGMA journal_size_limit=16777216; PRAGMA foreign_keys=ON;"
    "PRAGMA checkpoint_fullfsync=ON"  # Or on macOS the WAL is reused while its pages are only in the drive's cache.
)


def statements(file_name: str) -> dict[str, str]:
    """The statements of a file in this folder, by name."""
    with open(f"{_HERE}/{file_name}", encoding="utf-8") as file:
        parts = file.read().split("-- name: ")[1:]
    found = {}
    for part in parts:
        name, _, rest = part.partition("\n")
        found[name] = rest.partition("\n\n")[0].strip()  # A blank line ends a statement.
    return found


QUERIES = statements("queries.sql")
_WRITES = frozenset(name for name, text in QUERIES.items() if text[:6] in ("INSERT", "UPDATE", "DELETE"))


class MustWrite(Exception):
    """A transaction that holds no lock has come to a write. It can be run again under the lock."""


class Database:
    """One connection. Within a transaction each row is one object, so no caller can hold a stale copy."""

    def __init__(self, root: str, create: bool = True) -> None:
        """Without `create`, a team that does not exist reads as an empty one, and leaves nothing on disk."""
        self.root = root
        self.name = os.path.basename(root)
        self.exists = create or os.path.exists(f"{root}/{home.DATABASE}")
        self._loaded: dict[tuple[Any, ...], Any] = {}
        self.results: dict[str, Result] = {}  # by digest, so that a transaction holds each once
        self.digests: dict[Result, str] = {}
        self._wal: int | None = None
        self._wal_pages = 0
        self._lock: Lock | None = None
        self.reading = False  # in a transaction that holds no lock
        self._is_connected = False
        with ExitStack() as on_failure:
            on_failure.callback(self.close)
            try:
                self._open()
            except FAILURES as error:
                raise self.explain(error) from error
            on_failure.pop_all()

    # Opening and closing

    def _open(self) -> None:
        if self.exists:
            home.make(self.root)
            self._lock = Lock(f"{self.root}/lock")
        self._connect()
        if self._format() < FORMAT:
            self._migrate()
        if self._lock and not self._lock.is_in_place():  # a migration has replaced it
            stale = self._lock
            self._lock = Lock(f"{self.root}/lock")
            stale.close()

    def _connect(self) -> None:
        path = f"{self.root}/{home.DATABASE}" if self.exists else ":memory:"
        self._connection = apsw.Connection(path, statementcachesize=_CACHED_STATEMENTS)
        self._is_connected = True
        # SQLite locks the database when its last connection closes, which happens outside our own lock.
        self._connection.set_busy_timeout(limits.LOCK_SECONDS * 1000)
        # Without this, a query with a bound LIMIT is planned anew each time.
        self._connection.config(apsw.SQLITE_DBCONFIG_ENABLE_QPSG, 1)
        self._connection.set_wal_hook(self._note_wal_size)  # in place of SQLite's own checkpoints
        self._keep_wal_files()
        self._execute = self._connection.cursor().execute
        self._execute(_PRAGMAS).fetchall()
        self._awaits_reconnect = False

    def _keep_wal_files(self) -> None:
        """SQLite would delete its WAL at the last close. A reader needs one, and on a full disk could not make it."""
        self._connection.file_control("main", apsw.SQLITE_FCNTL_PERSIST_WAL, _ON.buffer_info()[0])

    def close(self) -> None:
        self._disconnect()
        if self._lock:
            self._lock.close()
        self._lock = None
        self._awaits_reconnect = False

    def close_for_fork(self) -> None:
        """Close until the next transaction. A connection that is open at a fork can corrupt the database."""
        if self._lock:
            self._disconnect()
            self._awaits_reconnect = True

    def _disconnect(self) -> None:
        if self._is_connected:
            self._connection.close()
        self._is_connected = False
        if self._wal is not None:
            os.close(self._wal)
        self._wal = None

    def _format(self) -> int:
        version: int = self._execute("PRAGMA user_version").get
        if version > FORMAT:
            found = f"format {version}; this one reads up to {FORMAT}"
            raise TeamError("newer_store", f"{self.root} is from a newer version of teammates ({found}). Upgrade.")
        return version

    def _migrate(self) -> None:
        from teammates.store import migrating

        try:
            self._acquire(limits.LOCK_SECONDS)
        except TeamError as error:
            if error.code != "team_gone":  # That only means that another process, migrating it, replaced the lock.
                raise
        try:
            if self.exists:
                os.chmod(f"{self.root}/{home.DATABASE}", 0o600)
                disk.give_to_owner(f"{self.root}/{home.DATABASE}")
            migrating.migrate(self._connection.cursor(), self.root, self._format)
            self.keep_reserve()
        finally:
            self.release()

    def keep_reserve(self) -> None:
        """Keep a little of the disk aside in a file, so that there is room to prune when the disk is full."""
        with suppress(OSError):
            if self.exists and not os.path.exists(f"{self.root}/reserve"):
                with open(f"{self.root}/reserve", "wb") as file:
                    file.write(bytes(_RESERVE_BYTES))
                disk.give_to_owner(file.name)

    def spend_reserve(self) -> None:
        """Make room on a full disk: give up the reserve, and empty SQLite's WAL."""
        with suppress(FileNotFoundError):
            os.unlink(f"{self.root}/reserve")
        with suppress(apsw.Error):
            self._connection.wal_checkpoint(mode=apsw.SQLITE_CHECKPOINT_TRUNCATE)

    # Transactions

    def _acquire(self, seconds: float) -> None:
        if self._lock:
            self._lock.acquire(seconds)

    def begin(self, seconds: float) -> None:
        """Take the write lock and begin. The caller must `release`, whether or not it has committed."""
        if self._awaits_reconnect:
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

    def prepare_to_read(self) -> None:
        self._check_in_place()
        if self._awaits_reconnect:
            self._connect()

    def begin_reading(self, after_writer: float | None) -> None:
        """Begin with no lock. With `after_writer`, first wait that long for a writer under way to commit."""
        self.prepare_to_read()
        if after_writer and self._lock:
            self._lock.acquire(after_writer)
            self._lock.release()
            self._check_in_place()
        self._execute("BEGIN")
        self.reading = True

    def check_writing(self) -> None:
        if self.reading:
            raise MustWrite

    def save_point(self) -> None:
        self._execute("SAVEPOINT step")

    def end_point(self, undo: bool) -> None:
        """Keep or undo all since `save_point`. After undoing, no row that was loaded before may be used."""
        if undo:
            self._loaded.clear()
            self._execute("ROLLBACK TO step")
        self._execute("RELEASE step")

    def _check_in_place(self) -> None:
        if self._lock and not self._lock.is_in_place():
            raise TeamError("team_gone", f"The team's folder {self.root} was deleted or archived. Join again.")

    @property
    def changed(self) -> bool:
        return self._connection.total_changes() != self._changes

    def commit(self) -> None:
        self._execute("COMMIT")
        # If writers never pause, SQLite's WAL can start over only after a checkpoint that is made under the lock.
        self.checkpoint(4 * _WAL_PAGES)

    def _note_wal_size(self, _connection: object, _name: str, pages: int) -> int:
        self._wal_pages = pages
        return apsw.SQLITE_OK

    def checkpoint(self, over: int = _WAL_PAGES) -> None:
        """Move SQLite's WAL into the database, if it is long. A sender does so after its sync, when nobody waits."""
        if self._wal_pages > over:
            self._wal_pages = 0
            with suppress(apsw.Error):  # All is safe in the WAL, and the next checkpoint tries again.
                self._connection.wal_checkpoint()

    def release(self) -> None:
        try:
            self._loaded.clear()
            if self.results or self.digests:
                self.results = {}
                self.digests = {}
            if self._connection.in_transaction:
                self._execute("ROLLBACK")
        finally:
            if self._lock and not self.reading:
                self._lock.release()
            self.reading = False

    def sync(self) -> None:
        """Put all that is committed on the disk. It needs no lock, so the syncs of several senders overlap."""
        if self._wal is None:
            self._wal = os.open(f"{self.root}/{home.DATABASE}-wal", os.O_RDONLY)
        disk.sync(self._wal)

    def check_exists(self) -> None:
        if not self.exists:
            raise Refused("no_team", f"There is no team at {self.root}. Start it with `team join`.")

    # Statements

    def run(self, query: str, *values: Any) -> list[Any]:
        if self.reading and query in _WRITES:
            raise MustWrite
        return self._execute(QUERIES[query], values).fetchall()

    def run_with(self, query: str, values: dict[str, Any]) -> list[Any]:
        if query in _WRITES:
            self.check_writing()
        return self._execute(QUERIES[query], values).fetchall()

    def run_text(self, statement: str, *values: Any) -> list[Any]:
        """For a query that is too rarely needed to be in `queries.sql`, which every command reads."""
        return self._execute(statement, values).fetchall()

    def run_each(self, query: str, values: Iterable[tuple[Any, ...]]) -> None:
        self.check_writing()
        self._connection.executemany(QUERIES[query], values)

    def column_of_each(self, query: str, values: Iterable[Any]) -> list[Any]:
        return list(map(_FIRST, self._connection.executemany(QUERIES[query], zip(values))))

    def value(self, query: str, *values: Any) -> Any:
        """The single value that a query gives, or None."""
        return self._execute(QUERIES[query], values).get

    def column(self, query: str, *values: Any) -> list[Any]:
        return list(map(_FIRST, self._execute(QUERIES[query], values)))

    def opening(self) -> tuple[Any, ...]:
        """What every transaction reads first: the settings, and the times that say whether upkeep is due."""
        rows: list[tuple[Any, ...]] = self._execute(QUERIES["opening"]).fetchall()
        if len(rows) != 1:
            raise apsw.CorruptError(NO_SETTINGS)
        return rows[0]

    def pragma(self, text: str) -> list[Any]:
        return self._execute(f"PRAGMA {text}").fetchall()

    # Rows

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
            row.fill(values)
        return row

    def insert(self, row: R) -> R:
        self.check_writing()
        values = type(row).values_of(row)
        self._execute(_insert(row.table, len(values)), values)
        self._loaded[type(row), values[: len(row.identity)]] = row
        return row

    def update(self, row: Row, **changes: Any) -> None:
        """Change a row and its object. Only what differs is written, which spares the other columns' indexes."""
        self.write(row, row.change(changes))

    def write(self, row: Row, columns: list[str]) -> None:
        """Store these columns, as the row's object has them."""
        if columns:
            self.check_writing()
            statement, values_of = _update(row.table, row.identity, *columns)
            self._execute(statement, values_of(row))

    def delete(self, row: Row) -> None:
        self.check_writing()
        self._execute(f"DELETE FROM {row.table} WHERE {_where(row.identity)}", _identity(row))
        self._loaded.pop((type(row), _identity(row)), None)

    # Failures

    def explain(self, error: Exception) -> TeamError:
        """A failure of SQLite or the file system, as a message that names the cause and the cure."""
        return failures.explain(self.root, error)


def _identity(row: Row) -> tuple[Any, ...]:
    return tuple(getattr(row, column) for column in row.identity)


def _where(identity: tuple[str, ...]) -> str:
    return " AND ".join(f"{column} = ?" for column in identity)


@cache
def _insert(table: str, columns: int) -> str:
    return f"INSERT INTO {table} VALUES ({', '.join('?' * columns)})"


@cache
def _update(table: str, identity: tuple[str, ...], *columns: str) -> tuple[str, Callable[[Row], tuple[Any, ...]]]:
    """The statement, and a function that gives its values for a row."""
    statement = f"UPDATE {table} SET {', '.join(f'{column} = ?' for column in columns)} WHERE {_where(identity)}"
    return statement, attrgetter(*columns, *identity)
