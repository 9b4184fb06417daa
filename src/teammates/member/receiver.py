"""A member's identity and seat in one process, and receiving mail there."""

import _thread
import os
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Concatenate, ParamSpec, Self, TypeVar

from teammates.engine import delivering, joining, members, reading, runs
from teammates.engine.settling import settle
from teammates.engine.tx import Tx
from teammates.guard import permissions
from teammates.guard.permissions import Actor
from teammates.member import deliveries
from teammates.member.deliveries import Delivery
from teammates.member.team import Path, Team
from teammates.member.waiting import Wait, Watch
from teammates.protocol import limits
from teammates.protocol.errors import Evicted, Refused, TeamError, TimedOut
from teammates.protocol.messages import Message
from teammates.protocol.names import HERE, HUMAN, checked, key_of
from teammates.protocol.rows import Mate
from teammates.store import bells, repository
from teammates.store.bells import Bell

P = ParamSpec("P")
T = TypeVar("T")


class Receiver:
    """The half of `Member` that knows who it is, and waits."""

    by_human = False  # set while a person speaks through an agent's name

    def __init__(
        self, name: str | None, team: str | Team | None, home: Path | None, clock: Callable[[], float] = time.time
    ) -> None:
        name = name or os.environ.get("TEAM_NAME") or HUMAN
        self.name = HUMAN if key_of(name) == HUMAN else checked(name)  # as the roster spells it, once it has joined
        self.team = team if isinstance(team, Team) else Team(team, home, create=True, clock=clock)
        try:
            self.folder = os.getcwd()
        except FileNotFoundError:  # a worker may well remove its worktree, and then report
            self.folder = ""
        self._owns_team = self.team is not team
        self._engine = self.team.engine
        self._key: str | None = None
        self._is_person = False
        self._bell: Bell | None = None  # the seat, once `_seated`
        self._seated = False
        self._spare_bells: list[Bell] = []
        self._waits: dict[Bell, tuple[int, _thread.LockType]] = {}  # each with its thread, and held until it is over
        self._watch = Watch()
        self._closed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self, working: bool = False) -> None:
        """Give the seat back. With `working`, the team goes on seeing this member at work until its next `recv`."""
        if self._closed:
            return
        self._closed = True
        self._end_waits()
        try:
            if self._seated and not self._seat().inherited:  # a forked child's copy leaves the seat to its parent
                with self._engine as tx:
                    runs.give_back(tx, self._me(tx), working)
        except TeamError as error:
            if not isinstance(error, Evicted) and error.code != "team_gone":
                raise
        finally:
            self._seated = False
            if self._owns_team:
                self.team.close()

    def _end_waits(self) -> None:
        """Wake each `recv` and `wait`, and let those of other threads leave before their bells are closed."""
        for bell, (thread, under_way) in list(self._waits.items()):
            if not bell.inherited:
                bells.ring(self.team.root, bell.token)
                if thread != _thread.get_ident() and under_way.acquire(timeout=limits.LOCK_SECONDS):
                    under_way.release()

    @contextmanager
    def _waiting(self, bell: Bell) -> Iterator[None]:
        under_way = _thread.allocate_lock()
        with under_way:
            self._waits[bell] = _thread.get_ident(), under_way
            try:
                self._check_open()
                yield
            finally:
                self._waits.pop(bell, None)

    def _check_open(self) -> None:
        if self._closed:
            raise TeamError("closed", f"The member {self.name} has been closed.")

    def _read(self, look: Callable[Concatenate[Tx, Mate, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        return self._engine.read(lambda tx: look(tx, self._me(tx), *args, **kwargs))

    def _write(self, act: Callable[Concatenate[Tx, Mate, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        with self._engine as tx:
            return act(tx, self._me(tx), *args, **kwargs)

    def _actor(self, tx: Tx, join: bool = False) -> Actor:
        return Actor(self._me(tx, join), self.by_human)

    @property
    def _address(self) -> str:
        """The name to join under. The roster may have come to call a person something else."""
        return HUMAN if self._is_person else self.name

    def _me(self, tx: Tx, join: bool = False) -> Mate:
        """This member's row. Sending joins; reading does not, unless the reader is the human."""
        name = self._address
        mate = tx.find_mate(self._key) if self._key else members.called(tx, name)
        if self._seated and self._bell and (mate is None or mate.seat != self._bell.token):
            how = "was removed from the team" if mate is None or mate.gone else "was taken over by another process"
            raise Evicted("taken_over", f"The name {self.name} {how}, so this one has stopped.")
        if mate is None or mate.gone or mate.reserved or mate.machine != HERE:
            if not (join or name == HUMAN or (mate and mate.machine and not mate.gone)):
                problem = f"{self.name} is not a member of the team at {self.team.root}. Check the name and the team"
                raise Refused("not_a_member", f"{problem}, or run `team join`.", [it.name for it in tx.roster()][:50])
            mate = joining.enter(tx, name)
        if join and mate.folder is None:
            joining.note_folder(tx, mate, repository.storable(self.folder))
        if self._key != mate.key or self.name != mate.name:
            tx.afterwards.append(lambda: self._known_as(mate))
        return mate

    def _known_as(self, mate: Mate) -> None:
        self._key, self.name, self._is_person = mate.key, mate.name, bool(mate.human)

    def _seat(self) -> Bell:
        self._bell = self._bell or self.team.new_bell()
        return self._bell

    def _sit(self, tx: Tx, me: Mate, takeover: bool = False) -> None:
        runs.take_seat(tx, me, self._seat().token, takeover)
        tx.afterwards.append(lambda: setattr(self, "_seated", True))

    def recv(self, timeout: float | None = None, notes: bool = False, *, confirmed: bool = True) -> Delivery | None:
        """The next delivery, or None after `timeout` seconds or once this member is closed.

        Calling this ends the last run and starts the next.
        With `notes`, notes wake it too. Unless `confirmed`, it counts as seen only once `confirm` is called.
        """
        with self._waiting(self._seat()):
            return self._receiving(timeout, notes, confirmed).block()

    async def arecv(self, timeout: float | None = None, notes: bool = False) -> Delivery | None:
        with self._waiting(self._seat()):
            return await self._receiving(timeout, notes, True).in_loop()

    def _receiving(self, timeout: float | None, notes: bool, proven: bool) -> Wait[Delivery]:
        def look(tx: Tx) -> tuple[Delivery | None, float]:
            me = self._me(tx)
            if not self._seated:
                self._sit(tx, me)
                members.describe(tx, me, harness=None, wakes=True)
            if me.run or not self._seated:
                runs.end(tx, me)
            self._watch.check(tx, me.key)
            settle(tx)
            delivery = deliveries.take(tx, me, proven, notes)
            return delivery, 0 if delivery else self._watch.nap(tx, me.key)

        return Wait(self._engine, self._seat(), timeout, look, lambda: self._closed)

    def confirm(self, ids: Iterable[str]) -> None:
        """Record that these messages have been read."""
        ids = list(ids)
        for start in range(0, len(ids), limits.BATCH):
            self._write(delivering.confirm, ids[start : start + limits.BATCH])

    def wait(self, id: str, timeout: float | None = None, *, confirmed: bool = True) -> Message:
        """The message that ends a request, or asks back about it. After a `TimeoutError` the request is still open."""
        self._check_open()
        bell = self._spare_bells.pop() if self._spare_bells else self.team.new_bell()
        if bell.inherited:
            bell = self.team.new_bell()

        def look(tx: Tx) -> tuple[Message | None, float]:
            actor, request = self._actor(tx), tx.message(id)
            permissions.check_may_wait(actor, request)
            runs.listen(tx, request.author, bell.token)
            self._watch.check(tx, request.author)
            settle(tx)
            found = reading.ending_of(tx, request)
            if found is None:
                return None, self._watch.nap(tx, request.author)
            message, offer = found
            if confirmed and offer and offer.recipient == actor.key:
                delivering.see(tx, offer)
            return reading.view(tx, message), 0

        try:
            with self._waiting(bell):
                message = Wait(self._engine, bell, timeout, look, lambda: self._closed).block()
        finally:
            self._spare_bells.append(bell)
        if message is None:
            self._check_open()
            raise TimedOut("timeout", f"No answer to {id} within {timeout:g} s. The request is still open.", [id])
        return message
