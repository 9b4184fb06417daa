"""Workers that are blocked, whose model fails, whose context overflows, or that crash."""

import pytest

from core.local import HOUR, MINUTE, crash, deliver, ids, logged
from core.probes import effects, exactly_after, receipt, turn, unread
from teammates.engine.queries import stuck_mail

FREE = ["outage", "limit", "credit", "login", "model"]


@pytest.fixture
def worker(local, ana, human):
    return local.agent("bo", labels=["qa"])


@pytest.fixture
def human(local):
    return local.human()


def standing(local):
    profile = local.team.profile("bo")
    return profile.status, profile.why


def test_the_human_hears_of_a_blocked_worker_at_once_and_the_asker_after_two_minutes(local, ana, human, worker, task):
    with effects(local) as seen:
        worker.blocked("a dialog")
    assert (seen.log[0], seen.rung) == (("blocked", "bo", None, "a dialog"), {"user"})
    assert (unread(human), unread(ana)) == (['bo is blocked: "a dialog".'], [])
    assert exactly_after(local, 2 * MINUTE).rung == {"ana"}
    told = ana.recv(0).message
    assert (told.kind, told.priority, told.re, told.sender) == ("update", "urgent", task.id, "guard")
    assert told.body == f'bo is blocked ("a dialog"), and the task {task.id} is still open. Wait, or cancel it.'
    assert (turn(local, HOUR).log, local.state(task), len(unread(human))) == ([], "seen", 1)


def test_a_block_that_ends_in_time_is_taken_back_and_wakes_no_asker(local, ana, human, worker, task):
    worker.blocked("a dialog")
    (alert,) = human.inbox()
    local.now += 2 * MINUTE - 1
    with effects(local) as seen:
        worker.blocked(None)
    assert seen.log == [("unblocked", "bo", None, None), ("canceled", "user", alert.id, "bo is no longer blocked")]
    assert (turn(local, HOUR).log, unread(human), unread(ana)) == ([], [], [])


def test_each_block_has_its_own_warning(local, ana, worker, task):
    for why in ("one", "two"):
        worker.blocked(why)
        exactly_after(local, 2 * MINUTE)
        assert f'("{why}")' in ana.recv(0).message.body
        worker.blocked(None)


def test_a_later_asker_of_a_blocked_worker_is_warned_in_its_turn(local, ana, cy, worker, task):
    worker.blocked("a dialog")
    turn(local, 2 * MINUTE)
    cy.ask("bo", "And this?")
    assert exactly_after(local, 2 * MINUTE).rung == {"cy"}


def test_a_blocked_member_with_no_work_troubles_nobody_until_it_gets_some(local, human, worker):
    worker.blocked("x" * 201)
    blocked_at = local.now
    assert (turn(local, HOUR).log, unread(human), standing(local)) == ([], [], ("blocked", "x" * 200))
    human.ask("bo", "Hello?")
    assert turn(local, HOUR).log == []
    assert (len(unread(human)), local.team.profile("bo").status_at) == (1, blocked_at)


def test_who_pressed_esc_is_not_told_so_but_the_asker_is(local, ana, human, worker, task):
    with effects(local) as seen:
        worker.run_aborted()
    assert (seen.log, seen.rung) == ([("halt", "bo", None, "its human stopped the run")], set())
    assert exactly_after(local, 2 * MINUTE).rung == {"ana"}


@pytest.mark.parametrize("begun", [False, True])
def test_a_blocked_worker_keeps_only_the_shared_work_that_it_has_begun(local, ana, worker, begun):
    task = ana.ask("@qa", "x", "task", any=True)
    cy = local.agent("cy", labels=["qa"])
    if begun:
        deliver(worker)
    worker.blocked("a dialog")
    assert [(it.message.id, it.attempt) for it in deliver(cy)] == ([] if begun else [(task.id, 1)])
    assert unread(ana) == []


@pytest.mark.parametrize("failure", FREE)
def test_trouble_at_the_provider_pauses_for_longer_each_time_at_no_attempt(local, ana, worker, task, failure):
    for pause in (15, 60, 300, 900, 900):
        with effects(local) as seen:
            worker.run_failed("no\n  service", failure=failure)
        assert seen.log[:2] == [
            ("error", "bo", None, "no service"),
            ("queued", "bo", task.id, f"its model call failed ({failure})"),
        ]
        assert "bo" not in turn(local, pause - 1).rung
        is_refused = failure in ("credit", "login", "model") and pause > MINUTE  # from the third time
        why = f"paused after a model error{' that needs its human' if is_refused else ''}: no service"
        assert (standing(local), deliver(worker)) == (("blocked", why), [])
        assert "bo" in turn(local, 1).rung and local.status("bo") == "idle"
        assert [(it.message.id, it.attempt) for it in deliver(worker)] == [(task.id, 1)]
    assert len(unread(ana)) == len(unread(local.human())) == 1


def test_a_run_that_ends_well_starts_the_pauses_anew(local, human, worker, task):
    worker.run_failed("503", failure="outage")
    local.now += 15
    deliver(worker)
    worker.run_ended(background=True)
    assert unread(human) == []
    worker.run_started(by_human=False)
    worker.run_failed("", failure="limit")
    assert standing(local) == ("blocked", "paused after a model error: limit")
    assert exactly_after(local, 15).rung == {"bo"}


def test_the_human_hears_of_a_failing_model_with_no_work_and_ends_its_pause_by_typing(local, human, worker):
    worker.run_failed("x" * 201, failure="login")
    assert unread(human) == [f'bo is blocked: "paused after a model error: {"x" * 200}".']
    worker.run_started(by_human=True)
    assert standing(local) == ("working", f"its last model call failed: {'x' * 200}")
    worker.run_ended()
    assert standing(local) == ("idle", None)


def test_any_other_failure_costs_an_attempt_whatever_its_words(local, ana, worker, task):
    error = "429 exhausted"
    for attempt, pause in ((2, 15), (3, 60)):
        worker.run_failed(error)
        text = f'bo had a model error ("{error}"). It gets {task.id} again, as attempt {attempt}; or cancel it.'
        assert unread(ana) == [text]
        local.now += pause
        assert [it.attempt for it in deliver(worker)] == [attempt]
    worker.run_failed(error)
    assert receipt(local, task)[:4] == ("dead", None, 3, f'bo had a model error ("{error}"), on attempt 3')


@pytest.mark.parametrize(("failure", "attempt"), [("outage", 1), ("other", 2)])
def test_shared_work_goes_to_another_when_a_model_fails(local, ana, worker, failure, attempt):
    task = ana.ask("@qa", "x", "task", any=True)
    cy = local.agent("cy", labels=["qa"])
    deliver(worker)
    worker.run_failed("503", failure=failure)
    assert [(it.message.id, it.attempt) for it in deliver(cy)] == [(task.id, attempt)]
    assert ana.recv(0) is None


@pytest.mark.parametrize(("early", "state"), [(1, "queued"), (0, "timed_out")])
def test_failures_cannot_hold_a_request_past_a_day(local, ana, worker, task, early, state):
    worker.run_failed("503", failure="outage")
    local.now += 1
    younger = ana.ask("bo", "Then this", "task")
    local.now += 24 * HOUR - 60 - 1 - early
    deliver(worker)
    worker.run_failed("503", failure="outage")
    assert (local.state(task), local.state(younger)) == (state, "queued")
    assert receipt(local, task).reason == (None if early else 'the model of bo failed for 24 hours ("503")')


def test_a_failure_leaves_alone_a_request_that_awaits_another(local, worker, task, cy):
    part = worker.ask("cy", "Which port?")
    worker.run_failed("boom")
    assert (receipt(local, task)[:3], local.state(part)) == (("seen", None, 1), "queued")


def test_what_a_model_has_set_going_outlasts_an_outage_while_its_request_stays(ana, worker, task):
    worker.run_failed("no service", failure="outage")
    assert worker.may_work_on(task.id)
    ana.cancel(task.id)
    assert not worker.may_work_on(task.id)


def test_a_worker_that_starts_over_pays_an_attempt_only_if_it_overflows_again(local, worker, task):
    for attempt in (1, 2, 3):
        worker.run_failed("too long", failure="overflow", starts_over=True)
        assert standing(local) == ("idle", None)
        worker.new_session(str(attempt))
        assert [(it.message.id, it.attempt) for it in deliver(worker)] == [(task.id, attempt)]
    worker.run_failed("too long", failure="overflow", starts_over=True)
    assert local.state(task) == "dead"


def test_an_overflow_is_forgotten_once_a_run_has_ended_well(local, ana, worker, task):
    worker.run_failed("too long", failure="overflow", starts_over=True)
    deliver(worker)
    worker.run_ended()
    deliver(worker)
    worker.run_failed("too long", failure="overflow", starts_over=True)
    assert receipt(local, task)[:3] == ("queued", 1, 1)


@pytest.mark.parametrize(
    "cure", [lambda it: it.compacted(), lambda it: it.new_session("2"), lambda it: it.run_started(True)]
)
def test_any_other_worker_that_overflows_is_blocked_until_its_human_sees_to_it(local, human, worker, task, cure):
    worker.run_failed("too long", failure="overflow")
    why = "its context is full; compact it, or begin a new conversation"
    local.now += HOUR
    assert (standing(local), unread(human), deliver(worker)) == (("blocked", why), [f'bo is blocked: "{why}".'], [])
    cure(worker)
    assert local.status("bo") != "blocked"
    worker.run_ended()
    assert [(it.message.id, it.attempt) for it in deliver(worker)] == [(task.id, 1)]


def test_news_of_a_crash_wakes_the_asker_only_after_two_minutes(local, ana, worker, task):
    crash(worker)
    with effects(local) as seen:
        local.team.roster()
    assert seen.log[:2] == [("offline", "bo", None, "crashed"), ("queued", "bo", task.id, "crashed")]
    assert ana.recv(0) is None
    assert exactly_after(local, 2 * MINUTE).rung == {"ana"}
    assert ana.recv(0).message.body == f"bo crashed. It gets {task.id} again, as attempt 2; or cancel it."


def test_a_clean_stop_passes_on_the_shared_work_that_was_not_begun(local, ana, worker):
    task = ana.ask("@qa", "x", "task", any=True)
    cy = local.agent("cy", labels=["qa"])
    with effects(local) as seen:
        worker.close()
    assert {("offline", "bo", None, "stopped"), ("canceled", "bo", task.id, "bo went offline")} <= set(seen.log)
    assert "cy" in seen.rung and ids(deliver(cy)) == [task.id]


def test_a_note_from_the_asker_of_the_work_in_hand_goes_before_older_notes(local, ana, cy, worker):
    before = ana.tell("bo", "before the task")
    task = ana.ask("bo", "x", "task")
    worker.take_mail(injects_while_running=True)
    worker.run_ended()  # with no proof, so the note waits again
    (delivery,) = deliver(worker)
    assert delivery.ids == [task.id, before.id]
    older, first, second = cy.tell("bo", "older"), ana.tell("bo", "first"), ana.tell("bo", "second")
    assert worker.riders(new_run=False)[0] == [first.id, second.id, older.id]


def test_a_flood_of_notes_cannot_keep_out_the_askers(local, ana, cy, worker, task):
    flood = [cy.tell("bo", "x").id for _ in range(30)]
    note = ana.tell("bo", "Use port 8080")
    shown, text = worker.riders(new_run=False)
    assert shown == [note.id, *flood[: len(shown) - 1]]
    assert text.endswith(f"[end of notes; {31 - len(shown)} more in team_inbox]")


def test_mail_stands_still_only_if_an_idle_agent_has_left_it_for_over_thirty_seconds(local, ana, worker):
    def found():
        return local.team.engine.read(stuck_mail.find)

    task = ana.ask("bo", "x")
    local.now += 30
    assert found() == []
    local.now += 1
    assert found() == [
        (f"bo is idle, yet has not taken {task.id} for 31s", "look at the terminal of bo, or start it again", True)
    ]
    worker.run_started(by_human=True)
    local.now += 2 * HOUR
    assert found() == []
    local.now += 1
    assert [(it.text, it.is_fault) for it in found()] == [("bo has been in one run for 2h", False)]
    worker.run_ended()
    assert found() == []


def test_an_asker_is_not_woken_for_a_crash_during_a_pause_and_is_soon_after_it(local, ana, worker, task):
    crash(worker)
    local.team.roster()
    local.team.pause()
    local.now += HOUR
    assert ana.recv(0) is None
    local.team.pause(False)
    local.now += 2 * MINUTE
    assert ana.recv(0).message.kind == "update"
    assert logged(local, "fault") == []
