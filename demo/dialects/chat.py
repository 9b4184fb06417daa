"""OpenAI's chat completions, which Pi and OpenCode speak."""

import json
import uuid

from demo.dialects.events import sse
from demo.errors import Malformed
from demo.script import Call, Request, Turn

SYSTEM_ROLES = ("system", "developer")


def accepts(path):
    return path.endswith("/chat/completions")


def text_of(content):
    if isinstance(content, list):
        return "\n".join(part.get("text", "") for part in content)
    return content or ""


def check(messages):
    """The chat templates of many self-hosted models take one system message. Every provider wants calls paired."""
    if any(message["role"] in SYSTEM_ROLES for message in messages[1:]):
        raise Malformed("only the first message may be a system message")
    awaited = []
    for message in messages:
        if message["role"] == "tool":
            if message.get("tool_call_id") not in awaited:
                raise Malformed(f"the output for {message.get('tool_call_id')} follows no such call")
            awaited.remove(message["tool_call_id"])
        elif awaited:
            break
        else:
            awaited = [call["id"] for call in message.get("tool_calls") or []]
    if awaited:
        raise Malformed(f"the call {awaited[0]} is not followed by its output")


def parse(body):
    check(body["messages"])
    system = []
    turns = []
    for message in body["messages"]:
        text = text_of(message.get("content"))
        if message["role"] in SYSTEM_ROLES:
            system.append(text)
            continue
        functions = [entry["function"] for entry in message.get("tool_calls") or []]
        turns.append(Turn(message["role"], text, [Call(f["name"], json.loads(f["arguments"])) for f in functions]))
    tools = {tool["function"]["name"]: tool["function"] for tool in body.get("tools") or []}
    return Request("\n".join(system), tools, turns, body["model"])


def render(reply, request):
    delta = {"role": "assistant", "content": reply.text}
    if reply.calls:
        delta["tool_calls"] = [
            {
                "index": index,
                "id": f"call_{uuid.uuid4().hex[:12]}",
                "type": "function",
                "function": {"name": call.name, "arguments": json.dumps(call.args)},
            }
            for index, call in enumerate(reply.calls)
        ]
    usage = {
        "prompt_tokens": reply.input_tokens,
        "completion_tokens": reply.output_tokens,
        "total_tokens": reply.input_tokens + reply.output_tokens,
    }
    chunk = {"id": "chat", "object": "chat.completion.chunk", "created": 0, "model": request.model}
    finish = "tool_calls" if reply.calls else "stop"
    events = [
        {**chunk, "choices": [{"index": 0, "delta": delta, "finish_reason": None}]},
        {**chunk, "choices": [{"index": 0, "delta": {}, "finish_reason": finish}], "usage": usage},
    ]
    return "text/event-stream", sse(events) + "data: [DONE]\n\n"
