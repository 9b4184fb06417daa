"""Putting together what a model is handed: a message, the notes that ride with it, and news of the team."""

from typing import Any, NamedTuple

from teammates.engine import delivering, reading, runs
from teammates.engine.tx import Tx
from teammates.protocol.messages import Message
from teammates.protocol.rows import Mate, Offer
from teammates.protocol.states import QUEUES, RIDING
from teammates.text import models


class Delivery(NamedTuple):
    message: Message
    attempt: int
    notes: list[Message]
    text: str  # exactly what a model would read

    @property
    def ids(self) -> list[str]:
        return [self.message.id, *(note.id for note in self.notes)]

    def to_json(self) -> dict[str, Any]:
        return self._asdict() | {"message": self.message.to_json(), "notes": [note.to_json() for note in self.notes]}


def take(tx: Tx, me: Mate, proven: bool, notes: bool = False, at_rest: bool = False) -> Delivery | None:
    """Hand over the next message that is worth a model call. That starts a run, if none is under way."""
    offer = delivering.next_for(tx, me, notes, at_rest)
    if offer is None:
        return None
    new_run, reminder = not me.run, offer.lane == "remind"
    alone = offer.lane in RIDING or (offer.lane in QUEUES and me.auto != "on")  # notes that wake come one by one
    team_news = news(tx, me, offer) if new_run or me.told < 0 else ""
    runs.start(tx, me, by_human=False)
    delivering.hand(tx, me, offer, proven)
    message = reading.view(tx, tx.message(offer.id))
    riders, block = ([], "") if alone else ride(tx, me, new_run, proven)
    text = models.frame(message, tx.now, tx.find_message(message.re), offer.attempt, reminder)
    return Delivery(message, offer.attempt, riders, "\n\n".join(part for part in (text, block, team_news) if part))


def only_stops(tx: Tx, me: Mate, delivery: Delivery) -> bool:
    """Whether it just says that a request to this member has ended, which gives the model nothing to do."""
    request = tx.find_message(delivery.message.re) if delivery.message.kind == "notice" else None
    return request is not None and request.author != me.key


def ride(tx: Tx, me: Mate, new_run: bool, proven: bool) -> tuple[list[Message], str]:
    """Hand over the notes that fit in one block."""
    offers, waiting = delivering.riders(tx, me, new_run)
    if not offers:
        return [], ""
    notes = [tx.message(offer.id) for offer in offers]
    block, count = models.riding(notes, waiting, tx.now)
    for offer in offers[:count]:
        delivering.hand(tx, me, offer, proven)
    return reading.views(tx, notes[:count]), block


def news(tx: Tx, me: Mate, delivered: Offer | None = None) -> str:
    found = delivering.news(tx, me, delivered)
    if found is None:
        return ""
    return models.news([reading.profile(tx, mate) for mate in found.mates], found.owed, found.awaited, found.decisions)
