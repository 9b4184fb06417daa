"""`team join --mine` gives this machine to the person at another, and `--not-mine` takes it back."""

from typing import Any

from teammates.commands.context import Context, Output
from teammates.commands.preparing import preparing
from teammates.net import owner
from teammates.protocol.errors import Usage
from teammates.text import people, tones
from teammates.text.escaping import line


def check(mine: bool, not_mine: bool, invite: str | None) -> None:
    if not_mine and (mine or invite):
        raise Usage("usage", "Give --not-mine by itself.")
    if mine and not invite:
        raise Usage("usage", "--mine needs --invite, from `team invite` on the machine that you sit at.")


def disown(ctx: Context) -> Output:
    """`team join --not-mine`."""
    owner.take_back(ctx.team)
    return Output({"team": ctx.team.name, "owner": None}, "This machine belongs to the person here.")


def join_with_no_member(ctx: Context, new: bool, **options: Any) -> Output:
    """`team join --mine` with no name. The person is on the team already, at their own machine."""
    with preparing(ctx, new, **options) as hints:
        found = owner.view(ctx.team)
    team = ctx.team
    value = {"team": team.name, "root": team.root, "owner": found and found._asdict(), "remarks": hints}
    lines = [f"Joined {team.name}.", *(line(hint, 500) for hint in hints), people.step(ctx.run, "up MEMBER…")]
    return Output(value, tones.lines(*lines))
