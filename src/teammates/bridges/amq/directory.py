"""Who has which mailbox. We keep one for each member; every other one belongs to a guest."""

import re
import unicodedata
from collections.abc import Iterator
from itertools import count
from pathlib import Path

from teammates.api.guests import Guests
from teammates.bridges.amq import mailboxes
from teammates.bridges.amq.mailboxes import Mailbox
from teammates.protocol.names import key_of, numbered

REFRESH_SECONDS = 240  # AMQ calls a handle inactive after ten minutes without a sign
_PERSON = "user"  # AMQ's own human, who has a mailbox in every root and seldom uses it


class Directory:
    def __init__(self, root: Path, team: str, guests: Guests) -> None:
        self._root, self._team, self._guests = root, team, guests
        self.members = mailboxes.owners_in(root, team)  # names, by handle
        self.guests: dict[str, Mailbox] = {}  # by name, which for a guest is in lower case
        self._handles = {key_of(name): handle for handle, name in self.members.items()}
        self._announced: dict[str, object] = {}

    def guest_at(self, handle: str) -> str | None:
        return next((name for name, box in self.guests.items() if box.handle == handle), None)

    def mailbox_of(self, member: str) -> Mailbox:
        """A member's mailbox, made if need be. One that bears its name and that nobody has used is meant for it."""
        if (key := key_of(member)) not in self._handles:
            boxes = (Mailbox(self._root, handle) for handle in _handles_for(member) if handle != _PERSON)
            box = next(it for it in boxes if not (it.is_used() if it.handle == key else it.path.exists()))
            box.claim(self._team, member)
            self.members[box.handle], self._handles[key] = member, box.handle
        return Mailbox(self._root, self._handles[key])

    def announce(self, stopping: bool = False) -> None:
        """Give each member a mailbox, and keep its presence true."""
        for member in self._guests.hosts():
            member = member._replace(status="offline") if stopping else member
            shown = member.status, member.about, member.last_seen // REFRESH_SECONDS
            if self._announced.get(member.name) != shown:
                self.mailbox_of(member.name).announce(member)
                self._announced[member.name] = shown
            self.guests.pop(key_of(member.name), None)  # it has taken a guest's name
        mailboxes.register(self._root, list(self.members))

    def admit(self, handle: str, seen_at: float = 0) -> str | None:
        """Bring a guest's place on the roster up to date, and return its name."""
        box, about = Mailbox(self._root, handle), None
        if presence := box.presence():
            seen_at = max(seen_at, presence.last_seen.timestamp())
            about = ": ".join(part for part in (presence.status, presence.note) if part not in ("", "active"))
        if handle in self.members or (handle == _PERSON and not seen_at):
            return None
        if (name := self._guests.admit(str(box.path), seen_at, about)) and self.guest_at(handle) != name:
            self.guests.pop(self.guest_at(handle) or "", None)
            self.guests[name] = box
        return name


def _handles_for(name: str) -> Iterator[str]:
    plain = unicodedata.normalize("NFKD", key_of(name)).encode("ascii", "ignore").decode()
    return (numbered(re.sub(r"[^a-z0-9_-]+", "-", plain).lstrip("-") or "member", number) for number in count(1))
