"""Direct links: one WebSocket over mutual TLS for each pair of machines, dialed by whichever side can.

A machine's address is the source of its connection, with the port that it says it listens on. Machines tell each
other the addresses of those they are connected to, so one seed leads to everyone. Packets are binary messages
and addresses are text. Machines of different versions connect only to show each other their cards.
"""

import asyncio
import contextlib
import logging
import random
import socket
import ssl
from collections.abc import AsyncIterator
from typing import Annotated, Any

import msgspec
from websockets import Subprotocol
from websockets.asyncio.client import connect
from websockets.asyncio.connection import Connection, broadcast
from websockets.asyncio.server import serve
from websockets.exceptions import InvalidStatus, WebSocketException

from teammates.net import tls
from teammates.net.addresses import Address, is_own, own_host, remembered
from teammates.net.frames import PACKET_BYTES_MAX, VERSION, MachineId, MachineName, StreamKind
from teammates.net.problem import Problem
from teammates.net.status import Trouble, Unconnected
from teammates.net.transport import (
    CONNECT_SECONDS,
    Moved,
    Setup,
    Transport,
    back_off,
    not_a_link,
    unreachable,
    wrong_token,
)
from teammates.system import disk

log = logging.getLogger(__name__)

MACHINES_MAX = 1000
UNSENT_BYTES_MAX = 4 * 1024 * 1024  # For one connection; more than this means that the other end is not reading.
CRASH_CHECK_SECONDS = 1  # Between looks at this machine's own address.
PROTOCOLS = [Subprotocol(f"teammates.{version}") for version in range(VERSION, 0, -1)]
SOCKET_OPTIONS: dict[str, Any] = {
    "subprotocols": PROTOCOLS,
    "compression": None,
    "max_size": PACKET_BYTES_MAX,
    "open_timeout": CONNECT_SECONDS,
    "close_timeout": 1,
    "ping_interval": 5,
    "ping_timeout": 15,
}


class Gossip(msgspec.Struct):
    port: Annotated[int, msgspec.Meta(ge=1, le=65535)]  # Where the sender listens.
    addresses: Annotated[dict[MachineId, str], msgspec.Meta(max_length=MACHINES_MAX)]
    names: Annotated[dict[MachineId, MachineName], msgspec.Meta(max_length=MACHINES_MAX + 1)] = {}  # Its own too.
    left: MachineId | None = None  # A machine that it is no longer connected to.


class Mesh(Transport):
    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.machine = setup.identity.machine
        self.seeds = [Address.parse(seed) for seed in setup.settings.seeds]
        self._wanted = Address.parse(setup.settings.listen, to_listen=True)
        self.listen = self._where_to_listen()
        if not self.listen.is_loopback and self.listen.host not in setup.hosts:
            setup.hosts.append(self.listen.host)
        self.seed = str(self.listen.to_hand_out())
        self.ports = str(self.listen)
        self.connections: dict[str, Connection] = {}
        self.addresses: dict[str, Address] = {}  # Where to dial each machine.
        self.names: dict[str, str] = {}  # By hearsay, for machines that never show their cards here.
        self._reaches: dict[str, set[str]] = {}  # For each connected machine, those that it is connected to.
        self.tasks = asyncio.TaskGroup()
        self._dialing: set[str] = set()
        self._port = 0
        self._answered = False  # Another machine has, though it may not have said who it is yet.
        authority = tls.Authority(setup.secrets.mesh_authority)
        self._as_server = authority.context(server=True, key=setup.identity.sign_key)
        self._as_client = authority.context(key=setup.identity.sign_key)

    async def run(self) -> None:
        async with self.serve(self.listen), self.tasks:
            self.started = True
            for machine, address in self.remembered().items():
                self.dial(machine, address)
            for seed in self.seeds:
                self.tasks.create_task(self._dial_seed(seed))
            await self.watch_address()

    def ready(self, machine: str) -> bool:
        connection = self.connections.get(machine)
        return connection is not None and connection.transport.get_write_buffer_size() < UNSENT_BYTES_MAX

    def send(self, machine: str, packet: bytes, stream_kind: StreamKind | None) -> None:
        broadcast([self.connections[machine]], packet)  # The one way to send that never waits.

    async def flush(self) -> None:
        await asyncio.gather(*(connection.close() for connection in self.connections.values()))

    @property
    def online(self) -> bool:
        return bool(self.connections)

    @property
    def expected(self) -> int:
        return len(self.addresses) or int(self._answered)

    def has_moved(self) -> bool:
        return str(self._where_to_listen().to_hand_out()) != self.seed

    def lost_address(self) -> Problem | None:
        if self._wanted.host and not is_own(self._wanted.host):
            return Problem("cannot_listen", f"{self._wanted.host}, given with --listen, is no longer this machine's")
        return None

    def unconnected(self) -> dict[str, Unconnected]:
        reached = set().union(*self._reaches.values())
        return {
            machine: Unconnected(
                self.names.get(machine, ""), str(address), Trouble.of(self.tries.get(str(address))), machine in reached
            )
            for machine, address in self.addresses.items()
            if machine not in self.connections and machine not in self.setup.removed
        }

    async def watch_address(self) -> None:
        while not self.has_moved():
            await asyncio.sleep(CRASH_CHECK_SECONDS)
        raise Moved

    def _where_to_listen(self) -> Address:
        """An address that was handed out is kept while it lasts, and taken again when it comes back."""
        host = self._wanted.host or next(filter(is_own, self.setup.hosts), None) or own_host(self.seeds)
        return self._wanted._replace(host=host)

    @contextlib.asynccontextmanager
    async def serve(self, address: Address) -> AsyncIterator[None]:
        bound = address.bind()
        bound.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)  # Or a small frame may wait 40 ms.
        self._port = bound.getsockname()[1]
        async with serve(self._talk, sock=bound, ssl=self._as_server, server_header=None, **SOCKET_OPTIONS):
            yield

    def remembered(self) -> dict[str, Address]:
        return remembered(self.setup.folder)

    def remember(self, addresses: dict[str, Address]) -> None:
        try:
            disk.write(self.setup.folder.addresses, msgspec.json.encode(addresses), durable=False)
        except OSError as error:
            log.warning("cannot save the addresses: %s", error)

    def dial(self, machine: str, address: Address, delay: float = 0) -> None:
        """Keep a connection to this machine for as long as it is in `addresses`."""
        if machine != self.machine and (machine in self.addresses or len(self.addresses) < MACHINES_MAX):
            self.addresses[machine] = address
            if machine not in self._dialing:
                self._dialing.add(machine)
                self.tasks.create_task(self._dial_machine(machine, delay))

    def introduce(self, machine: str) -> dict[str, str]:
        """The addresses to give a machine that has just connected."""
        return {other: str(self.addresses[other]) for other in self.connections if other in self.addresses}

    def learn(self, machine: str, address: Address, others: dict[str, Address], *, first: bool) -> None:
        """Take in where a connected machine is, and where it says that others are."""
        before = dict(self.addresses)
        self.dial(machine, address)
        for other, said in others.items():
            if other not in self.connections:
                # Its "this machine" is not ours. And a newcomer dials everyone, so give it time to.
                heard = said._replace(host=address.host) if said.is_loopback and not address.is_loopback else said
                self.dial(other, heard, 0 if first else random.uniform(1, 2))
        if before != self.addresses:
            self.remember(self.addresses)

    async def _dial_machine(self, machine: str, delay: float) -> None:
        await asyncio.sleep(delay)
        failures = 0
        while machine in self.addresses:
            if machine in self.connections:
                await self.connections[machine].wait_closed()
                failures = 0
            else:
                await self._call(self.addresses[machine], machine)
                failures += 1
            await back_off(failures)
        self._dialing.remove(machine)

    async def _dial_seed(self, seed: Address) -> None:
        """A seed is called whenever the machine last found there is not connected."""
        machine, failures = "", 0
        while machine != self.machine:
            if machine in self.connections:
                await self.connections[machine].wait_closed()
                failures = 0
            else:
                machine = await self._call(seed) or machine
                failures += 1
            await back_off(failures)

    async def _call(self, address: Address, expected: str | None = None) -> str | None:
        """Dial, and talk until the connection ends unless it is not needed. Returns the machine that answered."""
        try:
            async with connect(
                f"wss://{address}", ssl=self._as_client, server_hostname=tls.HOSTNAME, proxy=None, **SOCKET_OPTIONS
            ) as connection:
                self.tries[str(address)] = None
                machine = tls.peer_machine(connection.transport.get_extra_info("ssl_object"))
                self._answered |= machine != self.machine
                if expected in (None, machine) and machine not in self.connections:
                    await self._talk(connection, address)
                return machine
        except ssl.SSLCertVerificationError:
            self.tries[str(address)] = wrong_token(str(address))
        except InvalidStatus:
            self.tries[str(address)] = Problem(
                "other_version", f"{address} has a newer release: upgrade teammates on this machine, {self.setup.name}"
            )
        except (ssl.SSLError, ConnectionResetError, WebSocketException):
            self.tries[str(address)] = not_a_link(str(address), self.setup.settings.mode)
        except OSError as error:
            self.tries[str(address)] = unreachable(str(address), error)
        return None

    async def _talk(self, connection: Connection, dialed: Address | None = None) -> None:
        machine = "a machine"
        try:
            machine = tls.peer_machine(connection.transport.get_extra_info("ssl_object"))
            if machine == self.machine:
                return
            source = connection.remote_address[0]
            if connection.subprotocol != PROTOCOLS[0]:
                await self._show_cards(connection)
                return
            await connection.send(self._gossip(self.introduce(machine)))
            # A caller that does not need the connection hangs up without a greeting, and so replaces nothing.
            greeting = msgspec.json.decode(await asyncio.wait_for(connection.recv(), CONNECT_SECONDS), type=Gossip)
            address = dialed or Address(source, greeting.port)
            if old := self.connections.get(machine):
                old.transport.abort()  # If both dialed at once both connections may go; the jitter settles it.
            self.connections[machine] = connection
            self.tries[str(address)] = None
            self._reaches[machine] = set()
            self._hear(machine, address, greeting, first=True)
            self.send(machine, self.setup.hello, None)
            self.setup.listener.connected(machine)
            async for message in connection:
                if isinstance(message, bytes):
                    self.setup.listener.received(message)
                else:
                    self._hear(machine, address, msgspec.json.decode(message, type=Gossip), first=False)
        except (OSError, ValueError, RecursionError, Problem, WebSocketException) as error:
            log.info("the connection to %s ended: %s", machine, error)
        finally:
            if self.connections.get(machine) is connection:
                del self.connections[machine], self._reaches[machine]
                broadcast(self.connections.values(), self._gossip({}, left=machine))

    async def _show_cards(self, connection: Connection) -> None:
        """With a machine of an older version. Its card says which machine is to be upgraded."""
        await connection.send(self._gossip({}))
        await connection.send(self.setup.hello)
        async with asyncio.timeout(CONNECT_SECONDS):
            async for message in connection:
                if isinstance(message, bytes):
                    self.setup.listener.received(message)
                    return

    def _gossip(self, addresses: dict[str, str], left: str | None = None) -> str:
        names = {machine: self.names[machine] for machine in addresses if machine in self.names}
        return msgspec.json.encode(
            Gossip(self._port, addresses, names | {self.machine: self.setup.name}, left)
        ).decode()

    def _hear(self, machine: str, address: Address, gossip: Gossip, *, first: bool) -> None:
        others = {other: Address.parse(text) for other, text in gossip.addresses.items()}
        if len(self.names) <= MACHINES_MAX:
            self.names |= gossip.names
        self.learn(machine, address, others, first=first)
        if first:
            broadcast(self.connections.values(), self._gossip({machine: str(address)}))
        reaches = self._reaches.get(machine, set())
        if len(reaches) <= MACHINES_MAX:
            reaches.update(others)
        reaches.discard(gossip.left)
