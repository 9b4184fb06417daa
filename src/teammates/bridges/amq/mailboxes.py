"""An AMQ root and its mailboxes, as files. Each is written whole under a name that a repeat would choose again."""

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
_OWNER = "extensions/teammates/owner.json"


class PresenceFile(msgspec.Struct):
    last_seen: letters.Time
    status: str = "active"
    note: str = ""


class _Envelope(msgspec.Struct):
    original_id: str
    failure_reason: str = ""
    failure_detail: str = ""
    retry_state: str = "ready"


def write(path: Path, data: bytes | dict[str, Any], durable: bool = True, via: Path | None = None) -> None:
    content = data if isinstance(data, bytes) else json.dumps(data, indent=2).encode() + b"\n"
    disk.write(path, content, durable=durable, via=via)


def read(path: Path, shape: type[T]) -> T | None:
    """A JSON file, or the JSON at the head of a dead letter. None if it is missing or has another shape."""
    try:
        return msgspec.json.decode(path.read_bytes().removeprefix(b"---\n").partition(b"---\n")[0], type=shape)
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError, ValueError, RecursionError):
        return None


def _files(folder: Path) -> list[Path]:
    """Messages, in the order in which AMQ takes them. Like AMQ, this follows no link."""
    return sorted(path for path in folder.glob("[!.]*.md") if path.is_file() and not path.is_symlink())


def handles_in(root: Path) -> list[str]:
    return sorted(it.name for it in os.scandir(root / "agents") if re.match(letters.HANDLE, it.name) and it.is_dir())


def owners_in(root: Path, team: str) -> dict[str, str]:
    """The members of a team that have a mailbox here, by handle."""
    marks = {handle: read(root / "agents" / handle / _OWNER, dict[str, str]) or {} for handle in handles_in(root)}
    return {handle: mark["member"] for handle, mark in marks.items() if mark.get("team") == team and "member" in mark}


def register(root: Path, handles: list[str]) -> None:
    """List handles in the root's settings, without which `amq` warns or refuses."""
    path = root / "meta/config.json"
    fresh = {"version": 1, "created_utc": iso(time.time()), "agents": handles_in(root)}
    config = read(path, dict) if path.exists() else fresh
    if config is None or not isinstance(known := config.get("agents") or [], list):
        raise OSError(f"{path} is not a JSON object with a list of agents")
    missing = [handle for handle in handles if handle not in known]
    if missing or config is fresh:
        write(path, config | {"agents": known + missing})


class Mailbox:
    def __init__(self, root: Path, handle: str) -> None:
        self.handle = handle
        self.path = root / "agents" / handle
        self._envelopes: dict[Path, _Envelope | None] = {}

    def make(self) -> None:
        for folder in _FOLDERS:
            make_folder(self.path / folder)

    def presence(self) -> PresenceFile | None:
        return read(self.path / "presence.json", PresenceFile)

    def is_used(self) -> bool:
        return (self.path / "presence.json").exists() or (self.path / _OWNER).exists()

    # A mailbox that we keep for a member

    def claim(self, team: str, member: str) -> None:
        write(self.path / _OWNER, {"team": team, "member": member})
        self.make()

    def announce(self, member: Profile) -> None:
        path = self.path / "presence.json"
        mine = {"status": member.status, "last_seen": iso(member.last_seen), "note": member.about}
        write(path, (read(path, dict) or {}) | {"schema": 1, "handle": self.handle} | mine, durable=False)

    def arrivals(self) -> list[Path]:
        return _files(self.path / "inbox/new")

    def shelve(self, file: Path) -> None:
        file.replace(self.path / "inbox/cur" / file.name)

    def acknowledge(self, id: str, stage: str, sender: str, **more: str) -> None:
        if not (path := self._receipt(id, stage)).exists():
            receipt = {"schema": 1, "msg_id": id, "sender": sender, "consumer": self.handle, "stage": stage}
            write(path, receipt | {"emitted_at": iso(time.time())} | more)

    def bury(self, file: Path, data: bytes, header: Header | None, why: Refused) -> None:
        """Move a message to the dead-letter folder, where `amq dlq` shows it and can retry it."""
        name = f"dlq_{file.stat().st_mtime_ns}_0_{hashlib.sha256(bytes(file)).hexdigest()[:12]}"
        id = header.id if header else file.stem[:160]
        reason = "parse_error" if why.code == "parse_error" else "invalid_header"
        envelope = {"schema": "amq/dlq/v1", "id": name, "original_id": id, "original_file": file.name}
        envelope |= {"failure_reason": reason, "failure_detail": why.message, "failure_time": iso(time.time())}
        head = json.dumps(envelope | {"retry_count": 0, "retry_state": "ready", "source_dir": "new"}, indent=2)
        write(self.path / f"dlq/new/{name}.md", b"---\n%b\n---\n%b" % (head.encode(), data))
        self.acknowledge(id, "dlq", header.sender if header else "", detail=why.message)
        file.unlink()

    def keep_sent(self, letter: Letter) -> None:
        write(self.path / f"outbox/sent/{letter.header.id}.md", letter.to_bytes(), durable=False)

    # A guest's mailbox

    def deliver(self, letter: Letter) -> None:
        self.make()
        write(self.path / f"inbox/new/{letter.header.id}.md", letter.to_bytes(), via=self.path / "inbox/tmp")

    def holds(self, id: str, *folders: str) -> bool:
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
        self._envelopes = {path: self._envelopes.get(path) or read(path, _Envelope) for path in paths}
        dead = (it for it in self._envelopes.values() if it and it.retry_state == "ready")
        return {it.original_id: it.failure_detail or it.failure_reason for it in dead}

    def _receipt(self, id: str, stage: str) -> Path:
        return self.path / f"receipts/{id}__{self.handle}__{stage}.json"
