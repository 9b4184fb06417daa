"""What follows for the team's code when a request has ended, on the machine that accepted it."""

from teammates.engine.code import changes, landing, plans, reviewing
from teammates.engine.mail import notices
from teammates.engine.transaction import Tx
from teammates.guard.lifecycle import UNSENT
from teammates.protocol.messages import Message, quote
from teammates.protocol.names import GUARD
from teammates.protocol.rows import Offer


def follow(tx: Tx, request: Message) -> None:
    if request.kind == "review" and request.author == GUARD:
        reviewing.on_ended(tx, request)
    if request.kind != "task":
        return
    for offer in tx.offers(request):
        _follow_plan(tx, offer)
        if offer.outcome == "answered" and request.parent:
            _give_to_parent(tx, request)
        elif offer.outcome and request.author == GUARD:
            _tell_of_own_task(tx, offer)


def _give_to_parent(tx: Tx, part: Message) -> None:
    """A sub-task's commit is merged into its parent's folder when that is next switched, or proposed."""
    change = changes.find(tx, part.id)
    parent = changes.row_of(tx, part.parent)
    if parent and change and change.into_parent and change.commit:
        parts = dict(changes.read(parent).parts) | {part.id: change.commit}
        changes.update(tx, parent, parts=tuple(parts.items()))


def _tell_of_own_task(tx: Tx, offer: Offer) -> None:
    """What `team land` has proposed has no asker who could be told."""
    if offer.outcome not in (None, "answered", "canceled"):
        landing.tell_human(tx, notices.describe_ending(tx, offer, offer.outcome or offer.state, offer.reason), offer.id)


def _follow_plan(tx: Tx, offer: Offer) -> None:
    """An earlier offer of this task has ended, or this one has. Either may make way for a task on the same files."""
    rows = tx.db.run("planned", offer.id)
    if not rows:
        return
    tx.db.run("set_planned_state", offer.id, plans.ending_of(tx, offer))
    tx.db.run("set_under_way", offer.id, offer.lane not in (*UNSENT, "done"))
    _serve_pool(tx, offer)
    change = changes.find(tx, offer.id)
    if offer.outcome == "answered" and change and change.is_empty:
        _, place, _ = rows[0]
        words = quote(tx.message(offer.reply or "").body[:500])
        landing.tell_human(tx, f"Item {place} of the plan, {offer.id}, was answered with no change: {words}", offer.id)


def _serve_pool(tx: Tx, offer: Offer) -> None:
    """Offer the pool to its free members again. The last to be rechecked is served first, and so is the worker."""
    members = [member.key for member in tx.roster() if offer.pool in member.groups]
    for key in sorted(members, key=lambda key: key == offer.recipient):
        broadcast = tx.to_recheck.pop(key, False)
        tx.recheck(key, broadcast)
