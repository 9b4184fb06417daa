"""This module names the link's files, which are in `net/` under the team's folder."""

from pathlib import Path

from teammates.store import home


class Folder:
    def __init__(self, root: str | Path) -> None:
        self.path = Path(root, home.NETWORK)
        self.settings = self.path / "settings.json"
        self.keys = self.path / "machine.json"
        self.known = self.path / "known.json"  # the other machines' names and stores
        self.addresses = self.path / "addresses.json"
        self.status = self.path / "status.json"
        self.link_lock = self.path / "link.lock"
        self.queue_lock = self.path / "queue.lock"  # held by the one process that waits to be the link
        self.network_stack = self.path / "network_stack.json"  # the network in which the link belongs
        self.declines = self.path / "declines.json"  # when links were last started in a sandbox
        self.setup_lock = self.path / "setup.lock"
        self.log = self.path / "link.log"
        self.broker = self.path / "broker"
