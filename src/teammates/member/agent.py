"""`Agent`: a member whose seat is held by a harness, which reports what its model does."""

import json
import os
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from teammates.engine import control, delivering, joining, members, runs
from teammates.engine.settling import settle
from teammates.member import deliveries
from teammates.member.deliveries import Delivery
from teammates.member.member import Member
from teammates.member.team import Team
from teammates.protocol import limits
from teammates.protocol.errors import Refused
from teammates.protocol.names import HUMAN
from teammates.protocol.records import Shared
from teammates.protocol.states import Failure
from teammates.store.bells import Bell


class Look(NamedTuple):
    deliveries: list[Delivery]
    stop: bool  # the request that this run serves was called off
    nap: float  # seconds until the next look, unless the bell rings


class Agent(Member):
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
        """Join and take the seat. A `numbered` name gets `-2` if another folder uses it.

        In the same `session` as before, the model still knows its open requests. In any other they come again.
        An empty one is not known yet, and settles nothing.
        """
        with self._engine as tx:
            if numbered:
                self.name = joining.name_for(tx, self.name, self.folder)
            holder = members.called(tx, self.name)
            if self.name == HUMAN or (holder and holder.human):
                raise Refused("name_taken", f"{self.name} is a person's name. An agent needs one of its own.")
            vacant = holder is not None and members.status_of(tx, holder)[0] == "offline"
            self._sit(tx, joining.enter(tx, self.name, takeover or (vacant and not numbered), open_door), takeover)
            me = self._join(tx, about, labels, when_busy, takeover=True, guest=False)
            members.describe(tx, me, harness=harness, wakes=wakes)
            if session == "":
                return
            if session is None or session != me.session:
                runs.forget(tx, me, "a new conversation has begun")
            tx.change(me, session=session)
            runs.end(tx, me)
            tx.log("online", me.key, None, harness)

    def look(self, steers: bool, deliver: bool = True) -> Look:
        """Take all that should reach the model now. None of it counts as seen until it is confirmed."""
        self.bell.drain()
        with self._engine as tx:
            me = self._me(tx)
            self._watch.check(tx, me.key)
            settle(tx)
            taken: list[Delivery] = []
            size, may_add = 0, steers or not me.run
            while deliver and may_add and size < 4 * limits.READ_CHARS:
                if (delivery := deliveries.take(tx, me, proven=False)) is None:
                    break
                taken.append(delivery)
                size += len(delivery.text)
            return Look(taken, bool(me.stopping), self._watch.nap(tx, me.key))

    def ride(self, new_run: bool) -> tuple[list[str], str]:
        """The ids and text of what may join a model call that is about to happen anyway."""
        with self._engine as tx:
            me = self._me(tx)
            news = deliveries.news(tx, me) if new_run or me.told < 0 else ""
            notes, block = deliveries.ride(tx, me, new_run, proven=False)
            return [note.id for note in notes], "\n\n".join(part for part in (block, news) if part)

    def run_started(self, by_human: bool) -> None:
        with self._engine as tx:
            me = self._me(tx)
            runs.start(tx, me, by_human)
            if by_human:
                control.prompted(tx, me)

    def run_ended(self, in_flight: Iterable[str] = (), text: str | None = None, background: bool = False) -> None:
        """`background` says that the harness still runs a job for the model, and will wake it with the result."""
        with self._engine as tx:
            me = self._me(tx)
            runs.end(tx, me, frozenset(in_flight), background)
            if text and me.sharing:
                shared = Shared(me.key, text[: limits.READ_CHARS].encode(errors="replace").decode())
                tx.log("shared", me.key, None, shared.text)
                tx.announce(shared, to_absent=False)

    def run_aborted(self) -> None:
        with self._engine as tx:
            runs.abort(tx, self._me(tx))

    def run_failed(
        self, error: str, woken_by: Iterable[str] = (), failure: Failure = "other", starts_over: bool = False
    ) -> None:
        """`starts_over` says that the harness meets an overflow by beginning a new conversation."""
        with self._engine as tx:
            me = self._me(tx)
            offers = (tx.offer_to(message, me.key) for id in woken_by if (message := tx.find_message(id)))
            error = error.encode(errors="replace").decode()
            runs.fail(tx, me, error, [offer for offer in offers if offer], failure, starts_over)

    def set_blocked(self, why: str | None) -> None:
        with self._engine as tx:
            me = self._me(tx)
            why = why and why[:200].encode(errors="replace").decode()
            if me.blocked != why:
                tx.change(me, blocked=why)
                tx.touch(me.key)
                tx.log("blocked" if why else "unblocked", me.key, None, why)

    def compacted(self) -> None:
        with self._engine as tx:
            me = self._me(tx)
            tx.change(me, told=-1)
            tx.log("compacted", me.key)

    def new_session(self, session: str | None, remembers: bool = False) -> None:
        with self._engine as tx:
            me = self._me(tx)
            if not remembers:
                runs.forget(tx, me, "a new conversation has begun")
            tx.change(me, session=session)

    def spent(self, tokens: int | None, cost: float | None) -> None:
        with self._engine as tx:
            me = self._me(tx)
            tx.change(me, cost=me.cost + (cost or 0))
            tx.touch(me.key)
            tx.log("usage", me.key, me.serving, json.dumps({"tokens": tokens, "cost": cost}))

    def take_cards(self, read: bool = True) -> list[str]:
        """The ids of mail for this member's human alone, which the caller is about to show."""
        with self._engine as tx:
            offers = tx.lanes(self._me(tx).key, ("card",), query="lane_unseen")
            for offer in offers if read else ():
                delivering.see(tx, offer)
            return [offer.id for offer in offers]
