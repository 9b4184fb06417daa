"""The guard asks for the review of a change that has passed its check, and acts on the verdict."""

from typing import Any

from teammates.engine import moves
from teammates.engine.code import changes, proposing, tying
from teammates.engine.mail import canceling, endings, notices, outbound, persons
from teammates.engine.members import roster
from teammates.engine.transaction import Tx
from teammates.guard.alarms import Situation
from teammates.protocol import limits
from teammates.protocol.changes import Change
from teammates.protocol.messages import Message, Place
from teammates.protocol.names import GUARD, HERE, HUMAN, key_of
from teammates.protocol.records import Target
from teammates.protocol.repository import ChangeRow
from teammates.protocol.rows import MemberRow, Offer

_TASK_CHARS = 2_000  # of the task, and half as many of its answer, so that a model reads the review whole


def ask(tx: Tx, offer: Offer, reviewer: str, why: str = "", only_here: bool = False) -> None:
    """Ask a member, a `@label` or the human to review a task's proposal, in place of whoever was asked before.

    With `only_here`, the human is this machine's.
    """
    endings.call_off_review(tx, offer.id, "the human was asked instead")
    row = changes.row_of(tx, offer.id)
    assert row
    task = tx.message(offer.id)
    change = changes.read(row)
    to, target = _addressee(tx, reviewer, offer, only_here)
    where = Place("", change.branch, row.proposed)
    subject = " ".join((task.subject or task.body)[:100].split())
    body = _request(tx, task, change, why)
    place_in_work: dict[str, Any] = {"parent": task.id, "hops": task.hops, "for_person": persons.key_behind(tx, task)}
    review = notices.keep_request(tx, to, "review", body, subject=subject, where=where, **place_in_work)
    tx.db.update(row, review=review.id)
    changes.update(tx, row, review=f"asked of {to}")
    moves.apply(tx, offer, "review")
    outbound.route(tx, review, [target])


def _addressee(tx: Tx, reviewer: str, offer: Offer, only_here: bool) -> tuple[str, Target]:
    """A reviewer who is not on the team, or who is the worker, is replaced by the human."""
    if reviewer.startswith("@"):
        label = key_of(reviewer)
        return label, Target(label, named=False, pool=label)
    member = roster.find(tx, reviewer)
    if member is None or member.key == offer.recipient or reviewer == HUMAN:
        member = roster.human(tx) if only_here else _person_behind(tx, tx.message(offer.id))
    return member.name, Target(member.key)


def _person_behind(tx: Tx, task: Message) -> MemberRow:
    """The person who has set a task going, else the one who has tied the team, and else this machine's."""
    if person := persons.behind(tx, task):
        return person
    tied = tying.tied_elsewhere(tx)
    for member in tx.roster():
        if tied and member.human and roster.are_copies(tx, member.machine, tied.machine):
            return member
    return roster.human(tx)


def follow_new_rule(tx: Tx) -> list[str]:
    """Who reviews has changed, so the queue decides afresh on each proposal. Returns those that were in review."""
    for offer in tx.db.select(Offer, "offers_checking"):
        row = changes.row_of(tx, offer.id)
        if row and row.approved_by == "member" and tying.require(tx).review:
            tx.db.update(row, approved_by="nobody")
            changes.update(tx, row, review=None)
    waiting = tx.db.select(Offer, "offers_in_review")
    for offer in waiting:
        endings.call_off_review(tx, offer.id, "who reviews has been changed")
        row = changes.row_of(tx, offer.id)
        assert row
        tx.db.update(row, waiting_since=tx.now)
        changes.update(tx, row, review=None)
        moves.apply(tx, offer, "recall")
        proposing.expect(tx)
    return [offer.id for offer in waiting]


def _request(tx: Tx, task: Message, change: Change, why: str) -> str:
    answer = tx.message(change.proposal or "")
    lines = [
        f"Review this change by {answer.sender}: git diff {change.base[:12]} {(change.commit or '')[:12]}",
        why,
        "Reply with the kind approve, or with the kind changes and what to change.",
        f"The task, from {task.sender}: {_shortened(task, _TASK_CHARS)}",
        f"Its answer: {_shortened(answer, _TASK_CHARS // 2)}",
    ]
    return "\n".join(filter(None, lines))


def _shortened(message: Message, most: int) -> str:
    if len(message.body) <= most:
        return message.body
    return f"{message.body[:most]}… (shortened; `team show {message.id}` has the rest)"


def situation(tx: Tx, offer: Offer) -> Situation:
    """What the timer of a proposal depends on."""
    row = changes.row_of(tx, offer.id)
    assert row
    review = tx.find_message(row.review)
    reviewers = [member for asked in (tx.offers(review) if review else []) for member in _reviewers(tx, asked)]
    staffed_at = max((_last_there(tx, member) for member in reviewers), default=0)
    return Situation(waiting_since=row.waiting_since, staffed_at=staffed_at)


def _reviewers(tx: Tx, review: Offer) -> list[MemberRow]:
    return roster.other_takers(tx, review) if review.recipient == review.pool else [tx.member(review.recipient)]


def _last_there(tx: Tx, member: MemberRow) -> float:
    status, since = roster.status_of(tx, member)
    return tx.now if member.human or status in ("idle", "working", "waiting") else min(since, tx.now)


def on_ended(tx: Tx, review: Message) -> None:
    """Act on the end of a review that the guard has asked for. Without a verdict, the human has the last word."""
    row = tx.db.first(ChangeRow, "change_in_review", review.id)
    task = changes.offer_of(tx, row) if row else None
    (asked,) = tx.offers(review)
    if asked.outcome == "dead":
        canceling.put_away(tx, asked, "canceled", "the human was asked instead")
    if row is None or task is None or task.lane != "in_review" or asked.outcome is None:
        return
    tx.db.update(row, review=None)
    reviewer = tx.find_member(asked.recipient)
    name = tx.name(asked.recipient)
    is_person = bool(reviewer and reviewer.human)
    is_our_person = is_person and asked.machine in (HERE, tx.settings.owner)  # no other may allow what is ours to
    reply = tx.find_message(asked.reply)
    if asked.outcome == "answered":
        tx.db.update(row, approved_by="human" if is_our_person else "member", waiting_since=tx.now)
        changes.update(tx, row, review=f"approved by {name}")
        moves.apply(tx, task, "approve")
        proposing.expect(tx)
    elif asked.outcome == "changes":
        verdict = tx.message(asked.reply or "")
        attached = "".join(f"\nAttached: {file.path}" for file in verdict.attachments)
        changes.update(tx, row, review=f"changes asked by {name}")
        words = _shortened(verdict, limits.READ_CHARS)
        proposing.send_back(tx, row, task, f"{name} reviewed it, and asks for changes: {words}{attached}", verdict.id)
    elif is_our_person or (is_person and reply and reply.author != GUARD):
        changes.update(tx, row, review=f"not approved by {name}")
        proposing.drop(tx, task, "failed", f"its review by {name} ended as {asked.outcome}")
    else:
        ask(tx, task, HUMAN, f"You are asked, as the review by {name} ended as {asked.outcome}.", only_here=is_person)
