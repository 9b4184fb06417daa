"""A headless Codex is an app-server alone. This host is its only client, so it also does what the terminal UI would.

It opens each thread, prints what the model says, and answers requests for permission.
"""

import asyncio
import contextlib
import json
import subprocess
import sys
from functools import partial

from teammates.harnesses.codex import api, calls, ending, start, trust
from teammates.harnesses.codex.api import NOT_SERVED, Changed, Declined
from teammates.harnesses.codex.bridge import Bridge
from teammates.host.assignment import Assignment
from teammates.host.async_host import HeadlessHost
from teammates.host.headless import Json, say
from teammates.host.permissions import Permissions
from teammates.protocol.errors import TeamError

_SANDBOX_MODES = {
    "readOnly": "read-only",
    "workspaceWrite": "workspace-write",
    "dangerFullAccess": "danger-full-access",
}


class HeadlessCodex(Bridge, HeadlessHost):
    def __init__(self, assignment: Assignment, resumed: str | None) -> None:
        super().__init__(assignment)
        self._resumed = resumed
        self._permissions = Permissions(assignment)
        self._config: Json = {}  # what each thread is given on top of the server's settings
        self._patches: dict[str, list[Json]] = {}  # by item, since the request to approve one names no more than that
        self._has_ending_hook = False
        self._transcript: str | None = None  # the thread's file
        self._sequels: dict[str, str | None] = {}  # of the calls of MCP tools since the last model call, by their ids
        self._served_turn: str | None = None  # the last that we have interrupted because it had nothing left to do

    async def drive(self) -> None:
        waiting = start.standby(self.assignment, "wait")
        self._standby = subprocess.Popen(waiting, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, process_group=0)
        self.add_job(self._begin)
        listening = asyncio.create_task(self.listen())
        serving = asyncio.create_task(self.serve())
        try:
            await next(asyncio.as_completed([listening, serving]))
        finally:
            listening.cancel()
            serving.cancel()
            await asyncio.gather(listening, serving, return_exceptions=True)

    async def write(self, message: Json) -> None:
        self.send(message)

    async def read(self) -> Json:
        return await self.receive()

    def on_declined(self, error: Declined) -> None:
        """As for a conversation that does not exist. Whoever started it may try again with a new one."""
        raise TeamError("no_session", f"Codex has refused: {api.refusal(error)}") from None

    def block(self, why: str) -> None:
        super().block(why)
        if not self.has_joined:
            self.note_joined()

    # Threads

    async def _begin(self) -> None:
        await self.initialize()
        await self._settle_trust()
        opened = await (self._resume_thread(self._resumed) if self._resumed else self._start_thread())
        await self._take(opened["thread"])
        if not self.has_joined:
            self.note_joined()

    async def _settle_trust(self) -> None:
        """It holds for our threads alone, and nothing is written to the user's settings."""
        known: dict[str, Json] = {}
        for method, params in trust.questions(self.assignment).items():
            with contextlib.suppress(Declined, Changed):
                known[method] = await self.call(method, **params)
        if state := trust.hook_state(self.assignment, known.get("hooks/list", {})):
            self._config["hooks.state"] = state
        elif "config/read" in known:  # or the settings are broken, which is said next
            self.tell_human(trust.NO_HOOK)
        if ending_state := trust.state_of(known.get("hooks/list", {}), ending.is_our_hook):
            self._config |= {"hooks.state": state | ending_state, **ending.NO_MARKER}
            self._has_ending_hook = True
        config = known.get("config/read", {}).get("config")  # the user's arguments are in it
        if self.assignment.worktree and trust.unknown_repository(self.assignment.folder, config, []):
            self._config["sandbox_mode"] = "workspace-write"

    async def begin_conversation(self) -> None:
        await self._take((await self._start_thread())["thread"])

    async def end_background_commands(self) -> None:
        with contextlib.suppress(Declined, Changed):  # their processes are ended next in any case
            await self.call("thread/backgroundTerminals/clean", threadId=self.thread)

    async def _start_thread(self) -> Json:
        """It is in the server's folder. If we named that, Codex would mark it as trusted in the user's settings."""
        return await self.call("thread/start", config=self._config)

    async def _resume_thread(self, thread: str) -> Json:
        """It is given the model and the permissions that a new one would get."""
        new = await self.settings_of_new_thread(self._config)
        settings = {name: new[name] for name in ("model", "modelProvider", "approvalPolicy", "approvalsReviewer")}
        settings["config"] = {name: value for name, value in self._config.items() if name != "sandbox_mode"}
        if new["activePermissionProfile"]:
            settings["permissions"] = new["activePermissionProfile"]["id"]
        else:
            settings["sandbox"] = _SANDBOX_MODES.get(new["sandbox"]["type"])
        return await self.call("thread/resume", threadId=thread, cwd=self.loop.folder, excludeTurns=True, **settings)

    async def _take(self, thread: Json) -> None:
        is_first = self.thread is None
        why = await self.lack_of_tools(thread["id"])
        await self.move_to(thread["id"])
        self._transcript = thread.get("path")
        if not (is_first and self.loop.agent and self.loop.agent.is_resumed):
            await self.brief()
        if why:
            self.block(why)
        else:
            self.loop.ready()

    # Ending a turn

    async def _end_turn_if_served(self, turn: str, sequels: dict[str, str | None]) -> None:
        """A model call is due, which our hook holds back if a result has said `ends`."""
        may_end = self._has_ending_hook and self._unread.is_empty()
        if may_end and ending.step_ends_turn(sequels, self._transcript):
            self._served_turn = turn
            await self._interrupt(self.thread, turn)
        ending.hold_file(self.assignment).unlink(missing_ok=True)

    async def _ended(self, turn: Json) -> None:
        is_served = turn["id"] == self._served_turn and turn["status"] == "interrupted"
        await super()._ended(turn | {"status": "completed"} if is_served else turn)

    # What the server says unasked

    def on_message(self, method: str, message: Json) -> None:
        event = message.get("params", {})
        if "id" in message:
            self.answer_later(message["id"], self._answer(message["id"], method, event))
            return
        if method == "serverRequest/resolved":
            self.drop_request(event["requestId"])
        elif method == "item/started" and event["item"]["type"] == "fileChange":
            self._patches[event["item"]["id"]] = event["item"]["changes"]
        elif method == "item/completed":
            self._patches.pop(event["item"]["id"], None)
            if event["item"]["type"] == "mcpToolCall" and event["threadId"] == self.thread:
                self._sequels[event["item"]["id"]] = ending.sequel_of(event["item"])
            if event["item"]["type"] == "agentMessage" and event["threadId"] == self.thread:
                say(event["item"]["text"])
                if event["item"].get("delivery") == "async":  # the model's way to call for its user's attention
                    self._permissions.tell_human(event["item"]["text"])
        elif method == "hook/started" and event["run"]["eventName"] == "preModelRequest":
            if event["threadId"] == self.thread:
                self.add_job(partial(self._end_turn_if_served, event["turnId"], self._sequels))
                self._sequels = {}
        elif method == "error":
            say(event["error"]["message"])
        super().on_message(method, message)

    async def _answer(self, id: object, method: str, request: Json) -> None:
        result = await self._decide(method, request)
        if result is None:
            self.send({"id": id, "error": {"code": NOT_SERVED, "message": "Nobody is at the screen."}})
        else:
            self.send({"id": id, "result": result})

    async def _decide(self, method: str, request: Json) -> Json | None:
        ask = self._permissions.ask
        match method:
            case "item/commandExecution/requestApproval":
                call = calls.of_command(request.get("command") or "")
                return _decision(await ask("the shell, perhaps outside its sandbox", _command_in(request), call))
            case "item/fileChange/requestApproval":
                changes = self._patches.get(request["itemId"], [])
                patch = "\n".join(map(_describe, changes))
                return _decision(bool(changes) and await ask("apply_patch", patch, calls.of_patch(changes)))
            case "item/permissions/requestApproval":
                wanted = request["permissions"]
                is_allowed = await ask("request_permissions, until this run ends", json.dumps(wanted))
                return {"permissions": wanted if is_allowed else {}, "scope": "turn"}
            case "mcpServer/elicitation/request":
                return await self._elicit(request)
            case "item/tool/requestUserInput":
                self._permissions.refuse(" ".join(question["question"] for question in request["questions"]))
                return {"answers": {}}
        return None

    async def _elicit(self, request: Json) -> Json:
        """Codex asks about a call of an MCP tool with a form that has no fields."""
        text = request.get("message", "")
        if request["mode"] != "form" or request["requestedSchema"].get("properties"):
            self._permissions.refuse(text)
            return {"action": "decline"}
        arguments = (request.get("_meta") or {}).get("tool_params")
        action = f"{text}\n{json.dumps(arguments, ensure_ascii=False)}" if arguments else text
        is_allowed = await self._permissions.ask(f"the MCP server {request['serverName']}", action)
        return {"action": "accept", "content": {}} if is_allowed else {"action": "decline"}


def _decision(is_allowed: bool) -> Json:
    return {"decision": "accept" if is_allowed else "decline"}


def _command_in(request: Json) -> str:
    details = {"in": "cwd", "network": "networkApprovalContext", "with": "additionalPermissions"}
    lines = [f"{label}: {request[field]}" for label, field in details.items() if request.get(field)]
    return "\n".join(filter(None, [request.get("command"), *lines]))


def _describe(change: Json) -> str:
    moved_to = change["kind"].get("move_path")
    paths = f"{change['path']} to {moved_to}" if moved_to else change["path"]
    return f"{change['kind']['type']} {paths}\n{change['diff']}".rstrip()


if __name__ == "__main__":
    HeadlessCodex(Assignment.parse(sys.argv[1]), sys.argv[2] or None).main(sys.argv[3:])
