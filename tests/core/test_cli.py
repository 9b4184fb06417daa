"""The `team` command, as real processes."""

import json
import os
import signal
import subprocess
import sys
from subprocess import PIPE

import pytest

from demo.sandbox import ROOT
from rig.ids import short
from teammates import Member, Team
from teammates.commands import parsing, reference
from teammates.commands.table import commands

MESSAGE = "id team root from to kind subject body thread task re parent priority hops seq late created_at deadline_at"


@pytest.fixture
def team(sandbox):
    for name in ("ana", "bo"):
        Member(name, "t", home=sandbox.team_home).close()
    return sandbox.team


@pytest.fixture
def text(sandbox):
    def run(*words, status=0, **options):
        done = sandbox.run(["team", *words], **options)
        assert done.returncode == status, done.stderr
        return done.stdout + done.stderr

    return run


def wait_for_seat(sandbox, name):
    with Team("t", sandbox.team_home) as team:
        bell = team.listen()
        while bell.drain() or team.profile(name).status not in ("idle", "waiting"):
            bell.sleep(60)


def test_a_task_with_a_clarify_and_the_exit_statuses_of_wait(sandbox, team):
    receiver = sandbox.spawn(["team", "recv", "--as", "bo", "--json"], stdout=PIPE)
    wait_for_seat(sandbox, "bo")
    task = team("--as", "ana", "ask", "bo", "build it", "--kind", "todo", "--subject", "page", "--deadline", "10m")
    assert {*MESSAGE.split(), "attachments", "receipts"} <= task.keys()
    delivery = json.loads(receiver.communicate()[0])
    assert delivery.keys() == {"message", "attempt", "notes", "text"} and f"id={short(task['id'])} " in delivery["text"]
    assert team("show", task["id"])["receipts"] == {"bo": {"state": "seen", "position": None}}
    assert team("wait", task["id"], "--timeout", "0", "--as", "ana", status=4)["error"]["code"] == "timeout"
    team("reply", "--kind", "clarify", "mobile?", "--as", "bo")
    clarify = team("wait", task["id"], "--as", "ana", status=6)
    team("reply", clarify["id"], "--as", "ana", "yes")
    assert team("recv", env={"TEAM_NAME": "bo"})["message"]["body"] == "yes"
    team("reply", task["id"], "done", "--as", "bo")
    assert team("wait", task["id"], "--as", "ana")["body"] == "done"
    asker = sandbox.spawn(["team", "ask", "bo", "more?", "--wait", "60", "--as", "ana", "--json"], stdout=PIPE)
    team("reply", team("recv", "--as", "bo")["message"]["id"], "no", "--kind", "task_reject", "--as", "bo")
    assert (json.loads(asker.communicate()[0])["kind"], asker.returncode) == ("reject", 5)
    assert [it["kind"] for it in team("tasks")] == ["task", "clarify", "question"]


def test_calling_recv_again_ends_the_run(team):
    id = team("ask", "bo", "x", "--as", "ana")["id"]
    assert [team("recv", "--as", "bo")["message"]["id"] for _ in range(2)] == [id, id]
    assert {it["name"]: it["status"] for it in team("roster")} == {"ana": "offline", "bo": "working"}
    team("recv", "--as", "bo", "--timeout", "0", status=4)
    assert team("wait", id, "--as", "ana", status=5)["kind"] == "notice"


def test_a_receiver_killed_before_it_has_printed_loses_nothing(sandbox, team):
    id = team("ask", "bo", "-", "--as", "ana", input="x" * 900_000)["id"]
    receiver = sandbox.spawn(["team", "recv", "--as", "bo", "--json"], stdout=PIPE)
    receiver.stdout.read(1)  # it is now stuck on a full pipe
    assert team("show", id)["receipts"]["bo"]["state"] == "delivered"
    receiver.kill()
    receiver.wait()
    assert team("show", id)["receipts"]["bo"]["state"] == "queued"
    again = team("recv", "--as", "bo")
    assert (again["message"]["id"], again["attempt"]) == (id, 2)


def test_a_waiting_asker_notices_its_workers_third_death(sandbox, team):
    id = team("ask", "bo", "x", "--as", "ana")["id"]
    dying = "import os, teammates; bo = teammates.Member('bo'); bo.recv(); print(flush=True); input(); os._exit(1)"
    for _ in range(2):
        sandbox.run([sys.executable, "-c", dying], input="\n")
    last = sandbox.spawn([sys.executable, "-c", dying], stdin=PIPE, stdout=PIPE)
    last.stdout.readline()
    asker = sandbox.spawn(["team", "wait", id, "--as", "ana"], stdout=PIPE, text=True)
    last.kill()
    assert "ended as dead" in asker.communicate()[0] and asker.returncode == 5


def test_stopping_a_waiting_recv_is_not_a_crash(sandbox, team):
    receiver = sandbox.spawn(["team", "recv", "--as", "bo"], stderr=PIPE)
    wait_for_seat(sandbox, "bo")
    assert team("recv", "--as", "bo", status=3)["error"]["code"] == "seat_taken"
    receiver.send_signal(signal.SIGTERM)
    assert receiver.communicate()[1] == b"" and "crashed" not in sandbox.run(["team", "events"]).stdout


def test_a_body_arrives_byte_for_byte_and_is_never_run_or_shown_raw(sandbox, team, text):
    body = "\ufeff-rf `touch x` $(touch x) 'a' \"b\"\r\n\ttab\x00 \x1b]0;title\x07 \x9b2J 设计\n\n"
    sender = sandbox.spawn(["team", "ask", "bo", "-", "--subject", "\x1b[2J", "--as", "ana"], stdin=PIPE, stdout=PIPE)
    shown = sender.communicate(body.encode())[0].decode()
    (message,) = team("pending", "--as", "bo")
    assert message["body"] == body and not (sandbox.root / "x").exists()
    team("join", "--as", "ana", "--about", "\x1b[31m")
    for words in (
        "inbox",
        "pending",
        "history",
        "tasks",
        "roster",
        "search rf",
        "events",
        "recv",
        "status",
        "inbox --json",
    ):
        shown += text(*words.split(), "--as", "bo")
    assert not set(shown + text("show", message["id"])) & set("\x1b\x07\x9b\x00")
    for body in ("-5 degrees", "- a list", "--", "--json"):
        assert team("tell", "--as", "ana", "bo", "--", body)["body"] == body


def test_bad_input_gets_one_clear_message_and_changes_nothing(sandbox, team, text):
    error = team("ask", "boo", "x", "--as", "cy", status=3)["error"]
    assert (error["code"], error["choices"][0]) == ("unknown_name", "bo")
    assert "1 MiB" in text("tell", "bo", "-", input="x" * (2**20 + 1), status=3)
    invalid = sandbox.spawn(["team", "tell", "bo", "-"], stdin=PIPE, stderr=PIPE)
    assert b"UTF-8" in invalid.communicate(b"\xff")[1] and invalid.returncode == 3
    for words in (
        "ask bo",
        "ask bo x --kind note",
        "ask bo x --deadline soon",
        "recv --timeout -1",
        "inbx",
        "retry",
        "ask --nope",
    ):
        assert team(*words.split(), status=2)["error"]["message"]
    for option in ("--as", "--team", "--id"):  # an unset variable
        team("tell", "bo", "x", option, "", status=2)
    for words in ("pause", "budget 3", "label a"):
        assert team(*words.split(), "--team", "typo", status=3)["error"]["code"] == "no_team"
    assert team("inbox", "--all", "--as", "bo", "--thread", "\udcff", status=3)["error"]["code"] == "not_text"
    assert team("inbox", "--as", "cy", status=3)["error"]["code"] == "not_a_member"
    team("ask", "bo", "x", "--team", "typo", status=3)
    assert team("roster", "--team", "typo") == team("history") == []
    assert [it["name"] for it in team("roster")] == ["ana", "bo"] and os.listdir(sandbox.team_home) == ["t"]


def test_text_gives_evidence_and_the_next_step(sandbox, team, text):
    root = f"root: {sandbox.team_home}/t"
    assert all(it in text("inbox", "--as", "bo") for it in ("Inbox empty for self=bo", root, "peers: ana", "status"))
    sent = text("ask", "bo", "Q1", "--subject", "first", "--as", "ana")
    id = sent.split()[1]
    for line in ("from: ana", "to: bo", "kind: question", "thread: p2p/ana__bo", root, 'body: "Q1"', "subject: first"):
        assert f"\n{line}\n" in sent
    assert "bo queued (position 1)" in sent and "bo is offline" in sent and sent.endswith(f"team --as ana wait {id}\n")
    assert "Nobody was woken" in text("tell", "bo", "x", "--thread", "side", "--as", "ana")
    assert "still open" in text("tell", "ana", "x", "--as", "bo")
    inbox = text("inbox", "--as", "bo")
    assert "== thread side ==" in inbox and "· unread · actionable\n" in inbox and f"team --as bo reply {id} " in inbox
    text("ask", "bo", "Q2", "--as", "ana")
    assert f"{id} · from=ana · question" in text("reply", "x", "--as", "bo", status=3)
    assert "pending: 2 actionable, 1 unread" in text("status", "--as", "bo")
    assert "Newer mail from ana is waiting (2)" in text("reply", id, "x", "--as", "bo")
    assert "Nobody has @qq yet" in text("ask", "@qq", "x", "--any", "--as", "ana")
    assert "peer should run: team attach cy di" in text("attach", "di", "cy")
    assert "the text addresses cy, but it went to bo" in text("tell", "bo", "Hi cy, see this", "--as", "ana")


@pytest.mark.linux
def test_an_answer_that_could_not_be_printed_is_still_unread(sandbox, team):
    id = team("ask", "bo", "x", "--as", "ana")["id"]
    team("reply", "y", "--as", "bo")
    assert "output was lost" in sandbox.run(["sh", "-c", f"team wait {id} --as ana > /dev/full"]).stderr
    assert [it["body"] for it in team("inbox", "--as", "ana")] == ["y"]


def test_the_commands_that_change_settings(team):
    assert team("label", "web", "qa", "--as", "bo") == {"labels": ["web", "qa"]}
    assert team("label", "remove", "WEB", "--as", "bo") == {"labels": ["qa"]}
    assert team("auto", "digest", "--as", "bo") == team("auto", "--as", "bo") == {"auto": "digest"}
    budget = team("budget", "7", "--member", "bo", "--cost", "2.5")
    assert (budget["wakes"], budget["members"]["bo"]["cost"], budget["members"]["bo"]["cap"]) == (7, 0, 2.5)
    assert team("pause") == {"paused": True, "unreachable": []} and team("status")["paused"]
    assert team("resume") == {"paused": False, "unreachable": []}
    assert team("watch", "add", "bo", "--as", "ana") == {"watching": ["bo"]}
    assert team("detach", "bo", "--as", "ana") == [] and team("ping", "bo")["status"] == "offline"
    held = team("tell", "ana", "x", "--as", "bo")
    assert [it["id"] for it in team("allow", "--all")] == [held["id"]]
    assert [it["name"] for it in team("peer", "primary", "bo", "--as", "ana")] == ["bo"]
    assert team("claim", "a.py", "--as", "bo")[0]["holder"] == team("claims")[0]["holder"] == "bo"
    team("remove", "bo"), team("leave", "--as", "ana")
    assert [it["name"] for it in team("discover")] == ["user"] and team("claims") == []


def test_teams_are_apart_and_found_from_any_folder(sandbox, team):
    team("tell", "bo", "in t", cwd=sandbox.folder("a/b"))
    team("join", "--team", "other", "--as", "bo")
    assert team("roster", status=3)["error"]["choices"] == ["other", "t"]
    assert team("inbox", "--as", "bo", env={"TEAM_CHANNEL": "other"}) == []
    assert [it["from"] for it in team("inbox", "--as", "bo", "--team", "T", env={"TEAM_CHANNEL": "other"})] == ["user"]
    assert (sandbox.team_home / "other").stat().st_mode & 0o777 == 0o700


def test_a_worker_whose_folder_is_gone_can_still_reply(sandbox, team):
    id = team("ask", "bo", "x", "--as", "ana")["id"]
    sandbox.run(["sh", "-c", 'rmdir "$PWD"; team reply done --as bo'], cwd=sandbox.folder("worktree"))
    assert team("wait", id, "--as", "ana", "--timeout", "0")["body"] == "done"


def test_new_archives_the_team_unless_a_member_is_live(sandbox, team):
    team("tell", "bo", "old")
    with Member("bo", home=sandbox.team_home) as bo:
        bo.recv(timeout=0)
        assert team("join", "--new", "--as", "ana", status=3)["error"]["code"] == "team_live"
    team("join", "--new", "--as", "ana")
    assert team("history") == [] and [it["name"] for it in team("roster")] == ["ana"]
    assert [it["body"] for it in team("history", env={"TEAM_HOME": f"{sandbox.team_home}/.archive"})] == ["old"]


def test_events_follow(sandbox, team):
    follower = sandbox.spawn(["team", "events", "--follow"], stdout=PIPE)
    assert [json.loads(follower.stdout.readline())["member"] for _ in range(2)] == ["ana", "bo"]
    id = team("tell", "bo", "x", "--as", "ana")["id"]
    assert json.loads(follower.stdout.readline())["id"] == id


def test_help_leads_with_the_everyday_jobs_and_folds_the_rest_away(text):
    short, whole = text("--help"), text("help")
    assert text() == short
    assert short.splitlines()[2:4] == whole.splitlines()[2:4]
    assert short.splitlines()[3].startswith("  work ")
    assert len(short.splitlines()) < 45
    assert max(map(len, (short + whole).splitlines())) <= 80
    for name in commands("cli"):
        assert name in " ".join(short.split())
        assert f"\n  {name} " in whole
    assert "net start" in text("net", "--help") and text("--version").startswith("teammates ") and text("--x", status=2)
    assert "example:\n  team ask " in text("ask", "--help")


@pytest.mark.parametrize("command", commands("cli").values(), ids=commands("cli"))
def test_each_command_has_an_example_that_parses(command):
    words = subprocess.check_output(["sh", "-fc", "printf '%s\\n' " + _own_part(command)], text=True).splitlines()
    assert parsing.parse(words[1:]).command == command
    assert command.example in reference.help_of(command, "cli")


def _own_part(command):
    example = command.example[command.example.index("team ") :]
    return example.split(" <")[0].split(" >")[0].split(" |")[0].rstrip(')"')


def test_the_reference_page_is_current():
    assert (ROOT / "docs/commands.md").read_text() == reference.page(), "run scripts/reference"


def test_tell_loads_nothing_heavy(sandbox, team):
    imports = sandbox.run(["team", "tell", "bo", "x"], env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    loaded = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert "apsw" in loaded and not loaded & {
        "asyncio",
        "yaml",
        "dataclasses",
        "subprocess",
        "rich",
        "msgspec",
        "shutil",
    }
