"""This module lists where agents on ACP depart from what the host expects of any.

They go by the name that an agent gives itself, so they also hold for one that is started as the harness `acp`.
"""

from collections.abc import Mapping
from typing import NamedTuple

from acp import schema

from teammates.protocol.states import Failure

# Every agent is told this. Without it, CodeBuddy puts any file that a teammate names as `@PATH` into the prompt.
CLIENT = schema.ClientCapabilities(field_meta={"codebuddy.ai": {"fileReferencesPathOnly": True}})


class Quirks(NamedTuple):
    counts_whole_session: bool = False  # the tokens in a prompt's result include those of earlier prompts
    speaks_as_model: bool = False  # it sends its own errors and warnings as the model's words
    hides_errors: bool = False  # after a failed model call it ends the run as if all were well
    error_codes: Mapping[int, Failure] = {}  # its own, beside the protocol's
    deaf_seconds: float = 0  # after a cancel, in which it takes any prompt for canceled too
    shares_one_server: bool = False  # among its sessions, so a new one does not ask for the tools
    expands_mentions: bool = False  # it puts the file that `@PATH` names into a prompt, and asks nobody
    asking_modes: Mapping[str, str] = {}  # from a default mode that edits unasked, to the one that asks


_KNOWN = {
    "Copilot": Quirks(counts_whole_session=True, speaks_as_model=True),
    "qwen-code": Quirks(shares_one_server=True),
    "Kimi Code CLI": Quirks(hides_errors=True),
    "@mistralai/mistral-vibe": Quirks(
        counts_whole_session=True,
        error_codes={-31001: "limit", -31002: "login", -31004: "overflow", -31006: "overflow"},
        expands_mentions=True,
        asking_modes={"accept-edits": "ask"},
    ),
    "codebuddy.ai": Quirks(shares_one_server=True, deaf_seconds=1),
}


def quirks_of(greeting: schema.InitializeResponse) -> Quirks:
    """CodeBuddy gives no name, but files its own capabilities under one."""
    own = greeting.agent_capabilities and greeting.agent_capabilities.field_meta
    names = [greeting.agent_info.name] if greeting.agent_info else own or ()
    return next((_KNOWN[name] for name in names if name in _KNOWN), Quirks())
