"""Direct links: one WebSocket over mutual TLS for each pair of machines, dialed by whichever side can.

A machine's address is the source of its connection, with the port that it says it listens on. Machines tell each
other the addresses of those they are connected to, so one seed leads to everyone. Packets are binary messages
and addresses are text.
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
from teammates.net.addresses import Address, own_host
from teammates.net.folder import save
from teammates.net.frames import PACKET_BYTES_MAX, VERSION, Lane, MachineId
from teammates.net.problem import Problem
from teammates.net.settings import other_version
from teammates.net.transport import CONNECT_SECONDS, Setup, Transport, back_off, not_a_link, unreachable, wrong_token

log = logging.getLogger(__name__)

MACHINES_MAX = 1000
UNSENT_BYTES_MAX = 4 * 1024 * 1024  # For one connection; more than this means that the other end is not reading.
SOCKET_OPTIONS: dict[str, Any] = {
    "subprotocols": [Subprotocol(f"teammates.{VERSION}")],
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


class Mesh(Transport):
    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.machine = setup.identity.machine
        self.seeds = [Address.parse(seed) for seed in setup.settings.seeds]
        listen = Address.parse(setup.settings.listen, to_listen=True)
        self.listen = listen._replace(host=listen.host or own_host(self.seeds))
        self.seed = str(self.listen.to_hand_out())
        self.ports = str(self.listen)
        self.connections: dict[str, Connection] = {}
        self.addresses: dict[str, Address] = {}  # Where to dial each machine.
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
            await asyncio.Future()

    def ready(self, machine: str) -> bool:
        connection = self.connections.get(machine)
        return connection is not None and connection.transport.get_write_buffer_size() < UNSENT_BYTES_MAX

    def send(self, machine: str, packet: bytes, lane: Lane | None) -> None:
        broadcast([self.connections[machine]], packet)  # The one way to send that never waits.

    async def flush(self) -> None:
        await asyncio.gather(*(connection.close() for connection in self.connections.values()))

    @property
    def online(self) -> bool:
        return bool(self.connections)

    @property
    def expected(self) -> int:
        return len(self.addresses) or int(self._answered)

    @contextlib.asynccontextmanager
    async def serve(self, address: Address) -> AsyncIterator[None]:
        bound = address.bind()
        bound.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)  # Or a small frame may wait 40 ms.
        self._port = bound.getsockname()[1]
        async with serve(self._talk, sock=bound, ssl=self._as_server, server_header=None, **SOCKET_OPTIONS):
            yield

    def remembered(self) -> dict[str, Address]:
        """The addresses of the last run, so that no machine depends on its seed for long."""
        path = self.setup.folder.addresses
        try:
            return msgspec.json.decode(path.read_bytes(), type=dict[str, Address])
        except (FileNotFoundError, ValueError):
            return {}

    def remember(self, addresses: dict[str, Address]) -> None:
        try:
            save(self.setup.folder.addresses, msgspec.json.encode(addresses), sync=False)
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
        if before.get(machine) != address:
            news = msgspec.json.encode(Gossip(self._port, {machine: str(address)})).decode()
            broadcast(self.connections.values(), news)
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
            self.tries[str(address)] = Problem("other_version", other_version(str(address)))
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
            await connection.send(msgspec.json.encode(Gossip(self._port, self.introduce(machine))), text=True)
            # A caller that does not need the connection hangs up without a greeting, and so replaces nothing.
            greeting = await asyncio.wait_for(connection.recv(), CONNECT_SECONDS)
            port, others = _read_gossip(greeting)
            address = dialed or Address(source, port)
            if old := self.connections.get(machine):
                old.transport.abort()  # If both dialed at once both connections may go; the jitter settles it.
            self.connections[machine] = connection
            self.tries[str(address)] = None
            self.learn(machine, address, others, first=True)
            self.send(machine, self.setup.hello, None)
            self.setup.listener.connected(machine)
            async for message in connection:
                if isinstance(message, bytes):
                    self.setup.listener.received(message)
                else:
                    self.learn(machine, address, _read_gossip(message)[1], first=False)
        except (OSError, ValueError, RecursionError, Problem, WebSocketException) as error:
            log.info("the connection to %s ended: %s", machine, error)
        finally:
            if self.connections.get(machine) is connection:
                del self.connections[machine]


def _read_gossip(message: str | bytes) -> tuple[int, dict[str, Address]]:
    gossip = msgspec.json.decode(message, type=Gossip)
    return gossip.port, {machine: Address.parse(text) for machine, text in gossip.addresses.items()}
