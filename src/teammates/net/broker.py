"""In broker mode packets go through a NATS server with JetStream, which keeps them for machines that are away.

These are the subjects, where KIND is the number of the mail stream or the file stream:

    team.ID.kept.MACHINE.KIND.SENDER   a work queue; the recipient takes a packet off once it is on its own disk
    team.ID.card.MACHINE               the newest credential of each machine, under a name that every version knows
    team.ID.live.MACHINE               heartbeats, which are not kept

Nothing rests on the server's word: records stay in the sender's store until the recipient acknowledges them.
A sender that connects sends all of those again, so it first clears what it left before.
"""

import asyncio
import contextlib
import logging
import ssl
from typing import Any
from urllib.parse import urlsplit

import nats.errors
from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.js import api
from nats.js.errors import APIError, NotFoundError, ServiceUnavailableError

from teammates.net import tls
from teammates.net.envelopes import STREAM_KINDS, StreamKind
from teammates.net.jetstream import BrokerStreams
from teammates.net.problem import Problem
from teammates.net.server import SERVER_NAME
from teammates.net.settings import without_password
from teammates.net.transport import CONNECT_SECONDS, Setup, Transport, back_off, unreachable, wrong_token

log = logging.getLogger(__name__)

UNSENT_PACKETS_MAX = 64
UNREAD_PACKETS_MAX = 32  # For each kind of stream. It bounds the link's memory when it comes back to a backlog.
PING_SECONDS = 5
ELECTION_SECONDS = 12
NO_LEADER = 10008  # The server's code for a cluster that cannot answer for now.


class Broker(Transport):
    stores = True

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.seed = without_password(setup.settings.url)
        self._machine = setup.identity.machine
        self._prefix = f"team.{setup.secrets.team_id}"
        self._client: Client | None = None
        self._credentials_at_broker = 1
        self._unsent: asyncio.Queue[tuple[str, bytes | None]] = asyncio.Queue()  # With no packet, clear the subject.
        self._consumers = [f"{self._machine}_{stream_kind}" for stream_kind in STREAM_KINDS]

    async def run(self) -> None:
        self.started = True
        urls = self.setup.settings.url.split(",")
        failures = 0
        while True:
            url = urls[failures % len(urls)]
            route = without_password(url)
            client = Client()
            ours = False
            try:
                ours = await _is_ours(url)
                await self._connect(client, url, ours)
                streams = await self._subscribe(client)
                self.tries |= dict.fromkeys(self.setup.settings.routes)
                failures = 0
                await self._carry(client, streams)
            except (OSError, ImportError, nats.errors.Error) as error:
                problem = _explain(f"the broker at {route}", error, ours, client.is_connected)
                if str(problem) != str(self.tries.get(route)):
                    log.info("%s", problem)
                self.tries[route] = problem
            finally:
                self._client = None
                with contextlib.suppress(OSError, nats.errors.Error):
                    await asyncio.wait_for(client.close(), 1)
            failures += 1
            await back_off(failures // len(urls))

    def ready(self, machine: str) -> bool:
        return self.online and self._unsent.qsize() < UNSENT_PACKETS_MAX

    def send(self, machine: str, packet: bytes, stream_kind: StreamKind | None) -> None:
        subject = f"live.{machine}" if stream_kind is None else f"kept.{machine}.{stream_kind}.{self._machine}"
        self._unsent.put_nowait((f"{self._prefix}.{subject}", packet))

    def discard(self, machine: str) -> None:
        self._unsent.put_nowait((f"{self._prefix}.kept.{machine}.*.{self._machine}", None))

    async def flush(self) -> None:
        client = self._client
        if client:
            await self._unsent.join()
            with contextlib.suppress(nats.errors.Error):
                await client.flush()

    @property
    def online(self) -> bool:
        return self._client is not None

    @property
    def expected(self) -> int:
        return self._credentials_at_broker - 1  # One is our own.

    async def _connect(self, client: Client, url: str, ours: bool) -> None:
        async def closed() -> None:
            self._unsent.put_nowait(("", b""))  # Wakes `_publish`, which then finds the connection closed.

        async def complain(error: Exception) -> None:
            log.info("NATS: %r", error)

        options: dict[str, Any] = {}
        if ours:
            secrets = self.setup.secrets
            context = tls.Authority(secrets.broker_authority).context()
            options = {"tls": context, "tls_hostname": tls.HOSTNAME, "token": secrets.broker_password}
        await client.connect(
            url,
            allow_reconnect=False,  # `run` does it, since a server that comes back may have lost its streams.
            max_reconnect_attempts=1,
            reconnect_time_wait=0,
            connect_timeout=CONNECT_SECONDS,
            flush_timeout=3 * PING_SECONDS,
            closed_cb=closed,
            error_cb=complain,
            **options,
        )

    async def _subscribe(self, client: Client) -> BrokerStreams:
        """Make the team's streams, clear what is out of date there, introduce this machine, and start to receive."""
        jetstream = client.jetstream(timeout=CONNECT_SECONDS)
        streams = BrokerStreams(jetstream, self.setup.secrets.team_id)
        await streams.make()
        await streams.clear(f"{self._prefix}.kept.*.*.{self._machine}")
        for machine in (self._machine, *self.setup.removed):
            await streams.clear(f"{self._prefix}.kept.{machine}.*")  # Version 1 did not name the sender.

        await client.subscribe(f"{self._prefix}.live.{self._machine}", cb=self._on_live_packet)
        await jetstream.publish(f"{self._prefix}.card.{self._machine}", self.setup.hello)
        self._credentials_at_broker = (await jetstream.stream_info(streams.credentials)).state.messages
        await self._make_consumers(client, streams)
        return streams

    async def _make_consumers(self, client: Client, streams: BrokerStreams) -> None:
        """A new consumer starts at the oldest packet left, so those that a crashed run took come first, in order."""
        consumers = [(streams.credentials, f"{self._prefix}.card.*", self._machine)]
        for stream_kind, name in zip(STREAM_KINDS, self._consumers, strict=True):
            consumers.append((streams.mail, f"{self._prefix}.kept.{self._machine}.{stream_kind}.*", name))
        for stream, _, name in consumers:
            with contextlib.suppress(NotFoundError):
                await client.jetstream(timeout=CONNECT_SECONDS).delete_consumer(stream, name)

        # With a node down, a new consumer may have to elect its leader, so all are made at once and given time.
        jetstream = client.jetstream(timeout=ELECTION_SECONDS if streams.clustered else CONNECT_SECONDS)

        async def make(stream: str, subject: str, name: str) -> None:
            limits = api.ConsumerConfig(max_ack_pending=UNREAD_PACKETS_MAX, ack_wait=120)
            await jetstream.subscribe(
                subject, cb=self._on_kept_packet, durable=name, stream=stream, config=limits, manual_ack=True
            )

        await asyncio.gather(*(make(*consumer) for consumer in consumers))

    async def _on_live_packet(self, message: Msg) -> None:
        self.setup.listener.received(message.data)

    async def _on_kept_packet(self, message: Msg) -> None:
        if not self.setup.listener.leaving:
            self.setup.listener.received(message.data)
            await message.ack()

    async def _carry(self, client: Client, streams: BrokerStreams) -> None:
        """Publish until the connection fails."""
        self._unsent = asyncio.Queue()
        self._client = client
        self.setup.listener.connected(None)
        tasks = [asyncio.create_task(self._publish(client, streams)), asyncio.create_task(_ping(client))]
        if streams.clustered:
            tasks.append(asyncio.create_task(self._raise_on_new_leader(streams)))
        try:
            done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            done.pop().result()
        finally:
            for task in tasks:
                task.cancel()

    async def _publish(self, client: Client, streams: BrokerStreams) -> None:
        while client.is_connected:
            subject, packet = await self._unsent.get()
            if self._unsent.qsize() == UNSENT_PACKETS_MAX // 2:
                self.setup.listener.wake()
            if packet is None:
                await streams.clear(subject)
            elif subject:
                await client.publish(subject, packet)
            self._unsent.task_done()
        raise ConnectionResetError("the connection was closed")

    async def _raise_on_new_leader(self, streams: BrokerStreams) -> None:
        """Packets and their receipts are lost while a cluster elects a leader. Connecting anew makes up for both."""
        first = await streams.leaders(self._consumers)
        while True:
            await asyncio.sleep(PING_SECONDS)
            with contextlib.suppress(TimeoutError):  # An election is under way, or the answer is behind a file.
                if await streams.leaders(self._consumers) != first:
                    raise ConnectionResetError("the cluster has elected a new leader")


async def _ping(client: Client) -> None:
    """The client's own pings take half a minute to notice a frozen server behind TLS."""
    while True:
        await asyncio.sleep(PING_SECONDS)
        await client.flush(3 * PING_SECONDS)


async def _is_ours(url: str) -> bool:
    """Whether the server greets as `team broker` does. Only one that then proves it gets the derived password."""
    parts = urlsplit(url)
    if parts.scheme.startswith("ws") or parts.username:
        return False
    async with asyncio.timeout(CONNECT_SECONDS):
        reader, writer = await asyncio.open_connection(parts.hostname, parts.port or 4222)
        with contextlib.closing(writer):
            return f'"server_name":"{SERVER_NAME}"'.encode() in await reader.read(4096)


def _explain(what: str, error: Exception, ours: bool, connected: bool) -> Problem:
    if isinstance(error, ImportError):
        return Problem("missing_program", f"{what} needs aiohttp: install teammates with its `ws` extra")
    if isinstance(error, ssl.SSLCertVerificationError):
        if ours:
            return wrong_token(what)
        return Problem("broker_refused", f"{what} is not trusted: {error.verify_message}")
    if "authorization" in str(error).lower():
        return Problem("broker_refused", f"{what} wants a login: write it in the URL, as USER:PASSWORD@HOST:PORT")
    if isinstance(error, nats.errors.SecureConnWantedError):
        return Problem("broker_refused", f"{what} has no TLS: turn it on there, or write nats:// for tls://")
    if getattr(error, "err_code", None) == NO_LEADER or (connected and isinstance(error, TimeoutError)):
        return Problem("unreachable", f"{what} is up, but the team's streams there do not answer")
    if isinstance(error, ServiceUnavailableError):
        return Problem("broker_refused", f"{what} has no JetStream: start it with -js")
    if isinstance(error, APIError):
        return Problem("broker_refused", f"{what} refuses the team's streams: {error.description}")
    return unreachable(what, error)
