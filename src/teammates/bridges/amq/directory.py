"""The directory knows who has which mailbox. We keep one for each member, and every other belongs to a guest."""

import re
import unicodedata
from collections.abc import Iterator
from itertools import count
from pathlib import Path

from teammates.api.guests import Guests
from teammates.bridges.amq import mailboxes, register
from teammates.bridges.amq.mailboxes import PERSON, Mailbox
from teammates.protocol.names import HUMAN, is_file_name, key_of, numbered

REFRESH_SECONDS = 240  # AMQ calls a handle inactive after ten minutes without a sign


class Directory:
    def __init__(self, root: Path, team: str, guests: Guests) -> None:
        self._root = root
        self._team = team  # its folder
        self._guests = guests
        self.members = mailboxes.owners_in(root, team)  # names, by handle
        self.guests: dict[str, Mailbox] = {}  # by name, which for a guest is in lower case
        self._handles = {key_of(name): handle for handle, name in self.members.items()}
        self._announced: dict[str, object] = {}  # what each member's presence file was last written for
        self._seen: set[str] = set()  # the handles of the guests who have used the root

    def guest_at(self, handle: str) -> str | None:
        return next((name for name, box in self.guests.items() if box.handle == handle), None)

    def mailbox_of(self, member: str) -> Mailbox:
        """A member's mailbox, made if need be."""
        key = key_of(member)
        if key not in self._handles:
            box = self._free_mailbox(member)
            box.assign(self._team, member)
            self.members[box.handle] = member
            self._handles[key] = box.handle
        box = Mailbox(self._root, self._handles[key])
        if not box.is_kept_by_a_team():  # it has been deleted, and unmarked it would pass for a guest's
            box.assign(self._team, member)
            self._announced.pop(member, None)
        return box

    def _free_mailbox(self, member: str) -> Mailbox:
        def is_free(box: Mailbox) -> bool:
            if box.handle == PERSON or not is_file_name(box.handle):
                return False
            if box.handle == key_of(member):  # one that bears the member's name, and that nobody has used, is for it
                return not box.is_used()
            return not box.path.exists()

        return next(filter(is_free, (Mailbox(self._root, handle) for handle in _handles_for(member))))

    def announce(self, stopping: bool = False) -> None:
        """Give each member a mailbox, and keep its presence true."""
        Mailbox(self._root, PERSON).make()
        self.mailbox_of(HUMAN)
        for member in self._guests.non_guests():
            if stopping:
                member = member._replace(status="offline")
            shown = member.status, member.about, member.last_seen // REFRESH_SECONDS
            box = self.mailbox_of(member.name)
            if self._announced.get(member.name) != shown:
                box.announce(member)
                self._announced[member.name] = shown
            self.guests.pop(key_of(member.name), None)  # the member may have taken a guest's name
        self.register()

    def register(self) -> None:
        register.register(self._root, list(self.members), sorted(self._seen))

    def admit(self, handle: str, seen_at: float = 0) -> str | None:
        """Bring a guest's entry in the roster up to date. Returns its name, or None if the handle is no guest's."""
        box = Mailbox(self._root, handle)
        about = None
        presence = box.presence()
        if presence:
            seen_at = max(seen_at, presence.last_seen.timestamp())
            about = ": ".join(part for part in (presence.status, presence.note) if part not in ("", "active"))
        if handle in self.members or (handle == PERSON and not seen_at):
            return None
        name = self._guests.admit(str(box.path), seen_at, about)
        old_name = self.guest_at(handle)
        if name and name != old_name:
            if old_name:
                del self.guests[old_name]
            self.guests[name] = box
        if name and seen_at and handle != PERSON:
            self._seen.add(handle)
        return name


def _handles_for(name: str) -> Iterator[str]:
    """The handles that a member could have, best first and without end."""
    plain = unicodedata.normalize("NFKD", key_of(name)).encode("ascii", "ignore").decode()
    handle = re.sub(r"[^a-z0-9_-]+", "-", plain).lstrip("-") or "member"
    return (numbered(handle, number) for number in count(1))
