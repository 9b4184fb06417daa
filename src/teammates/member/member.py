"""`Member`: one name on one team."""

import os
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Literal, TypedDict, Unpack

from teammates.engine import claims, control, joining, members, peers, reading, repeats, replying, sending
from teammates.engine.settling import settle
from teammates.engine.tx import ALL, Tx
from teammates.guard import permissions
from teammates.guard.permissions import Actor
from teammates.member import advice
from teammates.member.receiver import Receiver
from teammates.member.team import Path, Team
from teammates.protocol import limits
from teammates.protocol.drafts import Draft, check_draft, check_options
from teammates.protocol.errors import TeamError, Usage
from teammates.protocol.kinds import CLOSING, NOTES, REPLIES, WORK, Kind, kind_of, priority_of
from teammates.protocol.messages import Attachment, Message, check_text, new_id
from teammates.protocol.names import labels_of
from teammates.protocol.profiles import Hold, Profile, Standing
from teammates.protocol.rows import Mate
from teammates.protocol.states import State
from teammates.protocol.times import moment
from teammates.store import repository

_LOG_SECONDS = 0.1  # how long a mere look waits for the lock to be noted in the log


class Options(TypedDict, total=False):
    subject: str | None
    thread: str | None
    priority: str | None
    parent: str | None
    deadline: str | float | None  # 90s, 10m, an ISO time, or seconds from now
    supersedes: str | None
    attach: Sequence[Path]
    id: str | None  # a key of your own, which makes the send safe to repeat
    any: bool  # give it to the first free member of the label
    after: Sequence[str]
    if_online: bool
    yes: bool  # wake more than five members


class Member(Receiver):
    """Joins on creation, takes the seat at its first `recv`, and keeps it until closed.

    With no name it is `TEAM_NAME`, else the human. `home` overrides `TEAM_HOME`.
    """

    advises = False  # a send's `remarks` then say what its sender should know beyond the receipts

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
        clock: Callable[[], float] = time.time,
    ) -> None:
        super().__init__(name, team, home, clock)
        try:
            if join:
                self.join(about=about, labels=labels, when_busy=when_busy)
        except BaseException:
            self.close()
            raise

    # Being on the team

    def join(
        self,
        about: str | None = None,
        labels: Sequence[str] | None = None,
        when_busy: str | None = None,
        *,
        takeover: bool = False,
        guest: bool = False,
    ) -> Profile:
        """Join, or change what is given. `takeover` claims a name from another machine."""
        with self._engine as tx:
            return reading.profiles(tx, [self._join(tx, about, labels, when_busy, takeover, guest)])[0]

    def _join(
        self,
        tx: Tx,
        about: str | None,
        labels: Sequence[str] | None,
        when_busy: str | None,
        takeover: bool,
        guest: bool,
    ) -> Mate:
        check_text(about, "description", limits.ABOUT_CHARS)
        if when_busy not in (None, "queue", "reject"):
            raise Usage("bad_option", f"when_busy is queue or reject, not {when_busy!r}.", ["queue", "reject"])
        me = joining.enter(tx, self._address, takeover, guest=guest)
        keeps_folder = guest or (me.seat and not (self._seated or takeover))
        folder = None if keeps_folder else repository.storable(self.folder)
        joining.introduce(tx, me, about, None if labels is None else labels_of(labels), folder, when_busy)
        return self._me(tx)

    def leave(self) -> None:
        """Leave the team. Open requests to and from this member end, and so does its unread mail."""
        self._write(joining.leave)
        self._seated = False

    def label(self, add: Sequence[str] = (), remove: Sequence[str] = ()) -> list[str]:
        return self._read(peers.label, add, remove)

    def auto(self, mode: Literal["on", "digest", "off"] | None = None) -> str:
        """Whether requests wake the model, only ride along, or stay in the inbox."""
        if mode not in (None, "on", "digest", "off"):
            raise Usage("bad_option", f"auto is on, digest or off, not {mode!r}.", ["on", "digest", "off"])
        if mode:
            self._write(peers.configure, "auto", auto=mode)
        return mode or self._read(lambda tx, me: me.auto)

    def share(self, on: bool) -> None:
        """Whether this member's end-of-turn text is published to the team."""
        self._write(peers.configure, "share", sharing=on)

    def watch(self, add: str | None = None, remove: str | None = None) -> list[str]:
        """Whose shared text this member's human is shown. Nobody is told."""
        return (self._write if add or remove else self._read)(peers.watch, add, remove)

    def attach(self, peer: str, primary: bool = True) -> Profile:
        """Add a peer, reserving its name if need be. Who comes in this way has no other peers."""
        with self._engine as tx:
            joining.enter(tx, self._address, open_door=False)
            return reading.profile(tx, peers.add_peer(tx, self._me(tx, join=True), peer, primary, reserve=True))

    def add_peer(self, peer: str, primary: bool = False) -> None:
        self._write(peers.add_peer, peer, primary)

    def remove_peer(self, peer: str | None = None) -> None:
        """Hold a peer's mail from now on; with no name, everyone's but the human's."""
        self._write(peers.remove_peer, peer)

    def peers(self) -> list[Profile]:
        """The primary peer comes first."""
        return self._read(reading.peers)

    def status(self) -> Standing:
        return self._read(reading.standing)

    # Sending

    def ask(self, to: str | None, text: str, kind: str = "question", **options: Unpack[Options]) -> Message:
        return self._send(to, text, kind_of(kind, WORK), options)

    def tell(self, to: str | None, text: str, kind: str = "note", **options: Unpack[Options]) -> Message:
        return self._send(to, text, kind_of(kind, NOTES), options)

    def send(
        self, to: str | None, text: str, kind: str, *, re: str | None = None, **options: Unpack[Options]
    ) -> Message:
        """Send any kind. A reply's kind binds to the request `re`, or else to the recipient's one open request."""
        return self._send(to, text, kind_of(kind, (*WORK, *NOTES, *REPLIES) if re is None else REPLIES), options, re)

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
        """Reply to a request. Without an id there must be just one pending (from `to`, if that is given).

        A `key` of your own makes the reply safe to repeat.
        """
        return self._send(to, text, kind_of(kind, REPLIES), {"attach": attach, "id": key}, re=id)

    def _send(self, to: str | None, text: str, kind: Kind, options: Options, re: str | None = None) -> Message:
        if unknown := options.keys() - Options.__annotations__.keys():
            raise TypeError(f"unexpected option: {', '.join(unknown)}")
        now = self.team.now()
        deadline, after, attach = options.get("deadline"), options.get("after", ()), options.get("attach")
        draft = Draft(
            id=new_id(now),
            kind=kind,
            body=text,
            to=to if to is None or isinstance(to, str) else ",".join(to),
            re=re,
            key=options.get("id"),
            subject=options.get("subject") or None,
            thread=options.get("thread"),
            priority=priority_of(options.get("priority") or "normal"),
            parent=options.get("parent"),
            deadline_at=None if deadline is None else moment(deadline, now),
            supersedes=options.get("supersedes"),
            after=(after,) if isinstance(after, str) else tuple(dict.fromkeys(after)),
            any=options.get("any", False),
            if_online=options.get("if_online", False),
            yes=options.get("yes", False),
            where=repository.place_of(self.folder) if kind in CLOSING and self.folder else None,
        )
        check_options(draft)
        if attach:
            return self._send_with_files(draft, [attach] if isinstance(attach, str | os.PathLike) else attach)
        return self._submit(draft)

    def _send_with_files(self, draft: Draft, paths: Sequence[Path]) -> Message:
        from teammates.engine import attaching
        from teammates.store import files

        named = draft._replace(attachments=tuple(Attachment(files.name_of(path), "", 0) for path in paths))
        if draft.key and (first := self._engine.read(self._repeated, named)):  # its files may be gone by now
            attaching.check_same_files(self._engine, draft, first, paths)
            return first
        with attaching.attached(self._engine, draft, attaching.read_in(self._engine, paths)) as whole:
            return self._submit(whole)

    def _repeated(self, tx: Tx, draft: Draft) -> Message | None:
        me = members.called(tx, self._address)
        first = repeats.first_of(tx, me, draft) if me else None
        return self._result(tx, draft, first) if first else None

    def _submit(self, draft: Draft) -> Message:
        check_draft(draft)
        with self._engine as tx:
            return self._result(tx, draft, replying.submit(tx, self._actor(tx, join=True), draft))

    def _result(self, tx: Tx, draft: Draft, message: Message) -> Message:
        settle(tx)
        sent = reading.view(tx, tx.message(message.id))
        return sent._replace(remarks=advice.on_sending(tx, sent, sent.id != draft.id)) if self.advises else sent

    def _act(self, act: Callable[[Tx, Actor], list[Message]]) -> list[Message]:
        with self._engine as tx:
            return reading.views(tx, act(tx, self._actor(tx)))

    def resolve(self, id: str, reason: str) -> Message:
        """Close a request without answering it."""
        check_text(reason, "reason", limits.ABOUT_CHARS)
        return self._act(lambda tx, actor: [replying.resolve(tx, actor, id, reason)])[0]

    def cancel(self, id: str, reason: str | None = None) -> Message:
        check_text(reason, "reason", limits.ABOUT_CHARS)
        return self._act(lambda tx, actor: [control.cancel(tx, actor, id, reason)])[0]

    def retry(self, id: str | None = None) -> list[Message]:
        """Revive one request, or every dead letter."""
        return self._act(lambda tx, actor: control.retry(tx, actor, id))

    def allow(self, id: str | None = None) -> list[Message]:
        """Let one held message through, or all of them."""
        return self._act(lambda tx, actor: control.allow(tx, actor, id))

    # Reading

    def show(self, id: str) -> Message:
        return self.team.show(id)

    def may_read(self, id: str) -> bool:
        """Whether this member's model may see a message: what it sent or was let through to it, and decisions."""
        return self._read(lambda tx, me: reading.may_read(tx, me, tx.message(id)))

    def read(self, id: str) -> Message:
        """A message that `may_read` allows, which counts as seen from now on."""
        return self._read(reading.read, id)

    def roster(self) -> list[Profile]:
        return self.team.roster()

    def pending(self, limit: int | None = None) -> list[Message]:
        """The open requests to this member, oldest first."""
        offers = self._read(replying.pending, ALL if limit is None else limit)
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
        confirmed: bool = True,
    ) -> list[Message]:
        """Mail that is unread or open; with `all` or a `state`, the rest too. `limit` keeps the newest.

        With `mark_read` it counts as seen: at once, or unless `confirmed`, only when `confirm` is called.
        """

        def look(tx: Tx, me: Mate) -> tuple[list[Message], bool]:
            if mark_read:
                permissions.check_may_mark_read(Actor(me, self.by_human), self._seated)
            only = reading.filter_of(tx, sender, kind, thread, state, actionable)
            offers = reading.inbox(tx, me, only, all or state is not None, ALL if limit is None else limit)
            return reading.numbered(tx, [offer.message for offer in offers]), me.human

        found, is_person = self._read(look)
        if mark_read and confirmed:
            self.confirm(message.id for message in found)
        if found and not is_person:
            with suppress(TeamError), self._engine.patient(_LOG_SECONDS) as tx:
                reading.note_inbox(tx, self._me(tx), len(found), mark_read)
        return found

    # Claims

    def claim(self, *globs: str) -> list[Hold]:
        """Reserve paths, relative to the working folder, for the request in hand if there is one."""
        wanted = claims.spots(globs, self.folder)
        with self._engine as tx:
            actor = self._actor(tx, join=True)
            task = sending.current(tx, actor)
            return claims.holds(tx, claims.claim(tx, actor.mate, wanted, task.id if task else None))

    def release(self, *globs: str) -> list[Hold]:
        """Give up the claims that these overlap, or all. Given globs, the human breaks anyone's."""
        wanted = claims.spots(globs, self.folder)
        with self._engine as tx:
            return claims.holds(tx, claims.give_up(tx, self._actor(tx), wanted))

    def check_edit(self, path: str) -> tuple[Literal["free", "warn", "stop"], str]:
        """Whether a teammate holds a file: in this working tree (`stop`), or in another (`warn`); and who."""
        return self._read(claims.check, claims.locate(path, self.folder))
