"""Putting together what a model is handed: a message, the notes that ride along with it, and news of the team."""

from typing import Any, NamedTuple

from teammates.engine.mail import delivering, earlier, notices, riding
from teammates.engine.members import roster, runs
from teammates.engine.queries import profiles, reading, short_ids
from teammates.engine.transaction import Tx
from teammates.protocol import limits
from teammates.protocol.messages import Message, path_as_text
from teammates.protocol.rows import KNOWS_NOTHING, MemberRow, Offer
from teammates.protocol.states import BEGUN, QUEUES, RIDING
from teammates.text import ids, models, tones

_CHARS_AT_ONCE = limits.FRAME_CHARS  # once this much has been taken for one model call, the rest waits
_MOST_AGAIN = 3  # open requests that are given whole after a compaction; the news lists them all


class Delivery(NamedTuple):
    """What `Member.recv` returns."""

    message: Message
    attempt: int  # over 1 if an earlier worker crashed or failed with it
    notes: list[Message]  # those that ride along
    text: str  # exactly what a model would read

    @property
    def ids(self) -> list[str]:
        """The ids of the message and its notes."""
        return [self.message.id, *(note.id for note in self.notes)]

    def to_json(self) -> dict[str, Any]:
        """As `team recv --json` prints it."""
        return self._asdict() | {"message": self.message.to_json(), "notes": [note.to_json() for note in self.notes]}


def take(tx: Tx, me: MemberRow, seen: bool, notes: bool = False, between_runs: bool = False) -> Delivery | None:
    """Hand over the next message that is worth a model call. That starts a run, if none is under way."""
    offer = delivering.next_for(tx, me, notes, between_runs)
    if offer is None:
        return None
    if (between_runs or not me.run) and delivering.put_off_if_outdated(tx, me, offer):
        return take(tx, me, seen, notes, between_runs)
    new_run = not me.run
    is_reminder = offer.lane == "remind"
    would_ride = offer.lane in RIDING or (offer.lane in QUEUES and me.auto != "on")  # these wake one by one
    news = _news(tx, me, new_run, offer)
    about_folder = _about_folder(tx, me, offer) if me.worktree else []
    said_earlier = _said_earlier(tx, offer) if offer.request and not is_reminder else []
    runs.start(tx, me, by_human=False)
    delivering.hand(tx, me, offer, seen)
    message = reading.view(tx, tx.message(offer.id))
    riders, block = ([], "") if would_ride else _ride(tx, me, new_run, seen)
    shown = _without_places(message) if me.worktree else message
    more = [*said_earlier, *about_folder]
    frame = models.frame(shown, tx.now, tx.find_message(message.re), offer.attempt, is_reminder, more=more)
    return Delivery(message, offer.attempt, riders, _as_read(tx, frame, block, news))


def take_all(tx: Tx, me: MemberRow) -> list[Delivery]:
    """All that should reach a model in its next call."""
    taken: list[Delivery] = []
    size = 0
    between_runs = not me.run
    while size < _CHARS_AT_ONCE and (delivery := take(tx, me, seen=False, between_runs=between_runs)):
        taken.append(delivery)
        size += len(delivery.text)
        # The next task shares the call of a notice that only stops the last one.
        between_runs = between_runs and notices.only_stops(tx, me, delivery.message)
    return taken


def fresh_task(tx: Tx, me: MemberRow) -> str | None:
    """The id of the task that is next for a member with a worktree, if its model needs nothing that it knows now.

    It does while it has a request under way or awaits a reply, and for a task that it has had before. Work that it has
    proposed does not count: if that returns, the whole task is delivered again.
    """
    if not me.worktree or me.run or tx.lanes(me.key, BEGUN, 1) or tx.db.value("has_asked", me.key):
        return None
    offer = delivering.next_for(tx, me, between_runs=True)
    return offer.id if offer and offer.kind == "task" and offer.seen_at is None else None


def take_riders(tx: Tx, me: MemberRow, new_run: bool) -> tuple[list[str], str]:
    """The ids of the notes that may ride along now, and their text with any news."""
    news = _news(tx, me, new_run)
    notes, block = _ride(tx, me, new_run, seen=False)
    about_folder = _for_humans_run(tx, me) if new_run and me.worktree and me.run == "human" else ""
    return [note.id for note in notes], _as_read(tx, block, news, about_folder)


def _for_humans_run(tx: Tx, me: MemberRow) -> str:
    """Its human may speak of another task than the one that its folder holds."""
    from teammates.engine.code import folders
    from teammates.text import code

    held = folders.task_in_folder(tx, me)
    return code.on_humans_run(held.id) if held else ""


def _said_earlier(tx: Tx, offer: Offer) -> list[str]:
    return [models.said_earlier(*said) for said in earlier.said_of(tx, offer)]


def _about_folder(tx: Tx, me: MemberRow, offer: Offer) -> list[str]:
    """What a member with a worktree must know of it, for this delivery."""
    from teammates.api import switching
    from teammates.engine.code import changes, folders, tying
    from teammates.text import code

    work = folders.work_behind(tx, me, offer)
    if work is None:
        return []
    change = changes.find(tx, work.id)
    has_brief = me.hosted and me.harness != "mcp"  # not every MCP client shows its model one
    folder = None if has_brief else me.folder
    if work is not offer:
        lines = code.on_going_on(work.id, change, is_back=work.lane == "suspended")
    elif change is None:
        lines = code.on_review(folder)
    else:
        lines = code.on_task(folder, tying.require(tx).check, change, changes.typed_verdict(tx, work.id, change))
    held_back = switching.worktree_of(tx, me).folder.state.held_back
    return lines + code.on_held_back(tuple(map(path_as_text, held_back)))


def _without_places(message: Message) -> Message:
    """Another folder's path would only tempt a model out of its own, which has been given all that it needs."""
    return message._replace(where=None, results=tuple(result._replace(where=None) for result in message.results))


def _ride(tx: Tx, me: MemberRow, new_run: bool, seen: bool) -> tuple[list[Message], str]:
    """Hand over the notes that fit in one block."""
    offers, waiting = riding.riders(tx, me, new_run)
    if not offers:
        return [], ""
    notes = [tx.message(offer.id) for offer in offers]
    block, count = models.riding(notes, waiting, tx.now)
    for offer in offers[:count]:
        delivering.hand(tx, me, offer, seen)
    return reading.views(tx, notes[:count]), block


def _news(tx: Tx, me: MemberRow, new_run: bool, delivered: Offer | None = None) -> str:
    """News comes with the first call of a run, or at once to a model that knows nothing of the team."""
    found = riding.news(tx, me, delivered) if new_run or me.roster_told == KNOWS_NOTHING else None
    if found is None:
        return ""
    teammates = [profiles.of(tx, member) for member in found.members]
    news = models.news(teammates, found.owed, found.awaited, found.decisions, roster.name_of_human(tx))
    return tones.joined("\n\n", [news, *(_again(tx, me, request) for request in found.owed[:_MOST_AGAIN])])


def _again(tx: Tx, me: MemberRow, request: Message) -> str:
    """A request that the model is at work on, whole. The summary that a compaction leaves may have lost any of it."""
    offer = tx.offer_to(request, me.key)
    if offer is None or offer.lane != "active":  # any other comes with a frame of its own when it is taken up
        return ""
    message = reading.view(tx, request)
    shown = _without_places(message) if me.worktree else message
    more = [*_said_earlier(tx, offer), *(_about_folder(tx, me, offer) if me.worktree else ()), models.AFTER_COMPACTION]
    return models.frame(shown, tx.now, tx.find_message(message.re), more=more)


def _as_read(tx: Tx, *parts: str) -> str:
    short = short_ids.shortener(tx.db)
    return "\n\n".join([ids.shortened(part, short) for part in parts if part])
