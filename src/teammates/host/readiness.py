"""An agent joins a moment before it is known to have the team's tools. A mark lets `team up` wait for that too.

`team up` sets the mark before it starts the member, and the member's host takes it away.
"""

from contextlib import suppress
from pathlib import Path


def _mark_of(root: str, name: str) -> Path:
    import hashlib  # slow to import, and a host needs it only once it has joined

    return Path(root, "starting", hashlib.sha256(name.encode()).hexdigest()[:12])


def expect(root: str, name: str) -> None:
    _mark_of(root, name).parent.mkdir(0o700, exist_ok=True)
    _mark_of(root, name).touch()


def is_expected(root: str, name: str) -> bool:
    return _mark_of(root, name).exists()


def settle(root: str, name: str) -> None:
    with suppress(OSError):
        _mark_of(root, name).unlink()
