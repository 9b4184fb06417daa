"""This module chooses the address on which direct links are accepted, and notices when the machine loses it."""

import asyncio

from teammates.net.addresses import EVERYWHERE, Address, is_own, own_ip
from teammates.net.problem import Problem
from teammates.net.transport import Moved, Setup

CHECK_SECONDS = 1  # How often this machine's own address is checked, if it can change.


class OwnAddress:
    """Where one transport listens. When the address is out of date, the transport is made anew."""

    def __init__(self, setup: Setup, seeds: list[Address]) -> None:
        self._wanted = Address.parse(setup.settings.listen, to_listen=True)
        self._earlier_ips = setup.earlier_ips
        self._seeds = seeds
        self.to_bind = self._choose()
        self.to_hand_out = self.to_bind.to_hand_out()
        if not self.to_bind.is_loopback and self.to_bind.host not in self._earlier_ips:
            self._earlier_ips.append(self.to_bind.host)

    def has_moved(self) -> bool:
        return self._choose().to_hand_out() != self.to_hand_out

    async def raise_when_moved(self) -> None:
        if self._wanted.host and self._wanted.host not in EVERYWHERE:
            await asyncio.Event().wait()  # The user named the address, so it never changes.
        while not self.has_moved():
            await asyncio.sleep(CHECK_SECONDS)
        raise Moved

    def why_lost(self) -> Problem | None:
        """Says so if the user named an address that this machine no longer has."""
        if self._wanted.host and not is_own(self._wanted.host):
            return Problem("cannot_listen", f"{self._wanted.host}, given with --listen, is no longer this machine's")
        return None

    def _choose(self) -> Address:
        """An address that was handed out is kept while it lasts, and taken again when it comes back."""
        if self._wanted.host:
            return self._wanted
        earlier = next(filter(is_own, self._earlier_ips), None)
        return self._wanted._replace(host=earlier or own_ip(self._seeds))
