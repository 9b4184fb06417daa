"""In mesh mode each pair of machines has one WebSocket over mutual TLS, dialed by whichever side can.

A machine's address is the source of its connection, with the port that it says it listens on. Binary messages are
packets, and text messages are `gossip`. A pair that has no connection goes on dialing, and meanwhile uses `forwarding`.
Machines of different versions connect only to exchange credentials.
"""

import asyncio
import contextlib
import logging
import random
import socket
import ssl
from collections.abc import AsyncIterator, Iterable
from typing import Any

import msgspec
from websockets import Subprotocol
from websockets.asyncio.client import connect
from websockets.asyncio.connection import Connection, broadcast
from websockets.asyncio.server import serve
from websockets.exceptions import ConnectionClosedOK, InvalidStatus, WebSocketException

from teammates.net import tls
from teammates.net.addresses import Address, remembered
from teammates.net.envelopes import VERSION, StreamKind
from teammates.net.forwarding import MESSAGE_BYTES_MAX, Forwarding
from teammates.net.gossip import MACHINES_MAX, Gossip, Hearsay
from teammates.net.listening import OwnAddress
from teammates.net.problem import Problem
from teammates.net.status import Trouble, Unconnected
from teammates.net.transport import (
    CONNECT_SECONDS,
    Setup,
    Transport,
    back_off,
    not_a_link,
    unreachable,
    wrong_token,
)
from teammates.system import disk

log = logging.getLogger(__name__)

UNSENT_BYTES_MAX = 4 * 1024 * 1024  # For one connection; more than this means that the other end is not reading.
DEAD_SECONDS = 15  # A connection that brings nothing for this long, though an answer is due, is given up.
NEWS_SECONDS = 1  # For which new connections are gathered into one piece of gossip.
PROTOCOLS = [Subprotocol(f"teammates.{version}") for version in range(VERSION, 0, -1)]  # Ours comes first.
SOCKET_OPTIONS: dict[str, Any] = {
    "subprotocols": PROTOCOLS,
    "compression": None,
    "max_size": MESSAGE_BYTES_MAX,
    "open_timeout": CONNECT_SECONDS,
    "close_timeout": 1,
    "ping_interval": 5,
    "ping_timeout": DEAD_SECONDS,
}


class Mesh(Transport):
    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.machine = setup.identity.machine
        self.seeds = [Address.parse(seed) for seed in setup.settings.seeds]
        self.own_address = OwnAddress(setup, self.seeds)
        self.seed = str(self.own_address.to_hand_out)
        self.ports = str(self.own_address.to_bind)
        self.connections: dict[str, Connection] = {}
        self.addresses: dict[str, Address] = {}  # Where to dial each machine.
        self.tasks = asyncio.TaskGroup()
        self._hearsay = Hearsay(self.machine, setup.name)
        self._forwarding = Forwarding(setup, self)
        self._untold: dict[str, Address] = {}  # The new connections of which the other machines have yet to hear.
        self._dialing: set[str] = set()  # The machines that have a task to keep them connected.
        self._was_answered = False  # By another machine, which may not have said yet who it is.
        authority = tls.Authority(setup.secrets.mesh_authority)
        self._as_server = authority.context(server=True, key=setup.identity.sign_key)
        self._as_client = authority.context(key=setup.identity.sign_key)

    async def run(self) -> None:
        async with self.serve(self.own_address.to_bind), self.tasks:
            self.started = True
            for machine, address in self.remembered().items():
                self.dial(machine, address)
            for seed in self.seeds:
                self.tasks.create_task(self._dial_seed(seed))
            await self.own_address.raise_when_moved()

    def ready(self, machine: str) -> bool:
        unsent = self.unsent_bytes(self.forwarder_to(machine) or machine)
        return unsent is not None and unsent < UNSENT_BYTES_MAX

    def send(self, machine: str, packet: bytes, stream_kind: StreamKind | None) -> None:
        if machine in self.connections:
            self.write(machine, packet)
        else:
            self._forwarding.send(machine, packet)

    async def flush(self) -> None:
        await asyncio.gather(*(connection.close() for connection in self.connections.values()))

    @property
    def online(self) -> bool:
        return bool(self.connections)

    @property
    def expected(self) -> int:
        return len(self.addresses.keys() | self._forwarding.offered()) or int(self._was_answered)

    def has_moved(self) -> bool:
        return self.own_address.has_moved()

    def lost_address(self) -> Problem | None:
        return self.own_address.why_lost()

    def forwarder_to(self, machine: str) -> str | None:
        return self._forwarding.forwarder_to(machine)

    def unconnected(self) -> dict[str, Unconnected]:
        offered = self._forwarding.offered()  # That these cannot be dialed is no trouble.
        reached_by_others = self._hearsay.reached_by_others()
        return {
            machine: Unconnected(
                name=self._hearsay.names.get(machine, ""),
                address=str(address),
                trouble=None if machine in offered else Trouble.of(self.tries.get(str(address))),
                reached_by_others=machine in reached_by_others,
            )
            for machine, address in self.addresses.items()
            if machine not in self.connections and not self.setup.listener.is_removed(machine)
        }

    @contextlib.asynccontextmanager
    async def serve(self, address: Address) -> AsyncIterator[None]:
        bound = address.bind()
        bound.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)  # Or a small envelope may wait 40 ms.
        self._hearsay.port = bound.getsockname()[1]
        async with serve(self._talk, sock=bound, ssl=self._as_server, server_header=None, **SOCKET_OPTIONS):
            yield

    # The connections, for forwarding

    def unsent_bytes(self, machine: str) -> int | None:
        connection = self.connections.get(machine)
        return connection.transport.get_write_buffer_size() if connection else None

    def write(self, machine: str, message: bytes) -> None:
        broadcast([self.connections[machine]], message)  # The one way to send that never waits.

    # Whom to dial

    def remembered(self) -> dict[str, Address]:
        return remembered(self.setup.folder)

    def remember(self, addresses: dict[str, Address]) -> None:
        try:
            disk.write(self.setup.folder.addresses, msgspec.json.encode(addresses), durable=False)
        except OSError as error:
            log.warning("cannot save the addresses: %s", error)

    def dial(self, machine: str, address: Address, delay: float = 0) -> None:
        """Keep a connection to this machine for as long as it is in `addresses`."""
        is_full = len(self.addresses) >= MACHINES_MAX and machine not in self.addresses
        if machine == self.machine or is_full:
            return
        self.addresses[machine] = address
        if machine not in self._dialing:
            self._dialing.add(machine)
            self.tasks.create_task(self._dial_machine(machine, delay))

    def learn(self, machine: str, address: Address, others: dict[str, Address], *, first: bool) -> None:
        """Take in where a connected machine is, and where it says that others are. `first` is for its greeting."""
        before = dict(self.addresses)
        self.dial(machine, address)
        for other, other_address in others.items():
            if other in self.connections:
                continue
            if other_address.is_loopback and not address.is_loopback:  # That is the speaker's loopback, not ours.
                other_address = other_address._replace(host=address.host)
            # After the greeting, gossip is about a newcomer. That dials everyone itself, so give it time to.
            self.dial(other, other_address, delay=0 if first else random.uniform(1, 2))
        if before != self.addresses:
            self.remember(self.addresses)

    # Dialing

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
        machine = ""
        failures = 0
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
                machine = tls.proven_machine(connection.transport.get_extra_info("ssl_object"))
                if machine != self.machine:
                    self._was_answered = True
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

    # Talking, whichever side has dialed

    async def _talk(self, connection: Connection, dialed: Address | None = None) -> None:
        machine = "a machine"  # For the log, until it has proved who it is.
        try:
            machine = tls.proven_machine(connection.transport.get_extra_info("ssl_object"))
            if machine == self.machine:
                return
            if connection.subprotocol != PROTOCOLS[0]:
                await self._exchange_credentials(connection)
                return
            address = await self._greet(connection, machine, dialed)
            while True:
                message = await _next_message(connection)
                if isinstance(message, bytes):
                    self._forwarding.received(machine, message)
                else:
                    self._hear(machine, address, msgspec.json.decode(message, type=Gossip), first=False)
        except ConnectionClosedOK:
            pass
        except (OSError, ValueError, RecursionError, Problem, WebSocketException) as error:
            log.info("the connection to %s ended: %s", machine, error)
        finally:
            if self.connections.get(machine) is connection:
                self._disconnect(machine)

    def _disconnect(self, machine: str) -> None:
        del self.connections[machine]
        self._hearsay.disconnected(machine)
        self._forwarding.disconnected(machine)
        broadcast(self.connections.values(), self._hearsay.write({}, left=machine))

    async def _greet(self, connection: Connection, machine: str, dialed: Address | None) -> Address:
        """Exchange the first gossip, and make this the connection to the machine. Returns where that listens."""
        source = connection.remote_address[0]
        others = {other: str(self.addresses[other]) for other in self.connections if other in self.addresses}
        told = set(self.connections)
        await connection.send(self._hearsay.write(others, self._not_removed(told)))
        # A caller that does not need the connection hangs up without a greeting, and so replaces nothing.
        greeting = msgspec.json.decode(await asyncio.wait_for(connection.recv(), CONNECT_SECONDS), type=Gossip)
        address = dialed or Address(source, greeting.port)
        if machine in self.connections:
            # If both dialed at once, both connections may go. The random pause before the next try settles it.
            self.connections[machine].transport.abort()
            self._disconnect(machine)  # So the others send again what was being forwarded on it.
        self.connections[machine] = connection
        self.tries[str(address)] = None
        self._hearsay.connected(machine)
        self._forwarding.connected(machine)
        self._hear(machine, address, greeting, first=True)
        self._tell_others_soon(machine, address)
        for gone in told - self.connections.keys() - {machine}:  # These left while the greetings were under way.
            broadcast([connection], self._hearsay.write({}, left=gone))
        self.write(machine, self.setup.hello)
        self.setup.listener.connected(machine)
        return address

    def _tell_others_soon(self, machine: str, address: Address) -> None:
        """A machine that starts connects to all the others at once, and each of those would tell everyone."""
        if not self._untold:
            asyncio.get_running_loop().call_later(NEWS_SECONDS, self._tell_others)
        self._untold[machine] = address

    def _tell_others(self) -> None:
        news = {machine: str(address) for machine, address in self._untold.items() if machine in self.connections}
        self._untold = {}
        broadcast(self.connections.values(), self._hearsay.write(news, self._not_removed(news)))

    def _not_removed(self, machines: Iterable[str]) -> list[str]:
        return [machine for machine in machines if not self.setup.listener.is_removed(machine)]

    async def _exchange_credentials(self, connection: Connection) -> None:
        """This is all that passes with a machine of an older version. It tells the user which one to upgrade."""
        await connection.send(self._hearsay.write({}))
        await connection.send(self.setup.hello)
        async with asyncio.timeout(CONNECT_SECONDS):
            async for message in connection:
                if isinstance(message, bytes):
                    self.setup.listener.received(message)
                    return

    def _hear(self, machine: str, address: Address, gossip: Gossip, *, first: bool) -> None:
        others = {other: Address.parse(text) for other, text in gossip.addresses.items()}
        self._hearsay.hear(machine, gossip)
        self._forwarding.hear(machine, gossip)
        self.learn(machine, address, others, first=first)


async def _next_message(connection: Connection) -> str | bytes:
    """Pings do not end a dead connection that has much unsent, because their time runs only once they have left."""
    while True:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(DEAD_SECONDS):
                return await connection.recv()
        if connection.transport.get_write_buffer_size():
            connection.transport.abort()
