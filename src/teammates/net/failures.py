"""This module decides when the failed steps of a link are worth a line in its log, and a fault in its status."""

from math import inf

from teammates.protocol.errors import TeamError
from teammates.protocol.limits import LOCK_SECONDS
from teammates.system.lock import Locked

FAILURES_TO_REPORT = 3  # After this many failed steps, the status says that the link keeps failing.
FAILURES_APART_SECONDS = 12  # Good steps may come between them, as when one batch fails each time that it is sent.


class Failures:
    """The recent steps that have failed."""

    def __init__(self) -> None:
        self._count = 0
        self._last_at = -inf
        self._cause = ""
        self._cause_is_lock = False
        self._locked_out_at = inf  # Since when every step has found the lock held.

    def add(self, error: Exception, now: float) -> bool:
        """Returns whether it is news, and not the last failure over again.

        A step waits only briefly for the lock, so that counts once the steps have waited as long as a command would.
        """
        cause = str(error) if isinstance(error, TeamError) else repr(error)
        if isinstance(error, Locked):
            self._locked_out_at = min(self._locked_out_at, now)
            if now - self._locked_out_at < LOCK_SECONDS:
                return False
            cause = str(Locked(error.path, error.holder, LOCK_SECONDS))
        self._count = self._count + 1 if now - self._last_at < FAILURES_APART_SECONDS else 1
        is_news = self._count == 1 or cause != self._cause
        self._last_at = now
        self._cause = cause
        self._cause_is_lock = isinstance(error, Locked)
        return is_news

    def note_success(self) -> None:
        """One good step shows that the lock is free again. It does not show that any other cause has gone."""
        self._locked_out_at = inf
        if self._cause_is_lock:
            self._count = 0

    def lasting_cause(self, now: float) -> str:
        """Why steps keep failing, or nothing if they do not."""
        keeps_failing = self._count >= FAILURES_TO_REPORT and now - self._last_at < FAILURES_APART_SECONDS
        return self._cause[:500] if keeps_failing else ""
