"""Each task in a worktree has a change. Its worker's machine writes it, and the asker's machine keeps a copy."""

import json
from typing import Any

from teammates.engine.code import tying
from teammates.engine.transaction import Tx
from teammates.protocol.changes import Change
from teammates.protocol.messages import Message
from teammates.protocol.names import HERE
from teammates.protocol.records import Changed
from teammates.protocol.repository import ChangeRow
from teammates.protocol.rows import Offer
from teammates.protocol.states import PENDING

_LISTS = ("files", "tests", "conflicts", "conflicted", "left_out")


def row_of(tx: Tx, task: str | None) -> ChangeRow | None:
    return tx.db.get(ChangeRow, task)


def read(row: ChangeRow) -> Change:
    fields = json.loads(row.shown)
    fields |= {name: tuple(fields[name]) for name in _LISTS}
    fields["parts"] = tuple(map(tuple, fields["parts"]))
    return Change(**fields)


def find(tx: Tx, task: str | None) -> Change | None:
    row = row_of(tx, task)
    return read(row) if row else None


def shown_with(tx: Tx, message: Message) -> Change | None:
    """A task's change, or the one that an answer proposes. An answer that a later one has replaced has none."""
    change = find(tx, message.task)
    return change if change and message.id in (message.task, change.proposal) else None


def typed_verdict(tx: Tx, task: str, change: Change) -> Message | None:
    """The reply with which the user has sent a task back. Another machine may have written the change, and name any."""
    verdict = tx.find_message(change.verdict)
    review = tx.find_message(verdict.re) if verdict and verdict.typed and verdict.kind == "changes" else None
    return verdict if review and review.parent == task else None


def offer_of(tx: Tx, row: ChangeRow) -> Offer | None:
    """The worker's offer of a change's task."""
    return tx.offer_to(tx.message(row.task), row.worker)


def rivalry(tx: Tx, offer: Offer) -> str | None:
    """Why a member may not work on a task. Several can have it, if they were named before they had worktrees."""
    row = row_of(tx, offer.id)
    rival = offer_of(tx, row) if row and row.worker != offer.recipient else None
    if rival is None or rival.ended:
        return None
    return f"{tx.name(rival.recipient)} has its branch, and a task has one worker"


def begin(tx: Tx, offer: Offer, branch: str, base: str) -> ChangeRow:
    """Note that a member works on a task, which it may have taken over from another."""
    before = find(tx, offer.id)
    into_parent = parent_snapshot(tx.message(offer.id)) is not None
    change = before._replace(base=base) if before else Change(branch, base, into_parent=into_parent)
    row = _keep(tx, offer.id, offer.recipient, change)
    tx.db.update(row, cleared=False)
    _share(tx, row)
    return row


def update(tx: Tx, row: ChangeRow, **fields: Any) -> None:
    """Change these fields of what is shown."""
    _keep(tx, row.task, row.worker, read(row)._replace(**fields))
    _share(tx, row)


def mark_parts_landed(tx: Tx, row: ChangeRow) -> None:
    """The sub-tasks of a task that has landed have landed with it. Another machine's list of them is not trusted."""
    change = read(row)
    for id, _ in change.parts:
        part = row_of(tx, id)
        if part and tx.message(id).parent == row.task and not read(part).landed:
            update(tx, part, landed=True, commit=change.commit, check=change.check, review=change.review)
            mark_parts_landed(tx, part)


def parent_snapshot(request: Message) -> tuple[str, str] | None:
    """For a sub-task, the branch of its parent, and the commit of it that its sender made for it."""
    where = request.where
    if request.kind == "task" and request.parent and where and where.branch and where.commit:
        return where.branch, where.commit
    return None


def could_never_land(tx: Tx, request: Message) -> bool:
    """Whether this is a sub-task whose parent's work has been proposed, or has ended, without it."""
    parent = tx.find_message(request.parent) if parent_snapshot(request) else None
    above = parent and tx.offer_to(parent, request.author)
    return above is not None and above.lane not in PENDING


def _keep(tx: Tx, task: str, worker: str, change: Change) -> ChangeRow:
    shown = json.dumps(change._asdict())
    row = row_of(tx, task) or tx.db.insert(ChangeRow(task=task, worker=worker, shown=shown))
    tx.db.update(row, worker=worker, shown=shown)
    tx.db.update(tx.settings, has_code=True)
    return row


# Other machines


def _share(tx: Tx, row: ChangeRow) -> None:
    """Tell the machine that accepted the task, the one that its asker is on now, and its worker's."""
    if not tx.settings.machine:
        return
    request = tx.message(row.task)
    parties = [tx.find_member(key) for key in (request.author, row.worker)]
    concerned = {request.origin, *(member.machine for member in parties if member)}
    for machine in tx.machines():
        if machine.id in concerned:
            pass_on(tx, row.task, machine.id)


def pass_on(tx: Tx, task: str, machine: str) -> None:
    """Post a task's change, if it has one. A new worker then goes on from it, and its returns still count."""
    if row := row_of(tx, task):
        tx.post(machine, Changed(task, row.worker, read(row)))


def on_changed(tx: Tx, machine: str, record: Changed) -> None:
    """Take the word of the task's origin, or of the machine that has it now. While it is proposed here, ours holds."""
    task = tx.find_message(record.id)
    if task is None or task.kind != "task":
        return
    offers = tx.offers(task)
    is_from_worker = task.origin != HERE or any(offer.machine == machine for offer in offers)
    is_ours = any(offer.machine == HERE and offer.lane != "done" and offer.seen_at for offer in offers)
    row = row_of(tx, task.id)
    if not is_from_worker or is_ours or (row and row.landing):
        return
    if row and read(row).proposal != record.change.proposal:
        tx.db.update(row, proposed=None)  # if the other proposal lands, that says nothing of the one that was made here
    row = _keep(tx, task.id, record.worker, record.change)
    tx.log("change", record.worker, task.id)
    if record.change.landed and record.change.commit:
        tying.set_tip(tx, record.change.commit)
        mark_parts_landed(tx, row)
