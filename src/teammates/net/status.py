"""What a running link says of itself when it is asked."""

import time
from contextlib import suppress

import msgspec

from teammates.net.folder import Folder
from teammates.net.frames import VERSION
from teammates.net.place import Place
from teammates.net.problem import Code, Problem
from teammates.system import bells, disk

ASK = b"?"  # On the link's bell, this makes it write its status.
SPARE_BYTES = 4096  # Kept in the status file, for saying that the disk is full.


class Trouble(msgspec.Struct):
    code: Code
    message: str

    @classmethod
    def of(cls, problem: Problem | None) -> "Trouble | None":
        return cls(problem.code, str(problem)) if problem else None


class Contact(msgspec.Struct):
    round_trip_ms: float | None
    in_step: bool
    name: str = ""
    stalled_seconds: float = 0  # How long it has been reachable with a backlog, and acknowledged none of it.


class Unconnected(msgspec.Struct):
    """A machine that this one dials, or waits to be dialed by."""

    name: str  # Empty if nobody has said.
    address: str
    trouble: Trouble | None
    reached_by_others: bool


class Mismatch(msgspec.Struct):
    name: str
    version: int


class Status(msgspec.Struct):
    at: float  # By the machine's monotonic clock.
    pid: int
    machine: str
    name: str
    started: bool  # This machine's own part is up.
    online: bool
    seed: str
    ports: str
    fault: Trouble | None  # Why it is not up.
    tries: dict[str, Trouble | None]  # How the last try of each address went.
    contacts: dict[str, Contact]
    expected: int  # How many other machines the transport has heard of.
    place: Place | None = None
    unconnected: dict[str, Unconnected] = {}
    mismatches: dict[str, Mismatch] = {}  # The machines that speak another version.
    lost_address: Trouble | None = None  # The address that the user chose is no longer this machine's.
    failing: str = ""  # Why its steps keep failing.

    def upgrades(self) -> dict[str, Trouble]:
        """For each machine of another version, which of the two to upgrade."""
        said = {}
        for machine, it in self.mismatches.items():
            age, behind = ("an older", it.name) if it.version < VERSION else ("a newer", f"this machine, {self.name}")
            release = f"{it.name} ({machine[:8]}) has {age} release (protocol {it.version}, and {VERSION} here)"
            said[machine] = Trouble("other_version", f"{release}: upgrade teammates on {behind}")
        return said


def write(folder: Folder, status: Status) -> None:
    """On a full disk, it goes over the last one in place."""
    data = msgspec.json.encode(status)
    try:
        disk.write(folder.status, data + b" " * SPARE_BYTES, durable=False)
    except OSError:
        with suppress(OSError), folder.status.open("r+b") as file:
            file.write(data.ljust(folder.status.stat().st_size))


def ask(root: str, bell: str | None, seconds: float = 3) -> Status | None:
    """The status of the link with this bell; None if it is dead or does not answer."""
    path, deadline = Folder(root).status, time.monotonic() + seconds
    before = path.read_bytes() if path.exists() else b""
    if not (bell and bells.ring(root, bell, ASK)):
        return None
    while time.monotonic() < deadline and bells.is_alive(root, bell):
        with suppress(FileNotFoundError, msgspec.DecodeError):  # It may be half written.
            if (written := path.read_bytes()) != before:
                return msgspec.json.decode(written, type=Status)
        time.sleep(0.003)
    return None
