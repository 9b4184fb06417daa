"""This module parses `HOST:PORT`, and finds which of this machine's addresses to listen on and to hand out."""

import errno
import ipaddress
import re
import socket
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import msgspec
import psutil

from teammates.net.folder import Folder
from teammates.net.problem import Problem

EVERYWHERE = ("0.0.0.0", "::")
TAILNET = ipaddress.ip_network("100.64.0.0/10")
TAILNET_IPV6 = "fd7a:115c:a1e0:"
# These lead only to containers and virtual machines. macOS numbers the bridges to those from 100.
VIRTUAL = ("docker", "br-", "virbr", "veth", "cni", "podman", "bridge10", "vmnet", "vmenet", "vnic", "vboxnet")
# Any VPN may have one of these, and many use a tailnet's range. On macOS, Tailscale's own is a `utun` too.
TUNNELS = ("utun", "tun", "ppp", "ipsec", "zcctun", "CloudflareWARP")
_HOST_AND_PORT = re.compile(
    r"(?:\[(?P<ipv6>[\w.]*:[\w:.]*)\]|(?P<name>(?:[\w-]{1,63}\.)*[\w-]{0,63})):(?P<port>\d{1,5})", re.ASCII
)


class PortInUse(Problem):
    """Something else listens there."""


class Address(NamedTuple):
    host: str  # An IP address, or a name for one.
    port: int

    @classmethod
    def parse(cls, text: str, *, to_listen: bool = False) -> "Address":
        """An address to listen on may leave its host empty and its port 0, for us to choose."""
        match = _HOST_AND_PORT.fullmatch(text)
        if match and (not match["ipv6"] or _is_ip(match["ipv6"])):
            address = cls(match["ipv6"] or match["name"], int(match["port"]))
            is_complete = address.host and address.port
            if address.port <= 65535 and (is_complete or to_listen):
                return address
        raise Problem("bad_option", f"{text[:80]!r} is not an address; write HOST:PORT, such as 192.168.1.5:7400")

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def is_loopback(self) -> bool:
        return self.host in ("localhost", "::1") or self.host.startswith("127.")

    def to_hand_out(self) -> "Address":
        """Where others can reach a socket that is bound to this address."""
        return self._replace(host=own_ip(public=True)) if self.host in EVERYWHERE else self

    def bind(self, kind: socket.SocketKind = socket.SOCK_STREAM) -> socket.socket:
        bound = None
        try:
            bound = socket.socket(socket.AF_INET6 if ":" in self.host else socket.AF_INET, kind)
            bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, kind == socket.SOCK_STREAM)
            bound.bind(self)
        except OSError as error:
            if bound:
                bound.close()
            cure = "choose another with --listen"
            if error.errno == errno.EADDRINUSE:
                raise PortInUse("cannot_listen", f"cannot listen on {self}: the port is in use; {cure}") from error
            raise Problem("cannot_listen", f"cannot listen on {self}: {error.strerror}; {cure}") from error
        return bound

    def free(self) -> "Address":
        """This address once it is shown to be free, with a port chosen if it had none."""
        with self.bind() as bound:
            return self._replace(port=bound.getsockname()[1])


def own_ip(near: Iterable[Address] = (), *, public: bool = False) -> str:
    """This machine's address on a seed's network, else on its tailnet, else a private one, else loopback.

    It is a public one only if `public` is set and there is no private one. Among private ones, another VPN's is last.
    """
    seeds = [ipaddress.ip_address(seed.host) for seed in near if _is_ip(seed.host)]
    ranks: dict[str, tuple[bool, ...]] = {}
    in_use = list(_addresses_in_use())
    of_tailscale = {name for name, _, text, _ in in_use if text.startswith(TAILNET_IPV6)}
    for name, family, text, netmask in in_use:
        if family != socket.AF_INET:
            continue
        interface = ipaddress.ip_interface(f"{text}/{netmask or 32}")
        ip = interface.ip
        is_near_seed = any(seed in interface.network for seed in seeds)
        leads_nowhere = name.startswith(VIRTUAL) or ip.is_link_local
        if (ip.is_global and not public) or (leads_nowhere and not is_near_seed):
            continue
        is_other_vpn = name.startswith(TUNNELS) and name not in of_tailscale
        is_tailnet = ip in TAILNET and not is_other_vpn
        rank = (is_near_seed, is_tailnet, not ip.is_loopback, not ip.is_global, not is_other_vpn)
        ranks[text] = max(rank, ranks.get(text, rank))
    return max(ranks, key=lambda text: ranks[text], default="127.0.0.1")


def is_own(host: str) -> bool:
    """Whether this machine has the address now. A name is taken on trust."""
    if not _is_ip(host) or host in EVERYWHERE or Address(host, 0).is_loopback:
        return True
    own = (text.partition("%")[0] for _, _, text, _ in _addresses_in_use())  # An IPv6 address may end in %INTERFACE.
    return ipaddress.ip_address(host) in (ipaddress.ip_address(text) for text in own if _is_ip(text))


def _addresses_in_use() -> Iterator[tuple[str, int, str, str | None]]:
    """The interface's name, the family, the address and the netmask, for each address of an interface that is up."""
    up = {name for name, stats in psutil.net_if_stats().items() if stats.isup}
    for name, addresses in psutil.net_if_addrs().items():
        if name in up:
            for address in addresses:
                yield name, address.family, address.address, address.netmask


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
