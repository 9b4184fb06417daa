"""This module sets whom this machine belongs to, and shows it."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from teammates.api.team import Team
from teammates.engine.machines import owning, streams
from teammates.engine.members import joining, roster
from teammates.engine.transaction import Tx
from teammates.net.control import ANSWER_SECONDS, POLL_SECONDS
from teammates.net.problem import Problem
from teammates.net.settings import Inviter
from teammates.protocol.rows import Machine


class OwnerView(NamedTuple):
    """The owner of this machine, as `team net status` shows them."""

    machine: str  # its id
    machine_name: str | None  # None until it has been met
    person: str | None  # their name; None until they have been heard of


def view(team: Team) -> OwnerView | None:
    """None if this machine belongs to the person here."""

    def look(tx: Tx) -> OwnerView | None:
        if not tx.settings.owner:
            return None
        machine = tx.db.get(Machine, tx.settings.owner)
        person = roster.owner(tx)
        return OwnerView(tx.settings.owner, machine.name if machine else None, person.name if person else None)

    return team.engine.read(look)


def as_inviter(team: Team) -> Inviter:
    """This machine, as its invites name it."""
    settings = team.engine.read(streams.settings)
    return Inviter(settings.machine, settings.family)


@contextmanager
def given_to(team: Team, inviter: Inviter) -> Iterator[None]:
    """Connect inside this, so that the owner is known before any mail is. A failure puts the earlier owner back."""
    if inviter.machine == as_inviter(team).machine:
        raise Problem(
            "bad_invite", "that invite was made on this machine; --mine needs one from the machine you sit at"
        )
    with team.engine as tx:
        before = tx.settings.owner, tx.settings.owner_family
        owning.set_owner(tx, *inviter)
        joining.retire_idle_person(tx)
    try:
        yield
    except BaseException:
        with team.engine as tx:
            owning.set_owner(tx, *before)
        raise
    _wait_for_person(team)


def take_back(team: Team) -> None:
    """From now on this machine belongs to the person here."""
    team.check_exists()
    with team.engine as tx:
        owning.set_owner(tx, "", "")


def _wait_for_person(team: Team) -> None:
    """They join when their machine hears that this one is theirs."""

    def is_coming(tx: Tx) -> bool:
        return roster.owner(tx) is None and roster.unreachable_since(tx, tx.settings.owner) is None

    deadline = time.monotonic() + ANSWER_SECONDS
    while team.engine.read(is_coming) and time.monotonic() < deadline:
        time.sleep(POLL_SECONDS)
