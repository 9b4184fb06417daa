"""`Member`: one name on one team."""

import os
import time
from collections.abc import Callable, Sequence
from typing import Literal, TypedDict, Unpack

from teammates.engine import claims, control, delivering, joining, members, reading, sending
from teammates.engine.settling import settle
from teammates.engine.tx import ALL, Tx
from teammates.guard import addressing
from teammates.member.receiver import Receiver
from teammates.member.team import Path, Team, filter_of
from teammates.protocol import limits
from teammates.protocol.errors import Refused, Usage
from teammates.protocol.kinds import CLOSING, NOTES, REPLIES, WORK, Kind, kind_of, priority_of
from teammates.protocol.messages import Message, check_message, check_text, new_id
from teammates.protocol.names import key_of, labels_of, split
from teammates.protocol.profiles import Hold, Profile, Standing
from teammates.protocol.rows import Mate
from teammates.protocol.states import HELD, State
from teammates.protocol.times import moment
from teammates.store import files, repository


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

    by_human = False  # set while a person speaks through an agent's name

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
        me = joining.enter(tx, self.name, takeover, guest=guest)
        joined = me.labels if labels is None else labels_of(labels)
        folder = me.folder if guest or (me.seat and not (self._seated or takeover)) else self.folder
        members.describe(tx, me, about=me.about if about is None else about, labels=joined, folder=folder)
        tx.change(me, when_busy=when_busy or me.when_busy)
        return self._me(tx)

    def leave(self) -> None:
        """Leave the team. Open requests to and from this member end."""
        with self._engine as tx:
            joining.leave(tx, self._me(tx))
        self._seated = False

    def label(self, add: Sequence[str] = (), remove: Sequence[str] = ()) -> list[str]:
        with self._engine as tx:
            me = self._me(tx)
            dropped = split(key_of(labels_of(remove)))
            labels = labels_of([*(it for it in split(me.labels) if key_of(it) not in dropped), labels_of(add)])
            if labels != me.labels:
                tx.db.check_exists()
            members.describe(tx, me, labels=labels)
            return split(labels)

    def auto(self, mode: Literal["on", "digest", "off"] | None = None) -> str:
        """Whether requests wake the model, only ride along, or stay in the inbox."""
        if mode not in (None, "on", "digest", "off"):
            raise Usage("bad_option", f"auto is on, digest or off, not {mode!r}.", ["on", "digest", "off"])
        with self._engine as tx:
            me = self._me(tx)
            if mode:
                joining.configure(tx, me, "auto", auto=mode)
            return me.auto

    def share(self, on: bool) -> None:
        """Whether this member's end-of-turn text is published to the team."""
        with self._engine as tx:
            joining.configure(tx, self._me(tx), "share", sharing=on)

    def watch(self, add: str | None = None, remove: str | None = None) -> list[str]:
        """Whose shared text this member's human is shown. Nobody is told."""
        with self._engine as tx:
            me = self._me(tx)
            keys = dict.fromkeys(split(me.watching) + ([members.named(tx, add).key] if add else []))
            keys.pop(members.named(tx, remove).key if remove else "", None)
            if add or remove:
                joining.configure(tx, me, None, watching=",".join(keys))
            return [tx.name(key) for key in keys]

    def attach(self, peer: str, primary: bool = True) -> Profile:
        """Add a peer, reserving its name if need be. Who comes in this way has no other peers."""
        with self._engine as tx:
            joining.enter(tx, self.name, open_door=False)
            return reading.profile(tx, joining.add_peer(tx, self._me(tx, join=True), peer, primary, reserve=True))

    def add_peer(self, peer: str, primary: bool = False) -> None:
        with self._engine as tx:
            joining.add_peer(tx, self._me(tx), peer, primary)

    def remove_peer(self, peer: str | None = None) -> None:
        """Hold a peer's mail from now on; with no name, everyone's but the human's."""
        with self._engine as tx:
            joining.remove_peer(tx, self._me(tx), peer)

    def peers(self) -> list[Profile]:
        """The primary peer comes first."""
        with self._engine as tx:
            return reading.profiles(tx, addressing.peers_of(self._me(tx), tx.roster()))

    def status(self) -> Standing:
        with self._engine as tx:
            return reading.standing(tx, self._me(tx))

    # Sending

    def ask(self, to: str | None, text: str, kind: str = "question", **options: Unpack[Options]) -> Message:
        return self._send(to, text, kind_of(kind, WORK), options)

    def tell(self, to: str | None, text: str, kind: str = "note", **options: Unpack[Options]) -> Message:
        return self._send(to, text, kind_of(kind, NOTES), options)

    def send(self, to: str | None, text: str, kind: str, **options: Unpack[Options]) -> Message:
        """Send any kind. A reply's kind binds to the recipient's one open request."""
        known = kind_of(kind, (*WORK, *NOTES, *REPLIES))
        if known in REPLIES:
            return self.reply(text, kind=known, attach=options.get("attach", ()), to=to)
        return self._send(to, text, known, options)

    def _send(self, to: str | None, text: str, kind: Kind, options: Options) -> Message:
        if unknown := options.keys() - Options.__annotations__.keys():
            raise TypeError(f"unexpected option: {', '.join(unknown)}")
        now = self.team.now()
        deadline, after, key = options.get("deadline"), options.get("after", ()), options.get("id")
        if kind not in WORK and (deadline is not None or after):
            raise Usage("bad_option", "Only a request can have a deadline, or come after another.")
        check_text(key, "id", limits.THREAD_CHARS)
        if key == "":
            raise Usage("bad_option", "The id is empty, and would make every later such send a repeat of this one.")
        if key and options.get("attach") and (first := self._repeated(key)):  # its files may be gone by now
            return first
        draft = Message(
            new_id(now),
            "",
            (),
            kind,
            text,
            options.get("thread") or "",
            now,
            "",
            subject=options.get("subject") or None,
            parent=options.get("parent"),
            priority=priority_of(options.get("priority") or "normal"),
            deadline_at=None if deadline is None else moment(deadline, now),
            supersedes=options.get("supersedes"),
            by_human=self.by_human,
            after=(after,) if isinstance(after, str) else tuple(dict.fromkeys(after)),
        )
        to = to if to is None or isinstance(to, str) else ",".join(to)
        address = sending.Address(
            to, options.get("any", False), options.get("if_online", False), options.get("yes", False), key
        )
        return self._commit(
            draft, options.get("attach", ()), lambda tx, me, draft: sending.send(tx, me, draft, address)
        )

    def _repeated(self, key: str) -> Message | None:
        with self._engine as tx:
            me = members.called(tx, self.name)
            first = sending.repeated(tx, me, key) if me else None
            return reading.view(tx, first) if first else None

    def reply(
        self, text: str, id: str | None = None, kind: str = "answer", attach: Sequence[Path] = (), to: str | None = None
    ) -> Message:
        """Reply to a request. Without an id there must be just one pending (from `to`, if that is given)."""
        known, now = kind_of(kind, REPLIES), self.team.now()
        where = repository.place_of(self.folder) if known in CLOSING and self.folder else None
        draft = Message(new_id(now), "", (), known, text, "", now, "", by_human=self.by_human, where=where)
        return self._commit(draft, attach, lambda tx, me, draft: sending.reply(tx, me, draft, id, to))

    def _commit(self, draft: Message, attach: Sequence[Path], send: Callable[[Tx, Mate, Message], Message]) -> Message:
        """Copy the attachments, outside the lock, and send. If this draft is not kept, neither are they."""
        kept = False
        try:
            if attach:
                paths = [attach] if isinstance(attach, str | os.PathLike) else attach
                draft = draft._replace(attachments=self._engine.copy_in(draft.id, paths))
            check_message(draft)
            with self._engine as tx:
                message = send(tx, self._me(tx, join=True), draft)
                settle(tx)
                sent = reading.view(tx, tx.message(message.id))
                kept = message.id == draft.id
            return sent
        finally:
            if attach and not kept:
                files.remove(self.team.root, draft.id)

    def _act(self, act: Callable[[Tx, Mate], list[Message]]) -> list[Message]:
        with self._engine as tx:
            return reading.views(tx, act(tx, self._me(tx)))

    def resolve(self, id: str, reason: str) -> Message:
        """Close a request without answering it."""
        check_text(reason, "reason", limits.ABOUT_CHARS)
        return self._act(lambda tx, me: [sending.resolve(tx, me, id, reason, self.by_human)])[0]

    def cancel(self, id: str, reason: str | None = None) -> Message:
        check_text(reason, "reason", limits.ABOUT_CHARS)
        return self._act(lambda tx, me: [control.cancel(tx, me, id, self.by_human, reason)])[0]

    def retry(self, id: str | None = None) -> list[Message]:
        """Revive one request, or every dead letter."""
        return self._act(lambda tx, me: control.retry(tx, me, id, self.by_human))

    def allow(self, id: str | None = None) -> list[Message]:
        """Let one held message through, or all of them."""

        def allow(tx: Tx, me: Mate) -> list[Message]:
            if me.hosted and not self.by_human:
                raise Refused("not_yours", "Only a human may allow held mail: with /team allow, or in their own shell.")
            offers = control.held(tx) if id is None else [it for it in tx.offers(tx.message(id)) if it.lane in HELD]
            if id and not offers:
                raise Refused("not_held", f"{id} is not held on this machine.", argument="id")
            return control.allow(tx, offers)

        return self._act(allow)

    # Reading

    def show(self, id: str) -> Message:
        return self.team.show(id)

    def may_read(self, id: str) -> bool:
        """Whether this member's model may see a message: what it sent or was let through to it, and decisions."""
        with self._engine as tx:
            return reading.may_read(tx, self._me(tx), tx.message(id))

    def read(self, id: str) -> Message:
        """A message that `may_read` allows, which counts as seen from now on."""
        if not self.may_read(id):
            raise Refused("not_yours", f"{id} is not among the mail of {self.name}.")
        self.confirm([id])
        return self.show(id)

    def roster(self) -> list[Profile]:
        return self.team.roster()

    def pending(self, limit: int | None = None) -> list[Message]:
        """The open requests to this member, oldest first."""
        most = ALL if limit is None else limit
        with self._engine as tx:
            offers = sending.pending(tx, self._me(tx), most)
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
    ) -> list[Message]:
        """Mail that is unread or open; with `all` or a `state`, the rest too. `limit` keeps the newest."""
        with self._engine as tx:
            me = self._me(tx)
            if mark_read and me.hosted and (self.by_human or not self._seated):
                raise Refused("not_yours", f"The agent {me.name} is running, and only it can mark its mail as read.")
            only = filter_of(tx, sender, kind, thread, state, actionable)
            offers = reading.inbox(tx, me, only, all or state is not None, ALL if limit is None else limit)
            found = reading.numbered(tx, [offer.message for offer in offers])
            for offer in offers if mark_read else ():
                delivering.see(tx, offer)
            if offers and not me.human:
                tx.log("inbox", me.key, None, f"{'read' if mark_read else 'listed'} {len(offers)}")
            return found

    # Claims

    def claim(self, *globs: str) -> list[Hold]:
        """Reserve paths, relative to the working folder, for the request in hand if there is one."""
        wanted = [spot for glob in globs for spot in claims.spots(glob, self.folder)]
        with self._engine as tx:
            me = self._me(tx, join=True)
            task = None if self.by_human else sending.current(tx, me)
            members.seen_now(tx, me)
            return claims.holds(tx, claims.claim(tx, me, wanted, task.id if task else None))

    def release(self, *globs: str) -> list[Hold]:
        """Give up the claims that these overlap, or all. Given globs, the human breaks anyone's."""
        wanted = [spot for glob in globs for spot in claims.spots(glob, self.folder)]
        with self._engine as tx:
            return claims.holds(tx, claims.give_up(tx, self._me(tx), wanted, self.by_human))

    def check_edit(self, path: str) -> tuple[Literal["free", "warn", "stop"], str]:
        """Whether a teammate holds a file: in this working tree (`stop`), or in another (`warn`); and who."""
        spot = claims.locate(path, self.folder)
        with self._engine as tx:
            return claims.check(tx, self._me(tx), spot)
