"""The machines that speak another version of the protocol."""

from math import inf

from teammates.net.frames import VERSION, Card
from teammates.net.status import Mismatch

FORGET_SECONDS = 30  # Over direct links such a machine is heard every few seconds, for as long as it is there.


class Versions:
    def __init__(self, stored: bool) -> None:
        """With `stored`, cards come from a broker, which shows each one once and holds it until there is a newer."""
        self._lasts = inf if stored else FORGET_SECONDS
        self._others: dict[str, tuple[Mismatch, float]] = {}
        self._runs: dict[str, int] = {}  # The newest that was heard of each machine.

    def heard(self, card: Card, version: int, now: float) -> bool:
        """Returns whether this is the machine's present version: a packet from before an upgrade may come late."""
        newest = self._runs.get(card.machine, -1)
        if card.run < newest or (card.run == newest and version != VERSION and card.machine not in self._others):
            return False
        self._runs[card.machine] = card.run
        if version == VERSION:
            self._others.pop(card.machine, None)
        else:
            self._others[card.machine] = Mismatch(card.name, version), now
        return True

    def mismatches(self, now: float) -> dict[str, Mismatch]:
        return {machine: it for machine, (it, at) in self._others.items() if now - at < self._lasts}
