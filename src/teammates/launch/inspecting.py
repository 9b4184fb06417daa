"""Asking a harness for its version takes as long as starting it, so one that has passed is not asked again."""

import hashlib
import os
import shutil
import threading
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from teammates.harnesses import catalog


def inspect_meanwhile(names: Iterable[str], home: str) -> list[threading.Thread]:
    """Begin to ask these harnesses now. Once the threads are done, a start need not ask one that has passed."""
    threads = [threading.Thread(target=inspect_once, args=(name, home), daemon=True) for name in set(names)]
    for thread in threads:
        thread.start()
    return threads


def inspect_once(name: str, home: str) -> catalog.Installed:
    """As `catalog.inspect`, but with no version for a program that has passed before, and has not changed since."""
    harness = catalog.harness_of(name)
    program = harness.program and shutil.which(harness.program)
    if not program:
        return catalog.inspect(name)
    facts = (os.path.realpath(program), os.stat(program).st_ctime_ns, harness.oldest)
    mark = Path(home, ".inspected", hashlib.sha256(repr(facts).encode()).hexdigest()[:16])
    if mark.exists():
        return catalog.Installed(name, None)
    found = catalog.inspect(name)
    if found.problem is None:
        with suppress(OSError):
            mark.parent.mkdir(0o700, exist_ok=True)
            mark.touch()
    return found
