"""Watching all that an operation does: its log, whose bells it rings, and whether it syncs."""

from contextlib import contextmanager
from types import SimpleNamespace
from unittest.mock import patch

import pytest

from core.histories import inside
from teammates import Refused
from teammates.engine.members import seats
from teammates.store.database import Database


@contextmanager
def effects(crew):
    """Afterwards `log` has (event, member, id, detail), `rung` has names, and `synced` is a bool."""
    team, seen = crew.team, SimpleNamespace()
    with team.engine as tx:
        bells = {member: team.new_bell() for member in tx.roster()}
        for member, bell in bells.items():
            seats.listen(tx, member.key, bell.token)
    last = inside.column(team, "last_event")[0] or 0
    for bell in bells.values():
        bell.drain()
    with patch.object(Database, "sync", autospec=True, side_effect=Database.sync) as sync:
        yield seen
    seen.synced = sync.called
    seen.rung = {member.name for member, bell in bells.items() if inside.is_rung(bell)}
    seen.log = [(it.event, it.member, it.id, it.detail) for it in team.events(last)]
    for bell in bells.values():
        inside.silence(team, bell)


def turn(crew, seconds):
    """Let time pass, and return the effects of the timers."""
    with effects(crew) as seen:
        crew.now += seconds
        with crew.team.engine:
            pass
    return seen


def exactly_after(crew, seconds):
    """The effects of a timer that fires after this long, and not a second sooner."""
    early = turn(crew, seconds - 1)
    assert (early.log, early.rung) == ([], set())
    return turn(crew, 1)


@contextmanager
def refused(crew, code, text=None):
    """The block is refused with this code and these words, and changes nothing."""
    with crew.team.engine:
        pass
    before = inside.contents(crew.team), inside.folders(crew.team)
    with pytest.raises(Refused) as caught:
        yield caught
    assert caught.value.code == code
    assert text in (None, caught.value.message), caught.value.message
    assert (inside.contents(crew.team), inside.folders(crew.team)) == before


def receipt(crew, message):
    (found,) = crew.team.show(message.id).receipts.values()
    return found


def unread(member):
    return [message.body for message in member.inbox()]


def prune(crew, age=0):
    return list(crew.team.prune(crew.now - age, really=True))[-1]


def steps(crew, act):
    """How many of SQLite's steps, in tens, an act on `crew.team` takes."""
    counted, connection = [], crew.team.engine.db._connection
    connection.set_progress_handler(lambda: bool(counted.append(1)), 10)
    act()
    connection.set_progress_handler(None)
    return len(counted)
