"""The link's process: it joins the exchange to a transport, the team's bell and the clock."""

import asyncio
import logging
import os
import re
import signal
import time
from contextlib import suppress
from dataclasses import replace
from math import inf

from teammates.engine.engine import Engine
from teammates.net import status
from teammates.net.addresses import PortInUse
from teammates.net.exchange import Exchange
from teammates.net.folder import Folder
from teammates.net.frames import VERSION, Card, Frame, StreamKind
from teammates.net.keys import Identity, Secrets
from teammates.net.known import Known
from teammates.net.place import Place
from teammates.net.problem import Problem
from teammates.net.sealing import BadPacket, OtherVersion, Sealer
from teammates.net.settings import Settings
from teammates.net.transport import Moved, Setup, back_off, open_transport
from teammates.net.versions import Versions
from teammates.protocol.errors import TeamError
from teammates.system.bells import Bell

log = logging.getLogger(__name__)

LEAVE_SECONDS = 5  # For handing the rest of the mail to a broker.
STORE_RETRY_SECONDS = 1
PORT_TRIES = 3  # Before a port that we chose is given up. The last run may hold it for a moment more.
FAILURES_TO_REPORT = 3  # Of steps,
FAILURES_APART_SECONDS = 12  # each within this long of the last. One that fails on a batch fails when that comes again.


class Link:
    def __init__(self, engine: Engine, bell: Bell, store: str, identity: Identity, settings: Settings) -> None:
        self._folder, self._bell = Folder(engine.root), bell
        self._loop = asyncio.get_running_loop()
        self._born = self._loop.time()
        name = re.sub(r"[^A-Za-z0-9_-]", "-", os.uname().nodename.partition(".")[0])[:40] or "machine"
        self._card = Card(identity.machine, name, store, identity.run, identity.family)
        secrets = Secrets(settings.token, settings.team)
        self._sealer = Sealer(secrets, identity, self._card)
        self._known = Known(self._folder.known, store)
        hello, removed = self._sealer.hello, self._known.removed()
        self._setup = Setup(self._folder, settings, secrets, identity, hello, self, name, removed)
        self._transport = open_transport(self._setup)
        self.stores = self._transport.stores
        self._exchange = Exchange(self._card, engine, self)
        self._versions = Versions(self.stores)
        self._place = Place.here()
        self._fault: Problem | None = None
        self._failures, self._failed_at, self._failure = 0, -inf, ""
        self._alarm: asyncio.Handle = self._loop.call_soon(self._step)
        self._stopped = asyncio.Event()

    @property
    def is_copy(self) -> bool:
        return self._exchange.is_copy

    async def run(self) -> None:
        self._loop.add_reader(self._bell, self._rung)
        self._loop.add_signal_handler(signal.SIGTERM, self._stopped.set)
        status.write(self._folder, self._status())  # While there is room on the disk.
        carrying = asyncio.create_task(self._carry())
        await self._stopped.wait()
        with suppress(TimeoutError, TeamError):
            async with asyncio.timeout(LEAVE_SECONDS):
                while self._exchange.leave(self._now()) and self._transport.online:
                    await self._transport.flush()
                await self._transport.flush()
        carrying.cancel()
        await asyncio.wait([carrying], timeout=2)

    async def _carry(self) -> None:
        """A transport that fails is made anew: a port may come free, an address come back, a sidecar start again."""
        failures = 0
        while True:
            try:
                await self._transport.run()
            except Exception as error:
                while isinstance(error, ExceptionGroup):
                    error = error.exceptions[0]
                failures = 1 if self._transport.started else failures + 1
                self._recover(error, failures)
            self._transport = open_transport(self._setup)
            await back_off(failures)

    def _recover(self, error: Exception, failures: int) -> None:
        if isinstance(error, Moved):
            log.info("this machine is no longer at %s", self._transport.seed)
            self._fault = None
            return
        may_move = isinstance(error, PortInUse) and self._setup.settings.may_change_port
        if may_move and (failures < PORT_TRIES or self._change_port()):
            return
        fault = error if isinstance(error, Problem) else Problem("link_failed", f"the link failed: {error!r}")
        if str(fault) != str(self._fault):
            log.error("%s", fault, exc_info=None if fault is error else error)
        self._fault = fault

    def _change_port(self) -> bool:
        try:
            settings = self._setup.settings.with_free_port()
            settings.save(self._folder.settings)
        except (OSError, Problem):
            return False
        log.info("the port of %s is in use; listening on %s from now on", self._setup.settings.listen, settings.listen)
        self._setup = replace(self._setup, settings=settings)
        return True

    # The wire, for the exchange

    def ready(self, machine: str) -> bool:
        return self._transport.ready(machine)

    def send(self, machine: str, frame: Frame, stream_kind: StreamKind | None) -> None:
        self._transport.send(machine, self._sealer.seal(machine, frame), stream_kind)

    # The listener, for the transport

    @property
    def leaving(self) -> bool:
        return self._stopped.is_set()

    def received(self, packet: bytes) -> None:
        try:
            frame = self._take(packet)
        except (BadPacket, ValueError, OSError) as error:
            log.warning("dropped %.200r", str(error))
            return
        if frame and frame.piece:
            self._step()
        else:
            self.wake()

    def connected(self, machine: str | None) -> None:
        self._exchange.connected(machine)
        self.wake()

    def lost(self, machine: str) -> None:
        self._exchange.lost(machine, self._now())
        self.wake()

    def wake(self) -> None:
        self._alarm.cancel()
        self._alarm = self._loop.call_soon(self._step)

    def _take(self, packet: bytes) -> Frame | None:
        try:
            sent, frame = self._sealer.open(packet)
        except OtherVersion as other:
            if other.card is None:
                raise
            self._admit(other.card, other.version)
            if self._known.version_of(other.card.machine) == VERSION:  # It is from before an upgrade, or was changed.
                raise
            return None
        if card := self._admit(sent, VERSION):
            self._exchange.received(card, frame, self._now())
        return frame

    def _admit(self, sent: Card, version: int) -> Card | None:
        card = self._known.admit(sent, self._card.name) if sent.machine != self._card.machine else None
        if (
            card
            and self._versions.heard(card, version, self._now())
            and self._known.version_of(card.machine) != version
        ):
            log.info("%s has protocol version %d", card.name, version)
            self._known.note_version(card.machine, version)
        return card

    def _now(self) -> float:
        return self._loop.time() - self._born

    def _rung(self) -> None:
        sounds = os.read(self._bell.fileno(), 1 << 16)
        self._step()
        if self._exchange.gather_until > self._now():  # In a burst, do not wake for every message.
            self._loop.remove_reader(self._bell)
            self._loop.call_at(self._born + self._exchange.gather_until, self._loop.add_reader, self._bell, self._rung)
        if status.ASK in sounds:
            status.write(self._folder, self._status())

    def _step(self) -> None:
        if self.leaving:
            return
        for machine in self._exchange.left_with_repeats(self._now()):
            self._transport.discard(machine)
            self._exchange.connected(machine)
        try:
            again = self._exchange.step(self._now())
        except Exception as error:  # A full disk or a stopped lock holder may pass, and nothing was acknowledged.
            log.error("%s", error, exc_info=not isinstance(error, TeamError))
            self._count_failure(error)
            again = self._now() + STORE_RETRY_SECONDS
            self._exchange.on = not (isinstance(error, TeamError) and error.code == "team_gone")
        self._alarm.cancel()
        self._alarm = self._loop.call_at(self._born + again, self._step)
        if self.is_copy or not self._exchange.on:
            self._stopped.set()

    def _count_failure(self, error: Exception) -> None:
        now = self._now()
        self._failures = self._failures + 1 if now - self._failed_at < FAILURES_APART_SECONDS else 1
        self._failed_at, self._failure = now, str(error) if isinstance(error, TeamError) else repr(error)

    def _status(self) -> status.Status:
        transport, now, names = self._transport, self._now(), self._known.names()
        failing = self._failures >= FAILURES_TO_REPORT and now - self._failed_at < FAILURES_APART_SECONDS
        unconnected = transport.unconnected()
        for machine, it in unconnected.items():
            it.name = names.get(machine, it.name)
        return status.Status(
            at=time.monotonic(),
            pid=os.getpid(),
            machine=self._card.machine,
            name=self._card.name,
            started=transport.started and not transport.has_moved(),
            online=transport.online,
            seed=transport.seed,
            ports=transport.ports,
            fault=None if transport.started else status.Trouble.of(self._fault),
            tries={address: status.Trouble.of(problem) for address, problem in transport.tries.items()},
            contacts={
                id: status.Contact(
                    round_trip_ms=peer.round_trip and round(peer.round_trip * 1000, 1),
                    in_step=peer.in_step,
                    name=peer.card.name,
                    stalled_seconds=peer.stalled_seconds(now),
                )
                for id, peer in self._exchange.peers.items()
            },
            expected=transport.expected,
            place=self._place,
            unconnected=unconnected,
            mismatches=self._versions.mismatches(now),
            lost_address=status.Trouble.of(transport.lost_address()),
            failing=self._failure[:500] if failing else "",
        )
