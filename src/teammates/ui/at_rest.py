"""A team's folder may be moved or deleted only while nothing runs in it. This module makes sure of that."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager

from teammates.bridges.amq.folder import LOCK as BRIDGE_LOCK
from teammates.net.folder import Folder
from teammates.protocol import limits
from teammates.protocol.errors import Refused
from teammates.repo import stopping
from teammates.store import failures
from teammates.store import home as homes
from teammates.system import bells
from teammates.system.lock import Lock, is_held
from teammates.text.escaping import argument
from teammates.ui import inspection


def has_store(root: str) -> bool:
    return os.path.exists(f"{root}/{homes.DATABASE}")


def check_no_symlink(root: str, home: str) -> None:
    """Refuse a folder that is a symbolic link, or is in one, since it leads out of the teams' home."""
    for path in (root, os.path.dirname(root)):
        if path != home and os.path.islink(path):
            raise Refused("linked", f"{path} is a link to {os.path.realpath(path)}, so it was left as it is.")


@contextmanager
def at_rest(root: str, refusal: str) -> Iterator[None]:
    """Hold a team's lock, with nothing live in it. While that is held, nobody can take a seat or send.

    The landing queue is no reason to refuse, since nobody started it and it may wait for a day. It is stopped.
    """
    try:
        lock = Lock(f"{root}/lock")
    except OSError as error:
        raise failures.explain(root, error) from error
    with closing(lock):
        lock.acquire(limits.LOCK_SECONDS)
        try:
            if not lock.is_in_place():
                raise Refused("team_gone", f"{root} has just been moved or deleted by another process.")
            check_none_live(root, refusal)
            stopping.stop(root, stopping.queue_of(root))
            for bell in bells.living(root):  # Whoever only listens will find the team gone.
                bells.ring(root, bell)
            yield
        finally:
            lock.release()


def check_none_live(root: str, refusal: str) -> None:
    if live := live_processes(root):
        raise Refused("team_live", f"{refusal} while these are live: {'; '.join(live)}.")


def live_processes(root: str) -> list[str]:
    """What runs in a team, each with the way to stop it."""
    run = f"team --team {argument(os.path.basename(root))}"
    queue = {str(process.pid) for process in stopping.queue_of(root)}
    living = [bell for bell in bells.living(root) if bells.process_of(bell) not in queue]
    store = inspection.inspect(root) if living and has_store(root) else None
    if store and not store.problem:
        seats = {member.name: member.seat for member in store.members if member.seat and member.seat in living}
        members = [f"{name} (process {bells.process_of(seat)})" for name, seat in seats.items()]
        stop_members = f"quit each, or run `{run} down` if `team up` started them"
        stop_link = f"run `{run} net stop`"
        stop_bridge = f"run `{run} amq stop`"
    else:  # Nothing says whose a bell is, so any may be a seat. The commands that stop things need the store.
        members = list(dict.fromkeys(f"process {bells.process_of(bell)}" for bell in living))
        stop_members = "end each"
        stop_link = stop_bridge = "end its process"
    found = []
    if members:
        found.append(f"{', '.join(members)}: {stop_members}")
    if is_held(str(Folder(root).link_lock)):
        found.append(f"the link: {stop_link}")
    if is_held(f"{root}/{BRIDGE_LOCK}"):
        found.append(f"the AMQ bridge: {stop_bridge}")
    return found
