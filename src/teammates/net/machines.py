"""This module lists the other machines that this one knows, for the commands that show or remove them."""

from collections import Counter
from typing import NamedTuple

from teammates.api.team import Team
from teammates.engine.machines import streams
from teammates.net.folder import Folder
from teammates.net.known import Known
from teammates.net.status import LinkStatus


class MachineView(NamedTuple):
    """Another machine, as `team net status` shows it."""

    id: str
    name: str
    reachable: bool
    round_trip_ms: float | None
    backlog: int  # The records that it has not acknowledged.
    mine: bool  # It belongs to this machine's person.
    via: str | None  # The name of the machine that forwards between the two.


def views(team: Team, status: LinkStatus | None) -> list[MachineView]:
    """The machines that the store knows. Without the status of a running link, none is reachable."""
    backlogs: Counter[str] = Counter()
    for stream in team.engine.read(streams.streams):
        backlogs[stream.machine] += stream.written - stream.acked
    contacts = status.contacts if status else {}
    found = []
    for machine in team.engine.read(lambda tx: tx.machines()):
        reachable = bool(machine.reachable) and machine.id in contacts and not contacts[machine.id].silent
        round_trip_ms = contacts[machine.id].round_trip_ms if reachable else None
        backlog = backlogs[machine.id]
        via = contacts[machine.id].via if reachable else None
        mine = bool(machine.is_ours)
        found.append(MachineView(machine.id, machine.name, reachable, round_trip_ms, backlog, mine, via))
    return found


def names(team: Team) -> dict[str, str]:
    """The name of every machine that can be removed, by id. The store knows none that has another version."""
    heard = Known(Folder(team.root).known, team.engine.read(streams.settings).store).names()
    return heard | {machine.id: machine.name for machine in views(team, None)}
