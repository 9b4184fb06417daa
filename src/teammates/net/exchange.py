"""The exchange decides what the link sends, acknowledges and sends again, and which machines are reachable.

It has no socket and no clock, so that a simulation can run it.

Records leave in batches, a few at a time. The receiver's cursor, which comes back in every envelope, acknowledges
them. A stream goes back to its first unacknowledged record when there is a new connection, or when the other machine
shows that it has heard later envelopes and still lacks the batch. So only a loss causes a repeat, never a slow path.

A machine is reachable while it echoes our recent stamps. An envelope that was replayed or stored for long therefore
delivers its records, which the cursor makes harmless, but is no sign of life.

If a machine has a record from us that we never wrote, or says that we have acknowledged one that we lack, our store
has been put back to an earlier time. We then take in nothing more, and the link goes on as a new machine.
"""

from math import inf
from typing import Protocol

from msgspec import msgpack

from teammates.engine.engine import Engine
from teammates.engine.machines import meeting, reaching, streams
from teammates.engine.transaction import Tx
from teammates.net.envelopes import PIECE_BYTES_MAX, STREAM_KINDS, Batch, Credential, Envelope, Piece, StreamKind
from teammates.net.remotes import Remote
from teammates.protocol.limits import LOCK_SECONDS, SILENCE_SECONDS
from teammates.protocol.records import FILE_STREAM, MAIL_STREAM

HEARTBEAT_SECONDS = 3.0
BATCH_BYTES = 64 * 1024  # Applying this much holds the receiver's lock for some tens of milliseconds.
BATCHES_IN_FLIGHT = 4  # For each stream. Few, so that records gather into batches and a file cannot crowd out mail.
BURST_RECORDS = 12  # More than a request and its answer take. After this many without a pause, more will follow.
GATHER_SECONDS = 0.02  # In such a burst the next batch waits this long, so that records share a sync and a seal.
NEWCOMER_SECONDS = 3 * SILENCE_SECONDS  # A machine that is lost this soon after another came may not have greeted it.
STEP_LOCK_SECONDS = 0.6  # A step's wait for the lock. It is short, since the link answers nobody meanwhile.


class Wire(Protocol):
    """Sealing and a transport, as one. `Transport` describes each of these."""

    stores: bool

    def ready(self, machine: str) -> bool: ...

    def send(self, machine: str, envelope: Envelope, stream_kind: StreamKind | None) -> None: ...


class Exchange:
    """Tell it what has happened, then call `step`, which alone touches the store and the wire."""

    def __init__(self, credential: Credential, engine: Engine, wire: Wire) -> None:
        self.credential = credential
        self.remotes: dict[str, Remote] = {}
        self.on = True  # False once the user has turned the network off.
        self.gather_until = 0.0  # No mail leaves before this.
        self.is_copy = False  # True once another machine has shown that the store is behind what it once was.
        self.piece_bytes = PIECE_BYTES_MAX  # Less at a broker that takes only small messages.
        self._engine = engine
        self._wire = wire
        self._flows_are_current = False  # Whether the flows have the numbers that the store has committed.
        self._timers_from: float | None = None  # The store changes this whenever this machine has been away.
        self._stamp = 0.0  # Of the last envelope that was sent.
        self._stamp_before_absence = -inf
        self._next_heartbeat_at = 0.0
        self._batches_sent = 0

    # What has happened

    def received(self, credential: Credential, envelope: Envelope | None, now: float) -> bool:
        """Take in a packet. Returns whether it calls for a step, which a heartbeat between idle machines does not.

        Raises ValueError for a batch that does not decode.
        """
        remote = self.remotes.get(credential.machine)
        if remote is None or remote.credential.store != credential.store:
            remote = self.remotes[credential.machine] = Remote(credential, ack_due=self._wire.stores)
            self._flows_are_current = False
        if envelope is None or envelope.store != self.credential.store:
            return True
        was_at_rest = self._flows_are_current and remote.is_at_rest(now)
        remote.take_cursors(envelope, now)
        if (credential.run, envelope.stamp) > remote.newest:
            remote.newest = (credential.run, envelope.stamp)
            self._take_newest(remote, envelope, now)
        if envelope.piece:
            remote.take_piece(credential.run, envelope.piece)
        return not (was_at_rest and remote.is_at_rest(now))

    def _take_newest(self, remote: Remote, envelope: Envelope, now: float) -> None:
        """Only a machine's newest envelope says how things stand with it."""
        remote.newest_at = now
        remote.mail_end = envelope.mail_end
        echo = envelope.echo
        if envelope.goodbye:
            remote.heard_at = -inf
        elif echo and echo.run == self.credential.run and echo.age < SILENCE_SECONDS:
            remote.take_echo(echo, now)
            if envelope.hurry or not remote.reachable:
                remote.envelope_due = True
            if remote.catch_up_to is None and echo.stamp > self._stamp_before_absence:
                remote.catch_up_to = envelope.mail_end
        else:
            remote.envelope_due = True  # It has not heard from this run lately, so do not keep it waiting.

    def connected(self, machine: str | None) -> None:
        """There is a new connection to a machine, or with None to all, so whatever was in flight is sent again."""
        for remote in self.remotes.values():
            if machine in (None, remote.machine):
                remote.envelope_due = True
                remote.repeated = False
                if self._wire.stores:  # The broker has dropped what it kept from us, with our last acknowledgement.
                    remote.ack_due = True
                for flow in remote.flows:
                    flow.in_flight.clear()

    def lost(self, machine: str, now: float) -> None:
        """A failure detector's word counts once a heartbeat is overdue: it also gives up on a machine behind NAT."""
        remote = self.remotes.get(machine)
        if remote and now - remote.heard_at > HEARTBEAT_SECONDS + 1:
            remote.heard_at = -inf

    def left_with_repeats(self, now: float) -> list[str]:
        """The machines that have gone away, and for which a wire that stores may keep some records twice."""
        if not self._wire.stores:
            return []
        return [remote.machine for remote in self.remotes.values() if remote.repeated and now >= remote.silent_at]

    # Steps

    def step(self, now: float, lock_seconds: float = STEP_LOCK_SECONDS) -> float:
        """Run one transaction, then send what it allows. Returns when to call again if nothing else happens."""
        is_heartbeat = now >= self._next_heartbeat_at
        with self._engine.within(lock_seconds) as tx:
            self.on = bool(tx.settings.networked)
            if is_heartbeat or tx.now - tx.settings.link_ticked_at > SILENCE_SECONDS:  # The wall clock can jump.
                streams.tick(tx)
            self._update_store(tx, now)
            batches = self._take_batches(tx, now)
        self._flows_are_current = True
        # Only now are the cursors and the records on disk, so only now may others hear of them.
        for remote, stream_kind, batch in batches:
            self._send_batch(remote, stream_kind, batch, now)
        for remote in self.remotes.values():
            if (is_heartbeat or remote.envelope_due or remote.ack_due) and self._wire.ready(remote.machine):
                self._send(remote, now)
        if is_heartbeat:
            self._next_heartbeat_at = now + HEARTBEAT_SECONDS
        return self._next_step_at(now, timer_at=now + tx.due - tx.now)

    def leave(self, now: float) -> bool:
        """Say goodbye, and hand over what the wire can take. Returns whether there is more for a wire that stores."""
        remotes = self.remotes.values()
        for remote in remotes:
            remote.heard_at = -inf
        self.gather_until = now
        self.step(now, LOCK_SECONDS)  # No later step makes up for this one.
        for remote in remotes:
            if self._wire.ready(remote.machine):
                self._send(remote, now, goodbye=True)
        return self._wire.stores and any(flow.sent < flow.written for remote in remotes for flow in remote.flows)

    def _next_step_at(self, now: float, timer_at: float) -> float:
        remotes = self.remotes.values()
        if any(self._can_send(remote, stream_kind) for stream_kind in STREAM_KINDS for remote in remotes):
            return max(now, self.gather_until)
        silences = (remote.silent_at for remote in remotes if remote.reachable)
        return min(self._next_heartbeat_at, timer_at, *silences)

    # Into the store

    def _update_store(self, tx: Tx, now: float) -> None:
        """Bring the store up to date with what was heard. If the transaction fails, only `arrived` is lost."""
        self._notice_absence(tx, now)
        if not self._flows_are_current:
            self._read_flows(tx, now)
        self._flows_are_current = False  # Until this transaction has committed.
        stored = {machine.id: (machine.store, bool(machine.reachable)) for machine in tx.machines()}
        lost = set()
        for machine, remote in self.remotes.items():
            credential = remote.credential
            remote.reachable = now < remote.silent_at
            if not remote.reachable:
                remote.catch_up_to = None
            store, was_reachable = stored.get(machine, ("", False))
            if store != credential.store:
                remote.met_at = now
            elif was_reachable and not remote.reachable:
                lost.add(machine)
            if (store, was_reachable) != (credential.store, remote.reachable):
                meeting.meet(tx, machine, credential.store, credential.name, credential.family)
                reaching.set_reachable(tx, machine, remote.reachable)
            self._store_acknowledgements(tx, remote)
            if remote.arrived:
                self._store_batches(tx, remote)
        if lost:
            self._tell_newcomers(tx, lost, now)
        self._read_flows(tx, now)
        if tx.catching_up:
            self._finish_catching_up(tx)
        tx.posted = False  # What was posted so far goes out in this step, and need not ring for another.

    def _notice_absence(self, tx: Tx, now: float) -> None:
        """If this machine has been away, what it heard before says nothing of how things are now."""
        if self._timers_from != tx.settings.timers_from or now - self._stamp > SILENCE_SECONDS:
            self._timers_from = tx.settings.timers_from
            self._stamp_before_absence = self._stamp
            for remote in self.remotes.values():
                remote.catch_up_to = None
                remote.envelope_due = True

    def _tell_newcomers(self, tx: Tx, lost: set[str], now: float) -> None:
        """When they were greeted, these machines still counted as reachable, and so were left to speak for themselves.

        One whose disk had just filled, or whose link had just died, has not done so.
        """
        absent = [machine for machine in tx.machines() if machine.id in lost]
        for remote in self.remotes.values():
            if now - remote.met_at < NEWCOMER_SECONDS and remote.machine not in lost:
                meeting.send_absent_machines(tx, remote.machine, absent)

    def _store_acknowledgements(self, tx: Tx, remote: Remote) -> None:
        for stream_kind, flow in enumerate(remote.flows):
            if flow.its_acked > flow.received:  # We have acknowledged a record that we now lack.
                self.is_copy = True
            if flow.its_cursor > flow.acked:
                we_wrote_it = streams.acked(tx, remote.machine, stream_kind, flow.its_cursor, flow.its_tag)
                if not we_wrote_it:
                    self.is_copy = True

    def _store_batches(self, tx: Tx, remote: Remote) -> None:
        arrived = remote.arrived
        remote.arrived = []
        if not self.is_copy:
            for stream_kind, batch in arrived:
                streams.receive(tx, remote.machine, stream_kind, batch)

    def _finish_catching_up(self, tx: Tx) -> None:
        for remote in self.remotes.values():
            if remote.catch_up_to is not None and remote.flows[MAIL_STREAM].received >= remote.catch_up_to:
                reaching.caught_up(tx, remote.machine)

    # Out of the store

    def _read_flows(self, tx: Tx, now: float) -> None:
        for stream in streams.streams(tx):
            remote = self.remotes.get(stream.machine)
            if remote is None or remote.credential.store != stream.store:
                continue
            flow = remote.flows[stream.stream_kind]
            if stream.acked != flow.acked or flow.acked >= flow.written or not remote.reachable:
                flow.moved_at = now
            if stream.received != flow.received:
                tx.durable = True  # We are about to acknowledge it, and an earlier run may have died before its sync.
            flow.received = stream.received
            flow.received_tag = stream.received_tag
            flow.written = stream.written
            flow.acked = stream.acked
            while flow.in_flight and flow.in_flight[0] <= flow.acked:
                flow.in_flight.popleft()

    def _take_batches(self, tx: Tx, now: float) -> list[tuple[Remote, StreamKind, Batch]]:
        """The batches to send in this step, mail first. They count as in flight from now on."""
        stream_kinds = (FILE_STREAM,) if now < self.gather_until else STREAM_KINDS
        batches = []
        for stream_kind in stream_kinds:
            for remote in self.remotes.values():
                taken = 0
                while taken < BATCHES_IN_FLIGHT and self._can_send(remote, stream_kind):
                    batches.append((remote, stream_kind, self._take_batch(tx, remote, stream_kind, now)))
                    taken += 1
        return batches

    def _take_batch(self, tx: Tx, remote: Remote, stream_kind: StreamKind, now: float) -> Batch:
        flow = remote.flows[stream_kind]
        batch = streams.outgoing(tx, remote.machine, stream_kind, flow.sent, BATCH_BYTES)
        if not flow.in_flight:
            flow.waiting_since = now
            flow.paused_at = flow.acked
        flow.in_flight.append(_last_number(batch))
        return batch

    def _can_send(self, remote: Remote, stream_kind: StreamKind) -> bool:
        flow = remote.flows[stream_kind]
        if flow.sent >= flow.written:
            return False
        goes_to_storage = self._wire.stores and not remote.reachable  # Then no acknowledgement is to be waited for.
        return (goes_to_storage or len(flow.in_flight) < BATCHES_IN_FLIGHT) and self._wire.ready(remote.machine)

    # Onto the wire

    def _send_batch(self, remote: Remote, stream_kind: StreamKind, batch: Batch, now: float) -> None:
        self._batches_sent += 1
        data = msgpack.encode(batch)
        for offset in range(0, len(data), self.piece_bytes):
            part = data[offset : offset + self.piece_bytes]
            self._send(remote, now, Piece(stream_kind, self._batches_sent, offset, len(data), part))
        if stream_kind == MAIL_STREAM and _last_number(batch) - remote.flows[MAIL_STREAM].paused_at >= BURST_RECORDS:
            self.gather_until = now + GATHER_SECONDS

    def _send(self, remote: Remote, now: float, piece: Piece | None = None, *, goodbye: bool = False) -> None:
        self._stamp = max(now, self._stamp + 1e-6)  # No two envelopes share a stamp.
        mail, files = remote.flows
        envelope = Envelope(
            store=remote.credential.store,
            stamp=self._stamp,
            echo=remote.echo(now),
            cursors=(mail.received, files.received),
            mail_end=mail.written,
            piece=piece,
            goodbye=goodbye,
            tags=(mail.received_tag, files.received_tag),
            acked=(mail.acked, files.acked),
            hurry=remote.catch_up_to is None,
        )
        kept_with = None
        if piece:
            kept_with = piece.stream_kind
        elif remote.ack_due and not remote.reachable:
            kept_with = MAIL_STREAM  # A machine that is away finds its acknowledgement when it comes back.
        self._wire.send(remote.machine, envelope, kept_with)
        remote.envelope_due = False
        remote.ack_due = False


def _last_number(batch: Batch) -> int:
    return batch[-1][0]
