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
def effects(local):
    """Afterwards `log` has (event, member, id, detail), `rung` has names, and `synced` is a bool."""
    team, seen = local.team, SimpleNamespace()
    with team.engine as tx:
        bells = {member: team.new_bell() for member in tx.roster()}
        for member, bell in bells.items():
            seats.listen(tx, member.key, bell.name)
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


def turn(local, seconds):
    """Let time pass, and return the effects of the timers."""
    with effects(local) as seen:
        local.now += seconds
        with local.team.engine:
            pass
    return seen


def exactly_after(local, seconds):
    """The effects of a timer that fires after this long, and not a second sooner."""
    early = turn(local, seconds - 1)
    assert (early.log, early.rung) == ([], set())
    return turn(local, 1)


@contextmanager
def refused(local, code, text=None):
    """The block is refused with this code and these words, and changes nothing."""
    with local.team.engine:
        pass
    before = inside.contents(local.team), inside.folders(local.team)
    with pytest.raises(Refused) as caught:
        yield caught
    assert caught.value.code == code
    assert text in (None, caught.value.message), caught.value.message
    assert (inside.contents(local.team), inside.folders(local.team)) == before


def receipt(local, message):
    (found,) = local.team.show(message.id).receipts.values()
    return found


def unread(member):
    return [message.body for message in member.inbox()]


def prune(local, age=0):
    return list(local.team.prune(local.now - age, really=True))[-1]


def steps(local, act):
    """How many of SQLite's steps, in tens, an act on `local.team` takes."""
    counted, connection = [], local.team.engine.db._connection
    connection.set_progress_handler(lambda: bool(counted.append(1)), 10)
    act()
    connection.set_progress_handler(None)
    return len(counted)
