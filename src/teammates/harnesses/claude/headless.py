"""This process drives Claude Code in its print mode, with nobody at the screen.

The mod does all the team's work. This process prints what the model says, and answers requests for permission.
"""

import asyncio
import json
import os
import sys

from teammates.host.assignment import Assignment
from teammates.host.headless import Driver, Json, say
from teammates.host.permissions import REFUSED, Permissions
from teammates.host.tools import is_attachment
from teammates.protocol.errors import TeamError
from teammates.text.glimpses import ToolCall

_JOIN_SECONDS = 60
_NO_MOD = (
    "Claude Code has not loaded the team's mod. `team doctor` says whether its version suits. "
    "If it does, your organization may have switched mods off; then use `team mcp`."
)
_NO_DIALOG = "Nobody is at your screen. Decide by yourself, or ask `human` with team_send."
_CHOOSE_MODEL = ("--model", "--agent")
_STUCK = "stuck"  # the status with which `mod.js` gives up


class HeadlessClaude(Driver):
    def __init__(self, assignment: Assignment, command: list[str]) -> None:
        self.assignment = assignment
        self._options = {word.partition("=")[0] for word in command}
        self._permissions = Permissions(assignment)
        self._seat_is_lost = False

    async def drive(self) -> None:
        if "--resume" in self._options and self._options.isdisjoint(_CHOOSE_MODEL):
            self._request("get_settings")
        try:
            async with asyncio.timeout(_JOIN_SECONDS):
                while not self.has_joined:
                    self._on_event(await self.receive())
        except TimeoutError:
            raise TeamError("no_session", _NO_MOD) from None
        while not self._seat_is_lost:
            self._on_event(await self.receive())

    def _on_event(self, event: Json) -> None:
        match event:
            case {"type": "assistant", "message": {"content": parts}} if not event.get("parent_tool_use_id"):
                say("\n".join(part["text"] for part in parts if part["type"] == "text"))
            case {"type": "system", "subtype": "ui_log", "plugin": "team", "text": text}:
                say(f"team: {text}")
            case {"type": "system", "subtype": "ui_status", "plugin": "team"}:
                self._on_status(event.get("text"))
            case {"type": "control_request", "request_id": id, "request": request}:
                self.answer_later(id, self._answer(id, request))
            case {"type": "control_cancel_request", "request_id": id}:
                self.drop_request(id)
            case {"type": "control_response", "response": {"request_id": "get_settings", "response": settings}}:
                self._follow_model_of(settings.get("effective", {}))

    def _request(self, subtype: str, **fields: object) -> None:
        self.send({"type": "control_request", "request_id": subtype, "request": {"subtype": subtype, **fields}})

    def _follow_model_of(self, settings: Json) -> None:
        """A resumed Claude Code keeps its last model, even in later conversations. `set_model` would cost a call."""
        if settings.get("model") and "ANTHROPIC_MODEL" not in {*os.environ, *settings.get("env", ())}:
            self._request("apply_flag_settings", settings={"model": settings["model"]})

    def _on_status(self, status: str | None) -> None:
        """The mod shows the member's name for as long as it has the seat."""
        if status == _STUCK:
            raise TeamError("no_session", "Claude Code would not begin a new conversation.")
        if status and not self.has_joined:
            self.note_joined()
        self._seat_is_lost = self.has_joined and not status

    async def _answer(self, id: str, request: Json) -> None:
        if request["subtype"] == "can_use_tool":
            response = {"subtype": "success", "response": await self._decide(request)}
        else:
            self._permissions.refuse(request.get("message") or request["subtype"])
            response = {"subtype": "error", "error": _NO_DIALOG}
        self.send({"type": "control_response", "response": {"request_id": id, **response}})

    async def _decide(self, request: Json) -> Json:
        tool = request["tool_name"]
        if tool == "AskUserQuestion":  # a yes would not answer it
            return {"behavior": "deny", "message": _NO_DIALOG}
        call = ToolCall(tool, request["input"])
        if self._is_granted(request) or await self._permissions.ask(tool, _action_of(request["input"]), call):
            return {"behavior": "allow", "updatedInput": request["input"]}
        return {"behavior": "deny", "message": REFUSED}

    def _is_granted(self, request: Json) -> bool:
        """For what no allow rule can spell: the check, and under Claude Code's guard, the member's own attachments.

        The rules and hooks of the user and their administrator, and the sandbox, still count.
        """
        call = request["input"]
        if request.get("decision_reason_type") in ("rule", "hook") or "matched_ask_rule" in request:
            return False
        if request["tool_name"] == "Read":
            agent = self.assignment.open_without_seat()
            with agent.team:
                return is_attachment(agent, str(call.get("file_path")))
        if request["tool_name"] != "Bash" or call.get("dangerouslyDisableSandbox"):
            return False
        return self._permissions.is_check(call.get("command"))


def _action_of(call: Json) -> str:
    """A tool's arguments, with the command or the path first. The model's own description of them proves nothing."""
    rest = {name: value for name, value in call.items() if name != "description"}
    first = rest.pop("command", None) or rest.pop("file_path", None)
    lines = [f"{name}: {json.dumps(value, ensure_ascii=False)}" for name, value in rest.items()]
    return "\n".join([str(first), *lines] if first else lines)


if __name__ == "__main__":
    HeadlessClaude(Assignment.parse(sys.argv[1]), sys.argv[2:]).main(sys.argv[2:])
