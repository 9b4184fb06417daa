"""Several hosts on one machine: each is a sandbox in a network namespace of its own, joined to the others by a switch.

A namespace is held by one thread of the test, so it has no name to clash or to leave behind.
"""

import contextlib
import ctypes
import itertools
import json
import os
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import ThreadingHTTPServer

import psutil

from demo.model import Handler
from demo.sandbox import CLONE_NEWNET, PATH, Sandbox, alive, until
from teammates import Member
from teammates.api.team import Team
from teammates.net import health
from teammates.system.bells import process_of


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
        self._members = contextlib.ExitStack()

    def member(self, name, **options):
        """A member in the test's own process. It starts no link, which would be on the wrong network."""
        team = self._members.enter_context(Team(self.env["TEAM_CHANNEL"], self.team_home, create=True))
        team.engine.starts_link = False
        return self._members.enter_context(Member(name, team, **options))

    def roster(self):
        """Each member's status, by name."""
        with Team(self.env["TEAM_CHANNEL"], self.team_home) as team:
            team.engine.starts_link = False
            return {profile.name: profile.status for profile in team.roster()}

    def problems(self):
        return self.team("net", "status")["problems"]

    def findings(self):
        """What the doctor is told of the link."""
        with Team(self.env["TEAM_CHANNEL"], self.team_home) as team:
            team.engine.starts_link = False
            return health.findings(team)

    def customize(self, code):
        """Run this code first in every Python process that the machine starts from now on."""
        folder = self.folder("custom")
        (folder / "sitecustomize.py").write_text(code)
        self.env["PYTHONPATH"] = os.pathsep.join(filter(None, [str(folder), self.env.get("PYTHONPATH")]))

    def knows(self, *names):
        until(lambda: set(names) <= {it for it, status in self.roster().items() if status != "unreachable"}, self.log)

    def link(self):
        """The running link as a `psutil.Process`, or None."""
        for bell in self.net.parent.glob("bells/*"):
            with contextlib.suppress(psutil.NoSuchProcess):
                process = psutil.Process(int(process_of(bell.name)))
                if alive(process) and process.cmdline()[-2:] == ["teammates.net", str(self.net.parent)]:
                    return process
        return None

    def kill_link(self):
        link = until(self.link, "a link to kill")
        link.kill()
        until(lambda: not alive(link), "the link to die")

    def log(self):
        return (self.net / "link.log").read_text()

    def close(self):
        self._members.close()
        link = self.link()
        super().close()  # A link that a member starts after this finds no team, and ends.
        if link and alive(link):
            link.kill()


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

    def move_to(self, address):
        self.address = address
        self.namespace.sh(f"ip address flush dev eth0; ip address add {address}/24 dev eth0")

    def cut_off(self):
        self.filter("drop")

    def lose(self, percent):
        self.filter(f"numgen random mod 100 < {percent} drop")

    def refuse_callers(self):
        """As behind NAT: this host can dial, but not be dialed."""
        self.filter("ct state new drop")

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


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


class Cluster(contextlib.ExitStack):
    """Machines that join one team as a user would have them: on loopback, or on the hosts of a `Network`."""

    def __init__(self, mode, network=None):
        super().__init__()
        self.mode = mode
        self.invite = self.broker = None
        self._network = network

    def machine(self):
        """One that has not joined."""
        return self._network.host() if self._network else self.enter_context(contextlib.closing(Machine()))

    def add(self, count):
        return [self.join(self.machine()) for _ in range(count)]

    def join(self, machine):
        if self.invite:
            machine.team("join", "--invite", self.invite)
            return machine
        if self.mode == "broker":
            self.broker_host, self._broker_port = machine, free_port()
            self.start_broker()
        options = ["--url", self.url] if self.broker else ["--listen", f"{machine.address}:0"]
        self.invite = machine.team("net", "start", "--mode", self.mode, *options)["invite"]
        return machine

    def start_broker(self):
        argv = ["team", "broker", "--json", "--listen", f"{self.broker_host.address}:{self._broker_port}"]
        self.broker = self.broker_host.spawn(argv, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
        self.url = json.loads(self.broker.stdout.readline())["url"]
        assert any("Server is ready" in line for line in self.broker.stderr)

    def kill_broker(self):
        self.broker.kill()
        self.broker.wait()
