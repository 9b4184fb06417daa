"""Giving orders and obeying them, by the steps in `protocol/orders.py`.

A cap is set here. For any other order, the link starts a process, which calls `begin` and then `finish`.
"""

from teammates.engine.members import budgets, roster
from teammates.engine.transaction import Tx
from teammates.guard import caps
from teammates.protocol import limits
from teammates.protocol.messages import new_id, storable
from teammates.protocol.names import HERE
from teammates.protocol.orders import RESULTS, Action, Order, OrderRow, OrderStep, Step, not_yours, unreachable
from teammates.protocol.rows import MemberRow

_KEPT_SECONDS = 3600  # which is long after anyone has waited for an order
_NO_CAPS = budgets.NewCaps(None, None, False)

# The giver's machine


def give(tx: Tx, name: str, action: Action, wanted: budgets.NewCaps = _NO_CAPS) -> str:
    """Send an order for a member of another machine, and return its id."""
    member = roster.require(tx, name)
    where = roster.machine_name(tx, member)
    if member.machine == HERE or not roster.is_managed(tx, member):
        raise not_yours(member.name, where)
    if roster.unreachable_since(tx, member.machine) is not None:
        raise unreachable(where)
    order = Order(new_id(tx.now), member.key, action, *wanted)
    _keep(tx, member.machine, order, "asked")
    tx.post(member.machine, order)
    return order.id


def find(tx: Tx, id: str) -> OrderRow | None:
    return tx.db.get(OrderRow, id)


def withdraw(tx: Tx, id: str) -> bool:
    """Take an order back, unless its machine has been told to go ahead. Returns whether it was taken back."""
    order = find(tx, id)
    if order is None or order.step != "asked":
        return False
    tx.db.delete(order)
    tx.durable = True
    return True


def _hear(tx: Tx, order: OrderRow, record: OrderStep) -> None:
    if record.step == "ready" and _is_fresh_at(tx, order, "asked"):
        _advance(tx, order, "go")
        tx.post(order.machine, OrderStep(order.id, "go"))
    elif record.step in RESULTS and order.step not in RESULTS:
        tx.db.update(order, text=record.text, cost=record.cost, tokens=record.tokens)
        _advance(tx, order, record.step)


# The member's machine


def on_order(tx: Tx, machine: str, record: Order) -> None:
    if find(tx, record.id):
        return
    if problem := _objection(tx, machine, record.member):
        tx.post(machine, OrderStep(record.id, "refused", problem))
        return
    _keep(tx, machine, record, "ready")
    tx.post(machine, OrderStep(record.id, "ready"))


def _go(tx: Tx, order: OrderRow) -> None:
    if not _may_go_on(tx, order, "ready"):
        return
    _advance(tx, order, "go")
    if order.action == "cap":
        _cap(tx, order, tx.member(order.member))
    else:
        tx.orders.append(order.id)


def _cap(tx: Tx, order: OrderRow, member: MemberRow) -> None:
    budgets.change(tx, None, member.name, budgets.NewCaps(order.cost, order.tokens, bool(order.from_now)))
    warning = caps.warning(member, tx.settings)
    _report(tx, order, OrderStep(order.id, "done", warning or "", member.cost_cap, member.token_cap))


def begin(tx: Tx, id: str) -> tuple[Action, str] | None:
    """What to do, and the member's name. Only one caller is told, and only while the order is fresh."""
    order = find(tx, id)
    if order is None or order.is_given or not _may_go_on(tx, order, "go"):
        return None
    _advance(tx, order, "begun")
    return order.action, tx.name(order.member)


def finish(tx: Tx, id: str, result: Step, text: str) -> None:
    if order := find(tx, id):  # or else its machine has been removed
        _report(tx, order, OrderStep(id, result, storable(text)[: limits.ABOUT_CHARS]))


def _report(tx: Tx, order: OrderRow, result: OrderStep) -> None:
    _advance(tx, order, result.step)
    tx.post(order.machine, result)


def _may_go_on(tx: Tx, order: OrderRow, step: Step) -> bool:
    """Whether an order is at this step, and still good. One that is no longer good is refused."""
    if order.step != step:
        return False
    problem = _objection(tx, order.machine, order.member)
    if not _is_fresh_at(tx, order, step):
        problem = "The order came too late, so nothing was done."
    if problem:
        finish(tx, order.id, "refused", problem)
    return problem is None


def _objection(tx: Tx, machine: str, key: str) -> str | None:
    if machine != tx.settings.owner:
        return "This machine is not yours, so nothing was done."
    member = tx.find_member(key)
    if member is None or member.gone or member.human or member.machine != HERE:
        return "There is no such agent or script on this machine, so nothing was done."
    return None


# Both


def on_step(tx: Tx, machine: str, record: OrderStep) -> None:
    order = find(tx, record.id)
    if order is None or order.machine != machine:
        return
    if order.is_given:
        _hear(tx, order, record)
    elif record.step == "go":
        _go(tx, order)


def _keep(tx: Tx, machine: str, order: Order, step: Step) -> None:
    tx.db.run("drop_old_orders", tx.now, _KEPT_SECONDS)
    row = OrderRow(machine=machine, is_given=step == "asked", step=step, since=tx.now, **order._asdict())
    _log(tx, tx.db.insert(row))


def _advance(tx: Tx, order: OrderRow, step: Step) -> None:
    tx.db.update(order, step=step, since=tx.now)
    _log(tx, order)


def _log(tx: Tx, order: OrderRow) -> None:
    tx.log("order", order.member, None, f"{order.action}: {order.step}")
    tx.durable = True


def _is_fresh_at(tx: Tx, order: OrderRow, step: Step) -> bool:
    return order.step == step and abs(tx.now - order.since) < limits.ORDER_SECONDS
