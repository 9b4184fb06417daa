"""Agents on ACP differ in how they report what they have spent and what has gone wrong. This module reads each form."""

import time
from typing import Any

import acp

from teammates.harnesses.acp import kimi
from teammates.harnesses.acp.quirks import Quirks
from teammates.host.failures import classify
from teammates.protocol.states import Failure

Json = dict[str, Any]

_LOGIN_NEEDED = -32000  # the protocol's own code
_FAILURES: dict[str, Failure] = {"ContextOverflowError": "overflow", "ProviderAuthError": "login"}  # OpenCode's names
_NO_ANSWER = "The model did not answer, and its harness does not say why. Run the harness by itself to see the error."
# These are Kimi Code's words.
_COMPACTION_BEGINS = "Compacting conversation context"
_COMPACTION_ENDS = "Compaction completed."
_COMPACTION_STALLS = ("Compaction cancelled.", "Compaction is blocked")


class Meter:
    """It counts what one session spends. It reads messages as they were sent, since the library drops `usage`."""

    def __init__(self, quirks: Quirks) -> None:
        self._is_running_total = quirks.counts_whole_session
        self._tokens = 0
        self._cost = 0.0
        self._counts_each_step = False

    def read(self, message: Json) -> tuple[int | None, float | None]:
        """The tokens and the dollars that a message from the agent adds."""
        update = _part(message, "params", "update")
        return self._tokens_in(message) or None, self._cost_in(update) or None

    def _tokens_in(self, message: Json) -> int:
        if step := _total(_usage_of_step(message)):
            self._counts_each_step = True
            return step
        if self._counts_each_step:
            return 0
        result = _part(message, "result")
        tokens = _total(_part(result, "_meta", "quota", "token_count")) or _total(_part(result, "usage"))
        if not self._is_running_total or not tokens:
            return tokens
        added = tokens - self._tokens if tokens >= self._tokens else tokens  # it may have begun to count again
        self._tokens = tokens
        return added

    def _cost_in(self, update: Json) -> float:
        added = max(0.0, _number(_part(update, "cost"), "amount") - self._cost)
        self._cost += added
        return added


def _usage_of_step(message: Json) -> Json:
    if message.get("method") == "_teammates/step":  # from our plugin in OpenCode
        return _part(message, "params")
    return _part(message, "params", "update", "_meta", "usage")  # from Qwen Code


def _part(value: Any, *keys: str) -> Json:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


def _number(fields: Json, name: str) -> float:
    value = fields.get(name)
    return value if isinstance(value, int | float) and 0 < value < 1e15 else 0


def _total(usage: Json) -> int:
    parts = ("inputTokens", "outputTokens", "input_tokens", "output_tokens")
    return int(_number(usage, "totalTokens") or sum(_number(usage, it) for it in parts))


class Trouble:
    """It follows one run, for an agent that ends a failed run like any other. `error` holds if the run ends now."""

    def __init__(self, quirks: Quirks) -> None:
        self._quirks = quirks
        self._began_at = time.time()
        self.error: tuple[str, Failure] | None = None
        self.await_answer()

    async def explained(self, session: str) -> tuple[str, Failure] | None:
        """`error`, for a run that has ended. Of an agent that hides its errors, that is only a guess until now."""
        if self.error and self._quirks.hides_errors:
            return await kimi.explain(self.error, session, self._began_at)
        return self.error

    def await_answer(self) -> None:
        """The model is due to be called, as after a prompt or a tool's result."""
        if self._quirks.hides_errors:
            self.error = (_NO_ANSWER, "outage")

    def note_answer(self) -> None:
        self.error = None

    def take_remark(self, chunk: str) -> bool:
        """Whether these are the agent's own words, though it has sent them as its model's."""
        level, _, text = chunk.partition(": ")
        if self._quirks.speaks_as_model and text and level in ("Info", "Warning", "Error"):
            if level == "Error":
                self.error = (text, classify(text))
            return True
        if self._quirks.hides_errors and chunk.startswith(_COMPACTION_BEGINS):
            self.error = ("The context is full, and could not be compacted.", "overflow")
            return True
        if ends_compaction(chunk, self._quirks):
            self.await_answer()
            return True
        return self._quirks.hides_errors and chunk.startswith(_COMPACTION_STALLS)


def ends_compaction(chunk: str, quirks: Quirks) -> bool:
    return quirks.hides_errors and chunk.startswith(_COMPACTION_ENDS)


def describe_error(error: acp.RequestError) -> str:
    details = _part(error.data).get("details") or error.data
    return f"{error} (code {error.code})." + (f" {details}" if details and str(details) not in str(error) else "")


def failure_of(error: acp.RequestError, quirks: Quirks) -> Failure:
    """Gemini CLI gives the provider's status as the code. OpenCode gives its own name for the error, and no status."""
    if error.code == _LOGIN_NEEDED:
        return "login"
    if error.code in quirks.error_codes:
        return quirks.error_codes[error.code]
    data = _part(error.data)
    name = data.get("errorName")
    details = "" if name else data.get("details") or error.data or ""
    text = f"{error} {details}".removeprefix("Internal error").lstrip(": ")
    return _FAILURES.get(str(name)) or classify(text, error.code)
