"""Records that a test makes by hand, and a look at those that a machine has written."""

import json

from teammates.engine.machines import admitting, owning
from teammates.protocol.team_records import Presence


def hear(local, machine, *records):
    """Apply records as if they had come from a machine, which itself knows nothing of them."""
    with local.team.engine as tx:
        admitting.admit(tx, machine, [json.dumps([tx.now, [type(it).__name__, it]]).encode() for it in records])


def presence(name, epoch=0, **changes):
    """Word of an idle script."""
    plain = Presence(name, name, epoch, "", "", False, False, False, None, "/", True, "idle", None, False, 0, 0)
    return plain._replace(**changes)


def written(wire, source, target, record_type, stream_kind=0):
    """The records of one type that a machine has for another."""
    waiting = wire.waiting(source, target, stream_kind)
    return [record_type(*fields) for name, fields in waiting if name == record_type.__name__]


def take_over(local, name):
    member = local.member(name, join=False)
    member.join(takeover=True)
    return member


def own(wire, id, by):
    """What `team join --mine` does to the store."""
    with wire.machines[id].team.engine as tx:
        owning.set_owner(tx, by, by)
    wire.flush()


def home(local, name):
    profile = local.team.profile(name)
    return "here" if profile.local else profile.machine
