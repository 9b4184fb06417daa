"""Several hosts on one machine: each is a sandbox in a network namespace of its own, joined to the others by a switch.

A namespace is held by one thread of the test, so it has no name to clash or to leave behind.
"""

import contextlib
import ctypes
import itertools
import json
import os
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import ThreadingHTTPServer

import psutil

from rig.model import Handler
from rig.sandbox import CLONE_NEWNET, PATH, Sandbox, alive, until


class Namespace:
    def __init__(self):
        self._thread = ThreadPoolExecutor(1)
        self.id = self.inside(self._unshare)
        self.sh("ip link set lo up")

    @staticmethod
    def _unshare():
        if ctypes.CDLL(None, use_errno=True).unshare(CLONE_NEWNET):
            raise OSError(ctypes.get_errno(), "cannot make a network namespace; run the tests through scripts/test")
        return threading.get_native_id()

    def inside(self, function, *args, **options):
        """Call a function so that the sockets and processes that it makes are in the namespace."""
        return self._thread.submit(function, *args, **options).result()

    def sh(self, script):
        self.inside(subprocess.run, ["sh", "-ec", script], env={"PATH": PATH}, check=True)

    def close(self):
        self._thread.shutdown()


class Machine(Sandbox):
    """A sandbox that can have a link, which detaches from its parent and so must be stopped by its process id."""

    address = "127.0.0.1"

    def __init__(self, team="forex"):
        super().__init__()
        self.env["TEAM_CHANNEL"] = team
        self.net = self.team_home / team / "net"

    def link(self):
        """The running link as a `psutil.Process`, or None."""
        with contextlib.suppress(FileNotFoundError, psutil.NoSuchProcess):
            process = psutil.Process(json.loads((self.net / "status.json").read_text())["pid"])
            if alive(process) and str(self.net.parent) in process.cmdline():
                return process
        return None

    def kill_link(self):
        link = until(self.link, "a link to kill")
        link.kill()
        until(lambda: not alive(link), "the link to die")

    def log(self):
        return (self.net / "link.log").read_text()

    def close(self):
        (self.net / "on").unlink(missing_ok=True)  # so that no member starts it again
        if self.link():
            self.kill_link()
        super().close()


class Host(Machine):
    def __init__(self, switch, number, subnet):
        super().__init__()
        self.address = f"{subnet}.{number}"
        self.namespace = Namespace()
        self._servers = []
        switch.sh(f"""
            ip link add name port{number} type veth peer name eth0 netns {self.namespace.id}
            ip link set port{number} master switch up
        """)
        self.namespace.sh(f"ip address add {self.address}/24 dev eth0; ip link set eth0 up")

    def spawn(self, argv, **options):
        return self.namespace.inside(super().spawn, argv, **options)

    def serve(self, model):
        """Offer a scripted model on this host's loopback, at its usual URL."""
        address = "127.0.0.1", int(model.url("").rstrip("/").rpartition(":")[2])
        server = self.namespace.inside(ThreadingHTTPServer, address, Handler)
        server.model = model
        threading.Thread(target=server.serve_forever, args=(0.1,), daemon=True).start()
        self._servers.append(server)

    def filter(self, *rules):
        """Replace the nftables rules for packets that come in from other hosts."""
        chain = "type filter hook input priority 0; " + "".join(f'iifname "eth0" {rule}; ' for rule in rules)
        self.namespace.sh(f"nft 'flush ruleset; table ip test {{ chain input {{ {chain}}}; }}'")

    def cut_off(self):
        self.filter("drop")

    def lose(self, percent):
        self.filter(f"numgen random mod 100 < {percent} drop")

    def refuse_callers(self):
        """As behind NAT: this host can dial, but not be dialed."""
        self.filter("tcp flags & (syn | ack) == syn drop")

    def heal(self):
        self.filter()

    def close(self):
        super().close()
        for server in self._servers:
            server.shutdown()
            server.server_close()
        self.namespace.close()


class Network(contextlib.ExitStack):
    """A switch, which leads nowhere but to its hosts."""

    def __init__(self, subnet="10.77.0"):
        super().__init__()
        self.switch = self.enter_context(contextlib.closing(Namespace()))
        self.switch.sh("ip link add name switch type bridge; ip link set switch up")
        self._subnet = subnet
        self._numbers = itertools.count(1)

    def host(self):
        return self.enter_context(contextlib.closing(Host(self.switch, next(self._numbers), self._subnet)))

    @contextlib.contextmanager
    def capture(self, path):
        """Record every packet that crosses the switch."""
        # tcpdump gives up root before it opens a file, so it writes to stdout.
        argv = ["tcpdump", "-i", "switch", "--immediate-mode", "-U", "-w", "-", *["-Z", "root"] * (os.getuid() == 0)]
        with open(path, "wb") as file:
            tcpdump = self.switch.inside(
                subprocess.Popen, argv, env={"PATH": PATH}, stdout=file, stderr=subprocess.PIPE, text=True
            )
        with tcpdump:
            try:
                assert "listening on" in (said := tcpdump.stderr.readline()), said
                yield
            finally:
                tcpdump.terminate()
