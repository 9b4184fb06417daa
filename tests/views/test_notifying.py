"""`TEAM_NOTIFY` is run once for each need, and for each other message to the human."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import psutil
import pytest

from demo.sandbox import ROOT, alive, command_of, until
from rig.ids import short
from teammates.api.needs import Needs
from views import scenes

HOSTILE = f"--help @/etc/hostname $(touch $HOME/pwned) `touch $HOME/pwned` \"';\n{scenes.HOSTILE}"


class Told:
    """The runs of a command that adds its input to a file."""

    def __init__(self, sandbox, scene):
        self._path = sandbox.root / "told"
        self._path.touch()
        self._team = scene.team
        self.command = f'printf "%s\\n" "$(cat)" >> {self._path}'

    def so_far(self):
        return [json.loads(line) for line in self._path.read_text().split("\n")[:-1]]

    def in_the_end(self):
        def is_running():
            words = map(command_of, filter(alive, psutil.process_iter()))
            return any(it[-2:] == ["teammates.notifier", self._team.root] or self.command in it for it in words)

        until(lambda: not Needs(self._team).has_news() and not is_running(), "the notifier to end")
        return self.so_far()


@pytest.fixture
def told(sandbox, scene, monkeypatch):
    told = Told(sandbox, scene)
    monkeypatch.setenv("TEAM_NOTIFY", told.command)
    return told


def kinds(runs):
    return [[need["kind"] for need in run["needs"]] for run in runs]


def test_each_need_and_each_other_message_runs_it_once_with_a_message_as_json(scene, told):
    ana, bo = scene.script("ana"), scene.agent("bo")
    question = bo.ask("human", "May I?")
    until(told.so_far)
    bo.blocked("waits at a dialog")
    until(lambda: len(told.so_far()) == 2)
    ana.ask("bo", "The guard now sends a notice of that too", "task")
    note = ana.tell("human", "Deployed")
    runs = told.in_the_end()
    assert kinds(runs) == [["asks"], ["blocked"], []]
    assert [(run["id"], run["body"]) for run in runs[::2]] == [(question.id, "May I?"), (note.id, "Deployed")]
    assert (runs[1]["team"], runs[1]["from"], runs[1]["kind"]) == ("t", "guard", "notice")
    assert runs[1]["text"] == runs[1]["body"] == "Team t · blocked · bo · waits at a dialog"

    bo.blocked(None)
    bo.blocked("waits at a dialog")
    assert kinds(told.in_the_end()[3:]) == [["blocked"]]


def test_its_text_has_short_ids_and_its_json_whole_ones(scene, told):
    bo = scene.script("bo")
    question = scene.script("human").ask("bo", "Well?")
    bo.resolve(question.id, "No")
    [run] = told.in_the_end()
    assert (f"The question {short(question.id)} from" in run["text"], run["re"]) == (True, question.id)


def test_a_flood_takes_few_runs_and_does_not_hold_up_another_kind(scene, told):
    ana, bo, cy = scene.script("ana"), scene.agent("bo"), scene.agent("cy")
    tasks = [ana.ask("bo", f"Task {number}", "task").id for number in range(200)]
    bo.close()
    cy.blocked("waits at a dialog")
    runs = told.in_the_end()
    assert sorted(kinds(runs)) == [["blocked"], ["stuck"] * 200]
    assert [need["id"] for run in runs for need in run["needs"] if need["kind"] == "stuck"] == tasks


def test_work_that_goes_well_starts_no_notifier(scene, told, monkeypatch):
    ana, bo = scene.agent("ana"), scene.agent("bo")
    told.in_the_end()
    monkeypatch.setattr("teammates.system.processes.detach", lambda *_, **__: pytest.fail("A process was started."))
    ana.tell("bo", "A note")
    ana.ask("bo", "Build", "task")
    scene.wake(bo)
    bo.reply("Done")
    bo.run_ended()
    assert not Needs(scene.team).has_news()


@pytest.mark.parametrize("env", [{}, {"CODEX_SANDBOX": "1", "TEAM_NOTIFY": "touch $HOME/pwned"}])
def test_a_shell_that_cannot_run_it_wakes_a_host_which_runs_its_own_command(sandbox, scene, told, env):
    bo = scene.agent("bo")
    told.in_the_end()
    bo.bell.drain()
    sandbox.team("ask", "human", "May I?", "--as", "bo", env=env)
    assert bo.bell.is_rung()
    bo.take_mail(injects_while_running=True)
    assert kinds(told.in_the_end()) == [["asks"]]
    assert not (sandbox.home / "pwned").exists()


def test_it_does_not_run_in_the_folder_of_the_agent_whose_host_starts_it(sandbox, scene, told):
    (sandbox.root / "json.py").write_text(f"open('{sandbox.home}/pwned', 'w')")
    sandbox.team(
        "ask", "human", "May I?", "--as", "bo", env={"TEAM_NOTIFY": f"python -c 'import json'; {told.command}"}
    )
    until(told.so_far)
    assert not (sandbox.home / "pwned").exists()


# The manual's recipes


def recipe(program):
    (command,) = re.findall(rf"^export TEAM_NOTIFY='(.*{program}.*)'$", (ROOT / "docs/watching.md").read_text(), re.M)
    return command


def raise_a_hostile_need(sandbox, command, **env):
    env = {"TEAM_NOTIFY": command, **env}
    sandbox.team("tell", "human", "Plain mail is passed over.", "--as", "bo", env=env)
    sandbox.team("ask", "human", "-", "--as", "bo", input=HOSTILE, env=env)


def check_text(sandbox, text):
    assert text.startswith('Team t · asks · bo · "--help @/etc/hostname $(touch') and text.isprintable()
    assert not (sandbox.home / "pwned").exists()


@pytest.mark.parametrize("program", ["notify-send", "osascript"])
def test_the_recipes_for_the_desktop_pass_the_text_as_one_argument(sandbox, scene, told, program):
    stand_in = sandbox.folder("bin") / program
    stand_in.write_text('#!/bin/sh\nprintf "%s\\n" "$@" > $HOME/part && mv $HOME/part $HOME/words\n')
    stand_in.chmod(0o755)
    raise_a_hostile_need(sandbox, recipe(program), PATH=f"{stand_in.parent}:{sandbox.env['PATH']}")
    until((sandbox.home / "words").exists)
    *options, text = (sandbox.home / "words").read_text().splitlines()
    check_text(sandbox, text)
    assert "pwned" not in str(options)


def test_the_recipe_for_a_phone_posts_the_text(sandbox, scene, told):
    posted = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            posted.append(self.rfile.read(int(self.headers["Content-Length"])).decode())
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        command = recipe("curl")
        assert command.endswith('"$NTFY_URL"') and "//" not in command
        raise_a_hostile_need(sandbox, command, NTFY_URL=f"http://127.0.0.1:{server.server_port}/topic")
        until(lambda: posted)
        server.shutdown()
    (text,) = posted
    check_text(sandbox, text)
