"""Handlers for joining, leaving, and how a member or the whole team takes its mail."""

import json
import math
import os
import re
from typing import Any, Literal

from teammates.api.member import Member
from teammates.commands.context import Context, Output, listed
from teammates.commands.preparing import NETWORK_VARIABLES as NETWORK_VARIABLES
from teammates.commands.preparing import preparing
from teammates.protocol import limits
from teammates.protocol.errors import Refused, Usage
from teammates.protocol.messages import check_text
from teammates.protocol.names import HUMAN, checked, labels_of
from teammates.text import people
from teammates.text.escaping import line

_HIGHEST_CAP = 1e12


def join(
    ctx: Context,
    about: str | None,
    labels: list[str],
    persona: str | None,
    when_busy: str | None,
    new: bool,
    takeover: bool,
    **network: Any,
) -> Output:
    lines: list[str] = []
    name = ctx.name or os.environ.get("TEAM_NAME")
    about = about and ctx.text(about)
    numbered = False
    if persona:
        from teammates.commands.persona import load

        given = load(persona)
        about, when_busy = given.description if about is None else about, when_busy or given.when_busy
        labels, lines = labels or given.labels or [], [*given.hints]
        name, numbered = name or given.name, not name and given.name is not None
    labels = labels or [os.environ.get("TEAM_LABELS", "")]
    _check(name, about, labels)
    with preparing(ctx, new, **network) as remarks:
        team = ctx.open(create=True)
        if name and numbered:
            name = team.name_for(name, Member(name, team, join=False).folder)
        if persona:
            ctx.name = name
        me = ctx.member.join(about, labels if any(labels) else None, when_busy, takeover=takeover)
    lines += remarks
    details = people.fields(("self", me.name), ("labels", ", ".join(me.labels)), ("root", team.root))
    text = "\n".join([f"Joined {team.name}.", details, *(line(it, 500) for it in lines), f"Next: {ctx.run} roster"])
    return Output(me.to_json() | {"team": team.name, "root": team.root, "remarks": lines}, text)


def _check(name: str | None, about: str | None, labels: list[str]) -> None:
    """Refuse what the join would refuse, before anything is made or archived."""
    if name and name.lower() != HUMAN:
        checked(name)
    check_text(about, "description", limits.ABOUT_CHARS)
    labels_of(labels)


def leave(ctx: Context) -> Output:
    ctx.member.leave()
    return Output({"left": ctx.member.name}, f"{ctx.member.name} has left {ctx.team.name}.")


def remove(ctx: Context, name: str) -> Output:
    name = ctx.team.profile(name).name
    ctx.team.remove(name)
    return Output({"removed": name}, f"{name} was removed from {ctx.team.name}, and its open requests have ended.")


def roster(ctx: Context) -> Output:
    found, now, root = ctx.team.roster(), ctx.team.now(), people.fields(("root", ctx.team.root))
    empty = f"Nobody has joined {ctx.team.name}.\n{root}\nNext: {ctx.run} join"
    return listed(ctx, found, lambda: "\n".join([*(people.member(it, now) for it in found), root]), empty)


def status(ctx: Context) -> Output:
    it, team = ctx.member.status(), ctx.team
    link = None
    if it.networked:
        from teammates.commands import network

        link = network.short_status(ctx)
    active = [f"{each.id} from={each.sender} kind={each.kind} {people.preview(each)}" for each in it.active]
    state = "attached" if team.exists else "detached: there is no such team yet"
    text = people.fields(
        ("state", state + "; the team is paused" * it.paused),
        ("team", team.name),
        ("self", it.me.name),
        ("status", people.status(it.me, team.now())),
        ("labels", ", ".join(it.me.labels)),
        ("peers", ", ".join(name + " (primary)" * (name == it.primary) for name in it.peers) or "none"),
        ("root", team.root),
        ("root scope", "this user's, on this machine, from any folder"),
        ("network", link or "off"),
        ("pending", f"{it.actionable} actionable, {it.unread} unread" + f", {it.held} held" * (it.held > 0)),
        *(("active", each) for each in active or ["none"]),
        ("auto", f"{it.auto}, one request at a time"),
    )
    value: dict[str, Any] = it._asdict() | it.me.to_json() | {"team": team.name, "root": team.root, "network": link}
    del value["me"]
    value |= {"self": it.me.name, "active": [each.id for each in it.active]}
    return Output(value, f"{text}\nNext: {ctx.run} {'inbox' if it.actionable or it.unread or it.held else 'roster'}")


def ping(ctx: Context, name: str) -> Output:
    profile, now = ctx.team.profile(name), ctx.team.now()
    if profile.status in ("offline", "unreachable"):
        text = f"{profile.name} is {profile.status}; {people.seen(profile, now)}. Mail to it is queued."
    else:
        text = f"pong: {people.member(profile, now)}"
    return Output(profile, text)


def label(ctx: Context, labels: list[str]) -> Output:
    action, *rest = labels if labels and labels[0] in ("add", "remove", "set", "list") else ["add", *labels]
    remove = rest if action == "remove" else ctx.member.label() if action == "set" else []
    found = ctx.member.label(rest if action in ("add", "set") else [], remove)
    return Output({"labels": found}, people.fields(("labels", ", ".join(found) or "none")))


def auto(ctx: Context, mode: Literal["on", "digest", "off"] | None) -> Output:
    effects = {"on": "wake the model", "digest": "only ride along", "off": "stay in the inbox"}
    found = ctx.member.auto(mode)
    return Output({"auto": found}, f"auto: {found}. Requests to {ctx.member.name} {effects[found]}.")


def pause(ctx: Context) -> Output:
    ctx.team.pause()
    lines = [f"{ctx.team.name} is paused: mail is kept, and wakes nobody."]
    if away := ctx.team.unreachable_machines():
        lines.append(f"Cannot reach {line(', '.join(away), 2000)} right now. Members there go on until they hear.")
    return Output({"paused": True, "unreachable": away}, "\n".join([*lines, f"Next: {ctx.run} resume"]))


def resume(ctx: Context) -> Output:
    ctx.team.pause(False)
    lines = [f"{ctx.team.name} is running."]
    if away := ctx.team.unreachable_machines():
        names = line(", ".join(away), 2000)
        lines.append(
            f"Cannot reach {names} right now. Members there go on as they were, paused or not, until they hear."
        )
    return Output({"paused": False, "unreachable": away}, "\n".join([*lines, f"Next: {ctx.run} tasks"]))


def budget(ctx: Context, wakes: int | None, member: str | None, cost: str | None) -> Output:
    if cost is not None and not re.fullmatch(r"none|\$?(\d+\.?\d*|\.\d+)", cost):
        raise Usage("usage", f"--cost takes an amount such as 5 or 2.50, or none; not {cost[:50]!r}.")
    if cost is not None and member is None and ctx.member.name == HUMAN:
        raise Usage("usage", "Say whose cost to cap, with --member NAME.")
    cap = None if cost is None else -1.0 if cost == "none" else float(cost.lstrip("$"))
    if cap is not None and cap > _HIGHEST_CAP:
        raise Usage("usage", f"--cost may be {_HIGHEST_CAP:,.0f} at most. For no cap, write none.")
    found = ctx.team.budget(wakes, member or ctx.member.name, cap)
    for it in found["members"].values():
        if it["cap"] == math.inf:  # JSON has no such number, and it caps nothing
            it["cap"] = None
    costs = (f"{name}: spent {it['cost']:.2f}, cap {it['cap']}" for name, it in found["members"].items())
    return Output(found, "\n".join([f"wakes: {found['wakes']} of one teammate, with no word from a human", *costs]))


def persona(ctx: Context, name: str | None) -> Output:
    from teammates.commands import persona

    folder = ctx.member.folder if ctx.host else os.getcwd()
    path = os.path.join(folder, persona.FILE)
    if os.path.lexists(path):
        hints = "".join(f"\n{hint}" for hint in persona.load(path).hints)
        raise Refused("exists", f"{path} already exists and is valid, so it was left as it is.{hints}")
    name = checked(name or ctx.name or persona.name_of(folder)[:64])
    with open(path, "x", encoding="utf-8") as file:
        file.write(persona.TEMPLATE.format(name=json.dumps(name, ensure_ascii=False)))
    return Output(
        {"path": path}, f"Wrote {line(path, 500)}.\nNext: fill it in, then run `pi --team-channel TEAM` here."
    )
