"""In broker mode packets go through a NATS server with JetStream, which keeps them for machines that are away.

These are the subjects, where KIND is the number of the mail stream or the file stream:

    team.ID.kept.MACHINE.KIND.SENDER   a work queue; the recipient takes a packet off once it is on its own disk
    team.ID.card.MACHINE               the newest credential of each machine, under a name that every version knows
    team.ID.live.MACHINE               heartbeats, and what the broker has no room for; neither is kept

Nothing rests on the server's word: records stay in the sender's store until the recipient acknowledges them.
A sender that connects sends all of those again, so it first clears what it left before.
"""

import asyncio
import contextlib
import logging
import time
from functools import partial
from math import inf

import nats.errors
from msgspec.structs import replace
from nats.aio.msg import Msg
from nats.js import api
from nats.js.errors import APIError, NotFoundError

from teammates.net import refusals
from teammates.net.envelopes import PACKET_BYTES_MAX, PIECE_BYTES_MAX, StreamKind
from teammates.net.intake import Intake
from teammates.net.jetstream import BrokerStreams, TokenSource
from teammates.net.nats_client import ANSWER_SECONDS, NatsClient
from teammates.net.problem import Problem
from teammates.net.publishing import Outgoing, Publisher
from teammates.net.settings import without_password
from teammates.net.status import Symptom
from teammates.net.transport import CONNECT_SECONDS, Setup, Transport, back_off

log = logging.getLogger(__name__)

UNREAD_PACKETS = 32  # For each kind of stream, until a batch has more. It bounds what a backlog sends at once.
PAYLOAD_BYTES_MIN = 4096  # The server's own answers about a stream need about half of this.
PING_SECONDS = 5
ELECTION_SECONDS = 12
IDLE_CONSUMER_SECONDS = 30  # Then the server deletes it. A link makes new ones whenever it connects.
STEADY_SECONDS = 10  # A connection that ends sooner has been dropped.
DROPS_TO_REPORT = 3
UNACKNOWLEDGED_SECONDS = 120  # Then the server sends a packet again.
TRIAL_SECONDS = 60  # Between two tries of a full broker, while it shows no more room.
_TOKEN_IGNORED = "wants no login, so it ignores the token in the URL and lets anyone in"
_TOKEN_IGNORED_FIX = "leave the token out of --url, or have the server ask for it"


class Broker(Transport):
    stores = True

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.seed = without_password(setup.settings.url)
        self._machine = setup.identity.machine
        self._prefix = f"team.{setup.secrets.team_id}"
        self._publisher: Publisher | None = None  # While there is a connection.
        self._credentials_at_broker = 1
        self._has_connected = False
        self._connected_at = -inf
        self._drops = 0  # In a row.
        self._last_drop: Problem | None = None
        self._unreplicated = ""
        self._ignores_token = False
        self._other_teams = 0  # At the broker. They are counted only while no other machine has come.

    async def run(self) -> None:
        self.started = True
        urls = self.setup.settings.url.split(",")
        turn = 0
        failures = 0
        while True:
            url = urls[turn % len(urls)]
            problem = await self._serve(url)
            route = without_password(url)
            if str(problem) != str(self.tries.get(route)):
                log.info("%s", problem)
            self.tries[route] = problem
            if self._connected_at > -inf:
                self._drops = 0 if self._is_steady else self._drops + 1
                self._last_drop = problem
                self._connected_at = -inf
                failures = self._drops * len(urls)
            turn += 1
            failures += 1
            await back_off(failures // len(urls))

    def ready(self, machine: str) -> bool:
        return self._publisher is not None and self._publisher.has_room

    def send(self, machine: str, packet: bytes, stream_kind: StreamKind | None) -> None:
        subject = f"live.{machine}" if stream_kind is None else f"kept.{machine}.{stream_kind}.{self._machine}"
        if self._publisher:
            self._publisher.put(Outgoing(machine, f"{self._prefix}.{subject}", packet))

    def discard(self, machine: str) -> None:
        if self._publisher:
            self._publisher.put(Outgoing(machine, f"{self._prefix}.kept.{machine}.*.{self._machine}", None))

    async def flush(self) -> None:
        if self._publisher:
            await self._publisher.flush()

    @property
    def online(self) -> bool:
        return self._publisher is not None

    @property
    def expected(self) -> int:
        return self._credentials_at_broker - 1  # One is our own.

    @property
    def _is_steady(self) -> bool:
        return self._connected_at > -inf and time.monotonic() - self._connected_at > STEADY_SECONDS

    def symptoms(self) -> list[Symptom]:
        found = []
        if self._drops >= DROPS_TO_REPORT and not self._is_steady:
            text = f"the connection keeps failing: {self._last_drop}"
            found.append(Symptom("fault", text, "mend the cause, and the link goes on by itself"))
        if self._publisher and self._publisher.refused:
            text = f"the broker does not keep mail for machines that are away: {self._publisher.refusal}"
            fix = "raise the limit at the broker, or bring back or remove the machine whose mail fills it"
            found.append(Symptom("fault", text, fix))
        if self._unreplicated:
            text = f"the team's streams have one replica, so mail stops if that node does: {self._unreplicated}"
            found.append(Symptom("remark", text, "allow three replicas; the link tries again when it next connects"))
        if self._ignores_token:
            found.append(Symptom("remark", f"the broker {_TOKEN_IGNORED}", _TOKEN_IGNORED_FIX))
        if self._other_teams:
            text = "nobody else has come to the broker with this token and team name, though other teams have"
            fix = "if the team should be there already, this is a wrong token or name: join with an invite"
            found.append(Symptom("remark", f"{text}; {fix}", "else wait for the others"))
        return found

    # One connection

    async def _serve(self, url: str) -> Problem:
        """Connect, and carry packets for as long as that works. Returns why it no longer does."""
        client = NatsClient()
        try:
            await client.open(url, self.setup.settings, self.setup.secrets)
            streams = BrokerStreams(client.jetstream(timeout=CONNECT_SECONDS), self.setup.secrets.team_id)
            publisher = Publisher(client, streams, self.setup.listener.wake)
            await self._prepare(client, streams)
            await self._introduce(client, streams, publisher)
            intakes = await self._subscribe(client, streams)
            raise await self._carry(client, streams, publisher, intakes)
        except (OSError, ImportError, Problem, nats.errors.Error) as error:
            return refusals.explain(f"the broker at {without_password(url)}", error, client, self.setup.settings)
        finally:
            self._publisher = None
            with contextlib.suppress(OSError, nats.errors.Error):
                await asyncio.wait_for(client.close(), 1)

    async def _prepare(self, client: NatsClient, streams: BrokerStreams) -> None:
        """Make the team's streams, read their limits, and clear what is out of date there."""
        settings = self.setup.settings
        await client.flush(CONNECT_SECONDS)  # The account's limit on a payload comes before this answer.
        _check_payload(client.max_payload)
        self._ignores_token = client.has_token and not client.wants_login
        if self._ignores_token and "url" in settings.untried and not self._has_connected:
            raise Problem("broker_refused", f"it {_TOKEN_IGNORED}; {_TOKEN_IGNORED_FIX}")
        await streams.make(settings.replaced, self._token_source(client))
        self._unreplicated = streams.unreplicated
        packet_bytes = min(client.max_payload, streams.packet_bytes_max or PACKET_BYTES_MAX, PACKET_BYTES_MAX)
        _check_payload(packet_bytes)
        self.piece_bytes = packet_bytes - (PACKET_BYTES_MAX - PIECE_BYTES_MAX)

        await streams.clear(f"{self._prefix}.kept.*.*.{self._machine}")
        for machine in (self._machine, *self.setup.removed):
            await streams.clear(f"{self._prefix}.kept.{machine}.*")  # Version 1 did not name the sender.
        if self.setup.removed and not self._has_connected:  # Later, one may have returned.
            await streams.forget(self.setup.removed)
        if (settings.invited or settings.untried) and not self._has_connected:
            # From now on this machine may make the streams again, should the broker lose them.
            replace(settings, invited=False, untried=()).save(self.setup.folder.settings)
        self._has_connected = True

    def _token_source(self, client: NatsClient) -> TokenSource:
        if self._has_connected or client.is_ours:  # The certificate of `team broker` has proved the token.
            return "settled"
        if self.setup.settings.invited:
            return "invite"
        return "typed" if "token" in self.setup.settings.untried else "settled"

    async def _introduce(self, client: NatsClient, streams: BrokerStreams, publisher: Publisher) -> None:
        """A full broker may refuse the credential. The others then learn it from this machine's heartbeats."""
        jetstream = client.jetstream(timeout=CONNECT_SECONDS)
        card = Outgoing(self._machine, streams.card_subject(self._machine), self.setup.hello)
        try:
            await jetstream.publish(card.subject, self.setup.hello)
        except APIError as error:
            publisher.note_refusal(card, str(error.description))
        self._credentials_at_broker = (await jetstream.stream_info(streams.credentials)).state.messages
        is_alone = self._credentials_at_broker <= 1 and not self.setup.settings.replaced and not self.setup.removed
        self._other_teams = len(await streams.other_teams()) if is_alone and not client.is_ours else 0

    async def _subscribe(self, client: NatsClient, streams: BrokerStreams) -> list[Intake]:
        """A new consumer starts at the oldest packet left, so those that a crashed run took come first, in order."""
        await client.subscribe(streams.live_subject(self._machine), cb=self._on_live_packet)
        await streams.delete_consumers(self._machine)

        # With a node down, a new consumer may have to elect its leader, so all are made at once and given time.
        jetstream = client.jetstream(timeout=ELECTION_SECONDS if streams.clustered else CONNECT_SECONDS)

        window = min(UNREAD_PACKETS, streams.unread_max or UNREAD_PACKETS)

        async def make(stream: str, name: str, subject: str) -> Intake:
            limits = api.ConsumerConfig(
                max_ack_pending=window,
                ack_wait=UNACKNOWLEDGED_SECONDS,
                inactive_threshold=IDLE_CONSUMER_SECONDS,
            )
            intake = Intake(self.setup.listener, window, streams.unread_max, partial(streams.widen, stream, name))
            take = partial(self._on_kept_packet, intake)
            await jetstream.subscribe(subject, cb=take, durable=name, stream=stream, config=limits, manual_ack=True)
            return intake

        return await asyncio.gather(*(make(*consumer) for consumer in streams.consumers_of(self._machine)))

    async def _on_live_packet(self, message: Msg) -> None:
        self.setup.listener.received(message.data)

    async def _on_kept_packet(self, intake: Intake, message: Msg) -> None:
        if not message.subject.endswith(self._machine):
            self._other_teams = 0
        await intake.add(message)

    async def _carry(
        self, client: NatsClient, streams: BrokerStreams, publisher: Publisher, intakes: list[Intake]
    ) -> Exception:
        """Carry packets until the connection fails. Returns the cause."""
        self.tries |= dict.fromkeys(self.setup.settings.routes)
        self._publisher = publisher
        self._connected_at = time.monotonic()
        self.setup.listener.connected(None)
        work = (publisher.run(), _ping(client, publisher), self._watch(streams), self._await_room(streams, publisher))
        tasks = [asyncio.create_task(each) for each in (*work, *(intake.run() for intake in intakes))]
        for task in tasks:
            task.add_done_callback(client.fail_with_task)
        try:
            return await asyncio.shield(client.failure)
        finally:
            for task in tasks:
                task.cancel()

    async def _watch(self, streams: BrokerStreams) -> None:
        """Packets are lost while a cluster elects a leader, or a consumer is gone. Connecting anew makes up for it."""
        first = None
        while True:
            try:
                leaders = await streams.leaders(self._machine)
            except NotFoundError as error:
                raise ConnectionResetError("a stream or consumer of the team was deleted") from error
            except TimeoutError:
                pass  # An election is under way, or the answer is behind a file.
            else:
                first = first or leaders
                if leaders != first:
                    raise ConnectionResetError("the cluster has elected a new leader")
            await asyncio.sleep(PING_SECONDS)

    async def _await_room(self, streams: BrokerStreams, publisher: Publisher) -> None:
        """When a broker that was full has room again, leave there what it has missed."""
        last_room = -inf
        tried_at = -inf
        while True:
            await asyncio.sleep(PING_SECONDS)
            if not publisher.refused:
                last_room = -inf
                continue
            with contextlib.suppress(TimeoutError):
                room = await streams.room()
                has_grown = room > last_room
                last_room = room
                if has_grown or time.monotonic() - tried_at > TRIAL_SECONDS:
                    tried_at = time.monotonic()
                    size = max(len(outgoing.packet or b"") for outgoing in publisher.refused.values())
                    if await streams.would_keep(size, self._machine):
                        self._send_refused_again(publisher)

    def _send_refused_again(self, publisher: Publisher) -> None:
        log.info("the broker has room again")
        refused, publisher.refused = publisher.refused, {}
        for outgoing in refused.values():
            if outgoing.machine == self._machine:
                publisher.put(outgoing)  # The credential.
        for machine in {outgoing.machine for outgoing in refused.values()} - {self._machine}:
            self.discard(machine)
            self.setup.listener.connected(machine)


async def _ping(client: NatsClient, publisher: Publisher) -> None:
    """The client's own pings take half a minute to notice a frozen server behind TLS."""
    while True:
        await asyncio.sleep(PING_SECONDS)
        await client.flush(ANSWER_SECONDS)
        if publisher.is_overdue:
            raise TimeoutError


def _check_payload(limit: int) -> None:
    if limit < PAYLOAD_BYTES_MIN:
        cure = f"raise max_payload, or the stream's max_msg_size, to {PAYLOAD_BYTES_MIN} or more"
        raise Problem("broker_refused", f"it takes messages of only {limit} bytes; {cure}")
