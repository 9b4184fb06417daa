"""`Link` is the link's process. It joins the exchange to a transport, the team's bell and the clock."""

import asyncio
import logging
import os
import re
import signal
import time
from contextlib import suppress
from dataclasses import replace

from teammates.engine.engine import Engine
from teammates.net import status
from teammates.net.addresses import PortInUse
from teammates.net.envelopes import VERSION, Credential, Envelope, StreamKind
from teammates.net.exchange import Exchange
from teammates.net.failures import Failures
from teammates.net.folder import Folder
from teammates.net.keys import MachineKeys, Secrets
from teammates.net.known import Known
from teammates.net.modes import open_transport
from teammates.net.problem import Problem
from teammates.net.remotes import Remote
from teammates.net.sandboxes import NetworkStack
from teammates.net.sealing import BadPacket, OtherVersion, Sealer
from teammates.net.settings import NetworkSettings
from teammates.net.transport import Fate, Moved, Setup, back_off
from teammates.net.versions import Versions
from teammates.protocol.errors import TeamError
from teammates.system import installation
from teammates.system.bells import Bell
from teammates.system.lock import Locked

log = logging.getLogger(__name__)

LEAVE_SECONDS = 5  # For handing the rest of the mail to a broker.
STORE_RETRY_SECONDS = 1
LOCK_RETRY_SECONDS = 0.1  # Between two waits for the lock, in which the link answers commands and its transport.
UNINSTALLED_SECONDS = 5  # An upgrade also takes the package away, for a moment.
PORT_TRIES = 3  # Before a port that we chose is given up. The last run may hold it for a moment more.


def _machine_name() -> str:
    short_name = os.uname().nodename.partition(".")[0]
    return re.sub(r"[^A-Za-z0-9_-]", "-", short_name)[:40] or "machine"


class Link:
    """To the exchange this is the `Wire`, and to the transport it is the `Listener`."""

    def __init__(
        self, engine: Engine, bell: Bell, store: str, identity: MachineKeys, settings: NetworkSettings
    ) -> None:
        self._folder = Folder(engine.root)
        self._bell = bell
        self._loop = asyncio.get_running_loop()
        self._started_at = self._loop.time()
        self._credential = Credential(identity.machine, _machine_name(), store, identity.run, identity.family)
        secrets = Secrets(settings.token, settings.team)
        self._sealer = Sealer(secrets, identity, self._credential)
        self._known = Known(self._folder.known, store)
        self._setup = Setup(
            folder=self._folder,
            settings=settings,
            secrets=secrets,
            identity=identity,
            hello=self._sealer.hello,
            listener=self,
            name=self._credential.name,
            removed=self._known.removed(),
        )
        self._transport = open_transport(self._setup)
        self.stores = self._transport.stores
        self._exchange = Exchange(self._credential, engine, self)
        self._versions = Versions(self.stores)
        self._network_stack = NetworkStack.here()
        self._removed_by: dict[str, str] = {}  # The names of the machines that say they have removed this one, by id.
        self._fault: Problem | None = None  # Why the transport last failed.
        self._failures = Failures()
        self._missing_since: float | None = None  # When the package was first found to be gone.
        self._next_step: asyncio.Handle = self._loop.call_soon(self._step)
        self._stopped = asyncio.Event()
        if self.stores:
            self._recall_machines(engine)

    def _recall_machines(self, engine: Engine) -> None:
        """Mail is left for an absent machine also if the broker no longer has its credential, as after a removal."""
        for machine in engine.read(lambda tx: tx.machines()):
            with suppress(BadPacket):  # There is none, or it is from before the present token.
                self._take_packet(self._known.hello_of(machine.id))

    @property
    def is_copy(self) -> bool:
        return self._exchange.is_copy

    async def run(self) -> None:
        """Carry mail until the network is turned off, the process is told to end, or the store proves to be a copy."""
        self._loop.add_reader(self._bell, self._on_bell)
        self._loop.add_signal_handler(signal.SIGTERM, self._stopped.set)
        status.write(self._folder, self._status())  # Now, so that the file is there if the disk fills up.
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
        if isinstance(error, PortInUse) and self._setup.settings.may_change_port:
            if failures < PORT_TRIES:
                return
            if self._change_port():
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

    def send(self, machine: str, envelope: Envelope, stream_kind: StreamKind | None) -> None:
        self._transport.send(machine, self._sealer.seal(machine, envelope), stream_kind)

    # The listener, for the transport

    @property
    def leaving(self) -> bool:
        return self._stopped.is_set()

    def is_removed(self, machine: str) -> bool:
        return self._known.is_removed(machine)

    def received(self, packet: bytes) -> Fate:
        try:
            return self._take_packet(packet)
        except (BadPacket, ValueError) as error:
            log.warning("dropped %.200r", str(error))
            return "done"
        except OSError as error:
            return self._note_failure(error)

    def connected(self, machine: str | None) -> None:
        self._exchange.piece_bytes = self._transport.piece_bytes
        self._exchange.connected(machine)
        self.wake()

    def lost(self, machine: str) -> None:
        self._exchange.lost(machine, self._now())
        self.wake()

    def wake(self) -> None:
        self._next_step.cancel()
        self._next_step = self._loop.call_soon(self._step)

    # Packets that arrive

    def _take_packet(self, packet: bytes) -> Fate:
        try:
            sender, envelope = self._sealer.open(packet)
        except OtherVersion as other:
            if other.credential is None:
                raise
            self._admit(other.credential, other.version)
            if self._known.version_of(other.credential.machine) == VERSION:
                raise  # The packet is from before that machine's upgrade, or was changed on the way.
            return "done"
        credential = self._admit(sender, VERSION)
        if credential is None:
            if envelope and not envelope.removed and self._known.was_removed(sender):
                self._tell_of_removal(sender)
        elif envelope and envelope.removed:
            if envelope.store == self._credential.store:
                self._removed_by[credential.machine] = credential.name
        else:
            fate = self._take_envelope(credential, envelope)
            if self.stores and envelope is None:
                self._known.note_hello(credential.machine, packet)
            return fate
        return "done"

    def _take_envelope(self, credential: Credential, envelope: Envelope | None) -> Fate:
        if envelope:
            self._removed_by.pop(credential.machine, None)  # It talks to us again, as it does with a new store.
        needs_step = self._exchange.received(credential, envelope, self._now())
        piece = envelope.piece if envelope and self.stores else None
        if piece and piece.is_last:
            return self._step()  # At once, since a broker may forget the packet when `received` returns.
        if piece or needs_step:
            self.wake()  # What has come from other machines at the same moment shares the step, and its sync.
        return "part" if piece else "done"

    def _admit(self, sender: Credential, version: int) -> Credential | None:
        """Note a machine and its version. Returns its credential as it is known here, if it is to be listened to."""
        if sender.machine == self._credential.machine:
            return None
        credential = self._known.admit(sender, self._credential.name)
        if credential is None:
            return None
        is_present_version = self._versions.heard(credential, version, self._now())
        if is_present_version and self._known.version_of(credential.machine) != version:
            log.info("%s has protocol version %d", credential.name, version)
            self._known.note_version(credential.machine, version)
        return credential

    def _tell_of_removal(self, removed: Credential) -> None:
        """A removed machine goes on sending heartbeats, so each gets this answer, and none need be kept for it."""
        if self.ready(removed.machine):
            self.send(removed.machine, Envelope.of_removal(removed.store), None)

    # Steps

    def _now(self) -> float:
        """The link's own clock, which starts at 0."""
        return self._loop.time() - self._started_at

    def _on_bell(self) -> None:
        sounds = os.read(self._bell.fileno(), 1 << 16)
        if sounds.strip(status.ASK):  # A command that waits for the link asks many times a second.
            self._step()
        if self._exchange.gather_until > self._now():  # In a burst, do not wake for every message.
            self._loop.remove_reader(self._bell)
            resume_at = self._started_at + self._exchange.gather_until
            self._loop.call_at(resume_at, self._loop.add_reader, self._bell, self._on_bell)
        if status.ASK in sounds:
            status.write(self._folder, self._status())

    def _step(self) -> Fate:
        """Returns what has become of the batches that had arrived."""
        if self.leaving:
            return "again"
        for machine in self._exchange.left_with_repeats(self._now()):  # Leave it one copy of its mail.
            self._transport.discard(machine)
            self._exchange.connected(machine)
        fate: Fate = "done"
        try:
            again_at = self._exchange.step(self._now())
            self._failures.note_success()
        except Exception as error:  # A full disk or a stopped lock holder may pass, and nothing was acknowledged.
            fate = self._note_failure(error)
            again_at = self._now() + (LOCK_RETRY_SECONDS if isinstance(error, Locked) else STORE_RETRY_SECONDS)
            team_is_gone = isinstance(error, TeamError) and error.code == "team_gone"
            self._exchange.on = not team_is_gone
        self._next_step.cancel()
        self._next_step = self._loop.call_at(self._started_at + again_at, self._step)
        if self.is_copy or not self._exchange.on or self._is_uninstalled():
            self._stopped.set()
        return fate

    def _note_failure(self, error: Exception) -> Fate:
        """Returns the fate of a packet that has met with this failure."""
        may_pass = isinstance(error, TeamError | OSError)
        if self._failures.add(error, self._now()):
            log.error("%s", error, exc_info=not may_pass)
        return "again" if may_pass else "done"

    def _is_uninstalled(self) -> bool:
        """The command that stops a link goes with the package, so the link must then stop by itself."""
        if installation.is_present():
            self._missing_since = None
        elif self._missing_since is None:
            self._missing_since = self._now()
        elif self._now() - self._missing_since > UNINSTALLED_SECONDS:
            log.warning("teammates has been uninstalled; stopping")
            return True
        return False

    # The status

    def _status(self) -> status.LinkStatus:
        transport = self._transport
        now = self._now()
        names = self._known.names()
        contacts = {}
        unconnected = transport.unconnected()
        for machine, remote in self._exchange.remotes.items():
            forwarder = transport.forwarder_to(machine)
            via = names.get(forwarder, forwarder[:8]) if forwarder else None
            connected = not self.stores and transport.ready(machine) and forwarder not in self._removed_by
            contacts[machine] = _contact(remote, now, via, connected)
            if forwarder and remote.reachable:
                unconnected.pop(machine, None)
        for machine, other in unconnected.items():
            other.name = names.get(machine, other.name)
        return status.LinkStatus(
            at=time.monotonic(),
            pid=os.getpid(),
            machine=self._credential.machine,
            name=self._credential.name,
            started=transport.started and not transport.has_moved(),
            online=transport.online,
            seed=transport.seed,
            ports=transport.ports,
            fault=None if transport.started else status.Trouble.of(self._fault),
            tries={address: status.Trouble.of(problem) for address, problem in transport.tries.items()},
            contacts=contacts,
            expected=transport.expected,
            network_stack=self._network_stack,
            unconnected=unconnected,
            mismatches=self._versions.mismatches(now),
            lost_address=status.Trouble.of(transport.lost_address()),
            failing=self._failures.lasting_cause(now),
            removed_by=self._removed_by,
            symptoms=transport.symptoms(),
        )


def _contact(remote: Remote, now: float, via: str | None, connected: bool) -> status.Contact:
    return status.Contact(
        round_trip_ms=None if remote.round_trip is None else round(remote.round_trip * 1000, 1),
        in_step=remote.in_step,
        name=remote.credential.name,
        stalled_seconds=remote.stalled_seconds(now),
        via=via,
        connected=connected,
        silent=now >= remote.silent_at,
    )
