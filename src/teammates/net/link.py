"""The link's process: it joins the exchange to a transport, the team's bell and the clock."""

import asyncio
import logging
import os
import re
import signal
import time
from contextlib import suppress

import msgspec

from teammates.engine.engine import Engine
from teammates.net import status
from teammates.net.exchange import Exchange
from teammates.net.folder import Folder, save
from teammates.net.frames import Card, Frame, Lane
from teammates.net.keys import Identity, Secrets
from teammates.net.known import Known
from teammates.net.problem import Problem
from teammates.net.sealing import BadPacket, OtherVersion, Sealer
from teammates.net.settings import Settings, other_version
from teammates.net.transport import Setup, back_off, open_transport
from teammates.protocol.errors import TeamError
from teammates.store.bells import Bell

log = logging.getLogger(__name__)

LEAVE_SECONDS = 5  # For handing the rest of the mail to a broker.
STORE_RETRY_SECONDS = 1


class Link:
    def __init__(self, engine: Engine, bell: Bell, store: str, identity: Identity, settings: Settings) -> None:
        self._folder, self._bell = Folder(engine.root), bell
        self._loop = asyncio.get_running_loop()
        self._born = self._loop.time()
        name = re.sub(r"[^A-Za-z0-9_-]", "-", os.uname().nodename.partition(".")[0])[:40] or "machine"
        self._card = Card(identity.machine, name, store, identity.run)
        secrets = Secrets(settings.token, settings.team)
        self._sealer = Sealer(secrets, identity, self._card)
        self._known = Known(self._folder.known, store)
        self._setup = Setup(self._folder, settings, secrets, identity, self._sealer.hello, self)
        self._transport = open_transport(self._setup)
        self.stores = self._transport.stores
        self._exchange = Exchange(self._card, engine, self)
        self._fault: Problem | None = None
        self._alarm: asyncio.Handle = self._loop.call_soon(self._step)
        self._stopped = asyncio.Event()

    async def run(self) -> None:
        self._loop.add_reader(self._bell, self._rung)
        self._loop.add_signal_handler(signal.SIGTERM, self._stopped.set)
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
        for failures in range(1, 1 << 62):
            try:
                await self._transport.run()
            except Exception as error:
                while isinstance(error, ExceptionGroup):
                    error = error.exceptions[0]
                fault = error if isinstance(error, Problem) else Problem("link_failed", f"the link failed: {error!r}")
                if str(fault) != str(self._fault):
                    log.error("%s", fault, exc_info=None if fault is error else error)
                self._fault = fault
            self._transport = open_transport(self._setup)
            await back_off(failures)

    # The wire, for the exchange

    def ready(self, machine: str) -> bool:
        return self._transport.ready(machine)

    def send(self, machine: str, frame: Frame, lane: Lane | None) -> None:
        self._transport.send(machine, self._sealer.seal(machine, frame), lane)

    # The listener, for the transport

    @property
    def leaving(self) -> bool:
        return self._stopped.is_set()

    def received(self, packet: bytes) -> None:
        try:
            sent, frame = self._sealer.open(packet)
            if sent.machine != self._card.machine and (card := self._known.admit(sent, self._card.name)):
                self._exchange.received(card, frame, self._now())
        except (BadPacket, ValueError, OSError) as error:
            log.warning("dropped %.200r", str(error))
            if isinstance(error, OtherVersion):
                self._transport.tries["a packet"] = Problem("other_version", other_version("another machine"))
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

    def _now(self) -> float:
        return self._loop.time() - self._born

    def _rung(self) -> None:
        sounds = os.read(self._bell.fileno(), 1 << 16)
        self._step()
        if self._exchange.gather_until > self._now():  # In a burst, do not wake for every message.
            self._loop.remove_reader(self._bell)
            self._loop.call_at(self._born + self._exchange.gather_until, self._loop.add_reader, self._bell, self._rung)
        if status.ASK in sounds:
            save(self._folder.status, msgspec.json.encode(self._status()), sync=False)

    def _step(self) -> None:
        if self.leaving:
            return
        try:
            again = self._exchange.step(self._now())
        except Exception as error:  # A full disk or a stopped lock holder may pass, and nothing was acknowledged.
            log.error("%s", error, exc_info=not isinstance(error, TeamError))
            again = self._now() + STORE_RETRY_SECONDS
            self._exchange.on = not (isinstance(error, TeamError) and error.code == "team_gone")
        self._alarm.cancel()
        self._alarm = self._loop.call_at(self._born + again, self._step)
        if not self._exchange.on:
            self._stopped.set()

    def _status(self) -> status.Status:
        def trouble(problem: Problem | None) -> status.Trouble | None:
            return status.Trouble(problem.code, str(problem)) if problem else None

        transport = self._transport
        return status.Status(
            at=time.monotonic(),
            pid=os.getpid(),
            machine=self._card.machine,
            name=self._card.name,
            started=transport.started,
            online=transport.online,
            seed=transport.seed,
            ports=transport.ports,
            fault=None if transport.started else trouble(self._fault),
            tries={address: trouble(problem) for address, problem in transport.tries.items()},
            contacts={
                id: status.Contact(peer.round_trip and round(peer.round_trip * 1000, 1), peer.in_step)
                for id, peer in self._exchange.peers.items()
            },
            expected=transport.expected,
        )
