"""This module chooses the root to bridge, and knows the roots around it.

A session is a root inside another, its base. The base's list of handles holds for all its sessions.
"""

import json
import os
import stat
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from teammates.bridges.amq import mailboxes
from teammates.bridges.amq.mailboxes import Mailbox
from teammates.protocol.errors import Refused

CONFIG = "meta/config.json"
DEFAULT = "the default"
_LAST = "the team's last start"
_OUR_SETTINGS = ".pi/amq-bridge.json"
_AMQS_SETTINGS = ".amqrc"
_USUAL_NAME = ".agent-mail"


class Choice(NamedTuple):
    root: Path
    source: str  # what named it


def choose(given: str | None, folder: Path, team: str, last: Path | None) -> Choice:
    """The root for the team whose folder is `team`, and which was last bridged to `last`."""
    for source, name in (("--root", given), ("PI_AMQ_ROOT", os.environ.get("PI_AMQ_ROOT"))):
        if name:
            return Choice(_path(folder, name), source)
    if named := _in_variable("AM_ROOT", folder) or _in_file(folder / _OUR_SETTINGS, folder):
        return named
    default = Choice(default_root(), DEFAULT)
    kept = default if last is None or last == default.root else Choice(last, _LAST)
    if _is_in_use(kept.root, team):
        return kept
    return of_amq(folder) or (kept if _is_root(kept.root) else default)


def default_root() -> Path:
    return _path(_home(), ".amq-bridge/mail")


def of_amq(folder: Path) -> Choice | None:
    """The root that `amq` uses when it is run in this folder without `--root`."""
    folder = Path(os.path.realpath(folder))
    checkout = next((above for above in _upwards(folder) if os.path.lexists(above / ".git")), None)
    project = _project_folders(folder, checkout)
    usual = (_path(above, _USUAL_NAME) for above in project if (above / _USUAL_NAME).is_dir())
    return (
        _in_variable("AM_ROOT", folder)
        or _in_nearest_settings(project)
        or _in_variable("AMQ_GLOBAL_ROOT", folder)
        or (None if checkout else _in_nearest_settings([_home()]))
        or next((Choice(root, f"the folder {_USUAL_NAME}") for root in usual), None)
    )


def base_of(root: Path) -> Path | None:
    """The base of a session, or None if this root is no session."""
    is_session = _is_root(root.parent) and os.path.exists(root.parent / CONFIG)
    return root.parent if is_session else None


def is_known_as_session(root: Path) -> bool:
    """Whether `amq` finds this root's base from the path alone."""
    if root.parent.name == _USUAL_NAME:
        return True
    with suppress(Refused):
        named = _in_nearest_settings(_upwards(root))
        return named is not None and named.root == root.parent
    return False


def relatives_of(root: Path) -> list[Path]:
    """The other roots that share a list of handles with this one: the base, and its sessions."""
    base = base_of(root) or root
    folders = (path for path in base.glob("[!._]*") if path.name != "agents")  # a handle may have that name too
    sessions = sorted(path for path in folders if _is_root(path) and not path.is_symlink())
    return [other for other in (base, *sessions) if other != root]


def _is_root(path: Path) -> bool:
    return os.path.isdir(path / "agents")


def _is_in_use(root: Path, team: str) -> bool:
    """Whether the team has mailboxes in a root, and anyone else has been seen there."""
    members = mailboxes.owners_in(root, team) if _is_root(root) else {}
    if not members:
        return False
    return any(Mailbox(root, handle).is_used() for handle in mailboxes.handles_in(root) if handle not in members)


def _path(folder: Path, name: str) -> Path:
    return Path(os.path.realpath(folder / os.path.expanduser(name)))


def _home() -> Path:
    return Path(os.path.realpath(Path.home()))


def _upwards(folder: Path) -> list[Path]:
    return [folder, *folder.parents]


def _project_folders(folder: Path, checkout: Path | None) -> list[Path]:
    """A folder and those above it: as far as the top of its checkout, or else all that are below the home folder."""
    folders = _upwards(folder)
    if checkout:
        return folders[: folders.index(checkout) + 1]
    return folders[: folders.index(_home())] if _home() in folders else folders


def _in_variable(variable: str, folder: Path) -> Choice | None:
    """A relative path that leads nowhere from this folder may lead to a root from one above it."""
    name = os.environ.get(variable, "").strip()
    if not name:
        return None
    here, *above = (_path(start, name) for start in _upwards(folder))
    return Choice(here if here.exists() else next(filter(_is_root, above), here), variable)


def _in_nearest_settings(folders: list[Path]) -> Choice | None:
    path = next(filter(os.path.lexists, (folder / _AMQS_SETTINGS for folder in folders)), None)
    if path is None:
        return None
    status = path.lstat()
    is_private = status.st_uid == os.geteuid() and not status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)
    if not (stat.S_ISREG(status.st_mode) and is_private):
        rule = "must be a plain file of your own that nobody else can write to, as `amq` also demands"
        raise Refused("bad_settings", f"{path} {rule}. Mend it, or give --root.")
    return _in_file(path, path.parent)


def _in_file(path: Path, folder: Path) -> Choice | None:
    try:
        settings = json.loads(path.read_bytes()) if path.exists() else {}
    except (ValueError, RecursionError) as error:
        raise Refused("bad_settings", f"{path} is not valid JSON: {error}.") from None
    name = settings.get("root", "") if isinstance(settings, dict) else None
    if not isinstance(name, str) or not name.isprintable():
        raise Refused("bad_settings", f'{path} must name a folder, as in {{"root": "{_USUAL_NAME}"}}.')
    return Choice(_path(folder, name.strip()), str(path)) if name.strip() else None
