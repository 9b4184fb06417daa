"""Carrying a transaction's changes through to their consequences."""

from collections.abc import Callable
from typing import Any

from teammates.engine import claims, control, dependencies, endings, inbound, joining
from teammates.engine.tx import Tx
from teammates.protocol import records
from teammates.protocol.names import HERE


def _on_shared(tx: Tx, machine: str, record: records.Shared) -> None:
    mate = tx.find_mate(record.member)
    if mate and mate.machine == machine:
        tx.log("shared", mate.key, None, record.text)


HANDLERS: dict[type, Callable[[Tx, str, Any], None]] = {
    records.Mail: inbound.on_mail,
    records.Progress: endings.on_progress,
    records.Ended: endings.on_ended,
    records.Card: joining.on_card,
    records.Claimed: claims.on_claimed,
    records.Released: claims.on_released,
    records.Paused: control.on_paused,
    records.Shared: _on_shared,
}


def settle(tx: Tx) -> None:
    """Apply the records that this machine has posted to itself, release what waited, and bring statuses up to date."""
    while True:
        if tx.local:
            record = tx.local.popleft()
            HANDLERS[type(record)](tx, HERE, record)
        elif tx.ended:
            dependencies.follow(tx, tx.ended.pop())
        elif tx.touched:
            key, announce = tx.touched.popitem()
            if mate := tx.find_mate(key):
                joining.refresh(tx, mate, announce)
        else:
            return
