"""Counting what models spend: for each request, each member and the team, on all machines.

Each machine counts in a *ledger* of its own, and tells the others its sums. These only rise, so it does no harm to hear
of one twice or late.
"""

import json
import os

from teammates.engine.mail import serving
from teammates.engine.members import capping
from teammates.engine.transaction import Tx
from teammates.guard import caps
from teammates.protocol import limits
from teammates.protocol.messages import Message, Spent
from teammates.protocol.names import HERE
from teammates.protocol.rows import IN_ALL, Machine, MemberRow, Settings, SpendingRow
from teammates.protocol.spending import total
from teammates.protocol.team_records import Spending


def count(tx: Tx, me: MemberRow, tokens: int | None, cost: float | None) -> None:
    """A figure that is negative or not finite counts as unknown, or it could switch a cap off."""
    tokens = int(tokens) if tokens is not None and 0 <= tokens < limits.SPENDING else None
    cost = cost if cost is not None and 0 <= cost < limits.SPENDING else None
    task = _task_of(tx, me)
    _log(tx, me.key, task and task.id, tokens, cost)
    if not (tokens or cost):
        return
    for id in (IN_ALL, task.id) if task else (IN_ALL,):
        row = _row(tx, id, me.key, tx.settings.ledger)
        _raise(tx, row, min(row.tokens + (tokens or 0), limits.SPENDING), min(row.cost + (cost or 0), limits.SPENDING))
        if tx.settings.machine and row.untold_since is None:
            tx.db.update(row, untold_since=tx.now)
    capping.warn_if_unpriced(tx, me)
    if tx.settings.machine:
        share(tx, me, at_once=not me.run or bool(tx.settings.capped))


def _task_of(tx: Tx, me: MemberRow) -> Message | None:
    """What a report of usage is for. It may come after its run has ended, or after the next request was handed over."""
    request = tx.find_message(serving.in_hand(tx, me))
    offer = request and tx.offer_to(request, me.key)
    if not me.run or (offer and offer.progress == "delivered"):
        request = tx.find_message(me.served)
    return request and tx.find_message(request.task)  # what a clarify costs is its task's


def on_request(tx: Tx, id: str) -> Spent | None:
    rows = tx.db.select(SpendingRow, "spending_on", id)
    return total((row.tokens, row.cost) for row in rows) if rows else None


def _row(tx: Tx, task: str, member: str, ledger: str) -> SpendingRow:
    found = tx.db.get(SpendingRow, task, member, ledger)
    return found or tx.db.insert(SpendingRow(task=task, member=member, ledger=ledger))


def _raise(tx: Tx, row: SpendingRow, tokens: int, cost: float) -> tuple[int, float]:
    """Raise a row to these figures, and the sums that it is part of. Returns by how much it rose."""
    more_tokens = max(0, tokens - row.tokens)
    more_cost = max(0, round(cost - row.cost, 9))
    _add(tx, row, more_tokens, more_cost)
    if row.task == IN_ALL and (more_tokens or more_cost):
        _add(tx, tx.settings, more_tokens, more_cost)
        capping.reconsider_team(tx)
        if member := tx.find_member(row.member):
            _add_up_member(tx, member)
    return more_tokens, more_cost


def _add(tx: Tx, row: SpendingRow | Settings, tokens: int, cost: float) -> None:
    tx.db.update(row, tokens=row.tokens + tokens, cost=round(row.cost + cost, 9))


def _add_up_member(tx: Tx, member: MemberRow) -> None:
    was_capped = caps.reached(member)
    tokens, cost = tx.db.run("spending_of", member.key)[0]
    tx.change(member, tokens=tokens, cost=round(cost, 9))
    if member.machine == HERE and caps.reached(member) and not was_capped:
        tx.change(member, alert=None)  # what the human was last told of it is not this
    tx.recheck(member.key)


def _log(tx: Tx, member: str, task: str | None, tokens: int | None, cost: float | None) -> None:
    tx.log("usage", member, task, json.dumps({"tokens": tokens, "cost": cost}))


# Other machines


def share(tx: Tx, member: MemberRow, at_once: bool = True) -> None:
    """Tell all machines what a member has spent, and each request's machine what was spent on that."""
    rows = tx.db.select(SpendingRow, "spending_untold", member.key)
    if not at_once and all(tx.now - (row.untold_since or 0) < limits.SPENDING_SECONDS for row in rows):
        return
    for row in rows:
        tx.db.update(row, untold_since=None)
        if row.task == IN_ALL:
            tx.broadcast(_record(row), to_absent=False)
        elif origin := tx.db.get(Machine, tx.message(row.task).origin):
            tx.post(origin.id, _record(row))


def send_all(tx: Tx, machine: str, is_new: bool) -> None:
    """Tell a machine every member's sums, also those of machines that it may never hear from."""
    for row in tx.db.select(SpendingRow, "spending_on", IN_ALL):
        tx.post(machine, _record(row)._replace(is_new=is_new))


def on_spending(tx: Tx, machine: str, record: Spending) -> None:
    """A member that this machine has never heard of, such as one of a removed machine, still counts for the team."""
    if record.task != IN_ALL and tx.find_message(record.task) is None:
        return
    tokens, cost = _raise(tx, _row(tx, record.task, record.member, record.ledger), record.tokens, record.cost)
    if record.task == IN_ALL and record.is_new and (tokens or cost):
        _log(tx, record.member, None, tokens or None, cost or None)


def start_over(tx: Tx) -> None:
    """This folder is a copy, and its original may go on counting in the old ledger."""
    tx.db.update(tx.settings, ledger=os.urandom(8).hex())


def _record(row: SpendingRow) -> Spending:
    return Spending(row.task, row.member, row.ledger, row.tokens, row.cost)
