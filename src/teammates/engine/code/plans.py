"""A plan's items are remembered beside their tasks, so that the plan can be sent again."""

from collections.abc import Sequence

from teammates.engine.code import tying
from teammates.engine.transaction import Tx
from teammates.protocol.messages import Message
from teammates.protocol.repository import Planned
from teammates.protocol.rows import Offer


def remember(tx: Tx, task: Message, item: Planned) -> None:
    """Once the team has a repository, only members with worktrees take a plan's tasks."""
    needs_worktree = tying.row_of(tx).tied is not None
    tx.db.run("add_planned", task.id, item.plan, item.place, item.text, item.heading, needs_worktree)
    tx.db.run_each("add_planned_file", [(task.id, file) for file in item.files])
    tx.db.update(tx.settings, has_code=True)


def for_worktrees(tx: Tx, tasks: Sequence[str]) -> set[str]:
    return {task for task in tasks for _, _, needs_worktree in tx.db.run("planned", task) if needs_worktree}


def items_of(tx: Tx, plan: str) -> list[Planned]:
    """All that a plan has sent, oldest first. The files that each names are left out."""
    found = []
    for place, text, heading, task, state, lane, label, outcome in tx.db.run("items_of_plan", plan):
        is_open = lane is not None and outcome is None  # though it may have ended once, and been retried
        found.append(Planned(plan, place, text, (), task, None if is_open else state, heading, lane, label))
    return found


def names(tx: Tx) -> list[str]:
    return tx.db.column("plans")


def rename(tx: Tx, old: str, new: str) -> None:
    tx.db.run("rename_plan", old, new)


def reword(tx: Tx, tasks: Sequence[str], item: Planned) -> None:
    """Tasks that have failed go by their item's new words, which is how its later task is known to be theirs."""
    tx.db.run_each("reword_planned", [(task, item.text, item.heading) for task in tasks])


def ending_of(tx: Tx, offer: Offer) -> str | None:
    """How a task has ended. One that nobody meant to cancel is `dropped`, so that its plan sends it again."""
    if offer.outcome != "canceled":
        return offer.outcome
    needs = [tx.find_message(id) for id in tx.message(offer.id).after]
    outcomes = [other.outcome for need in needs if need for other in tx.offers(need)]
    has_lost_a_need = any(outcome not in (None, "answered") for outcome in outcomes)
    return "dropped" if has_lost_a_need or tx.asker(offer.sender).gone else "canceled"
