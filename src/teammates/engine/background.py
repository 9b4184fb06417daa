"""A team's own processes: its link, its landing queue, its notifier, and those that obey orders.

Nothing watches over them. A transaction that finds one missing starts it, after the commit.
"""

from typing import Protocol

from teammates.engine.transaction import Tx
from teammates.system import bells, processes

_START_SECONDS = 5  # after starting a link or a landing queue, leave it this long to come up


class Starter(Protocol):
    """Which of them this process may start."""

    starts_link: bool
    starts_queue: bool
    starts_notifier: bool
    obeys_orders: bool


def see_to_all(tx: Tx, starter: Starter) -> None:
    """Wake those that this transaction has given work, and have the missing ones started."""
    root = tx.db.root
    if tx.settings.networked and _lacks_link(tx, starter):
        tx.db.update(tx.settings, link=None, link_started_at=tx.now)
        tx.afterwards.append(lambda: start_link(root))
    if tx.settings.landing and _lacks_queue(tx, starter):
        tx.db.update(tx.settings, queue=None, queue_started_at=tx.now)
        tx.afterwards.append(lambda: _detach(root, processes.restarting(processes.python("teammates.repo", root))))
    if tx.orders and starter.obeys_orders:
        tx.afterwards.append(lambda: _start_obeying(root, tx.orders))
    if tx.notifies() and tx.db.exists:
        _see_to_notifier(tx, starter)


def is_any_missing(tx: Tx, starter: Starter) -> bool:
    settings = tx.settings
    if settings.unannounced and _lacks_notifier(tx, starter):
        return True
    return (settings.networked and _lacks_link(tx, starter)) or (settings.landing and _lacks_queue(tx, starter))


def _lacks_link(tx: Tx, starter: Starter) -> bool:
    """Whether a link must be started. The check also wakes a live link, if this transaction gave it work."""
    link = tx.settings.link
    if link and bells.ring(tx.db.root, link, b"." if tx.posted else b""):
        return False
    return starter.starts_link and abs(tx.now - tx.settings.link_started_at) > _START_SECONDS


def _lacks_queue(tx: Tx, starter: Starter) -> bool:
    """The same for the landing queue. One that ran in an agent's sandbox could neither commit nor check."""
    queue = tx.settings.queue
    if queue and bells.ring(tx.db.root, queue, b"." if tx.proposed else b""):
        return False
    may_start = starter.starts_queue and not processes.is_sandboxed()
    return may_start and abs(tx.now - tx.settings.queue_started_at) > _START_SECONDS


def _see_to_notifier(tx: Tx, starter: Starter) -> None:
    from teammates.engine.needs import announcing

    announcing.note_changes(tx)
    if tx.settings.unannounced and _lacks_notifier(tx, starter):
        tx.db.update(tx.settings, notifier_at=tx.now)
        tx.afterwards.append(lambda: _detach(tx.db.root, processes.python("teammates.notifier", tx.db.root)))


def _lacks_notifier(tx: Tx, starter: Starter) -> bool:
    from teammates.engine.needs import announcing

    return starter.starts_notifier and processes.may_notify() and not announcing.has_notifier(tx)


def start_link(root: str) -> None:
    _detach(root, processes.python("teammates.net", root))


def _start_obeying(root: str, orders: list[str]) -> None:
    for id in orders:
        _detach(root, processes.python("teammates.launch.obeying", root, id))


def _detach(root: str, command: list[str]) -> None:
    """It leaves this process's folder, where an agent may have put a file for the command to run or import."""
    processes.detach(command, f"{root}/log", folder="/")
