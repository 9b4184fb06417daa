"""`Agent`: a member whose seat is held by a harness, which reports what its model does."""

import os
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from teammates.engine import joining, runs, sessions
from teammates.engine.settling import settle
from teammates.member import deliveries
from teammates.member.deliveries import Delivery
from teammates.member.member import Member
from teammates.member.team import Team
from teammates.protocol import limits
from teammates.protocol.states import Failure
from teammates.store import repository
from teammates.store.bells import Bell


class Look(NamedTuple):
    deliveries: list[Delivery]
    stop: bool  # the request that this run serves was called off
    nap: float  # seconds until the next look, unless the bell rings


class Agent(Member):
    advises = True

    def __init__(self, name: str, team: Team, folder: str) -> None:
        super().__init__(name, team, join=False)
        self.folder = os.path.realpath(folder)

    @property
    def bell(self) -> Bell:
        return self._seat()

    def sit(
        self,
        harness: str,
        *,
        wakes: bool,
        session: str | None,
        about: str | None,
        labels: Sequence[str] | None,
        when_busy: str | None,
        takeover: bool,
        numbered: bool,
        open_door: bool = True,
    ) -> None:
        """Join and take the seat. A `numbered` name gets `-2` if another folder uses it."""
        with self._engine as tx:
            if numbered:
                self.name = joining.name_for(tx, self.name, repository.storable(self.folder))
            self._sit(tx, sessions.enter(tx, self.name, takeover, not numbered, open_door), takeover)
            me = self._join(tx, about, labels, when_busy, takeover=True, guest=False)
            sessions.begin(tx, me, harness, wakes, session)

    def look(self, steers: bool, deliver: bool = True) -> Look:
        """Take all that should reach the model now. None of it counts as seen until it is confirmed."""
        self.bell.drain()
        with self._engine as tx:
            me = self._me(tx)
            self._watch.check(tx, me.key)
            settle(tx)
            taken: list[Delivery] = []
            size, may_add, at_rest = 0, steers or not me.run, not me.run
            while deliver and may_add and size < 4 * limits.READ_CHARS:
                if (delivery := deliveries.take(tx, me, proven=False, at_rest=at_rest)) is None:
                    break
                taken.append(delivery)
                size += len(delivery.text)
                at_rest = at_rest and deliveries.only_stops(tx, me, delivery)  # then the next task shares its call
            return Look(taken, bool(me.stopping), self._watch.nap(tx, me.key))

    def ride(self, new_run: bool) -> tuple[list[str], str]:
        """The ids and text of what may join a model call that is about to happen anyway."""
        with self._engine as tx:
            me = self._me(tx)
            news = deliveries.news(tx, me) if new_run or me.told < 0 else ""
            notes, block = deliveries.ride(tx, me, new_run, proven=False)
            return [note.id for note in notes], "\n\n".join(part for part in (block, news) if part)

    def run_started(self, by_human: bool) -> None:
        self._write(sessions.run_started, by_human)

    def run_ended(self, in_flight: Iterable[str] = (), text: str | None = None, background: bool = False) -> None:
        """`background` says that the harness still runs a job for the model, and will wake it with the result."""
        self._write(sessions.run_ended, in_flight, text, background)

    def run_aborted(self) -> None:
        self._write(runs.abort)

    def run_failed(
        self, error: str, woken_by: Iterable[str] = (), failure: Failure = "other", starts_over: bool = False
    ) -> None:
        """`starts_over` says that the harness meets an overflow by beginning a new conversation."""
        self._write(sessions.run_failed, error, woken_by, failure, starts_over)

    def set_blocked(self, why: str | None) -> None:
        self._write(sessions.set_blocked, why)

    def set_listening(self, listening: bool) -> None:
        """For a harness that cannot be woken. While it waits for mail it can, and so takes work from its labels."""
        self._write(sessions.set_listening, listening)

    def compacted(self) -> None:
        self._write(sessions.compacted)

    def new_session(self, session: str | None, remembers: bool = False) -> None:
        self._write(sessions.change_session, session, remembers)

    def spent(self, tokens: int | None, cost: float | None) -> None:
        self._write(sessions.spent, tokens, cost)

    def take_cards(self, read: bool = True) -> list[str]:
        """The ids of mail for this member's human alone, which the caller is about to show."""
        return self._read(sessions.take_cards, read)
