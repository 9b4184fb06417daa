"""Agents on ACP differ in how they report what they have spent and what has gone wrong. This module reads each form."""

from typing import Any

import acp

from teammates.host.failures import classify
from teammates.protocol.states import Failure

Json = dict[str, Any]

_LOGIN_NEEDED = -32000  # the protocol's own code
_FAILURES: dict[str, Failure] = {"ContextOverflowError": "overflow", "ProviderAuthError": "login"}  # OpenCode's names
# These go by the name that an agent gives itself, so they also hold for one that is started as the harness `acp`.
_COUNT_THE_WHOLE_SESSION = ("Copilot", "@mistralai/mistral-vibe")
_SPEAK_AS_THE_MODEL = ("Copilot",)


class Meter:
    """It counts what one session spends. It reads messages as they were sent, since the library drops `usage`."""

    def __init__(self, agent: str) -> None:
        self._is_running_total = agent in _COUNT_THE_WHOLE_SESSION
        self._tokens = 0
        self._cost = 0.0
        self._counts_each_step = False

    def read(self, message: Json) -> tuple[int | None, float | None]:
        """The tokens and the dollars that a message from the agent adds."""
        update = _part(message, "params", "update")
        return self._tokens_in(update, _part(message, "result")) or None, self._cost_in(update) or None

    def _tokens_in(self, update: Json, result: Json) -> int:
        if step := _total(_part(update, "_meta", "usage")):  # from Qwen Code
            self._counts_each_step = True
            return step
        if self._counts_each_step:
            return 0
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


def own_remark(agent: str, chunk: str) -> tuple[str, str] | None:
    """The level and the text of what the agent has sent as its model's words, though they are its own."""
    level, separator, text = chunk.partition(": ")
    is_own = agent in _SPEAK_AS_THE_MODEL and separator and text and level in ("Info", "Warning", "Error")
    return (level, text) if is_own else None


def describe_error(error: acp.RequestError) -> str:
    details = _part(error.data).get("details") or error.data
    return f"{error} (code {error.code})." + (f" {details}" if details else "")


def failure_of(error: acp.RequestError) -> Failure:
    """Gemini CLI gives the provider's status as the code. OpenCode gives its own name for the error, and no status."""
    if error.code == _LOGIN_NEEDED:
        return "login"
    data = _part(error.data)
    name = data.get("errorName")
    details = "" if name else data.get("details") or error.data or ""
    text = f"{error} {details}".removeprefix("Internal error").lstrip(": ")
    return _FAILURES.get(str(name)) or classify(text, error.code)
