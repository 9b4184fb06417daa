"""`Team`: what anyone on this machine may see and do without joining."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any, Self

from teammates.engine.engine import EVERYTHING, GLIMPSES, Engine
from teammates.engine.mail import outbound
from teammates.engine.members import roster, seats
from teammates.engine.queries import profiles, reading, short_ids
from teammates.engine.transaction import ALL, Tx
from teammates.protocol import limits
from teammates.protocol.errors import Usage
from teammates.protocol.messages import Message, is_part_of_id, path_as_text
from teammates.protocol.rows import Offer
from teammates.protocol.states import State
from teammates.protocol.views import ClaimView, LogEntry, Profile
from teammates.store import home as homes
from teammates.system.bells import Bell
from teammates.text import ids

if TYPE_CHECKING:
    from teammates.engine.pruning import Pruned
    from teammates.engine.queries.invariants import Breach
    from teammates.engine.queries.stuck_mail import StuckMail

Path = str | os.PathLike[str]
_PAGE = 100  # messages read in one transaction, so that a long listing never keeps SQLite's log from being emptied
_LOG_PAGE = 1_000  # entries of the team's log, likewise
_RETRY_SECONDS = 1.0  # of a timer that is due, but could not be applied


class Team:
    """A team as a whole. It reads everything, as the human does. Times are seconds since 1970."""

    def __init__(
        self,
        name: str | None = None,
        home: Path | None = None,
        *,
        create: bool = False,
        start_link: bool = True,
        clock: Callable[[], float] = time.time,
    ) -> None:
        """With no name it is `TEAM_CHANNEL`, else the one tied to this repository, else the only team there is.

        `home` overrides `TEAM_HOME`. Without `create`, a team that does not exist reads as an empty one. Using a team
        that is on the network starts its link if none runs, unless `start_link` is false.
        """
        self.home = homes.home_of(home)
        self.root = homes.root_of(name or os.environ.get("TEAM_CHANNEL") or homes.only_team(self.home), self.home)
        self.name = os.path.basename(self.root)
        self.engine = Engine(self.root, create, clock)  # for `api/` and `net/` alone
        self.engine.starts_link = start_link
        self.engine.starts_queue &= start_link
        self._bells: list[Bell] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the store, and every bell that was made through this object."""
        while self._bells:
            self._bells.pop().close()  # the next ring clears its rows
        self.engine.close()

    @property
    def exists(self) -> bool:
        """Whether the team had a store when this was opened."""
        return self.engine.db.exists

    def check_exists(self) -> None:
        """Refuse if it had none."""
        self.engine.db.check_exists()

    def show_as_to_models(self) -> None:
        """From now on, profiles and messages lack what is for people alone, such as what a blocked member asks for."""
        self.engine.is_read_by_model = True

    def now(self) -> float:
        """The time, by the team's clock."""
        return self.engine.clock()

    def transaction(self, lock_seconds: float | None = None) -> AbstractContextManager[object]:
        """Make this thread's calls inside a `with` block one transaction, which commits or fails as a whole.

        If a call that writes is refused, the whole block fails with that error, even if you catch it inside.
        It holds up every other writer, so keep it short. It waits up to `lock_seconds` for its own turn.
        """
        return self.engine.within(limits.LOCK_SECONDS if lock_seconds is None else lock_seconds)

    def archive(self) -> str:
        """Move the team's data aside, close this, and say where it is. Refused while a member or the link is live."""
        with self.engine as tx:
            seats.close_for_archive(tx)
            target = homes.archive(self.root)
        self.close()
        return target

    def note_restored(self) -> None:
        """Call this on an archive just before it is brought back. Its time there then counts only towards deadlines."""
        from teammates.engine import pausing

        stood_still = self.engine.stands_still
        self.engine.stands_still = True
        try:
            with self.engine as tx:
                pausing.note_return(tx)
        finally:
            self.engine.stands_still = stood_still

    # Waiting for changes

    def new_bell(self) -> Bell:
        """A bell that lasts until this is closed."""
        self._bells.append(self.engine.bell())
        return self._bells[-1]

    def listen(self, glimpses: bool = False) -> Bell:
        """A bell that rings whenever anything happens in the team. Call its `drain`, read, and call its `sleep`.

        With `glimpses`, it also rings when a profile's `doing` or `last_words` changes, which may be every second.
        """
        bell = self.new_bell()
        with self.engine as tx:
            seats.listen(tx, EVERYTHING, bell.name)
            if glimpses:
                seats.listen(tx, GLIMPSES, bell.name)
        self.engine.listens = True
        return bell

    def until_due(self) -> float:
        """Seconds until the next timer. A listener that sleeps longer sees time-outs late."""
        return self.engine.read(lambda tx: tx.due - tx.now if tx.due > tx.now else _RETRY_SECONDS)

    # Members

    def roster(self) -> list[Profile]:
        """Everyone on the team, in the order of joining."""
        return self.engine.read(profiles.everyone)

    def profile(self, name: str) -> Profile:
        """One member. An unknown name is refused, with the nearest ones as its `choices`."""
        return self.engine.read(profiles.named, name)

    def name_of_human(self) -> str | None:
        """The name of the person whose word counts on this machine, if they are on the team."""
        return self.engine.read(roster.name_of_human)

    def name_for(self, name: str, folder: str) -> str:
        """The name that a persona gets in a folder: its own, with a number if another folder uses that."""
        from teammates.engine.members import joining

        return self.engine.read(joining.name_for, name, path_as_text(folder))

    def remove(self, name: str) -> None:
        """Take a member of this machine off the team, as if it had left."""
        from teammates.engine.members import joining

        with self.engine as tx:
            joining.leave(tx, roster.require(tx, name), "was removed")

    def session_of(self, name: str) -> str | None:
        """The harness's id for the last conversation of an agent on this machine."""
        return self.engine.read(lambda tx: roster.require(tx, name).session)

    def note_crash(self, name: str, notice: str | None = None) -> None:
        """Record that an agent's process has died, for a program that keeps it running. The human gets the `notice`."""
        with self.engine as tx:
            seats.note_crash(tx, roster.require(tx, name), notice)

    def pause(self, paused: bool = True) -> None:
        """Stop, or start again, all deliveries on every machine. Mail is still accepted."""
        from teammates.engine import pausing

        with self.engine as tx:
            pausing.pause(tx, paused)

    def is_paused(self) -> bool:
        """Whether deliveries are stopped."""
        return bool(self.engine.read(lambda tx: tx.settings.paused))

    def budget(
        self,
        wakes: int | None = None,
        member: str | None = None,
        cost: float | None = None,
        tokens: int | None = None,
        *,
        from_now: bool = False,
    ) -> dict[str, Any]:
        """Set the loop brake, or cap the dollars or tokens of a member; with no member, those of the whole team.

        A cap is on all that has ever been spent, unless `from_now` adds that to it. A negative one lifts it.

        Returns `wakes`, the `team`, its `members` by name, and `warnings` of those that a cap in money does not hold.
        The team and each member have `cost`, `cap`, `tokens`, `token_cap` and `priced`, which is false while `cost`
        is not known. If a cap stops them, `reached` names it, and `raise` and `lift` are commands that do so.
        """
        from teammates.engine.members import budgets

        if not isinstance(wakes, int | None):  # such as a member's name, which comes second
            raise Usage("bad_option", f"wakes is a whole number, not {wakes!r}.")
        for cap in (cost, tokens):
            if cap is not None and not abs(cap) < float("inf"):
                raise Usage("bad_option", f"A cap is a finite number, not {cap}.")
        if (wakes, cost, tokens) != (None, None, None):
            with self.engine as tx:
                budgets.change(tx, wakes, member, budgets.NewCaps(cost, tokens, from_now))
        return self.engine.read(budgets.current)

    def claims(self) -> list[ClaimView]:
        """The claims that stand, oldest first."""
        from teammates.engine.members import claims

        return self.engine.read(lambda tx: claims.views(tx, claims.in_force(tx)))

    # Messages

    def show(self, id: str) -> Message:
        """A message, with its receipts as they stand now."""
        return self.engine.read(reading.show, self.whole_id(id))

    def whole_id(self, id: str) -> str:
        """The id for which a short one stands. That is refused if there are several. Any other text comes back."""
        return self.engine.peek(lambda db: short_ids.whole(db, id)) if is_part_of_id(id) else id

    def shortened(self, text: str) -> str:
        """The text with each message's id cut to its last six characters, or to more if another id ends so too."""
        if not ids.has_ids(text):
            return text
        return self.engine.peek(lambda db: ids.shortened(text, short_ids.shortener(db)))

    def thread(self, id: str) -> list[Message]:
        """The request that a message belongs to, with every reply."""
        return self.engine.read(reading.thread, self.whole_id(id))

    def hints_on(self, message: Message) -> tuple[str, ...]:
        """What a message's sender should know beyond the receipts, as things stand now."""
        from teammates.api import advice

        return self.engine.read(advice.on_sending, message)

    def history(self, limit: int | None = 50, since: float | None = None) -> list[Message]:
        """The newest messages, oldest first."""
        from teammates.engine.queries import history

        return self.numbered(self.engine.read(history.latest, ALL if limit is None else limit, since))

    def numbered(self, numbers: list[int]) -> list[Message]:
        """The messages that have these values of `number`."""
        found = []
        for start in range(0, len(numbers), _PAGE):
            found += self.engine.read(reading.numbered, numbers[start : start + _PAGE])
        return found

    def messages(self, since: float | None = None) -> Iterator[Message]:
        """The whole history, oldest first, in bounded memory."""
        from teammates.engine.queries import history

        numbers = self.engine.read(history.numbers_since, since)
        start = numbers.start
        while start < numbers.stop and (page := self.engine.read(history.page, start, since, _PAGE)):
            yield from page
            start = page[-1].number + 1

    def count(self, since: float | None = None) -> int:
        """How many messages `messages` gives, at most."""
        from teammates.engine.queries import history

        return len(self.engine.read(history.numbers_since, since))

    def tasks(
        self, member: str | None = None, limit: int | None = None, ended: int = 20, since: float | None = None
    ) -> list[Message]:
        """The open requests (the oldest `limit`), and the last few that have `ended`, or all that have `since` then."""

        def numbers(tx: Tx) -> list[int]:
            key = member and roster.require(tx, member).key
            most = ALL if limit is None else limit
            return reading.tasks(tx, key, most, ended if since is None else most, since or 0)

        return self.numbered(self.engine.read(numbers))

    def held(self, limit: int | None = None) -> list[Message]:
        """The mail on this machine that waits for a human to allow it."""
        from teammates.engine.mail import holding

        return self._messages_of(self.engine.read(holding.held, limit or ALL), limit)

    def dead_letters(self, limit: int | None = None) -> list[Message]:
        """The mail that has ended as `dead`, and waits to be retried or canceled."""
        return self._messages_of(self.engine.read(reading.dead_letters), limit)

    def _messages_of(self, offers: list[Offer], limit: int | None) -> list[Message]:
        numbers = list(dict.fromkeys(offer.message for offer in offers))
        return self.numbered(numbers[:limit])

    def decisions(self) -> list[Message]:
        """The decisions that have not been superseded, oldest first."""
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
        """The messages that hold all the words, best first. A `reader` finds only its own mail, and decisions."""
        from teammates.engine.queries import history

        def matches(tx: Tx, only_if_indexed: bool) -> list[Message] | None:
            if only_if_indexed and not history.is_indexed(tx):
                return None
            only = reading.filter_of(tx, sender, kind, thread, state, actionable)
            return history.search(tx, words, only, reader and roster.require(tx, reader).key, limit)

        found = self.engine.read(matches, only_if_indexed=True)
        if found is None:  # messages are indexed in batches, and the last has yet to be
            with self.engine as tx:
                outbound.index(tx)
            found = self.engine.read(matches, only_if_indexed=False)
        return found or []

    def prune(self, before: float, really: bool = False) -> Iterator["Pruned"]:
        """Count, or `really` delete, closed history from before a time. Nothing happens unless this is iterated."""
        from teammates.engine.pruning import prune

        return prune(self.engine, before, really)

    # The log

    def events(self, after: int = 0, since: float | None = None) -> Iterator[LogEntry]:
        """The log's entries `after` a number, oldest first, in bounded memory."""
        from teammates.engine.queries import history

        while page := self.engine.read(history.events, after, since, _LOG_PAGE):
            yield from page
            if len(page) < _LOG_PAGE:
                return
            after = page[-1].number

    def last_event(self) -> int:
        """The number of the log's last entry."""
        return int(self.engine.read(lambda tx: tx.db.value("last_event")))

    # Health

    def is_networked(self) -> bool:
        """Whether the team's network is switched on, on this machine."""
        return bool(self.engine.read(lambda tx: tx.settings.networked))

    def has_code(self) -> bool:
        """Whether the team has been tied to a repository on any machine, or has been given a plan."""
        return bool(self.engine.read(lambda tx: tx.settings.has_code))

    def unreachable_machines(self) -> list[str]:
        """The names of the team's other machines that cannot be reached now."""
        from teammates.engine.machines import reaching

        return self.engine.read(reaching.out_of_reach)

    def breaches(self) -> list["Breach"]:
        """The invariants that the store breaks. A sound store has none."""
        from teammates.engine.queries import invariants

        return self.engine.read(invariants.check)

    def stuck_mail(self) -> list["StuckMail"]:
        """Mail that is not moving although it should, each with its cure."""
        from teammates.engine.queries import stuck_mail

        return self.engine.read(stuck_mail.find)
