"""Machines with direct links tell each other whom they are connected to, so that one seed leads to everyone.

All of this is hearsay. It suggests where to dial, who can forward, and what to say in a status. TLS decides who has
answered.
"""

from collections.abc import Iterable
from typing import Annotated

import msgspec

from teammates.net.envelopes import MachineId, MachineName

MACHINES_MAX = 1000


class Gossip(msgspec.Struct):
    """A text message on a direct link. Its field names are on the wire."""

    port: Annotated[int, msgspec.Meta(ge=1, le=65535)]  # Where the sender listens.
    addresses: Annotated[dict[MachineId, str], msgspec.Meta(max_length=MACHINES_MAX)]  # Of those it is connected to.
    names: Annotated[dict[MachineId, MachineName], msgspec.Meta(max_length=MACHINES_MAX + 1)] = {}  # Its own too.
    left: MachineId | None = None  # A machine that it is no longer connected to.
    forwards_to: Annotated[list[MachineId], msgspec.Meta(max_length=MACHINES_MAX)] = []  # Each until it has `left`.


class Hearsay:
    """What the connected machines have said of the others, and what this machine says in turn."""

    def __init__(self, machine: str, name: str) -> None:
        self.port = 0  # Where this machine listens, once it does.
        self.names: dict[str, str] = {}  # Needed for machines that never show their credentials here.
        self._own_name = {machine: name}
        self._reaches: dict[str, set[str]] = {}  # For each connected machine, those that it is connected to.

    def write(self, addresses: dict[str, str], forwards_to: Iterable[str] = (), left: str | None = None) -> str:
        names = {machine: self.names[machine] for machine in addresses if machine in self.names}
        gossip = Gossip(self.port, addresses, names | self._own_name, left, list(forwards_to))
        return msgspec.json.encode(gossip).decode()

    def connected(self, machine: str) -> None:
        self._reaches[machine] = set()

    def disconnected(self, machine: str) -> None:
        del self._reaches[machine]

    def hear(self, machine: str, gossip: Gossip) -> None:
        if len(self.names) <= MACHINES_MAX:
            self.names |= gossip.names
        reaches = self._reaches.get(machine, set())
        if len(reaches) <= MACHINES_MAX:
            reaches.update(gossip.addresses)
        reaches.discard(gossip.left)

    def reached_by_others(self) -> set[str]:
        return set().union(*self._reaches.values())
