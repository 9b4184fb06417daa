"""A team remembers how `team up` started each member, so that it can start them again. It keeps no variable's value."""

import fcntl
import json
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from teammates.api.team import Team
from teammates.protocol.errors import Refused, TeamError
from teammates.system import disk

_KEY_ENDINGS = ("_KEY", "_TOKEN", "_BASE_URL")


class Remembered(NamedTuple):
    name: str
    harness: str
    folder: str
    worktree: bool
    own_args: list[str]  # its persona's
    shared_args: list[str]  # what followed `--`
    headless: bool
    key_names: Sequence[str] = ()  # of the variables that it was started with, and that seem to lead to its model


@contextmanager
def turn(root: str) -> Iterator[None]:
    """Hold this to change what is remembered, and to start members, so that two commands never start the same one."""
    with open(f"{root}/up.lock", "ab") as lock:
        disk.give_to_owner(lock.name)
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def members(team: Team) -> dict[str, Remembered]:
    """Those that have not since left the team, this machine or their folder."""
    folders = {member.name: member.folder for member in team.roster() if member.local}
    return {name: member for name, member in _read(team.root).items() if folders.get(name) == member.folder}


def require(team: Team, name: str) -> Remembered:
    member = members(team).get(name)
    if member is None:
        problem = f"{team.name} does not remember how to start {name}. It knows only what `team up` has started."
        raise Refused("not_remembered", problem)
    return member


def key_names(env: Mapping[str, str]) -> list[str]:
    return sorted(name for name in env if env[name] and name.endswith(_KEY_ENDINGS) and not name.startswith("TEAM_"))


def remember(root: str, member: Remembered) -> None:
    """The caller has the turn."""
    before = _read(root)
    if before.get(member.name) != member:
        _write(root, before | {member.name: member})


def forget(root: str, name: str) -> None:
    if name in _read(root):
        with turn(root):
            _write(root, {other: member for other, member in _read(root).items() if other != name})


def _path(root: str) -> str:
    return f"{root}/up.json"


def _read(root: str) -> dict[str, Remembered]:
    if not os.path.exists(_path(root)):
        return {}
    try:
        with open(_path(root), "rb") as file:
            return {fields["name"]: Remembered(**fields) for fields in json.load(file)}
    except (ValueError, TypeError, KeyError):
        cure = "Delete it, and give `team up` the members once more."
        raise TeamError("damaged", f"{_path(root)} cannot be read. {cure}") from None


def _write(root: str, members: dict[str, Remembered]) -> None:
    disk.write(_path(root), json.dumps([member._asdict() for member in members.values()], indent=2).encode())
