"""A worker that is blocked or unreachable: who is told, and when."""

from teammates.engine.mail import endings, notices, pools
from teammates.engine.members import roster
from teammates.engine.transaction import Tx
from teammates.guard import scheduling
from teammates.protocol import limits
from teammates.protocol.messages import quote
from teammates.protocol.names import BLOCKED_THREAD, GUARD, HERE
from teammates.protocol.rows import MemberRow, Offer
from teammates.protocol.states import ACTIVE, POOLS, QUEUES, Lane


def _work_of(member: MemberRow) -> tuple[Lane, ...]:
    """The lanes of the requests that being blocked holds up."""
    return (*ACTIVE, *QUEUES) if member.auto == "on" else ACTIVE


def _labels_held_up(tx: Tx, member: MemberRow) -> list[str]:
    """Those of a blocked member's labels whose queues on this machine nobody else is there to work off."""
    waiting = [label for label in member.groups if tx.lane_sizes(label)]
    working = [it for it in tx.roster() if it is not member and pools.takes_work(tx, it)] if waiting else []
    return [label for label in waiting if not any(label in it.groups for it in working)]


def review(tx: Tx, member: MemberRow) -> None:
    """Act on a member being blocked, or no longer. A failing model counts until a run ends well."""
    if why := scheduling.stall_of(member):
        _on_stall(tx, member, why)
    elif member.stalled_at is not None and not member.failures:
        _on_recovery(tx, member)


def _on_stall(tx: Tx, member: MemberRow, why: str) -> None:
    has_work = any(lane in tx.lane_sizes(member.key) for lane in _work_of(member))
    has_work = has_work or any(lane in tx.lane_sizes(label) for label in _labels_held_up(tx, member) for lane in POOLS)
    if member.stalled_at is None:
        tx.change(member, stalled_at=tx.now)
    if has_work and member.warn_at is None:
        tx.change(member, warn_at=tx.now + limits.RETURN_SECONDS)
        tx.due = min(tx.due, tx.now + limits.RETURN_SECONDS)
    if (has_work or member.failures) and not (member.alert or member.halted):  # who pressed Esc knows it
        text = f"{member.name} is blocked: {quote(why)}."
        notice = notices.send(tx, roster.human(tx), text, thread=BLOCKED_THREAD)
        tx.change(member, alert=notice and notice.id)
    endings.pass_on_unbegun(tx, member, f"{member.name} is blocked")


def _on_recovery(tx: Tx, member: MemberRow) -> None:
    alert = tx.find_message(member.alert)
    for offer in tx.offers(alert) if alert else ():
        if offer.lane != "done":
            endings.end(tx, offer, "canceled", f"{member.name} is no longer blocked")
    tx.change(member, stalled_at=None, warn_at=None, alert=None)
    forget_warnings(tx, member)


def forget_warnings(tx: Tx, member: MemberRow) -> None:
    """A warning that has not been read is withdrawn, as it would wake the asker with what is no longer so."""
    for offer in [it for key in (member.key, *member.groups) for it in tx.db.select(Offer, "warned", key)]:
        tx.db.update(offer, warned=False)
        for update in tx.db.select(Offer, "open_replies", tx.message(offer.id).task, offer.id, "update", offer.sender):
            is_warning = update.sender == GUARD and tx.message(update.id).priority == "urgent"
            if is_warning and update.origin == HERE and update.lane in ("next", "posted"):
                endings.end(tx, update, "canceled", f"{member.name} is back at work")


def warn_askers(tx: Tx, member: MemberRow) -> None:
    """Tell those who wait for a member that it is still blocked. The human of this machine knows."""
    why = scheduling.stall_of(member)
    if why is None or tx.settings.paused:  # the two minutes begin again when the team is resumed
        return
    told = (member.key, roster.human_key(tx))
    for offer in tx.lanes(member.key, _work_of(member), query="lane_unwarned"):
        if offer.sender not in told:
            warn_asker(tx, offer, f"is blocked ({quote(why)})")
    for label in _labels_held_up(tx, member):
        queued = tx.lanes(label, POOLS, query="lane_unwarned")
        warned = {it.sender for it in tx.db.select(Offer, "warned", label)}
        for offer in {it.sender: it for it in reversed(queued)}.values():  # one warning covers an asker's whole queue
            if offer.sender not in (*told, *warned):
                warn_asker(tx, offer, f"waits for {member.name}, who is blocked ({quote(why)})")


def warn_asker(tx: Tx, offer: Offer, trouble: str) -> None:
    """That wakes the asker, who may want someone else; unless the request will go to someone else by itself."""
    moves_on = offer.pool is not None and offer.lane == "away"
    then = "It moves on after 10 minutes, if another member can take it" if moves_on else "Wait, or cancel it"
    text = f"{tx.name(offer.recipient)} {trouble}, and the {offer.kind} {offer.id} is still open. {then}."
    tx.db.update(offer, warned=True)
    priority = "normal" if moves_on else "urgent"
    notices.send(tx, tx.member(offer.sender), text, tx.message(offer.id), kind="update", priority=priority)
