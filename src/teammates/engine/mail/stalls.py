"""When a worker is blocked or unreachable, this tells the human and those who wait for it."""

from teammates.engine.mail import endings, notices, pools
from teammates.engine.members import roster
from teammates.engine.transaction import Tx
from teammates.guard import scheduling
from teammates.protocol import limits
from teammates.protocol.messages import quote
from teammates.protocol.names import BLOCKED_THREAD, GUARD, HERE
from teammates.protocol.rows import MemberRow, Offer
from teammates.protocol.states import ACTIVE, POOLS, QUEUES, Lane
from teammates.protocol.times import in_words


def reconsider(tx: Tx, member: MemberRow) -> None:
    """Act on the start or the end of a stall. After a model error, the stall lasts until a run ends well."""
    if why := scheduling.stall_of(member):
        _on_stall(tx, member, why)
    elif member.stalled_at is not None and not scheduling.is_failing(member):
        _on_recovery(tx, member)


def warn_askers(tx: Tx, member: MemberRow) -> None:
    """Tell those who wait for a member that it is still blocked. This machine's human has been told already."""
    why = scheduling.stall_of(member)
    if why is None or tx.settings.is_stopped:  # the two minutes begin again when the team is resumed
        return
    told = (member.key, roster.key_of_human(tx))
    for offer in tx.lanes(member.key, _work_of(member), query="lane_unwarned"):
        if offer.sender not in told:
            warn_asker(tx, offer, f"is blocked ({quote(why)})")
    for label in _labels_held_up(tx, member):
        queued = tx.lanes(label, POOLS, query="lane_unwarned")
        warned = {offer.sender for offer in tx.db.select(Offer, "warned", label)}
        first_of_each_asker = {offer.sender: offer for offer in reversed(queued)}  # one warning covers all its requests
        for offer in first_of_each_asker.values():
            if offer.sender not in (*told, *warned):
                warn_asker(tx, offer, f"waits for {member.name}, who is blocked ({quote(why)})")


def warn_asker(tx: Tx, offer: Offer, trouble: str) -> None:
    """Warn an asker. It is woken, as it may want someone else, unless the request will move on by itself."""
    moves_on = offer.pool is not None and offer.lane == "away"
    advice = "Wait, or cancel it"
    if moves_on:
        advice = f"It moves on after {in_words(limits.MOVE_ON_SECONDS)}, if another member can take it"
    text = f"{tx.name(offer.recipient)} {trouble}, and the {offer.kind} {offer.id} is still open. {advice}."
    tx.db.update(offer, warned=True)
    priority = "normal" if moves_on else "urgent"
    notices.send(tx, tx.asker(offer.sender), text, tx.message(offer.id), kind="update", priority=priority)


def warn_of_absence(tx: Tx, offer: Offer) -> None:
    """A request's worker cannot be reached. A person may take hours anyway, so nobody is woken on their account."""
    if tx.member(offer.recipient).human and not tx.asker(offer.sender).human:
        tx.db.update(offer, warned=True)
    else:
        warn_asker(tx, offer, "cannot be reached")


def forget_warnings(tx: Tx, member: MemberRow) -> None:
    """Withdraw the unread warnings about a member, as they would wake an asker with what is no longer so."""
    warned = [offer for key in (member.key, *member.groups) for offer in tx.db.select(Offer, "warned", key)]
    for offer in warned:
        tx.db.update(offer, warned=False)
        for update in tx.db.select(Offer, "open_replies", tx.message(offer.id).task, offer.id, "update", offer.sender):
            is_warning = update.sender == GUARD and tx.message(update.id).priority == "urgent"
            if is_warning and update.origin == HERE and update.lane in ("next", "posted"):
                endings.end(tx, update, "canceled", f"{member.name} is back at work")


def _on_stall(tx: Tx, member: MemberRow, why: str) -> None:
    has_work = _holds_up_work(tx, member)
    if member.stalled_at is None:
        tx.change(member, stalled_at=tx.now)
    if has_work and member.warn_at is None:
        tx.change(member, warn_at=tx.now + limits.RETURN_SECONDS)
        tx.due = min(tx.due, tx.now + limits.RETURN_SECONDS)
    human_knows = member.alert or member.halted  # they have been told, or stopped the run themselves
    has_spent_all = (member.cost or member.tokens) and scheduling.own_cap(member)
    if (has_work or member.failures or has_spent_all) and not human_knows:
        text = f"{member.name} is blocked: {quote(why)}."
        if member.asks_for:  # on a line of its own, which no model is shown
            text += f"\nIt asks for: {quote(member.asks_for)}."
        notice = notices.send(tx, roster.human(tx), text, thread=BLOCKED_THREAD)
        tx.change(member, alert=notice and notice.id)
    endings.pass_on_unbegun(tx, member, f"{member.name} is blocked")


def withdraw_alert(tx: Tx, id: str | None, reason: str) -> None:
    """Take back a notice to the human, if it is still unread."""
    if alert := tx.find_message(id):
        for offer in tx.offers(alert):
            if offer.lane != "done":
                endings.end(tx, offer, "canceled", reason)


def _on_recovery(tx: Tx, member: MemberRow) -> None:
    withdraw_alert(tx, member.alert, f"{member.name} is no longer blocked")
    tx.change(member, stalled_at=None, warn_at=None, alert=None)
    forget_warnings(tx, member)


def _holds_up_work(tx: Tx, member: MemberRow) -> bool:
    if any(lane in tx.lane_sizes(member.key) for lane in _work_of(member)):
        return True
    return any(lane in tx.lane_sizes(label) for label in _labels_held_up(tx, member) for lane in POOLS)


def _work_of(member: MemberRow) -> tuple[Lane, ...]:
    """The lanes whose requests are held up while this member is blocked."""
    return (*ACTIVE, *QUEUES) if member.auto == "on" else ACTIVE


def _labels_held_up(tx: Tx, member: MemberRow) -> list[str]:
    """A blocked member's labels whose pools on this machine have requests that no other member will take."""
    waiting = [label for label in member.groups if tx.lane_sizes(label)]
    if not waiting:
        return []
    takers = [other for other in tx.roster() if other is not member and pools.takes_work(tx, other)]
    return [label for label in waiting if not any(label in taker.groups for taker in takers)]
