"""An order stops, starts or caps a member of another machine, or fetches the end of its log, for its owner.

It must not be carried out when its giver has stopped waiting, however long it has lain at a broker, and no machine
trusts another's clock. So the member's machine first says that it is `ready`, and acts only if the giver's says `go`
soon afterwards. Each of the two times that by its own clock.

    the giver's machine:    asked             go                        done, refused or failed
    the member's machine:           ready           go, begun, and then done, refused or failed
"""

from typing import Literal, NamedTuple

from teammates.protocol.errors import Refused
from teammates.protocol.rows import Row, table

Action = Literal["down", "restart", "cap", "log"]
Step = Literal["asked", "ready", "go", "begun", "done", "refused", "failed"]
RESULTS: tuple[Step, ...] = ("done", "refused", "failed")


class Order(NamedTuple):
    """It has no room for a command, arguments or variables. The last three fields are a cap's, as in `Team.budget`."""

    id: str
    member: str  # a member's key
    action: Action
    cost: float | None = None
    tokens: int | None = None
    from_now: bool = False


class OrderStep(NamedTuple):
    """How an order stands on the machine that sends this."""

    id: str
    step: Step
    text: str = ""  # of a result, for the person
    cost: float | None = None  # with `tokens`, the member's caps once a `cap` is done
    tokens: int | None = None


@table("member_order")
class OrderRow(Row):
    """An order, on either machine."""

    id: str
    machine: str  # the other one
    is_given: bool  # by this machine's person
    member: str
    action: Action
    cost: float | None  # with `tokens`, what was asked for; once the giver has the result, the member's caps
    tokens: int | None
    from_now: bool
    step: Step
    since: float  # when it came to that step
    text: str = ""  # of the result, on the giver's machine


def not_yours(name: str, where: str) -> Refused:
    advice = "Do this there. If that machine is yours, run `team join --invite INVITE --mine` on it."
    return Refused("not_here", f"{name} is a member on {where}. {advice}")


def unreachable(where: str) -> Refused:
    return Refused("unreachable", f"{where} cannot be reached. Nothing was done, and nothing will be done later.")
