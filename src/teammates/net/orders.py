"""This module gives an order and waits for its result. It also serves the process that carries one out."""

import time
from collections.abc import Collection
from typing import NamedTuple

from teammates.api.team import Team
from teammates.engine.machines import ordering
from teammates.engine.members.budgets import NewCaps
from teammates.protocol import limits
from teammates.protocol.errors import Refused, TeamError
from teammates.protocol.orders import RESULTS, Action, OrderRow, Step, unreachable
from teammates.system.bells import Bell
from teammates.text.escaping import line

RESULT_SECONDS = 90  # For stopping a member, and starting it again.


class Done(NamedTuple):
    text: str  # The other machine's words.
    cost_cap: float | None
    token_cap: int | None


def give(
    team: Team, name: str, action: Action, cost: float | None = None, tokens: int | None = None, from_now: bool = False
) -> Done:
    """Have a member's machine do this now, or raise an error that says what became of it."""
    where = team.profile(name).machine
    with Team(team.name, team.home) as own:  # Its bell goes with it.
        bell = own.listen()
        with own.engine as tx:
            id = ordering.give(tx, name, action, NewCaps(cost, tokens, from_now))
        try:
            _wait_for(own, bell, id, ("go", *RESULTS), limits.ORDER_SECONDS)
        finally:
            with own.engine as tx:
                is_withdrawn = ordering.withdraw(tx, id)
        if is_withdrawn:
            raise unreachable(where)
        order = _wait_for(own, bell, id, RESULTS, RESULT_SECONDS)
    if order is None:
        problem = f"{where} had the order, but has not said whether it was carried out. It will not begin it later."
        raise TeamError("no_result", f"{problem} See `team roster` once {where} answers.")
    if order.step != "done":
        error = Refused if order.step == "refused" else TeamError
        raise error(f"order_{order.step}", f"On {where}: {line(order.text, 1000)}")
    return Done(order.text, order.cost, order.tokens)


def _wait_for(team: Team, bell: Bell, id: str, steps: Collection[Step], seconds: float) -> OrderRow | None:
    deadline = time.monotonic() + seconds
    while True:
        bell.drain()
        order = team.engine.read(ordering.find, id)
        if order is None or order.step in steps:
            return order
        if time.monotonic() >= deadline:
            return None
        bell.sleep(deadline - time.monotonic())


def begin(team: Team, id: str) -> tuple[Action, str] | None:
    """What to do, and to which member. None if the order has been begun before, or is no longer good."""
    with team.engine as tx:
        return ordering.begin(tx, id)


def finish(team: Team, id: str, result: Step, text: str) -> None:
    with team.engine as tx:
        ordering.finish(tx, id, result, text)
