"""`team repo` ties a team to a repository. `team up` does the same through `tie_team`."""

import os
import sys
from typing import Any

from teammates.commands import team_file
from teammates.commands.context import Context, Output
from teammates.protocol.errors import Refused
from teammates.protocol.messages import path_as_text
from teammates.protocol.names import HUMAN, key_of
from teammates.repo import settings, tying
from teammates.repo.settings import Checkout, Settings
from teammates.repo.tying import Tie
from teammates.store import home as homes
from teammates.text import people, tones
from teammates.text.escaping import visible


def repo(ctx: Context, **options: Any) -> Output:
    tie = tie_team(ctx, settings_of(**options), always_check=True)
    found = tie.repo
    shown = {
        "root": path_as_text(found.root),
        "branch": found.branch,
        "commit": tie.tip,
        "check": found.check,
        "setup": found.setup,
        "review": found.review,
        "remote": found.remote,
    }
    value = shown | {"team": tie.team, "red": found.red, "copy": list(found.copy), "remarks": tie.hints}
    details = people.fields(*(shown | {"commit": tie.tip[:12], "copy": ", ".join(found.copy)}).items())
    step = people.step(ctx.run, "up claude:2 codex@review")
    return Output(value, tones.lines(f"Tied {tie.team}.", details, *map(visible, tie.hints), step))


def settings_of(
    check: str | None,
    red: bool,
    setup: str | None,
    copy: list[str],
    review: str | None,
    branch: str | None,
    remote: str | None,
) -> Settings:
    """The settings that a command's options give."""
    return Settings(check, red or None, setup, tuple(filter(None, copy)) if copy else None, review, branch, remote)


def tie_team(ctx: Context, given: Settings, always_check: bool, defaults: Settings | None = None) -> Tie:
    """Tie the team that the context means to the repository around the working directory.

    What is `given` counts first, then the checkout's `team.yaml`, and then the `defaults`.
    """
    team, checkout = team_and_checkout(ctx)
    file = team_file.in_checkout(checkout.root)
    wanted = given.over(file.settings).over(defaults or Settings())
    ctx.close()
    tie = tying.tie(team, homes.home_of(ctx.home), checkout, wanted, _say, always_check, _warn)
    return tie._replace(hints=[*file.hints, *tie.hints])


def team_and_checkout(ctx: Context) -> tuple[str, Checkout]:
    """What `tie_team` would tie. It may refuse, but changes nothing."""
    _check_is_human(ctx)
    checkout = settings.checkout_at(os.getcwd())
    team = ctx.team_name or os.environ.get("TEAM_CHANNEL") or tying.team_for(checkout, homes.home_of(ctx.home))
    return team, checkout


def _check_is_human(ctx: Context) -> None:
    """The check and the setup run outside every sandbox, so no member may choose them."""
    if key_of(ctx.name or HUMAN) != HUMAN or ctx.caller.is_a_member:
        problem = "Only the human may set what runs in the team's repository."
        raise Refused("needs_human", f"{problem} Run this in your own shell, with no --as and no TEAM_NAME.")


def _say(progress: str) -> None:
    if sys.stderr.isatty():
        _warn(progress)


def _warn(text: str) -> None:
    print(visible(text), file=sys.stderr, flush=True)
