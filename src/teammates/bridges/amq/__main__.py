"""`python -m teammates.bridges.amq TEAM_FOLDER AMQ_ROOT` is the bridge's process.

Its first line of output is `up`, or the reason why it could not start.
"""

import os
import signal
import sys
import time
from collections import deque
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace
from watchdog import events
from watchdog.observers import Observer

from teammates.api.team import Team
from teammates.bridges.amq import mailboxes, register
from teammates.bridges.amq.bridge import Bridge
from teammates.bridges.amq.directory import REFRESH_SECONDS
from teammates.bridges.amq.folder import LOCK, Folder, Place, Status
from teammates.protocol import limits
from teammates.protocol.errors import TeamError
from teammates.protocol.messages import storable
from teammates.system import disk
from teammates.system.lock import Lock

_PRESENCE_SECONDS = 1  # a busy member's status changes more often than is worth a file
_NEW_TEAM_SECONDS = 2  # `--new` makes the new team's folder just after it has moved the old one away
_FILE_EVENTS = [events.FileCreatedEvent, events.FileClosedEvent, events.FileMovedEvent, events.DirCreatedEvent]


class Service(events.FileSystemEventHandler):
    """Sleeps on the team's bell, which a change to AMQ's files rings too."""

    def __init__(self, team: Team, root: Path, lock: Lock) -> None:
        self._lock = lock
        self._team = team
        self._agents = root / "agents"
        self._bell = team.listen()
        self._changed: deque[Path] = deque()
        self._stopping = False
        self._swept_at = 0.0
        self._announce_at = 0.0  # when presence files may next be written
        disk.make_folder(self._agents)
        self._agents_descriptor = os.open(self._agents, os.O_RDONLY)  # kept open, so that no new folder gets its inode
        self._folder = Folder(team.root)
        last = self._folder.place() or Place(str(root), team.last_event())
        self._place = last.moved_to(str(root), team.last_event())
        if last.team:
            mailboxes.follow_team(root, last.team, team.root)
        self._bridge = Bridge(team, root, self._place.cursor, self._folder.begin_step)
        self._bridge.directory.announce()  # here a root that cannot be used is an error; later it is tried again
        self._lists = register.lists_of(root)
        observer = Observer()
        observer.schedule(self, str(self._agents), recursive=True, event_filter=_FILE_EVENTS)
        for path in self._lists:
            observer.schedule(self, str(path.parent), event_filter=_FILE_EVENTS)
        observer.start()
        self._sweep()
        self._status = Status(os.fstat(self._agents_descriptor).st_ino)
        self._folder.save_status(self._status)

    def on_any_event(self, event: events.FileSystemEvent) -> None:
        path = Path(os.fsdecode(event.dest_path or event.src_path))
        if path in self._lists:  # it may have lost our handles
            self._wake()
        elif not path.name.startswith(".") and self._agents in path.parents:
            self._changed.append(path)
            self._wake()

    def report(self, problem: str) -> None:
        """Leave word for the doctor of what is wrong, if anything."""
        status = Status(self._status.inode, storable(problem))
        if status != self._status:
            with suppress(OSError):  # the doctor finds a full disk by itself
                self._folder.save_status(status)
                self._status = status

    def report_end(self, cause: str) -> None:
        """If the team has been started afresh, it is the new team that waits for mail, and must be told."""
        if self._lock.is_in_place():
            self.report(cause)
            return
        give_up_at = time.monotonic() + _NEW_TEAM_SECONDS
        while not os.path.isdir(self._team.root) and time.monotonic() < give_up_at:
            time.sleep(0.05)
        with suppress(OSError), self._folder.turn_to_start():
            if self._folder.place() is None:
                self._folder.save_place(Place(str(self._bridge.root), cursor=0))
                self.report(cause)

    def stop(self, *_: object) -> None:
        self._stopping = True
        self._wake()

    def _wake(self) -> None:
        with suppress(BlockingIOError):  # it is ringing already
            os.write(self._bell.fileno(), b".")  # not by its path, which is gone once the team has been archived

    def run(self) -> None:
        sleep_seconds = 0.0
        while not self._stopping:
            self._folder.end_steps()
            self._bell.sleep(sleep_seconds)
            self._bell.drain()
            if not self._lock.is_in_place():
                raise TeamError("team_gone", "Its team was archived or deleted.")
            self._folder.begin_step()
            try:
                self._check_root()
                sleep_seconds = self._do_what_is_due()
                self.report(self._bridge.problem())
            except PermissionError as error:
                self.report(str(error))
                self._swept_at = 0.0
                sleep_seconds = limits.CRASH_CHECK_SECONDS
            except TeamError as error:
                if error.code not in ("locked", "disk_full"):
                    raise
                self.report(str(error))
                sleep_seconds = limits.CRASH_CHECK_SECONDS
        self._bridge.directory.announce(stopping=True)
        self._save_place()

    def _check_root(self) -> None:
        try:
            agents = os.stat(self._agents)
        except (FileNotFoundError, NotADirectoryError) as error:
            raise TeamError("amq_gone", f"{self._agents} has been deleted or moved.") from error
        if not os.path.samestat(os.fstat(self._agents_descriptor), agents):
            raise TeamError("amq_gone", f"{self._agents} has been replaced.")

    def _do_what_is_due(self) -> float:
        """Returns for how many seconds nothing more will be due."""
        now = time.time()  # AMQ ages presence by this clock, which also runs while the machine sleeps
        if not 0 <= now - self._swept_at < REFRESH_SECONDS:
            self._sweep()
        if now < self._announce_at:  # whatever woke us may have changed a status, so announce soon
            self._announce_at = min(self._announce_at, now + _PRESENCE_SECONDS)
        else:
            self._bridge.plan(self._bridge.directory.announce)
            self._announce_at = self._swept_at + REFRESH_SECONDS
        while self._changed:
            self._bridge.on_file(self._changed.popleft())
        self._bridge.work()
        retry = limits.CRASH_CHECK_SECONDS if self._bridge.jobs else REFRESH_SECONDS
        return min(self._team.until_due(), self._announce_at - time.time(), retry)

    def _sweep(self) -> None:
        """Renew presence, and make up for any file event that the system has dropped."""
        self._swept_at = self._announce_at = time.time()
        self._bridge.sweep()
        self._bridge.work()
        self._save_place()

    def _save_place(self) -> None:
        self._folder.save_place(replace(self._place, cursor=self._bridge.done_up_to, team=self._team.root))


def main(folder: str, root: str) -> None:
    try:
        lock = Lock(f"{folder}/{LOCK}")
        lock.acquire(1)  # for as long as this process lives
        service = Service(Team(os.path.basename(folder), os.path.dirname(folder)), Path(root), lock)
    except (TeamError, OSError) as error:
        print(error)
        return
    signal.signal(signal.SIGTERM, service.stop)
    with suppress(BrokenPipeError):
        os.write(1, b"up\n")
    try:
        service.run()
    except Exception as error:
        is_expected = isinstance(error, TeamError | OSError)
        service.report_end(str(error) if is_expected else f"{error!r}; see {folder}/log")
        if not is_expected:
            raise
        sys.exit(f"The AMQ bridge has stopped: {error}")


if __name__ == "__main__":
    main(*sys.argv[1:])
