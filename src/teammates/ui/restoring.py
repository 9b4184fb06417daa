"""`team restore` brings an archive back as its team. It also works on a store that is damaged or newer."""

import os
from contextlib import ExitStack, suppress

from teammates.api.team import Team
from teammates.commands.context import Context, Output
from teammates.commands.preparing import network_is_off
from teammates.protocol.errors import Refused, TeamError
from teammates.protocol.names import key_of
from teammates.store import archives
from teammates.store import home as homes
from teammates.text import people, tones
from teammates.text.escaping import argument, line
from teammates.ui import inspection
from teammates.ui.at_rest import at_rest, check_no_symlink, check_none_live

_REFUSAL = "The archive cannot be restored"


def restore(ctx: Context, archive: str) -> Output:
    home = homes.home_of(ctx.home)
    source = _archive_at(archive, home)
    root = _destination(source, home, ctx.team_name)
    team = os.path.basename(root)
    check_no_symlink(root, home)
    is_from_elsewhere = os.path.dirname(source) != f"{home}/{homes.ARCHIVE}"
    problem = inspection.inspect(source).problem
    replaced = _bring_back(source, root, copy=is_from_elsewhere, is_usable=not problem)
    hints = []
    if replaced:
        hints.append(f"What {team} held until now is archived in {replaced}")
    if is_from_elsewhere:
        hints.append(f"{source} was copied, and is left as it is.")
    hints += [f"It cannot be used as it is: {problem.message}."] if problem else _remarks_on(root)
    text = tones.lines(
        f"Restored {team}.",
        people.fields(("from", source), ("root", root)),
        *(line(hint, 2000) for hint in hints),
        people.step(f"team --team {argument(team)} roster"),
    )
    return Output({"team": team, "root": root, "restored": source, "archived": replaced, "remarks": hints}, text)


def _bring_back(source: str, root: str, copy: bool, is_usable: bool) -> str | None:
    """Move or copy an archive into a team's place. Returns where what was there has been archived, if anything was."""
    with ExitStack() as locks:
        if os.path.isdir(root):
            locks.enter_context(at_rest(root, f"{os.path.basename(root)} cannot be replaced"))
        if copy:
            check_none_live(source, f"{source} cannot be copied")
            source = archives.copy_in(source, root)
        check_none_live(source, _REFUSAL)
        if is_usable:
            _make_ready(source)
        locks.enter_context(at_rest(source, _REFUSAL))
        return archives.bring_back(source, root)


def _make_ready(archive: str) -> None:
    """Note the archive's return, and turn its network off, as `join --new` does.

    This comes before the move, so that a kill or a full disk cannot leave a team for which it has not been done.
    """
    from teammates.net.control import Control

    try:
        with Team(os.path.basename(archive), os.path.dirname(archive), start_link=False) as team:
            team.note_restored()
            Control(team).switch_off()
    except TeamError as error:
        if error.code != "damaged":  # only that will not pass, so such a store is restored as it is
            raise


def _archive_at(given: str, home: str) -> str:
    """The folder of an archive that was given by its name or its path."""
    folder = f"{home}/{homes.ARCHIVE}"
    names = homes.teams_in(folder)
    path = os.path.realpath(f"{folder}/{given}" if given in names else os.path.expanduser(given))
    if not (given and os.path.isfile(f"{path}/{homes.DATABASE}")):
        near = [name for name in names if key_of(archives.team_of(name) or name) == key_of(given)] or names
        known = f"The latest: {', '.join(near[-5:])}." if near else "There are none."
        raise Refused("unknown_archive", f"There is no archive {line(given, 300)!r}. {known}", near, "archive")
    if os.path.dirname(path) == os.path.realpath(home):
        raise Refused(
            "unknown_archive", f"{path} is a team, not an archive. `team teams` lists both.", names, "archive"
        )
    return f"{folder}/{os.path.basename(path)}" if os.path.dirname(path) == os.path.realpath(folder) else path


def _destination(archive: str, home: str, chosen: str | None) -> str:
    """An archive goes back to its own team. Only a folder whose name does not say which that is needs `--team`."""
    own = archives.team_of(archive)
    root = homes.root_of(chosen or own or os.path.basename(archive), home)
    if chosen and own and key_of(own) != key_of(homes.stem_of(os.path.basename(root))):
        raise Refused("wrong_team", f"That is an archive of {own}, not of {chosen}. Leave out --team.", [own], "team")
    return root


def _remarks_on(root: str) -> list[str]:
    with suppress(TeamError), Team(os.path.basename(root), os.path.dirname(root)) as team:
        team.roster()  # which starts the landing queue, if proposals wait
        return network_is_off(root)
    return ["It could not be opened. `team doctor` says why."]
