"""The link's files, in `net/` under the team's folder."""

import os
import tempfile
from pathlib import Path


class Folder:
    def __init__(self, root: Path) -> None:
        self.path = root / "net"
        self.on = self.path / "on"  # exists while the network is on
        self.settings = self.path / "settings.json"
        self.keys = self.path / "machine.json"
        self.known = self.path / "known.json"  # the other machines' names and stores
        self.addresses = self.path / "addresses.json"
        self.status = self.path / "status.json"
        self.control = self.path / "control"
        self.log = self.path / "link.log"
        self.broker = self.path / "broker"


def save(path: Path, data: bytes, *, sync: bool = True) -> None:
    """Replace a file whole, readable by its owner alone."""
    path.parent.mkdir(mode=0o700, exist_ok=True)
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=".draft-")
    try:
        with open(descriptor, "wb") as file:
            file.write(data)
            file.flush()
            if sync:
                os.fsync(descriptor)
        os.replace(draft, path)
    except OSError:
        os.unlink(draft)
        raise
    if sync:
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
