"""`team delete` deletes a team or an archive. It opens no store, so it works on one that is damaged or newer."""

import os
from pathlib import Path
from typing import Any

from rich.filesize import decimal

from teammates.commands.context import Context, Output
from teammates.net.folder import Folder
from teammates.protocol.errors import Refused
from teammates.protocol.names import key_of
from teammates.store import archives
from teammates.store import home as homes
from teammates.text import people, tones
from teammates.text.escaping import argument, line, visible
from teammates.ui import inspection, teams
from teammates.ui.at_rest import at_rest, check_no_symlink, has_store, live_processes


def delete(ctx: Context, name: str, yes: bool) -> Output:
    home = homes.home_of(ctx.home)
    root = _folder_named(name, home)
    check_no_symlink(root, home)
    team = teams.summary(Path(root))
    kept = [] if team["archived"] else [archive for archive in archives.archives_of(root) if has_store(archive)]
    value = team | {"deleted": yes, "archives": kept}
    lines = [f"{'Deleted' if yes else 'Would delete'} {_contents(team)}."]
    if Folder(root).keys.exists():
        lines.append("This machine's key goes with it. Other machines keep their copies; run `team net remove` there.")
    if kept:
        lines.append(f"Its archives are kept ({len(kept)}); `team teams` lists them.")
    if yes:
        with at_rest(root, f"{team['name']} cannot be deleted"):
            cleared = _clear_code(root, really=True)  # first, so that running it again mends an interruption
            doomed = archives.doom(root)
        archives.erase(doomed)
        return Output(value | cleared.value, visible(tones.lines(*lines, cleared.whole_text())))
    cleared = _clear_code(root, really=False)
    lines.append(cleared.whole_text())
    if live := live_processes(root):
        lines.append(f"That is refused while these are live: {'; '.join(live)}.")
    text = people.with_step(visible(tones.lines(*lines)), _command_to_delete(team["name"]))
    return Output(value | cleared.value, text)


def _clear_code(root: str, really: bool) -> Output:
    if not inspection.has_worktrees(root):
        return Output({}, "")
    from teammates.commands import clearing
    from teammates.repo import cleaning

    return clearing.output(cleaning.for_deletion(root, inspection.inspect(root).repo, really), really)


def _contents(team: dict[str, Any]) -> str:
    kind = "archive" if team["archived"] else "team"
    members = "" if team["members"] is None else f"its members ({team['members']}), "
    size = f"{decimal(team['bytes'])} in {team['root']}"
    return f"the {kind} {team['name']}, with {members}all its mail and its attachments: {size}"


def _command_to_delete(name: str) -> str:
    if name.startswith("-"):  # It would be taken for an option.
        return f"team delete --yes -- {argument(name)}"
    return f"team delete {argument(name)} --yes"


def _folder_named(name: str, home: str) -> str:
    """The folder of a team or an archive. It is picked from those that there are, so a name can lead nowhere else."""
    folders = (home, f"{home}/{homes.ARCHIVE}")
    roots = [f"{folder}/{team}" for folder in folders for team in homes.teams_in(folder)]
    found = [root for root in roots if os.path.basename(root) == name]
    found = found or [root for root in roots if key_of(os.path.basename(root)) == key_of(name)]
    if len(found) > 1:
        raise Refused("ambiguous_team", f"That could be {' or '.join(found)}. Nothing was deleted.")
    if not found:
        problem = f"There is no team or archive {line(name, 300)!r} in {home}. `team teams` lists their names."
        raise Refused("no_team", problem, map(os.path.basename, roots), "name")
    return found[0]
