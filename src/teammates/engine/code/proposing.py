"""An answer from a worktree proposes a change. It is withheld from its asker until the change has landed."""

from teammates.engine import moves
from teammates.engine.code import changes, folders
from teammates.engine.mail import answering, awaiting, endings, inbound, notices, outbound
from teammates.engine.transaction import Tx
from teammates.protocol import limits
from teammates.protocol.errors import Refused
from teammates.protocol.messages import Message, Place, quote
from teammates.protocol.records import Target
from teammates.protocol.repository import ChangeRow, Snapshot
from teammates.protocol.rows import MemberRow, Offer
from teammates.protocol.states import Ending
from teammates.store import messages


def expect(tx: Tx) -> None:
    """Have the landing queue start now, while the caller commits the folder."""
    tx.db.update(tx.settings, landing=True)
    tx.proposed = True


def check_no_open_parts(tx: Tx, offer: Offer) -> None:
    """The work of a sub-task lands only with its parent's, so the parent must wait for it."""
    for part in awaiting.parts(tx, offer):
        worker = tx.find_member(part.recipient)
        if changes.parent_snapshot(tx.message(part.id)) and (worker is None or worker.worktree):
            problem = f"Your sub-task {part.id} is still open, and its work must land with yours."
            raise Refused("open_sub_task", f"{problem} End your turn, and its answer will wake you; or cancel it.")


def open_own_task(tx: Tx, member: MemberRow, id: str, text: str) -> Offer:
    """Work that no task has asked for gets a task from the guard, so that it lands and returns like any other."""
    body = f"{member.name} asked for this to land: {text}"
    task = notices.keep_request(tx, member.name, "task", body, id, subject=" ".join(text.split())[:100])
    return outbound.place(tx, task, Target(member.key), "arrive", "task")


def propose(tx: Tx, offer: Offer, answer: Message, snapshot: Snapshot | None) -> None:
    if snapshot is None or not snapshot.branch.endswith(offer.id):
        problem = f"The work of {offer.id} has been proposed, and your folder has moved on."
        raise Refused("already_closed", f"{problem} It comes back to you if it cannot land.")
    if rivalry := changes.rivalry(tx, offer):
        raise Refused("one_worker", f"Your work cannot be proposed, as {rivalry}. Reject {offer.id}.")
    check_no_open_parts(tx, offer)
    endings.call_off_review(tx, offer.id, "a newer commit was proposed")
    row = changes.begin(tx, offer, snapshot.branch, snapshot.base)
    facts = {field: value for field, value in snapshot._asdict().items() if field != "flaw"}
    afresh = {"landed": False, "check": None, "review": None, "problem": None, "verdict": None, "conflicts": ()}
    changes.update(tx, row, **facts, **afresh, proposal=answer.id)
    tx.db.update(row, proposed=snapshot.commit, waiting_since=tx.now, passed=None, approved_by="nobody")
    tx.db.run("withhold", answer.id)
    folders.make_ready(tx, tx.member(offer.recipient))
    if not snapshot.flaw and (snapshot.commit is None or changes.read(row).into_parent):
        release(tx, row, offer, snapshot.branch)
        return
    moves.apply(tx, offer, "propose", seen_at=offer.seen_at or tx.now, reminded=False, updated=False)
    for clarify in awaiting.parts(tx, offer):
        if clarify.kind == "clarify":
            endings.end(tx, clarify, "canceled", f"{offer.id} has been answered without it", tell=False)
    expect(tx)
    if snapshot.flaw:
        send_back(tx, row, offer, snapshot.flaw)


def release(tx: Tx, row: ChangeRow, offer: Offer, branch: str) -> None:
    """Send the answer at last. `branch` is where its commit is now."""
    change = changes.read(row)
    worker = tx.member(offer.recipient)
    where = Place(worker.folder or "", branch, change.commit) if change.commit else None
    answer = tx.cache(tx.message(change.proposal or "")._replace(where=where, late=offer.ended))
    messages.save_extras(tx.db, answer)
    if answer.late:
        tx.db.run("mark_late", answer.id)
    tx.db.run("stop_withholding", answer.id)
    answering.send(tx, worker, offer, answer)
    tx.durable = True


def send_back(tx: Tx, row: ChangeRow, offer: Offer, problem: str, verdict: str | None = None) -> None:
    """Return a task to its worker, or fail it if it has come back too often. The problem's first line sums it up."""
    change = changes.read(row)
    summary = problem.partition("\n")[0]
    tx.durable = True
    if change.returns >= limits.RETURNS:
        changes.update(tx, row, problem=problem, verdict=verdict)
        reason = f"it could not land after {limits.RETURNS} returns ({quote(summary[:500])})"
        drop(tx, offer, "failed", reason)
        return
    changes.update(tx, row, problem=problem, verdict=verdict, returns=change.returns + 1)
    lane = inbound.lane_for(tx, tx.message(offer.id), offer.recipient, offer.named)
    moves.apply(tx, offer, "return", lane, why=f"returned: {summary[:500]}")
    worker = tx.member(offer.recipient)
    if worker.gone:
        drop(tx, offer, "failed", f"it came back, and {worker.name} has left the team", final=False)
    elif offer.pool and not (worker.seat or worker.run):
        endings.give_up(tx, offer, "canceled", f"it came back, and {worker.name} is offline")


def drop(tx: Tx, offer: Offer, ending: Ending, reason: str, final: bool = True) -> None:
    """Give up a task whose work has not landed, and tell its asker where that is kept."""
    change = changes.find(tx, offer.id)
    assert change
    endings.give_up(tx, offer, ending, f"{reason}. Its work is on the branch {change.branch}", final)
