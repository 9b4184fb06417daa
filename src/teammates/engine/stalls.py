"""A worker that is blocked or unreachable: who is told, and when."""

from teammates.engine import endings, members, outbound
from teammates.engine.tx import Tx
from teammates.guard import scheduling
from teammates.protocol import limits
from teammates.protocol.messages import quote
from teammates.protocol.names import BLOCKED_THREAD, GUARD, HERE
from teammates.protocol.rows import Mate, Offer
from teammates.protocol.states import ACTIVE, POOLS, QUEUES, Lane


def _work_of(mate: Mate) -> tuple[Lane, ...]:
    """The lanes of the requests that being blocked holds up."""
    return (*ACTIVE, *QUEUES) if mate.auto == "on" else ACTIVE


def _labels_held_up(tx: Tx, mate: Mate) -> list[str]:
    """Those of a blocked member's labels whose queues on this machine nobody else is there to work off."""
    waiting = [label for label in mate.groups if tx.shelf(label)]
    working = [it for it in tx.roster() if it is not mate and endings.takes_work(tx, it)] if waiting else []
    return [label for label in waiting if not any(label in it.groups for it in working)]


def review(tx: Tx, mate: Mate) -> None:
    """Act on a member being blocked, or no longer. A failing model counts until a run ends well."""
    if why := scheduling.stall_of(mate):
        _on_stall(tx, mate, why)
    elif mate.stalled_at is not None and not mate.rests:
        _on_recovery(tx, mate)


def _on_stall(tx: Tx, mate: Mate, why: str) -> None:
    has_work = any(lane in tx.shelf(mate.key) for lane in _work_of(mate))
    has_work = has_work or any(lane in tx.shelf(label) for label in _labels_held_up(tx, mate) for lane in POOLS)
    if mate.stalled_at is None:
        tx.change(mate, stalled_at=tx.now)
    if has_work and mate.warn_at is None:
        tx.change(mate, warn_at=tx.now + limits.RETURN_SECONDS)
        tx.due = min(tx.due, tx.now + limits.RETURN_SECONDS)
    if (has_work or mate.rests) and not (mate.alert or mate.halted):  # who pressed Esc knows it
        text = f"{mate.name} is blocked: {quote(why)}."
        notice = outbound.notify(tx, members.human(tx), text, thread=BLOCKED_THREAD)
        tx.change(mate, alert=notice and notice.id)
    endings.pass_on_unbegun(tx, mate, f"{mate.name} is blocked")


def _on_recovery(tx: Tx, mate: Mate) -> None:
    alert = tx.find_message(mate.alert)
    for offer in tx.offers(alert) if alert else ():
        if offer.lane != "done":
            endings.end(tx, offer, "canceled", f"{mate.name} is no longer blocked")
    tx.change(mate, stalled_at=None, warn_at=None, alert=None)
    forget_warnings(tx, mate)


def forget_warnings(tx: Tx, mate: Mate) -> None:
    """A warning that has not been read is withdrawn, as it would wake the asker with what is no longer so."""
    for offer in [it for key in (mate.key, *mate.groups) for it in tx.db.select(Offer, "warned", key)]:
        tx.db.update(offer, warned=False)
        for update in tx.db.select(Offer, "open_replies", tx.message(offer.id).task, offer.id, "update", offer.sender):
            is_warning = update.sender == GUARD and tx.message(update.id).priority == "urgent"
            if is_warning and update.origin == HERE and update.lane in ("next", "posted"):
                endings.end(tx, update, "canceled", f"{mate.name} is back at work")


def warn_askers(tx: Tx, mate: Mate) -> None:
    """Tell those who wait for a member that it is still blocked. The human of this machine knows."""
    why = scheduling.stall_of(mate)
    if why is None or tx.settings.paused:  # the two minutes begin again when the team is resumed
        return
    told = (mate.key, members.human_key(tx))
    for offer in tx.lanes(mate.key, _work_of(mate), query="lane_unwarned"):
        if offer.sender not in told:
            warn_asker(tx, offer, f"is blocked ({quote(why)})")
    for label in _labels_held_up(tx, mate):
        queued = tx.lanes(label, POOLS, query="lane_unwarned")
        warned = {it.sender for it in tx.db.select(Offer, "warned", label)}
        for offer in {it.sender: it for it in reversed(queued)}.values():  # one warning covers an asker's whole queue
            if offer.sender not in (*told, *warned):
                warn_asker(tx, offer, f"waits for {mate.name}, who is blocked ({quote(why)})")


def warn_asker(tx: Tx, offer: Offer, trouble: str) -> None:
    """That wakes the asker, who may want someone else; unless the request will go to someone else by itself."""
    moves_on = offer.pool is not None and offer.lane == "away"
    then = "It moves on after 10 minutes, if another member can take it" if moves_on else "Wait, or cancel it"
    text = f"{tx.name(offer.recipient)} {trouble}, and the {offer.kind} {offer.id} is still open. {then}."
    tx.db.update(offer, warned=True)
    priority = "normal" if moves_on else "urgent"
    outbound.notify(tx, tx.mate(offer.sender), text, tx.message(offer.id), kind="update", priority=priority)
