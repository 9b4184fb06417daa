"""`team remove` takes a member off the team, stops it if `team up` started it, and clears its worktree away."""

from teammates.commands.context import Context, Output
from teammates.host import worktrees
from teammates.launch import down, remembering
from teammates.text import tones


def remove(ctx: Context, name: str) -> Output:
    member = ctx.team.profile(name)
    ctx.team.remove(member.name)
    remembering.forget(ctx.team.root, member.name)
    down.stop(ctx.team, [member.name])
    worktrees.forget_given_persona(ctx.team.root, member.name)
    value = {"removed": member.name}
    text = f"{member.name} was removed from {ctx.team.name}, and its open requests have ended."
    if not member.worktree:
        return Output(value, text)
    from teammates.api.codebase import Codebase
    from teammates.commands import clearing
    from teammates.repo import cleaning

    cleared = clearing.output(cleaning.for_removal(Codebase(ctx.team), member.name), really=True)
    return Output(value | cleared.value, tones.lines(text, cleared.whole_text()))
