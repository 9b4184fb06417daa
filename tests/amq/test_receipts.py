"""Receipts say what has happened on the other side, and no more."""

import pytest

from amq.user import User

HOUR = 3600


def test_a_request_is_queued_in_the_inbox_delivered_once_drained_and_answered_by_a_reply(scene):
    asked = scene.bo.ask("alice", "Which port?")
    assert scene.state(asked) == "queued"
    assert [it["body"] for it in scene.alice.new()] == ["Which port?"]
    (question,) = scene.fetch()
    assert scene.state(asked) == "delivered"
    scene.alice.reply(question, "8080")
    assert scene.state(asked) == "answered"
    answer = scene.bo.wait(asked.id, timeout=0)
    assert (answer.sender, answer.kind, answer.body, answer.re) == ("alice", "answer", "8080", asked.id)
    assert answer.subject is None


def test_a_note_is_seen_only_when_it_is_replied_to(scene):
    note = scene.bo.tell("alice", "The build is green")
    (status,) = scene.fetch()
    assert scene.state(note) == "delivered"
    scene.alice.reply(status, "Good")
    assert scene.state(note) == "seen"


def test_a_reply_is_proof_without_a_drain(scene):
    asked = scene.bo.ask("alice", "Port it", kind="task")
    scene.carry()
    scene.alice.reply(scene.alice.new()[0], "Half way", kind="status")
    assert scene.state(asked) == "seen"


def test_amq_gets_its_receipt_when_the_member_gets_the_message(scene):
    carol = User(scene.root, "carol")
    id = carol.send("bo", "Ready?", kind="question")
    assert scene.next() is None
    assert carol.receipts("bo") == {}
    scene.bo.add_peer("carol")
    scene.carry()
    assert carol.receipts("bo") == {}
    assert scene.next().body == "Ready?"
    scene.carry()
    assert carol.receipts("bo") == {id: "drained"}


def test_the_dead_letter_folder_is_dead_and_a_retry_delivers_again(scene):
    asked = scene.bo.ask("alice", "Which port?")
    scene.carry()
    scene.alice.bury(scene.alice.new()[0], "the disk ate it")
    assert scene.state(asked) == "dead"
    assert "the disk ate it" in scene.bo.wait(asked.id, timeout=0).body
    scene.bo.retry(asked.id)
    (again,) = scene.fetch()
    assert scene.state(asked) == "delivered"
    scene.alice.reply(again, "8080")
    assert scene.state(asked) == "answered"


def test_a_slow_guest_is_not_reminded_or_called_unanswered(scene):
    asked = scene.bo.ask("alice", "Investigate", kind="task")
    (todo,) = scene.fetch()
    scene.later = 20 * HOUR
    scene.restart()
    assert scene.state(asked) == "delivered"
    assert scene.alice.new() == []
    scene.alice.reply(todo, "Found it")
    assert scene.state(asked) == "answered"


def test_a_request_that_nobody_drains_ends_after_a_day_and_is_taken_back(scene):
    asked = scene.bo.ask("alice", "Anyone?")
    scene.carry()
    scene.later = 25 * HOUR
    assert scene.state(asked) == "timed_out"
    assert scene.alice.new() == []
    scene.bo.retry(asked.id)
    assert [it["body"] for it in scene.fetch()] == ["Anyone?"]


def test_an_answer_after_the_deadline_is_kept_and_late(scene):
    asked = scene.bo.ask("alice", "Quick?", deadline="1m")
    (question,) = scene.fetch()
    scene.later = 90
    scene.carry()
    scene.alice.reply(question, "Sorry, yes")
    assert scene.state(asked) == "timed_out"
    assert [(it.body, it.late) for it in scene.bo.inbox(kind="answer")] == [("Sorry, yes", True)]


def test_a_request_canceled_before_it_is_drained_never_reaches_the_guest(scene):
    first = scene.bo.ask("alice", "Use 80?")
    scene.carry()
    scene.bo.cancel(scene.bo.ask("alice", "Never mind").id)
    scene.bo.ask("alice", "Use 8080?", supersedes=first.id)
    assert [it["body"] for it in scene.fetch()] == ["Use 8080?"]


@pytest.mark.parametrize("bridge_saw_the_drain", [True, False])
def test_a_guest_that_has_a_canceled_request_is_told_once(scene, bridge_saw_the_drain):
    asked = scene.bo.ask("alice", "Port it", kind="task")
    scene.carry()
    (todo,) = scene.alice.drain()
    if bridge_saw_the_drain:
        scene.carry()
    scene.bo.cancel(asked.id)
    scene.restart()
    scene.restart()
    (notice,) = scene.fetch()
    assert (notice["from"], notice["subject"], notice["refs"]) == ("bo", "[notice]", [todo["id"]])
    assert "canceled" in notice["body"]


def test_a_guest_learns_how_its_request_ended(scene):
    id = scene.alice.send("bo", "Deploy", kind="todo")
    scene.bo.resolve(scene.next().id, "it is deployed already")
    (notice,) = scene.fetch()
    assert (notice["from"], notice["refs"]) == ("bo", [id])
    assert "it is deployed already" in notice["body"]


def test_nothing_reaches_a_guest_while_the_team_is_paused(scene):
    scene.bo.team.pause()
    scene.bo.ask("alice", "Now?")
    assert scene.fetch() == []
    scene.bo.team.pause(False)
    scene.bridge.work()
    assert [it["body"] for it in scene.alice.new()] == ["Now?"]


def test_a_mailbox_that_cannot_be_written_holds_up_no_other_and_is_tried_again(scene):
    carol = User(scene.root, "carol")
    scene.carry()
    (scene.alice.box / "inbox/new").rmdir()
    (scene.alice.box / "inbox/new").write_text("in the way")
    asked = scene.bo.ask("alice,carol", "Ready?")
    assert len(scene.fetch(carol)) == 1
    assert scene.state(asked) == "queued"
    (error,) = [it.detail for it in scene.bo.team.events() if it.event == "error"]
    assert "alice/inbox/new" in error
    (scene.alice.box / "inbox/new").unlink()
    scene.bridge.work()
    assert [it["body"] for it in scene.alice.new()] == ["Ready?"]
