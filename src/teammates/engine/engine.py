"""The engine of one team in one process: it opens transactions, and commits, rings and syncs them."""

import _thread
import os
import time
from collections.abc import Callable
from contextlib import suppress
from types import TracebackType
from typing import Concatenate, NoReturn, ParamSpec, TypeVar

from teammates.engine.settling import settle
from teammates.engine.transaction import Tx
from teammates.guard.clock import has_been_away
from teammates.protocol import limits
from teammates.protocol.errors import Refused, TeamError
from teammates.protocol.names import HERE
from teammates.store.database import FAILURES, Database, MustWrite
from teammates.system import bells, processes, sleep
from teammates.system.bells import Bell

P = ParamSpec("P")
T = TypeVar("T")
EVERYTHING = "*"  # the topic of a bell that is rung for every change
_LINK_START_SECONDS = 5  # after starting a link, leave it this long to come up
_UPKEEP_SECONDS = 2  # how long a reader waits for the lock to apply timers, before it reads without them
_SHORTEST_SLEEP = 2  # seconds; less is noise between two clocks


class _Behind(Exception):
    """A reader has found upkeep due."""


class Engine:
    """`with engine as tx:` is a transaction under the write lock, and `engine.read(look)` is one without it.

    Threads may share an engine; they take turns. A transaction that is opened inside another, by the same thread, is a
    part of it: they commit or fail together.
    """

    def __init__(self, root: str, create: bool = True, clock: Callable[[], float] = time.time) -> None:
        self.root = root
        self.clock = clock
        self.slept = sleep.seconds_suspended
        self.db = Database(root, create)
        self.starts_link = True
        self.listens = False  # to a bell for every change, and then reads
        self._turn = _thread.allocate_lock()
        self._tx: Tx
        self._thread: int | None = None  # whose turn it is
        self._depth = 0  # of transactions inside the outermost
        _ENGINES.add(self)

    # Writing

    def within(self, seconds: float) -> "_Within":
        """A transaction that waits this long for the lock."""
        return _Within(self, seconds)

    def __enter__(self, lock_seconds: float | None = None) -> Tx:
        if self._thread == _thread.get_ident():
            self._depth += 1
            return self._tx
        while True:
            tx = self._begin(lock_seconds or limits.LOCK_SECONDS)
            try:
                if tx.now < tx.last_event_at:
                    self.db.run("add_setback")
                if not self._needs_upkeep(tx):
                    return tx
                from teammates.engine import upkeep

                upkeep.run(tx, self.slept())
            except BaseException as error:
                self.__exit__(None, error, None)
                raise
            self.__exit__(None, None, None)  # by itself, so that no refusal undoes it, and others get their turn

    def _begin(self, lock_seconds: float) -> Tx:
        self._turn.acquire()
        try:
            self.db.begin(lock_seconds)
            try:
                self._tx = Tx(self.db, self.clock())
            except BaseException:
                self.db.release()
                raise
        except BaseException as error:
            self._turn.release()
            self._raise(error)
        self._thread = _thread.get_ident()
        return self._tx

    def _needs_upkeep(self, tx: Tx) -> bool:
        settings = tx.settings
        if tx.due <= tx.now or not settings.mended:
            return True
        if abs(self.slept() - settings.slept) > _SHORTEST_SLEEP:
            return True
        return bool(settings.networked and (has_been_away(settings, tx.now) or tx.unheard_machines()))

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: TracebackType | None) -> None:
        if self._depth:
            self._depth -= 1
            if error is None:
                settle(self._tx)
            return
        self._thread = None
        tx = self._tx if error is None else None
        try:
            try:
                try:
                    if tx and not self.db.reading:
                        self._commit(tx)
                finally:
                    self.db.release()
                if tx and tx.durable and self.db.exists:
                    self.db.sync()
                    self.db.checkpoint()
            finally:
                self._turn.release()
            for action in tx.afterwards if tx else ():
                action()
        except (*FAILURES, UnicodeEncodeError) as failure:
            self._raise(failure)
        if isinstance(error, (*FAILURES, UnicodeEncodeError)):
            self._raise(error)

    def _raise(self, error: BaseException) -> NoReturn:
        """Raise an error, as a `TeamError` if it is the store's."""
        if isinstance(error, UnicodeEncodeError):
            raise Refused("not_text", f"{error.object[:100]!a} is not valid UTF-8.") from None
        if isinstance(error, FAILURES) and not isinstance(error, TimeoutError | BrokenPipeError):
            raise self.db.explain(error) from error
        raise error

    def _commit(self, tx: Tx) -> None:
        settle(tx)
        if tx.posted or tx.to_ring:
            self.db.check_exists()
        if tx.settings.machine:
            _announce_presences(tx)
        tx.flush()
        if tx.events:
            self.db.run_each("add_event", tx.events)
        if tx.settings.networked and self._lacks_link(tx):
            self.db.update(tx.settings, link=None, link_started_at=tx.now)
            tx.afterwards.append(lambda: start_link(self.root))
        if (tx.events or tx.presence_changed or tx.to_ring) and self.db.changed:
            # Ring first. Whoever wakes waits for the lock before it looks, so a writer that dies here loses no wake-up.
            self._ring([*tx.to_ring, EVERYTHING])
        self.db.commit()

    def _ring(self, topics: list[str]) -> None:
        for topic in topics:
            for token in self.db.column("listeners", topic):
                if not bells.ring(self.root, token):
                    self.db.run("unlisten", token)

    def _lacks_link(self, tx: Tx) -> bool:
        """Whether to start a link. One that is there is rung, if it has something to send."""
        link = tx.settings.link
        if link and bells.ring(self.root, link, b"." if tx.posted else b""):
            return False
        return self.starts_link and abs(tx.now - tx.settings.link_started_at) > _LINK_START_SECONDS

    # Reading

    def read(self, look: Callable[Concatenate[Tx, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Call `look` in a transaction that holds no lock.

        If it comes to a write, as on finding that a member has crashed, it is called again under the lock.
        """
        if self._thread == _thread.get_ident():
            return look(self._tx, *args, **kwargs)
        with suppress(MustWrite):
            try:
                return self._read(lambda tx: look(tx, *args, **kwargs), unless_behind=True)
            except _Behind:
                with suppress(TeamError), self.within(_UPKEEP_SECONDS):  # what cannot be written can still be read
                    pass
            return self._read(lambda tx: look(tx, *args, **kwargs), unless_behind=False)
        with self as tx:
            return look(tx, *args, **kwargs)

    def _read(self, look: Callable[[Tx], T], unless_behind: bool) -> T:
        self._turn.acquire()
        try:
            self.db.begin_reading(limits.LOCK_SECONDS if self.listens else None)
        except BaseException as error:
            self._turn.release()
            self._raise(error)
        self._thread = _thread.get_ident()
        try:
            tx = self._tx = Tx(self.db, self.clock())
            if unless_behind and (self._needs_upkeep(tx) or (tx.settings.networked and self._lacks_link(tx))):
                raise _Behind
            found = look(tx)
            settle(tx)
            tx.flush()
            if tx.events:
                raise MustWrite
        except BaseException as error:
            self.__exit__(None, error, None)
            raise
        self.__exit__(None, None, None)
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


class _Within:
    def __init__(self, engine: Engine, seconds: float) -> None:
        self._engine, self._seconds = engine, seconds

    def __enter__(self) -> Tx:
        return self._engine.__enter__(self._seconds)

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: TracebackType | None) -> None:
        self._engine.__exit__(kind, error, traceback)


def _announce_presences(tx: Tx) -> None:
    """An absent machine is left out, since it is told of every member when it is back."""
    for key in tx.presence_changed:
        member = tx.member(key)
        if member.machine == HERE:
            tx.announce_presence(member, to_absent=False)


def start_link(root: str) -> None:
    processes.detach(processes.python("teammates.net", root), f"{root}/log", folder="/")


_ENGINES: set[Engine] = set()  # those that are open
_forking: list[Engine] = []


def open_teams() -> set[str]:
    """The folders of the teams that this process has open."""
    return {engine.root for engine in list(_ENGINES)}


def _before_fork() -> None:
    for engine in list(_ENGINES):
        engine._turn.acquire()
        _forking.append(engine)
        engine.db.close_for_fork()


def _after_fork() -> None:
    while _forking:
        _forking.pop()._turn.release()


os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork)
