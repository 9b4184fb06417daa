"""This module works out why a turn of Codex's failed."""

from typing import Any

from teammates.host.failures import classify, refine
from teammates.protocol.states import Failure

_FAILURES: dict[str, Failure] = {
    "contextWindowExceeded": "overflow",
    "sessionBudgetExceeded": "limit",
    "usageLimitExceeded": "limit",
    "apiKeySpendLimitExceeded": "limit",
    "projectSpendLimitExceeded": "limit",
    "organizationSpendLimitExceeded": "limit",
    "rateLimitExceeded": "limit",
    "unauthorized": "login",
    "flexUnavailable": "outage",
    "serverOverloaded": "outage",
    "internalServerError": "outage",
    "policyCapacityUnavailable": "outage",
    "modelNotFound": "model",
}


def failure_of(error: dict[str, Any]) -> Failure:
    """Its `codexErrorInfo` is a name, or a name with details. Those of a failed connection hold its status, if any."""
    info = error.get("codexErrorInfo")
    if not isinstance(info, dict):
        named = _FAILURES.get(info or "")
        return refine(named, error["message"]) if named else classify(error["message"])
    for details in info.values():
        if isinstance(details, dict) and "httpStatusCode" in details:
            return classify(error["message"], details["httpStatusCode"], retryable=True)
    return classify(error["message"])
