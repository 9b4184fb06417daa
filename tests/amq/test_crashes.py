"""The bridge is killed before each of its changes to a file in turn. Nothing may be lost or doubled."""

import itertools
import os
import signal
import sys

import pytest

from amq.scene import Scene
from amq.user import User


def killed_at(step, scene):
    """Run a bridge in a process that dies at its `step`th change. False if it finished first."""
    scene.close()  # no connection to SQLite may cross a fork
    steps = itertools.count()

    def on_audit_event(event, arguments):
        changes = event in ("os.rename", "os.remove") or (event == "open" and ".tmp-" in str(arguments[0]))
        if changes and next(steps) == step:
            os.kill(os.getpid(), signal.SIGKILL)

    if (pid := os.fork()) == 0:
        status = 1
        try:
            sys.addaudithook(on_audit_event)
            scene.restart()
            status = 0
        finally:
            os._exit(status)
    status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    assert status in (0, -signal.SIGKILL)
    scene.bo = scene.member("bo")
    return status != 0


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_crash_at_any_point_loses_and_doubles_nothing(tmp_path):
    for step in itertools.count():
        scene = Scene(tmp_path / str(step))
        alice = scene.alice
        answered, canceled = scene.bo.ask("alice", "Answer me"), scene.bo.ask("alice", "Cancel me")
        taken = alice.send("bo", "Taken", kind="decision")
        scene.carry()
        assert scene.bo.recv(timeout=0).message.body == "Taken"
        question, _ = alice.drain()
        alice.reply(question, "Progress", kind="status")
        alice.reply(question, "Answer")
        alice.send("bo", "Request", kind="todo", labels=["a"])
        bad = alice.send("bo", "Bad", kind="bad")
        empty = alice.send("bo", "")
        scene.bo.cancel(canceled.id)
        sent = scene.bo.ask("alice", "Outbound")

        died = killed_at(step, scene)
        drained = alice.drain()  # while no bridge is there to see it
        scene.restart()
        drained += scene.fetch()

        assert sorted(it["context"]["teammates"]["kind"] for it in drained) == ["notice", "notice", "question"], step
        assert [it.body for it in scene.bo.inbox(all=True)] == ["Taken", "Progress", "Answer", "Request"], step
        assert [scene.state(it) for it in (answered, canceled, sent)] == ["answered", "canceled", "delivered"]
        assert scene.bo.show(sent.id).receipts["alice"].attempt == 1
        assert alice.receipts("bo") == {taken: "drained", bad: "dlq", empty: "dlq"}
        assert (len(alice.dead_letters("bo")), User(scene.root, "bo").new()) == (2, [])
        scene.close()
        if not died:
            break
    assert step > 15
