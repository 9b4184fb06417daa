"""Anthropic's messages, which Claude Code speaks."""

import json
import uuid

from demo.dialects.events import sse
from demo.script import Call, Request, Turn


def accepts(path):
    return path.endswith("/v1/messages")


def blocks(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def text_of(content):
    return "\n".join(block["text"] for block in blocks(content) if block["type"] == "text")


def parse(body):
    turns = []
    for message in body["messages"]:
        content = blocks(message["content"])
        turns += [Turn("tool", text_of(block.get("content"))) for block in content if block["type"] == "tool_result"]
        calls = [Call(block["name"], block["input"]) for block in content if block["type"] == "tool_use"]
        if calls or text_of(content):
            turns.append(Turn("assistant" if message["role"] == "assistant" else "user", text_of(content), calls))
    tools = {
        tool["name"]: {"description": tool.get("description", ""), "parameters": tool.get("input_schema")}
        for tool in body.get("tools") or []
    }
    return Request(text_of(body.get("system")), tools, turns, body["model"])


def render(reply, request):
    parts = [({"type": "text", "text": ""}, {"type": "text_delta", "text": reply.text})] if reply.text else []
    for call in reply.calls:
        use = {"type": "tool_use", "id": f"toolu_{uuid.uuid4().hex}", "name": call.name, "input": {}}
        parts.append((use, {"type": "input_json_delta", "partial_json": json.dumps(call.args)}))
    usage = {"input_tokens": reply.input_tokens, "output_tokens": reply.output_tokens}
    message = {"id": f"msg_{uuid.uuid4().hex}", "type": "message", "role": "assistant", "model": request.model}
    events = [{"type": "message_start", "message": {**message, "content": [], "usage": usage}}]
    for index, (block, delta) in enumerate(parts):
        events += [
            {"type": "content_block_start", "index": index, "content_block": block},
            {"type": "content_block_delta", "index": index, "delta": delta},
            {"type": "content_block_stop", "index": index},
        ]
    stop = {"stop_reason": "tool_use" if reply.calls else "end_turn"}
    events += [{"type": "message_delta", "delta": stop, "usage": usage}, {"type": "message_stop"}]
    return "text/event-stream", sse(events, named=True)
