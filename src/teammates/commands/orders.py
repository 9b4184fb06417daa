"""`down`, `restart`, `budget` and `logs` come here for a member of another machine."""

from teammates.commands.context import Context
from teammates.net import orders
from teammates.protocol.errors import Refused
from teammates.protocol.names import HUMAN, key_of
from teammates.protocol.orders import Action, not_yours
from teammates.protocol.views import Profile


def check(ctx: Context, member: Profile) -> None:
    """Refuse what can be known to be refused before anything is done."""
    if not member.is_managed:
        raise not_yours(member.name, member.machine)
    if ctx.host and ctx.surface == "slash":  # a person has typed it into an agent
        return
    to_do = "give an order for a member of another machine"
    ctx.caller.check_is_person(to_do, ctx.member.folder)
    if ctx.name and key_of(ctx.name) != HUMAN and not ctx.team.profile(ctx.name).human:
        raise Refused("needs_human", f"Only the human may {to_do}. Run it with no --as.")


def give(
    ctx: Context,
    member: Profile,
    action: Action,
    cost: float | None = None,
    tokens: int | None = None,
    from_now: bool = False,
) -> orders.Done:
    check(ctx, member)
    return orders.give(ctx.team, member.name, action, cost, tokens, from_now)
