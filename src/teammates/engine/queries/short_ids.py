"""An id is shown as its last six characters, or more if another id ends so too, and is accepted in that form."""

from teammates.engine.transaction import Tx
from teammates.protocol import limits
from teammates.protocol.errors import Refused
from teammates.protocol.messages import is_unmistakable


def short(tx: Tx, id: str) -> str:
    """The shortest end of an id that stands for it alone. One that is not a message's stays whole."""
    if id not in tx.short_ids:
        tx.short_ids[id] = _shortest_end(tx, id)
    return tx.short_ids[id]


def _shortest_end(tx: Tx, id: str) -> str:
    for length in range(limits.SHORT_ID_CHARS, len(id)):
        found = tx.db.column("ids_ending_with", id[-length:])
        if found == [id] and is_unmistakable(id[-length:]):
            return id[-length:]
        if not found:
            break
    return id


def whole(tx: Tx, end: str) -> str:
    """The id that ends so. If there is none, it is `end` itself."""
    ids = tx.db.column("ids_ending_with", end)
    if len(ids) > 1:
        messages = map(tx.message, ids)
        each = ", ".join(f"{message.id} ({message.kind} from {message.sender})" for message in messages)
        raise Refused("ambiguous_id", f"{end} is the end of several ids. Give one of: {each}.", ids, "id")
    return ids[0] if ids else end
