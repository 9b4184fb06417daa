"""What follows from the end of a run, and how a member's status is shown meanwhile."""

import pytest

from core.local import DAY, HOUR, MINUTE, crash, deliver, ids, logged, woken_with
from core.probes import effects, receipt, turn
from teammates import Refused
from teammates.protocol import limits


@pytest.fixture
def bo(local):
    return local.agent("bo", labels=["qa"])


def standing(local):
    profile = local.team.profile("bo")
    return profile.status, profile.status_at


def test_a_status_dates_from_its_last_change(local, bo):
    changes = {"working": lambda: bo.run_started(by_human=True), "idle": bo.run_ended, "blocked": local.team.pause}
    for status, change in changes.items():
        local.now += 5
        change()
        assert standing(local) == (status, local.now)


def test_a_block_dates_from_the_first_model_error_in_a_row(local, bo):
    first = local.now
    bo.run_failed("down", failure="outage")
    local.now += MINUTE
    assert standing(local) == ("idle", local.now)
    bo.run_failed("down", failure="outage")
    assert standing(local) == ("blocked", first)


def test_a_member_in_its_seat_is_seen_now(local, ana, bo):
    local.now += HOUR
    assert [local.team.profile(name).last_seen for name in ("ana", "bo")] == [local.now - HOUR, local.now]


@pytest.mark.parametrize(
    ("kind", "working", "status"), [("task", True, "working"), ("task", False, "offline"), ("note", True, "offline")]
)
def test_one_who_gave_its_seat_back_is_online_only_while_it_works_on_a_request(local, ana, cy, kind, working, status):
    ana.send("cy", "x", kind, priority="urgent")
    cy.recv(0), cy.close(working)
    assert local.status("cy") == status
    if status == "working":
        assert local.state(ana.ask("cy", "y", if_online=True)) == "queued"
    else:
        with pytest.raises(Refused, match="offline"):
            ana.ask("cy", "y", if_online=True)


def test_a_person_is_always_online(local, ana):
    assert local.state(ana.ask("human", "x", if_online=True)) == "queued"


def test_an_asker_checks_for_crashes_only_while_it_has_a_request_open(ana, bo):
    assert bo.take_mail(injects_while_running=True).sleep_seconds > limits.CRASH_CHECK_SECONDS
    bo.ask("ana", "x")
    assert bo.take_mail(injects_while_running=True).sleep_seconds <= limits.CRASH_CHECK_SECONDS


@pytest.mark.parametrize(("old", "new", "state"), [("1", "1", "seen"), ("1", "2", "queued"), (None, None, "queued")])
def test_open_requests_come_again_unless_the_same_session_returns(local, ana, old, new, state):
    cy = local.agent("cy", session=old)
    task = ana.ask("cy", "x", "task")
    deliver(cy), cy.close()
    local.agent("cy", session=new)
    assert local.state(task) == state


@pytest.mark.parametrize(("sharing", "text", "shared"), [(True, "x", ["x"]), (True, "", []), (False, "x", [])])
def test_a_runs_last_words_are_logged_only_if_there_are_some_and_they_are_shared(local, bo, sharing, text, shared):
    bo.share(sharing)
    bo.run_ended(text=text)
    assert logged(local, "shared") == shared


def test_a_request_that_came_too_late_for_a_run_spares_no_other_its_reminder(local, ana, bo):
    task = ana.ask("bo", "x", "task")
    deliver(bo)
    late = ana.ask("bo", "y", priority="urgent")
    deliver(bo)
    with effects(local) as seen:
        bo.run_ended(in_flight=[late.id])
    assert [id for event, _, id, _ in seen.log if event == "remind"] == [task.id]


def test_a_worker_is_not_reminded_while_another_works_on_its_part(local, ana, bo, cy):
    ana.ask("bo", "x", "task")
    deliver(bo), bo.ask("cy", "y"), cy.recv(0), bo.run_ended()
    assert (deliver(bo), local.status("bo")) == ([], "waiting")


def test_an_overflow_costs_no_attempt_after_a_failure_of_another_sort(local, ana, bo):
    task = ana.ask("bo", "x", "task")
    deliver(bo), bo.run_failed("slow down", failure="limit")
    local.now += MINUTE
    deliver(bo), bo.run_failed("too long", failure="overflow", starts_over=True)
    assert receipt(local, task).attempt == 1


def test_the_end_of_a_run_that_has_failed_already_does_not_shorten_the_next_backoff(local, bo):
    bo.run_failed("down", failure="outage"), bo.run_ended()
    local.now += MINUTE
    bo.run_failed("down", failure="outage")
    assert local.team.until_due() == limits.BACKOFF_SECONDS[1]


def test_what_woke_a_failed_run_comes_again_unless_it_was_withdrawn(local, ana, bo):
    task = ana.ask("bo", "x", "task")
    seen = ana.tell("bo", "seen", priority="urgent")
    deliver(bo)
    unconfirmed, withdrawn = (ana.tell("bo", text, priority="urgent") for text in ("unconfirmed", "withdrawn"))
    bo.take_mail(injects_while_running=True)
    ana.tell("bo", "never mind", supersedes=withdrawn.id)
    sent = [task, seen, unconfirmed, withdrawn]
    bo.run_failed("down", woken_by=[it.id for it in sent], failure="outage")
    assert [local.state(it) for it in sent] == ["queued", "queued", "queued", "superseded"]
    assert withdrawn.id not in [it.id for it in bo.inbox()]


def test_work_for_anyone_ends_for_good_when_its_workers_model_has_failed_for_a_day(local, ana, bo):
    request = ana.ask("@qa", "x", any=True)
    for seconds in (0, DAY / 2, DAY / 2 - 1):
        local.now += seconds
        assert ids(deliver(bo)) == [request.id]
        bo.run_failed("down", failure="outage")
    ended = receipt(local, request)
    assert (ended.state, ended.reason) == ("timed_out", 'the model of bo failed for 24 hours ("down")')


def test_work_for_anyone_goes_to_another_when_its_worker_has_been_quiet_too_long(local, ana, bo):
    request = ana.ask("@qa", "x", any=True)
    deliver(bo), bo.close()
    cy = local.agent("cy", labels=["qa"])
    turn(local, 20 * MINUTE)
    assert ids(deliver(cy)) == [request.id]


def test_work_for_anyone_goes_to_a_member_as_soon_as_it_is_free(ana, bo):
    bo.run_started(by_human=True)
    request = ana.ask("@qa", "x", any=True)
    bo.run_ended()
    assert ids(deliver(bo)) == [request.id]


def test_the_timer_of_work_for_anyone_notices_that_a_busy_taker_has_crashed(local, ana, bo):
    bo.run_started(by_human=True)
    ana.ask("@qa", "x", any=True)
    crash(bo)
    assert turn(local, DAY).log == [("offline", "bo", None, "crashed")]


def test_a_timer_is_passed_over_if_an_earlier_one_has_ended_its_request(local, ana, bo, cy):
    task = ana.ask("bo", "x", "task", deadline=MINUTE)
    deliver(bo)
    part = bo.ask("cy", "y", deadline=MINUTE + 1)
    turn(local, 2 * MINUTE)
    assert (local.state(task), local.state(part), logged(local, "fault")) == ("timed_out", "canceled", [])


def test_a_timer_is_passed_over_if_an_earlier_one_has_found_its_request_a_worker(local, ana, bo):
    ana.ask("bo", "x", "task", deadline=MINUTE)
    deliver(bo), bo.reply("on it", kind="update"), bo.run_ended()
    request = ana.ask("@qa", "y", "task", any=True)
    turn(local, DAY)
    assert (local.state(request, "bo"), logged(local, "fault")) == ("queued", [])


@pytest.mark.parametrize("answers", [True, False], ids=["has answered", "has begun"])
def test_news_of_a_crash_wakes_nobody_just_because_another_recipient_is_offline(local, ana, bo, cy, answers):
    request = ana.ask("bo,cy", "x")
    deliver(bo), cy.recv(0)
    if answers:
        ana.mark_seen([cy.reply("y", request.id).id])
    cy.close(), crash(bo), local.agent("bo")
    turn(local, 2 * MINUTE)
    assert (len(ana.inbox()), woken_with(ana)) == (1, [])


def test_setting_the_clock_back_during_a_pause_brings_no_timer_forward(local, ana, cy):
    request = ana.ask("cy", "x")
    local.now += 100
    local.team.pause()
    local.now -= 50
    local.team.pause(False)
    local.now += DAY - 51
    assert local.state(request) == "queued"
    local.now += 1
    assert local.state(request) == "timed_out"


def test_a_long_run_is_not_reported_as_stuck_while_it_waits_for_its_human(local, bo):
    bo.run_started(by_human=True)
    local.now += 3 * HOUR
    assert [it.text for it in local.team.stuck_mail()] == ["bo has been in one run for 3h"]
    bo.blocked("a dialog")
    assert local.team.stuck_mail() == []


def test_mail_to_a_person_or_to_one_who_is_offline_is_not_reported_as_stuck(local, ana, cy):
    local.human().recv(0)
    ana.ask("cy,human", "x")
    local.now += HOUR
    assert local.team.stuck_mail() == []
