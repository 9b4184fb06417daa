"""OpenAI's responses, which Codex speaks.

A tool in a namespace is named `namespace.tool` here. Codex's models reach most tools from a script, given to `exec`;
those are listed like any other, and a call of one is rendered as such a script.
"""

import json
import re
import uuid

from demo.dialects.events import sse
from demo.errors import Malformed
from demo.script import Call, Request, Turn


def accepts(path):
    return path.endswith("/responses")


def text_of(content):
    return content if isinstance(content, str) else "\n".join(part.get("text", "") for part in content)


def check_calls(items):
    """Azure wants a call for each output. DeepSeek also wants no other message between a call and its output."""
    unanswered = set()
    for item in items:
        kind = item.get("type", "message")
        if kind in ("function_call", "custom_tool_call"):
            unanswered.add(item["call_id"])
        elif kind in ("function_call_output", "custom_tool_call_output"):
            if not item.get("call_id"):
                raise Malformed("A tool's output has no call_id.")
            if item["call_id"] not in unanswered:
                raise Malformed(f"No call awaits the output {item['call_id']}.")
            unanswered.remove(item["call_id"])
        elif unanswered and item.get("role") != "assistant":
            raise Malformed(f"A {kind} stands between the call {min(unanswered)} and its output.")
    if unanswered:
        raise Malformed(f"The call {min(unanswered)} has no output.")


def is_for_title(body):
    schema = ((body.get("text") or {}).get("format") or {}).get("schema") or {}
    return "title" in schema.get("properties", {})


def parse(body):
    check_calls(body["input"])
    system = [body.get("instructions", "")]
    turns = []
    offered = list(body.get("tools") or [])
    for item in body["input"]:
        if "tools" in item:
            offered += item["tools"]
        elif item.get("role") in ("system", "developer"):
            system.append(text_of(item["content"]))
        elif "role" in item:
            turns.append(Turn(item["role"], text_of(item["content"])))
        elif item["type"] in ("function_call", "custom_tool_call"):
            args = json.loads(item["arguments"]) if "arguments" in item else {"input": item["input"]}
            if not (turns and turns[-1].role == "assistant" and turns[-1].calls):  # parallel calls are one turn
                turns.append(Turn("assistant", ""))
            turns[-1].calls.append(Call(item["name"], args))
        elif "output" in item:
            turns.append(Turn("tool", text_of(item["output"])))
    tools = {}
    for tool in offered:
        if tool["type"] == "namespace":
            tools |= {f"{tool['name']}.{inner['name']}": inner for inner in tool["tools"]}
        else:
            tools[tool.get("name", tool["type"])] = tool
    described = tools.get("functions.exec", {}).get("description", "")
    for name, description in re.findall(r"^### `(\w+)`\n(.*?)exec tool declaration", described, re.M | re.S):
        tools[name] = {"type": "scripted", "description": description}
    if is_for_title(body):
        tools = {}  # Codex offers some even then, but a request without tools is what counts as an aside
    elif not tools and turns and "CONTEXT CHECKPOINT COMPACTION" in turns[-1].text:
        tools = {"none": {}}  # a newer Codex offers its tools for a summary, and one script must serve both
    return Request("\n".join(system), tools, turns, body["model"])


def item_of(call, request):
    if request.tools.get(call.name, {}).get("type") == "scripted":
        script = f"const r = await tools.{call.name}({json.dumps(call.args.get('input', call.args))});"
        call = Call("functions.exec", {"input": script + "text(r.content?.[0].text ?? r.output ?? r)"})
    namespace, _, name = call.name.rpartition(".")
    item = {"call_id": f"call_{uuid.uuid4().hex}", "name": name, "namespace": namespace or None}
    if request.tools.get(call.name, {}).get("type") == "custom":
        return {**item, "type": "custom_tool_call", "input": call.args["input"]}
    return {**item, "type": "function_call", "arguments": json.dumps(call.args)}


def render(reply, request):
    said = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": reply.text}]}
    items = [said] if reply.text else []
    items += [item_of(call, request) for call in reply.calls]
    usage = {
        "input_tokens": reply.input_tokens,
        "output_tokens": reply.output_tokens,
        "total_tokens": reply.input_tokens + reply.output_tokens,
    }
    response = {"id": f"resp_{uuid.uuid4().hex}"}
    events = [
        {"type": "response.created", "response": response},
        *({"type": "response.output_item.done", "item": item} for item in items),
        {"type": "response.completed", "response": {**response, "usage": usage}},
    ]
    return "text/event-stream", sse(events, named=True)
