"""Whatever keeps mail from crossing the bridge is a fault for the doctor, with its cause."""

import os
import shutil
import time

import psutil

from amq.user import User, coop_init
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
