"""This module reads and writes the files of an AMQ root and its mailboxes.

Each file is written whole, and under a name that a second try would choose again, so a crash doubles nothing.
"""

import hashlib
import json
import os
import re
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from teammates.bridges.amq import letters
from teammates.bridges.amq.letters import Header, Letter
from teammates.protocol.errors import Refused
from teammates.protocol.times import iso
from teammates.protocol.views import Profile
from teammates.system import disk
from teammates.system.disk import make_folder

T = TypeVar("T")
_FOLDERS = ("inbox/tmp", "inbox/new", "inbox/cur", "outbox/sent", "dlq/tmp", "dlq/new", "dlq/cur", "receipts")
PERSON = "user"  # AMQ's own human, who has a mailbox in every root and seldom uses it
ACTIVE_SECONDS = 600  # AMQ calls a handle active for so long after it was last seen, whatever its status
_OWNER = "extensions/teammates/owner.json"


class PresenceFile(msgspec.Struct):
    last_seen: letters.Time
    status: str = "active"
    note: str = ""


class _DeadLetterHeader(msgspec.Struct):
    original_id: str
    failure_reason: str = ""
    failure_detail: str = ""
    retry_state: str = "ready"


def write(path: Path, data: bytes | dict[str, Any], durable: bool = True, via: Path | None = None) -> None:
    content = data if isinstance(data, bytes) else json.dumps(data, indent=2).encode() + b"\n"
    disk.write(path, content, durable=durable, via=via)


def read(path: Path, shape: type[T]) -> T | None:
    """A JSON file, or the JSON at the head of a dead letter. None if it is missing or has another shape."""
    if not path.is_file():  # reading a named pipe would never end
        return None
    try:
        head, _, _ = path.read_bytes().removeprefix(b"---\n").partition(b"---\n")
        return msgspec.json.decode(head, type=shape)
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError, ValueError, RecursionError):
        return None


def _files(folder: Path) -> list[Path]:
    """Messages, in the order in which AMQ takes them. Like AMQ, this follows no symbolic link."""
    try:
        names = os.listdir(folder)  # `glob` would take a folder that it may not read for an empty one
    except (FileNotFoundError, NotADirectoryError):
        return []
    paths = (folder / name for name in names if name.endswith(".md") and not name.startswith("."))
    return sorted(path for path in paths if path.is_file() and not path.is_symlink())


def handles_in(root: Path) -> list[str]:
    entries = os.scandir(root / "agents")
    return sorted(entry.name for entry in entries if re.match(letters.HANDLE, entry.name) and entry.is_dir())


def owners_in(root: Path, team: str) -> dict[str, str]:
    """The members of a team that have a mailbox here, by handle."""
    owners = {handle: Mailbox(root, handle).member_of(team) for handle in handles_in(root)}
    return {handle: member for handle, member in owners.items() if member}


def has_sender_in(root: Path, header: Header) -> bool:
    """Whether a letter's sender has a mailbox here, and so can learn what has become of it."""
    return not header.is_from_outside(root.name) and Mailbox(root, header.sender).path.is_dir()


def follow_team(root: Path, old: str, new: str) -> None:
    """Let a team's members keep their mailboxes when its folder has a new path. A copy of the folder gets its own."""
    if old != new and (disk.is_same(old, new) or not os.path.exists(old)):
        for handle, member in owners_in(root, old).items():
            Mailbox(root, handle).assign(new, member)


class Mailbox:
    def __init__(self, root: Path, handle: str) -> None:
        self.handle = handle
        self.path = root / "agents" / handle
        self._dead_letter_headers: dict[Path, _DeadLetterHeader | None] = {}

    def make(self) -> None:
        for folder in _FOLDERS:
            make_folder(self.path / folder)

    def presence(self) -> PresenceFile | None:
        return read(self.path / "presence.json", PresenceFile)

    def is_used(self) -> bool:
        return (self.path / "presence.json").exists() or self.is_kept_by_a_team()

    def is_kept_by_a_team(self) -> bool:
        return (self.path / _OWNER).exists()

    def member_of(self, team: str) -> str | None:
        """The member of this team whose mailbox this is, if there is one."""
        owner = read(self.path / _OWNER, dict[str, str]) or {}
        return owner.get("member") if disk.is_same(owner.get("team"), team) else None

    # A mailbox that we keep for a member

    def assign(self, team: str, member: str) -> None:
        """Mark this mailbox as a member's."""
        write(self.path / _OWNER, {"team": team, "member": member})
        self.make()

    def announce(self, member: Profile) -> None:
        path = self.path / "presence.json"
        seen_at = member.last_seen
        if member.status == "offline":
            seen_at = min(seen_at, time.time() - ACTIVE_SECONDS)
        mine = {"status": member.status, "last_seen": iso(seen_at), "note": member.about}
        write(path, (read(path, dict) or {}) | {"schema": 1, "handle": self.handle} | mine, durable=False)

    def arrivals(self) -> list[Path]:
        return _files(self.path / "inbox/new")

    def mark_taken(self, file: Path) -> None:
        file.replace(self.path / "inbox/cur" / file.name)

    def acknowledge(self, id: str, stage: str, sender: str, **more: str) -> None:
        """Write AMQ's receipt for a letter, unless it is there."""
        path = self._receipt(id, stage)
        if not path.exists():
            receipt = {"schema": 1, "msg_id": id, "sender": sender, "consumer": self.handle, "stage": stage}
            write(path, receipt | {"emitted_at": iso(time.time())} | more)

    def make_dead_letter(self, file: Path, data: bytes, header: Header | None, why: Refused) -> None:
        """Move a message to the dead-letter folder, where `amq dlq` shows it and can retry it."""
        name = f"dlq_{file.stat().st_mtime_ns}_0_{hashlib.sha256(bytes(file)).hexdigest()[:12]}"
        id = header.id if header else file.stem[: letters.ID_BYTES]
        fields = {
            "schema": "amq/dlq/v1",
            "id": name,
            "original_id": id,
            "original_file": file.name,
            "failure_reason": "parse_error" if why.code == "parse_error" else "invalid_header",
            "failure_detail": why.message,
            "failure_time": iso(time.time()),
            "retry_count": 0,
            "retry_state": "ready",
            "source_dir": "new",
        }
        head = json.dumps(fields, indent=2)
        write(self.path / f"dlq/new/{name}.md", b"---\n%b\n---\n%b" % (head.encode(), data))
        self.acknowledge(id, "dlq", header.sender if header else "", detail=why.message)
        file.unlink()

    def refusals_that_nobody_knows(self) -> dict[Path, str]:
        """The new dead letters whose senders could not be told, each with its cause."""
        found = {}
        for path in _files(self.path / "dlq/new"):
            envelope = read(path, _DeadLetterHeader)
            if envelope and envelope.retry_state == "ready" and not self._is_from_this_root(path):
                found[path] = envelope.failure_detail or envelope.failure_reason
        return found

    def _is_from_this_root(self, dead_letter: Path) -> bool:
        try:
            header = letters.parse(dead_letter.read_bytes().partition(b"\n---\n")[2]).header
        except (Refused, FileNotFoundError):
            return False
        return has_sender_in(self.path.parent.parent, header)

    def keep_sent(self, letter: Letter) -> None:
        write(self.path / f"outbox/sent/{letter.header.id}.md", letter.to_bytes(), durable=False)

    # A guest's mailbox

    def deliver(self, letter: Letter) -> None:
        self.make()
        write(self.path / f"inbox/new/{letter.header.id}.md", letter.to_bytes(), via=self.path / "inbox/tmp")

    def holds(self, id: str, *folders: str) -> bool:
        """Whether a letter is in one of these folders of the inbox: `new` before it is drained, and `cur` after."""
        return any((self.path / "inbox" / folder / f"{id}.md").exists() for folder in folders)

    def withdraw(self, id: str) -> None:
        """Take back a message, unless its reader has been quicker."""
        with suppress(FileNotFoundError):
            (self.path / f"inbox/new/{id}.md").unlink()

    def has_drained(self, id: str) -> bool:
        return self._receipt(id, "drained").exists()

    def dead_letters(self) -> dict[str, str]:
        """Why each message in the dead-letter folder is there, by id."""
        paths = _files(self.path / "dlq/new") + _files(self.path / "dlq/cur")
        headers = {path: self._dead_letter_headers.get(path) or read(path, _DeadLetterHeader) for path in paths}
        self._dead_letter_headers = headers  # so that each file is read once
        return {
            header.original_id: header.failure_detail or header.failure_reason
            for header in headers.values()
            if header and header.retry_state == "ready"
        }

    def _receipt(self, id: str, stage: str) -> Path:
        return self.path / f"receipts/{id}__{self.handle}__{stage}.json"
