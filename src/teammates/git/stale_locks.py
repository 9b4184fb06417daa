"""A git that dies with its machine leaves its lock on a branch behind, and no git can move that branch again."""

import os
import re
from contextlib import suppress

import psutil

_LOCK_IN_COMPLAINT = r"/[^\n'\"]*\.lock\b"  # the words around it are in the user's language
_CLOCK_SECONDS = 2  # how inexact the start of a process and the time of a file may be


def clear(complaint: str, git_folder: str) -> bool:
    """Delete the lock on a ref that git has waited for in vain, if no git can be holding it. Returns whether it did."""
    for lock in map(os.path.realpath, re.findall(_LOCK_IN_COMPLAINT, complaint)):
        name = os.path.relpath(lock, os.path.realpath(git_folder))
        if name.startswith("refs/") or name in ("HEAD.lock", "packed-refs.lock"):
            with suppress(OSError):
                if _is_dead(lock):
                    os.unlink(lock)
                    return True
    return False


def _is_dead(lock: str) -> bool:
    """Only a git that had started by then can have made it. It is looked at twice, since a new git may replace it."""
    made_at = os.stat(lock).st_mtime
    starts = (it.info["create_time"] for it in psutil.process_iter(["name", "create_time"]) if it.info["name"] == "git")
    return all(start and start > made_at + _CLOCK_SECONDS for start in starts) and os.stat(lock).st_mtime == made_at
