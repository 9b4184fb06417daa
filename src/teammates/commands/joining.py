"""These handlers join and leave a team, and write the persona with which an agent joins."""

import json
import os
from typing import Any

from teammates.api.member import Member
from teammates.commands import persona as personas
from teammates.commands.context import Context, Output
from teammates.commands.persona import Persona
from teammates.commands.preparing import check_join, preparing
from teammates.protocol.errors import Refused
from teammates.protocol.names import HUMAN, checked, key_of
from teammates.text import people, tones
from teammates.text.escaping import line


def join(
    ctx: Context,
    about: str | None,
    labels: list[str],
    persona: str | None,
    when_busy: str | None,
    new: bool,
    takeover: bool,
    worktree: bool,
    mine: bool,
    not_mine: bool,
    **network: Any,
) -> Output:
    """What is typed counts first, then the persona."""
    about = about and ctx.text(about)
    from_file = Persona()
    if persona:
        from teammates.commands import given_persona  # imported late, since it loads YAML

        from_file = given_persona.of_file(persona)
    if about is None:
        about = from_file.description
    labels = labels or from_file.labels or [os.environ.get("TEAM_LABELS", "")]
    name = ctx.name or os.environ.get("TEAM_NAME")
    check_join(name or from_file.name, about, labels)
    if mine or not_mine:
        from teammates.commands import owning

        owning.check(mine, not_mine, network["invite"])
        if not_mine:
            return owning.disown(ctx)
        network["mine"] = True
        if key_of(name or from_file.name or HUMAN) == HUMAN:
            return owning.join_with_no_member(ctx, new, **network)
    if worktree:
        from teammates.commands import standpoint

        standpoint.check_same_repository(ctx)

    with preparing(ctx, new, **network) as prepared:
        team = ctx.open(create=not worktree)  # a worktree needs a team that has been tied
        if from_file.name and not name:  # several folders may have the same persona, so its name may get a number
            folder = Member(from_file.name, team, join=False).folder
            ctx.name = team.name_for(from_file.name, folder)
        new_labels = labels if any(labels) else None
        me = ctx.member.join(about, new_labels, when_busy or from_file.when_busy, takeover=takeover, worktree=worktree)

    hints = [*from_file.hints, *prepared]
    if from_file.has_limits:
        hints.append(f"The limits in {persona} hold only for an agent that `team run` or `team up` starts from it.")
    lines = [
        f"Joined {team.name}.",
        people.fields(("self", me.name), ("labels", ", ".join(me.labels)), ("root", team.root)),
        people.fields(("folder", me.folder if me.worktree else None), ("blocked", me.why if me.worktree else None)),
        *(line(hint, 500) for hint in hints),
        people.step(ctx.run, "recv" if me.worktree else "roster"),
    ]
    return Output(me.to_json() | {"team": team.name, "root": team.root, "remarks": hints}, tones.lines(*lines))


def leave(ctx: Context) -> Output:
    ctx.member.leave()
    return Output({"left": ctx.member.name}, f"{ctx.member.name} has left {ctx.team.name}.")


def leave_from_agent(ctx: Context) -> Output:
    """The tool `team_leave`, and `/team leave`. The host does it, since it has a seat to give up."""
    assert ctx.host
    ctx.host.leave()
    return Output(None, "You have left the team.")


def persona(ctx: Context, name: str | None) -> Output:
    folder = ctx.member.folder if ctx.host else os.getcwd()
    path = os.path.join(folder, personas.FILE)
    if os.path.lexists(path):
        hints = "".join(f"\n{hint}" for hint in personas.load(path).hints)
        raise Refused("exists", f"{path} already exists and is valid, so it was left as it is.{hints}")
    name = checked(name or ctx.name or personas.name_of(folder)[:64])
    with open(path, "x", encoding="utf-8") as file:
        file.write(personas.TEMPLATE.format(name=json.dumps(name, ensure_ascii=False)))
    text = people.with_step(f"Wrote {line(path, 500)}.", "fill it in, then run `team run HARNESS` here, or `team up .`")
    return Output({"path": path}, text)
