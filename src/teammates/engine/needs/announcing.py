"""This keeps track of what `TEAM_NOTIFY` has yet to be run for, and says when the notifier must be started.

The store never holds the command, since an agent in a sandbox can write to the store.
"""

from collections.abc import Sequence

from teammates.engine.members import roster
from teammates.engine.needs import marks
from teammates.engine.queries import reading
from teammates.engine.transaction import Tx
from teammates.protocol.kinds import REQUESTS
from teammates.protocol.messages import Message
from teammates.protocol.needs import Need
from teammates.protocol.rows import MemberRow
from teammates.system import bells, processes

_ABSENT_SECONDS = 5  # a notifier that has not shown itself for so long is taken for dead
_STALE_SECONDS = 3600  # mail that has waited so long came while no process had the variable
# Only these events are known to raise no need. So one that is added to the log later starts the notifier too.
_ROUTINE = frozenset({"send", "reply", "delivered", "seen", "run", "usage", "inbox", "claim", "release", "remind"})
_AT_WORK = ("idle", "working", "waiting")


# In any process


def note_changes(tx: Tx) -> None:
    """Call this just before a commit."""
    tx.db.update(tx.settings, notifies=True)
    if not tx.settings.unannounced and _may_have_raised_a_need(tx):
        tx.db.update(tx.settings, unannounced=True)
        if not has_notifier(tx) and not processes.may_notify():
            _wake_everyone(tx)


def has_notifier(tx: Tx) -> bool:
    return abs(tx.now - tx.settings.notifier_at) < _ABSENT_SECONDS


def _wake_everyone(tx: Tx) -> None:
    """A host, the link or the dashboard may have the variable, and starts the notifier when it reads the store."""
    for bell in filter(None, [*tx.db.column("bells"), tx.settings.link]):
        bells.ring(tx.db.root, bell)


def _may_have_raised_a_need(tx: Tx) -> bool:
    """This may err only by saying yes, which costs a start of the notifier."""
    if tx.has_news_for_human:
        return True
    if any(_is_in_trouble(tx, tx.member(key)) for key in (*tx.presence_changed, *tx.presences_heard)):
        return True
    return not all(_is_routine(tx, event, member, id) for _, event, member, id, _ in tx.log_entries)


def _is_in_trouble(tx: Tx, member: MemberRow) -> bool:
    if member.status in _AT_WORK:
        return bool(member.why)
    return bool(member.why or member.unready or member.labels or tx.lane_sizes(member.key))


def _is_routine(tx: Tx, event: str, key: str | None, id: str | None) -> bool:
    if event in ("queued", "sent"):
        message = tx.find_message(id)
        recipient = tx.find_member(key or "")
        is_there = recipient is not None and roster.status_of(tx, recipient)[0] in _AT_WORK
        return is_there or (message is not None and message.kind not in REQUESTS)
    if event == "answered":
        return not (tx.settings.has_code or key == roster.key_of_person_here(tx))
    return event in _ROUTINE


# In the notifier


def begin_round(tx: Tx) -> None:
    """What changes after this calls for another round."""
    tx.db.update(tx.settings, unannounced=False, notifier_at=tx.now)
    tx.db.run("drop_stale_unannounced", tx.now - _STALE_SECONDS)


def unannounced_mail(tx: Tx) -> list[Message]:
    return reading.numbered(tx, tx.db.column("unannounced"))


def take_on(tx: Tx, needs: Sequence[Need], mail: Sequence[Message]) -> bool:
    """Record that these are being announced. False if another notifier was first with all of them."""
    tx.db.update(tx.settings, notifier_at=tx.now)
    new = marks.without(tx, "announced", needs)
    for need in new:
        marks.put(tx, "announced", need)
    taken = [tx.db.run("take_unannounced", message.number) for message in mail]
    return bool(new) if needs else any(taken)


def retire(tx: Tx) -> bool:
    """Whether the notifier may end. If so, the next change starts another."""
    if not tx.settings.unannounced:
        tx.db.update(tx.settings, notifier_at=0)
    return not tx.settings.unannounced
