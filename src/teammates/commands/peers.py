"""These handlers set whom a member talks to, and whose work it watches."""

from typing import cast

from teammates.commands.context import Context, Output, listed
from teammates.protocol.errors import Refused, Usage
from teammates.protocol.names import checked, key_of
from teammates.protocol.views import MemberSummary, Profile
from teammates.text import people, tones
from teammates.text.escaping import line


def attach(ctx: Context, peer: str, me: str | None, add: bool) -> Output:
    checked(peer)
    if me and ctx.surface == "cli":
        ctx.name = checked(me)
    elif me and key_of(me) != key_of(ctx.member.name):
        raise Refused("name_taken", f"This agent is {ctx.member.name}. Leave the team first to take another name.")
    ctx.open(create=True)
    other = ctx.member.attach(peer, primary=not add)
    own_name = ctx.member.name
    value = {"self": own_name, "peer": other.name, "root": ctx.team.root}
    return Output(value, people.attached(own_name, other.name, ctx.team.root, ctx.run))


def detach(ctx: Context, peer: str | None, all: bool) -> Output:
    if peer is None and not all:
        names = ctx.member.status().peers
        if len(names) > 1:
            raise Refused("ambiguous_peer", f"Say which peer ({', '.join(names)}), or --all.", names, "peer")
    ctx.member.remove_peer(None if all else peer)
    title = line(f"Detached from {peer or 'everyone'}. Their mail is held until you allow it.", 200)
    remaining = peers(ctx)
    return Output(remaining.value, tones.lines(title, cast(str, remaining.text)))


def peer(ctx: Context, action: str, name: str) -> Output:
    if action == "remove":
        return detach(ctx, name, all=False)
    ctx.member.add_peer(name, primary=action == "primary")
    return peers(ctx)


def _lines(ctx: Context, members: list[Profile]) -> str:
    summary = ctx.reader.status()
    now = ctx.team.now()
    lines = [
        people.dotted(member.name, _role(member, summary), people.status(member, now), people.seen(member, now))
        for member in members
    ]
    return tones.lines(*lines, people.fields(("self", summary.me.name), ("root", ctx.team.root)))


def _role(member: Profile, summary: MemberSummary) -> str:
    """What a member is to the one whose summary this is."""
    if member.name == summary.me.name:
        return "you"
    if member.name == summary.primary:
        return "primary"
    if member.name in summary.peers or member.human:
        return "peer"
    return "available"


def peers(ctx: Context) -> Output:
    found = ctx.reader.peers()
    empty = people.with_step(f"{ctx.reader.name} has no peers.", f"{ctx.run} discover")
    return listed(ctx, found, lambda: _lines(ctx, found), empty)


def discover(ctx: Context) -> Output:
    found = ctx.team.roster()
    empty = f"Nobody is available.\n{people.fields(('root', ctx.team.root))}"
    return listed(ctx, found, lambda: people.with_step(_lines(ctx, found), f"{ctx.run} peer add NAME"), empty)


def share(ctx: Context, mode: str) -> Output:
    ctx.member.share(mode == "on")
    effect = "is private, unless it runs headless"
    if mode == "on":
        effect = "can now be read by the whole team, as can its last words during one"
    return Output({"share": mode == "on"}, f"The text that ends each turn of {ctx.member.name} {effect}.")


def watch(ctx: Context, action: str | None, name: str | None) -> Output:
    if action in ("add", "remove") and name is None:
        raise Usage("usage", f"Say whom: {ctx.run} watch {action} NAME")
    me = ctx.member if action in ("add", "remove") else ctx.reader
    names = me.watch(add=name if action == "add" else None, remove=name if action == "remove" else None)
    text = people.fields(("watching", ", ".join(names) or "nobody"))
    if names:
        text += "\nYou see a member's turns only while it has `share on`."
    return Output({"watching": names}, text)
