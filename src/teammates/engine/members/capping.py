"""What follows when a cap is reached: runs are stopped, their work is put back, and the human is told."""

from teammates.engine import pausing
from teammates.engine.mail import awaiting, inbound, notices, serving, stalls
from teammates.engine.members import roster
from teammates.engine.transaction import Tx
from teammates.guard import caps
from teammates.protocol.names import BLOCKED_THREAD
from teammates.protocol.rows import MemberRow
from teammates.protocol.states import ACTIVE

_GO_ON = "Your last run was stopped, as a budget had been spent. That has been raised, so go on with what is left."


def reconsider_team(tx: Tx) -> None:
    """The team's cap stops it as a pause does, on each machine that sees that it has been reached."""
    settings = tx.settings
    is_reached = caps.reached(settings) is not None
    if is_reached == bool(settings.capped):
        return
    pausing.stop_or_go_on(tx, capped=is_reached)
    if is_reached and roster.owner(tx):
        return  # their own machine tells them
    if is_reached:
        text = f"The team has stopped, as it has spent its budget {caps.describe(settings)}."
        notice = notices.send(tx, roster.human(tx), text, thread=BLOCKED_THREAD)
        tx.db.update(settings, cap_alert=notice and notice.id)
    else:
        stalls.withdraw_alert(tx, settings.cap_alert, "the team's budget has been raised")
        tx.db.update(settings, cap_alert=None)


def enforce(tx: Tx, agent: MemberRow) -> None:
    """Hold an agent to a cap that has been reached. A run that its human has begun is theirs to stop."""
    if not agent.run:
        put_back(tx, agent)
    elif agent.run == "team" and not agent.cut_short:
        serving.stop_run(tx, agent)
        tx.change(agent, cut_short=True)
        tx.to_ring.add(agent.key)
        tx.log("capped", agent.key, serving.in_hand(tx, agent), "its run is stopped, as a budget has been spent")


def after_stop(tx: Tx, agent: MemberRow, in_flight: frozenset[str]) -> None:
    """A run that served no request has nothing that would come again, so a notice will wake the model instead."""
    put_back(tx, agent, in_flight)
    if agent.served is None and not in_flight and "next" not in tx.lane_sizes(agent.key):
        notices.send(tx, agent, _GO_ON)


def put_back(tx: Tx, agent: MemberRow, keep: frozenset[str] = frozenset()) -> None:
    """Queue an agent's active requests again, at no cost of an attempt. Those from a pool can then move on."""
    for offer in tx.lanes(agent.key, ACTIVE):
        if offer.id not in keep and not awaiting.awaits(tx, offer):
            inbound.requeue(tx, offer, "a budget has been spent")


def warn_if_unpriced(tx: Tx, agent: MemberRow) -> None:
    """Tell the human, once, of an agent that a cap in money does not hold."""
    if not agent.known_unpriced and (warning := caps.warning(agent, tx.settings)):
        tx.change(agent, known_unpriced=True)
        notices.send(tx, roster.human(tx), warning)
