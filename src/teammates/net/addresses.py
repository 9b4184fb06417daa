"""`HOST:PORT`, and which of this machine's addresses to listen on and to hand out."""

import errno
import ipaddress
import re
import socket
from collections.abc import Iterable
from typing import NamedTuple

import msgspec
import psutil

from teammates.net.folder import Folder
from teammates.net.problem import Problem

EVERYWHERE = ("0.0.0.0", "::")
TAILNET = ipaddress.ip_network("100.64.0.0/10")
VIRTUAL = ("docker", "br-", "virbr", "veth", "cni", "podman")  # Interfaces that lead only to this machine's guests.


class PortInUse(Problem):
    """Something else listens there."""


class Address(NamedTuple):
    host: str
    port: int

    @classmethod
    def parse(cls, text: str, *, to_listen: bool = False) -> "Address":
        """An address to listen on may leave its host empty and its port 0, for us to choose."""
        match = re.fullmatch(r"(?:\[([\w.]*:[\w:.]*)\]|((?:[\w-]{1,63}\.)*[\w-]{0,63})):(\d{1,5})", text, re.ASCII)
        if match and (not match[1] or _is_ip(match[1])):
            address = cls(match[1] or match[2], int(match[3]))
            if address.port <= 65535 and (to_listen or (address.host and address.port)):
                return address
        raise Problem("bad_option", f"{text[:80]!r} is not an address; write HOST:PORT, such as 192.168.1.5:7400")

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def is_loopback(self) -> bool:
        return self.host in ("localhost", "::1") or self.host.startswith("127.")

    def to_hand_out(self) -> "Address":
        """Where others can reach a socket that is bound to this address."""
        return self._replace(host=own_host(public=True)) if self.host in EVERYWHERE else self

    def bind(self, kind: socket.SocketKind = socket.SOCK_STREAM) -> socket.socket:
        bound = None
        try:
            bound = socket.socket(socket.AF_INET6 if ":" in self.host else socket.AF_INET, kind)
            bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, kind == socket.SOCK_STREAM)
            bound.bind(self)
        except OSError as error:
            if bound:
                bound.close()
            in_use = error.errno == errno.EADDRINUSE
            kind_of, cause = (PortInUse, "the port is in use") if in_use else (Problem, error.strerror)
            raise kind_of("cannot_listen", f"cannot listen on {self}: {cause}; choose another with --listen") from error
        return bound

    def free(self) -> "Address":
        """This address once it is shown to be free, with a port chosen if it had none."""
        with self.bind() as bound:
            return self._replace(port=bound.getsockname()[1])


def own_host(near: Iterable[Address] = (), *, public: bool = False) -> str:
    """This machine's address on a seed's network, else on its tailnet, else a private one, else loopback.

    It is a public one only if `public` is set and there is no private one.
    """
    seeds = [ipaddress.ip_address(seed.host) for seed in near if _is_ip(seed.host)]
    up = {name for name, stats in psutil.net_if_stats().items() if stats.isup}
    ranked = []
    for name, addresses in psutil.net_if_addrs().items():
        for address in addresses:
            if name in up and address.family == socket.AF_INET:
                interface = ipaddress.ip_interface(f"{address.address}/{address.netmask}")
                ip = interface.ip
                with_seed = any(seed in interface.network for seed in seeds)
                if (public or not ip.is_global) and (with_seed or not (name.startswith(VIRTUAL) or ip.is_link_local)):
                    ranked.append(((with_seed, ip in TAILNET, not ip.is_loopback, not ip.is_global), str(ip)))
    return max(ranked, key=lambda entry: entry[0])[1] if ranked else "127.0.0.1"


def is_own(host: str) -> bool:
    """Whether this machine has the address now. A name is taken on trust."""
    if not _is_ip(host) or host in EVERYWHERE or Address(host, 0).is_loopback:
        return True
    up = {name for name, stats in psutil.net_if_stats().items() if stats.isup}
    found = (it.address.partition("%")[0] for name, own in psutil.net_if_addrs().items() if name in up for it in own)
    return ipaddress.ip_address(host) in map(ipaddress.ip_address, filter(_is_ip, found))


def remembered(folder: Folder) -> dict[str, Address]:
    """The other machines' addresses as of the last run, so that no machine depends on its seed for long."""
    try:
        return msgspec.json.decode(folder.addresses.read_bytes(), type=dict[str, Address])
    except (FileNotFoundError, ValueError):
        return {}


def _is_ip(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True
