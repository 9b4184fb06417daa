"""The class that a failed model call is given, from what harnesses and providers say."""

import acp
import pytest

from teammates.harnesses.acp import reports
from teammates.harnesses.acp.quirks import Quirks
from teammates.harnesses.codex.errors import failure_of
from teammates.host.failures import classify

TEXTS = {
    "other": [
        "messages.401.content.0: unexpected block",
        "Error: 401.content.0 is empty",
        "API Error: 400 messages.503.content.0: bad",
        "400 tools.2.parameters: unknown property 'timeout'",
        "400 the tool's result says: connection refused",
        "Invalid value at tools.0.rate_limit_error or input.unauthorized",
        "The image is 429 pixels wide",
        '{"error": {"type": "invalid_request_error", "code": 400, "message": "line 500 is malformed"}}',
    ],
    "overflow": [
        "context window exhausted",
        "Prompt is too long",
        "400 This model's maximum context length is 8192 tokens",
        "The input token count (2000000) exceeds the maximum number of tokens allowed",
        "500 the request exceeds the available context size",
        "413 status code (no body)",
    ],
    "limit": [
        "API Error: Request rejected (429) · slow down",
        "403 Key limit exceeded",
        "400 Budget has been exceeded!",
        "429 You exceeded your current quota, please check your plan and billing details. Please retry in 41s.",
        "429 You exceeded your current quota, please check your plan and billing details.",
        "You've hit your usage limit. Purchase more credits or try again at 5:10 PM.",
        "402 You are out of credits. They reset at midnight.",
        "You've hit your usage limit.",
        "413 Request too large on tokens per minute (TPM)",
        "RESOURCE_EXHAUSTED",
    ],
    "credit": [
        "API Error: 400 Your credit balance is too low",
        "402 status code (no body)",
        "400 no credit left",
        "Insufficient Balance",
        '429 {"error": {"code": "insufficient_quota"}}',
        "429 You exceeded your current quota. Read the docs: https://platform.openai.com/docs/guides/error-codes.",
    ],
    "login": [
        "401 nope",
        "unexpected status 403 Forbidden",
        "400 API key not valid.",
        "API Error: 400 This organization has been disabled.",
        "No API key found for anthropic",
    ],
    "model": ["404 nope", "400 m2 is not a valid model ID", "The model `m2` does not exist.", "Unknown model: m2"],
    "outage": [
        "",
        " \n",
        "503 nope",
        "API Error: 500.",
        "HTTP 529",
        "The model is currently experiencing high demand",
        "Request timed out.",
        "Connection error.",
        "connect ECONNREFUSED 127.0.0.1:80",
    ],
}


@pytest.mark.parametrize("failure", TEXTS)
def test_a_provider_s_words(failure):
    assert {text: classify(text) for text in TEXTS[failure]} == dict.fromkeys(TEXTS[failure], failure)


def test_a_status_counts_for_more_than_the_harness_s_wish_to_retry():
    assert classify("The stream ended early", retryable=True) == "outage"
    assert classify("400 messages.500.content.0", retryable=True) == "other"
    assert classify("error 503 is in line 2", status=400) == "other"


@pytest.mark.parametrize(
    ("info", "failure"),
    [
        ("usageLimitExceeded", "limit"),
        ("contextWindowExceeded", "overflow"),
        ({"responseStreamDisconnected": {"httpStatusCode": None}}, "outage"),
        ({"httpConnectionFailed": {"httpStatusCode": 401}}, "login"),
        ({"activeTurnNotSteerable": {"turnKind": "review"}}, "other"),
        (None, "other"),
    ],
)
def test_codex_s_error_info(info, failure):
    assert failure_of({"message": "Upgrade to Plus", "codexErrorInfo": info}) == failure


def test_codex_has_one_name_for_a_usage_limit_and_an_empty_account():
    message = "Quota exceeded. Check your plan and billing details."
    assert failure_of({"message": message, "codexErrorInfo": "usageLimitExceeded"}) == "credit"


@pytest.mark.parametrize(
    ("error", "failure"),
    [
        (acp.RequestError.auth_required(), "login"),
        (acp.RequestError(429, "Later."), "limit"),
        (acp.RequestError(-32603, "Internal error"), "outage"),
        (acp.RequestError(-32603, "Internal error", {"details": "fetch failed"}), "outage"),
        (acp.RequestError(-32603, "Internal error: bad day", {"errorName": "APIError"}), "other"),
        (acp.RequestError(-32603, "Internal error: no room", {"errorName": "ContextOverflowError"}), "overflow"),
    ],
)
def test_an_acp_agent_s_error(error, failure):
    assert reports.failure_of(error, Quirks()) == failure
