"""A member's glimpse: its tool call under way, its last words, and what it asks for at a dialog.

It changes often and only people read it. So a change is not logged or synced, and wakes only those who draw it.
"""

from teammates.engine.transaction import Tx
from teammates.protocol import limits
from teammates.protocol.messages import storable
from teammates.protocol.names import split
from teammates.protocol.rows import MemberRow


def doing(tx: Tx, me: MemberRow, call: str | None, is_private: bool) -> None:
    _set(tx, me, "doing", call if me.run else None, is_private)


def said(tx: Tx, me: MemberRow, words: str, is_private: bool) -> None:
    _set(tx, me, "last_words", words, is_private and not me.sharing)


def asks_for(tx: Tx, me: MemberRow, what: str | None, is_private: bool) -> None:
    _set(tx, me, "asks_for", what, is_private)


def _set(tx: Tx, me: MemberRow, column: str, text: str | None, is_private: bool) -> None:
    text = storable(text)[: limits.GLIMPSE_CHARS] if text else None
    others = {name for name in split(me.private) if name != column}
    private = ",".join(sorted(others | {column} if text and is_private else others))
    if (text, private) == (getattr(me, column), me.private):
        return
    was_told = getattr(me, column) is not None and column not in split(me.private)
    tx.change(me, private=private, **{column: text})
    tx.glimpsed = True
    if was_told or (text and not is_private):
        tx.glimpses_to_broadcast[me.key] = None
