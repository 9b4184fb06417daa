"""Meeting another machine, and telling it all that machines share: members, claims, decisions and settings."""

from teammates.engine import pausing
from teammates.engine.code import tying
from teammates.engine.machines import owning, reaching, removing
from teammates.engine.mail import outbound
from teammates.engine.members import budgets, roster, spending
from teammates.engine.transaction import Tx
from teammates.protocol.names import HERE
from teammates.protocol.rows import Claim, Machine, MemberRow
from teammates.protocol.team_records import Absent, Claimed, Decided, Retired, former_presence_of, presence_of
from teammates.store import messages


def meet(tx: Tx, id: str, store: str, name: str, family: str = "") -> None:
    """Learn of a machine. One with a new store has lost its streams, so it starts over."""
    machine = tx.db.get(Machine, id)
    if machine and machine.store == store:
        tx.db.update(machine, name=name, family=family or id)  # what was heard at second hand had no proof
        return
    if machine:
        removing.forget(tx, machine, "started a new team")
    reaching.tell_copy(tx, add(tx, id, store, name, family))


def add(tx: Tx, id: str, store: str, name: str, family: str) -> Machine:
    machine = tx.db.insert(Machine(id=id, store=store, name=name, changed_at=tx.now, family=family or id))
    tx.db.run("open_streams", id)
    tx.log("machine", None, None, f"met {name}")
    tx.durable = True
    greet(tx, id)
    return machine


def greet(tx: Tx, id: str) -> None:
    """Begin the stream to a machine with all that it must know of the team."""
    if id == tx.settings.owner:  # first, so that its person keeps their name if ours has the same
        owning.tell(tx, id)
    _send_members(tx, id)
    for claim in _claims_of(tx, HERE):
        tx.post(id, claim)
    send_absent_machines(tx, id, tx.machines())
    send_settled(tx, id)
    spending.send_all(tx, id, is_new=False)
    for decision in messages.select(tx.db, "decisions"):
        if decision.origin == HERE:
            outbound.post(tx, id, decision)
        else:
            tx.post(id, Decided(decision._replace(attachments=())))


def _send_members(tx: Tx, id: str) -> None:
    for member in tx.db.select(MemberRow, "members"):
        if member.machine == HERE:
            tx.post(id, presence_of(member))
        elif tx.db.value("has_held", member.key, HERE):  # It has moved, but mail that it sent from here is still good.
            tx.post(id, former_presence_of(member))


def send_absent_machines(tx: Tx, id: str, others: list[Machine]) -> None:
    """Tell a machine of the members and claims of those of these others that cannot be reached."""
    present = tx.roster()
    for other in others:
        presences = tuple(presence_of(member) for member in present if member.machine == other.id)
        if presences and not other.reachable and not roster.are_copies(tx, other.id, id):
            tx.post(id, Absent(other.id, other.store, other.name, other.family, presences, _claims_of(tx, other.id)))


def _claims_of(tx: Tx, id: str) -> tuple[Claimed, ...]:
    held = [claim for claim in tx.db.select(Claim, "claims") if claim.machine == id]
    return tuple(Claimed(*(getattr(claim, field) for field in Claimed._fields)) for claim in held)


def send_settled(tx: Tx, id: str) -> None:
    """Tell a machine whether the team is paused or capped, what it is tied to, and which decisions no longer hold."""
    if tx.settings.pause_counter:
        tx.post(id, pausing.current(tx))
    if tx.settings.cap_counter:
        tx.post(id, budgets.team_caps(tx))
    if tied := tying.to_share(tx):
        tx.post(id, tied)
    if retired := tx.db.column("retired"):
        tx.post(id, Retired(tuple(retired)))


def on_retired(tx: Tx, machine: str, record: Retired) -> None:
    fresh = tuple(id for id in record.ids if not tx.db.value("is_retired", id))
    if fresh:
        tx.db.run_each("retire", ((id,) for id in fresh))
        tx.broadcast(Retired(fresh))
