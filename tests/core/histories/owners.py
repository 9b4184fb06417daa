"""Machines that belong to the person at another, and that person's orders, as entries of the catalog."""

from contextlib import suppress

from core.histories import inside
from core.histories.catalog import NothingToDo, entry
from core.histories.machine import AGENTS, NAMES
from core.histories.sending import send
from teammates.net import orders


def _belong(turn, machine, owner):
    turn.world.tell(f"{machine} belongs to the person at {owner}")
    turn.witness.owners[machine.family].add(owner.family)
    inside.set_owner(machine.team, owner.id, owner.family)


@entry(2, machines=2)
def belong_to_another(turn):
    _belong(turn, turn.machine, turn.pick(*(it for it in turn.world.live if it is not turn.machine and it.link)))


@entry(machines=2)
def belong_to_nobody(turn):
    turn.world.tell(f"{turn.machine} belongs to the person there")
    inside.set_owner(turn.team, "", "")


@entry(2)
def ask_the_human(turn):
    member, _ = turn.worker()
    send(turn, member, "question", "human")


@entry(3, machines=2)
def give_an_order(turn):
    other = turn.pick(*(it for it in turn.world.live if it is not turn.machine and it.running and it.link))
    if turn.machine.link and not other.full and turn.chance(0.5):
        _belong(turn, other, turn.machine)
        turn.world.tick(0.3)
        turn.world.tick(0.3)
    name, action = turn.pick(*other.names, *other.names, *NAMES), turn.pick("down", "restart", "cap")
    id = inside.give_order(turn.team, name, action, turn.pick(-1, 5) if name in AGENTS else -1)
    turn.world.tell(f"{turn.machine} gives the order {id}: {action} {name}")
    turn.witness.orders[id] = turn.machine, turn.world.now
    for _ in range(turn.pick(0, 1, 4, 4)):
        turn.world.tick(0.3)
    if turn.chance(0.2) and inside.withdraw_order(turn.team, id):
        turn.world.tell(f"{turn.machine} withdraws it")
        turn.witness.withdrawn.add(id)
    if turn.chance(0.5):
        with suppress(NothingToDo):
            carry_an_order_out(turn)


@entry(3, machines=2)
def carry_an_order_out(turn):
    """As the process does that the link starts. It may be started late, or twice, and may die before it reports."""
    able = [it for it in turn.world.live if it.running and not it.full]
    machine, id = turn.pick(*((it, id) for it in able for id in inside.column(it.team, "orders_to_begin")))
    if orders.begin(machine.team, id) is None:
        raise NothingToDo
    turn.world.tell(f"{machine} begins the order {id}")
    turn.witness.expect((machine, id) not in turn.witness.begun_orders, "order_twice", f"{id} is begun twice.")
    turn.witness.begun_orders.add((machine, id))
    turn.witness.look(machine)
    if turn.chance(0.7):
        orders.finish(machine.team, id, turn.pick("done", "failed"), "words")
