"""The two budgets: how often a model may wake a teammate (the loop brake), and how much a member may cost."""

from typing import Any

from teammates.engine.members import roster
from teammates.engine.transaction import Tx
from teammates.guard import scheduling


def change(tx: Tx, wakes: int | None, name: str | None, cost: float | None) -> None:
    """Set the loop brake, or cap a member's cost. A negative cap lifts it."""
    tx.db.check_exists()
    if wakes is not None:
        tx.db.update(tx.settings, wakes=wakes)
    if name is not None and cost is not None:
        member = roster.require(tx, name)
        roster.check_here(tx, member)
        tx.change(member, cost_cap=cost if cost >= 0 else None)
        tx.recheck(member.key)
        tx.to_ring.add(member.key)
    tx.log("budget")
    tx.durable = True


def current(tx: Tx) -> dict[str, Any]:
    spenders = [member for member in tx.roster() if member.cost or member.cost_cap is not None]
    costs = {member.name: {"cost": member.cost, "cap": member.cost_cap} for member in spenders}
    return {"wakes": scheduling.wake_budget(tx.settings), "members": costs}
