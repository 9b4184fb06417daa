"""This module ends the turn of a headless Codex whose next model call would only end it.

Codex's one way to do that is an interrupt, which a screen would show. Our hook holds the next request back meanwhile,
so that none is paid for. It does so for as long as a file exists, which the tool server makes and the host removes.
"""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path

from teammates.harnesses.codex.api import Json
from teammates.host.assignment import Assignment
from teammates.host.tools import SEQUEL

HOOK_TOOL = "hold_request"  # of our MCP server; it is not listed, so no model has it
HOOK_SECONDS = 5  # after which Codex makes the request
HOOK = {"type": "mcp_tool", "server": "team", "tool": HOOK_TOOL, "input": {}, "timeout": HOOK_SECONDS}
NO_MARKER = {"agents.interrupt_message": False}  # or the model would read that its user has interrupted it
_TAIL_BYTES = 1 << 20  # of the transcript, in which the last step is looked for
_TOOL_IN_SCRIPT = re.compile(r"\btools(?:\.(\w+)|\[)")


def hold_file(assignment: Assignment) -> Path:
    return Path(f"{assignment.attachments_folder}-hold")


def is_our_hook(hook: Json) -> bool:
    """For an entry in Codex's list of hooks. An older Codex leaves out a hook for an event that it does not know."""
    return (hook.get("server"), hook.get("tool")) == (HOOK["server"], HOOK_TOOL)


def sequel_of(call: Json) -> str | None:
    """For the item of a finished call of an MCP tool."""
    meta = (call.get("result") or {}).get("_meta") or {}
    return meta.get(SEQUEL) if call["server"] == HOOK["server"] else None


def step_ends_turn(sequels: dict[str, str | None], transcript: str | None) -> bool:
    """`sequels` has those of the last step's calls of MCP tools, by their ids.

    Codex reports no item for some of its own tools, so only its transcript says what else the model has called.
    """
    if "ends" not in sequels.values() or transcript is None:
        return False
    if not all(sequel in ("ends", "may_end") for sequel in sequels.values()):
        return False
    try:
        step = _last_step(transcript)
        return bool(step) and all(call["call_id"] in sequels or _is_team_script(call, output) for call, output in step)
    except (OSError, ValueError, LookupError, TypeError):
        return False


def _is_team_script(call: Json, output: Json) -> bool:
    """Newer models call tools from a script. This says whether one has run to its end, and names only ours."""
    if call["name"] != "exec" or not output["output"][0]["text"].startswith("Script completed"):
        return False
    named = _TOOL_IN_SCRIPT.findall(call["input"])
    return bool(named) and all(name.startswith("mcp__team__") for name in named)


def _last_step(transcript: str) -> list[tuple[Json, Json]]:
    """Each of its calls with its output. There are none if the model has anything else to read."""
    outputs: dict[str, Json] = {}
    step: list[tuple[Json, Json]] = []
    for item in _items_from_end(transcript):
        is_output = item["type"].endswith("_output")
        if is_output and not step:
            outputs[item["call_id"]] = item
        elif is_output or not outputs or item.get("role") in ("user", "developer"):
            return step
        elif "call_id" in item:
            step.append((item, outputs[item["call_id"]]))
    return []  # the step began before the part that was read


def _items_from_end(transcript: str) -> Iterator[Json]:
    with open(transcript, "rb") as file:
        file.seek(max(0, os.fstat(file.fileno()).st_size - _TAIL_BYTES))
        _, *lines = file.read().splitlines()  # the first is cut, or describes the conversation
    for text in reversed(lines):
        entry = json.loads(text)
        if entry["type"] == "response_item":
            yield entry["payload"]
