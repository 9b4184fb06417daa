"""An engine opens the transactions of one team in one process, and commits them."""

import _thread
import os
import time
from collections.abc import Callable
from contextlib import suppress
from types import TracebackType
from typing import Concatenate, NoReturn, ParamSpec, TypeVar

from teammates.engine.settling import settle
from teammates.engine.transaction import Tx
from teammates.guard.clock import Chore, has_been_away
from teammates.protocol import limits
from teammates.protocol.errors import Refused, TeamError
from teammates.protocol.names import HERE
from teammates.store import home
from teammates.store.database import FAILURES, Database, MustWrite
from teammates.system import bells, sleep
from teammates.system.bells import Bell

P = ParamSpec("P")
T = TypeVar("T")
EVERYTHING = "*"  # the topic of a bell that is rung for every change
GLIMPSES = "*glimpses"  # the topic for what `EVERYTHING` leaves out: what members are doing from moment to moment
_UPKEEP_SECONDS = 2  # how long a reader waits for the lock to apply timers, before it reads without them
_SHORTEST_SLEEP = 2  # seconds; a shorter sleep of the machine cannot be told from noise between two clocks
_STORE_ERRORS = (*FAILURES, UnicodeEncodeError)  # those that `_raise` may turn into a `TeamError`


class _UpkeepDue(Exception):
    """A reader has found work that must first be done under the write lock."""


class Engine:
    """`with engine as tx:` is a transaction under the write lock, and `engine.read(function)` is one without it.

    Threads may share an engine; they take turns. A transaction that is opened inside another, by the same thread, is a
    part of it: they commit or fail together, even if the inner one's error is caught.
    """

    def __init__(self, root: str, create: bool = True, clock: Callable[[], float] = time.time) -> None:
        self.root = root
        self.clock = clock
        self.slept = sleep.seconds_suspended
        self.db = Database(root, create)
        self.starts_link = True
        self.starts_queue = not home.is_archive(root)
        self.obeys_orders = False  # only the link starts the processes that do
        self.starts_notifier = not home.is_archive(root)
        self.stands_still = home.is_archive(root)  # no timer fires
        self.is_read_by_model = False  # so its views lack what is for people alone
        self.listens = False  # this process reads when a bell rings, so a read must wait for the ringer's commit
        self._turn = _thread.allocate_lock()  # between this process's threads; the write lock is between processes
        self._tx: Tx
        self._thread: int | None = None  # whose turn it is
        self._is_locked_out = False  # a reader's last wait for the lock was in vain
        self._depth = 0  # how many transactions are open inside the outermost
        _ENGINES.add(self)

    # Writing

    def within(self, seconds: float) -> "_Within":
        """A transaction that waits this long for the lock."""
        return _Within(self, seconds)

    def __enter__(self, lock_seconds: float | None = None) -> Tx:
        """Begin a transaction, after doing any upkeep that is due."""
        if self._thread == _thread.get_ident():
            self._depth += 1
            return self._tx
        while True:
            tx = self._begin(limits.LOCK_SECONDS if lock_seconds is None else lock_seconds)
            try:
                if tx.now < tx.last_event_at:  # the clock was set back, which searches by time must know
                    self.db.run("add_setback")
                chore = self._chore(tx)
                if chore is None:
                    return tx
                from teammates.engine import upkeep

                upkeep.run(tx, chore, self.slept())
            except BaseException as error:
                self._roll_back(error)
                raise
            # Upkeep commits by itself, so that the caller's failure cannot undo it and other writers get their turn.
            self._finish()

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: TracebackType | None) -> None:
        if self._depth:  # an inner transaction leaves the commit to the outermost
            self._depth -= 1
            if error is None:
                settle(self._tx)
            else:
                self._tx.inner_failure = error
        elif error is not None:
            self._roll_back(error)
        elif failure := self._tx.inner_failure:  # half of what failed may have been written
            self._roll_back(failure)
            raise failure
        else:
            self._finish()

    def _begin(self, lock_seconds: float) -> Tx:
        """Take this thread's turn and then the write lock. On failure, neither is held."""
        self._turn.acquire()
        try:
            self.db.begin(lock_seconds)
            try:
                self._tx = Tx(self.db, self.clock(), self.is_read_by_model)
            except BaseException:
                self.db.release()
                raise
        except BaseException as error:
            self._turn.release()
            self._raise(error)
        self._thread = _thread.get_ident()
        self._is_locked_out = False
        return self._tx

    def _chore(self, tx: Tx) -> Chore | None:
        """The most pressing upkeep that is due."""
        settings = tx.settings
        if not settings.mended:
            return "mend"
        if self.stands_still:
            return None
        if abs(self.slept() - settings.slept) > _SHORTEST_SLEEP:
            return "note_sleep"
        if settings.networked and has_been_away(settings, tx.now):
            return "catch_up"
        if settings.networked and tx.unheard_machines():
            return "lose_machines"
        return "fire_timers" if tx.due <= tx.now else None

    def _finish(self) -> None:
        """End a transaction that went well: commit it, give up the turn, and do what it left for afterwards."""
        tx = self._tx
        self._thread = None
        try:
            try:
                self._commit_and_sync(tx)
            finally:
                self._turn.release()
            for action in tx.afterwards:
                action()
        except _STORE_ERRORS as failure:
            self._raise(failure)

    def _roll_back(self, error: BaseException) -> None:
        """End a transaction that failed. An error of the store is raised here, and any other is left to the caller."""
        self._thread = None
        try:
            try:
                self.db.release()
            finally:
                self._turn.release()
        except _STORE_ERRORS as failure:
            self._raise(failure)
        if isinstance(error, _STORE_ERRORS):
            self._raise(error)

    def _commit_and_sync(self, tx: Tx) -> None:
        """The write lock is released before the sync, so that other writers need not wait for the disk."""
        try:
            if not self.db.reading:
                self._commit(tx)
        finally:
            self.db.release()
        if tx.durable and self.db.exists:
            self.db.sync()
            self.db.checkpoint()

    def _commit(self, tx: Tx) -> None:
        settle(tx)
        if tx.posted or tx.to_ring:
            self.db.check_exists()
        if tx.settings.machine:
            _broadcast_presences(tx)
        tx.flush()
        if tx.log_entries:
            self._write_log(tx)
        if tx.settings.networked or tx.settings.landing or tx.orders or tx.notifies():
            from teammates.engine import background

            background.see_to_all(tx, self)
        if (tx.log_entries or tx.presence_changed or tx.to_ring) and self.db.changed:
            # Ring before the commit, or a writer that died between the two would leave mail that wakes nobody.
            # Whoever wakes waits for the lock before it reads, and so sees the commit.
            self._ring([*tx.to_ring, EVERYTHING])
        if tx.glimpsed:
            self._ring([GLIMPSES])
        self.db.commit()

    def _write_log(self, tx: Tx) -> None:
        """An archive has stood still since the last entry of its log, which would be forgotten with the next."""
        if self.stands_still:
            from teammates.engine import pausing

            pausing.note_standstill(tx, tx.last_event_at)
        self.db.run_each("add_event", tx.log_entries)

    def _ring(self, topics: list[str]) -> None:
        """Wake each process that listens to one of these topics, and forget those that have died."""
        for bell in self.db.column_of_each("listeners", topics):
            if not bells.ring(self.root, bell):
                self.db.run("unlisten", bell)

    def _lacks_process(self, tx: Tx) -> bool:
        if not (tx.settings.networked or tx.settings.landing or tx.settings.unannounced):
            return False
        from teammates.engine import background

        return background.is_any_missing(tx, self)

    # Reading

    def read(self, function: Callable[Concatenate[Tx, P], T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Call `function` in a transaction that holds no lock.

        If it tries to write, as it does on finding that a member has crashed, it is called again under the lock.
        """
        if self._thread == _thread.get_ident():
            return function(self._tx, *args, **kwargs)
        with suppress(MustWrite):
            return self._read_after_upkeep(lambda tx: function(tx, *args, **kwargs))
        with self as tx:
            return function(tx, *args, **kwargs)

    def peek(self, function: Callable[[Database], T]) -> T:
        """For queries that need not agree with each other. It opens no transaction, and does no upkeep."""
        if self._thread == _thread.get_ident():
            return function(self.db)
        with self._turn:
            try:
                self.db.prepare_to_read()
                return function(self.db)
            except _STORE_ERRORS as error:
                self._raise(error)

    def _read_after_upkeep(self, function: Callable[[Tx], T]) -> T:
        try:
            return self._read(function, check_upkeep=True)
        except _UpkeepDue:
            # An empty transaction does the upkeep. If it fails, as on a full disk, the store can still be read.
            with suppress(TeamError):
                self._try_upkeep()
        return self._read(function, check_upkeep=False)

    def _try_upkeep(self) -> None:
        """A command makes many reads, of which only the first should wait for a holder of the lock that is stuck."""
        seconds = 0 if self._is_locked_out else _UPKEEP_SECONDS
        self._is_locked_out = True
        with self.within(seconds):
            pass

    def _read(self, function: Callable[[Tx], T], check_upkeep: bool) -> T:
        self._turn.acquire()
        try:
            self.db.begin_reading(limits.LOCK_SECONDS if self.listens else None)
        except BaseException as error:
            self._turn.release()
            self._raise(error)
        self._thread = _thread.get_ident()
        try:
            tx = self._tx = Tx(self.db, self.clock(), self.is_read_by_model)
            if check_upkeep and (self._chore(tx) or self._lacks_process(tx)):
                raise _UpkeepDue
            found = function(tx)
            settle(tx)  # this and the flush raise `MustWrite` if the function has left anything to be written
            tx.flush()
            if tx.log_entries:
                raise MustWrite
        except BaseException as error:
            self._roll_back(error)
            raise
        self._finish()
        return found

    # The rest

    def bell(self) -> Bell:
        self.db.check_exists()
        try:
            return Bell(self.root)
        except OSError as error:
            self._raise(error)

    def make_room(self) -> None:
        """On a full disk, free enough of it to begin deleting."""
        with self._turn:
            self.db.spend_reserve()

    def close(self) -> None:
        _ENGINES.discard(self)
        with self._turn:
            self.db.close()

    def _raise(self, error: BaseException) -> NoReturn:
        """Raise an error, as a `TeamError` if it is the store's."""
        if isinstance(error, UnicodeEncodeError):
            raise Refused("not_text", f"{error.object[:100]!a} is not valid UTF-8.") from None
        if isinstance(error, FAILURES) and not isinstance(error, TimeoutError | BrokenPipeError):
            raise self.db.explain(error) from error
        raise error


class _Within:
    def __init__(self, engine: Engine, seconds: float) -> None:
        self._engine = engine
        self._seconds = seconds

    def __enter__(self) -> Tx:
        return self._engine.__enter__(self._seconds)

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: TracebackType | None) -> None:
        self._engine.__exit__(kind, error, traceback)


def _broadcast_presences(tx: Tx) -> None:
    """Tell reachable machines of our members that have changed. The others are told of all when they are back."""
    for key in tx.presence_changed | tx.glimpses_to_broadcast:
        member = tx.member(key)
        if member.machine == HERE:
            tx.broadcast_presence(member, to_absent=False)


_ENGINES: set[Engine] = set()  # those that are open
_forking: list[Engine] = []


def open_teams() -> set[str]:
    """The folders of the teams that this process has open."""
    return {engine.root for engine in list(_ENGINES)}


def _before_fork() -> None:
    """An SQLite connection must not cross a fork, so wait for each engine's transaction to end, and close it."""
    for engine in list(_ENGINES):
        engine._turn.acquire()
        _forking.append(engine)
        engine.db.close_for_fork()


def _after_fork() -> None:
    while _forking:
        _forking.pop()._turn.release()


os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork)
