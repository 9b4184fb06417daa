"""`team run`: join under a name, then become the harness, so that no process of ours stands between it and the user."""

import os
import signal
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import NoReturn

from teammates.commands import membership, persona
from teammates.commands.context import Context
from teammates.commands.preparing import preparing
from teammates.harnesses.catalog import harness_of, inspect, route_of
from teammates.host.loop import INSIDE, HostLoop, Wish
from teammates.host.seat import Onlooker, Seat
from teammates.protocol.errors import TeamError
from teammates.protocol.names import split
from teammates.store.home import home_of
from teammates.text.escaping import visible


def run(ctx: Context, harness: str, args: list[str], headless: bool, new: bool) -> NoReturn:
    route_of(harness, headless, args)
    persona.in_folder(os.getcwd())  # refused before anything is archived
    with prepared(ctx, new):
        seat = reserve(ctx, harness, os.getcwd(), ctx.name, os.environ)
    become(seat, headless, args)


@contextmanager
def prepared(ctx: Context, new: bool = False) -> Iterator[None]:
    """Join inside this. It settles which team it is, and starts it afresh or connects this machine if asked to."""
    ctx.team_name = ctx.team_name or os.environ.get("TEAM_CHANNEL") or "default"
    with preparing(ctx, new) as lines:
        ctx.close()
        yield
    for line in lines:
        warn(line)


def reserve(ctx: Context, harness: str, folder: str, name: str | None, env: Mapping[str, str]) -> Seat:
    """Take the seat for a moment. That settles the name, refuses early, and lets teammates write at once."""
    onlooker = Onlooker(harness)
    loop = HostLoop(onlooker, folder, env)
    loop.session = ""
    loop.join(Wish(ctx.team_name, name))
    assert loop.agent
    labels = split(env.get("TEAM_LABELS", ""))
    seat = Seat(home_of(), loop.agent.team.name, loop.agent.name, folder, harness, labels)
    loop.close()
    for remark in onlooker.remarks:
        warn(remark)
    return seat


def become(seat: Seat, headless: bool, args: list[str]) -> NoReturn:
    route = route_of(seat.harness, headless, args)
    found, fallback = inspect(seat.harness), harness_of(seat.harness).fallback
    if found.problem and found.version is None:
        raise TeamError("broken_harness", found.problem)
    if found.problem:
        warn(found.problem)
        if fallback and not headless:
            warn(f"Until then {seat.name} cannot be woken, and gets mail only by calling team_wait. Senders are told.")
            route = fallback
    os.chdir(seat.folder)
    _change({"TEAM_HOME": seat.home, "TEAM_CHANNEL": seat.team, "TEAM_NAME": seat.name, INSIDE: seat.name})
    _change(dict.fromkeys((*membership.NETWORK_VARIABLES, "TEAM_LABELS")) | {"PWD": seat.folder})
    launch = route(seat, persona.in_folder(seat.folder), args)
    _change(launch.env)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and that would be inherited
    os.execvp(launch.argv[0], launch.argv)


def _change(variables: Mapping[str, str | None]) -> None:
    for name, value in variables.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value


def warn(text: str) -> None:
    print(f"team: {visible(text)}", file=sys.stderr, flush=True)


if __name__ == "__main__":  # as `team up` starts a member whose seat it has reserved
    try:
        become(Seat.parse(sys.argv[1]), "--headless" in sys.argv, [])
    except TeamError as error:
        sys.exit(f"team: {visible(error.message)}")
