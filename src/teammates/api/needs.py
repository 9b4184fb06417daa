"""`Needs`: what the list "Needs you" and the notifier ask of the store."""

from collections.abc import Callable, Sequence

from teammates.api.identity import Identity
from teammates.api.team import Team
from teammates.engine.members import roster, seats
from teammates.engine.needs import announcing, dismissing, marks
from teammates.engine.queries import reading
from teammates.engine.transaction import ALL, Tx
from teammates.guard.permissions import Actor
from teammates.protocol.messages import Message
from teammates.protocol.names import key_of
from teammates.protocol.needs import Need
from teammates.protocol.rows import MemberRow, Offer


class Needs:
    def __init__(self, team: Team) -> None:
        self.team = team
        self._engine = team.engine

    def alerts(self, limit: int | None = None) -> list[Message]:
        """The newest of the human's unread mail that is urgent or is the guard's own, oldest first."""

        def find(tx: Tx) -> list[Message]:
            return reading.numbered(tx, sorted(tx.db.column("alerts", roster.key_of_person_here(tx), limit or ALL)))

        return self._engine.read(find)

    def unread_count(self) -> int:
        return int(self._engine.read(lambda tx: tx.db.value("count_unread", roster.key_of_person_here(tx))))

    def stalls(self) -> dict[str, float]:
        """For each stalled member, when that began. After a model error, a stall lasts until a run ends well."""
        stalled = self._engine.read(lambda tx: tx.db.select(MemberRow, "members_stalled"))
        return {member.name: member.stalled_at or 0 for member in stalled}

    def unwanted(self, dead_letters: Sequence[Message]) -> set[str]:
        """The ids of those that `retry` would refuse or put away."""

        def find(tx: Tx) -> set[str]:
            from teammates.engine.mail import retrying

            dead = [offer for letter in dead_letters for offer in tx.offers(letter) if offer.outcome == "dead"]
            return {offer.id for offer in dead if retrying.objection(tx, offer)}

        return self._engine.read(find) if dead_letters else set()

    def rejections(self, labels: set[str]) -> dict[str, set[str]]:
        """By the id of each request in these labels' pools that anyone has rejected, the names of those who have."""

        def find(tx: Tx) -> dict[str, set[str]]:
            waiting = [offer for label in labels for offer in tx.db.select(Offer, "pool_rejected", key_of(label))]
            return {offer.id: set(map(tx.name, roster.rejecters(tx, offer))) for offer in waiting}

        return self._engine.read(find) if labels else {}

    def stopped_at(self) -> float:
        """When the team was last paused, or stopped by its cap."""
        return self._engine.read(lambda tx: tx.settings.paused_at)

    def note_trust_dialog(self, name: str, is_open: bool) -> None:
        """Record whether an agent that has been started is asking whether to trust its folder. Its join ends that."""
        with self._engine as tx:
            seats.note_trust_dialog(tx, roster.require(tx, name), is_open)

    def not_dismissed(self, needs: Sequence[Need]) -> list[Need]:
        return self._engine.read(marks.without, "dismissed", needs)

    def dismiss(self, name: str | None, needs: Sequence[Need], mail: Sequence[str], by_human: bool = False) -> None:
        """Dismiss needs, and mark the `mail` that tells of them as seen.

        The member `name` must be a person, or be spoken through by one.
        """
        me = Identity(name, self.team)
        with self._engine as tx:
            dismissing.dismiss(tx, Actor(me.row(tx, join=True, as_onlooker=True), by_human), needs, mail)

    # The notifier

    def has_news(self) -> bool:
        """Whether there may be something that has not been announced since the last round began."""
        return bool(self._engine.read(lambda tx: tx.settings.unannounced))

    def begin_round(self, find: Callable[[Team], list[Need]]) -> tuple[list[Need], list[Message]]:
        """Returns the needs, and the human's mail that has not been announced.

        Both are read at one moment, or a question might be announced once as a need and once as mail.
        """
        with self._engine as tx:
            announcing.begin_round(tx)
        return self._engine.read(lambda tx: (find(self.team), announcing.unannounced_mail(tx)))

    def not_announced(self, needs: Sequence[Need]) -> list[Need]:
        return self._engine.read(marks.without, "announced", needs)

    def take_on(self, needs: Sequence[Need], mail: Sequence[Message]) -> bool:
        """Record that these are being announced. False if another notifier was first."""
        with self._engine as tx:
            return announcing.take_on(tx, needs, mail)

    def retire_notifier(self) -> bool:
        """False if there is news again, so that it must go on."""
        with self._engine as tx:
            return announcing.retire(tx)
