"""This is what a link keeps in memory about each other machine, and how an envelope from that machine changes it.

Nothing here touches the store or sends anything; `exchange` does both. Times are seconds on the link's own clock.
"""

from collections import deque
from dataclasses import dataclass, field
from math import inf

from msgspec import msgpack

from teammates.net.envelopes import Batch, Credential, Echo, Envelope, Piece, StreamKind
from teammates.protocol.limits import SILENCE_SECONDS
from teammates.protocol.records import MAIL_STREAM

RESEND_SECONDS = 2.0  # How far heartbeats may overtake a batch, as they can through a broker.


@dataclass
class Flow:
    """The two streams of one kind between this machine and another: one in and one out."""

    # What the store said at the last step.
    received: int = 0  # The last record that we have from the other machine.
    received_tag: int = 0
    written: int = 0  # The last record that we have for it.
    acked: int = 0  # The last of those that it has acknowledged.

    # The highest numbers that the other machine has sent.
    its_cursor: int = 0  # The last of our records that it has.
    its_tag: int = 0
    its_acked: int = 0  # The last of its records that we have acknowledged.

    # Sending.
    in_flight: deque[int] = field(default_factory=deque)  # The last record of each batch that is not acknowledged.
    waiting_since: float = 0.0  # For the next acknowledgement.
    moved_at: float = 0.0  # When it last had an acknowledgement, no backlog, or nobody to send to.
    paused_at: int = 0  # The last record after which nothing was in flight.

    # Receiving.
    partial: bytearray = field(default_factory=bytearray)  # The start of a batch whose other pieces are yet to come.
    partial_id: tuple[int, int] = (0, 0)  # The sender's run, and its number for that batch.

    @property
    def sent(self) -> int:
        """The last record that has been sent."""
        return self.in_flight[-1] if self.in_flight else self.acked

    @property
    def is_at_rest(self) -> bool:
        """Whether there is no backlog, and the other machine has said nothing that the store does not know."""
        return self.written <= self.acked and self.its_cursor <= self.acked and self.its_acked <= self.received

    def assemble(self, run: int, piece: Piece) -> Batch | None:
        """Add a piece, and return the batch if that completes it. A piece that is out of order is dropped.

        The last piece is not kept, so it may be given again if the batch could not be stored.
        """
        batch_id = (run, piece.batch)
        if piece.offset == 0:
            self.partial_id = batch_id
            self.partial = bytearray()
        if batch_id != self.partial_id or piece.offset != len(self.partial):
            return None
        if not piece.is_last:
            self.partial += piece.data
            return None
        return msgpack.decode(self.partial + piece.data, type=Batch)


@dataclass
class Remote:
    """Another machine, with one of its stores. If it starts a new store, it gets a new `Remote`."""

    credential: Credential
    reachable: bool = False  # As of the last step.
    met_at: float = -inf  # When the store first learned of it, if that was in this run.
    heard_at: float = -inf  # When it last showed that it hears us.
    round_trip: float | None = None
    newest: tuple[int, float] = (-1, 0.0)  # The run and the stamp of its newest envelope.
    newest_at: float = -inf  # When that came.
    mail_end: int = 0  # The last record of mail that it has for us.
    catch_up_to: int | None = None  # Its `mail_end`, when it first answered after either of us was away.
    envelope_due: bool = True  # It is to get an envelope before the next heartbeat.
    ack_due: bool = False  # The same, and a broker is to keep that envelope if the machine is away.
    repeated: bool = False  # Whether some records for it have been sent twice on this connection.
    flows: tuple[Flow, Flow] = field(default_factory=lambda: (Flow(), Flow()))
    arrived: list[tuple[StreamKind, Batch]] = field(default_factory=list)  # Batches that are not yet in the store.

    @property
    def machine(self) -> str:
        return self.credential.machine

    @property
    def in_step(self) -> bool:
        """Whether we have all that it last said it had for us, apart from files."""
        return self.reachable and self.flows[MAIL_STREAM].received >= self.mail_end

    @property
    def silent_at(self) -> float:
        """When it becomes unreachable, unless it is heard again."""
        return self.heard_at + SILENCE_SECONDS

    def is_at_rest(self, now: float) -> bool:
        """Whether it is reachable and caught up with, and nothing is to be stored or sent on its account."""
        if self.envelope_due or self.ack_due or self.catch_up_to is None:
            return False
        return self.in_step and now < self.silent_at and all(flow.is_at_rest for flow in self.flows)

    def stalled_seconds(self, now: float) -> float:
        """How long it has been reachable with a backlog, and acknowledged none of it."""
        if now >= self.silent_at:
            return 0
        return max((now - flow.moved_at for flow in self.flows if flow.acked < flow.written), default=0)

    def echo(self, now: float) -> Echo | None:
        """What shows this machine that we hear it."""
        if self.newest_at == -inf:
            return None
        run, stamp = self.newest
        return Echo(run, stamp, age=now - self.newest_at)

    def take_cursors(self, envelope: Envelope, now: float) -> None:
        """Cursors only rise, so even an envelope that comes late may be believed."""
        for flow, cursor, tag, acked in zip(self.flows, envelope.cursors, envelope.tags, envelope.acked, strict=True):
            if cursor > flow.its_cursor:
                flow.its_cursor = cursor
                flow.its_tag = tag
                flow.waiting_since = now
            flow.its_acked = max(flow.its_acked, acked)

    def take_echo(self, echo: Echo, now: float) -> None:
        """The machine has heard our envelope with this stamp, so it lacks any older batch because that was lost."""
        self.heard_at = min(echo.stamp + echo.age, now)
        self.round_trip = now - self.heard_at
        for flow in self.flows:
            if flow.in_flight and echo.stamp > flow.waiting_since + RESEND_SECONDS:
                self.repeated = True
                flow.in_flight.clear()

    def take_piece(self, run: int, piece: Piece) -> None:
        """Raises ValueError for a batch that does not decode."""
        batch = self.flows[piece.stream_kind].assemble(run, piece)
        if batch is not None and (piece.stream_kind, batch) not in self.arrived:  # A broker's is given until stored.
            self.arrived.append((piece.stream_kind, batch))
            self.ack_due = True
