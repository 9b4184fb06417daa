"""Kimi Code tells its client nothing of a failed model call, but writes the error in its record of the session.

That record is no promised interface, so whatever cannot be found in it is left as it was guessed.
"""

import asyncio
import glob
import json
import os
from contextlib import suppress
from typing import Any

from teammates.host.failures import classify
from teammates.protocol.states import Failure

_TAIL_BYTES = 1 << 18
_LOOKS = 20  # it may write the record a moment after it has ended the run
_LOOK_SECONDS = 0.1
_FAILURES: dict[str, Failure] = {
    "context.overflow": "overflow",
    "model.config_invalid": "model",
    "model.not_configured": "model",
    "model.not_found": "model",
    "provider.connection_error": "outage",
}


async def explain(guess: tuple[str, Failure], session: str, began_at: float) -> tuple[str, Failure]:
    """The error and the class of the run that began at that time, and has just failed."""
    for _ in range(_LOOKS):
        with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
            ending = json.loads(_last_ending(session))
            if ending["time"] >= int(began_at * 1000):
                return _explained(guess, ending.get("error"))
        await asyncio.sleep(_LOOK_SECONDS)
    return guess


def _last_ending(session: str) -> bytes:
    home = os.environ.get("KIMI_CODE_HOME") or os.path.expanduser("~/.kimi-code")
    [path] = glob.glob(f"{glob.escape(home)}/sessions/*/{glob.escape(session)}/agents/main/wire.jsonl")
    with open(path, "rb") as file:
        file.seek(max(0, os.path.getsize(path) - _TAIL_BYTES))
        return [line for line in file if line.startswith(b'{"type":"turn.ended"')][-1]


def _explained(guess: tuple[str, Failure], error: dict[str, Any] | None) -> tuple[str, Failure]:
    """A compaction that has failed for no known reason has still left the context full."""
    if error is None:
        return guess
    text = error["message"]
    status = (error.get("details") or {}).get("statusCode")
    failure = _FAILURES.get(error["code"]) or classify(text, status, bool(error.get("retryable")))
    return guess if (guess[1], failure) == ("overflow", "other") else (text, failure)
