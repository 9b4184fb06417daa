"""A command uses `Control` to start, ask and stop the link. A start that fails leaves the team as it was."""

import fcntl
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress

import psutil

from teammates.api.team import Team
from teammates.engine.machines import removing, streams
from teammates.engine.transaction import Tx
from teammates.net import starting
from teammates.net.folder import Folder
from teammates.net.known import Known
from teammates.net.problem import Code, Problem
from teammates.net.sandboxes import NetworkStack, why_not_here
from teammates.net.settings import NetworkSettings
from teammates.net.status import LinkStatus, ask
from teammates.system import bells, disk

START_SECONDS = 30  # For the link's own part, on a machine under load.
ANSWER_SECONDS = 7  # For the first other machine or the broker, so that a fault is named within 10 s.
GATHER_SECONDS = 1.5  # For the rest of the machines after that.
STOP_SECONDS = 15
POLL_SECONDS = 0.02  # Between two checks on a link that is starting or stopping.


class Control:
    def __init__(self, team: Team) -> None:
        self.engine = team.engine
        self.folder = Folder(self.engine.root)

    @contextmanager
    def alone(self) -> Iterator[None]:
        """Keep others from setting up the network meanwhile, so that agents that start together take turns."""
        disk.make_folder(str(self.folder.path))
        with self.folder.setup_lock.open("w") as lock:
            disk.give_to_owner(lock.name)
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    # Asking

    def saved(self) -> NetworkSettings | None:
        """The saved settings, if the team has ever had a network."""
        return NetworkSettings.load(self.folder.settings)

    def is_on(self) -> bool:
        return bool(self.engine.read(streams.settings).networked)

    def status(self, seconds: float = 3) -> LinkStatus | None:
        """The link's status, if it answers in time. Like any transaction, this starts a link that has died."""
        return ask(self.engine.root, self.engine.read(streams.settings).link, seconds)

    def started(self, seconds: float = START_SECONDS) -> LinkStatus:
        """The status, once the link's own part is up or has failed."""
        deadline = time.monotonic() + seconds
        while True:
            status = self.status()
            if status and (status.started or status.fault):
                return status
            if not self.engine.read(Tx.has_live_link):
                problem = why_not_here(self.folder, self.saved())
                if problem:
                    raise problem
            if time.monotonic() > deadline:
                raise Problem("link_failed", self._why_silent())
            time.sleep(POLL_SECONDS)

    def _why_silent(self) -> str:
        logs = f"see {self.folder.log} and {self.engine.root}/log"
        bell = self.engine.read(streams.settings).link
        if not (bell and bells.is_alive(self.engine.root, bell)):
            return f"the link does not answer; {logs}"
        pid = bells.process_of(bell)
        with suppress(psutil.Error, ValueError):
            if psutil.Process(int(pid)).status() == psutil.STATUS_STOPPED:
                return f"the link does not answer, because it is suspended; resume it with `kill -CONT {pid}`"
        return f"the link, process {pid}, does not answer; {logs}"

    # Starting

    def start(self, settings: NetworkSettings, fatal: Collection[Code] = (), *, anew: bool = False) -> LinkStatus:
        """Run the link with these settings, and wait for the roster. Raises if it is alone for a `fatal` cause.

        A link that has no connection is replaced if it runs in another network than this process, or with `anew`.
        """
        with self._starting_no_link():
            before = self.saved()
            was_on = self.is_on()
            running = self.status() if was_on else None
        changed = settings != before
        sandboxed = self._why_not_from_here(settings, was_on)
        if sandboxed and (changed or not running):
            raise sandboxed
        here = NetworkStack.here()
        cut_off = running and not running.online and (anew or running.network_stack != here)
        replacing = changed or (cut_off and not sandboxed)
        if replacing:
            self.stop()
            settings.save(self.folder.settings)
        if replacing or not running:
            here.save(self.folder)
            starting.allow_start(self.engine)
        self._switch(True)
        try:
            status = self._wait_for_others(settings)
            trouble = status.why_alone(settings)
            if trouble and trouble.code in fatal:
                raise Problem(trouble.code, trouble.message)
        except BaseException:
            if changed or not was_on:
                self._put_back(before, was_on)
            raise
        return status

    @contextmanager
    def _starting_no_link(self) -> Iterator[None]:
        before = self.engine.starts_link
        self.engine.starts_link = False
        try:
            yield
        finally:
            self.engine.starts_link = before

    def _why_not_from_here(self, settings: NetworkSettings, was_on: bool) -> Problem | None:
        """While the team's network is on, a link that belongs in a real network is not moved into a bare one."""
        usual = NetworkStack.usual(self.folder)
        may_move = not was_on or usual is None or usual.bare
        return why_not_here(self.folder, settings, moving=may_move)

    def _wait_for_others(self, settings: NetworkSettings) -> LinkStatus:
        """Wait until this machine is in step with all the others, or is unlikely to be soon."""
        status = self.started()
        if status.fault:
            raise Problem(status.fault.code, status.fault.message)
        deadline = time.monotonic() + ANSWER_SECONDS
        while time.monotonic() < deadline and not _has_met_everyone(status, settings):
            if _has_an_answer(status, settings):
                deadline = min(deadline, time.monotonic() + GATHER_SECONDS)
            time.sleep(POLL_SECONDS)
            status = self.status() or status
        return status

    def _put_back(self, settings: NetworkSettings | None, was_on: bool) -> None:
        self.stop()
        if settings:
            settings.save(self.folder.settings)
        else:
            self.folder.settings.unlink()
        self._switch(was_on)

    # Stopping

    def switch_off(self) -> None:
        """Turn the network off, for a team that has no link running."""
        self._switch(False)

    def stop(self) -> None:
        """Turn the network off, and wait until the link has ended."""
        bell = self._switch(False)
        deadline = time.monotonic() + STOP_SECONDS
        while bell and bells.ring(self.engine.root, bell):
            if time.monotonic() > deadline:
                raise Problem("link_failed", f"the link, process {bells.process_of(bell)}, does not stop; end it")
            time.sleep(POLL_SECONDS)
        with self.engine as tx:
            streams.unregister_link(tx)

    def remove(self, machine: str) -> None:
        """Remove the machine with this id. The link is stopped meanwhile, so that it forgets the machine too."""
        was_on = self.is_on()
        self.stop()
        with self.engine as tx:
            Known(self.folder.known, tx.settings.store).remove(machine)
            removing.remove(tx, machine)
        self._switch(was_on)

    def _switch(self, on: bool) -> str | None:
        """Turn the network on or off. Returns the link's bell, if there is a link."""
        with self.engine as tx:
            streams.switch(tx, on)
            return tx.settings.link


def _has_tried_every_route(status: LinkStatus, settings: NetworkSettings) -> bool:
    return all(route in status.tries for route in settings.routes)


def _has_met_everyone(status: LinkStatus, settings: NetworkSettings) -> bool:
    if not status.machines_in_step and not _has_tried_every_route(status, settings):
        return False
    return status.machines_in_step >= max(status.expected, len(status.contacts))


def _has_an_answer(status: LinkStatus, settings: NetworkSettings) -> bool:
    """Whether the link has learned enough that the remaining machines get only a short time more."""
    if status.why_alone(settings) or status.removed_by:
        return True
    is_dialing = any(other.reached_by_others and not other.trouble for other in status.unconnected.values())
    if is_dialing:
        return False
    if status.machines_in_step:
        return True
    # A broker that answers may have nobody behind it. A direct connection, though, is about to bring a machine.
    expects_nobody = status.online if settings.mode == "broker" else not status.online
    return expects_nobody and _has_tried_every_route(status, settings)
