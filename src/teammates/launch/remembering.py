"""A team remembers how `team up` started each member, so that it can start them again. It keeps no variable's value."""

import fcntl
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from teammates.api.team import Team
from teammates.protocol.errors import Refused
from teammates.store import remembered
from teammates.store.remembered import Remembered as Remembered
from teammates.system import disk

_KEY_ENDINGS = ("_KEY", "_TOKEN", "_BASE_URL")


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
    return {name: member for name, member in remembered.read(team.root).items() if folders.get(name) == member.folder}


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
    before = remembered.read(root)
    if before.get(member.name) != member:
        remembered.write(root, before | {member.name: member})


def forget(root: str, name: str) -> None:
    if name in remembered.read(root):
        with turn(root):
            others = {other: member for other, member in remembered.read(root).items() if other != name}
            remembered.write(root, others)
