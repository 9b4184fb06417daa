"""Whatever keeps mail from crossing the bridge is a fault for the doctor, with its cause."""

import json
import os
import shutil
import time

import psutil
import pytest

from amq.user import User, coop_init, put
from demo.sandbox import until
from teammates import Member
from teammates.bridges.amq import health
from teammates.bridges.amq.folder import Folder


def faults(member):
    return "\n".join(it.text for it in health.symptoms(member.team, "team") if it.level == "fault")


def test_a_stalled_or_dead_bridge_is_a_fault_until_it_is_mended(sandbox, start, monkeypatch):
    root = sandbox.root / "mail"
    alice = User(root, "alice")
    with Member("bo", "default", home=sandbox.team_home) as bo:
        bo.join()
        bridge = start("--root", root)["process"]
        folder = Folder(bo.team.root)
        assert faults(bo) == ""

        shutil.rmtree(alice.box / "inbox/tmp")
        (alice.box / "inbox/tmp").write_text("in the way")
        bo.ask("alice", "Ready?")
        until(lambda: "alice/inbox/tmp" in faults(bo), "the cause")
        (alice.box / "inbox/tmp").unlink()
        alice.present()
        until(lambda: alice.new() and not faults(bo), "the mail")

        bridge.suspend()
        until(lambda: "is suspended" in faults(bo), "the suspension")
        assert start("--root", root)["problems"] == [faults(bo)]
        with monkeypatch.context() as patch:  # a process that hangs looks like this one, except for its status
            patch.setattr(psutil, "STATUS_STOPPED", "never")
            patch.setattr(health, "STALL_SECONDS", -1)
            folder.end_steps()
            assert alice.send("bo", "Hello") in faults(bo)
            folder.begin_step()
            os.utime(f"{bo.team.root}/amq.step", (0, time.time() - 30))
            assert "has been waiting for one file" in faults(bo)

        bridge.kill()
        until(lambda: "has died, so mail waits on both sides: it was killed" in faults(bo), "the death")
        sandbox.team("amq", "stop")
        assert faults(bo) == "the bridge is not running, and mail waits for it"
        shutil.rmtree(root)
        assert faults(bo) == "the bridge is not running, and mail waits for it"
        bo.team.remove("alice")
        assert faults(bo) == ""


def test_dead_letters_that_nobody_has_dealt_with_are_problems(sandbox, start):
    alice = User(sandbox.root / "mail", "alice")
    with Member("bo", "default", home=sandbox.team_home) as bo:
        bo.join()
        start("--root", alice.root)
        alice.send("bo", "")
        until(lambda: alice.dead_letters("bo") and alice.drain(), "the notice")
        assert faults(bo) == ""
        known = set(alice.root.glob("agents/bo/dlq/new/*.md"))
        put(alice.root / "agents/bo/inbox/new/junk.md", b"junk")
        until(lambda: "refused a letter for bo, and could tell no sender: The file must" in faults(bo), "the fault")
        (junk,) = set(alice.root.glob("agents/bo/dlq/new/*.md")) - known
        junk.unlink()
        assert faults(bo) == ""

        note = bo.tell("alice", "Hello")
        alice.bury(until(alice.new)[0], "the disk ate it")
        until(lambda: bo.show(note.id).receipts["alice"].state == "dead", "the receipt")
        said = sandbox.run(["team", "net", "status"]).stdout
        assert "problem: AMQ: a message for alice is a dead letter" in said
        assert said.endswith(f"fix: team retry {note.id[-6:]}\n")
        bo.retry(note.id)
        assert sandbox.team("net", "status")["problems"] == []


@pytest.mark.network
def test_a_root_or_an_inbox_that_may_not_be_read_is_a_fault_until_it_may(sandbox):
    as_user = [] if os.geteuid() else ["setpriv", "--bounding-set=-all", "--inh-caps=-all"]

    def team(*words):
        return json.loads(sandbox.run([*as_user, "team", "--json", *words]).stdout)

    alice = User(sandbox.root / "mail", "alice")
    with Member("bo", "default", home=sandbox.team_home) as bo:
        bo.join()
        bridge = psutil.Process(team("amq", "start", "--root", alice.root)["pid"])
        folder, inbox = Folder(bo.team.root), alice.root / "agents/bo/inbox/new"
        try:
            bo.add_peer("alice")
            alice.root.chmod(0)
            bo.tell("alice", "Out")
            until(lambda: "Permission denied" in folder.status().problem, "the cause")
            alice.root.chmod(0o700)
            bo.tell("alice", "Out again")
            until(lambda: len(alice.new()) == 2 and not folder.status().problem, "the mail")

            inbox.chmod(0o300)
            (problem,) = team("net", "status")["problems"]
            assert problem.endswith(f"Permission denied: '{inbox}'")
            alice.send("bo", "In")
            until(lambda: str(inbox) in folder.status().problem, "the cause")
            inbox.chmod(0o700)
            bo.tell("alice", "Wake up")
            until(lambda: bo.inbox() and not faults(bo), "the mail")
        finally:
            bridge.kill()


def test_mail_in_a_root_that_is_not_bridged_and_a_lost_root_are_faults(sandbox, start):
    base = coop_init(sandbox.root)
    claude = User(base / "collab", "claude")
    User(base, "alice").present()
    with Member("bo", "default", home=sandbox.team_home) as bo:
        bo.join()
        start()
        claude.send("bo", "Hello")
        assert faults(bo) == f"mail for bo lies in {claude.root}, but the bridge is on {base}"

        sandbox.team("amq", "stop")
        start("--root", claude.root)
        assert [it.body for it in bo.inbox()] == ["Hello"]
        bo.ask("alice", "Still there?")
        assert faults(bo) == f"mail waits for alice, a guest in {base}, but the bridge is on {claude.root}"

        claude.root.rename(sandbox.root / "moved")
        assert str(claude.root) in faults(bo)
        assert start("--root", claude.root)["members"]["bo"] == "bo"
        bo.ask("claude", "Where is your mailbox?")
        assert "the guest claude, who no longer has a mailbox" in faults(bo)


def test_mail_in_an_earlier_root_is_a_fault_and_an_empty_file_is_none(sandbox, start, monkeypatch):
    alice = User(sandbox.root / "first", "alice")
    with Member("bo", "default", home=sandbox.team_home) as bo:
        bo.join()
        start("--root", alice.root)
        sandbox.team("amq", "stop")
        root = start("--root", "second")["root"]
        with monkeypatch.context() as patch:
            patch.setattr(health, "STALL_SECONDS", -1)
            patch.setattr(Folder, "seconds_in_step", lambda _: None)
            (sandbox.root / "second/agents/bo/inbox/new/unwritten.md").touch()
            assert faults(bo) == ""
        alice.send("bo", "Hello")
        assert faults(bo) == f"mail for bo lies in {alice.root}, but the bridge is on {root}"
