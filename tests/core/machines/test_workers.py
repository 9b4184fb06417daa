"""What befalls a worker on one machine, as its asker on another hears of it."""

import pytest

from core.local import DAY, HOUR, MINUTE, crash, deliver, ids, logged, unread, woken_with
from teammates.engine.mail import endings
from teammates.engine.members import claims
from teammates.guard import alarms


@pytest.fixture
def bo(wire, ana):
    bo = wire.b.agent("bo", labels=["qa"])
    wire.flush()
    return bo


def begin(wire, bo, request):
    wire.flush()
    assert ids(deliver(bo)) == [request.id]
    wire.flush()
    return request


def out_of_order(*_, **__):
    raise RuntimeError("out of order")


def test_a_note_is_done_once_it_has_been_seen_there(wire, ana, bo):
    note = ana.tell("bo", "x")
    wire.flush()
    bo.mark_seen([note.id])
    wire.later(5)
    receipt = ana.show(note.id).receipts["bo"]
    assert (receipt.state, receipt.seen_at) == ("seen", wire.a.now)
    wire.remove("b", "a")
    assert wire.a.state(note) == "seen"


@pytest.mark.parametrize("comes_back", [False, True])
def test_a_crash_wakes_the_asker_only_if_the_worker_stays_away_for_two_minutes(wire, ana, bo, comes_back):
    request = begin(wire, bo, ana.ask("bo", "x"))
    crash(bo)
    assert wire.b.status("bo") == "offline"
    wire.flush()
    (news,) = unread(ana)
    assert news.startswith("bo ") and news.endswith(f". It gets {request.id} again, as attempt 2; or cancel it.")
    if comes_back:
        wire.b.agent("bo")
    wire.later(2 * MINUTE - 1)
    assert woken_with(ana) == []
    wire.later(1)
    assert (woken_with(ana), ana.show(request.id).receipts["bo"].attempt) == ([] if comes_back else [news], 2)


def test_news_of_a_crash_wakes_no_asker_that_has_moved(wire, ana, bo):
    begin(wire, bo, ana.ask("bo", "x"))
    crash(bo)
    wire.b.team.roster()
    wire.flush()
    moved = wire.c.member("ana", join=False)
    moved.join(takeover=True)
    wire.flush()
    wire.later(HOUR)
    assert (len(unread(moved)), woken_with(moved)) == (1, [])


def test_each_long_block_is_told_and_the_humans_notice_goes_when_it_is_over(wire, ana, bo):
    begin(wire, bo, ana.ask("bo", "x"))
    told = []
    for seconds in (2 * MINUTE, 2 * MINUTE - 1, 2 * MINUTE):
        bo.blocked("may I?")
        assert unread(wire.b.human()) == ['bo is blocked: "may I?".']
        wire.later(seconds)
        warnings = woken_with(ana)
        bo.blocked(None)
        wire.later(MINUTE)
        told.append((len(warnings), unread(wire.b.human())))
    assert told == [(1, []), (0, []), (1, [])]


def test_a_person_is_told_of_a_block_as_an_asker_only_on_another_machine(wire, bo):
    near, far = wire.b.human(), wire.a.human()
    requests = [it.ask("bo", "x") for it in (near, far)]
    wire.flush()
    bo.blocked("may I?")
    wire.later(2 * MINUTE)
    assert [[it.re for it in person.inbox()] for person in (near, far)] == [[None], [requests[1].id]]


def test_work_for_anyone_that_a_blocked_worker_has_not_begun_goes_to_another_machine(wire, ana, bo):
    request = ana.ask("@qa", "x", any=True)
    cy = wire.c.agent("cy", labels=["qa"])
    wire.flush()
    bo.blocked("may I?")
    wire.flush()
    assert (ids(deliver(cy)), unread(ana), ana.show(request.id).receipts["cy"].attempt) == ([request.id], [], 1)


def test_work_for_anyone_is_rejected_only_when_everyone_has_rejected_it(wire, ana, bo):
    request = begin(wire, bo, ana.ask("@qa", "x", any=True))
    cy = wire.c.agent("cy", labels=["qa"])
    wire.flush()
    bo.reply("not I", kind="reject")
    begin(wire, cy, request)
    assert woken_with(ana) == []
    cy.reply("nor I", kind="reject")
    wire.flush()
    assert (woken_with(ana), wire.a.state(request)) == (["nor I"], "rejected")


def test_a_request_is_unanswered_after_one_reminder_and_the_askers_human_is_told(wire, ana, bo):
    request = begin(wire, bo, ana.ask("bo", "x"))
    bo.reply("working", kind="update")
    bo.run_ended()
    wire.later(20 * MINUTE - 1)
    assert deliver(bo) == []
    wire.later(1)
    assert ids(deliver(bo)) == [request.id]
    bo.run_ended(background=True)
    wire.later(20 * MINUTE - 1)
    assert wire.a.state(request) == "seen"
    wire.later(1)
    why = "unanswered: its worker was reminded, and then said nothing for 20 minutes"
    text = f"The question {request.id} from ana to bo ended as {why}."
    assert (woken_with(ana), unread(wire.a.human()), unread(wire.b.human())) == ([text], [f"For ana: {text}"], [])


@pytest.mark.parametrize("ending", ["answer", "cancel"])
def test_a_workers_parts_on_a_third_machine_are_canceled_with_a_request_but_not_by_an_answer(wire, ana, bo, ending):
    cy = wire.c.member("cy")
    request = begin(wire, bo, ana.ask("bo", "x", "task"))
    part = bo.ask("cy", "y")
    bo.reply("z", request.id) if ending == "answer" else ana.cancel(request.id)
    wire.flush()
    receipt = cy.show(part.id).receipts["cy"]
    canceled = ("canceled", f"the request that it was for, {request.id}, has ended")
    assert (receipt.state, receipt.reason) == (("queued", None) if ending == "answer" else canceled)


def test_an_update_ends_with_the_queued_request_that_it_was_for(wire, ana, bo):
    request = ana.ask("bo", "x", "task")
    update = ana.reply("and this", request.id, "update")
    ana.cancel(request.id)
    wire.flush()
    receipt = ana.show(update.id).receipts["bo"]
    assert (receipt.state, receipt.reason, unread(bo)) == ("canceled", "its request has ended", [])


@pytest.mark.parametrize("where", "ab")
def test_a_request_whose_timer_fails_on_either_machine_is_a_dead_letter(wire, ana, bo, monkeypatch, where):
    request, local = ana.ask("bo", "x"), wire.machines[where]
    wire.flush()
    with monkeypatch.context() as patch:
        patch.setattr(alarms, "alarm", out_of_order)
        local.now += DAY
        told = unread(local.human())
    wire.flush()
    assert told[-1] == "A timer failed, and was passed over: out of order. `team doctor` checks the store."
    assert woken_with(ana) == [f"The question {request.id} from ana to bo ended as dead: its timer failed."]
    assert (wire.b.state(request), len(logged(local, "fault"))) == ("dead", 1)


def test_a_timer_that_cannot_even_be_ended_is_tried_again_in_an_hour(wire, ana, bo, monkeypatch):
    request = ana.ask("bo", "x")
    wire.flush()
    with monkeypatch.context() as patch:
        patch.setattr(alarms, "alarm", out_of_order)
        patch.setattr(endings, "end", out_of_order)
        wire.a.now += 2 * MINUTE
        assert (wire.a.team.until_due(), wire.a.state(request)) == (HOUR, "queued")


def test_a_claim_whose_timer_fails_is_released_everywhere(wire, bo, monkeypatch):
    bo.claim("/src/**")
    wire.flush()
    monkeypatch.setattr(claims, "expire", out_of_order)
    wire.later(30 * MINUTE)
    assert (logged(wire.b, "release"), wire.a.team.claims()) == (["/src/**: its timer failed"], [])
