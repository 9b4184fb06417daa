"""Save points keep a fault in one timer or record from stopping any other, and the human is told of it."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from teammates.engine.mail import notices
from teammates.engine.members import roster
from teammates.engine.settling import settle
from teammates.engine.transaction import Tx
from teammates.protocol.names import FAULT_THREAD
from teammates.store.database import BROKEN_RULE, FAILURES

T = TypeVar("T")
_MOST_UNREAD = 5  # notices of faults that the human may have; the log has the rest


def each(tx: Tx, items: Sequence[T], act: Callable[[T], None], blame: Callable[[T, Exception], None]) -> None:
    """Act on each item. One that fails is undone and passed to `blame`, and the others go on.

    After a fault, no row that was loaded before this call may be used.
    """

    def act_on(some: Sequence[T]) -> None:
        for item in some:
            act(item)
            settle(tx)

    # Faults are rare, so first try all the items under one save point.
    if not items or isolate(tx, lambda: act_on(items)) is None:
        return
    for item in items:
        if error := isolate(tx, lambda: act_on([item])):  # noqa: B023 (called at once)
            blame(item, error)


def isolate(tx: Tx, act: Callable[[], None]) -> Exception | None:
    """Act under a save point. On a fault, undo it all and return the error. A failure of the disk is raised."""
    settle(tx)
    tx.flush()
    tx.db.save_point()
    events_before = len(tx.log_entries)
    actions_before = len(tx.afterwards)
    presences_before = len(tx.presence_changed)
    try:
        act()
        settle(tx)
        tx.flush()
        for *_, detail in tx.log_entries[events_before:]:
            (detail or "").encode()  # text that cannot be stored must fail here, and not fail the whole commit
        tx.db.end_point(undo=False)
    except Exception as error:
        if isinstance(error, FAILURES) and not isinstance(error, BROKEN_RULE):
            raise
        tx.db.end_point(undo=True)
        del tx.log_entries[events_before:]
        del tx.afterwards[actions_before:]
        tx.presence_changed = dict.fromkeys(list(tx.presence_changed)[:presences_before])
        tx.reset()
        return error
    return None


def describe(error: Exception) -> str:
    """An error as a short line of ASCII, which can always be stored."""
    return ascii(str(error)[:200] or type(error).__name__)[1:-1]


def tell_human(tx: Tx, text: str) -> None:
    def tell() -> None:
        human = roster.human(tx)
        if tx.db.value("unread_in_thread", human.key, FAULT_THREAD) < _MOST_UNREAD:
            notices.send(tx, human, f"{text} `team doctor` checks the store.", thread=FAULT_THREAD)

    isolate(tx, tell)  # a fault in telling of a fault must not stop the team either
