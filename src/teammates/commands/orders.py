"""`down`, `restart` and `budget` come here for a member of another machine."""

from teammates.commands import standpoint
from teammates.commands.context import Context
from teammates.net import orders
from teammates.protocol.orders import Action, not_yours
from teammates.protocol.views import Profile


def check(ctx: Context, member: Profile) -> None:
    """Refuse what can be known to be refused before anything is done."""
    if not member.is_managed:
        raise not_yours(member.name, member.machine)
    standpoint.check_is_the_person(ctx, "stop, start or cap a member of another machine")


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
