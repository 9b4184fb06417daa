"""The link's logic: what to send, acknowledge and send again, and who is reachable. It has no socket and no clock.

Records leave in batches, a few at a time. The receiver's cursor, which comes back in every frame, acknowledges
them. A stream_kind goes back to its first unacknowledged record when there is a new connection, or when the peer shows
that it has heard later frames and still lacks the batch. So a slow path never causes a repeat; only a loss does.

A machine is reachable while it echoes our recent stamps. A replayed or long-stored frame therefore delivers its
records, which the cursor makes harmless, but is no sign of life.

If a machine has a record from us that we never wrote, or says that we have acknowledged one that we lack, our store
has been put back to an earlier time. Nothing more is taken from it, and the link goes on as a new machine.
"""

from collections import deque
from dataclasses import dataclass, field
from math import inf
from typing import Protocol

from msgspec import msgpack

from teammates.engine.engine import Engine
from teammates.engine.machines import meeting, reaching, streams
from teammates.engine.transaction import Tx
from teammates.net.frames import PIECE_BYTES_MAX, STREAM_KINDS, Batch, Card, Echo, Frame, Piece, StreamKind
from teammates.protocol.limits import SILENCE_SECONDS

HEARTBEAT_SECONDS = 3.0
RESEND_SECONDS = 2.0  # How far heartbeats may overtake a batch, as they can through a broker.
BATCH_BYTES = 64 * 1024  # Applying this much holds the receiver's lock for some tens of milliseconds.
BATCHES_IN_FLIGHT = (
    4  # For each stream_kind. Few, so that records gather into batches and a file cannot crowd out mail.
)
BURST_RECORDS = 12  # More than a request and its answer take. After this many without a pause more will follow,
GATHER_SECONDS = 0.02  # so the next batch waits this long to share its syncs and its seal.


class Wire(Protocol):
    """Sealing and a transport, as one."""

    stores: bool

    def ready(self, machine: str) -> bool: ...

    def send(self, machine: str, frame: Frame, stream_kind: StreamKind | None) -> None: ...


@dataclass
class Flow:
    """One stream_kind, both ways. The numbers are the store's, as of the last step."""

    received: int = 0
    received_tag: int = 0
    written: int = 0
    acked: int = 0
    claimed: int = 0  # The highest cursor that the peer has sent,
    claimed_tag: int = 0  # and the tag that it has there.
    confirmed: int = 0  # The highest cursor that it says we have sent.
    in_flight: deque[int] = field(default_factory=deque)  # The last record of each batch.
    waiting_since: float = 0.0
    moved_at: float = 0.0  # When it last had an acknowledgement, no backlog, or nobody to send to.
    paused_at: int = 0  # The last record after which nothing was in flight.
    batch: tuple[int, int] = (0, 0)  # The peer's run, and its number for the batch that `part` is the start of.
    part: bytearray = field(default_factory=bytearray)

    @property
    def sent(self) -> int:
        return self.in_flight[-1] if self.in_flight else self.acked


@dataclass
class Peer:
    card: Card
    reachable: bool = False
    heard_at: float = -inf  # When, by our clock, it last showed that it hears us.
    round_trip: float | None = None
    newest: tuple[int, float] = (-1, 0.0)  # The run and stamp of its newest frame,
    newest_at: float = -inf  # and when that came.
    mail_end: int = 0
    catch_up_to: int | None = None  # Its `mail_end`, when it first answered after either of us was away.
    frame_due: bool = True
    ack_due: bool = False
    repeated: bool = False  # Whether a wire that stores may hold some records for it twice.
    flows: tuple[Flow, Flow] = field(default_factory=lambda: (Flow(), Flow()))
    arrived: list[tuple[StreamKind, Batch]] = field(default_factory=list)

    @property
    def in_step(self) -> bool:
        """Whether we have all that it last said it had for us, apart from files."""
        return self.reachable and self.flows[0].received >= self.mail_end

    def stalled_seconds(self, now: float) -> float:
        """How long it has been reachable with a backlog, and acknowledged none of it."""
        if now >= self.heard_at + SILENCE_SECONDS:
            return 0
        return max((now - flow.moved_at for flow in self.flows if flow.acked < flow.written), default=0)


class Exchange:
    """Tell it what has happened, then call `step`, which alone touches the store and the wire."""

    def __init__(self, card: Card, engine: Engine, wire: Wire) -> None:
        self.card = card
        self.peers: dict[str, Peer] = {}
        self.on = True  # False once the user has turned the network off.
        self.gather_until = 0.0  # No mail leaves before this.
        self.is_copy = False  # True once another machine has shown that the store is behind what it once was.
        self._engine = engine
        self._is_current = False  # Whether the flows have the numbers that the store has committed.
        self._woke: float | None = None  # Changes in the store whenever this machine has been away.
        self._stamp_before_waking = -inf
        self._wire = wire
        self._heartbeat_at = 0.0
        self._stamp = 0.0
        self._batches = 0

    def received(self, card: Card, frame: Frame | None, now: float) -> None:
        """Raises ValueError for a batch that does not decode."""
        peer = self.peers.get(card.machine)
        if peer is None or peer.card.store != card.store:
            peer = self.peers[card.machine] = Peer(card, ack_due=self._wire.stores)
            self._is_current = False
        if frame is None or frame.store != self.card.store:
            return
        for flow, cursor, tag, acked in zip(peer.flows, frame.cursors, frame.tags, frame.acked, strict=True):
            if cursor > flow.claimed:
                flow.claimed, flow.claimed_tag, flow.waiting_since = cursor, tag, now
            flow.confirmed = max(flow.confirmed, acked)
        if (card.run, frame.stamp) > peer.newest:
            peer.newest, peer.newest_at, peer.mail_end = (card.run, frame.stamp), now, frame.mail_end
            self._heard(peer, frame, now)
        if frame.piece:
            self._gather(peer, card.run, frame.piece)

    def connected(self, machine: str | None) -> None:
        for peer in self.peers.values():
            if machine in (None, peer.card.machine):
                peer.frame_due, peer.repeated = True, False
                peer.ack_due |= self._wire.stores  # What it held from us is gone, with our last acknowledgement.
                for flow in peer.flows:
                    flow.in_flight.clear()

    def left_with_repeats(self, now: float) -> list[str]:
        """The machines that went away while their backlog was being sent a second time."""
        return [id for id, peer in self.peers.items() if peer.repeated and now >= peer.heard_at + SILENCE_SECONDS]

    def lost(self, machine: str, now: float) -> None:
        """A failure detector's word counts once a heartbeat is overdue: it also gives up on a machine behind NAT."""
        if (peer := self.peers.get(machine)) and now - peer.heard_at > HEARTBEAT_SECONDS + 1:
            peer.heard_at = -inf

    def step(self, now: float) -> float:
        """One transaction, then what it allows to be sent. Returns when to call again if nothing else happens."""
        heartbeat = now >= self._heartbeat_at
        with self._engine as tx:
            self.on = bool(tx.settings.networked)
            if heartbeat or tx.now - tx.settings.link_ticked_at > SILENCE_SECONDS:  # The wall clock can jump.
                streams.tick(tx)
            self._apply(tx, now)
            batches = [
                (peer, stream_kind, batch)
                for stream_kind in (STREAM_KINDS[1:] if now < self.gather_until else STREAM_KINDS)
                for peer in self.peers.values()
                for batch in self._next_batches(tx, peer, stream_kind, now)
            ]
        self._is_current = True
        # Only now are the cursors and the records on disk.
        for peer, stream_kind, batch in batches:
            self._send_batch(peer, stream_kind, batch, now)
            if stream_kind == 0 and batch[-1][0] - peer.flows[0].paused_at >= BURST_RECORDS:
                self.gather_until = now + GATHER_SECONDS
        for peer in self.peers.values():
            if (heartbeat or peer.frame_due or peer.ack_due) and self._wire.ready(peer.card.machine):
                self._send(peer, now)
        if heartbeat:
            self._heartbeat_at = now + HEARTBEAT_SECONDS
        if any(self._has_room(peer, stream_kind) for stream_kind in STREAM_KINDS for peer in self.peers.values()):
            return max(now, self.gather_until)
        silences = (peer.heard_at + SILENCE_SECONDS for peer in self.peers.values() if peer.reachable)
        return min(self._heartbeat_at, now + tx.due - tx.now, *silences)

    def leave(self, now: float) -> bool:
        """Say goodbye, and hand over what there is room for. Returns whether a wire that stores could take more."""
        for peer in self.peers.values():
            peer.heard_at = -inf
        self.gather_until = now
        self.step(now)
        for peer in self.peers.values():
            if self._wire.ready(peer.card.machine):
                self._send(peer, now, goodbye=True)
        return self._wire.stores and any(it.sent < it.written for peer in self.peers.values() for it in peer.flows)

    def _heard(self, peer: Peer, frame: Frame, now: float) -> None:
        echo = frame.echo
        if frame.goodbye:
            peer.heard_at = -inf
        elif echo and echo.run == self.card.run and echo.held < SILENCE_SECONDS:
            peer.heard_at = min(echo.stamp + echo.held, now)
            peer.round_trip = now - peer.heard_at
            peer.frame_due |= frame.hurry or not peer.reachable
            if peer.catch_up_to is None and echo.stamp > self._stamp_before_waking:
                peer.catch_up_to = frame.mail_end
            for flow in peer.flows:
                if echo.stamp > flow.waiting_since + RESEND_SECONDS:
                    peer.repeated |= self._wire.stores and bool(flow.in_flight)
                    flow.in_flight.clear()
        else:
            peer.frame_due = True  # It has not heard from this run lately, so do not keep it waiting.

    def _gather(self, peer: Peer, run: int, piece: Piece) -> None:
        flow = peer.flows[piece.stream_kind]
        if piece.offset == 0:
            flow.batch, flow.part = (run, piece.batch), bytearray()
        if (flow.batch, len(flow.part)) == ((run, piece.batch), piece.offset):
            flow.part += piece.data
            if len(flow.part) >= piece.size:
                whole, flow.part = flow.part, bytearray()
                peer.arrived.append((piece.stream_kind, msgpack.decode(whole, type=Batch)))
                peer.ack_due = True

    def _apply(self, tx: Tx, now: float) -> None:
        """Bring the store up to date with what was heard. If the transaction fails, only `arrived` is lost."""
        has_slept = self._woke != tx.settings.timers_from or now - self._stamp > SILENCE_SECONDS
        if has_slept:  # What was heard before says nothing of how things are now.
            self._woke, self._stamp_before_waking = tx.settings.timers_from, self._stamp
            for peer in self.peers.values():
                peer.catch_up_to, peer.frame_due = None, True
        if not self._is_current:
            self._read_streams(tx, now)
        self._is_current = False
        known = {machine.id: (machine.store, bool(machine.reachable)) for machine in tx.machines()}
        for id, peer in self.peers.items():
            peer.reachable = now < peer.heard_at + SILENCE_SECONDS
            if not peer.reachable:
                peer.catch_up_to = None
            if known.get(id) != (peer.card.store, peer.reachable):
                meeting.meet(tx, id, peer.card.store, peer.card.name, peer.card.family)
                reaching.set_reachable(tx, id, peer.reachable)
            self._take_from(tx, peer)
        self._read_streams(tx, now)
        for id, peer in self.peers.items() if tx.catching_up else ():
            if peer.catch_up_to is not None and peer.flows[0].received >= peer.catch_up_to:
                reaching.caught_up(tx, id)
        tx.posted = False  # What was posted so far goes out in this step, and need not ring for another.

    def _take_from(self, tx: Tx, peer: Peer) -> None:
        id, arrived, peer.arrived = peer.card.machine, peer.arrived, []
        for stream_kind, flow in zip(STREAM_KINDS, peer.flows, strict=True):
            knows_it = flow.claimed <= flow.acked or streams.acked(tx, id, stream_kind, flow.claimed, flow.claimed_tag)
            self.is_copy |= flow.confirmed > flow.received or not knows_it
        for stream_kind, batch in () if self.is_copy else arrived:
            streams.receive(tx, id, stream_kind, batch)

    def _read_streams(self, tx: Tx, now: float) -> None:
        for stream in streams.streams(tx):
            peer = self.peers.get(stream.machine)
            if peer and peer.card.store == stream.store:
                flow = peer.flows[stream.stream_kind]
                if stream.acked != flow.acked or flow.acked >= flow.written or not peer.reachable:
                    flow.moved_at = now
                tx.durable |= stream.received != flow.received  # An earlier run may have died before its sync.
                flow.received, flow.received_tag = stream.received, stream.received_tag
                flow.written, flow.acked = stream.written, stream.acked
                while flow.in_flight and flow.in_flight[0] <= flow.acked:
                    flow.in_flight.popleft()

    def _has_room(self, peer: Peer, stream_kind: StreamKind) -> bool:
        flow = peer.flows[stream_kind]
        window = inf if self._wire.stores and not peer.reachable else BATCHES_IN_FLIGHT
        return flow.sent < flow.written and len(flow.in_flight) < window and self._wire.ready(peer.card.machine)

    def _next_batches(self, tx: Tx, peer: Peer, stream_kind: StreamKind, now: float) -> list[Batch]:
        flow = peer.flows[stream_kind]
        batches: list[Batch] = []
        while len(batches) < BATCHES_IN_FLIGHT and self._has_room(peer, stream_kind):
            batches.append(streams.outgoing(tx, peer.card.machine, stream_kind, flow.sent, BATCH_BYTES))
            if not flow.in_flight:
                flow.waiting_since, flow.paused_at = now, flow.acked
            flow.in_flight.append(batches[-1][-1][0])
        return batches

    def _send_batch(self, peer: Peer, stream_kind: StreamKind, batch: Batch, now: float) -> None:
        self._batches += 1
        data = msgpack.encode(batch)
        for offset in range(0, len(data), PIECE_BYTES_MAX):
            self._send(
                peer, now, Piece(stream_kind, self._batches, offset, len(data), data[offset : offset + PIECE_BYTES_MAX])
            )

    def _send(self, peer: Peer, now: float, piece: Piece | None = None, *, goodbye: bool = False) -> None:
        self._stamp = max(now, self._stamp + 1e-6)  # No two frames share a stamp.
        echo = Echo(*peer.newest, now - peer.newest_at) if peer.newest_at > -inf else None
        mail, files = peer.flows
        frame = Frame(
            store=peer.card.store,
            stamp=self._stamp,
            echo=echo,
            cursors=(mail.received, files.received),
            mail_end=mail.written,
            piece=piece,
            goodbye=goodbye,
            tags=(mail.received_tag, files.received_tag),
            acked=(mail.acked, files.acked),
            hurry=peer.catch_up_to is None,
        )
        # A machine that is away finds its acknowledgement when it comes back.
        stream_kind = piece.stream_kind if piece else STREAM_KINDS[0] if peer.ack_due and not peer.reachable else None
        self._wire.send(peer.card.machine, frame, stream_kind)
        peer.frame_due = peer.ack_due = False
