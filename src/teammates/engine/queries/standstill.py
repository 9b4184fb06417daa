"""This finds whether any open work can still move by itself, or whether all of it waits for a person."""

from collections.abc import Collection

from teammates.engine.code import landing, tying
from teammates.engine.mail import awaiting, pools
from teammates.engine.transaction import Tx
from teammates.guard import alarms, scheduling
from teammates.protocol import limits
from teammates.protocol.names import HERE
from teammates.protocol.rows import MemberRow
from teammates.protocol.states import BEGUN, POOLS


def can_move(tx: Tx, kept: Collection[str]) -> bool:
    """`kept` names the members that are started again if they die. A pause is taken for one that will be lifted."""
    if tx.settings.paused or _can_land(tx):
        return True
    agents = [member for member in tx.roster() if not member.human]
    return any(_will_work(tx, member, agents, member.name in kept) for member in agents)


def _can_land(tx: Tx) -> bool:
    """What keeps proposals from landing may pass, as when the remote is down, so it is given some time."""
    if not landing.waiting(tx):
        return False
    alert = tx.find_message(tying.row_of(tx).alert)
    return alert is None or tx.clock().after(alert.created_at, limits.TROUBLE_SECONDS) > tx.now


def _will_work(tx: Tx, member: MemberRow, agents: list[MemberRow], is_kept: bool) -> bool:
    if member.status == "working":
        return True
    if member.machine != HERE:  # only its own machine knows what its requests wait for
        return not tx.settings.is_stopped and "away" in tx.lane_sizes(member.key)
    if scheduling.needs_its_human(member, tx.settings, is_kept):
        return _will_pass_work_on(tx, member)
    if member.seat and member.blocked == scheduling.ASKING_REASON:  # with no answer, it soon goes on by itself
        return True
    sizes = tx.lane_sizes(member.key)
    active = tx.lanes(member.key, ("active",))
    if scheduling.open_lanes(member, "waiting" if active else "idle", sizes):
        return True
    if active:  # its parts are looked at with the members who have them
        return not all(awaiting.has_open_parts(tx, offer) for offer in active)
    return member.status != "idle" and any(_lacks_a_taker(tx, label, agents) for label in member.groups)


def _will_pass_work_on(tx: Tx, member: MemberRow) -> bool:
    """What a stopped member has begun goes to another, if one is there."""
    left = [offer for offer in tx.lanes(member.key, BEGUN) if alarms.is_left_behind(offer, member)]
    ready = [offer for offer in left if not awaiting.has_open_parts(tx, offer)]
    return not tx.settings.is_stopped and any(pools.staffed_at(tx, offer) >= tx.now for offer in ready)


def _lacks_a_taker(tx: Tx, label: str, agents: list[MemberRow]) -> bool:
    """A request that a free member has left in its pool waits for something else, as for a task on the same file."""
    has_requests = any(lane in POOLS for lane in tx.lane_sizes(label))
    is_passed_over = any(
        label in other.groups and other.status == "idle" and other.available and other.worktree for other in agents
    )
    return has_requests and not is_passed_over
