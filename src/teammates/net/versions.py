"""This module keeps track of the machines that speak another version of the protocol."""

from math import inf

from teammates.net.envelopes import VERSION, Credential
from teammates.net.status import Mismatch

FORGET_SECONDS = 30  # Over direct links such a machine is heard every few seconds, for as long as it is there.


class Versions:
    def __init__(self, stored: bool) -> None:
        """With `stored`, credentials come from a broker, which shows each once and keeps it until it is replaced."""
        self._forget_seconds = inf if stored else FORGET_SECONDS
        self._others: dict[str, tuple[Mismatch, float]] = {}  # Each with the time when it was last heard.
        self._runs: dict[str, int] = {}  # The newest that was heard of each machine.

    def heard(self, credential: Credential, version: int, now: float) -> bool:
        """Returns whether this is the machine's present version: a packet from before an upgrade may come late."""
        machine = credential.machine
        newest_run = self._runs.get(machine, -1)
        if credential.run < newest_run:
            return False
        if credential.run == newest_run and version != VERSION and machine not in self._others:
            return False  # This run has spoken our version, and a run has only one.
        self._runs[machine] = credential.run
        if version == VERSION:
            self._others.pop(machine, None)
        else:
            self._others[machine] = (Mismatch(credential.name, version), now)
        return True

    def mismatches(self, now: float) -> dict[str, Mismatch]:
        return {
            machine: mismatch
            for machine, (mismatch, heard_at) in self._others.items()
            if now - heard_at < self._forget_seconds
        }
