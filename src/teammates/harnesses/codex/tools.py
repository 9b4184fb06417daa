"""This process serves the team's tools to Codex, beside the host that holds the seat.

Codex starts one for each conversation, whose first model call waits for it. The library for MCP would take longer to
import than all the rest of a start, so this speaks the four methods that Codex uses by itself.
"""

import json
import os
import sys
from typing import Any

from teammates.host.assignment import Assignment
from teammates.host.tools import NOT_ON_TEAM, AgentTools
from teammates.protocol.errors import TeamError

Json = dict[str, Any]
_PROTOCOL = "2025-06-18"
_UNKNOWN_METHOD = -32601  # JSON-RPC's codes
_INTERNAL_ERROR = -32603


class ToolServer:
    """If `seat_file` is given, the tools work only while it exists."""

    def __init__(self, tools: AgentTools, seat_file: str | None) -> None:
        self._tools = tools
        self._seat_file = seat_file

    def serve(self) -> None:
        for request in map(json.loads, sys.stdin.buffer):
            if "id" in request and "method" in request:  # the rest are notifications, which need no answer
                print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **self._answer(request)}), flush=True)

    def _answer(self, request: Json) -> Json:
        try:
            result = self._result_of(request["method"], request.get("params") or {})
        except Exception as error:  # one bad call must not cost the conversation its tools
            sys.excepthook(type(error), error, error.__traceback__)
            return {"error": {"code": _INTERNAL_ERROR, "message": repr(error)}}
        if result is None:
            return {"error": {"code": _UNKNOWN_METHOD, "message": "Method not found"}}
        return {"result": result}

    def _result_of(self, method: str, params: Json) -> Json | None:
        match method:
            case "initialize":
                about = {"name": "team", "version": "1"}
                return {"protocolVersion": _PROTOCOL, "capabilities": {"tools": {}}, "serverInfo": about}
            case "ping":
                return {}
            case "tools/list":
                return {"tools": [_listed(tool) for tool in self._tools.definitions()]}
            case "tools/call":
                return self._call(params)
        return None

    def _call(self, call: Json) -> Json:
        if self._seat_file and not os.path.exists(self._seat_file):
            text, failed = NOT_ON_TEAM
        else:
            refusal = self._tools.refusal(call.get("_meta") or {})
            try:
                text, failed = refusal or self._tools.call(call["name"], call.get("arguments") or {})
            except TeamError as error:
                text, failed = self._tools.failure(error)
        return {"content": [{"type": "text", "text": text}], "isError": failed}


def _listed(tool: Json) -> Json:
    return {"name": tool["name"], "description": tool["description"], "inputSchema": tool["parameters"]}


if __name__ == "__main__":
    ToolServer(AgentTools.beside_host(Assignment.parse(sys.argv[1])), next(iter(sys.argv[2:]), None)).serve()
