"""Starting and stopping the link from a command. One that fails leaves the team as it was."""

import fcntl
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager

from teammates.engine.engine import Engine
from teammates.engine.machines import removing, streams
from teammates.net import starting, status
from teammates.net.folder import Folder
from teammates.net.known import Known
from teammates.net.place import Place, why_not_here
from teammates.net.problem import Code, Problem
from teammates.net.settings import Settings
from teammates.net.status import Status, Trouble
from teammates.system import bells, disk

START_SECONDS = 30  # For the link's own part, on a machine under load.
ANSWER_SECONDS = 7  # For the first other machine or the broker, so that a fault is named within 10 s.
GATHER_SECONDS = 1.5  # For the rest of the machines after that.
STOP_SECONDS = 15


class Control:
    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.folder = Folder(engine.root)

    @contextmanager
    def alone(self) -> Iterator[None]:
        """Agents that start together take turns to set up the network."""
        disk.make_folder(str(self.folder.path))
        with self.folder.setup_lock.open("w") as lock:
            disk.give_to_owner(lock.name)
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    def saved(self) -> Settings | None:
        return Settings.load(self.folder.settings)

    def is_on(self) -> bool:
        return bool(self.engine.read(streams.settings).networked)

    def status(self, seconds: float = 3) -> Status | None:
        """Like any transaction, this starts a link that has died."""
        return status.ask(self.engine.root, self.engine.read(streams.settings).link, seconds)

    def started(self) -> Status:
        """The status, once the link's own part is up or has failed."""
        deadline = time.monotonic() + START_SECONDS
        while not ((found := self.status()) and (found.started or found.fault)):
            if not self._is_attached() and (problem := why_not_here(self.folder, self.saved())):
                raise problem
            if time.monotonic() > deadline:
                raise Problem(
                    "link_failed", f"the link does not answer; see {self.folder.log} and {self.engine.root}/log"
                )
            time.sleep(0.05)
        return found

    def start(self, settings: Settings, fatal: Collection[Code] = (), *, anew: bool = False) -> Status:
        """Run the link with these settings, and wait for the roster. Raises if it is alone for a `fatal` cause.

        A link that has no connection is replaced if it runs in another network than this process, or with `anew`.
        """
        with self._starting_nothing():
            before, was_on = self.saved(), self.is_on()
            running = self.status() if was_on else None
            problem = self._why_not_from_here(settings, was_on)
        if problem and not (running and settings == before):
            raise problem
        here = Place.here()
        cut_off = running and not running.online and (anew or running.place != here) and not problem
        if settings != before or cut_off:
            self.stop()
            settings.save(self.folder.settings)
        if settings != before or cut_off or not running:
            here.keep(self.folder)
            starting.allow_start(self.engine)
        self._switch(True)
        try:
            found = self._settled(settings)
            if (trouble := why_alone(found, settings)) and trouble.code in fatal:
                raise Problem(trouble.code, trouble.message)
        except BaseException:
            if settings != before or not was_on:
                self.stop()
                if before:
                    before.save(self.folder.settings)
                else:
                    self.folder.settings.unlink()
                self._switch(was_on)
            raise
        return found

    def stop(self) -> None:
        bell, root, deadline = self._switch(False), self.engine.root, time.monotonic() + STOP_SECONDS
        while bell and bells.ring(root, bell):
            if time.monotonic() > deadline:
                raise Problem("link_failed", f"the link, process {bells.process_of(bell)}, does not stop; end it")
            time.sleep(0.02)
        with self.engine as tx:
            streams.unregister_link(tx)

    def remove(self, machine: str) -> None:
        was_on = self.is_on()
        self.stop()
        with self.engine as tx:
            Known(self.folder.known, tx.settings.store).remove(machine)
            removing.remove(tx, machine)
        self._switch(was_on)

    @contextmanager
    def _starting_nothing(self) -> Iterator[None]:
        before, self.engine.starts_link = self.engine.starts_link, False
        try:
            yield
        finally:
            self.engine.starts_link = before

    def _why_not_from_here(self, settings: Settings, was_on: bool) -> Problem | None:
        """A link that belongs in a real network is not drawn into a bare one while the team's network is on."""
        usual = Place.usual(self.folder)
        return why_not_here(self.folder, settings, moving=not was_on or usual is None or usual.bare)

    def _is_attached(self) -> bool:
        bell = self.engine.read(streams.settings).link
        return bool(bell and bells.is_alive(self.engine.root, bell))

    def _switch(self, on: bool) -> str | None:
        with self.engine as tx:
            streams.switch(tx, on)
            return tx.settings.link

    def _settled(self, settings: Settings) -> Status:
        found = self.started()
        if found.fault:
            raise Problem(found.fault.code, found.fault.message)
        deadline = time.monotonic() + ANSWER_SECONDS
        while time.monotonic() < deadline:
            in_step = sum(contact.in_step for contact in found.contacts.values())
            tried = all(route in found.tries for route in settings.routes)
            if (tried or in_step) and in_step >= max(found.expected, len(found.contacts)):
                break
            dialing = any(it.reached_by_others and not it.trouble for it in found.unconnected.values())
            answered = in_step or (tried and found.online == (settings.mode == "broker"))
            if (answered and not dialing) or why_alone(found, settings):
                deadline = min(deadline, time.monotonic() + GATHER_SECONDS)
            time.sleep(0.05)
            found = self.status() or found
        return found


def why_alone(found: Status, settings: Settings) -> Trouble | None:
    """What keeps this machine from its team, if it has met nobody and every way in has failed."""
    if any(contact.in_step for contact in found.contacts.values()):
        return None
    if upgrades := found.upgrades():
        return Trouble("other_version", "; ".join(it.message for it in upgrades.values()))
    troubles = [found.tries.get(route) for route in settings.routes]
    if troubles and all(troubles) and not found.online:
        return min(filter(None, troubles), key=lambda trouble: trouble.code == "unreachable")
    return next((it for it in found.tries.values() if it and it.code == "other_version"), None)
