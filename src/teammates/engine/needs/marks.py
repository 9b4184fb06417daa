"""For each need, the store keeps which occurrence of it was last announced, and which was dismissed."""

import json
from collections.abc import Sequence
from typing import Literal

from teammates.engine.transaction import Tx
from teammates.protocol.needs import Need

Mark = Literal["announced", "dismissed"]


def without(tx: Tx, mark: Mark, needs: Sequence[Need]) -> list[Need]:
    """Those of the needs that do not have a mark."""
    marked = dict(tx.db.run(f"needs_{mark}", json.dumps([need.key for need in needs])))
    return [need for need in needs if marked.get(need.key) != need.occurrence]


def put(tx: Tx, mark: Mark, need: Need) -> None:
    """The mark goes when the need's message is pruned."""
    message = tx.find_message(need.message and need.message.id)
    tx.db.run(f"set_need_{mark}", need.key, message and message.id, need.occurrence)
