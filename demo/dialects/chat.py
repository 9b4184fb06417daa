"""OpenAI's chat completions, which Pi and OpenCode speak."""

import json
import uuid

from demo.dialects.events import sse
from demo.script import Call, Request, Turn


def accepts(path):
    return path.endswith("/chat/completions")


def text_of(content):
    if isinstance(content, list):
        return "\n".join(part.get("text", "") for part in content)
    return content or ""


def parse(body):
    system = []
    turns = []
    for message in body["messages"]:
        text = text_of(message.get("content"))
        if message["role"] in ("system", "developer"):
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
