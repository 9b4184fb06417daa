"""Google's generateContent, which Gemini CLI speaks."""

import json

from demo.dialects.events import sse
from demo.errors import Malformed
from demo.script import Call, Request, Turn


def accepts(path):
    return path.endswith((":generateContent", ":streamGenerateContent"))


def text_of(parts):
    return "\n".join(part["text"] for part in parts if "text" in part)


def names_of(kind, content):
    return sorted(part[kind]["name"] for part in content["parts"] if kind in part)


def check(contents):
    """The turn after the model's calls must have one response to each, and no other turn may have any."""
    calls = []
    for content in contents:
        if content["role"] not in ("user", "model"):
            raise Malformed(f"a turn has the role {content['role']}")
        responses = names_of("functionResponse", content)
        if responses != calls:
            raise Malformed(f"the calls {calls} are followed by responses to {responses}")
        calls = names_of("functionCall", content)
    if calls:
        raise Malformed(f"the calls {calls} are followed by no response")


def parse(body):
    check(body["contents"])
    turns = []
    for content in body["contents"]:
        parts = content["parts"]
        results = [part["functionResponse"]["response"] for part in parts if "functionResponse" in part]
        turns += [Turn("tool", "\n".join(map(str, result.values()))) for result in results]
        calls = [
            Call(part["functionCall"]["name"], part["functionCall"]["args"]) for part in parts if "functionCall" in part
        ]
        if calls or text_of(parts):
            turns.append(Turn("assistant" if content["role"] == "model" else "user", text_of(parts), calls))
    tools = {
        tool["name"]: {"description": tool.get("description", ""), "parameters": tool.get("parametersJsonSchema")}
        for group in body.get("tools") or []
        for tool in group.get("functionDeclarations") or []
    }
    return Request(text_of(body.get("systemInstruction", {}).get("parts", [])), tools, turns)


def render(reply, request):
    parts = [{"text": reply.text}] if reply.text else []
    parts += [{"functionCall": {"name": call.name, "args": call.args}} for call in reply.calls]
    answer = {
        "candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}],
        "usageMetadata": {
            "promptTokenCount": reply.input_tokens,
            "candidatesTokenCount": reply.output_tokens,
            "totalTokenCount": reply.input_tokens + reply.output_tokens,
        },
    }
    if request.path.endswith(":generateContent"):
        return "application/json", json.dumps(answer)
    return "text/event-stream", sse([answer])
