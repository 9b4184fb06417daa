"""A `Transport` is what the link needs from a mode: a way to move packets to other machines.

It may lose, repeat or reorder them, because the exchange puts that right.
"""

import asyncio
import errno
import random
import sys
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Literal, Protocol

from teammates.net.envelopes import PIECE_BYTES_MAX, StreamKind
from teammates.net.folder import Folder
from teammates.net.keys import MachineKeys, Secrets
from teammates.net.problem import Problem, Unreachable
from teammates.net.settings import NetworkSettings
from teammates.net.status import Symptom, Unconnected

CONNECT_SECONDS = 4  # Two tries fit in the 10 s within which a fault is named.
RETRY_SECONDS_MAX = 4

Fate = Literal[
    "done",  # The batch that the packet completes is on disk, or there is nothing to store.
    "part",  # It is only in memory until the rest of its batch has come.
    "again",  # It could not be stored for now, as on a full disk, and may be given again.
]


class Listener(Protocol):
    """The link, as a transport sees it. No call blocks on the network or raises."""

    @property
    def leaving(self) -> bool:
        """Whether the link is stopping, and so takes in nothing more."""

    def is_removed(self, machine: str) -> bool:
        """Whether the user has removed the machine, and it has not returned since."""

    def received(self, packet: bytes) -> Fate:
        """Take in a packet. Only a transport that `stores` has a use for the result."""

    def connected(self, machine: str | None) -> None:
        """There is a new connection to a machine (None: to all), so what was sent on the old one may be lost."""

    def lost(self, machine: str) -> None:
        """A failure detector has given up on the machine."""

    def wake(self) -> None:
        """There may be room to send again."""


@dataclass(frozen=True)
class Setup:
    """All that a transport is given. It outlasts the transport, which is made anew after a failure."""

    folder: Folder
    settings: NetworkSettings
    secrets: Secrets
    identity: MachineKeys
    hello: bytes  # The packet that introduces this machine; every other machine is to receive it.
    listener: Listener
    name: str = "machine"
    removed: frozenset[str] = frozenset()  # The machines that the user has removed.
    earlier_ips: list[str] = field(default_factory=list)  # Those that this run has listened on, oldest first.


class Moved(Exception):
    """This machine's address has changed, so the transport must be made anew."""


class Transport(ABC):
    stores = False
    """Whether packets can be kept for a machine that is away, as a broker keeps them."""

    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self.started = False  # Whether this machine's own part is up.
        self.seed = ""  # The address to hand out.
        self.ports = ""  # What listens, for status.
        self.piece_bytes = PIECE_BYTES_MAX  # The most of a batch that fits in a packet, on the present connection.
        self.tries: dict[str, Problem | None] = {}  # How the last try of each address went.

    @abstractmethod
    async def run(self) -> None:
        """Connect, and stay connected until canceled. Raises a Problem that trying again cannot cure."""

    @abstractmethod
    def ready(self, machine: str) -> bool:
        """Whether a packet for this machine can be taken now."""

    @abstractmethod
    def send(self, machine: str, packet: bytes, stream_kind: StreamKind | None) -> None:
        """Never blocks. If it `stores`, it keeps the packet in order with that stream; with None, it keeps nothing."""

    @abstractmethod
    async def flush(self) -> None:
        """Wait until what was sent has left this machine."""

    @property
    @abstractmethod
    def online(self) -> bool:
        """Whether there is a connection to the broker, or to any other machine."""

    @property
    @abstractmethod
    def expected(self) -> int:
        """How many other machines it has heard of."""

    def discard(self, machine: str) -> None:  # noqa: B027
        """Drop what is kept from this machine for another, ahead of whatever is sent next."""

    def symptoms(self) -> list[Symptom]:
        """What holds mail up, or may, although there is a connection."""
        return []

    def has_moved(self) -> bool:
        """Whether `seed` is out of date, in which case `run` is about to raise `Moved`."""
        return False

    def lost_address(self) -> Problem | None:
        """Says so if the user chose an address that this machine no longer has."""
        return None

    def forwarder_to(self, machine: str) -> str | None:
        """The machine through which packets go to this one, if they do not go directly."""
        return None

    def unconnected(self) -> dict[str, Unconnected]:
        """The machines that should have a connection of their own to this one, and have none."""
        return {}


async def back_off(failures: int) -> None:
    """Pause before the next try. The pause is partly random, so that two machines do not stay in lockstep."""
    longest = min(0.1 * 2 ** min(failures, 10), RETRY_SECONDS_MAX)
    await asyncio.sleep(longest * random.uniform(0.5, 1))


def unreachable(what: str, error: BaseException) -> Problem:
    if isinstance(error, ConnectionRefusedError):
        return Unreachable(what, "nothing listens there")
    has_no_route = getattr(error, "errno", None) == errno.EHOSTUNREACH or "no route to host" in str(error).lower()
    if has_no_route and sys.platform == "darwin":
        setting = "System Settings > Privacy & Security > Local Network"
        return Unreachable(what, f"no route to host; if it is up, allow your terminal or editor in {setting}")
    return Unreachable(what, str(error) or "no answer")


def not_a_link(what: str, mode: str) -> Problem:
    return Unreachable(what, f"what listens there is not a link in {mode} mode")


def wrong_token(what: str) -> Problem:
    return Problem("wrong_token", f"wrong token: {what} has another token or team name; ask for a new invite")
