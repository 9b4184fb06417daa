"""This module does what comes before a join: it checks it, starts the team afresh, and connects this machine.

If the join is then refused, the last two are undone. Most joins need neither, so `net/` is imported only where
it is used.
"""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from teammates.api.team import Team
from teammates.commands.context import Context
from teammates.protocol import limits
from teammates.protocol.errors import TeamError
from teammates.protocol.messages import check_text
from teammates.protocol.names import HUMAN, checked, labels_of
from teammates.store import home as homes
from teammates.system import disk
from teammates.text.escaping import argument

NETWORK_VARIABLES = ("TEAM_MODE", "TEAM_URL", "TEAM_TOKEN", "TEAM_SEEDS")  # any of these asks for a connection
_OWNER_IS_ARCHIVED = (
    "Whom this machine belonged to went with it. Only `team join --invite INVITE --mine` says that anew."
)


def check_join(name: str | None, about: str | None, labels: Sequence[str]) -> None:
    """Refuse what a join would refuse. Call this first, before a team is made or archived, or a seat given up."""
    if name and name.lower() != HUMAN:
        checked(name)
    check_text(about, "description", limits.ABOUT_CHARS)
    labels_of(labels)


@contextmanager
def preparing(
    ctx: Context, new: bool = False, env: Mapping[str, str] = os.environ, **options: Any
) -> Iterator[list[str]]:
    """Join inside this. It gives lines to show; if the join fails, the team is put back as it was."""
    if options.get("invite") is not None:
        options["invite"] = read_invite(ctx, options["invite"])
    typed = any(value is not None for value in options.values())
    connects = any(options.values()) or any(map(env.get, NETWORK_VARIABLES))
    team_for_the_join = _fresh_team(ctx) if new else _present_team(ctx, tidy=typed)
    with team_for_the_join as lines:
        if connects:
            from teammates.commands import network

            lines += network.join(ctx, **options)
        elif new:
            lines += network_is_off(ctx.team.root)
        yield lines


def network_is_off(root: str) -> list[str]:
    """A line for a team that has a network's settings, and whose store does not use them yet."""
    from teammates.net.folder import Folder

    if not Folder(root).settings.exists():
        return []
    return [f"The network is off. To turn it on: team --team {argument(os.path.basename(root))} net start"]


def read_invite(ctx: Context, given: str) -> str:
    """Return an INVITE argument as text, and choose the team that it names unless another has been chosen."""
    from teammates.net import settings

    invite = ctx.text(given)
    team = settings.read_invite(invite)["team"]
    ctx.team_name = ctx.team_name or os.environ.get("TEAM_CHANNEL") or team
    ctx.close()
    return invite


@contextmanager
def _present_team(ctx: Context, tidy: bool) -> Iterator[list[str]]:
    """With `tidy`, a failure does not leave behind an empty team that was made only for the try."""
    made = tidy and not ctx.team.exists
    try:
        yield []
    except BaseException as error:
        if made and getattr(error, "code", None) != "link_failed":  # that one's message points at the team's log
            with suppress(TeamError, OSError):
                _delete_if_unused(ctx)
        raise


def _delete_if_unused(ctx: Context) -> None:
    from teammates.store import archives

    team = ctx.team
    with team.transaction():
        if not team.exists or team.is_networked() or team.roster() or team.history(1):
            return
        doomed = archives.doom(team.root)
    ctx.close()
    archives.erase(doomed)


@contextmanager
def _fresh_team(ctx: Context) -> Iterator[list[str]]:
    """Archive the team, and bring it back if the join fails."""
    from teammates.net.folder import Folder

    team = ctx.team
    if not team.exists:
        with _present_team(ctx, tidy=True) as lines:
            yield lines
        return
    path = Folder(team.root).settings
    settings = path.read_bytes() if path.exists() else None
    had_owner = settings is not None and _has_owner(team)
    ctx.team_name = team.name
    ctx.close()
    archive = _archive(team)
    try:
        yield [f"The old data is in {archive}", *([_OWNER_IS_ARCHIVED] if had_owner else [])]
    except BaseException as error:
        try:
            _put_back(ctx, archive, settings)
        except (TeamError, OSError) as failure:
            cure = f"The old data is in {archive}. To bring it back: team restore {argument(os.path.basename(archive))}"
            raise TeamError(
                "not_put_back", f"The join failed: {error}\nSo did undoing it: {failure}\n{cure}"
            ) from error
        raise


def _has_owner(team: Team) -> bool:
    from teammates.net import owner

    with Team(team.name, team.home, start_link=False) as old:
        return owner.view(old) is not None


def _archive(team: Team) -> str:
    """Its landing queue is stopped, or a check could keep the next team's queue waiting. Its worktrees stay."""
    with Team(team.name, team.home, start_link=False) as old:  # a link that started now would keep it from moving
        if not old.has_code():
            return old.archive()
        from teammates.repo import stopping

        queue = stopping.queue_of(old.root)
        archive = old.archive()
    stopping.stop(team.root, queue)
    return archive


def _put_back(ctx: Context, archive: str, settings: bytes | None) -> None:
    """Replace the fresh team with the archived one, and its network settings with those from before."""
    from teammates.commands import network
    from teammates.net.folder import Folder
    from teammates.store import archives

    ctx.close()
    root = ctx.team.root
    fresh = None
    if os.path.exists(f"{root}/{homes.DATABASE}"):
        with suppress(TeamError):  # if the link runs on, archiving is refused and says so
            network.stop(ctx)
        fresh = ctx.team.archive()
    ctx.close()
    path = Folder(root).settings
    if settings is None:
        path.unlink(missing_ok=True)
    elif not path.exists() or path.read_bytes() != settings:
        disk.write(path, settings)
    archives.bring_back(archive, root)
    with suppress(TeamError, OSError):
        if fresh and not _has_mail(fresh):  # what someone sent meanwhile was accepted, so it stays, as an archive
            archives.erase(archives.doom(fresh))


def _has_mail(archive: str) -> bool:
    with Team(os.path.basename(archive), os.path.dirname(archive), start_link=False) as team:
        return bool(team.history(1))
