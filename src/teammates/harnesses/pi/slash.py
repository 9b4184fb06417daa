"""`/team`: running what the person typed, and the commands that exist only in Pi."""

from contextlib import closing
from typing import Any

from teammates.commands import parsing
from teammates.commands.context import Context, Output
from teammates.commands.preparing import preparing, read_invite
from teammates.harnesses.pi import cards
from teammates.harnesses.pi.room import Room
from teammates.host.loop import HostLoop, Wish
from teammates.protocol.errors import Refused, TeamError
from teammates.protocol.messages import Message, is_id
from teammates.protocol.names import checked
from teammates.text import people
from teammates.text.escaping import line

_NOT_JOINED = "This Pi is not on a team. To join one: /team-join TEAM NAME"
_NEED_A_SEAT = {"status", "leave", "panel", "detach", "peer", "peers", "label", "auto", "share", "watch"}
_HELP: list[list[str]] = [[], ["help"], ["--help"]]
_SENDS = {"ask", "tell", "send", "reply"}
_PICKED = {"ambiguous_reply", "ambiguous_recipient", "ambiguous_peer", "kind_needed", "peer_needed"}


def run(loop: HostLoop, room: Room | None, typed: str, chosen: dict[str, str]) -> dict[str, Any]:
    """A `card` for the transcript, a `secret` to show and not keep, a `panel` to open, or a `pick` to make first."""
    title = " ".join(["/team", *typed.split()[:1]])
    try:
        name = parsing.find(typed.split(), "slash")[0].name if typed.split()[:1] not in _HELP else ""
        if loop.agent is None and name in _NEED_A_SEAT and "--help" not in typed.split():
            return {"card": cards.plain(title, f"state: detached\n{_NOT_JOINED}")}
        if loop.agent is None and name == "attach" and (given := parsing.parse_line(typed).arguments):
            checked(given["peer"])
            take_seat(loop, Wish(name=given["me"], everyone_is_peer=False))
        output = loop.command(typed, **chosen)
    except TeamError as error:
        card = cards.plain(title, error.message, "error")
        if error.code not in _PICKED or not error.choices:
            return {"card": card}
        labels = [_label(loop, choice) for choice in error.choices]
        question = line(error.message.partition("\n")[0], 200)
        pick = {"title": question, "labels": labels, "values": error.choices, "argument": error.argument}
        return {"card": card, "pick": pick}
    text = output.text if isinstance(output.text, str) else "\n".join(output.text)
    if name == "panel" and output.value:
        return dict(output.value)
    if isinstance(output.value, dict) and "invite" in output.value:  # cards are saved with the conversation
        return {"secret": cards.plain(title, text)["body"]}
    card = cards.plain(title, text)
    if room and name in _SENDS and isinstance(output.value, Message):
        card = room.card(output.value) | {"body": card["body"], "hint": "", "folds": False}
    return {"card": card if loop.agent or name == "leave" else card | {"hint": _NOT_JOINED}}


def _label(loop: HostLoop, choice: str) -> str:
    if loop.agent is None or not is_id(choice):
        return line(choice)
    message = loop.agent.show(choice)
    return f"{choice} · {line(message.sender)} · {message.kind} · {people.preview(message)}"


def take_seat(loop: HostLoop, wish: Wish, **network: Any) -> list[str]:
    """Join, after connecting this machine if the options or the environment ask for that. Returns what to show."""
    with closing(Context("slash", wish.team, home=loop.env.get("TEAM_HOME"))) as ctx:
        if network.get("invite") is not None:
            network["invite"] = read_invite(ctx, network["invite"])
        if wish.new and loop.agent and loop.agent.team.root == ctx.team.root:
            loop.close()  # or our own seat would keep the team from starting anew
        with preparing(ctx, wish.new, loop.env, **network) as lines:
            loop.join(wish._replace(team=ctx.team_name, new=False))
    return lines


def join(
    ctx: Context, team: str | None, name: str | None, about: str | None, labels: list[str], new: bool, **network: Any
) -> Output:
    loop: HostLoop = ctx.host
    if loop.agent and any(network.values()) and team in (None, loop.agent.team.name):
        team, name = loop.agent.team.name, name or loop.agent.name
    lines = take_seat(loop, Wish(team, name, about, labels, new), **network)
    assert loop.agent
    peers = ", ".join(loop.agent.status().peers) or "none yet"
    details = people.fields(("self", loop.agent.name), ("peers", peers), ("root", loop.agent.team.root))
    return Output(None, "\n".join([f"Joined {loop.agent.team.name}.", details, *lines, "Next: /team status"]))


def connect(ctx: Context, peer: str | None) -> Output:
    loop: HostLoop = ctx.host
    if peer is None:
        taken = [loop.agent.name, *loop.agent.status().peers] if loop.agent else []
        others = [it.name for it in ctx.team.roster() if not it.human and it.name not in taken[:1]]
        if not others:
            raise Refused("nobody", f"Nobody else is available at {ctx.team.root}.")
        raise Refused("peer_needed", "Connect to whom?", sorted(others, key=lambda name: name in taken), "peer")
    if loop.agent is None:
        take_seat(loop, Wish(ctx.team.name, everyone_is_peer=False))
    assert loop.agent
    loop.agent.add_peer(peer, primary=loop.agent.status().primary is None)
    return Output(None, people.attached(loop.agent.name, peer, loop.agent.team.root, ctx.run))


def panel(ctx: Context, name: str | None) -> Output:
    return Output({"panel": None if name == "off" else name or "roster"}, "")
