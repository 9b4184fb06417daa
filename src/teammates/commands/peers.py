"""Handlers for whom a member talks to, and whose work it watches."""

from teammates.commands.context import Context, Output, listed
from teammates.protocol.errors import Refused, Usage
from teammates.protocol.names import checked, key_of
from teammates.protocol.views import Profile
from teammates.text import people
from teammates.text.escaping import line


def attach(ctx: Context, peer: str, me: str | None, add: bool) -> Output:
    checked(peer)
    if me and ctx.surface == "cli":
        ctx.name = checked(me)
    elif me and key_of(me) != key_of(ctx.member.name):
        raise Refused("name_taken", f"This agent is {ctx.member.name}. Leave the team first to take another name.")
    ctx.open(create=True)
    other, self = ctx.member.attach(peer, primary=not add), ctx.member.name
    value = {"self": self, "peer": other.name, "root": ctx.team.root}
    return Output(value, people.attached(self, other.name, ctx.team.root, ctx.run))


def detach(ctx: Context, peer: str | None, all: bool) -> Output:
    if peer is None and not all and len(names := ctx.member.status().peers) > 1:
        raise Refused("ambiguous_peer", f"Say which peer ({', '.join(names)}), or --all.", names, "peer")
    ctx.member.remove_peer(None if all else peer)
    return _with_peers(ctx, f"Detached from {peer or 'everyone'}. Their mail is held until you allow it.")


def peer(ctx: Context, action: str, name: str) -> Output:
    if action == "remove":
        return detach(ctx, name, all=False)
    ctx.member.add_peer(name, primary=action == "primary")
    return peers(ctx)


def _with_peers(ctx: Context, title: str) -> Output:
    output = peers(ctx)
    return output._replace(text=f"{line(title, 200)}\n{output.text}")


def _lines(ctx: Context, found: list[Profile]) -> str:
    status, now = ctx.member.status(), ctx.team.now()

    def role(it: Profile) -> str:
        if it.name == status.me.name:
            return "you"
        return (
            "primary" if it.name == status.primary else "peer" if it.name in status.peers or it.human else "available"
        )

    lines = (f"{it.name} · {role(it)} · {people.status(it, now)} · {people.seen(it, now)}" for it in found)
    return "\n".join([*lines, people.fields(("self", status.me.name), ("root", ctx.team.root))])


def peers(ctx: Context) -> Output:
    found = ctx.member.peers()
    return listed(ctx, found, lambda: _lines(ctx, found), f"{ctx.member.name} has no peers.\nNext: {ctx.run} discover")


def discover(ctx: Context) -> Output:
    found = ctx.team.roster()
    empty = f"Nobody is available.\n{people.fields(('root', ctx.team.root))}"
    return listed(ctx, found, lambda: f"{_lines(ctx, found)}\nNext: {ctx.run} peer add NAME", empty)


def share(ctx: Context, mode: str) -> Output:
    ctx.member.share(mode == "on")
    effect = "can now be read by the whole team" if mode == "on" else "is private"
    return Output({"share": mode == "on"}, f"The text that ends each turn of {ctx.member.name} {effect}.")


def watch(ctx: Context, action: str | None, name: str | None) -> Output:
    if action in ("add", "remove") and name is None:
        raise Usage("usage", f"Say whom: {ctx.run} watch {action} NAME")
    names = ctx.member.watch(name if action == "add" else None, name if action == "remove" else None)
    hint = "\nYou see a member's turns only while it has `share on`." * bool(names)
    return Output({"watching": names}, people.fields(("watching", ", ".join(names) or "nobody")) + hint)
