"""A team as a whole: what anyone on this machine may see and do without joining it."""

import os
import time
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, Self

from teammates.engine import claims, control, joining, members, reading, runs
from teammates.engine.engine import EVERYTHING, Engine
from teammates.engine.reading import Filter
from teammates.engine.tx import ALL, Tx
from teammates.guard import scheduling
from teammates.protocol.errors import Refused
from teammates.protocol.kinds import kind_of
from teammates.protocol.messages import Message
from teammates.protocol.names import GUARD, key_of
from teammates.protocol.profiles import Event, Hold, Profile
from teammates.protocol.records import Paused
from teammates.protocol.rows import Claim, Offer
from teammates.protocol.states import State
from teammates.store import bells, messages
from teammates.store import home as homes
from teammates.store.bells import Bell

if TYPE_CHECKING:
    from teammates.engine.pruning import Pruned

Path = str | os.PathLike[str]
_PAGE = 100  # rows read in one transaction, so that a long listing never holds the lock for long


class Team:
    def __init__(
        self,
        name: str | None = None,
        home: Path | None = None,
        *,
        create: bool = False,
        clock: Callable[[], float] = time.time,
    ) -> None:
        """With no name: `TEAM_CHANNEL`, else the only team. Without `create`, a missing team reads as empty."""
        self.home = homes.home_of(home)
        self.root = homes.root_of(name or os.environ.get("TEAM_CHANNEL") or homes.only_team(self.home), self.home)
        self.name = os.path.basename(self.root)
        self.engine = Engine(self.root, create, clock)
        self._bells: list[Bell] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        while self._bells:
            self._bells.pop().close()  # the next ring clears its rows
        self.engine.close()

    def now(self) -> float:
        return self.engine.clock()

    def new_bell(self) -> Bell:
        """A bell that lasts until this is closed."""
        self._bells.append(self.engine.bell())
        return self._bells[-1]

    def listen(self) -> Bell:
        """A bell that rings whenever anything happens in the team. Drain it, then look."""
        bell = self.new_bell()
        with self.engine as tx:
            tx.db.run("listen", EVERYTHING, bell.token)
        return bell

    def until_due(self) -> float:
        """Seconds until the next timer. A listener that sleeps longer sees time-outs late."""
        with self.engine as tx:
            return tx.due - tx.now

    def archive(self) -> str:
        """Move the team's data aside, and close this. Refused while a member or the link is live."""
        with self.engine as tx:
            runs.check_seats(tx)
            live = [mate.name for mate in tx.roster() if mate.seat]
            if tx.settings.link and bells.is_alive(self.root, tx.settings.link):
                live.append("the link (`team net stop`)")
            if live:
                raise Refused("team_live", f"{self.name} cannot start anew while these are live: {', '.join(live)}.")
            target = homes.archive(self.root)
        self.close()
        return target

    # Members

    def roster(self) -> list[Profile]:
        with self.engine as tx:
            runs.check_seats(tx)
            return reading.profiles(tx, tx.roster())

    def profile(self, name: str) -> Profile:
        with self.engine as tx:
            mate = members.named(tx, name)
            runs.check_seat(tx, mate)
            return reading.profiles(tx, [mate])[0]

    def name_for(self, name: str, folder: str) -> str:
        """A persona's name, with a number if another folder uses it."""
        with self.engine as tx:
            return joining.name_for(tx, name, folder)

    def remove(self, name: str) -> None:
        with self.engine as tx:
            joining.leave(tx, members.named(tx, name), "was removed")

    def pause(self, paused: bool = True) -> None:
        """Stop, or start again, all deliveries on every machine. Mail is still accepted."""
        with self.engine as tx:
            tx.db.check_exists()
            control.on_paused(tx, "", Paused(paused))
            tx.announce(Paused(paused))

    def is_paused(self) -> bool:
        with self.engine as tx:
            return bool(tx.settings.paused)

    def budget(self, wakes: int | None = None, member: str | None = None, cost: float | None = None) -> dict[str, Any]:
        """Set the loop brake, or cap a member's cost (a negative cap lifts it). Returns the budgets as they stand."""
        with self.engine as tx:
            if wakes is not None:
                tx.db.update(tx.settings, wakes=wakes)
            if member is not None and cost is not None:
                mate = members.named(tx, member)
                joining.check_here(tx, mate)
                tx.change(mate, cost_cap=cost if cost >= 0 else None)
                tx.touch(mate.key)
                tx.rung.add(mate.key)
            if wakes is not None or cost is not None:
                tx.db.check_exists()
                tx.log("budget")
                tx.durable = True
            costs = {
                it.name: {"cost": it.cost, "cap": it.cost_cap}
                for it in tx.roster()
                if it.cost or it.cost_cap is not None
            }
            return {"wakes": scheduling.wake_budget(tx.settings), "members": costs}

    # Messages

    def show(self, id: str) -> Message:
        with self.engine as tx:
            message = tx.message(id)
            for offer in tx.offers(message):
                if offer.lane != "done" and (mate := tx.find_mate(offer.recipient)):
                    runs.check_seat(tx, mate)
            return reading.views(tx, [message])[0]

    def thread(self, id: str) -> list[Message]:
        """The request that a message belongs to, with every reply."""
        with self.engine as tx:
            message = tx.message(id)
            request = tx.find_message(message.task) or message
            return reading.views(tx, [request, *messages.select(tx.db, "replies", request.id)])

    def history(self, limit: int | None = 50, since: float | None = None) -> list[Message]:
        with self.engine as tx:
            start = reading.first_since(tx, "message", since)
            numbers = tx.db.column("latest_messages", start, ALL if limit is None else limit)
        return self.numbered(numbers[::-1])

    def numbered(self, numbers: list[int]) -> list[Message]:
        found = []
        for start in range(0, len(numbers), _PAGE):
            with self.engine as tx:
                found += reading.numbered(tx, numbers[start : start + _PAGE])
        return found

    def messages(self, since: float | None = None) -> Iterator[Message]:
        """The whole history, oldest first, in bounded memory."""
        with self.engine as tx:
            start, last = reading.first_since(tx, "message", since), tx.db.value("last_message")
        while start <= last:
            with self.engine as tx:
                page = reading.views(tx, messages.select(tx.db, "messages_from", start, _PAGE))
            yield from page
            start = page[-1].number + 1 if page else last + 1

    def count(self, since: float | None = None) -> int:
        """How many messages `messages` gives, at most."""
        with self.engine as tx:
            return int(tx.db.value("last_message") + 1 - max(1, reading.first_since(tx, "message", since)))

    def tasks(
        self, member: str | None = None, limit: int | None = None, ended: int = 20, since: float | None = None
    ) -> list[Message]:
        """The open requests (the oldest `limit`), and the last few that have ended, or all that have since a time."""
        with self.engine as tx:
            key = member and members.named(tx, member).key
            most = ALL if limit is None else limit
            numbers = reading.tasks(tx, key, most, ended if since is None else most, since or 0)
        return self.numbered(numbers)

    def held(self, limit: int | None = None) -> list[Message]:
        with self.engine as tx:
            offers = control.held(tx, limit or ALL)
        return self.numbered(list(dict.fromkeys(offer.message for offer in offers))[:limit])

    def dead_letters(self, limit: int | None = None) -> list[Message]:
        with self.engine as tx:
            offers = tx.db.select(Offer, "dead_letters")
        return self.numbered(list(dict.fromkeys(offer.message for offer in offers))[:limit])

    def decisions(self) -> list[Message]:
        with self.engine as tx:
            return reading.views(tx, messages.select(tx.db, "decisions"))

    def search(
        self,
        words: str,
        *,
        sender: str | None = None,
        kind: str | None = None,
        thread: str | None = None,
        state: State | None = None,
        actionable: bool = False,
        reader: str | None = None,
        limit: int = 20,
    ) -> list[Message]:
        """The best matches first. A `reader` finds only what it sent or received, and decisions."""
        with self.engine as tx:
            only = filter_of(tx, sender, kind, thread, state, actionable)
            return reading.search(tx, words, only, reader and members.named(tx, reader).key, limit)

    def claims(self) -> list[Hold]:
        with self.engine as tx:
            return claims.holds(tx, tx.db.select(Claim, "claims"))

    def prune(self, before: float, really: bool = False) -> Iterator["Pruned"]:
        """Count, or `really` delete, closed history from before a time. Nothing happens unless this is iterated."""
        from teammates.engine.pruning import prune

        return prune(self.engine, before, really)

    # The log

    def events(self, after: int = 0, since: float | None = None) -> Iterator[Event]:
        """The events behind a number, oldest first, in bounded memory."""
        while True:
            with self.engine as tx:
                page = reading.events(tx, max(after + 1, reading.first_since(tx, "event", since)), _PAGE * 10)
            yield from page
            if len(page) < _PAGE * 10:
                return
            after, since = page[-1].number, None

    def last_event(self) -> int:
        with self.engine as tx:
            return int(tx.db.value("last_event"))


def filter_of(
    tx: Tx, sender: str | None, kind: str | None, thread: str | None, state: State | None, actionable: bool
) -> Filter:
    author = None
    if sender is not None:  # mail from a member who has left can still be looked for
        author = (
            key_of(sender) if key_of(sender) == GUARD or tx.find_mate(key_of(sender)) else members.named(tx, sender).key
        )
    return Filter(author, None if kind is None else kind_of(kind), thread, state, actionable)
