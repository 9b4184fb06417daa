"""What each machine does and shows of a request whose two sides are apart."""

import pytest

from core.local import DAY, HOUR, MINUTE, crash, deliver, logged, unread, woken_with
from core.probes import effects, receipt
from teammates import Refused


@pytest.fixture
def bo(wire, ana):
    bo = wire.b.agent("bo", labels=["qa"])
    wire.flush()
    return bo


@pytest.fixture
def task(wire, ana, bo):
    task = ana.ask("bo", "x", "task")
    wire.flush(), deliver(bo), wire.flush()
    return task


def test_a_canceled_request_has_no_place_in_line_and_ends_on_its_workers_machine(wire, ana, bo):
    request = ana.ask("bo", "x")
    wire.flush()
    assert receipt(wire.a, request).position == 1
    ana.cancel(request.id)
    with effects(wire.b) as seen:
        wire.flush()
    assert (receipt(wire.a, request).position, wire.b.state(request), seen.rung) == (None, "canceled", {"bo"})


def test_the_workers_machine_logs_an_ending_before_the_askers_has_heard_of_it(wire, bo, task):
    bo.resolve(task.id, "cannot")
    assert logged(wire.b, "resolved") == ["cannot"]


def test_a_claim_for_a_canceled_request_stands_until_its_holders_machine_hears(wire, ana, bo, task):
    bo.claim("/a.py"), wire.flush()
    ana.cancel(task.id)
    assert len(wire.a.team.claims()) == 1
    wire.flush()
    assert wire.a.team.claims() == []


def test_a_crash_is_told_once_and_does_not_wake_an_asker_that_has_moved_to_the_workers_machine(wire, ana, bo, task):
    crash(bo), wire.b.team.roster(), wire.flush()
    assert (len(unread(ana)), [it.kind for it in wire.b.team.history()]) == (1, ["task"])
    moved = wire.move("ana", "b")
    wire.later(HOUR)
    assert (len(unread(moved)), woken_with(moved)) == (1, [])


def test_a_failed_run_does_not_bring_back_a_note_that_was_read_before_its_member_moved(wire, ana, bo):
    note = ana.tell("bo", "x", priority="urgent")
    wire.flush(), deliver(bo), wire.flush()
    moved = wire.a.agent("bo", takeover=True)
    moved.run_failed("down", woken_by=[note.id])
    assert (wire.a.state(note), unread(moved)) == ("seen", [])


def test_work_for_anyone_is_not_offered_on_word_from_a_machine_that_cannot_be_reached(wire, ana, bo):
    bo.join(about="tests")
    wire.part("b")
    request = ana.ask("@qa", "x", any=True)
    wire.carry("b", "a")
    assert list(ana.show(request.id).receipts) == ["@qa"]


def test_work_for_anyone_stays_with_an_unreachable_worker_if_the_other_taker_has_crashed(wire, ana, bo):
    request = ana.ask("@qa", "x", any=True)
    wire.flush(), wire.part("b")
    crash(wire.a.agent("cy", labels=["qa"]))
    wire.later(10 * MINUTE)
    assert list(ana.show(request.id).receipts) == ["bo"]


def test_a_machine_that_was_away_for_a_day_still_sends_its_mail_after_a_moved_reader(wire, ana, bo):
    note = ana.tell("bo", "x", "fyi")
    wire.flush(), wire.part("a")
    wire.move("bo", "c")
    wire.later(DAY)
    wire.join("a", "b"), wire.join(*"abc")
    assert (wire.a.state(note), wire.c.state(note)) == ("queued", "queued")


def test_an_update_that_followed_its_reader_is_no_request_to_wait_for(wire, ana, bo, task):
    bo.reply("on it", task.id, "update"), bo.reply("done", task.id)
    wire.flush()
    ana.wait(task.id, 0)
    moved = wire.move("ana", "c")
    assert unread(moved) == ["on it"]
    with pytest.raises(Refused, match="no message"):
        moved.wait(task.id, 0)


def test_an_answer_to_a_clarify_that_followed_its_worker_is_no_request_to_wait_for(wire, ana, bo, task):
    wire.later(1)
    clarify = bo.reply("which?", task.id, "clarify")
    wire.flush(), ana.reply("this", clarify.id), wire.flush()
    bo.reply("done", task.id), wire.flush()
    moved = wire.move("bo", "c")
    assert unread(moved) == ["this"]
    with pytest.raises(Refused, match="no message"):
        moved.wait(task.id, 0)


@pytest.mark.parametrize("id", "bc")
def test_mail_that_waits_for_the_network_is_reported_whichever_machine_it_is_for(wire, ana, id):
    wire.machines[id].member("cy")
    wire.flush()
    ana.tell("cy", "x")
    assert [it.text for it in wire.a.team.stuck_mail()] == [f"the network is off, and holds up 1 message for {id}"]


@pytest.mark.parametrize("is_apart", [False, True])
def test_a_worker_is_told_once_to_stop_when_its_own_machine_is_first_to_see_the_deadline(wire, ana, bo, is_apart):
    request = ana.ask("bo", "x", deadline=60)
    wire.flush(), deliver(bo)
    if is_apart:
        wire.part("a")
    wire.later(60)
    stop = f"The question {request.id} from ana to bo ended as timed_out: its deadline passed. Stop working on it."
    assert [delivery.message.body for delivery in deliver(bo)] == [stop]
    wire.join("a", "b", "c")
    assert deliver(bo) == []
