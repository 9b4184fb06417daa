"""Several processes may be started as a team's link at once. This module decides which of them becomes it."""

import fcntl
import os
import time
from contextlib import suppress
from pathlib import Path

import msgspec

from teammates.engine.engine import Engine
from teammates.engine.machines import streams
from teammates.engine.transaction import Tx
from teammates.net.folder import Folder
from teammates.system import disk

LOCK_SECONDS = 15  # For a link that is on its way out.
DECLINES_MAX = 4  # After this many within DECLINES_SECONDS, the engine's own pause between starts applies.
DECLINES_SECONDS = 30


def take_lock(engine: Engine, folder: Folder) -> bool:
    """Take the link's lock until this process ends. One process at most waits, and only while the team has no link."""
    lock = _open(folder.link_lock)
    if _try_lock(lock):
        return True
    queue = _open(folder.queue_lock)
    try:
        deadline = time.monotonic() + LOCK_SECONDS
        while _try_lock(queue) and time.monotonic() < deadline and _is_wanted(engine):
            time.sleep(0.1)
            if _try_lock(lock):
                return True
        return False
    finally:
        os.close(queue)


def decline(engine: Engine, folder: Folder) -> None:
    """Let the very next transaction start another link, unless that has been of no use several times over."""
    now = time.time()
    earlier = []
    with suppress(OSError, ValueError):
        earlier = msgspec.json.decode(folder.declines.read_bytes(), type=list[float])
    recent = [at for at in earlier if abs(now - at) < DECLINES_SECONDS]
    if len(recent) < DECLINES_MAX:
        disk.write(folder.declines, msgspec.json.encode([*recent, now]), durable=False)
        allow_start(engine)


def allow_start(engine: Engine) -> None:
    """End the pause that follows each start of a link."""
    with engine as tx:
        if _is_wanted(engine):
            streams.allow_start(tx)


def _is_wanted(engine: Engine) -> bool:
    return bool(engine.read(streams.settings).networked) and not engine.read(Tx.has_live_link)


def _open(path: Path) -> int:
    return os.open(path, os.O_CREAT | os.O_RDWR)


def _try_lock(lock: int) -> bool:
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
