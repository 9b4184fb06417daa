"""Keeping a fault in one timer or record from stopping any other, and bringing it to the human."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from teammates.engine.mail import notices
from teammates.engine.members import roster
from teammates.engine.settling import settle
from teammates.engine.transaction import Tx
from teammates.protocol.names import FAULT_THREAD
from teammates.store.database import BROKEN_RULE, FAILURES

T = TypeVar("T")
_UNREAD = 5  # notices of faults; the log has the rest


def each(tx: Tx, items: Sequence[T], act: Callable[[T], None], blame: Callable[[T, Exception], None]) -> None:
    """Act on each item. One that fails is undone and blamed, and the others go on. Rows from before may be stale."""

    def act_on(some: Sequence[T]) -> None:
        for item in some:
            act(item)
            settle(tx)

    if items and attempt(tx, lambda: act_on(items)):  # faults are rare, so first try all under one save point
        for item in items:
            if error := attempt(tx, lambda: act_on([item])):  # noqa: B023 (called at once)
                blame(item, error)


def attempt(tx: Tx, act: Callable[[], None]) -> Exception | None:
    """Do something whole, or undo it and return why not. A failure of the disk is nobody's fault, and is raised."""
    settle(tx)
    mark = tx.mark()
    try:
        act()
        settle(tx)
        tx.keep(mark)
    except Exception as error:
        if isinstance(error, FAILURES) and not isinstance(error, BROKEN_RULE):
            raise
        tx.undo(mark)
        return error
    return None


def describe(error: Exception) -> str:
    return ascii(str(error)[:200] or type(error).__name__)[1:-1]


def tell_human(tx: Tx, text: str) -> None:
    def tell() -> None:
        human = roster.human(tx)
        if tx.db.value("unread_in_thread", human.key, FAULT_THREAD) < _UNREAD:
            notices.send(tx, human, f"{text} `team doctor` checks the store.", thread=FAULT_THREAD)

    attempt(tx, tell)  # even this must not stop the team
