"""A worker that is blocked or unreachable: who is told, and when."""

from teammates.engine import endings, members, outbound
from teammates.engine.tx import Tx
from teammates.guard import scheduling
from teammates.protocol import limits
from teammates.protocol.messages import quote
from teammates.protocol.names import BLOCKED_THREAD
from teammates.protocol.rows import Mate, Offer
from teammates.protocol.states import ACTIVE, QUEUES, Lane


def _work_of(mate: Mate) -> tuple[Lane, ...]:
    """The lanes of the requests that being blocked holds up."""
    return (*ACTIVE, *QUEUES) if mate.auto == "on" else ACTIVE


def review(tx: Tx, mate: Mate) -> None:
    """Act on a member of this machine being blocked, or no longer. A failing model counts until a run ends well."""
    if mate.seat and (why := scheduling.own_obstacle(mate)):
        _on_stall(tx, mate, why)
    elif mate.stalled_at is not None and not mate.rests:
        _on_recovery(tx, mate)


def _on_stall(tx: Tx, mate: Mate, why: str) -> None:
    has_work = any(lane in tx.shelf(mate.key) for lane in _work_of(mate))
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
    for offer in tx.db.select(Offer, "warned", mate.key):
        tx.db.update(offer, warned=False)


def warn_askers(tx: Tx, mate: Mate) -> None:
    """Tell those who wait for a member that it is still blocked. The human of this machine knows."""
    why = scheduling.own_obstacle(mate) if mate.seat else None
    told = (mate.key, members.human_key(tx))
    for offer in tx.lanes(mate.key, _work_of(mate), query="lane_unwarned") if why else ():
        if offer.sender not in told:
            warn_asker(tx, offer, f"is blocked ({quote(why or '')})")


def warn_asker(tx: Tx, offer: Offer, trouble: str) -> None:
    """That wakes the asker, who may want someone else; unless the request will go to someone else by itself."""
    moves_on = offer.pool is not None and offer.lane == "away"
    then = "It moves on after 10 minutes, if another member can take it" if moves_on else "Wait, or cancel it"
    text = f"{tx.name(offer.recipient)} {trouble}, and the {offer.kind} {offer.id} is still open. {then}."
    tx.db.update(offer, warned=True)
    priority = "normal" if moves_on else "urgent"
    outbound.notify(tx, tx.mate(offer.sender), text, tx.message(offer.id), kind="update", priority=priority)
