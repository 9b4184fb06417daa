"""What the landing queue reads and records. A proposal that was replaced or called off meanwhile is passed over."""

from collections.abc import Iterator
from typing import Literal

from teammates.engine import moves
from teammates.engine.code import changes, proposing, reviewing, tying
from teammates.engine.mail import endings, notices
from teammates.engine.members import roster
from teammates.engine.transaction import Tx
from teammates.protocol.messages import quote
from teammates.protocol.names import HERE, HUMAN, LANDING_THREAD
from teammates.protocol.repository import ChangeRow, EndedTask, Proposal, Repo
from teammates.protocol.rows import MemberRow, Offer
from teammates.protocol.states import BEGUN
from teammates.protocol.team_records import Tied

Checked = Literal["passed", "unchecked"]
_TITLE_CHARS = 1_000
_NAMED_FILES = 5


# New settings


def tie(tx: Tx, repo: Repo, tip: str) -> list[str]:
    """Returns the tasks whose reviews have been called off, since another reviewer is set."""
    before = tying.find(tx)
    tying.tie(tx, repo, tip)
    if repo.review == HUMAN:
        roster.human(tx)  # other machines can ask only a person who has joined
    return reviewing.follow_new_rule(tx) if before and before.review != repo.review else []


def on_tied(tx: Tx, machine: str, record: Tied) -> None:
    before = tying.find(tx)
    tying.on_tied(tx, machine, record)
    if before and before.review != tying.require(tx).review:
        reviewing.follow_new_rule(tx)


# The queue's process


def register(tx: Tx, bell: str) -> None:
    tx.db.update(tx.settings, queue=bell, queue_started_at=0)


def retire(tx: Tx) -> bool:
    """Let the queue end, unless a proposal has come."""
    if waiting(tx):
        return False
    tx.db.update(tx.settings, landing=False, queue=None, queue_started_at=0)
    set_trouble(tx, None)
    return True


def waiting(tx: Tx) -> list[Proposal]:
    """The proposals that are the queue's to deal with, by priority and then by age."""
    checking = [(offer.rank, changes.row_of(tx, offer.id)) for offer in tx.db.select(Offer, "offers_checking")]
    ranks = {row: rank for rank, row in checking if row}
    ranks |= dict.fromkeys(tx.db.select(ChangeRow, "changes_landing"), 0)
    return [_proposal(tx, row) for row in sorted(ranks, key=lambda row: (ranks[row], row.waiting_since))]


def _proposal(tx: Tx, row: ChangeRow) -> Proposal:
    change = changes.read(row)
    task = tx.message(row.task)
    answer = tx.message(change.proposal or "")
    return Proposal(
        task=task.id,
        id=answer.id,
        worker=answer.sender,
        title=(task.subject or task.body)[:_TITLE_CHARS],
        answer=answer.body,
        base=change.base,
        commit=row.proposed or "",
        branch=change.branch,
        approved_by=row.approved_by,
        passed=row.passed,
        is_landing=bool(row.landing),
    )


def _each(tx: Tx, proposals: list[Proposal]) -> Iterator[tuple[ChangeRow, Offer]]:
    """The row of each proposal that is still its task's latest, and the offer that it has answered.

    That offer may have ended meanwhile, and the task may have been offered again.
    """
    for proposal in proposals:
        row = changes.row_of(tx, proposal.task)
        if row is None or changes.read(row).proposal != proposal.id:
            continue
        answer = tx.message(proposal.id)
        if offer := tx.db.get(Offer, tx.message(row.task).number, answer.author, answer.offer):
            yield row, offer


def _still_checking(tx: Tx, proposals: list[Proposal]) -> list[tuple[ChangeRow, Offer]]:
    return [(row, offer) for row, offer in _each(tx, proposals) if offer.lane == "checking"]


# What becomes of a proposal


def send_back(tx: Tx, proposal: Proposal, problem: str, check_failed: bool) -> None:
    for row, offer in _still_checking(tx, [proposal]):
        changes.update(tx, row, check="failed" if check_failed else None)
        proposing.send_back(tx, row, offer, problem)


def ask_for_review(tx: Tx, proposal: Proposal, checked: Checked, passed: str, reviewer: str, why: str) -> None:
    """`why` is given if the change holds what only this machine's human may allow."""
    for row, offer in _still_checking(tx, [proposal]):
        tx.db.update(row, passed=passed)
        changes.update(tx, row, check=checked)
        reviewing.ask(tx, offer, reviewer, why, only_here=bool(why))


def answer_unchanged(tx: Tx, proposal: Proposal) -> None:
    """The team's branch holds all of the proposal already."""
    for row, offer in _still_checking(tx, [proposal]):
        changes.update(tx, row, commit=None, files=(), file_count=0, added=0, removed=0, tests=())
        proposing.release(tx, row, offer, proposal.branch)


def begin(tx: Tx, proposals: list[Proposal], checked: Checked) -> bool:
    """Record that the team's branch is about to move for all of these.

    False if any has been called off, or if another machine has changed the team's check while ours ran.
    """
    found = _still_checking(tx, proposals)
    if len(found) < len(proposals) or tying.objection(tx, tying.require(tx)):
        return False
    for row, offer in found:
        tx.db.update(row, landing=True)
        changes.update(tx, row, check=checked)
        moves.apply(tx, offer, "land")
    return True


def not_landed(tx: Tx, proposals: list[Proposal]) -> None:
    for proposal in proposals:
        if row := changes.row_of(tx, proposal.task):
            tx.db.update(row, landing=False)
    for _, offer in _each(tx, proposals):
        if offer.lane == "landing":
            moves.apply(tx, offer, "recheck")
            # Each move puts the timer off, so a push that is refused again and again would keep it from ever firing.
            tx.db.update(offer, due=min(tx.now, offer.deadline_at or tx.now))


def landed(tx: Tx, commits: dict[Proposal, str], tip: str) -> None:
    """These proposals are on the team's branch. If a task has ended meanwhile, its answer says so, marked as late."""
    repo = tying.require(tx)
    for proposal, commit in commits.items():
        for row, offer in _each(tx, [proposal]):
            changes.update(tx, row, landed=True, commit=commit)
            tx.log("landed", offer.recipient, row.task, commit)
            proposing.release(tx, row, offer, repo.branch)
            changes.mark_parts_landed(tx, row)
            note(tx, tx.member(offer.recipient), f"Your task {row.task} has landed.")
    not_landed(tx, list(commits))  # which now only clears the mark that they were landing
    tying.set_tip(tx, tip)
    if repo.red:
        tying.revise(tx, red=False)
    set_trouble(tx, None)


# Telling members


def note(tx: Tx, member: MemberRow, text: str) -> None:
    """Tell a member of this machine something that costs no model call."""
    if member.machine == HERE and not member.gone:
        notices.send(tx, member, text, kind="note")


def at_work(tx: Tx) -> list[str]:
    """The keys of the members here who have begun a task in a worktree."""
    members = tx.db.select(MemberRow, "members_with_worktrees")
    return [member.key for member in members if any(offer.kind == "task" for offer in tx.lanes(member.key, BEGUN))]


def tell_of_overlap(tx: Tx, key: str, proposal: Proposal, files: list[str]) -> None:
    named = ", ".join(files[:_NAMED_FILES]) + (", …" if len(files) > _NAMED_FILES else "")
    text = (
        f"{proposal.worker} has landed {quote(proposal.title[:80])}, which changes files that you are editing: {named}."
    )
    note(tx, tx.member(key), f"{text} Your work is merged with it when you answer.")


def tell_human(tx: Tx, text: str, task: str | None = None) -> None:
    notices.send(tx, roster.human(tx), text, thread=LANDING_THREAD, task=task)


def set_trouble(tx: Tx, trouble: str | None) -> None:
    """Say why nothing can land. The human is told once, and the notice is withdrawn if it is unread when that ends."""
    row = tying.row_of(tx)
    if trouble == row.trouble:
        return
    if alert := tx.find_message(row.alert):
        for offer in tx.offers(alert):
            if offer.lane != "done":
                endings.end(tx, offer, "canceled", "that is no longer so")
    notice = (
        notices.send(tx, roster.human(tx), f"Nothing can land: {trouble}", thread=LANDING_THREAD) if trouble else None
    )
    tx.db.update(row, trouble=trouble, alert=notice and notice.id)
    tx.log("landing", None, None, trouble or "goes on")
    if trouble:
        _tell_far_askers(tx, trouble)


def _tell_far_askers(tx: Tx, trouble: str) -> None:
    """Nobody may be watching this machine. It is an update, so it wakes no model."""
    for offer in tx.db.select(Offer, "offers_checking"):
        asker = tx.asker(offer.sender)
        if asker.machine != HERE:
            text = f"Nothing can land on the machine of {tx.name(offer.recipient)}: {quote(trouble[:500])}"
            notices.send(tx, asker, text, tx.message(offer.id), kind="update")


# Branches that are done with


def ended_tasks(tx: Tx) -> list[EndedTask]:
    """The tasks that have ended, and whose branches have yet to be looked at."""
    found = []
    for row in tx.db.select(ChangeRow, "changes_uncleared"):
        change = changes.read(row)
        is_open = any(offer.lane != "done" for offer in tx.offers(tx.message(row.task)))
        awaits_parent = change.into_parent and change.commit and not change.landed
        if not (is_open or awaits_parent or row.landing):
            found.append(EndedTask(row.task, change, row.proposed))
    return found


def mark_cleared(tx: Tx, tasks: list[str]) -> None:
    for task in tasks:
        if row := changes.row_of(tx, task):
            tx.db.update(row, cleared=True)
