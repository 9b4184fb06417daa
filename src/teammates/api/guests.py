"""A bridge uses `Guests` to speak for the members who read and write their mail in another system."""

from teammates.api.team import Team
from teammates.engine.mail import attachments
from teammates.engine.members import guests
from teammates.engine.members.guests import GuestMail as GuestMail
from teammates.protocol.drafts import Draft, check_draft
from teammates.protocol.views import Profile


class Guests:
    def __init__(self, team: Team, harness: str) -> None:
        """`harness` is the name of the other system, as the roster is to show it."""
        self._engine = team.engine
        self._harness = harness

    def non_guests(self) -> list[Profile]:
        """Everyone who has joined and is no guest."""
        return self._engine.read(guests.non_guests)

    def admit(self, mailbox: str, seen_at: float, about: str | None = None) -> str | None:
        """The name of a mailbox's owner, who joins if need be. One who was removed stays out until seen again."""
        with self._engine as tx:
            return guests.admit(tx, self._harness, mailbox, seen_at, about)

    def untaken(self, name: str) -> list[str]:
        """The ids of the mail that a guest has yet to take, oldest first."""
        return self._engine.read(guests.untaken, name)

    def owes(self, name: str, asker: str) -> bool:
        """Whether a guest has an open request from this member."""
        return self._engine.read(guests.owes, name, asker)

    def find_mail(self, name: str, id: str | None = None, key: str | None = None) -> GuestMail | None:
        """A message by its id, or else by the key under which this guest sent it."""
        return self._engine.read(guests.find_mail, name, id, key)

    def taken(self, name: str, id: str, proven: bool = False) -> None:
        """The guest has fetched a message; or, if `proven`, has shown that it has read it."""
        with self._engine as tx:
            guests.taken(tx, name, id, proven)

    def lost(self, name: str, id: str, reason: str) -> None:
        """The guest's system has given up on a message."""
        with self._engine as tx:
            guests.lost(tx, name, id, reason)

    def call_off(self, name: str, id: str) -> None:
        """Tell a guest to stop, if it fetched a request just as that ended, and so has not been told."""
        with self._engine as tx:
            guests.call_off(tx, name, id)

    def say(self, name: str, draft: Draft, extra: tuple[str, bytes] | None = None) -> None:
        """Send a draft as the guest. `extra` is the name and content of a small file to attach."""
        check_draft(draft)
        if extra is None:
            self._submit(name, draft)
            return
        with attachments.attached(self._engine, draft, [extra]) as whole:
            self._submit(name, whole)

    def _submit(self, name: str, draft: Draft) -> None:
        with self._engine as tx:
            guests.say(tx, name, draft)

    def log(self, event: str, detail: str) -> None:
        """Add an entry to the team's log."""
        with self._engine as tx:
            guests.log(tx, event, detail)
