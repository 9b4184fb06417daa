"""Each request is for a person: the one who set going the work that it is a part of.

A sub-request carries that person with it, since the machine that it goes to may never see its parent.
"""

from teammates.engine.members import roster
from teammates.engine.transaction import Tx
from teammates.guard.permissions import Actor
from teammates.protocol.messages import Message
from teammates.protocol.names import HERE
from teammates.protocol.rows import MemberRow


def key_for_new(tx: Tx, actor: Actor, parent: Message | None) -> str | None:
    """The `for_person` of a new request. A team that has never left this machine has only one person."""
    if parent is not None:
        return key_behind(tx, parent)
    if not tx.settings.machine:
        return None
    if actor.is_person or actor.member.run == "human":
        return roster.human(tx).key  # they join if need be, or no other machine could ask them
    return roster.key_of_human(tx)


def key_behind(tx: Tx, request: Message) -> str | None:
    if request.for_person:
        return request.for_person
    author = tx.find_member(request.author)
    return author.key if author and author.human else None


def behind(tx: Tx, request: Message | None) -> MemberRow | None:
    """The person whom a request is for, if they are on the team. Whoever sits at a machine stands for its owner."""
    key = request and key_behind(tx, request)
    person = tx.find_member(key) if key else None
    if person is None or person.gone or not person.human:
        return None
    return roster.human(tx) if person.machine == HERE else person
