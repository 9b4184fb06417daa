"""A plan's items are remembered beside their tasks, so that the plan can be sent again."""

from teammates.engine.code import tying
from teammates.engine.transaction import Tx
from teammates.protocol.messages import Message
from teammates.protocol.repository import Planned


def remember(tx: Tx, task: Message, item: Planned) -> None:
    """Once the team has a repository, only members with worktrees take a plan's tasks."""
    needs_worktree = tying.row_of(tx).tied is not None
    tx.db.run("add_planned", task.id, item.plan, item.place, item.text, needs_worktree)
    tx.db.run_each("add_planned_file", [(task.id, file) for file in item.files])
    tx.db.update(tx.settings, has_code=True)


def items_of(tx: Tx, plan: str) -> list[Planned]:
    """All that a plan has sent, oldest first. The files that each names are left out."""
    found = []
    for plan_file, place, text, task, state in tx.db.run("items_of_plan", plan):
        message = tx.find_message(task)
        is_retried = message is not None and any(offer.outcome is None for offer in tx.offers(message))
        found.append(Planned(plan_file, place, text, task=task, state=None if is_retried else state))
    return found
