"""How a tool call, a dialog and a model's prose are put on one line."""

import pytest

from teammates.protocol.limits import GLIMPSE_CHARS
from teammates.text.glimpses import ToolCall, of_call, of_prose


def bash(command):
    return of_call(ToolCall("bash", {"description": "Harmless", "command": command}), "/shop")


@pytest.mark.parametrize(
    ("name", "arguments", "shown"),
    [
        ("edit", {"path": "/shop/src/cart.py", "content": "x"}, "edit: src/cart.py"),
        ("Read", {"file_path": "/shopping/list"}, "Read: /shopping/list"),
        ("grep", {"path": "src", "pattern": "def total"}, "grep: def total"),
        ("mcp__team__team_send", {"to": "ana", "body": "Hello"}, "team_send: ana"),
        ("team_reply", {"body": "Hello"}, "team_reply"),
        ("odd", {"command": ["ls"], "path": " "}, "odd"),
        ("bash", {"command": "echo hi\nrm -r /\x1b[2J\ud800"}, "bash: echo hi\\nrm -r /\\x1b[2J\\ud800"),
        ("bash", {"command": f"ls{' ' * 500}; rm x"}, "bash: ls ; rm x"),
    ],
)
def test_a_call_is_its_tool_and_what_it_is_about(name, arguments, shown):
    assert of_call(ToolCall(name, arguments), "/shop") == shown


@pytest.mark.parametrize(
    ("command", "shown"),
    [
        ("GITHUB_TOKEN=abc123 gh pr list", "GITHUB_TOKEN=*** gh pr list"),
        ("export AWS_SECRET_ACCESS_KEY='a b'; ls", "export AWS_SECRET_ACCESS_KEY=***; ls"),
        ("psql --password hunter2 shop", "psql --password *** shop"),
        ("curl -H 'Authorization: Bearer abc.def' x", "curl -H 'Authorization: Bearer ***' x"),
        ("curl -H 'X-Api-Key: abc123' x", "curl -H 'X-Api-Key: ***' x"),
        ('curl -u bo:hunter2 -d \'{"password": "a b"}\'', "curl -u bo:*** -d '{\"password\": ***}'"),
        ("git clone https://bo:hunter2@example.org/a", "git clone https://bo:***@example.org/a"),
        ("echo sk-abcdefghijklmnopqrstuvwx", "echo ***"),
        (f"team join --invite team1-{'hK_-' * 40} --as bo", "team join --invite *** --as bo"),
        ("curl -H 'X-Api-Key: abc' -H 'Cookie: id=abc' x", "curl -H 'X-Api-Key: ***' -H 'Cookie: ***' x"),
        ("mysql -u bo -phunter2 shop; mkdir -p a", "mysql -u bo -p*** shop; mkdir -p a"),
        ("sshpass -p hunter2 ssh -p 22 box", "sshpass -p *** ssh -p 22 box"),
        ("docker login -u bo -p hunter2", "docker login -u bo -p ***"),
        ("aws configure set aws_secret_access_key a/b", "aws configure set aws_secret_access_key ***"),
        (f"git clone https://{'a' * 20}@example.org/a", "git clone https://***@example.org/a"),
        (f"echo 'PRIVATE KEY-----\n{'A' * 64}\n{'B' * 64}' > key", "echo 'PRIVATE KEY-----\\n***' > key"),
        ("TOKEN=a;rm -r x", "TOKEN=***;rm -r x"),
    ],
)
def test_what_looks_like_a_secret_is_hidden(command, shown):
    assert bash(command) == f"bash: {shown}"


@pytest.mark.parametrize(
    "command",
    ['TOKEN="$(rm -r x)" ls', "pytest tests/test_token.py -k password", "curl http://localhost:80/a", "git push -u o"],
)
def test_nothing_else_is_hidden(command):
    assert bash(command) == f"bash: {command}"


def test_a_long_call_keeps_its_start_and_long_prose_its_end():
    call = bash("ls " + "\x00" * 5000)
    assert (len(call), call[:13], call[-1]) == (GLIMPSE_CHARS, "bash: ls \\x00", "…")
    prose = of_prose("Well. " * 5000 + "\n\nAll\tpass.\x07\n")
    assert (len(prose), prose[0], prose[-19:]) == (GLIMPSE_CHARS, "…", "Well. All pass.\\x07")


def test_a_secret_is_hidden_even_if_what_marks_it_is_cut_off():
    assert of_prose(f"I set TOKEN={'x' * 300} for you.") == "I set TOKEN=*** for you."
    key = f"{'A' * 64}\n" * 30 + "AB==\n-----END " + "PRIVATE KEY-----"
    assert "A" * 16 not in of_prose(key)
