"""Mail that crosses a cancel, a move or a partition, and what each machine is and is not sent."""

import os
import shutil

import pytest

from core.histories import inside
from core.local import DAY, HOUR, deliver, ids, logged, unread, woken_with
from teammates.engine.machines import meeting, reaching, streams
from teammates.protocol.records import Mail, Progress, Target


def begin(wire, worker, request):
    wire.flush()
    assert worker.recv(0).message.id == request.id
    wire.flush()
    return request


def records(wire, source, target):
    return [name for name, _ in wire.waiting(source, target)]


# Cancels


@pytest.mark.parametrize("name", ["bo", "zed"])
@pytest.mark.parametrize("ahead", "ab")
def test_an_answer_that_crosses_a_cancel_is_late_on_both_machines(wire, ana, name, ahead):
    worker = wire.b.member(name)
    wire.flush()
    request = begin(wire, worker, ana.ask(name, "x"))
    wire.machines[ahead].now += 5
    answer = worker.reply("y")
    ana.cancel(request.id)
    wire.flush()
    assert [local.team.show(answer.id).late for local in (wire.a, wire.b)] == [True, True]


def test_a_worker_elsewhere_is_told_once_to_stop(wire, ana, bo):
    ana.cancel(begin(wire, bo, ana.ask("bo", "x")).id)
    wire.flush()
    assert [it.kind for it in bo.inbox(all=True)] == ["question", "notice"]


@pytest.mark.parametrize("home", "bc")
def test_only_the_workers_machine_can_report_on_a_request(wire, ana, home):
    wire.machines[home].member("bo")
    wire.flush()
    request = ana.ask("bo", "x")
    wire.flush()
    reports = [Progress(id, "bo", 1, "failed", None, 1, "no") for id in (request.id, "0" * 16)]
    wire.post("c" if home == "b" else "b", "a", *reports)
    assert (wire.a.state(request), logged(wire.a, "dropped")) == ("queued", [])


def test_an_answer_that_comes_twice_is_not_late(wire, ana, bo):
    begin(wire, bo, ana.ask("bo", "x"))
    answer = bo.reply("y")
    wire.flush()
    wire.post("b", "a", Mail(wire.b.team.engine.read(lambda tx: tx.message(answer.id)), ()))
    assert (ana.show(answer.id).late, logged(wire.a, "dropped"), woken_with(ana)) == (False, [], ["y"])


def test_mail_for_a_member_that_a_machine_does_not_know_fails_at_its_first_attempt(wire, ana, bo):
    note = ana.tell("ana", "x")
    with wire.a.team.engine as tx:
        tx.post("b", Mail(tx.message(note.id), (Target("ghost"),)))
    wire.carry("a", "b")
    report = [note.id, "ghost", 1, "failed", None, 1, "there is no such member on its machine", False, 0]
    assert wire.waiting("b", "a") == [("Progress", report)]


# Moves


def test_an_update_to_an_asker_that_has_left_a_machine_is_not_kept_there(wire, ana, bo):
    request = begin(wire, bo, ana.ask("bo", "x"))
    wire.part("b")
    update = bo.reply("begun", request.id, "update")
    moved = wire.move("ana", "c")
    wire.carry("b", "a")
    assert [it.event for it in wire.a.team.events() if it.id == update.id and it.member == "ana"] == []
    wire.join(*"abc")
    assert unread(moved) == ["begun"]


@pytest.mark.parametrize("new_home", "bc")
def test_an_answer_to_a_moved_asker_closes_the_request_where_it_was_asked(wire, ana, bo, new_home):
    request = begin(wire, bo, ana.ask("bo", "x"))
    moved = wire.move("ana", new_home)
    answer = bo.reply("y")
    wire.flush()
    assert (wire.a.state(request), woken_with(moved)) == ("answered", ["y"])
    assert [local.team.show(answer.id).late for local in (wire.a, wire.b)] == [False, False]


def test_a_moved_askers_cancel_leaves_the_outcome_to_the_machine_that_it_left(wire, ana, bo):
    request = begin(wire, bo, ana.ask("bo", "x"))
    wire.part("a")
    wire.move("ana", "c").cancel(request.id)
    wire.flush()
    assert [(it.kind, it.to) for it in wire.b.team.thread(request.id)] == [("question", ("bo",)), ("notice", ("bo",))]


def test_the_answer_to_a_clarify_does_not_keep_a_moved_asker_from_canceling(wire, ana, bo):
    request = begin(wire, bo, ana.ask("bo", "x"))
    clarify = bo.reply("which?", request.id, "clarify")
    wire.later(1)
    counter = ana.reply("of what?", clarify.id, "clarify")
    wire.flush()
    moved = wire.move("ana", "b")
    bo.reply("of these", counter.id)
    moved.cancel(request.id)
    wire.flush()
    assert wire.a.state(request) == "canceled"


@pytest.mark.parametrize("by_human", [False, True])
def test_an_answer_that_crosses_a_moved_askers_cancel_is_for_whoever_asked(wire, ana, bo, by_human):
    request = begin(wire, bo, (ana.as_human() if by_human else ana).ask("bo", "x"))
    moved = wire.move("ana", "c")
    wire.part("c")
    (moved.as_human() if by_human else moved).cancel(request.id)
    answer = bo.reply("late", request.id)
    wire.join(*"abc")
    assert (moved.recv(0), moved.may_read(answer.id)) == (None, not by_human)


def test_a_machine_takes_in_no_mail_for_a_name_that_has_left_it(wire, ana, bo):
    wire.part("a")
    note = ana.tell("bo", "x")
    moved = wire.move("bo", "c")
    wire.carry("a", "b")
    assert [it.event for it in wire.b.team.events() if it.id == note.id and it.member == "bo"] == []
    wire.join(*"abc")
    assert unread(moved) == ["x"]


def test_a_request_is_copied_to_its_moved_sender_and_a_note_is_not(wire, ana, bo):
    wire.part("a")
    ana.tell("bo", "x"), ana.ask("bo", "y")
    wire.move("ana", "c")
    wire.carry("a", "b")
    assert records(wire, "b", "c").count("Asked") == 1


@pytest.mark.parametrize(("removed", "state"), [(False, "sent"), (True, "failed")])
def test_an_answer_to_one_who_has_left_goes_to_its_machine_unless_that_was_removed(wire, ana, bo, removed, state):
    request = begin(wire, bo, ana.ask("bo", "x"))
    ana.leave()
    wire.flush()
    if removed:
        wire.remove("a", "b")
    assert wire.b.state(bo.reply("y", request.id)) == state


# Copies


@pytest.fixture
def asked_by_both(wire, ana, bo, tmp_path):
    """A request that bo has from the machine `a`, and again from its copy `d`."""
    request = ana.ask("bo", "x")
    copy = shutil.copytree(
        wire.a.home, tmp_path / "copy", copy_function=lambda *it: os.path.isfile(it[0]) and shutil.copy(*it)
    )
    wire.flush()
    wire.start_copy(copy, "a")
    wire.join("b", "d")
    return request


@pytest.mark.parametrize(("canceler", "other"), ["ad", "da"])
def test_a_copy_and_its_original_hear_of_each_others_cancel_from_the_worker(wire, asked_by_both, canceler, other):
    wire.machines[canceler].human().cancel(asked_by_both.id)
    wire.flush()
    assert wire.machines[other].state(asked_by_both) == "canceled"


def test_a_copy_that_is_sent_the_answer_is_sent_no_report_of_it(wire, bo, asked_by_both):
    bo.reply("y", asked_by_both.id)
    wire.carry("b", "a"), wire.carry("a", "b")
    assert records(wire, "b", "d") == ["Mail"]


# Pools


def test_a_member_elsewhere_is_offered_one_pooled_request_at_a_time(wire, ana):
    wire.b.agent("bo", labels=["qa"])
    wire.flush()
    assert [list(ana.ask("@qa", text, any=True).receipts) for text in "xy"] == [["bo"], ["@qa"]]


def test_a_member_that_turns_down_a_strangers_pooled_request_is_offered_the_next(wire, ana):
    bo, di = wire.b.agent("bo", labels=["qa"]), wire.a.member("di")
    wire.flush()
    bo.remove_peer("ana")
    wire.flush()
    unwanted = ana.ask("@qa", "x", any=True)
    wire.flush()
    wanted = di.ask("@qa", "y", any=True)
    wire.flush()
    assert (wire.a.state(unwanted), ids(deliver(bo))) == ("rejected", [wanted.id])


@pytest.mark.parametrize("was", ["idle", "working"])
def test_a_pooled_request_waits_for_a_day_after_its_last_taker_was_lost(wire, ana, was):
    bo = wire.b.agent("bo", labels=["qa"])
    if was == "working":
        bo.run_started(by_human=True)
        wire.flush()
        request = ana.ask("@qa", "x", any=True)
    wire.later(HOUR)
    wire.part("b")
    if was == "idle":
        request = ana.ask("@qa", "x", any=True)
    wire.later(DAY - 1)
    assert wire.a.state(request) == "queued"
    wire.later(1)
    assert wire.a.state(request) == "timed_out"


# What is sent, and when


@pytest.mark.parametrize("priority", ["normal", "urgent"])
def test_a_note_from_a_machine_that_is_behind_waits_until_that_has_caught_up(wire, ana, bo, priority):
    wire.part("b")
    wire.reach("b", "a")
    note = ana.tell("bo", "x", priority=priority)
    wire.flush()
    assert bo.recv(0, notes=True) is None
    with wire.b.team.engine as tx:
        reaching.caught_up(tx, "a")
    assert bo.recv(0, notes=True).message.id == note.id


@pytest.mark.parametrize("kind", ["note", "question", "decision"])
def test_only_a_decision_goes_to_a_machine_that_has_no_recipient(wire, ana, bo, kind):
    ana.send("bo", "x", kind)
    assert records(wire, "a", "c") == ["Mail"] * (kind == "decision")


@pytest.mark.parametrize("kind", ["note", "decision"])
def test_a_newcomer_hears_of_replaced_decisions_and_not_of_replaced_notes(wire, ana, bo, kind):
    ana.tell("bo", "y", kind, supersedes=ana.tell("bo", "x", kind).id)
    with wire.a.team.engine as tx:
        meeting.meet(tx, "z", "store", "z")
    assert ("Retired" in records(wire, "a", "z")) == (kind == "decision")


def test_a_request_that_changes_no_status_is_announced_to_nobody(wire, ana):
    wire.a.member("di")
    wire.flush()
    ana.ask("di", "x")
    assert records(wire, "a", "b") == []


def test_an_absent_machine_is_kept_a_new_member_and_a_claim_but_no_change_of_status(wire, ana):
    di = wire.a.agent("di")
    wire.flush()
    wire.part("b")
    wire.a.member("eve")
    di.claim("/src/**")
    kept = records(wire, "a", "b")
    wire.flush()
    di.run_started(by_human=True)
    assert "eve" in str(wire.waiting("a", "b"))
    assert (set(kept), records(wire, "a", "b"), records(wire, "a", "c")) == (
        {"Presence", "Claimed"},
        kept,
        ["Presence"],
    )


def test_the_link_is_rung_only_when_it_has_something_to_send(wire, ana, bo):
    wire.a.member("di")
    bell = wire.a.team.new_bell()
    with wire.a.team.engine as tx:
        streams.register_link(tx, "a", bell.name, "")
    with wire.a.team.engine as tx:
        streams.switch(tx, True)
    rung = []
    for name in ("di", "bo"):
        bell.drain()
        ana.tell(name, "x")
        rung.append(inside.is_rung(bell))
    assert rung == [False, True]


def test_a_file_goes_with_its_message(wire, ana, bo, tmp_path):
    (tmp_path / "plan").write_text("the plan")
    ana.ask("bo", "x", attach=["plan"])
    assert wire.pick_up("a", stream_kind=1)
    wire.flush()
    (file,) = bo.recv(0).message.attachments
    assert (tmp_path / file.path).read_text() == "the plan"
