"""The engine of one team in one process: it opens transactions, and commits, rings and syncs them."""

import _thread
import os
import time
from collections.abc import Callable, Sequence
from types import TracebackType

from teammates.engine import processes, timers
from teammates.engine.settling import settle
from teammates.engine.tx import Tx
from teammates.protocol import limits
from teammates.protocol.errors import Refused
from teammates.protocol.messages import Attachment
from teammates.store import bells, files
from teammates.store.bells import Bell
from teammates.store.database import FAILURES, Database

EVERYTHING = "*"  # the topic of a bell that is rung for every change
_LINK_START_SECONDS = 5  # after starting a link, leave it this long to come up


class Engine:
    """`with engine as tx:` is a transaction. Threads may share an engine; they take turns.

    A transaction that is opened inside another, by the same thread, is a part of it: they commit or fail together.
    """

    def __init__(self, root: str, create: bool = True, clock: Callable[[], float] = time.time) -> None:
        self.root = root
        self.clock = clock
        self.db = Database(root, create)
        self.starts_link = True
        self._turn = _thread.allocate_lock()
        self._tx: Tx
        self._thread: int | None = None  # whose turn it is
        self._depth = 0  # of transactions inside the outermost
        _ENGINES.add(self)

    def patient(self, seconds: float) -> "Patient":
        """A transaction that waits this long for the lock."""
        return Patient(self, seconds)

    def __enter__(self, patience: float | None = None) -> Tx:
        if self._thread == _thread.get_ident():
            self._depth += 1
            return self._tx
        self._turn.acquire()
        try:
            self.db.begin(patience or limits.LOCK_SECONDS)
        except BaseException as error:
            self._turn.release()
            self._explain(error)
            raise
        try:
            tx = self._tx = Tx(self.db, self.clock())
            if tx.due <= tx.now:
                timers.apply(tx)
                settle(tx)
        except BaseException as error:
            self.__exit__(None, error, None)
            raise
        self._thread = _thread.get_ident()
        return tx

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
                    if tx:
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
        except FAILURES as failure:
            self._explain(failure)
            raise
        self._explain(error)

    def _explain(self, error: BaseException | None) -> None:
        if isinstance(error, UnicodeEncodeError):
            raise Refused("not_text", f"{error.object[:100]!a} is not valid UTF-8.") from None
        if isinstance(error, FAILURES) and not isinstance(error, TimeoutError | BrokenPipeError):
            raise self.db.explain(error) from error

    def _commit(self, tx: Tx) -> None:
        settle(tx)
        if tx.posted or tx.rung:
            self.db.check_exists()
        for mate in tx.restated if tx.settings.machine else ():
            if not mate.machine:
                tx.announce(mate.card(), to_absent=False)  # an absent machine gets every card when it is back
        tx.flush()
        if tx.events:
            self.db.run_each("add_event", tx.events)
        if tx.settings.networked:
            self._mind_link(tx)
        if self.db.changed and (tx.events or tx.restated or tx.rung):
            # Ring first. Whoever wakes must take the lock to look, so a writer that dies here loses no wake-up.
            for topic in (*tx.rung, EVERYTHING):
                for token in self.db.column("listeners", topic):
                    if not bells.ring(self.root, token):
                        self.db.run("unlisten", token)
        self.db.commit()

    def _mind_link(self, tx: Tx) -> None:
        link = tx.settings.link
        if link and bells.ring(self.root, link, b"." if tx.posted else b""):
            return
        if self.starts_link and abs(tx.now - tx.settings.link_started_at) > _LINK_START_SECONDS:
            self.db.update(tx.settings, link=None, link_started_at=tx.now)
            tx.afterwards.append(lambda: processes.start_link(self.root))

    def bell(self) -> Bell:
        self.db.check_exists()
        try:
            return Bell(self.root)
        except OSError as error:
            raise self.db.explain(error) from error

    def copy_in(self, id: str, paths: Sequence[str | os.PathLike[str]]) -> tuple[Attachment, ...]:
        self.db.check_exists()
        try:
            return files.copy_in(self.root, id, paths)
        except OSError as error:
            raise self.db.explain(error) from error

    def close(self) -> None:
        _ENGINES.discard(self)
        with self._turn:
            self.db.close()


class Patient:
    def __init__(self, engine: Engine, seconds: float) -> None:
        self._engine, self._seconds = engine, seconds

    def __enter__(self) -> Tx:
        return self._engine.__enter__(self._seconds)

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: TracebackType | None) -> None:
        self._engine.__exit__(kind, error, traceback)


_ENGINES: set[Engine] = set()  # those that are open
_forking: list[Engine] = []


def _before_fork() -> None:
    for engine in list(_ENGINES):
        engine._turn.acquire()
        _forking.append(engine)
        engine.db.rest()


def _after_fork() -> None:
    while _forking:
        _forking.pop()._turn.release()


os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork)
