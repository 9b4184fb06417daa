"""`Member`: one name on one team."""

from __future__ import annotations  # or those of the inner functions would be worked out at every call

import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Literal, Self, Unpack

from teammates.api.identity import Identity
from teammates.api.receiving import Receiver
from teammates.api.team import Path, Team
from teammates.api.waiting import Waits
from teammates.engine.mail import delivering
from teammates.engine.members import joining, peers
from teammates.engine.queries import profiles, reading
from teammates.engine.transaction import ALL, Tx
from teammates.guard import permissions
from teammates.guard.permissions import Actor
from teammates.protocol import limits
from teammates.protocol.errors import TeamError, TimedOut, Usage
from teammates.protocol.kinds import NOTES, REPLIES, WORK, Kind, kind_of
from teammates.protocol.messages import Message, check_text
from teammates.protocol.rows import MemberRow
from teammates.protocol.states import State
from teammates.protocol.views import ClaimView, MemberSummary, Profile

if TYPE_CHECKING:
    from teammates.api.deliveries import Delivery
    from teammates.api.drafting import Options

_LOG_SECONDS = 0.1  # how long a mere look at the inbox waits for the lock, to be noted in the log


class Member:
    """A name on a team, which sends and receives mail.

    It joins when it is made, takes the seat at its first `recv`, and keeps the seat until it is closed. Threads may
    share it, with one of them receiving. A forked child may send through it, but should receive as a `Member` of its
    own. A method that raises `Refused` has changed nothing.
    """

    def __init__(
        self,
        name: str | None = None,
        team: str | Team | None = None,
        *,
        about: str | None = None,
        labels: Sequence[str] | None = None,
        when_busy: str | None = None,
        home: Path | None = None,
        join: bool = True,
        hints: bool = False,
        clock: Callable[[], float] = time.time,
    ) -> None:
        """With no name it is `TEAM_NAME`, else the human. `team` and `home` are as for `Team`.

        `about`, `labels` and `when_busy` are as for `join`. With `join=False` it joins only at its first send. With
        `hints`, each sent message says in its `hints` what its sender should know beyond the receipts.
        """
        self.team = team if isinstance(team, Team) else Team(team, home, create=True, clock=clock)
        self._owns_team = self.team is not team
        self._waits = Waits(self.team)
        self._hints = hints
        self._by_human = False
        self._is_typed = False
        try:
            self._me = Identity(name, self.team)
            self._receiver = Receiver(self._me, self._waits)
            if join:
                self.join(about=about, labels=labels, when_busy=when_busy)
        except BaseException:
            if self._owns_team:
                self.team.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self, working: bool = False) -> None:
        """Give the seat back, and end any `recv` or `wait`. The member stays on the team, and keeps its mail.

        With `working`, the team goes on seeing it at work until its next `recv`.
        """
        if self._waits.closed:
            return
        self._waits.close()
        try:
            self._me.give_seat_back(working)
        finally:
            if self._owns_team:
                self.team.close()

    @property
    def name(self) -> str:
        """Its name, as the roster spells it."""
        return self._me.name

    @property
    def folder(self) -> str:
        """Where it works: at first, the working directory. Claims are relative to this."""
        return self._me.folder

    @folder.setter
    def folder(self, folder: str) -> None:
        self._me.folder = folder

    def as_human(self) -> Self:
        """The same member and seat, for what its human types. The replies are then for the human, not the model."""
        from copy import copy

        twin = copy(self)
        twin._by_human = True
        return twin

    def as_typed(self) -> Self:
        """The same member and seat, for text that a person has typed. Only our own commands can know that."""
        from copy import copy

        twin = copy(self)
        twin._is_typed = True
        return twin

    def _actor(self, tx: Tx, join: bool = False) -> Actor:
        return Actor(self._me.row(tx, join, as_onlooker=not join), self._by_human)

    # Being on the team

    def join(
        self,
        about: str | None = None,
        labels: Sequence[str] | None = None,
        when_busy: str | None = None,
        *,
        takeover: bool = False,
        guest: bool = False,
        worktree: bool = False,
    ) -> Profile:
        """Join, or change what is given. `takeover` takes the name from another machine.

        `about` tells teammates what this member does, and they reach all who have a label as `@label`. `when_busy` is
        `queue`, or `reject` to turn down requests that would have to wait. With `worktree` it gets a folder of its own
        in the team's repository, which the profile names, and its answers to tasks propose the work there.
        """
        with self.team.engine as tx:
            me = self._me.join(tx, about, labels, when_busy, takeover, guest)
            if not worktree:
                return profiles.of_all(tx, [me])[0]
            from teammates.api import switching

            make_folder = switching.give_worktree(tx, self._me, me)
        make_folder()
        return self.team.profile(self.name)

    def leave(self) -> None:
        """Leave the team. Open requests to and from this member end, and so does its unread mail."""
        self._me.write(joining.leave)
        self._me.has_seat = False

    def label(self, add: Sequence[str] = (), remove: Sequence[str] = ()) -> list[str]:
        """Add and remove labels, and return them all."""
        return self._me.read(peers.label, add, remove)

    def auto(self, mode: Literal["on", "digest", "off"] | None = None) -> str:
        """Set whether requests wake this member, only ride along, or stay in the inbox. Returns the mode."""
        if mode is None:
            return self._me.read(lambda tx, me: me.auto)
        if mode not in ("on", "digest", "off"):
            raise Usage("bad_option", f"auto is on, digest or off, not {mode!r}.", ["on", "digest", "off"])
        self._me.write(peers.configure, "auto", auto=mode)
        return mode

    def share(self, on: bool) -> None:
        """Set whether the last words of each of this member's runs are published to the team."""
        self._me.write(peers.configure, "share", sharing=on)

    def watch(self, add: str | None = None, remove: str | None = None) -> list[str]:
        """Change whose shared words this member's human is shown, and return their names. Nobody is told."""
        if add or remove:
            return self._me.write(peers.watch, add, remove)
        return self._me.read(peers.watch, None, None)

    def attach(self, peer: str, primary: bool = True) -> Profile:
        """Add a peer, reserving its name if need be. A member that joins in this way has no other peers."""
        with self.team.engine as tx:
            joining.enter(tx, self._me.address, everyone_is_peer=False)
            added = peers.add_peer(tx, self._me.row(tx, join=True), peer, primary, reserve=True)
            return profiles.of(tx, added)

    def add_peer(self, peer: str, primary: bool = False) -> None:
        """Accept a member's mail, also what is held. Mail that names no recipient goes to the `primary` peer."""
        self._me.write(peers.add_peer, peer, primary)

    def remove_peer(self, peer: str | None = None) -> None:
        """Hold a peer's mail from now on; with no name, everyone's but the human's."""
        self._me.write(peers.remove_peer, peer)

    def peers(self) -> list[Profile]:
        """The members that this one talks to, with the primary peer first."""
        return self._me.read(profiles.peers_of)

    def status(self) -> MemberSummary:
        """This member's status and settings, and how much mail it has."""
        return self._me.read(profiles.summary)

    # Sending

    def ask(self, to: str | None, text: str, kind: str = "question", **options: Unpack[Options]) -> Message:
        """Send a `question`, `task` or `review`. It is on the disk when this returns; `wait` gets the answer.

        `to` is a name, several joined by commas, `@label`, `*` or `human`. None means the primary peer.
        """
        return self._send(to, text, kind_of(kind, WORK), options)

    def tell(self, to: str | None, text: str, kind: str = "note", **options: Unpack[Options]) -> Message:
        """Send a `note`, `decision` or `fyi`. None of these needs a reply."""
        return self._send(to, text, kind_of(kind, NOTES), options)

    def send(
        self, to: str | None, text: str, kind: str, *, re: str | None = None, **options: Unpack[Options]
    ) -> Message:
        """Send any kind. A reply belongs to the request `re`, or else to the one open request from `to`."""
        allowed = (*WORK, *NOTES, *REPLIES) if re is None else REPLIES
        return self._send(to, text, kind_of(kind, allowed), options, re)

    def reply(
        self,
        text: str,
        id: str | None = None,
        kind: str = "answer",
        attach: Sequence[Path] = (),
        to: str | None = None,
        *,
        key: str | None = None,
    ) -> Message:
        """Reply to the request `id`. An `answer`, `reject` or `fail` closes it; an `update` or `clarify` does not.

        A review may also be closed with `approve` or `changes`. From a worktree, the answer to a task proposes the work
        there, and reaches the asker once that has landed.

        Without an id there must be just one open request (from `to`, if that is given). A `key` of your own makes the
        reply safe to repeat.
        """
        return self._send(to, text, kind_of(kind, REPLIES), {"attach": attach, "id": key}, re=id)

    def _send(self, to: str | None, text: str, kind: Kind, options: Options, re: str | None = None) -> Message:
        from teammates.api import drafting

        draft = drafting.draft_of(self._me, to, text, kind, options, re)
        if self._is_typed:
            draft = draft._replace(typed=True)
        if paths := options.get("attach"):
            return drafting.send_with_files(self._me, draft, paths, self._by_human, self._hints)
        return drafting.send(self._me, draft, self._by_human, self._hints)

    def resolve(self, id: str, reason: str) -> Message:
        """Close a request to this member without answering it. Its asker is told the reason."""
        from teammates.engine.mail import replying

        check_text(reason, "reason", limits.ABOUT_CHARS)
        id = self.team.whole_id(id)

        def close(tx: Tx) -> Message:
            return reading.views(tx, [replying.resolve(tx, self._actor(tx), id, reason)])[0]

        with self.team.engine as tx:
            if not self._actor(tx).member.worktree:
                return close(tx)
        from teammates.api import proposals

        proposals.check_no_work_is_dropped(self._me, id)
        with self.team.engine as tx:
            return close(tx)

    def cancel(self, id: str, reason: str | None = None) -> Message:
        """Call off a message that this member sent. A worker who has begun it is stopped and told."""
        from teammates.engine.mail import canceling

        check_text(reason, "reason", limits.ABOUT_CHARS)
        with self.team.engine as tx:
            return reading.views(tx, [canceling.cancel(tx, self._actor(tx), self.team.whole_id(id), reason)])[0]

    def retry(self, id: str | None = None) -> list[Message]:
        """Send again a request that is `dead`, `failed`, `unanswered` or `timed_out`; with no id, every dead letter."""
        from teammates.engine.mail import retrying

        with self.team.engine as tx:
            return reading.views(tx, retrying.retry(tx, self._actor(tx), id and self.team.whole_id(id)))

    def allow(self, id: str | None = None) -> list[Message]:
        """Let one held message through, or all of them. An agent may not."""
        from teammates.engine.mail import holding

        with self.team.engine as tx:
            return reading.views(tx, holding.allow(tx, self._actor(tx), id and self.team.whole_id(id)))

    # Receiving

    def recv(self, timeout: float | None = None, notes: bool = False, *, mark_seen: bool = True) -> Delivery | None:
        """The next delivery, or None after `timeout` seconds or once this member is closed.

        Calling this ends the last run, so a request that is still open comes again as a reminder. With `notes`, notes
        wake it too. With `mark_seen=False`, the mail counts as seen only once `mark_seen` is called.
        """
        if self._waits.closed:
            return None
        return self._receiver.mail(timeout, notes, mark_seen).block()

    async def arecv(self, timeout: float | None = None, notes: bool = False) -> Delivery | None:
        """`recv`, for asyncio."""
        if self._waits.closed:
            return None
        return await self._receiver.mail(timeout, notes, mark_seen=True).in_event_loop()

    def wait(self, id: str, timeout: float | None = None, *, mark_seen: bool = True) -> Message:
        """The message that ends a request, or asks back about it. After a `TimeoutError` the request is still open."""
        self._check_open()
        id = self.team.whole_id(id)
        message = self._receiver.ending(id, self._by_human, timeout, mark_seen)
        if message is None:
            self._check_open()
            raise TimedOut("timeout", f"No answer to {id} within {timeout:g} s. The request is still open.", [id])
        return message

    def _check_open(self) -> None:
        if self._waits.closed:
            raise TeamError("closed", f"The member {self.name} has been closed.")

    def mark_seen(self, ids: Iterable[str]) -> None:
        """Record that these messages are in the model's context, or that a person has read them."""
        ids = [self.team.whole_id(id) for id in ids]
        for start in range(0, len(ids), limits.BATCH):
            self._me.write(delivering.mark_seen, ids[start : start + limits.BATCH], self._by_human)

    # Reading

    def show(self, id: str) -> Message:
        """A message, with its receipts as they stand now."""
        return self.team.show(id)

    def may_read(self, id: str) -> bool:
        """Whether this member's model may see a message: what it sent or was let through to it, and decisions."""
        return self._me.read(lambda tx, me: reading.may_read(tx, me, tx.message(self.team.whole_id(id))))

    def read(self, id: str) -> Message:
        """One of this member's own messages, or a decision. It counts as seen from now on."""
        return self._me.read(reading.read, self.team.whole_id(id))

    def roster(self) -> list[Profile]:
        """Everyone on the team."""
        return self.team.roster()

    def pending(self, limit: int | None = None) -> list[Message]:
        """The open requests to this member, oldest first."""
        offers = self._me.read(delivering.pending, ALL if limit is None else limit)
        return self.team.numbered([offer.message for offer in offers])

    def inbox(
        self,
        *,
        sender: str | None = None,
        kind: str | None = None,
        thread: str | None = None,
        state: State | None = None,
        actionable: bool = False,
        all: bool = False,
        limit: int | None = None,
        mark_read: bool = False,
        mark_seen: bool = True,
    ) -> list[Message]:
        """Mail that is unread or open, oldest first; with `all` or a `state`, the rest too.

        `actionable` keeps only open requests, and `limit` the newest. With `mark_read` the mail counts as seen: at
        once, or with `mark_seen=False` only when `mark_seen` is called.
        """

        def look(tx: Tx, me: MemberRow) -> tuple[list[Message], bool]:
            if mark_read:
                permissions.check_may_mark_read(Actor(me, self._by_human), self._me.has_seat)
            only = reading.filter_of(tx, sender, kind, thread, state, actionable)
            everything = all or state is not None
            return reading.inbox(tx, me, only, everything, ALL if limit is None else limit), me.human

        found, is_person = self._me.read(look)
        if mark_read and mark_seen:
            self.mark_seen(message.id for message in found)
        if found and not is_person:
            with suppress(TeamError), self.team.engine.within(_LOG_SECONDS) as tx:
                reading.note_inbox(tx, self._me.row(tx), len(found), mark_read)
        return found

    # Work that no task has asked for

    def land(self, text: str | None = None) -> Message:
        """Propose the edits in this member's worktree, as an answer does. Returns that answer, to a guard's task."""
        from teammates.api import proposals

        return proposals.land(self._me, text, self._by_human, self._hints)

    def set_aside(self) -> str | None:
        """Take those edits out of the worktree instead. Returns the branch that keeps them, if there are any."""
        from teammates.api import switching

        return switching.set_aside(self._me)

    # Claims

    def claim(self, *globs: str) -> list[ClaimView]:
        """Reserve paths, relative to `folder`, for the request in hand if there is one. An overlap is refused."""
        from teammates.engine.mail import sending
        from teammates.engine.members import claims

        wanted = claims.paths_of(globs, self.folder)
        with self.team.engine as tx:
            actor = self._actor(tx, join=True)
            task = sending.current(tx, actor, on_files=True)
            return claims.views(tx, claims.claim(tx, actor.member, wanted, task.id if task else None))

    def release(self, *globs: str) -> list[ClaimView]:
        """Give up the claims that these overlap, or all. Given globs, the human breaks anyone's."""
        from teammates.engine.members import claims

        wanted = claims.paths_of(globs, self.folder)
        with self.team.engine as tx:
            return claims.views(tx, claims.give_up(tx, self._actor(tx), wanted))

    def check_edit(self, path: str) -> tuple[Literal["free", "warn", "stop"], str]:
        """Whether a teammate has claimed a file, in this working tree (`stop`) or in another (`warn`); and who.

        A member with a worktree is also stopped from editing the user's checkout, or a teammate's worktree.
        """
        from teammates.engine.members import claims

        place = claims.locate(path, self.folder)

        def check(tx: Tx, me: MemberRow) -> tuple[Literal["free", "warn", "stop"], str]:
            if me.worktree:
                from teammates.engine.code import folders

                return folders.check_edit(tx, me, place.tree)
            return claims.check(tx, me, place)

        return self._me.read(check)
