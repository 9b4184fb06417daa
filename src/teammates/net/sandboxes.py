"""This module decides whether the link may run where this process is.

Any command may start the link, even one in a sandbox with no network. A link that stayed there would cut the whole
team off, so it declines, and leaves the job to the next command outside.
"""

import errno
import os
import socket
from contextlib import suppress
from urllib.parse import urlsplit

import msgspec

from teammates.net.addresses import Address, remembered
from teammates.net.folder import Folder
from teammates.net.problem import Problem
from teammates.net.settings import NetworkSettings
from teammates.system import disk

# What Linux puts in every new network namespace.
_BUILT_IN = {"lo", "tunl0", "sit0", "gre0", "gretap0", "erspan0", "ip_vti0", "ip6_vti0", "ip6tnl0", "ip6gre0"}


class NetworkStack(msgspec.Struct, frozen=True):
    """The network as one process sees it."""

    namespace: int  # Of the network; 0 on a system that has none.
    bare: bool  # It has no interface that leads out, not even one that is down.

    @classmethod
    def here(cls) -> "NetworkStack":
        try:
            namespace = os.stat("/proc/thread-self/ns/net").st_ino
        except OSError:
            namespace = 0
        try:
            return cls(namespace, all(name in _BUILT_IN for _, name in socket.if_nameindex()))
        except OSError:
            return cls(namespace, False)

    @classmethod
    def usual(cls, folder: Folder) -> "NetworkStack | None":
        """The one in which the team's link belongs, if that is known."""
        try:
            return msgspec.json.decode(folder.network_stack.read_bytes(), type=cls)
        except (OSError, ValueError):
            return None

    def save(self, folder: Folder) -> None:
        if self != self.usual(folder):
            with suppress(OSError):  # A full disk is reported by what needs it more.
                disk.write(folder.network_stack, msgspec.json.encode(self), durable=False)


def why_not_here(folder: Folder, settings: NetworkSettings | None, *, moving: bool = False) -> Problem | None:
    """What would cut a link off here. With `moving`, the user has asked for it here, wherever it ran before."""
    here = NetworkStack.here()
    try:
        _call_self()
    except OSError as error:
        lacks_only_loopback = error.errno in (errno.EADDRNOTAVAIL, errno.ENETUNREACH) and not here.bare
        if not lacks_only_loopback:
            return _no_network(f"its sockets do not work ({error.strerror or error})")
    if not here.bare:
        return None
    if settings and not all(address.is_loopback for address in _addresses(folder, settings)):
        return _no_network("it has only loopback")
    if not moving and NetworkStack.usual(folder) not in (None, here):
        return _no_network("it has only a loopback of its own")
    return None


def _call_self() -> None:
    """Raises OSError if this process cannot use sockets."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        socket.create_connection(server.getsockname(), timeout=2).close()


def _addresses(folder: Folder, settings: NetworkSettings) -> list[Address]:
    if settings.mode == "broker":
        return [Address(urlsplit(url).hostname or "", 0) for url in settings.routes]
    return [*map(Address.parse, settings.seeds), *remembered(folder).values()]


def _no_network(cause: str) -> Problem:
    return Problem("no_network", f"the link cannot start from this process, which seems to be in a sandbox: {cause}")
