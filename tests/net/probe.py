"""A machine with real keys and a real transport but no store, which says whatever a test likes."""

import asyncio
import contextlib
import threading

from demo.sandbox import until
from teammates.net.envelopes import Credential
from teammates.net.folder import Folder
from teammates.net.keys import MachineKeys, Secrets
from teammates.net.modes import open_transport
from teammates.net.sealing import Sealer
from teammates.net.transport import Setup


class Probe:
    leaving = False

    def __init__(self, root, settings, identity=None):
        root.mkdir(exist_ok=True)
        self.identity = identity or MachineKeys.new()
        self.machine = self.identity.machine
        self.credential = Credential(self.machine, "probe", "store", self.identity.run)
        secrets = Secrets(settings.token, settings.team)
        self.sealer = Sealer(secrets, self.identity, self.credential)
        self.credentials, self.envelopes, self.losses, self.error = {}, [], [], None
        self.transport = open_transport(Setup(Folder(root), settings, secrets, self.identity, self.sealer.hello, self))
        self._loop = asyncio.new_event_loop()
        self._task = self._loop.create_task(self.transport.run())
        self._thread = threading.Thread(target=self._run)
        self._thread.start()

    def _run(self):
        try:
            with contextlib.suppress(asyncio.CancelledError):
                self._loop.run_until_complete(self._task)
        except Exception as error:
            self.error = error
        finally:
            self._loop.close()

    def received(self, packet):
        credential, envelope = self.sealer.open(packet)
        self.credentials[credential.machine] = credential
        if envelope:
            self.envelopes.append(envelope)
        return "done"

    def is_removed(self, machine):
        return False

    def lost(self, machine):
        self.losses.append(machine)

    def connected(self, machine):
        pass

    def wake(self):
        pass

    def meet(self, machine):
        until(lambda: machine in self.credentials and self.transport.ready(machine), lambda: self.transport.tries)
        return self.credentials[machine]

    def send(self, machine, packet, stream_kind=0):
        self.meet(machine)
        self._loop.call_soon_threadsafe(self.transport.send, machine, packet, stream_kind)

    def problem(self):
        return until(lambda: self.error or next(filter(None, list(self.transport.tries.values())), None), "a problem")

    def flush(self):
        asyncio.run_coroutine_threadsafe(self.transport.flush(), self._loop).result()

    def close(self):
        """A cancel is lost if it meets a `wait_for` that is just ending, so it is repeated."""
        while self._thread.is_alive():
            with contextlib.suppress(RuntimeError):  # The loop has just closed.
                self._loop.call_soon_threadsafe(self._task.cancel)
            self._thread.join(2)
