"""This is what a running link says of itself, and how another process asks for it.

The asker rings the link's bell, and the link writes a file. That link may be of an earlier release than the asker,
so a new field needs a default.
"""

import time
from contextlib import suppress
from typing import Literal, NamedTuple

import msgspec

from teammates.net.envelopes import VERSION
from teammates.net.folder import Folder
from teammates.net.problem import Code, Problem, Unreachable
from teammates.net.sandboxes import NetworkStack
from teammates.net.settings import NetworkSettings
from teammates.system import bells, disk

ASK = b"?"  # On the link's bell, this makes it write its status.
SPARE_BYTES = 4096  # Kept in the status file, for saying that the disk is full.


class Symptom(NamedTuple):
    """One thing that is wrong with the link. A `remark` may pass by itself, and a `fault` needs a person."""

    level: Literal["fault", "remark"]
    text: str
    fix: str


class Trouble(msgspec.Struct):
    """A `Problem`, in a form that can be written to the file."""

    code: Code
    message: str
    cause: str = ""  # If an address is unreachable, the reason alone.

    @classmethod
    def of(cls, problem: Problem | None) -> "Trouble | None":
        if problem is None:
            return None
        return cls(problem.code, str(problem), problem.cause if isinstance(problem, Unreachable) else "")


class Contact(msgspec.Struct):
    """A machine whose credential this run of the link has seen."""

    round_trip_ms: float | None
    in_step: bool  # It is reachable, and we have all the mail that it last said it had for us.
    name: str = ""
    stalled_seconds: float = 0  # How long it has been reachable with a backlog, and acknowledged none of it.
    via: str | None = None  # The name of the machine that forwards between the two.
    connected: bool = False  # There is a connection to its link, directly or through a forwarder.
    silent: bool = False  # It has not been heard lately, which a store on a full disk cannot be told.


class Unconnected(msgspec.Struct):
    """A machine that this one dials, or waits to be dialed by."""

    name: str  # Empty if nobody has said.
    address: str
    trouble: Trouble | None
    reached_by_others: bool


class Mismatch(msgspec.Struct):
    """A machine that speaks another version of the protocol."""

    name: str
    version: int


class LinkStatus(msgspec.Struct):
    at: float  # By the machine's monotonic clock.
    pid: int
    machine: str
    name: str
    started: bool  # This machine's own part is up.
    online: bool  # There is a connection to the broker, or to any other machine.
    seed: str
    ports: str
    fault: Trouble | None  # Why it is not up.
    tries: dict[str, Trouble | None]  # How the last try of each address went.
    contacts: dict[str, Contact]
    expected: int  # How many other machines the transport has heard of.
    network_stack: NetworkStack | None = None
    unconnected: dict[str, Unconnected] = {}
    mismatches: dict[str, Mismatch] = {}
    lost_address: Trouble | None = None  # The address that the user chose is no longer this machine's.
    failing: str = ""  # Why its steps keep failing.
    removed_by: dict[str, str] = {}  # The names of the machines that say they have removed this one, by id.
    symptoms: list[Symptom] = []  # Those that only the transport can see.

    @property
    def machines_in_step(self) -> int:
        return sum(contact.in_step for contact in self.contacts.values())

    def upgrades(self) -> dict[str, str]:
        """For each machine of another version, a sentence that says which of the two to upgrade."""
        return {machine: self._upgrade(machine, other) for machine, other in self.mismatches.items()}

    def _upgrade(self, machine: str, other: Mismatch) -> str:
        who = name_with_id(other.name, machine)
        versions = f"protocol {other.version}, and {VERSION} here"
        if other.version < VERSION:
            return f"{who} has an older release ({versions}): upgrade teammates on {other.name}"
        return f"{who} has a newer release ({versions}): upgrade teammates on this machine, {self.name}"

    def why_alone(self, settings: NetworkSettings) -> Trouble | None:
        """What keeps this machine from its team, if it has met nobody and every way in has failed."""
        if self.machines_in_step:
            return None
        if self.mismatches:
            return Trouble("other_version", "; ".join(self.upgrades().values()))
        troubles = [self.tries.get(route) for route in settings.routes]
        if troubles and all(troubles) and not self.online:
            # Any other cause, such as a wrong token, says more than that an address is unreachable.
            return min(filter(None, troubles), key=lambda trouble: (trouble.code == "unreachable", bool(trouble.cause)))
        return next((trouble for trouble in self.tries.values() if trouble and trouble.code == "other_version"), None)


def name_with_id(name: str, machine: str) -> str:
    """How a machine is shown to a person."""
    return f"{name} ({machine[:8]})"


def write(folder: Folder, status: LinkStatus) -> None:
    """Write the status file. On a full disk the last one is overwritten in place."""
    data = msgspec.json.encode(status)
    try:
        disk.write(folder.status, data + b" " * SPARE_BYTES, durable=False)
    except OSError:
        with suppress(OSError), folder.status.open("r+b") as file:
            file.write(data.ljust(folder.status.stat().st_size))


def ask(root: str, bell: str | None, seconds: float = 3) -> LinkStatus | None:
    """The status of the link with this bell; None if it is dead or does not answer."""
    path = Folder(root).status
    deadline = time.monotonic() + seconds
    before = path.read_bytes() if path.exists() else b""
    if not (bell and bells.ring(root, bell, ASK)):
        return None
    while time.monotonic() < deadline and bells.is_alive(root, bell):
        with suppress(FileNotFoundError, msgspec.DecodeError):  # It may be half written.
            written = path.read_bytes()
            if written != before:
                return msgspec.json.decode(written, type=LinkStatus)
        time.sleep(0.003)
    return None
