"""A command that waits for a plan shows urgent mail and faults meanwhile. They come from the list "Needs you"."""

from teammates.commands import planning
from teammates.commands.context import Context, Output
from teammates.text import people
from teammates.ui.needs import needs

_MOST = 20


def plan(ctx: Context, file: str, to: str | None, wait: bool, limit: str | None = None) -> Output:
    return planning.plan(ctx, file, to, wait, limit, more_needs=lambda: alerts(ctx))


def alerts(ctx: Context) -> list[str]:
    """The needs that neither hold a task up nor end one, such as a worker that keeps dying."""
    found = [need for need in needs(ctx.team, ctx.team.roster(), [], _MOST) if need.kind in ("urgent", "fault")]
    return [f"Needs you: {people.dotted(need.kind, need.who, need.what)}" for need in found]
