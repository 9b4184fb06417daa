"""Names, sessions, guests, and what a model is told of the team."""

import asyncio
import os
import pwd
from unittest.mock import Mock

import pytest

from core.histories import inside
from core.local import HOUR, deliver, ids, logged
from core.probes import effects, receipt, refused, turn, unread
from teammates.engine.members import guests
from teammates.protocol import limits


@pytest.mark.parametrize(("login", "name"), [("a.b-c_d", "ab-c_d"), ("Guard", "user"), ("human", "user"), ("", "user")])
def test_the_person_is_named_after_the_login(local, monkeypatch, login, name):
    monkeypatch.setenv("LOGNAME", login)
    monkeypatch.delenv("USER", raising=False)
    monkeypatch.setattr(pwd, "getpwuid", Mock(side_effect=KeyError))
    assert local.human().name == name


@pytest.mark.parametrize("name", ["human", "user"])
def test_an_agent_cannot_have_a_persons_name(local, name):
    local.human()
    with refused(local, "name_taken", f"{name} is a person's name. An agent needs one of its own."):
        local.agent(name, takeover=True)


def test_a_reserved_name_keeps_its_mail_for_whoever_joins(local, ana):
    with effects(local) as seen:
        assert ana.attach("bo").why == "reserved; has not joined yet"
        task = ana.ask("bo", "x")
        bo = local.member("Bo")
    assert [it[0] for it in seen.log] == ["reserve", "attach", "send", "queued", "join"]
    assert (bo.name, local.team.profile("bo").why, bo.recv(0).message.id) == ("Bo", None, task.id)


def test_joining_again_changes_only_what_is_given(local):
    bo = local.member("bo", about="tests", labels=["qa"], when_busy="reject")
    with effects(local) as seen:
        assert bo.join()[:3] == ("bo", "tests", ["qa"])
    assert (seen.log, seen.synced) == ([], False)
    with effects(local) as seen:
        assert bo.join(about="")[:3] == ("bo", "", ["qa"])
    assert seen.synced and inside.sql(local.team, "SELECT when_busy FROM member") == [("reject",)]


def test_last_seen_moves_in_steps_of_over_ten_seconds(local, ana):
    start = local.now
    for seconds, last_seen in ((10, start), (11, start + 11), (0, start)):
        local.now = start + seconds
        ana.tell("ana", "x")
        assert local.team.profile("ana").last_seen == last_seen


def test_a_request_waits_for_a_harness_to_say_which_session_it_is_in(local, ana):
    bo = local.agent("bo", session="one")
    task = ana.ask("bo", "x", "task")
    deliver(bo), bo.close()
    bo = local.agent("bo", session="")
    assert (local.state(task), deliver(bo)) == ("seen", [])
    with effects(local) as seen:
        bo.new_session("two")
    assert (seen.log, seen.rung) == ([("queued", "bo", task.id, "a new conversation has begun")], {"bo"})


def test_a_person_answers_their_own_mail_in_their_own_name_through_an_agent(local, ana):
    bo, question = local.agent("bo"), ana.ask("human", "May I?")
    with refused(local, "nothing_pending", "bo has no open request to reply to. Send a note instead."):
        bo.reply("yes")
    answer = bo.as_human().reply("yes")
    assert (answer.sender, answer.re, answer.by_human) == ("user", question.id, False)
    assert bo.as_human().reply("mine", ana.ask("bo,human", "Both?").id).sender == "bo"


def test_a_reply_to_a_name_means_that_askers_request(local, ana, bo, cy):
    questions = [ana.ask("bo", "x" * 61) for _ in range(21)]
    with refused(local, "nothing_pending", "bo has no open request from cy to reply to. Send a note instead."):
        bo.reply("y", to="cy")
    with refused(local, "ambiguous_reply") as caught:
        bo.reply("y", to="ana")
    assert caught.value.choices == [it.id for it in questions[:20]]
    assert caught.value.message.splitlines()[:3] == [
        "Ambiguous reply: 20 or more requests may be meant, so the reply needs an id.",
        "Pending:",
        f'  {questions[0].id} · from=ana · question · "{"x" * 60}"',
    ]
    assert cy.ask("bo", "mine").id == bo.reply("y", to="cy").re


def test_what_a_request_refuses_before_it_is_sent(local, ana, bo):
    note = ana.tell("bo", "x")
    with refused(local, "bad_parent", f"{note.id} is a note; a parent is a question, task or review."):
        ana.ask("bo", "x", parent=note.id)
    with refused(local, "deadline_passed", "That deadline has already passed, so nothing was sent."):
        ana.ask("bo", "x", deadline=0)
    for to, kind in (("bo", "task"), ("@qa", "note"), (None, "task")):
        with refused(local, "bad_address"):
            ana.send(to, "x", kind, any=True)
    bo.label(["qa"])
    with refused(local, "offline", "Nobody with @qa is online, so nothing was sent."):
        ana.ask("@QA", "x", any=True, if_online=True)
    bo.recv(0)
    assert ana.ask("@QA", "x", any=True, if_online=True).id == bo.recv(0).message.id


@pytest.mark.parametrize("glob", [" ", "a\0b"])
def test_what_is_no_path_cannot_be_claimed(local, ana, glob):
    with refused(local, "bad_glob", f"{glob!r} is not a path. Write it like 'src/api/**'."):
        ana.claim(glob)


def test_mail_can_be_filtered_by_one_who_has_left_by_the_human_and_by_the_guard(local, ana, bo):
    ana.ask("bo", "x"), bo.tell("ana", "bye"), bo.leave(), local.human().tell("ana", "hi")
    found = {name: [it.sender for it in ana.inbox(sender=name)] for name in ("BO", "human", "guard")}
    assert found == {"BO": ["bo"], "human": ["user"], "guard": ["guard"]}
    with refused(local, "unknown_name"):
        ana.inbox(sender="nobody")


def test_an_askers_early_update_is_delivered_with_its_request(local, ana):
    bo = local.agent("bo")
    first, second = ana.ask("bo", "1", "task"), ana.ask("bo", "2", "task")
    update = ana.reply("more", second.id, "update")
    assert ids(deliver(bo)) == [first.id]
    bo.reply("done", first.id), bo.run_ended()
    assert ids(deliver(bo)) == [second.id, update.id]


def admit(local, handle="gus", seen_at=None, about=None):
    with local.team.engine as tx:
        return guests.admit(tx, "amq", f"/mail/{handle}", local.now if seen_at is None else seen_at, about)


@pytest.fixture
def bridge(local, ana):
    """Does something for the guest gus, who is a peer of ana."""
    admit(local), ana.add_peer("gus")

    def bridge(act, *values):
        with local.team.engine as tx:
            return act(tx, "gus", *values)

    return bridge


def test_a_guest_takes_no_name_that_is_in_use_or_reserved(local, ana):
    assert [admit(local, "ana", 0), admit(local, "ana"), admit(local, "ana"), admit(local, "human")] == [
        None,
        "ana-2",
        "ana-2",
        "human-amq",
    ]
    assert [it.name for it in local.team.engine.read(guests.non_guests)] == ["ana"]


def test_a_guest_is_offline_ten_minutes_after_it_was_last_seen(local):
    admit(local, seen_at=local.now + HOUR, about="x" * (limits.ABOUT_CHARS + 1))
    admit(local, seen_at=local.now - HOUR)
    profile = local.team.profile("gus")
    assert (profile.about, profile.harness, profile.folder) == ("x" * limits.ABOUT_CHARS, "amq", "/mail/gus")
    assert (profile.last_seen, profile.wakes, profile.guest) == (local.now, False, True)
    for seconds, status in ((599, "unknown"), (1, "offline")):
        local.now += seconds
        assert local.status("gus") == status


def test_a_guest_who_was_removed_comes_back_only_by_being_seen_again(local):
    admit(local), local.team.remove("gus")
    assert admit(local) is None
    local.now += 1
    assert admit(local) == "gus"


def test_a_member_takes_the_name_of_a_guest_who_was_seen_only_by_a_takeover(local, ana, bridge):
    task = ana.ask("gus", "x")
    bridge(guests.taken, task.id, True)
    with refused(local, "name_taken", "gus is a guest on amq. Use another name, or `team join --takeover`."):
        local.member("gus")
    gus = local.member("gus", join=False)
    profile = gus.join(takeover=True)
    assert (profile.guest, profile.wakes, profile.harness, profile.folder) == (False, True, None, os.getcwd())
    assert gus.recv(0).message.id == task.id
    admit(local, "never", 0)
    assert not local.member("never").join().guest


@pytest.mark.parametrize("kind", ["task", "note"])
def test_a_guests_receipts_only_go_forward(local, ana, bridge, kind):
    sent = ana.send("gus", "x", kind)
    assert (bridge(guests.untaken), bridge(guests.find_mail, sent.id, None).due) == ([sent.id], True)
    for proven, state in ((False, "delivered"), (False, "delivered"), (True, "seen"), (False, "seen")):
        bridge(guests.taken, sent.id, proven)
        assert (local.state(sent), bridge(guests.find_mail, sent.id, None).due) == (state, False)
    assert (bridge(guests.untaken), bridge(guests.owes, "ANA"), bridge(guests.owes, "bo")) == (
        [],
        kind == "task",
        False,
    )
    assert turn(local, HOUR).log == []


def test_nothing_is_due_to_a_guest_during_a_pause(local, ana, bridge):
    task = ana.ask("gus", "x")
    local.team.pause()
    assert (bridge(guests.find_mail, task.id, None).due, bridge(guests.find_mail, None, "unknown")) == (False, None)


def test_what_a_guest_says_is_found_by_its_key_and_is_no_sign_of_life(local, ana, bridge):
    task, seen_at = ana.ask("gus", "x"), local.now
    local.now += HOUR
    draft = inside.draft(local.now, None, "answer", "y", task.id)
    bridge(guests.say, draft), bridge(guests.say, draft)
    assert bridge(guests.find_mail, None, draft.key)[1:] == (draft.key, None, False)
    assert (unread(ana), local.team.profile("gus").last_seen) == (["y"], seen_at)


def test_mail_that_a_bridge_has_lost_is_a_dead_letter(local, ana, bridge):
    note = ana.tell("gus", "x")
    bridge(guests.lost, note.id, "no mailbox"), bridge(guests.lost, note.id, "again")
    assert (local.state(note), receipt(local, note).reason) == ("dead", "no mailbox")
    assert unread(local.human()) == [f"The note {note.id} is a dead letter: no mailbox."]


def test_a_guest_is_told_once_of_a_request_that_was_called_off(local, ana, bridge):
    task = ana.ask("gus", "x", "task")
    ana.cancel(task.id)
    bridge(guests.call_off, task.id), bridge(guests.call_off, task.id)
    assert [local.team.show(id).body for id in bridge(guests.untaken)] == [
        f"The task {task.id} ended as canceled: ana canceled it. Stop working on it."
    ]


def test_what_was_handed_over_too_late_for_a_run_starts_the_next(local, ana):
    bo = local.agent("bo")
    bo.run_started(by_human=True)
    question = ana.ask("bo", "x")
    bo.take_mail(injects_while_running=True)
    with effects(local) as seen:
        bo.run_ended(in_flight=[question.id])
    assert (seen.log, local.status("bo"), local.state(question)) == (
        [("run", "bo", None, "team")],
        "working",
        "delivered",
    )


@pytest.mark.parametrize("limit", [0, 1, 2, None])
def test_a_limit_keeps_the_oldest_requests_and_the_newest_mail(local, ana, bo, limit):
    sent = [ana.ask("bo", "x").id for _ in range(3)]
    for found in (local.team.tasks(limit=limit), local.team.tasks("bo", limit), bo.pending(limit)):
        assert [it.id for it in found] == sent[:limit]
    assert [it.id for it in bo.inbox(limit=limit)] == sent[::-1][:limit][::-1]


def test_a_cap_is_a_finite_number(local, bo):
    with refused(local, "bad_option", "A cap is a finite number, not inf."):
        local.team.budget(cost=float("inf"))


def test_a_name_is_not_taken_for_the_loop_brake(local, bo):
    with refused(local, "bad_option", "wakes is a whole number, not 'bo'."):
        local.team.budget("bo", tokens=100)


@pytest.mark.parametrize("figure", [float("nan"), float("inf"), -100.0])
def test_a_senseless_cost_does_not_switch_a_cap_off(local, figure):
    bo = local.agent("bo")
    local.team.budget(member="bo", cost=1)
    bo.usage(figure, figure), bo.usage(10, 2.0)
    assert (local.status("bo"), local.team.budget()["members"]["bo"]["cost"]) == ("blocked", 2.0)
    assert logged(local, "usage")[0] == {"tokens": None, "cost": None}


def test_a_member_that_was_closed_between_two_calls_of_recv_gets_none(bo):
    bo.recv(0)
    bo.close()
    assert (bo.recv(), asyncio.run(bo.arecv())) == (None, None)
