"""This module finds the worktree of the member that an agent is to be, and keeps that member's persona.

No file of ours may be in a worktree, and any `persona.yaml` there is agents' work. So the persona is kept in the team's
folder instead. So is one that `team run` was given, since the member's folder does not have it.
"""

import json
import os
from contextlib import suppress

from teammates.api.team import Team
from teammates.commands.persona import Persona
from teammates.protocol.names import key_of
from teammates.protocol.views import Profile
from teammates.store import home as homes
from teammates.system import disk


def member_of(root: str, name: str | None, folder: str) -> Profile | None:
    """The member with this name, if it has a worktree. With no name, the one in whose worktree the folder is."""
    if not os.path.isdir(homes.worktrees_of(root)):  # so most teams' stores need not be opened for this
        return None
    with Team(os.path.basename(root), os.path.dirname(root)) as team:
        members = [member for member in team.roster() if member.local and member.worktree]
    if name:
        return next((member for member in members if key_of(member.name) == key_of(name)), None)
    return next((member for member in members if is_in(folder, member.folder or "")), None)


def is_in(path: str, folder: str) -> bool:
    return disk.is_inside(path, folder)


def is_in_any(path: str, home: str) -> bool:
    """Whether a path is in a worktree of any team."""
    return is_in(path, f"{home}/{homes.WORKTREES}")


def keep_persona(root: str, worktree: str, persona: Persona) -> None:
    write_persona(persona_path(root, worktree), persona)


def kept_persona(root: str, worktree: str) -> Persona:
    return _read_if_there(persona_path(root, worktree))


def given_persona(root: str, name: str) -> Persona:
    """The one that `team run` was last given for a member with no worktree."""
    return _read_if_there(given_persona_path(root, name)) if os.path.isdir(f"{root}/personas") else Persona()


def forget_given_persona(root: str, name: str) -> None:
    with suppress(FileNotFoundError):
        os.unlink(given_persona_path(root, name))


def _read_if_there(path: str) -> Persona:
    try:
        return read_persona(path)
    except FileNotFoundError:  # it has joined from a shell, or with its folder's persona
        return Persona()


def write_persona(path: str, persona: Persona) -> None:
    fields = {name: value for name, value in persona._asdict().items() if name not in ("hints", "args")}
    disk.write(path, json.dumps(fields).encode())


def read_persona(path: str) -> Persona:
    with open(path, "rb") as file:
        return Persona(**json.load(file))


def persona_path(root: str, worktree: str) -> str:
    return f"{root}/personas/{os.path.basename(worktree)}.json"


def given_persona_path(root: str, name: str) -> str:
    import hashlib  # slow to import, and most hosts never need it

    digest = hashlib.sha256(key_of(name).encode()).hexdigest()[:12]
    return f"{root}/personas/.{digest}.json"  # no worktree's name begins with a dot
