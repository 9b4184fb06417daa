"""Tests can have several machines on one computer, each a sandbox with a team's folder and a link of its own.

The machines share one loopback, or each has a network namespace of its own and a port on a `Network`.
"""

import contextlib
import itertools
import json
import os
import socket
import subprocess

import psutil

from demo.model import serve
from demo.sandbox import PATH, alive, until
from rig.network import Namespace
from rig.sandbox import CheckedSandbox, require_mark
from teammates import Member, Team
from teammates.net import health
from teammates.system.bells import process_of


class Machine(CheckedSandbox):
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
        """Wait until these members are on the roster and can be reached."""

        def reachable():
            return {name for name, status in self.roster().items() if status != "unreachable"}

        until(lambda: set(names) <= reachable(), self.log)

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


class NetworkedMachine(Machine):
    """A machine with a network namespace of its own, which is plugged into a switch."""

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
        """Offer a scripted model on this machine's loopback, at its usual URL."""
        self._servers.append(self.namespace.inside(serve, model, model.port))

    def filter(self, *rules):
        """Replace the nftables rules for packets that come in from other machines."""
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
        """As behind NAT: this machine can dial, but not be dialed."""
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
    """A switch, which leads nowhere but to its machines."""

    def __init__(self, subnet="10.77.0"):
        super().__init__()
        require_mark("make a network")
        self.switch = self.enter_context(contextlib.closing(Namespace()))
        self.switch.sh("ip link add name switch type bridge; ip link set switch up")
        self._subnet = subnet
        self._numbers = itertools.count(1)

    def machine(self):
        """Plug in a new machine."""
        machine = NetworkedMachine(self.switch, next(self._numbers), self._subnet)
        return self.enter_context(contextlib.closing(machine))

    @contextlib.contextmanager
    def capture(self, path):
        """Record every packet that crosses the switch."""
        # tcpdump gives up root before it opens a file, so it writes to stdout.
        argv = ["tcpdump", "-i", "switch", "--immediate-mode", "-U", "-w", "-"]
        if os.getuid() == 0:
            argv += ["-Z", "root"]
        with open(path, "wb") as file:
            tcpdump = self.switch.inside(
                subprocess.Popen, argv, env={"PATH": PATH}, stdout=file, stderr=subprocess.PIPE, text=True
            )
        with tcpdump:
            try:
                said = tcpdump.stderr.readline()
                assert "listening on" in said, said
                yield
            finally:
                tcpdump.terminate()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


class Cluster(contextlib.ExitStack):
    """Machines that join one team as a user would have them: on loopback, or on a `Network`."""

    def __init__(self, mode, network=None):
        super().__init__()
        self.mode = mode
        self.invite = None
        self.broker = None
        self._network = network

    def machine(self):
        """A new machine that has not joined."""
        return self._network.machine() if self._network else self.enter_context(contextlib.closing(Machine()))

    def add(self, count):
        """This many new machines that have joined."""
        return [self.join(self.machine()) for _ in range(count)]

    def join(self, machine):
        """The first machine opens the team, and runs the broker if there is one. The others use its invite."""
        if self.invite:
            machine.team("join", "--invite", self.invite)
            return machine
        if self.mode == "broker":
            self.broker_machine = machine
            self._broker_port = free_port()
            self.start_broker()
        options = ["--url", self.url] if self.broker else ["--listen", f"{machine.address}:0"]
        self.invite = machine.team("net", "start", "--mode", self.mode, *options)["invite"]
        return machine

    def start_broker(self):
        argv = ["team", "broker", "--json", "--listen", f"{self.broker_machine.address}:{self._broker_port}"]
        self.broker = self.broker_machine.spawn(argv, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
        self.url = json.loads(self.broker.stdout.readline())["url"]
        assert any("Server is ready" in line for line in self.broker.stderr)

    def kill_broker(self):
        self.broker.kill()
        self.broker.wait()
