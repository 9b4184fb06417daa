"""The scripted model refuses what a strict provider would, in the dialects of chat completions and of Gemini."""

import contextlib
import json
from http.client import HTTPConnection

import pytest

from demo.errors import DemoError
from demo.model import Model

CHAT = "v1/chat/completions"
GEMINI = "v1beta/models/m:generateContent"
SYSTEM = {"role": "system", "content": "Be brief."}
USER = {"role": "user", "content": "Hello."}
TEXT = {"role": "user", "parts": [{"text": "Hello."}]}


def calls(*ids):
    return {"role": "assistant", "tool_calls": [{"id": id, "function": {"name": "f", "arguments": "{}"}} for id in ids]}


def output(id):
    return {"role": "tool", "tool_call_id": id, "content": "done"}


def function_calls(*names):
    return {"role": "model", "parts": [{"functionCall": {"name": name, "args": {}}} for name in names]}


def responses(*names):
    return {"role": "user", "parts": [{"functionResponse": {"name": name, "response": {}}} for name in names]}


def post(model, path, turns):
    with contextlib.closing(HTTPConnection("127.0.0.1", model.port)) as connection:
        body = {"model": "m", "messages" if path == CHAT else "contents": turns}
        connection.request("POST", f"/bo/{path}", json.dumps(body))
        return connection.getresponse().status


def test_calls_with_their_outputs_are_accepted_in_any_order(model):
    assert post(model, CHAT, [SYSTEM, USER, calls("a", "b"), output("b"), output("a"), USER]) == 200
    assert post(model, GEMINI, [TEXT, function_calls("f", "g"), responses("g", "f"), TEXT]) == 200


@pytest.mark.parametrize(
    ("path", "turns", "reason"),
    [
        (CHAT, [SYSTEM, SYSTEM, USER], "only the first message"),
        (CHAT, [USER, output("a")], "follows no such call"),
        (CHAT, [USER, calls("a"), output("a"), output("a")], "follows no such call"),
        (CHAT, [USER, calls("a", "b"), output("a")], "call b is not followed"),
        (CHAT, [USER, calls("a"), USER, output("a")], "call a is not followed"),
        (GEMINI, [TEXT | {"role": "system"}, TEXT], "the role system"),
        (GEMINI, [TEXT, responses("f")], "followed by responses"),
        (GEMINI, [TEXT, function_calls("f", "f"), responses("f")], "followed by responses"),
        (GEMINI, [TEXT, function_calls("f")], "no response"),
    ],
)
def test_a_malformed_request_is_refused_and_fails_its_test(path, turns, reason):
    with contextlib.closing(Model()) as model:
        assert post(model, path, turns) == 400
        with pytest.raises(DemoError, match=reason):
            model.check()
