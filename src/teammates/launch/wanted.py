"""This module turns the words of `team up`, or `team.yaml`, into the members that are wanted. It changes nothing."""

import os
import re
from collections.abc import Sequence
from typing import NamedTuple

from teammates.commands import given_persona, team_file
from teammates.commands import persona as personas
from teammates.commands.persona import Persona
from teammates.harnesses import catalog, restricting
from teammates.host import worktrees
from teammates.launch.remembering import Remembered
from teammates.protocol import limits
from teammates.protocol.errors import Refused, TeamError, Usage
from teammates.protocol.names import key_of, numbered
from teammates.protocol.views import Profile
from teammates.store import git
from teammates.store.home import home_of

DEFAULT_HARNESS = "pi"
_DEFAULT_LABEL = "dev"


class Wanted(NamedTuple):
    harness: str
    persona: Persona
    args: list[str]  # for the harness
    folder: str | None  # None if it is to have a worktree
    headless: bool = False
    name: str | None = None  # if the team remembers it; any other is named when it is started

    @property
    def labels(self) -> set[str]:
        return set(map(key_of, self.persona.labels or ()))


def members_of(words: list[str], headless: bool, args: list[str]) -> list[Wanted]:
    """Each one's harness can be started. A folder that is given twice is one member."""
    sources = [(word, *_named_by(word)) for word in words] or [(team_file.FILE, _from_team_file(), None)]
    members: list[Wanted] = []
    for source, found, folder in sources:
        if folder and any(member.folder == folder for member in members):
            continue
        for persona in found:
            member = _in_folder(persona, folder, args) if folder else _in_worktree(persona, args)
            members.append(_checked(member._replace(headless=headless), source))
    if len(members) > limits.MEMBERS:
        raise Refused("limit", f"A team may have {limits.MEMBERS:,} members; these are {len(members):,}.")
    return members


def again(root: str, member: Remembered) -> Wanted:
    """A member that the team remembers. One in a folder has the persona that is there now."""
    if member.worktree:
        persona = worktrees.kept_persona(root, member.folder)._replace(args=tuple(member.own_args))
        found = Wanted(member.harness, persona, [*member.own_args, *member.shared_args], None)
    elif os.path.isdir(member.folder):
        persona = personas.in_folder(member.folder)
        persona = persona._replace(harness=persona.harness or member.harness)
        found = _in_folder(persona, member.folder, member.shared_args)
    else:
        raise Refused("no_folder", f"Its folder {member.folder} is gone. `team remove` forgets the member.")
    return _checked(found._replace(headless=member.headless, name=member.name), member.name)


def _named_by(word: str) -> tuple[list[Persona], str | None]:
    """The personas that a word stands for, and their folder if it is one."""
    has_persona = os.path.isfile(os.path.join(word, personas.FILE))
    if not has_persona and catalog.is_known(re.split("[:@]", word.lower())[0]):
        return personas.of_shorthand(word), None
    _check_is_users(word)
    if has_persona:
        return [personas.in_folder(word)], os.path.realpath(word)
    if os.path.isfile(word):
        return [from_file(word)], None
    if re.fullmatch(r"[\w-]+[:@][^/]*", word):  # its harness will be refused, with the names of those there are
        return personas.of_shorthand(word), None
    if os.path.isdir(word):
        advice = "`team persona` writes one. For agent files, name each file."
        raise Refused("no_persona", f"There is no {personas.FILE} in {word}. {advice}")
    raise Refused(
        "no_persona", f"There is no folder, file or harness called {word}. `team doctor` lists the harnesses."
    )


def from_file(path: str) -> Persona:
    _check_is_users(path)
    if os.path.basename(path) == team_file.FILE:
        raise Usage("usage", f"{team_file.FILE} is no persona. `team up` reads it by itself, if it is given no member.")
    return given_persona.named_after_file(path)


def _check_is_users(path: str) -> None:
    if os.path.exists(path) and worktrees.is_in_any(path, home_of()):
        raise Refused("in_worktree", f"{path} is in a worktree, whose files agents write. Use your own checkout.")


def _from_team_file() -> list[Persona]:
    checkout = git.checkout_of(os.getcwd())
    return team_file.in_checkout(checkout.tree).members if checkout else []


def _in_folder(persona: Persona, folder: str, args: list[str]) -> Wanted:
    return Wanted(persona.harness or DEFAULT_HARNESS, persona, [*persona.args, *args], folder)


def _in_worktree(persona: Persona, args: list[str]) -> Wanted:
    """Its name and its harness stand in for each other."""
    harness = persona.harness
    if harness is None:
        name = (persona.name or "").lower()
        harness = name if catalog.is_known(name) else DEFAULT_HARNESS
    persona = persona._replace(name=persona.name or harness, labels=persona.labels or [_DEFAULT_LABEL])
    persona = restricting.fitted(persona, harness)
    return Wanted(harness, persona, [*persona.args, *args], None)


def _checked(member: Wanted, source: str) -> Wanted:
    try:
        catalog.start_of(member.harness, member.headless or is_only_headless(member.harness), member.args)
    except TeamError as error:
        raise type(error)(error.code, f"{source}: {error.message}", error.choices) from None
    return member


def is_only_headless(harness: str) -> bool:
    return catalog.harness_of(harness).interactive is None


def name_for(member: Wanted, roster: Sequence[Profile], in_use: Sequence[str]) -> str:
    """The name of a member with a worktree: the one that it had before, or else the first that is free.

    A name is numbered, as in `claude-2`, if it is `in_use` or is somebody else's.
    """
    name = member.persona.name or member.harness
    holders = {key_of(profile.name): profile for profile in roster}
    used = set(map(key_of, in_use))
    names = (numbered(name, number) for number in range(1, len(holders) + len(used) + 2))
    candidates = {candidate: holders.get(key_of(candidate)) for candidate in names if key_of(candidate) not in used}
    has_own_name = key_of(name) != member.harness

    def is_the_same(holder: Profile) -> bool:
        """Only its labels tell `claude@review` from `claude`."""
        return holder.local and holder.worktree and (has_own_name or member.labels <= set(map(key_of, holder.labels)))

    def is_vacant(holder: Profile) -> bool:
        return has_own_name and holder.local and holder.status == "offline" and not holder.guest

    earlier = [holder.name for holder in candidates.values() if holder and is_the_same(holder)]
    free = [candidate for candidate, holder in candidates.items() if holder is None or is_vacant(holder)]
    return (earlier or free)[0]
