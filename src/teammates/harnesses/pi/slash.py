"""This module runs what a person types after `/team`, and has the handlers of the commands that exist only in Pi."""

from functools import partial
from typing import Any, NamedTuple

from teammates.commands import callers, lines, parsing, peers
from teammates.commands.context import Context, Handler, Output
from teammates.commands.spec import Call, Command, Help
from teammates.harnesses.pi import cards
from teammates.harnesses.pi.feed import Feed
from teammates.host.joining import JoinAs
from teammates.host.loop import HostLoop
from teammates.protocol.errors import Refused, TeamError
from teammates.protocol.messages import is_id
from teammates.protocol.names import checked
from teammates.system.processes import STARTED_BY_UP
from teammates.text import people
from teammates.text.escaping import line

_NOT_JOINED = "This Pi is not on a team. To join one: /team-join TEAM NAME"


class _ShowPanel(NamedTuple):
    """The value of `/team panel`."""

    name: str | None  # None closes the panel


def run(
    loop: HostLoop,
    feed: Feed | None,
    typed: str,
    chosen: dict[str, str],
    is_typed: bool = False,
    from_start: bool = False,
) -> dict[str, Any]:
    """A `card` for the transcript, a `secret` to show and not keep, a `panel` to open, or a `pick` to make first.

    After a pick, Pi calls this again with the same line, and with the argument that was `chosen`.
    """
    title = " ".join(["/team", *typed.split()[:1]])
    command = None
    try:
        read = lines.read_line(typed)
        if isinstance(read, Help):
            card = cards.plain(title, loop.run_command(read).whole_text())
            return {"card": _with_advice_to_join(loop, card)}
        command = read.command
        if command.needs_seat and loop.agent is None:
            return {"card": cards.plain(title, f"state: detached\n{_NOT_JOINED}")}
        call = parsing.bind(read, "slash")
        call.arguments.update(chosen)
        _check_is_for_person(loop, call, from_start)
        output = loop.run_command(call, partial(handler_of, loop), typed=is_typed)
    except TeamError as error:
        result: dict[str, Any] = {"card": cards.plain(title, error.message, "error")}
        if command and error.code in command.picks and error.choices:
            result["pick"] = _pick(loop, error)
        return result
    return _shown(loop, feed, command, title, output)


def _check_is_for_person(loop: HostLoop, call: Call, from_start: bool) -> None:
    """`/team` speaks for a person. An agent can start a Pi, and give it any line, also in a persona for `team up`."""
    if from_start and STARTED_BY_UP in loop.env:
        raise Refused("needs_human", "Only a person may use /team, and this is an argument that `team up` gave to Pi.")
    caller = callers.Caller(loop.env.get("TEAM_HOME"))
    if call.command.name == "join":
        caller.check_may_run(call)
    elif caller.is_agent:
        raise callers.refusal("use /team")


def _shown(loop: HostLoop, feed: Feed | None, command: Command, title: str, output: Output) -> dict[str, Any]:
    if isinstance(output.value, _ShowPanel):
        return {"panel": output.value.name}
    card = cards.plain(title, output.whole_text())
    if command.secret and command.secret in output.value:  # a card would be saved with the conversation
        return {"secret": card["body"]}
    if command.sends and feed:
        card = feed.card(output.value) | {"body": card["body"], "hint": "", "folds": False}
    if command.needs_seat:  # the agent was on a team, so if it is on none now, it has just chosen to leave
        return {"card": card}
    return {"card": _with_advice_to_join(loop, card)}


def _with_advice_to_join(loop: HostLoop, card: dict[str, Any]) -> dict[str, Any]:
    return card if loop.agent else card | {"hint": _NOT_JOINED}


def _pick(loop: HostLoop, error: TeamError) -> dict[str, Any]:
    """A menu of the values that would have worked."""
    return {
        "title": line(error.message.partition("\n")[0], 200),
        "labels": [_label(loop, choice) for choice in error.choices],
        "values": error.choices,
        "argument": error.argument,
    }


def _label(loop: HostLoop, choice: str) -> str:
    if loop.agent is None or not is_id(choice):
        return line(choice)
    message = loop.agent.show(choice)
    return f"{loop.agent.team.shortened(choice)} · {line(message.sender)} · {message.kind} · {people.preview(message)}"


# Pi's own handlers


def handler_of(loop: HostLoop, command: Command) -> Handler | None:
    match command.name:
        case "join":
            return partial(_join, loop)
        case "attach" if loop.agent is None:
            return partial(_join_and_attach, loop)
        case "connect":
            return partial(_connect, loop)
        case "panel":
            return _panel
    return None


def _join(
    loop: HostLoop,
    ctx: Context,
    team: str | None,
    name: str | None,
    about: str | None,
    labels: list[str],
    new: bool,
    **network: Any,
) -> Output:
    if loop.agent and any(network.values()) and team in (None, loop.agent.team.name):
        # The person only wants to connect this machine, so the agent stays who it is.
        team = loop.agent.team.name
        name = name or loop.agent.name
    hints = loop.prepare_and_join(JoinAs(team, name, about, labels), new, **network)
    agent = loop.agent
    assert agent
    peer_names = ", ".join(agent.status().peers) or "none yet"
    details = people.fields(("self", agent.name), ("peers", peer_names), ("root", agent.team.root))
    return Output(None, "\n".join([f"Joined {agent.team.name}.", details, *hints, "Next: /team status"]))


def _join_and_attach(loop: HostLoop, ctx: Context, peer: str, me: str | None, add: bool) -> Output:
    checked(peer)
    loop.prepare_and_join(JoinAs(name=me, everyone_is_peer=False))
    return peers.attach(loop.context("slash"), peer, me, add)  # `ctx` was made before the agent had a name


def _connect(loop: HostLoop, ctx: Context, peer: str | None) -> Output:
    if peer is None:
        raise Refused("peer_needed", "Connect to whom?", _possible_peers(loop, ctx), "peer")
    if loop.agent is None:
        loop.prepare_and_join(JoinAs(ctx.team.name, everyone_is_peer=False))
    agent = loop.agent
    assert agent
    agent.add_peer(peer, primary=agent.status().primary is None)
    return Output(None, people.attached(agent.name, peer, agent.team.root, ctx.run))


def _possible_peers(loop: HostLoop, ctx: Context) -> list[str]:
    """The other members but for humans. Those who are peers already come last."""
    me = loop.agent.name if loop.agent else None
    known = loop.agent.status().peers if loop.agent else []
    others = [member.name for member in ctx.team.roster() if not member.human and member.name != me]
    if not others:
        raise Refused("nobody", f"Nobody else is available at {ctx.team.root}.")
    return sorted(others, key=lambda name: name in known)


def _panel(ctx: Context, name: str | None) -> Output:
    shown = None if name == "off" else name or "roster"
    return Output(_ShowPanel(shown), "")
