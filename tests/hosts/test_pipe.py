"""The pipe's schema, the host's checks of it, and the page that describes it."""

import json
import re
import sys
from subprocess import PIPE

import pytest

from demo.sandbox import ROOT
from teammates import Member
from teammates.harnesses.pi import schema as pi_schema
from teammates.harnesses.pi.host import PiHost
from teammates.host.assignment import Assignment
from teammates.host.pipe_checks import check
from teammates.system.processes import python


def test_the_declarations_and_the_manual_are_those_of_the_schema(sandbox):
    done = sandbox.run([sys.executable, ROOT / "scripts/pipe-schema", "--check"])
    assert done.returncode == 0, done.stderr


def start_host(sandbox):
    assignment = Assignment(str(sandbox.team_home), "default", "bo", str(sandbox.root), "robin", [])
    return sandbox.spawn(python("teammates.host.plugin", str(assignment)), stdin=PIPE, stdout=PIPE, bufsize=0)


def test_the_exchanges_in_the_manual_are_what_a_host_does(sandbox):
    sandbox.team("join", "--as", "bo")
    id = sandbox.team("ask", "bo", "Which port?", "--as", "ana")["id"]
    worked, errors = re.findall(r"```text\n(.*?)```", (ROOT / "docs/pipe.md").read_text(), re.DOTALL)
    host = start_host(sandbox)
    for line in (errors + worked).replace("ID", id).splitlines():
        direction, text = line.split(" ", 1)
        if direction == ">":
            host.stdin.write(f"{text}\n".encode())
        else:
            assert re.fullmatch(re.escape(text).replace("…", ".*"), host.stdout.readline().decode().strip())
    assert host.wait() == 0
    assert sandbox.team("wait", id, "--as", "ana")["body"] == "8080"


def test_a_host_whose_harness_dies_exits_and_leaves_a_crash(sandbox):
    sandbox.team("join", "--as", "bo")
    host = start_host(sandbox)
    host.stdin.write(b'{"type": "join", "session": null}\n{"type": "ready"}\n')
    assert json.loads(host.stdout.readline())["environment"]["TEAM_NAME"] == "bo"
    id = sandbox.team("ask", "bo", "Are you there?")["id"]
    assert json.loads(host.stdout.readline())["ids"] == [id]
    host.stdin.close()
    assert host.wait() == 0
    assert sandbox.team("recv", "--as", "bo")["attempt"] == 2


@pytest.fixture
def host(monkeypatch, tmp_path):
    monkeypatch.setenv("TEAM_HOME", str(tmp_path / "home"))
    host = PiHost(str(tmp_path))
    yield host
    host.loop.close()


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        ("\xff", "the line is not JSON"),
        ("[1]", "the line cannot be [1]"),
        ("{}", "type cannot be None"),
        ('{"type": "serve"}', "there is no call 'serve'"),
        ('{"type": "ready", "call": "one"}', "call cannot be 'one'"),
        ('{"type": "ready", "steady": true}', "ready has no field 'steady'"),
        ('{"type": "blocked"}', "blocked.why is missing"),
        ('{"type": "usage", "tokens": true}', "usage.tokens cannot be True"),
        ('{"type": "seen", "ids": ["a", null]}', "seen.ids[1] cannot be None"),
        ('{"type": "run_ended", "outcome": "fine"}', "run_ended.outcome cannot be 'fine'"),
        ('{"type": "join", "session": null, "previous": {"team": "t"}}', "join.previous.name is missing"),
        ('{"type": "command", "line": "", "chosen": {"to": 1}}', "command.chosen.to cannot be 1"),
    ],
)
def test_a_call_that_does_not_fit_the_schema_is_refused_with_the_reason(host, capsys, line, problem):
    host.handle(line.encode("latin-1"))
    expected = {"type": "notify", "text": f"teammates could not handle that: {problem}"}
    assert json.loads(capsys.readouterr().out) == expected


def test_what_pi_s_screen_is_sent_fits_the_schema(host, capsys):
    """It is built as plain dictionaries, so mypy cannot vouch for it."""

    def ask(type, **fields):
        host.handle(json.dumps({"type": type, "call": 1, **fields}).encode())
        value = json.loads(capsys.readouterr().out.splitlines()[-1])["value"]
        check(value, host.calls[type].__annotations__["return"] if type != "step" else pi_schema.PiMail, type)
        return value

    ask("open", folder=host.loop.folder, has_screen=True, attended=True, shown=[])
    ask("join", session="s", options={"team": "t", "name": "bo", "new": False})
    with Member("ana", "t") as ana, Member("cy", "t"):
        ana.ask("bo", "Which port?")
        assert ask("step", new_run=True, by_human=True)["cards"]
        assert ask("refresh")["cards"]
        assert ask("command", line="tell ana Hello", chosen={})["card"]["id"]
        assert ask("command", line="connect", chosen={})["pick"]
        assert ask("command", line="panel off", chosen={}) == {"panel": None}
        assert ask("complete", prefix="ask ")
        for name in ("roster", "log", "tasks"):
            assert ask("panel", name=name)["rows"]
