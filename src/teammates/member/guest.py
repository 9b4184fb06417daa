"""`Guests`: members who read and write their mail in another system, for whom a bridge speaks.

A guest holds no seat and has no runs. So it gets all its requests at once, is never reminded, and loses no attempt
when the bridge dies. Every operation here is safe to repeat.
"""

import os
from typing import NamedTuple

from teammates.engine import endings, joining, members, outbound, reading, runs, sending
from teammates.engine.tx import Tx
from teammates.guard import scheduling
from teammates.member.team import Team
from teammates.protocol import limits
from teammates.protocol.errors import Refused
from teammates.protocol.kinds import REPLIES, WORK
from teammates.protocol.messages import Attachment, Message, check_message
from teammates.protocol.names import GUARD, HERE, HUMAN, key_of
from teammates.protocol.profiles import Profile
from teammates.protocol.rows import Mate, Offer
from teammates.protocol.states import OPEN
from teammates.store import files, messages


class Parcel(NamedTuple):
    """A message as it concerns one guest."""

    message: Message
    key: str | None  # under which the guest sent it, if it did
    offer: Offer | None  # to the guest, if there is one
    due: bool  # it should be in the guest's mailbox


class Guests:
    def __init__(self, team: Team, harness: str) -> None:
        self._engine, self._harness = team.engine, harness

    def hosts(self) -> list[Profile]:
        """Everyone who has joined and is no guest."""
        with self._engine as tx:
            runs.check_seats(tx)
            return reading.profiles(tx, [mate for mate in tx.roster() if not mate.guest and mate.epoch >= 0])

    def admit(self, mailbox: str, seen_at: float, about: str | None = None) -> str | None:
        """The name of a mailbox's owner, who joins if need be. One who was removed stays out until seen again."""
        handle = os.path.basename(mailbox)
        with self._engine as tx:
            seen_at = min(seen_at, tx.now)
            here = (it for it in tx.db.select(Mate, "members") if it.guest and it.machine == HERE)
            same = (it for it in here if os.path.basename(it.folder or "") == handle)
            me = min(same, key=lambda it: it.gone, default=None)
            if me is None or me.gone:
                holder = members.called(tx, handle)
                if handle in (HUMAN, GUARD):
                    handle += f"-{self._harness}"
                elif holder and holder.epoch >= 0:
                    handle = members.free_name(tx, handle)
                if (me and seen_at <= me.last_seen) or (holder and holder.epoch >= 0 and not seen_at):
                    return None
                me = joining.enter(tx, handle, guest=True)
                tx.change(me, last_seen=0, open_door=True)
            about = me.about if about is None else about[: limits.ABOUT_CHARS]
            members.describe(tx, me, harness=self._harness, folder=mailbox, wakes=False, about=about)
            if seen_at > me.last_seen:
                tx.change(me, last_seen=seen_at)
                tx.touch(me.key, announce=True)
            return me.name

    def untaken(self, name: str) -> list[str]:
        """The ids of the mail that a guest has yet to take, oldest first."""
        with self._engine as tx:
            offers = sorted(tx.lanes(key_of(name), OPEN, query="lane_unseen"), key=lambda offer: offer.message)
            return [offer.id for offer in offers]

    def owes(self, name: str, asker: str) -> bool:
        """Whether a guest has an open request from this member."""
        with self._engine as tx:
            return any(key_of(tx.name(it.sender)) == key_of(asker) for it in sending.pending(tx, tx.mate(key_of(name))))

    def parcel(self, name: str, id: str | None = None, key: str | None = None) -> Parcel | None:
        """A message by its id, or else by the key under which this guest sent it."""
        with self._engine as tx:
            me = tx.mate(key_of(name))
            message = tx.find_message(id) or messages.by_key(tx.db, me.key, key)
            if message is None:
                return None
            offer = tx.offer_to(message, me.key) if me.guest else None
            due = offer is not None and offer.state == "queued" and not scheduling.obstacle(me, tx.settings)
            sent_as = tx.db.value("key_of_message", message.id) if message.author == me.key else None
            return Parcel(reading.view(tx, message), sent_as, offer, due)

    def taken(self, name: str, id: str, proven: bool = False) -> None:
        """The guest has fetched a message; or, if `proven`, has shown that it has read it."""
        with self._engine as tx:
            if (offer := _open_offer(tx, name, id)) and (offer.progress == "queued" or proven):
                seen_at = offer.seen_at or (tx.now if proven else None)
                lane = "active" if offer.request else "done"
                endings.advance(tx, offer, "seen" if proven else "delivered", lane=lane, seen_at=seen_at)

    def lost(self, name: str, id: str, reason: str) -> None:
        """The guest's system has given up on a message."""
        with self._engine as tx:
            if offer := _open_offer(tx, name, id):
                endings.give_up(tx, offer, "dead", reason[: limits.ABOUT_CHARS])

    def call_off(self, name: str, id: str) -> None:
        """Tell a guest to stop, if it fetched a request just as that ended, and so has not been told."""
        with self._engine as tx:
            me, request = tx.mate(key_of(name)), tx.message(id)
            offer, replies = tx.offer_to(request, me.key), messages.select(tx.db, "replies", request.id)
            if offer and request.kind in WORK and not any(it.kind == "notice" and me.name in it.to for it in replies):
                text = f"The {request.kind} {id} ended as {offer.state}: {offer.reason}. Stop working on it."
                outbound.notify(tx, me, text, request)

    def say(self, name: str, draft: Message, key: str, extra: tuple[str, bytes] | None = None) -> None:
        """Send a draft as the guest: to `draft.to`, or as a reply to `draft.re`. `extra` is a small file to attach."""
        check_message(draft)
        try:
            if extra:
                path = files.write(self._engine.root, draft.id, 0, extra[0], 0, extra[1])
                draft = draft._replace(attachments=(Attachment(extra[0], path, len(extra[1])),))
            with self._engine as tx:
                me = tx.mate(key_of(name))
                seen_at = me.last_seen
                if draft.kind in REPLIES:
                    sending.reply(tx, me, draft, draft.re, None, key)
                else:
                    sending.send(tx, me, draft, sending.Address(",".join(draft.to), yes=True, key=key))
                tx.change(me, last_seen=seen_at)  # mail may be days old when the bridge finds it
        except Refused:
            files.remove(self._engine.root, draft.id)
            raise

    def log(self, event: str, detail: str) -> None:
        with self._engine as tx:
            tx.log(event, None, None, detail[:500].encode(errors="replace").decode())


def _open_offer(tx: Tx, name: str, id: str) -> Offer | None:
    offer = tx.offer_to(tx.message(id), key_of(name))
    return offer if offer and offer.state in ("queued", "delivered") else None
