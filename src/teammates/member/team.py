"""A team as a whole: what anyone on this machine may see and do without joining it."""

import os
import time
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, Self

from teammates.engine import claims, control, history, joining, members, outbound, pausing, reading, runs
from teammates.engine.engine import EVERYTHING, Engine
from teammates.engine.tx import ALL, Tx
from teammates.protocol.errors import Usage
from teammates.protocol.messages import Message
from teammates.protocol.profiles import Event, Hold, Profile
from teammates.protocol.rows import Offer
from teammates.protocol.states import State
from teammates.store import home as homes
from teammates.store import repository
from teammates.store.bells import Bell

if TYPE_CHECKING:
    from teammates.engine.pruning import Pruned

Path = str | os.PathLike[str]
_PAGE = 100  # rows read in one transaction, so that a long listing never keeps the log from being emptied
_RETRY_SECONDS = 1.0  # of a timer that is due, but could not be applied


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
            runs.listen(tx, EVERYTHING, bell.token)
        self.engine.listens = True
        return bell

    def until_due(self) -> float:
        """Seconds until the next timer. A listener that sleeps longer sees time-outs late."""
        return self.engine.read(lambda tx: tx.due - tx.now if tx.due > tx.now else _RETRY_SECONDS)

    def archive(self) -> str:
        """Move the team's data aside, and close this. Refused while a member or the link is live."""
        with self.engine as tx:
            runs.close_for_archive(tx)
            target = homes.archive(self.root)
        self.close()
        return target

    # Members

    def roster(self) -> list[Profile]:
        return self.engine.read(reading.roster)

    def profile(self, name: str) -> Profile:
        return self.engine.read(reading.member_named, name)

    def name_for(self, name: str, folder: str) -> str:
        """A persona's name, with a number if another folder uses it."""
        return self.engine.read(joining.name_for, name, repository.storable(folder))

    def remove(self, name: str) -> None:
        with self.engine as tx:
            joining.leave(tx, members.named(tx, name), "was removed")

    def pause(self, paused: bool = True) -> None:
        """Stop, or start again, all deliveries on every machine. Mail is still accepted."""
        with self.engine as tx:
            pausing.pause(tx, paused)

    def is_paused(self) -> bool:
        return self.engine.read(pausing.current).paused

    def budget(self, wakes: int | None = None, member: str | None = None, cost: float | None = None) -> dict[str, Any]:
        """Set the loop brake, or cap a member's cost (a negative cap lifts it). Returns the budgets as they stand."""
        if cost is not None and not abs(cost) < float("inf"):
            raise Usage("bad_option", f"A cap on cost is a finite number, not {cost}.")
        if wakes is not None or cost is not None:
            with self.engine as tx:
                control.set_budget(tx, wakes, member, cost)
        return self.engine.read(reading.budgets)

    # Messages

    def show(self, id: str) -> Message:
        return self.engine.read(reading.show, id)

    def thread(self, id: str) -> list[Message]:
        """The request that a message belongs to, with every reply."""
        return self.engine.read(reading.thread, id)

    def history(self, limit: int | None = 50, since: float | None = None) -> list[Message]:
        return self.numbered(self.engine.read(history.latest, ALL if limit is None else limit, since))

    def numbered(self, numbers: list[int]) -> list[Message]:
        pages = (numbers[start : start + _PAGE] for start in range(0, len(numbers), _PAGE))
        return [message for page in pages for message in self.engine.read(reading.numbered, page)]

    def _messages_of(self, offers: list[Offer], limit: int | None) -> list[Message]:
        return self.numbered(list(dict.fromkeys(offer.message for offer in offers))[:limit])

    def messages(self, since: float | None = None) -> Iterator[Message]:
        """The whole history, oldest first, in bounded memory."""
        numbers = self.engine.read(history.numbers_since, since)
        start = numbers.start
        while start < numbers.stop and (page := self.engine.read(history.page, start, since, _PAGE)):
            yield from page
            start = page[-1].number + 1

    def count(self, since: float | None = None) -> int:
        """How many messages `messages` gives, at most."""
        return len(self.engine.read(history.numbers_since, since))

    def tasks(
        self, member: str | None = None, limit: int | None = None, ended: int = 20, since: float | None = None
    ) -> list[Message]:
        """The open requests (the oldest `limit`), and the last few that have ended, or all that have since a time."""

        def numbers(tx: Tx) -> list[int]:
            key = member and members.named(tx, member).key
            most = ALL if limit is None else limit
            return reading.tasks(tx, key, most, ended if since is None else most, since or 0)

        return self.numbered(self.engine.read(numbers))

    def held(self, limit: int | None = None) -> list[Message]:
        return self._messages_of(self.engine.read(control.held, limit or ALL), limit)

    def dead_letters(self, limit: int | None = None) -> list[Message]:
        return self._messages_of(self.engine.read(reading.dead_letters), limit)

    def decisions(self) -> list[Message]:
        return self.engine.read(reading.decisions)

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

        def matches(tx: Tx, only_if_indexed: bool) -> list[Message] | None:
            if only_if_indexed and not history.is_indexed(tx):
                return None
            only = reading.filter_of(tx, sender, kind, thread, state, actionable)
            return history.search(tx, words, only, reader and members.named(tx, reader).key, limit)

        found = self.engine.read(matches, only_if_indexed=True)
        if found is None:  # messages are indexed in batches, and the last has yet to be
            with self.engine as tx:
                outbound.index(tx)
            found = self.engine.read(matches, only_if_indexed=False)
        return found or []

    def claims(self) -> list[Hold]:
        return self.engine.read(lambda tx: claims.holds(tx, claims.standing(tx)))

    def prune(self, before: float, really: bool = False) -> Iterator["Pruned"]:
        """Count, or `really` delete, closed history from before a time. Nothing happens unless this is iterated."""
        from teammates.engine.pruning import prune

        return prune(self.engine, before, really)

    # The log

    def events(self, after: int = 0, since: float | None = None) -> Iterator[Event]:
        """The events behind a number, oldest first, in bounded memory."""
        while page := self.engine.read(history.events, after, since, _PAGE * 10):
            yield from page
            if len(page) < _PAGE * 10:
                return
            after = page[-1].number

    def last_event(self) -> int:
        return self.engine.read(history.last_event)
