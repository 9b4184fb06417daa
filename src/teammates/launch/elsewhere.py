"""`team down` and `team restart` for members of other machines, each of which is given an order."""

from collections.abc import Callable, Sequence

from teammates.commands import orders
from teammates.commands.context import Context, Output
from teammates.protocol.errors import TeamError
from teammates.protocol.views import Profile
from teammates.text import people, tones
from teammates.text.escaping import argument, line


def restart(ctx: Context, member: Profile) -> Output:
    state, _, advice = orders.give(ctx, member, "restart").text.partition("\n")
    members = [{"name": member.name, "state": state, "advice": advice or None}]
    text = tones.lines(line(f"{member.name}, on {member.machine}: {state}", 500), line(advice, 500))
    return Output({"team": ctx.team.name, "remarks": [], "members": members, "tmux": None}, text)


def down(ctx: Context, members: list[Profile], down_here: Callable[[Context, Sequence[str]], Output]) -> Output:
    """If one of several cannot be stopped, the others still are."""
    for member in members:
        orders.check(ctx, member)
    here = [member.name for member in members if member.local]
    output = down_here(ctx, here) if here else Output({"stopped": [], "running": []}, "")
    lines = [output.whole_text()]
    failed = []
    for member in (member for member in members if not member.local):
        try:
            done = orders.give(ctx, member, "down")
        except TeamError as error:
            if len(members) == 1:
                raise
            failed.append({"name": member.name, "code": error.code, "message": error.message})
            lines.append(line(f"{member.name}: {error.message}", 1000))
            continue
        if done.text:
            output.value["stopped"].append(member.name)
        result = f"Stopped {member.name}" if done.text else f"{member.name} was not running"
        lines.append(line(f"{result} on {member.machine}.", 500))
        lines.append(people.step(ctx.run, "restart", argument(member.name), label="To start it again"))
    return Output(output.value | {"failed": failed}, tones.lines(*lines), status=1 if failed else 0)
