"""A machine may belong to the person at another, who is then its owner.

It knows the owner's machine by its id, which is the hash of its key. No record can name another in its place, except
that a copy of that machine succeeds it when the person has moved there.
"""

from teammates.engine.members import roster
from teammates.engine.transaction import Tx
from teammates.protocol.messages import Message
from teammates.protocol.rows import Machine, MemberRow
from teammates.protocol.team_records import Owned


def set_owner(tx: Tx, machine: str, family: str) -> None:
    """From now on this machine belongs to the person at that one; or with no id, to the person here."""
    before = tx.settings.owner
    tx.db.update(tx.settings, owner=machine, owner_family=family)
    tx.durable = True
    if machine != before:
        tx.log(
            "machine", None, None, f"this machine belongs to the person {f'at {machine[:8]}' if machine else 'here'}"
        )
        tell(tx, before)
        tell(tx, machine)


def tell(tx: Tx, machine: str) -> None:
    """Tell a machine whether this one is its person's. One that has not been met hears it when it is greeted."""
    if tx.db.get(Machine, machine):
        tx.post(machine, Owned(machine == tx.settings.owner))


def on_owned(tx: Tx, machine: str, record: Owned) -> None:
    """This gives that machine no say here. Our person joins, so that it has someone to write to."""
    other = tx.db.get(Machine, machine)
    if other is None:
        return
    tx.db.update(other, is_ours=record.is_yours)
    tx.log("machine", None, None, f"{other.name} is {'yours' if record.is_yours else 'no longer yours'}")
    if record.is_yours:
        roster.person_here(tx)


def follow_person(tx: Tx, person: MemberRow, was_on: str) -> None:
    """Act on news of a person who was on the owner's machine until now."""
    if not tx.settings.owner or was_on != tx.settings.owner:
        return
    now_on = tx.db.get(Machine, person.machine)
    if person.gone:
        tell(tx, was_on)  # so that they join again
    elif now_on and now_on.family == tx.settings.owner_family:
        set_owner(tx, now_on.id, now_on.family)


def vouched(tx: Tx, machine: str, message: Message) -> Message:
    """A message as `machine` has sent it. It stays a person's own word only if it was typed at the owner's machine."""
    if message.typed and not (machine == tx.settings.owner and tx.db.value("has_held", message.author, machine)):
        return message._replace(typed=False)
    return message
