"""What a message becomes on the other side, and which request a reply closes."""

import json
from pathlib import Path

import pytest

from amq.user import User
from teammates import Refused


@pytest.mark.parametrize(
    ("ours", "priority", "theirs", "their_priority"),
    [
        ("question", "low", "question", "low"),
        ("task", "high", "todo", "normal"),
        ("review", "urgent", "review_request", "urgent"),
        ("note", "normal", "status", "normal"),
        ("fyi", "normal", "status", "normal"),
        ("decision", "normal", "decision", "normal"),
    ],
)
def test_our_kinds_and_priorities_become_amqs_with_ours_in_context(scene, ours, priority, theirs, their_priority):
    sent = scene.bo.send("alice", "héllo\n---\n<b>", ours, priority=priority, subject="Hi", thread="release/v1")
    (it,) = scene.fetch()
    assert (it["from"], it["to"], it["kind"], it["priority"]) == ("bo", ["alice"], theirs, their_priority)
    assert (it["subject"], it["thread"], it["body"]) == ("Hi", "release/v1", "héllo\n---\n<b>")
    assert it["context"]["teammates"].items() >= {"id": sent.id, "kind": ours, "priority": priority}.items()


@pytest.mark.parametrize(
    ("theirs", "ours", "wakes"),
    [
        ("question", "question", True),
        ("todo", "task", True),
        ("review_request", "review", True),
        ("decision", "decision", True),
        ("status", "note", False),
        ("brainstorm", "note", False),
        (None, "question", True),
    ],
)
def test_amqs_kinds_become_ours_and_only_work_wakes(scene, theirs, ours, wakes):
    scene.alice.send("bo", "text", kind=theirs, subject="Hi", thread="release/v1", priority="low")
    scene.carry()
    (it,) = scene.bo.inbox()
    assert (it.sender, it.kind, it.subject, it.thread, it.priority) == ("alice", ours, "Hi", "release/v1", "low")
    assert bool(scene.next()) == wakes


def test_labels_and_context_arrive_as_a_file_and_attachments_leave_as_paths(scene, tmp_path):
    scene.alice.send("bo", "Look", labels=["bug"], context={"line": 42, "teammates": {"priority": "high"}})
    message = scene.next()
    assert (message.body, message.priority) == ("Look", "high")
    assert json.loads(Path(message.attachments[0].path).read_text()) == {"labels": ["bug"], "context": {"line": 42}}
    (tmp_path / "fix.diff").write_text("+1")
    scene.bo.reply("Here", attach=[tmp_path / "fix.diff"])
    assert Path(scene.fetch()[0]["body"].removeprefix("Here\nAttached: ")).read_text() == "+1"


def test_a_guest_has_all_its_requests_at_once_and_each_reply_closes_the_one_it_names(scene):
    asked = [scene.bo.ask("alice", f"Q{number}") for number in range(3)]
    questions = scene.fetch()
    assert [it["body"] for it in questions] == ["Q0", "Q1", "Q2"]
    scene.alice.reply(questions[1], "A1")
    assert [scene.state(it) for it in asked] == ["delivered", "answered", "delivered"]


def test_a_member_gets_requests_one_at_a_time_and_answers_each_in_its_own_refs(scene):
    ids = [scene.alice.send("bo", f"Q{number}", kind="review_request", subject=f"S{number}") for number in range(3)]
    first = scene.next()
    with pytest.raises(Refused, match="Ambiguous"):
        scene.bo.reply("which?")
    scene.bo.reply("A0", first.id)
    scene.bo.reply("no", scene.next().id, kind="reject")
    assert [(it["refs"], it["kind"], it["subject"], it["body"]) for it in scene.fetch()] == [
        ([ids[0]], "review_response", "Re: S0", "A0"),
        ([ids[1]], "review_response", "[reject] Re: S1", "no"),
    ]


@pytest.mark.parametrize("refs", [None, ["2030-01-01T00-00-00.000Z_pid1_00000000"]])
def test_an_answer_that_names_no_known_request_closes_nothing_but_is_heard(scene, refs):
    asked = scene.bo.ask("alice", "Which port?")
    scene.fetch()
    scene.alice.send("bo", "8080", kind="answer", refs=refs)
    assert scene.next().body == "8080"
    assert scene.state(asked) == "delivered"


def test_a_second_reply_and_a_reply_to_a_decision_are_only_notes(scene):
    asked = scene.bo.ask("alice", "Port it", kind="task")
    scene.bo.tell("alice", "We use 8080", kind="decision")
    todo, decision = scene.fetch()
    for parent, text in ((todo, "Done"), (todo, "Also tested"), (decision, "Fine")):
        scene.alice.reply(parent, text)
    scene.carry()
    assert [(it.kind, it.priority) for it in scene.bo.inbox()] == [("answer", "normal"), *[("note", "normal")] * 2]
    assert scene.bo.wait(asked.id, timeout=0).body == "Done"
    assert [it.body for it in scene.bo.team.decisions()] == ["We use 8080"]


def test_only_the_guest_that_was_asked_can_answer_and_only_to_the_asker(scene):
    carol, cy = User(scene.root, "carol"), scene.member("cy")
    asked = scene.bo.ask("alice", "Which port?")
    (question,) = scene.fetch()
    carol.reply(question, "80")
    scene.alice.send("cy", "bo asks about ports", kind="answer", refs=[question["id"]])
    assert scene.state(asked) == "seen"
    assert [(it.kind, it.sender) for it in (*scene.bo.inbox(), *cy.inbox())] == [("note", "carol"), ("note", "alice")]


def test_a_guest_asks_back_and_then_rejects(scene):
    asked = scene.bo.ask("alice", "Port it", kind="task")
    (todo,) = scene.fetch()
    id = scene.alice.reply(todo, "To what?", kind="question")
    clarify = scene.next()
    assert (clarify.kind, clarify.re) == ("clarify", asked.id)
    scene.bo.reply("Rust", clarify.id)
    assert [(it["body"], it["refs"]) for it in scene.fetch()] == [("Rust", [todo["id"], id])]
    scene.alice.reply(todo, "Not my repository", context={"teammates": {"kind": "reject"}})
    assert scene.state(asked) == "rejected"


def test_a_guest_adds_to_its_request_and_answers_what_is_asked_back(scene):
    id = scene.alice.send("bo", "Port it", kind="todo")
    task = scene.next()
    clarify = scene.bo.reply("To what?", task.id, kind="clarify")
    scene.alice.reply(scene.fetch()[0], "Rust")
    scene.alice.send("bo", "And keep the tests", kind="status", refs=[id])
    assert [(it.kind, it.re) for it in (scene.next(), scene.next())] == [("answer", clarify.id), ("update", task.id)]


@pytest.mark.parametrize("kind", ["task", "question", "review"])
@pytest.mark.parametrize("newest", ["update", "answer"])
def test_a_plain_reply_to_the_newest_message_closes_the_request_and_only_once(scene, kind, newest):
    asked = scene.bo.ask("alice", "Port it", kind=kind)
    (request,) = scene.fetch()
    if newest == "update":
        scene.bo.reply("And lint it", asked.id, kind="update")
    else:
        scene.alice.reply(request, "To what?", kind="question")
        scene.bo.reply("Rust", scene.next().id)
    (letter,) = scene.fetch()
    assert letter.get("subject") == ("[update]" if newest == "update" else None)
    scene.alice.reply(letter, "Half way", kind="status")
    assert scene.state(asked) == "seen"
    scene.alice.reply(letter, "All done")
    assert scene.state(asked) == "answered"
    assert scene.bo.wait(asked.id, timeout=0).body == "All done"
    scene.alice.reply(letter, "Also tested")
    scene.carry()
    assert [it.kind for it in scene.bo.inbox() if it.body == "Also tested"] == ["note"]


def test_a_guest_that_adds_to_its_own_clarify_closes_nothing(scene):
    asked = scene.bo.ask("alice", "Port it", kind="task")
    (todo,) = scene.fetch()
    id = scene.alice.reply(todo, "To what?", kind="question")
    scene.alice.send("bo", "I mean the language", kind="answer", refs=[todo["id"], id])
    assert scene.state(asked) == "seen"


def test_a_guests_reply_to_progress_steers_its_worker_and_its_thanks_are_a_note(scene):
    scene.alice.send("bo", "Port it", kind="todo")
    task = scene.next()
    scene.bo.reply("Half way", task.id, kind="update")
    (progress,) = scene.fetch()
    assert progress["kind"] == "status"
    scene.alice.reply(progress, "Keep the tests")
    update = scene.next()
    assert (update.kind, update.re) == ("update", task.id)
    scene.bo.reply("Done", task.id)
    scene.alice.reply(scene.fetch()[0], "Thanks")
    assert scene.next() is None


def test_a_guest_supersedes_its_request(scene):
    id = scene.alice.send("bo", "Use 80", kind="todo")
    scene.alice.send("bo", "Use 8080", kind="todo", context={"teammates": {"supersedes": id}})
    scene.carry()
    assert [it.body for it in scene.bo.pending()] == ["Use 8080"]


def test_two_sides_that_ask_each_other_do_not_deadlock(scene):
    scene.alice.send("bo", "Build it", kind="todo")
    task = scene.next()
    asked = scene.bo.ask("alice", "Which compiler?")
    (question,) = scene.fetch()
    scene.alice.send("bo", "Which do you have?", kind="question")
    theirs = scene.next()
    assert (theirs.body, theirs.parent) == ("Which do you have?", None)
    scene.bo.reply("gcc", theirs.id)
    scene.alice.reply(question, "gcc, then")
    assert scene.next().re == asked.id
    assert [it.id for it in scene.bo.pending()] == [task.id]


def test_a_repeated_id_is_one_message_and_a_repeated_body_is_two(scene):
    id = scene.alice.send("bo", "Ping", kind="question")
    scene.carry()
    scene.alice.send("bo", "Ping", kind="question", id=id)
    scene.alice.send("bo", "Ping", kind="question")
    scene.carry()
    assert len(scene.bo.pending()) == 2
    assert User(scene.root, "bo").new() == []


def test_copies_in_several_mailboxes_are_one_message_and_a_latecomer_gets_its_own(scene):
    cy = scene.member("cy")
    scene.alice.send("bo,cy,di", "Freeze at noon", kind="decision", thread="release")
    scene.carry()
    assert [it.to for it in scene.bo.team.decisions()] == [("bo", "cy")]
    di = scene.member("di")
    scene.bridge.work()
    assert [len(it.inbox()) for it in (scene.bo, cy, di)] == [1, 1, 1]


def test_an_urgent_request_overtakes_and_a_flood_of_status_wakes_nobody(scene):
    for number in range(60):
        scene.alice.send("bo", f"step {number}", kind="status")
    assert scene.next() is None
    scene.alice.send("bo", "Later", kind="todo")
    scene.alice.send("bo", "Now", kind="todo", priority="urgent")
    scene.carry()
    delivery = scene.bo.recv(timeout=0)
    assert delivery.message.body == "Now"
    assert len(delivery.text) < 1500
    assert len(scene.bo.inbox(kind="note", all=True)) == 60


def test_two_guests_that_use_the_same_id_each_get_their_own_answer(scene):
    carol = User(scene.root, "carol")
    carol.send("bo", "From carol", id="q1")
    scene.carry()
    scene.bo.add_peer("carol")
    scene.alice.send("bo", "From alice", id="q1")
    for _ in range(2):
        message = scene.next()
        scene.bo.reply(f"For {message.sender}", message.id)
    assert [[it["body"] for it in scene.fetch(user)] for user in (scene.alice, carol)] == [["For alice"], ["For carol"]]


def test_a_reply_after_detaching_is_held_while_another_peer_goes_on(scene):
    carol = User(scene.root, "carol")
    scene.carry()
    scene.bo.add_peer("carol")
    scene.bo.ask("alice", "Which port?")
    (question,) = scene.fetch()
    scene.bo.remove_peer("alice")
    scene.alice.reply(question, "8080")
    carol.send("bo", "Still here?")
    assert scene.next().sender == "carol"
    assert [it.body for it in scene.bo.team.held()] == ["8080"]
