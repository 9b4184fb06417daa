"""How a member waits for mail, or for the end of its own request."""

from __future__ import annotations  # or those of the inner functions would be worked out at every call

from typing import TYPE_CHECKING

from teammates.api.identity import Identity
from teammates.api.waiting import UNTIL_RUNG, Wait, Waits
from teammates.engine.mail import delivering
from teammates.engine.members import roster, runs, seats
from teammates.engine.queries import reading
from teammates.engine.settling import settle
from teammates.engine.transaction import Tx
from teammates.guard.permissions import Actor, is_reader
from teammates.protocol.messages import Message
from teammates.protocol.rows import MemberRow

if TYPE_CHECKING:
    from teammates.api.deliveries import Delivery
    from teammates.api.switching import Switcher


class Receiver:
    def __init__(self, me: Identity, waits: Waits) -> None:
        self._me = me
        self._waits = waits
        self._switcher: Switcher | None = None

    def may_deliver(self, tx: Tx, me: MemberRow) -> bool:
        """Bring the store up to date for a delivery. Nothing is delivered while the member's folder is in flux."""
        self._waits.check_for_crashes(tx, me.key)
        settle(tx)
        if not me.worktree:
            return True
        if self._switcher is None:
            from teammates.api.switching import Switcher

            self._switcher = Switcher(self._me)
        return self._switcher.is_at_rest(tx, me)

    def after_delivering(self, tx: Tx, me: MemberRow) -> float:
        """Begin to switch the member's worktree, if that is due. Returns for how long it may sleep."""
        seconds = self._waits.seconds_to_sleep(tx, me.key)
        return min(seconds, self._switcher.switch_if_due(tx, me)) if self._switcher and me.worktree else seconds

    def mail(self, timeout: float | None, notes: bool, mark_seen: bool) -> Wait[Delivery]:
        from teammates.api import deliveries

        def look(tx: Tx) -> tuple[Delivery | None, float]:
            me = self._me.row(tx)
            if not self._me.has_seat:
                self._me.take_seat(tx, me)
                roster.describe(tx, me, harness=None, wakes=True)
            if me.run or not self._me.has_seat:
                runs.end(tx, me)
            if not self.may_deliver(tx, me):
                return None, UNTIL_RUNG
            if delivery := deliveries.take(tx, me, mark_seen, notes):
                return delivery, 0
            return None, self.after_delivering(tx, me)

        return Wait(self._waits, self._me.bell, timeout, look)

    def ending(self, id: str, by_human: bool, timeout: float | None, mark_seen: bool) -> Message | None:
        """The message that ends a request or asks back about it; None at the time-out, or once the member is closed."""
        bell = self._waits.borrow_bell()

        def look(tx: Tx) -> tuple[Message | None, float]:
            actor = Actor(self._me.row(tx), by_human)
            request = reading.awaited_request(tx, actor, id)
            seats.listen(tx, request.author, bell.name)
            self._waits.check_for_crashes(tx, request.author)
            settle(tx)
            found = reading.ending_of(tx, request)
            if found is None:
                return None, self._waits.seconds_to_sleep(tx, request.author)
            message, offer = found
            if mark_seen and offer and offer.recipient == actor.key and is_reader(actor, offer):
                delivering.see(tx, offer)
            return reading.view(tx, message), 0

        try:
            message = Wait(self._waits, bell, timeout, look).block()
        finally:
            self._waits.spare_bells.append(bell)
        if message and message.change and message.change.into_parent:
            from teammates.api import switching

            return switching.merge_sub_task(self._me, message)
        return message
