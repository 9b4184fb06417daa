"""`team restore` and `team delete`. Neither needs to open a store, so both work on one that is damaged or newer."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from teammates.api.team import Team
from teammates.commands.context import Context, Output
from teammates.commands.preparing import network_is_off
from teammates.net.folder import Folder
from teammates.protocol import limits
from teammates.protocol.errors import Refused, TeamError
from teammates.protocol.names import key_of
from teammates.store import archives
from teammates.store import home as homes
from teammates.system import bells
from teammates.system.lock import Lock, is_held
from teammates.text import people
from teammates.text.escaping import argument, line, visible
from teammates.ui import housekeeping, inspection

_BRIDGE_LOCK = "amq.lock"


def restore(ctx: Context, archive: str) -> Output:
    home = homes.home_of(ctx.home)
    source = _archive_at(archive, home)
    root = _destination(source, home, ctx.team_name)
    team = os.path.basename(root)
    _check_no_link(root, home)
    copied = os.path.dirname(source) != f"{home}/{homes.ARCHIVE}"
    with ExitStack() as held:
        if os.path.isdir(root):
            held.enter_context(_at_rest(root, f"{team} cannot be replaced"))
        if not copied:
            held.enter_context(_at_rest(source, "The archive cannot be restored"))
        elif live := _live(source):
            raise Refused("team_live", f"{source} cannot be copied while these are live: {'; '.join(live)}.")
        replaced = archives.bring_back(archives.copy_in(source, root) if copied else source, root)
    remarks = [f"What {team} held until now is archived in {replaced}"] if replaced else []
    remarks += [f"{source} was copied, and is left as it is."] if copied else []
    remarks += _reopen(root)
    lines = [f"Restored {team}.", people.fields(("from", source), ("root", root)), *(line(it, 2000) for it in remarks)]
    value = {"team": team, "root": root, "restored": source, "archived": replaced, "remarks": remarks}
    return Output(value, "\n".join([*lines, f"Next: team --team {argument(team)} roster"]))


def _archive_at(given: str, home: str) -> str:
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


def _reopen(root: str) -> list[str]:
    """Leave the restored team with its network off, as `join --new` does. Returns what to say of it."""
    from teammates.net.control import Control

    if problem := inspection.glance(root).problem:
        return [f"It cannot be used as it is: {problem.message}."]
    with suppress(TeamError), Team(os.path.basename(root), os.path.dirname(root), start_link=False) as team:
        Control(team).switch_off()
        return network_is_off(root)
    return ["It could not be opened. `team doctor` says why."]


def delete(ctx: Context, name: str, yes: bool) -> Output:
    from rich.filesize import decimal

    home = homes.home_of(ctx.home)
    root = _named(name, home)
    _check_no_link(root, home)
    found = housekeeping.summary(Path(root))
    name = found["name"]
    what = f"the {'archive' if found['archived'] else 'team'} {name}"
    kept = [] if found["archived"] else [it for it in archives.archives_of(root) if _has_store(it)]
    members = "" if found["members"] is None else f"its members ({found['members']}), "
    lines = [
        f"{'Deleted' if yes else 'Would delete'} {what}, with {members}all its mail and its attachments: "
        f"{decimal(found['bytes'])} in {root}."
    ]
    if Folder(root).keys.exists():
        lines.append("This machine's key goes with it. Other machines keep their copies; run `team net remove` there.")
    if kept:
        lines.append(f"Its archives are kept ({len(kept)}); `team teams` lists them.")
    if yes:
        with _at_rest(root, f"{name} cannot be deleted"):
            doomed = archives.doom(root)
        archives.erase(doomed)
    else:
        if live := _live(root):
            lines.append(f"That is refused while these are live: {'; '.join(live)}.")
        lines.append(
            f"Next: team delete {'--yes -- ' + argument(name) if name[0] == '-' else argument(name) + ' --yes'}"
        )
    return Output(found | {"deleted": yes, "archives": kept}, visible("\n".join(lines)))


def _named(name: str, home: str) -> str:
    """The folder of a team or an archive. It is picked from those that there are, so a name can lead nowhere else."""
    roots = [f"{folder}/{it}" for folder in (home, f"{home}/{homes.ARCHIVE}") for it in homes.teams_in(folder)]
    found = [root for root in roots if os.path.basename(root) == name]
    found = found or [root for root in roots if key_of(os.path.basename(root)) == key_of(name)]
    if len(found) > 1:
        raise Refused("ambiguous_team", f"That could be {' or '.join(found)}. Nothing was deleted.")
    if not found:
        problem = f"There is no team or archive {line(name, 300)!r} in {home}. `team teams` lists their names."
        raise Refused("no_team", problem, map(os.path.basename, roots), "name")
    return found[0]


def _has_store(root: str) -> bool:
    return os.path.exists(f"{root}/{homes.DATABASE}")


def _check_no_link(root: str, home: str) -> None:
    for path in (root, os.path.dirname(root)):
        if path != home and os.path.islink(path):
            raise Refused("linked", f"{path} is a link to {os.path.realpath(path)}, so it was left as it is.")


@contextmanager
def _at_rest(root: str, refusal: str) -> Iterator[None]:
    """Hold a team's lock, with nothing live in it. While that is held, nobody can take a seat or send."""
    with closing(Lock(f"{root}/lock")) as lock:
        lock.acquire(limits.LOCK_SECONDS)
        try:
            if not lock.is_in_place():
                raise Refused("team_gone", f"{root} has just been moved or deleted by another process.")
            if live := _live(root):
                raise Refused("team_live", f"{refusal} while these are live: {'; '.join(live)}.")
            for token in bells.living(root):  # whoever only watches will find the team gone
                bells.ring(root, token)
            yield
        finally:
            lock.release()


def _live(root: str) -> list[str]:
    """What runs in a team, each with the way to stop it."""
    run = f"team --team {argument(os.path.basename(root))}"
    tokens = bells.living(root)
    glance = inspection.glance(root) if tokens and _has_store(root) else None
    if glance and not glance.problem:
        who = [
            f"{it.name} (process {bells.process_of(it.seat)})" for it in glance.members if it.seat in tokens and it.seat
        ]
        found = [f"{', '.join(who)}: quit each, or run `{run} down` if `team up` started them"] if who else []
        stop_link, stop_bridge = f"run `{run} net stop`", f"run `{run} amq stop`"
    else:  # nothing says whose a bell is, so any of them may be a seat; and a command that stops one needs the store
        who = list(dict.fromkeys(f"process {bells.process_of(token)}" for token in tokens))
        found = [f"{', '.join(who)}: end each"] if who else []
        stop_link = stop_bridge = "end its process"
    if is_held(str(Folder(root).link_lock)):
        found.append(f"the link: {stop_link}")
    if is_held(f"{root}/{_BRIDGE_LOCK}"):
        found.append(f"the AMQ bridge: {stop_bridge}")
    return found
