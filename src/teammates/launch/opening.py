"""`team open` goes to a member's pane, or shows a headless worker's log, or else says where the member is."""

import os
import shlex
import sys
from typing import Literal, NamedTuple

from teammates.api.team import Team
from teammates.commands.context import Context, Output
from teammates.launch import logs, remembering, started
from teammates.launch.panes import Panes
from teammates.protocol.views import Profile
from teammates.text.escaping import argument, line


class _Whereabouts(NamedTuple):
    place: Literal["pane", "log", "elsewhere"]
    text: str
    pane: str | None = None


def open_member(ctx: Context, name: str) -> Output:
    """With --json it only says where the member is. So it does of a pane, if there is no terminal to show that in."""
    member = ctx.team.profile(name)
    panes = Panes(os.path.realpath(ctx.team.root))
    found = _find(ctx.team, member, panes)
    is_at_terminal = sys.stdin.isatty() and sys.stdout.isatty() and not ctx.json
    if found.place == "log" and not ctx.json:
        return logs.logs(ctx, member.name, follow=is_at_terminal)
    if found.pane and is_at_terminal:
        panes.go_to(found.pane)
        return Output(None, "")
    tmux = panes.attach_command(found.pane) if found.pane else None
    return Output({"name": member.name, "place": found.place, "text": found.text, "tmux": tmux}, found.text)


def _find(team: Team, member: Profile, panes: Panes) -> _Whereabouts:
    name = member.name
    if not member.local or member.human or member.guest:
        return _Whereabouts("elsewhere", _elsewhere(member))
    is_offline = member.status == "offline"
    remembered = remembering.members(team).get(name)
    if name in started.kept(team.root) or (is_offline and remembered and remembered.headless):
        return _Whereabouts("log", f"{name} is headless. Its log: team logs {argument(name)}")
    pane = panes.find(name)
    if pane and (is_offline or name in panes.running()):  # a dead pane shows why its program ended
        return _Whereabouts("pane", f"{name} is in a pane: {shlex.join(panes.attach_command(pane))}", pane)
    if is_offline and remembered:
        return _Whereabouts("elsewhere", f"{name} is not running. To start it: team restart {argument(name)}")
    return _Whereabouts("elsewhere", _elsewhere(member))


def _elsewhere(member: Profile) -> str:
    name = member.name
    folder = f", in {line(member.folder, 500)}" if member.folder else ""
    if member.human:
        return f"{name} is a person, on {line(member.machine)}."
    if not member.local:
        text = f"{name} is on the machine {line(member.machine)}{folder}. Run `team open {argument(name)}` there."
        return f"{text} Here, `team logs {argument(name)}` shows the end of its log." if member.is_managed else text
    if member.guest:
        return f"{name} is a guest, which reads its mail in another system."
    if member.status == "offline":
        return f"{name} is not running. It was last on this machine{folder}."
    return f"{name} runs where it was started, on this machine{folder}. Only `team up` gives a member a pane or a log."
