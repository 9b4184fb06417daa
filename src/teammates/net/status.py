"""What a running link says of itself when it is asked."""

import time
from contextlib import suppress

import msgspec

from teammates.net.folder import Folder
from teammates.net.problem import Code
from teammates.store import bells

ASK = b"?"  # On the link's bell, this makes it write its status.


class Trouble(msgspec.Struct):
    code: Code
    message: str


class Contact(msgspec.Struct):
    round_trip_ms: float | None
    in_step: bool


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


def ask(root: str, bell: str | None, seconds: float = 3) -> Status | None:
    """The status of the link with this bell; None if it is dead or does not answer."""
    path, deadline = Folder(root).status, time.monotonic() + seconds
    before = path.read_bytes() if path.exists() else b""
    if not (bell and bells.ring(root, bell, ASK)):
        return None
    while time.monotonic() < deadline and bells.is_alive(root, bell):
        with suppress(FileNotFoundError):
            if (written := path.read_bytes()) != before:
                return msgspec.json.decode(written, type=Status)
        time.sleep(0.003)
    return None
