"""An id is shown as its last six characters, or more if another id ends so too, and is accepted in that form.

Each look is one probe of an index, and needs no transaction.
"""

from collections.abc import Callable

from teammates.protocol import limits
from teammates.protocol.errors import Refused
from teammates.protocol.messages import is_unmistakable
from teammates.store import messages
from teammates.store.database import Database


def shortener(db: Database) -> Callable[[str], str]:
    """A function from an id to its short form, for one text, which often names a message more than once."""
    known: dict[str, str] = {}

    def short(id: str) -> str:
        if id not in known:
            known[id] = _shortest_end(db, id)
        return known[id]

    return short


def _shortest_end(db: Database, id: str) -> str:
    """An id that is not a message's stays whole."""
    for length in range(limits.SHORT_ID_CHARS, len(id)):
        found = db.column("ids_ending_with", id[-length:])
        if found == [id] and is_unmistakable(id[-length:]):
            return id[-length:]
        if not found:
            break
    return id


def whole(db: Database, end: str) -> str:
    """The id that ends so. If there is none, it is `end` itself."""
    ids = db.column("ids_ending_with", end)
    if len(ids) > 1:
        found = [message for id in ids for message in messages.select(db, "message", id)]
        each = ", ".join(f"{message.id} ({message.kind} from {message.sender})" for message in found)
        raise Refused("ambiguous_id", f"{end} is the end of several ids. Give one of: {each}.", ids, "id")
    return ids[0] if ids else end
