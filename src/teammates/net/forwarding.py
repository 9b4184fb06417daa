"""Two machines that have no connection to each other pass their packets through a third, the forwarder.

The sender puts `NEXT` and the recipient's id before a packet. The forwarder replaces that with `FROM` and the sender's
id, and sends it on a connection of its own or not at all. What begins with `FROM` is never passed on, so nothing loops.
The packet stays sealed, and it alone proves who wrote it. The id before it says only where an answer can go.
"""

import asyncio
import struct
from dataclasses import dataclass
from math import inf
from typing import Protocol

from teammates.net.envelopes import BATCH_BYTES_MAX, PACKET_BYTES_MAX
from teammates.net.gossip import MACHINES_MAX, Gossip
from teammates.net.transport import Setup
from teammates.protocol.limits import SILENCE_SECONDS

HEADER = struct.Struct("!4s16s")  # One of these two words, and a machine's id.
NEXT = b"NEXT"
FROM = b"FROM"
MESSAGE_BYTES_MAX = HEADER.size + PACKET_BYTES_MAX
HELD_BYTES_MAX = BATCH_BYTES_MAX + 4 * 1024 * 1024  # For one slow recipient. A batch that did not fit would never pass.
DIRECT_SECONDS = 1  # A direct connection gets this long to come about, before a forwarder is chosen.


class Connections(Protocol):
    """This machine's direct connections."""

    def unsent_bytes(self, machine: str) -> int | None:
        """None if there is no connection to the machine."""

    def write(self, machine: str, message: bytes) -> None: ...


@dataclass
class _Route:
    forwarder: str
    chosen_at: float
    heard_at: float = -inf  # When a packet last came back this way.


class Forwarding:
    """Both parts: forwarding for others, and choosing who forwards for this machine."""

    def __init__(self, setup: Setup, connections: Connections) -> None:
        self._machine = setup.identity.machine
        self._hello = setup.hello
        self._listener = setup.listener
        self._connections = connections
        self._offers: dict[str, set[str]] = {}  # For each connected machine, those to which it forwards.
        self._routes: dict[str, _Route] = {}  # Only to machines that have no connection.
        self._next_review: asyncio.TimerHandle | None = None

    def forwarder_to(self, machine: str) -> str | None:
        route = self._routes.get(machine)
        return route.forwarder if route else None

    def offered(self) -> set[str]:
        """The machines that can be reached only through a forwarder."""
        return set().union(*self._offers.values()) - self._offers.keys() - {self._machine}

    # Connections and gossip

    def connected(self, machine: str) -> None:
        self._offers[machine] = set()
        self._routes.pop(machine, None)

    def disconnected(self, machine: str) -> None:
        for other in self._offers.pop(machine):
            self._drop_route(other, machine)
        self._review_within(DIRECT_SECONDS)

    def hear(self, forwarder: str, gossip: Gossip) -> None:
        for machine in gossip.forwards_to:
            self._take_offer(machine, forwarder)
        if gossip.left:
            self._offers.get(forwarder, set()).discard(gossip.left)
            self._drop_route(gossip.left, forwarder)
        self._review_within(DIRECT_SECONDS)

    def _take_offer(self, machine: str, forwarder: str) -> bool:
        offers = self._offers.get(forwarder)
        if offers is None or self._listener.is_removed(forwarder):
            return False
        if len(offers) < MACHINES_MAX and machine != self._machine:
            offers.add(machine)
        return machine in offers

    def _drop_route(self, machine: str, forwarder: str) -> None:
        if self.forwarder_to(machine) == forwarder:
            del self._routes[machine]

    # Packets

    def send(self, machine: str, packet: bytes) -> None:
        """Send to a machine that has a forwarder."""
        self._connections.write(self._routes[machine].forwarder, _header(NEXT, machine) + packet)

    def received(self, neighbour: str, message: bytes) -> None:
        """Take a binary message from a connected machine."""
        if len(message) <= HEADER.size or not message.startswith((NEXT, FROM)):
            self._listener.received(message)
            return
        word, id = HEADER.unpack_from(message)
        packet = message[HEADER.size :]
        if word == NEXT:
            self._pass_on(neighbour, id.hex(), packet)
        else:
            self._follow(id.hex(), neighbour)
            self._listener.received(packet)

    def _pass_on(self, sender: str, recipient: str, packet: bytes) -> None:
        """What cannot go now is dropped. Its sender keeps it until the recipient itself has acknowledged it."""
        if sender == recipient or self._listener.is_removed(sender) or self._listener.is_removed(recipient):
            return
        unsent = self._connections.unsent_bytes(recipient)
        if unsent is not None and unsent < HELD_BYTES_MAX:
            self._connections.write(recipient, _header(FROM, sender) + packet)

    # Choosing a forwarder

    def _follow(self, machine: str, forwarder: str) -> None:
        """Answer by the way that a packet came. If two ways work, both ends settle on the lower id."""
        if not self._take_offer(machine, forwarder) or machine in self._offers:
            return
        route = self._routes.get(machine)
        if route is None or forwarder < route.forwarder or _now() - route.heard_at > SILENCE_SECONDS:
            route = self._choose(machine, forwarder)
        if route.forwarder == forwarder:
            route.heard_at = _now()

    def _choose(self, machine: str, forwarder: str) -> _Route:
        """A new route is like a new connection: it begins with a hello, and what was in flight is sent again."""
        if self.forwarder_to(machine) != forwarder:
            self._routes[machine] = _Route(forwarder, _now())
            self.send(machine, self._hello)
            self._listener.connected(machine)
        return self._routes[machine]

    def _review_within(self, seconds: float) -> None:
        if self._next_review:
            if self._next_review.when() <= _now() + seconds:
                return
            self._next_review.cancel()
        self._next_review = asyncio.get_running_loop().call_later(seconds, self._review)

    def _review(self) -> None:
        """Give a forwarder to each machine that lacks one, and the next in turn to each that is silent."""
        self._next_review = None
        for machine in self.offered():
            forwarders = sorted(forwarder for forwarder, offers in self._offers.items() if machine in offers)
            route = self._routes.get(machine)
            if route is None:
                self._choose(machine, forwarders[0])
            elif _now() - max(route.chosen_at, route.heard_at) >= SILENCE_SECONDS:
                self._choose(machine, forwarders[(forwarders.index(route.forwarder) + 1) % len(forwarders)])
            if len(forwarders) > 1:
                self._review_within(SILENCE_SECONDS / 2)


def _header(word: bytes, machine: str) -> bytes:
    return HEADER.pack(word, bytes.fromhex(machine))


def _now() -> float:
    return asyncio.get_running_loop().time()
