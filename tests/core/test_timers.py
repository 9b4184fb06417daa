"""Reminders and time-outs to the second, through sleep and pause, and a timer that fails."""

import pytest

from core.histories import inside
from core.local import HOUR, MINUTE, deliver, ids
from core.probes import effects, exactly_after, receipt, turn, unread
from teammates.engine.mail import endings, stalls
from teammates.engine.members import claims
from teammates.engine.queries import stuck_mail
from teammates.guard import alarms
from teammates.protocol import limits
from teammates.system import sleep as system_sleep

DAY = 24 * HOUR
QUIET = "nobody worked on it for 20 minutes"


@pytest.fixture
def sleep(local, monkeypatch):
    """Ask for this before any member."""
    slept = [0.0]
    monkeypatch.setattr("teammates.system.sleep.seconds_suspended", lambda: slept[0])
    local.team.engine.slept = system_sleep.seconds_suspended
    inside.sql(local.team, "UPDATE settings SET slept = 0, boot = ?", system_sleep.boot())

    def sleep(seconds):
        slept[0] += seconds
        local.now += seconds
        local.team.roster()

    return sleep


@pytest.fixture(params=["sleep", "pause"])
def lull(local, sleep, request):
    def pause(seconds):
        local.team.pause()
        local.now += seconds
        local.team.pause(False)

    return sleep if request.param == "sleep" else pause


@pytest.fixture
def worker(local):
    return local.agent("bo")


def test_uncounted_time_does_not_count_towards_the_day_that_a_request_waits(local, lull, ana, bo):
    task = ana.ask("bo", "x", "task")
    local.now += HOUR
    lull(3 * DAY)
    seen = exactly_after(local, DAY - HOUR)
    assert ("timed_out", "bo", task.id, "nobody was there to take it for 24 hours") in seen.log
    assert seen.synced and seen.rung == {"ana", "bo"}


def test_uncounted_time_does_not_count_towards_a_claims_half_hour(local, lull, bo):
    (hold,) = bo.claim("a.py")
    local.now += 10 * MINUTE
    lull(HOUR)
    seen = exactly_after(local, 20 * MINUTE)
    assert seen.log == [("release", "bo", None, f"{hold.glob}: its holder has done nothing for 30 minutes")]
    assert (seen.rung, seen.synced, local.team.claims()) == (set(), True, [])


def test_uncounted_time_counts_towards_a_deadline(local, lull, ana, bo):
    task = ana.ask("bo", "x", "task", deadline="2h")
    lull(HOUR)
    assert ("timed_out", "bo", task.id, "its deadline passed") in exactly_after(local, HOUR).log
    assert unread(ana) == [f"The task {task.id} from ana to bo ended as timed_out: its deadline passed."]


def test_sleep_does_not_count_towards_a_reminder(local, sleep, worker, task):
    worker.reply("a long build", task.id, "update")
    worker.run_ended()
    sleep(HOUR)
    assert exactly_after(local, 20 * MINUTE).log == [("remind", "bo", task.id, QUIET)]


@pytest.mark.parametrize(("seconds", "uncounted"), [(2, []), (3, [3]), (-50, [])])
def test_only_a_rise_beyond_the_noise_between_two_clocks_is_a_sleep(local, sleep, ana, seconds, uncounted):
    sleep(seconds)
    assert [length for _, length in inside.sql(local.team, "SELECT * FROM uncounted_time")] == uncounted


def test_a_reboot_is_not_a_sleep(local, sleep, ana, monkeypatch):
    monkeypatch.setattr("teammates.system.sleep.boot", lambda: "another")
    with effects(local) as seen:
        sleep(HOUR)
    assert seen.synced and inside.sql(local.team, "SELECT * FROM uncounted_time") == []
    sleep(MINUTE)
    assert inside.sql(local.team, "SELECT * FROM uncounted_time") == [(local.now, pytest.approx(MINUTE))]


@pytest.mark.parametrize("background", [False, True])
def test_work_that_goes_on_is_reminded_after_twenty_minutes_and_then_is_unanswered(
    local, ana, worker, task, background
):
    if not background:
        worker.reply("building", task.id, "update")
    with effects(local) as seen:
        worker.run_ended(background=background)
    assert (seen.log, seen.rung, local.status("bo")) == ([], set(), "waiting")
    seen = exactly_after(local, 20 * MINUTE)
    assert (seen.log, seen.rung) == ([("remind", "bo", task.id, QUIET)], {"bo"})
    assert "reminder: you have not replied" in deliver(worker)[0].text
    worker.run_ended(background=True)
    assert exactly_after(local, 20 * MINUTE).rung == {"ana", "bo"}
    why = "its worker was reminded, and then said nothing for 20 minutes"
    text = f"The task {task.id} from ana to bo ended as unanswered: {why}."
    assert (ana.wait(task.id, 0).body, unread(local.human())) == (text, [f"For ana: {text}"])


def test_a_run_that_ends_in_silence_is_reminded_at_once_and_only_once(local, ana, worker, task):
    with effects(local) as seen:
        worker.run_ended()
    assert (seen.log, seen.rung) == ([("remind", "bo", task.id, "the run ended with no reply")], {"bo"})
    assert ids(deliver(worker)) == [task.id]
    worker.run_ended()
    assert receipt(local, task)[:4] == ("unanswered", None, 1, "bo stopped twice without answering")


def test_a_run_that_never_ends_holds_its_request_for_seven_days(local, task):
    why = "its worker began and ended no run for 7 days"
    assert ("timed_out", "bo", task.id, why) in exactly_after(local, 7 * DAY).log


def test_a_request_ends_twenty_minutes_after_an_answer_that_its_worker_has_quit_before(local, ana, worker, task, cy):
    part = worker.ask("cy", "Which port?")
    worker.close()
    assert turn(local, HOUR).log == []
    cy.reply("8080", part.id)
    assert "ana" in exactly_after(local, 20 * MINUTE).rung
    assert ana.wait(task.id, 0).body == f"The task {task.id} from ana to bo ended as timed_out: {QUIET}."


def test_a_person_is_never_reminded_and_has_a_day(local, ana):
    human = local.human()
    question = ana.ask("human", "May I?")
    assert human.recv(0).message.id == question.id and human.recv(0) is None
    exactly_after(local, DAY)
    assert local.state(question) == "timed_out"


def test_a_labels_queue_waits_while_someone_will_get_to_it(local, ana):
    bo = local.agent("bo", labels=["qa"])
    bo.run_started(by_human=True)
    task = ana.ask("@qa", "x", "task", any=True)
    assert turn(local, 2 * DAY).log == []
    bo.close()
    assert exactly_after(local, DAY).rung == {"ana"}
    assert local.state(task) == "timed_out"


def test_more_timers_than_a_batch_all_fire_before_anything_else_happens(local, ana, bo, monkeypatch):
    monkeypatch.setattr(limits, "BATCH", 2)
    tasks = [ana.ask("bo", "x", deadline="1m") for _ in range(5)]
    assert [it[2] for it in turn(local, MINUTE).log if it[0] == "timed_out"] == [it.id for it in tasks]


def break_for(monkeypatch, module, name, is_meant=lambda *_: True):
    real = getattr(module, name)

    def broken(*values, **options):
        if is_meant(*values):
            raise ValueError("bøøm")
        return real(*values, **options)

    monkeypatch.setattr(module, name, broken)


FAULT = r"A timer failed, and was passed over: b\xf8\xf8m. `team doctor` checks the store."


def test_a_timer_that_fails_buries_only_its_own_message_and_reaches_the_human(local, ana, bo, monkeypatch):
    tasks = [ana.ask("bo", "x", "task", deadline="1m") for _ in range(3)]
    break_for(monkeypatch, alarms, "alarm", lambda offer, *_: offer.id == tasks[1].id)
    seen = turn(local, MINUTE)
    assert [local.state(it) for it in tasks] == ["timed_out", "dead", "timed_out"]
    assert [it[3] for it in seen.log if it[0] == "fault"] == [r"the timer of (2, 'bo', 1) failed: b\xf8\xf8m"]
    assert [it[2] for it in seen.log if it[0] == "timed_out"] == [tasks[0].id, tasks[2].id]
    assert [it.id for it in local.team.dead_letters()] == [tasks[1].id]
    text = f"The task {tasks[1].id} from ana to bo ended as dead: its timer failed."
    assert ana.wait(tasks[1].id, 0).body == text
    assert sorted(unread(local.human())) == [FAULT, f"For ana: {text} `team retry {tasks[1].id}` revives it."]
    assert [it.is_fault for it in local.team.engine.read(stuck_mail.find)] == [True]
    assert inside.breaches(local.team) == []


def test_the_human_has_at_most_five_unread_faults(local, ana, bo, monkeypatch):
    for _ in range(7):
        ana.ask("bo", "x", deadline="1m")
    break_for(monkeypatch, alarms, "alarm")
    assert [it[0] for it in turn(local, MINUTE).log].count("fault") == 7
    assert unread(local.human()).count(FAULT) == 5


def test_a_message_that_cannot_even_be_ended_is_tried_again_in_an_hour(local, ana, bo, monkeypatch):
    task = ana.ask("bo", "x")
    with monkeypatch.context() as patch:
        break_for(patch, endings, "end")
        turn(local, DAY)
        assert local.state(task) == "queued"
    exactly_after(local, HOUR)
    assert local.state(task) == "timed_out"


def test_a_claim_whose_timer_fails_is_released(local, bo, monkeypatch):
    (hold,) = bo.claim("a.py")
    break_for(monkeypatch, claims, "expire")
    assert ("release", "bo", None, f"{hold.glob}: its timer failed") in turn(local, HOUR).log
    assert unread(local.human()) == [FAULT]


def test_a_warning_that_fails_is_not_tried_for_ever(local, worker, task, monkeypatch):
    worker.blocked("a dialog")
    break_for(monkeypatch, stalls, "warn_askers")
    assert [it[0] for it in turn(local, 2 * MINUTE).log].count("fault") == 1
    assert (local.state(task), turn(local, 1).log) == ("seen", [])


def test_a_taker_that_never_ends_its_run_holds_a_pool_for_a_week_and_no_longer(local, ana):
    local.agent("bo", labels=["qa"]).run_started(by_human=True)
    request = ana.ask("@qa", "x", any=True)
    states = []
    for _ in range(8):
        local.now += DAY - 60
        states.append(local.state(request))
    assert states == ["queued"] * 7 + ["timed_out"]
