"""`team amq start` and `stop`, and the real process, which sleeps until something happens."""

import codecs
import json
import re
import shutil
import subprocess

import pytest

from amq.user import User, coop_init, init, listed
from demo.sandbox import alive, until
from teammates import Member


def faults(sandbox):
    done = sandbox.run(["team", "doctor"])
    assert done.returncode == 1
    return "\n".join(line for line in done.stdout.splitlines() if line.startswith("fault"))


def test_mail_crosses_both_ways_and_outlasts_a_stop_and_a_kill(sandbox, start):
    root = sandbox.home / ".amq-bridge/mail"
    bridge = start(cwd=sandbox.folder("one"))
    assert (bridge["root"], bridge["root_from"]) == (str(root), "the default")
    assert start(cwd=sandbox.folder("other"))["pid"] == bridge["pid"]
    with Member("bo", "default", home=sandbox.team_home) as bo:
        until((root / "agents/bo/presence.json").exists, "bo's mailbox")
        alice = User(root, "alice")
        alice.present(note="Knows the ports")
        until(lambda: "Knows the ports" in [it.about for it in bo.roster()], "alice's presence")
        assert "alice · available" in sandbox.run(["team", "discover", "--as", "bo"]).stdout
        bo.add_peer("alice")

        asked, doomed = bo.ask("alice", "Which port?"), bo.ask("alice", "Doomed")
        until(lambda: len(alice.new()) == 2, "the questions")
        alice.bury(alice.new()[1], "unreadable")
        assert "dead" in bo.wait(doomed.id, timeout=60).body
        (question,) = alice.drain()
        until(lambda: bo.show(asked.id).receipts["alice"].state == "delivered", "the receipt")
        alice.reply(question, "8080")
        assert bo.wait(asked.id, timeout=60).body == "8080"

        id = alice.send("bo", "Deploy", kind="todo")
        until(bo.pending, "the request")
        bridge["process"].kill()
        bo.reply("Deployed", bo.recv(timeout=60).message.id)
        until(lambda: not alive(bridge["process"]))
        bridge = start()
        assert (bridge["members"]["bo"], bridge["guests"]) == ("bo", {"alice": "alice"})
        assert ([it["body"] for it in alice.drain()], alice.receipts("bo")[id]) == (["Deployed"], "drained")

        assert sandbox.team("amq", "stop") == {"stopped": True}
        assert json.loads((root / "agents/bo/presence.json").read_text())["status"] == "offline"
        assert sandbox.team("amq", "stop") == {"stopped": False}
    assert (sandbox.team_home / "default/log").read_text() == ""


def test_the_root_is_the_first_that_is_named_and_the_output_says_which(sandbox, start):
    project = sandbox.folder("project")
    settings = sandbox.folder("project/.pi") / "amq-bridge.json"
    settings.write_bytes(codecs.BOM_UTF8 + b'{"self": "a", "peer": "b", "root": "mail"}\r\n')
    env = {"PI_AMQ_ROOT": "~/first", "AM_ROOT": str(sandbox.root / "second")}
    bridge = start(cwd=project)
    assert (bridge["root"], bridge["root_from"]) == (str(project / "mail"), str(settings))
    assert start("--root", "mail", cwd=project, env=env)["root_from"] == "--root"
    for root, given in ((sandbox.home / "first", env), (sandbox.root / "second", env | {"PI_AMQ_ROOT": ""})):
        error = sandbox.team("amq", "start", cwd=project, env=given, status=3)["error"]
        assert f"bridged to {project / 'mail'}, not {root}" in error["message"]


@pytest.mark.parametrize(
    ("file", "text", "status", "cause"),
    [
        (".pi/amq-bridge.json", '{"root": "mail",}', 3, "amq-bridge.json is not valid JSON"),
        (".pi/amq-bridge.json", '{"root": 7}', 3, "must name a folder"),
        ("home/.amq-bridge/mail", "a file", 3, "is not a folder"),
        ("home/.amq-bridge/mail/meta/config.json", "[", 1, "config.json is not a JSON object"),
    ],
)
def test_a_start_that_cannot_work_names_the_cause(sandbox, file, text, status, cause):
    (sandbox.root / file).parent.mkdir(parents=True)
    (sandbox.root / file).write_text(text)
    assert cause in sandbox.team("amq", "start", status=status)["error"]["message"]
    assert (sandbox.root / file).read_text() == text


def test_starts_that_race_make_one_bridge_which_ends_with_its_root(sandbox, start):
    other = sandbox.spawn(["team", "--json", "amq", "start", "--root", "mail"], stdout=subprocess.PIPE)
    bridge = start("--root", "mail")
    assert json.loads(other.communicate()[0])["pid"] == bridge["pid"]
    shutil.rmtree(sandbox.root / "mail")
    sandbox.team("join", "--as", "bo")
    until(lambda: not alive(bridge["process"]), "the bridge to end")
    assert "The AMQ bridge has stopped" in (sandbox.team_home / "default/log").read_text()
    assert not (sandbox.root / "mail").exists()


def test_the_bridge_of_an_archived_team_ends_and_leaves_the_mail_for_the_next(sandbox, start):
    sandbox.team("join", "--as", "bo")
    old = start("--root", "mail")
    sandbox.team("join", "--as", "bo", "--new")
    User(sandbox.root / "mail", "alice").send("bo", "Hello")
    until(lambda: not alive(old["process"]), "the bridge to end")
    assert re.search("amq: the bridge has died.*archived", faults(sandbox))
    start("--root", "mail")
    assert [it["body"] for it in sandbox.team("inbox", "--as", "bo")] == ["Hello"]


def test_a_coop_project_is_found_and_its_list_keeps_our_handles(sandbox, start):
    base = coop_init(sandbox.folder("project"))
    sandbox.team("join", "--as", "bo")
    bridge = start(cwd=sandbox.folder("project/src"))
    assert (bridge["root"], bridge["root_from"]) == (str(base), str(base.parent / ".amqrc"))
    said = sandbox.run(["team", "amq", "start"]).stdout  # from a folder that names no root
    assert f"export AM_ROOT={base}" in said
    assert f"team amq start --root {base / 'collab'}" in said
    init(base, "claude")  # as with --force
    until(lambda: "bo" in listed(base), "bo to be listed again")


def test_the_doctor_and_the_status_say_when_guests_have_no_bridge(sandbox, start):
    User(sandbox.home / ".amq-bridge/mail", "alice").present()
    start()
    assert "bridge is not running" not in sandbox.run(["team", "doctor"]).stdout
    sandbox.team("amq", "stop")
    quiet = sandbox.run(["team", "doctor"])
    sandbox.team("ask", "alice", "Are you there?")
    stalled = sandbox.run(["team", "doctor"])
    assert ("bridge is not running" in quiet.stdout, quiet.returncode) == (True, 0)
    assert ("and mail waits for it" in stalled.stdout, stalled.returncode) == (True, 1)
    assert sandbox.team("net", "status")["problems"] == ["AMQ: the bridge is not running, and mail waits for it"]


def test_members_keep_their_mailboxes_when_the_team_is_reached_by_a_link_or_is_moved(sandbox, start):
    link, moved, copy = (sandbox.root / name for name in ("link", "moved", "copy"))

    def handle_of_bo(home):
        env = {"TEAM_HOME": str(home)}
        handle = start("--root", "mail", env=env)["members"]["bo"]
        sandbox.team("amq", "stop", env=env)
        return handle

    sandbox.team("join", "--as", "bo")
    link.symlink_to(sandbox.team_home)
    assert handle_of_bo(sandbox.team_home) == handle_of_bo(link) == "bo"
    sandbox.team_home.rename(moved)
    assert handle_of_bo(moved) == "bo"
    sandbox.run(["cp", "-R", moved, copy])
    assert handle_of_bo(copy) == "bo-2"
